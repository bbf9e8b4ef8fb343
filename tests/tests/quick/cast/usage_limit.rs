//! A provider's usage limit, in the middle of a heal.

use serde_json::json;
use tests::heal::HealFixture;

#[test]
fn it_pauses_the_sweep_at_the_first_refusal_and_costs_no_attempt() {
    let mut fixture = HealFixture::local();
    fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    let limit = json!({"status": "rejected", "resetsAt": 1_800_000_000});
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
