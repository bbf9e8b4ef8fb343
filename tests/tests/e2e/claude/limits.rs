//! Money, turns, time and the provider's refusals.

use std::time::{Duration, SystemTime};

use pacts::{
    agent::{AgentEvent, AgentRun},
    budget::Usd,
    failure::FailureKind,
};
use tests::{
    model::{Model, Turn},
    programs::{AMPLE, is_alive},
};

use super::ClaudeFixture;

#[tokio::test]
async fn the_turn_limit_keeps_the_edits() {
    let mut fixture = ClaudeFixture::always(Turn::text("More.").and(Turn::bash("echo >>log")));
    fixture.task.options.max_turns = Some(2);
    let reply = fixture.reply().await;
    assert_eq!((reply.out_of_turns, reply.turns, reply.text.as_str()), (true, Some(2), "More."));
    assert_eq!(fixture.scratch.read("work/log"), "\n\n");
}

#[tokio::test]
async fn the_cost_limit_pauses_and_the_overshoot_is_reported() {
    let mut fixture = ClaudeFixture::always(Turn::bash("true").tokens(10_000, 1_000));
    fixture.task.max_cost = Usd(0.1);
    let AgentRun { reply, spend } = fixture.run().await;
    assert_eq!((reply.unwrap_err().kind, spend.cost), (FailureKind::Paused, Usd(0.12)));
}

#[tokio::test]
async fn a_refused_key_fails_after_one_retry() {
    let fixture = ClaudeFixture::always(Turn::error(401, "invalid key"));
    let failure = fixture.failure().await;
    assert_eq!(failure.kind, FailureKind::Setup);
    assert_eq!(failure.message, "Claude Code's login was refused: HTTP 401");
    assert!(fixture.model.requests().len() <= 3);
}

#[tokio::test]
async fn a_passing_fault_is_retried_with_a_notice() {
    let fixture = ClaudeFixture::scripted([Turn::error(500, "oops"), Turn::text("Done.")]);
    assert_eq!(fixture.reply().await.text, "Done.");
    let notice = AgentEvent::Notice("HTTP 500 from the model; retry 1 of 10".into());
    assert_eq!(fixture.host.events()[0], notice);
}

#[tokio::test]
async fn a_subscriptions_limit_pauses_until_its_reset_and_its_spend_is_an_estimate() {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7200;
    let limit = Turn::error(429, "limit")
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
        .header("anthropic-ratelimit-unified-reset", &reset.to_string());
    let mut fixture = ClaudeFixture::scripted([Turn::bash("true"), limit]);
    let key = fixture.env.remove("ANTHROPIC_API_KEY").unwrap();
    fixture.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), key);

    let AgentRun { reply, spend } = fixture.run().await;
    let failure = reply.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Paused);
    let time = format!("T{:02}:{:02}:{:02}Z", reset / 3600 % 24, reset / 60 % 60, reset % 60);
    assert!(failure.hint.unwrap().ends_with(&time));
    assert!(spend.estimated && spend.cost > Usd(0.0));
}

#[tokio::test]
async fn refusals_are_told_apart() {
    let refusals = [
        (Turn::error(429, "slow down").header("retry-after", "3600"), FailureKind::Paused),
        (Turn::error(400, "Your credit balance is too low"), FailureKind::Paused),
        (Turn::error(400, "You have reached your specified API usage limits"), FailureKind::Paused),
        (Turn::error(404, "no such model"), FailureKind::Setup),
        (Turn::error(529, "overloaded"), FailureKind::Failed),
    ];
    for (refusal, kind) in refusals {
        let failure = ClaudeFixture::always(refusal).failure().await;
        assert_eq!(failure.kind, kind, "{failure}");
    }
}

#[tokio::test]
async fn a_long_command_is_no_stall_but_a_silent_model_is() {
    let mut fixture = ClaudeFixture::on(Model::playing(|request| {
        if request.ends_in_tool_result() {
            std::thread::sleep(AMPLE);
        }
        Turn::bash("read -r -t 6 <> <(:); echo >finished")
    }));
    fixture.task.stall = Duration::from_secs(5);
    let AgentRun { reply, spend } = fixture.run().await;
    assert_eq!(reply.unwrap_err().message, "Claude Code was silent for 5s");
    assert_eq!(fixture.scratch.read("work/finished"), "\n");
    assert!(spend.cost > Usd(0.0) && !spend.unpriced);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_its_commands_leave_running_is_ended_even_if_it_is_killed() {
    for ending in ["", "kill -9 $PPID; wait"] {
        let command = format!("setsid tail -f /dev/null >/dev/null 2>&1 & echo $! >pid; {ending}");
        let fixture = ClaudeFixture::scripted([Turn::bash(&command), Turn::text("Done.")]);
        assert_eq!(fixture.run().await.reply.is_ok(), ending.is_empty());
        assert!(!is_alive(&fixture.scratch.read("work/pid")));
    }
}
