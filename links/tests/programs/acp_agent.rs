//! The ACP adapter, on scripts that speak little of the protocol, or none.

use std::time::Duration;

use links::agent::acp::Acp;
use pacts::{
    agent::{Agent, AgentEvent, AgentRun, AgentTask, ConversationId},
    budget::Spend,
    failure::FailureKind,
};
use tests::{
    agent::{ACP_PRELUDE, Host, task},
    programs::os,
    scratch::Scratch,
};

async fn run(
    script: &str,
    adjust: impl FnOnce(&mut AgentTask),
) -> (AgentRun, Vec<AgentEvent>, String) {
    let scratch = Scratch::default();
    let host = Host::default();
    let program = scratch.script("bin/agent", &format!("{ACP_PRELUDE}\n{script}"));
    let mut task = task(&scratch, "Go.");
    adjust(&mut task);
    let run = Acp::new(
        os(&scratch),
        program.display().to_string(),
        &Default::default(),
        &Default::default(),
    )
    .run(task, &host)
    .await;
    (run, host.events(), scratch.read("work/received"))
}

#[tokio::test]
async fn an_agent_with_no_extras_gets_all_in_the_prompt_and_what_it_lacks_is_said() {
    let script = r#"open
        chunk='{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"[1]"}}'
        answer '"result":{"stopReason":"max_turn_requests"}' 'echo "$request" > received; say "$chunk"'"#;
    let (run, events, received) = run(script, |task| {
        task.options.system = Some("Rules.".into());
        task.options.schema = Some(true.into());
        task.conversation = Some(ConversationId::new("0 earlier"));
    })
    .await;
    let reply = run.reply.unwrap();
    assert_eq!((reply.output, reply.out_of_turns), (Some([1].into()), true));
    assert_eq!(run.spend, Spend { agent_calls: 1, unpriced: true, ..Spend::default() });
    assert!(received.contains(r"Rules.\n\nGo.\n\nEnd your reply"), "{received}");
    assert!(matches!(&events[0], AgentEvent::Notice(it) if it.contains("cannot fork")));
}

#[tokio::test]
async fn each_way_to_fail_says_why_and_counts_a_call_only_after_the_prompt() {
    use FailureKind::{Failed, Setup};
    let unknown = r#"greet; answer '"error":{"code":-32000,"message":"Who?"}'"#;
    let refusing = r#"open; answer '"result":{"stopReason":"refusal"}'"#;
    for (script, kind, words, calls) in [
        ("echo Usage: agent", Failed, "gave no answer", 0),
        ("no-such-program", Setup, "could not be run", 0),
        (unknown, Setup, "is not logged in: Who?", 0),
        ("open; read -r; echo out of memory >&2; exit 3", Failed, "(exit 3):\nout of memory", 1),
        (refusing, Failed, "gave the task up", 1),
    ] {
        let (AgentRun { reply, spend }, ..) = run(script, |_| {}).await;
        let failure = reply.unwrap_err();
        assert!(failure.message.contains(words), "{failure}");
        assert_eq!((failure.kind, spend.agent_calls), (kind, calls), "{failure}");
    }
}

#[tokio::test]
async fn silence_is_a_stall() {
    let (run, ..) = run("cat > /dev/null", |task| task.stall = Duration::from_millis(200)).await;
    assert!(run.reply.unwrap_err().message.ends_with("was silent for 200ms"));
}
