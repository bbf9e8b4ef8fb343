//! The engine, through the binary.

mod agent;
mod budget;
mod diagnostics;
mod disk;
mod journal;
mod locked_journal;
mod mediums;
mod output;
mod released;
mod replay;
mod restart;
mod resume;
mod stop;
mod timeouts;
mod unfinished;
mod usage_limit;
mod workers;

use std::process::Command;

use serde_json::{Value, json};
use tests::{
    binary::{Background, Run, eventually},
    scratch::Scratch,
};

/// The newest cast, as `log --json` lists it.
fn newest(scratch: &Scratch) -> Value {
    scratch.probes(&["log", "--json"]).run().exits(0).result()[0].take()
}

fn newest_id(scratch: &Scratch) -> String {
    newest(scratch)["id"].as_str().unwrap().to_owned()
}

fn resume(scratch: &Scratch) -> Command {
    scratch.probes(&["cast", "--continue"])
}

/// Writes its process id to `waiting`, and ends only once `go` exists.
const WAIT: &str = "[ -e go ] || { echo $$ > waiting; until [ -e go ]; do sleep 0.02; done; }";

/// Starts the cast, and returns when it has reached [`WAIT`].
fn until_waiting(scratch: &Scratch, command: &mut Command) -> Background {
    let _ = std::fs::remove_file(scratch.path("repo/waiting"));
    let cast = Background::start(command);
    eventually(|| scratch.read("repo/waiting").ends_with('\n'));
    cast
}

/// A `claude` that costs 25 cents a call. It runs its prompt as a command, and notes in `calls`
/// which conversation it went on from. In a prompt, `spent USD` reports a cost so far.
fn priced_agent(scratch: &Scratch) {
    let result = json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "done", "num_turns": 2,
        "session_id": "%s", "model_usage_since_last_result": {"model": {"costUSD": 0.25}},
    });
    let tool = json!({"type": "tool_use", "id": "t", "name": "Bash"});
    let turn = json!({"type": "assistant", "message": {"content": [tool]}});
    let stop = json!({"type": "stream_event", "event": {"type": "message_stop"}});
    let answer = json!({"request_id": "cost-now", "response": {"text": "Estimated cost: $%s"}});
    let cost = json!({"type": "control_response", "response": answer});
    let script = format!(
        r#"[ "$2" != auth ] || exec echo '{{"loggedIn":true}}'
        read -r setup; read -r prompt; echo '{{"type":"system","subtype":"init"}}'
        from=new; for flag; do [[ $flag != --resume=* ]] || from=${{flag#*=}}; done
        echo "$from" >> calls
        spent() {{ printf '{turn}\n{stop}\n' && read -r asked && printf '{cost}\n' "$1"; }}
        prompt=${{prompt#*\"content\":\"}}; eval "${{prompt%%\"*}}"
        printf '{result}\n' "after-$(grep -c '' calls)""#
    );
    scratch.script("bin/claude", &script);
}
