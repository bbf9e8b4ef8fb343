//! A provider's usage limit, in the middle of a heal.

use std::time::UNIX_EPOCH;

use serde_json::json;
use tests::{
    binary::{Background, Run, eventually},
    forge::LocalForge,
    heal::HealFixture,
};

/// Its Claude Code is at a limit until the file `lifted` exists. It says that the limit ends at `reset`.
fn at_a_limit(reset: u64) -> HealFixture<LocalForge<'static>> {
    let mut fixture = HealFixture::local();
    fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    let limit = json!({"status": "rejected", "resetsAt": reset});
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": limit});
    let refusal =
        json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "5 hours"});
    let script = format!(
        r#"[ "$2" != auth ] || exec echo '{{"loggedIn":true}}'
        note agents "$(branch)"; read -r setup; read -r prompt
        [ -e "$SHARED/lifted" ] || exec printf '%s\n' '{limit}' '{refusal}'
        mend; echo '{{"type":"result","subtype":"success"}}'"#
    );
    fixture.program("claude", &script);
    fixture
}

#[test]
fn it_pauses_the_sweep_at_the_first_refusal_and_costs_no_attempt() {
    let fixture = at_a_limit(1_800_000_000);
    for branch in ["a", "b", "c", "d", "e"] {
        fixture.red(branch);
    }

    let paused = fixture.cast("heal.mine --bound 1 --jobs 1").exits(1);
    let said = "usage limit: 5 hours\nhint: continue after 2027-01-15T08:00:00Z\nhint: resume with";
    assert!(paused.stderr.contains(said), "{}", paused.stderr);
    assert_eq!(fixture.noted("agents").len(), 1);

    // With a bound of one, a charged attempt would leave the first pull request none.
    fixture.scratch.write("shared/lifted", "");
    fixture.cast("--continue").ends("healed healed healed healed healed").agent_calls(6);
}

#[test]
fn a_cast_that_repeats_waits_for_the_reset_and_goes_on_where_it_was() {
    let fixture = at_a_limit(UNIX_EPOCH.elapsed().unwrap().as_secs() + 15);
    fixture.red("red");
    let cast = Background::start(&mut fixture.command("heal.mine --every=1h"));
    eventually(|| cast.stdout().contains("again in"));
    fixture.scratch.write("shared/lifted", "");
    eventually(|| cast.stdout().contains("again in 1h"));
    let casts = fixture.rituals("log --json").run().result();
    assert_eq!(casts.as_array().unwrap().len(), 1, "{casts}");
    assert_eq!(casts[0]["result"]["pulls"][0]["outcome"], "healed");
}

#[test]
fn the_fallback_takes_over_the_call_and_those_after_it() {
    let fixture = at_a_limit(1_800_000_000);
    fixture.set("agent.fallback = 'command'");
    fixture.set("agent.command = 'agent'");
    fixture.red("a");
    fixture.red("b");
    fixture.cast("heal.mine --jobs=1 --bound=1").ends("healed healed").agent_calls(3);
    assert_eq!(fixture.noted("agents"), ["a", "a sonnet", "b sonnet"]);
}
