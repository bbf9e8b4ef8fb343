//! The main job on each forge, with the real Claude Code and a scripted model.

use regex::Regex;
use serde_json::json;
use tests::{
    forge::Fixture,
    heal::{HealFixture, sweep::five_pull_requests},
    model::{Model, Request, Turn},
};

use super::{env, program};

/// Does what the fixture's own agent does, through Claude Code's tools: find, read, edit, report.
fn respond(request: &Request) -> Turn {
    let results = request.tool_results();
    let Some(found) = results.first() else {
        return Turn::bash("git grep -lE '^<<<<<<< |bug|hopeless' -- src; env");
    };
    let path = found.lines().next().unwrap();
    let edit = |old, new| {
        Turn::tool("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
    };
    match &results[1..] {
        [] => Turn::tool("Read", json!({"file_path": path})),
        [text] if text.contains("<<<<<<< ") => {
            Turn::tool("Write", json!({"file_path": path, "content": "ours\ntheirs\n"}))
        }
        [text] if text.contains("hopeless") => edit("hopeless", "hopeless, tried"),
        [_] => edit("bug", "fix"),
        _ => Turn::text("All tests pass now."),
    }
}

fn heal_five<F: Fixture>(mut fixture: HealFixture<F>) {
    let model = Model::playing(respond);
    let tokens: Vec<_> =
        Fixture::env(&*fixture).into_iter().filter(|(name, _)| name.ends_with("TOKEN")).collect();
    let mut env = env(fixture.scratch, &model);
    env.insert("RITUALS_CLAUDE".into(), program());
    env.extend(fixture.env.drain(..).filter(|(name, _)| name != "RITUALS_AGENT_COMMAND"));
    fixture.env.extend(env);

    let cast =
        five_pull_requests(&fixture).says("unfixable", "the agent said: All tests pass now.");

    for tool in ["· Write src/conflicting", "· Edit src/code"] {
        assert!(cast.stdout.contains(tool), "{tool} is not in the tree");
    }
    let priced = Regex::new(r"✓ coding .*\(4 turns, \$([\d.]+), ").unwrap();
    let costs: Vec<f64> =
        priced.captures_iter(&cast.stdout).map(|call| call[1].parse().unwrap()).collect();
    let total = cast.report().cost_usd.0;
    assert!(costs.len() == 4 && costs.iter().all(|cost| *cost > 0.0), "{costs:?}");
    assert!((costs.iter().sum::<f64>() - total).abs() < total / 10.0, "{costs:?} and {total}");

    let requests = model.requests();
    assert_eq!(requests.len(), 4 * 4, "four calls of four turns, and none in the second cast");
    let retries: Vec<_> = requests.iter().filter(|request| request.prompts().len() > 1).collect();
    assert_eq!(retries.len(), 4, "only the second attempt goes on from a conversation");
    assert!(retries.iter().all(|request| request.model().contains("opus")));
    assert!(requests.iter().any(|request| request.prompt().contains("test src/code ... FAILED")));
    for (name, token) in tokens {
        assert!(!requests.iter().any(|request| request.mentions(&token)), "{name} was sent");
    }
}

#[test]
fn five_pull_requests_on_gitea_each_get_what_they_need() {
    heal_five(HealFixture::gitea());
}

#[test]
fn five_pull_requests_on_github_each_get_what_they_need() {
    heal_five(HealFixture::github());
}

#[test]
fn five_local_branches_each_get_what_they_need() {
    heal_five(HealFixture::local());
}
