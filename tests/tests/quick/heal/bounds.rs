//! The bounds that last from cast to cast.

use serde_json::json;
use tests::{
    binary::Run,
    forge::Fixture,
    heal::{HealFixture, failed, passed, talk::TOPIC},
};

const BOUND: usize = 3;

fn calls<F: Fixture>(fixture: &HealFixture<F>) -> usize {
    fixture.noted("agents").len()
}

#[test]
fn an_agent_that_keeps_failing_is_left_alone_until_the_user_asks_again() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("exit 1");
    for _ in 0..=BOUND {
        fixture.cast("heal.mine").ends("blocked");
    }
    assert_eq!(calls(&fixture), BOUND);
    assert!(fixture.inbox().contains("left alone after 3 attempts"));
    fixture.agent("mend");
    fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    fixture.cast("heal.mine --retry").ends("healed");
}

#[test]
fn only_a_real_change_by_the_author_gives_a_hopeless_repair_new_tries() {
    let fixture = HealFixture::local();
    fixture.pull("red", &[("src/code", "hopeless\n")]);
    fixture.advance("red", &[("src/more", "more\n")]);
    let no_change = [
        "true",
        "true",
        "git rebase -q main",
        "git commit -q --allow-empty -m Again",
        "git reset -q --soft $(git merge-base main HEAD); git commit -qm Squashed",
        "git merge -q --no-edit main",
        "date > stamp; git add .; git commit -qm Stamp --author 'bot <bot@example.invalid>'",
    ];
    for (round, script) in no_change.into_iter().enumerate() {
        fixture.advance("main", &[("news", &round.to_string())]);
        fixture.bash(&format!("git switch -q red; {script}; git switch -q main"));
        fixture.cast("heal.mine").ends("blocked");
    }
    assert_eq!(calls(&fixture), BOUND);
    fixture.advance("red", &[("src/more", "other\n")]);
    fixture.cast("heal.mine").ends("blocked").agent_calls(2);
}

#[test]
fn a_conflict_that_the_base_keeps_changing_gets_twice_the_bound() {
    let fixture = HealFixture::local();
    fixture.conflicting("torn");
    fixture.agent("exit 1");
    for round in 0..4 {
        fixture.advance("main", &[("src/torn", &format!("theirs {round}\n"))]);
        fixture.cast("heal.mine --bound=1").ends("blocked");
    }
    assert_eq!(calls(&fixture), 2);
}

#[test]
fn a_hint_that_each_cast_repeats_does_not_replace_a_later_one() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.cast("heal.mine --ask --hint=Standing").ends("waiting");
    fixture.rituals("reject 1 --hint=Later").run().exits(0);
    fixture.cast("heal.mine --ask --hint=Standing").agent_calls(1);
    assert!(fixture.prompts().contains("Later"));
}

#[test]
fn a_base_that_brings_the_cure_is_merged_after_the_last_try() {
    let fixture = HealFixture::local();
    fixture.gate("[ ! -e src/code ] || [ -e tool ] || { echo 'error: no tool'; exit 1; }");
    fixture.red("red");
    fixture.agent("true");
    fixture.cast("heal.mine --bound=1").ends("blocked");
    fixture.advance("main", &[("tool", "")]);
    fixture.cast("heal.mine --bound=1").ends("healed").agent_calls(0);
}

#[test]
fn guesses_at_a_failure_that_only_ci_sees_end_even_if_it_reads_differently_each_time() {
    for (names, most) in
        [(["upload"; 8], BOUND), (["a", "b", "c", "d", "e", "f", "g", "h"], 2 * BOUND)]
    {
        let fixture = HealFixture::github();
        fixture.set("heal.push_anyway = ['unproven']");
        fixture.pull("pr", &[("src/code", "fine\n")]);
        fixture.agent("echo longer >> src/timeouts");
        for name in names {
            let check = tests::forge::Ci::status("buildbot", pacts::forge::CheckState::Failed);
            fixture.set(
                "forge.log_command = 'echo test NAME_test ... FAILED'"
                    .replace("NAME", name)
                    .as_str(),
            );
            fixture.set_check(&fixture.published_head("pr"), &check);
            fixture.cast("heal.mine");
        }
        assert_eq!(calls(&fixture), most);
    }
}

#[test]
fn a_bot_that_breaks_each_repair_again_is_not_fought() {
    let fixture = HealFixture::local();
    fixture.red("red");
    for round in 0..=BOUND {
        fixture.cast("heal.mine").ends(if round < BOUND { "healed" } else { "blocked" });
        fixture.bash(&format!(
            "git switch -q red; echo bug {round} > src/code
             git commit -qam Generate --author 'bot <bot@example.invalid>'; git switch -q main"
        ));
    }
    assert_eq!(calls(&fixture), BOUND);
}

#[test]
fn a_bot_that_comments_on_each_push_is_left_to_the_user_in_the_end() {
    let fixture = HealFixture::github();
    fixture.set("heal.answer_unattended = true");
    fixture.set("cabinet.bots = ['critic']");
    fixture.topic();
    fixture.talker("fix() { echo more >> src/code; }");
    for line in 1..=BOUND as u32 + 1 {
        fixture.set_check(&fixture.published_head(TOPIC), &passed("test"));
        fixture.review_as(
            TOPIC,
            "critic[bot]",
            "COMMENTED",
            "",
            &[("src/code", line, "Rename it.")],
        );
        fixture.cast("heal.mine").ends(if line as usize <= BOUND { "healed" } else { "waiting" });
    }
    assert!(fixture.inbox().contains("1 thread to answer"));
}

#[test]
fn a_review_that_keeps_failing_is_left_alone() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.agent("exit 1");
    for _ in 0..=BOUND {
        fixture.cast("heal.mine --tasks review").ends("blocked");
    }
    assert_eq!(calls(&fixture), BOUND);
}

/// A Claude Code whose every call costs two dollars, and then runs `body`.
fn costs_two_dollars<F: Fixture>(fixture: &mut HealFixture<F>, body: &str) {
    fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    let result = json!({
        "type": "result", "subtype": "%s", "model_usage_since_last_result": { "model": { "costUSD": 2 } },
    });
    let script = format!(
        r#"[ "$2" != auth ] || exec echo '{{"loggedIn":true}}'
        note agents "$(branch)"; read -r setup; read -r prompt; ending=success
        {body}; printf '{result}\n' $ending"#
    );
    fixture.program("claude", &script);
}

#[test]
fn a_call_that_outgrows_its_budget_is_not_begun_for_ever() {
    let mut fixture = HealFixture::local();
    costs_two_dollars(&mut fixture, "ending=error_max_budget_usd");
    fixture.red("red");
    for _ in 0..=BOUND {
        fixture.cast("heal.mine --max-cost-each=1").exits(1);
    }
    assert_eq!(calls(&fixture), BOUND);
}

#[test]
fn the_budget_of_a_pull_request_covers_all_its_stages() {
    let mut fixture = HealFixture::local();
    costs_two_dollars(&mut fixture, "mend > /dev/null");
    fixture.red("one");
    fixture.red("two");
    let cast = fixture.cast("heal.mine --tasks ci,review --max-cost-each=2").exits(1);
    assert!(cast.stderr.contains("--max-cost-each"), "{}", cast.stderr);
    assert_eq!(calls(&fixture), 2, "a repair each, and no review");
}

#[test]
fn max_calls_daily_stops_an_agent_that_reports_no_cost() {
    let fixture = HealFixture::local();
    fixture.set("budget.max_calls_daily = 2");
    for branch in ["a", "b", "c"] {
        fixture.red(branch);
    }
    for _ in 0..=BOUND {
        assert!(fixture.cast("heal.mine").exits(1).stderr.contains("max_calls_daily"));
    }
    assert_eq!(calls(&fixture), 2);
    fixture.set("budget.max_calls_daily = 3");
    fixture.cast("heal.mine").exits(0).agent_calls(1);
}

#[test]
fn gates_that_hang_give_way_to_others_and_are_not_run_for_ever() {
    let fixture = HealFixture::local();
    fixture.set("heal.gate_timeout = '2s'");
    fixture.set("circle.worktrees = 1");
    fixture.gate("[ ! -e src/hangs ] || sleep 100; tests");
    fixture.pull("hangs", &[("src/hangs", "")]);
    fixture.red("red");
    fixture.cast("heal.mine --bound=1").ends("blocked healed");
    let gates = fixture.noted("gates");
    let last = |branch| gates.iter().rposition(|it| it == branch);
    assert!(last("red") < last("hangs"), "{gates:?}");

    fixture.advance("main", &[("news", "")]);
    fixture.cast("heal.mine --bound=1").says("hangs", "`heal.gate_timeout`");
    assert!(!fixture.noted("gates")[gates.len()..].contains(&"hangs".to_owned()));
}

#[test]
fn stats_count_what_became_of_the_heals() {
    let fixture = HealFixture::github();
    for branch in ["kept", "undone", "rejected"] {
        fixture.pull_with(branch, &[(&format!("src/{branch}"), "bug\n")], &[failed("test")]);
    }
    fixture.edit("rejected", |pull| pull.approved = true);
    fixture.cast("heal.mine").ends("healed healed waiting");
    for words in ["undo 2", "reject 3"] {
        fixture.rituals(words).run().exits(0);
    }
    let mut stats = fixture.rituals("log --stats --json").run().exits(0).result();
    stats[0]["project"] = "shop".into();
    let expected = json!([{
        "project": "shop", "agent": "command", "healed": 2, "held": 1, "rejected": 1, "undone": 1,
        "agent_calls": 3, "cost_usd": 0.0,
    }]);
    assert_eq!(stats, expected);
}
