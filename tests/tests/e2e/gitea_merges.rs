//! Under each of its merge styles, a real Gitea merges what a heal calls `healed` or `healthy`.

use pacts::heal::{HealOutcome, HoldReason};
use serde_json::json;
use tests::{
    forge::Fixture,
    gitea::{Gitea, User},
    heal::HealFixture,
};

/// In the order of their numbers.
const BRANCHES: [&str; 7] =
    ["behind", "red", "conflicting", "united", "detour", "with-merge", "child"];

fn open_pull_requests(fixture: &HealFixture<Gitea>) {
    let start =
        [(".gitattributes", "names merge=union\n"), ("names", "old\n"), ("src/path", "old\n")];
    fixture.advance("main", &start);
    fixture.commit("with-merge", &[("src/with-merge", "ours\n")]);
    fixture.commit("parent", &[("feature", "one\n"), ("stopgap", "x\n")]);
    fixture.green("behind", &[("src/behind", "")]);
    fixture.red("red");
    fixture.conflicting("conflicting");
    fixture.green("united", &[("names", "ours\nold\n")]);
    // Only its first commit conflicts.
    fixture.commit("detour", &[("src/path", "ours\n")]);
    fixture.green("detour", &[("src/path", "old\n"), ("src/detour", "")]);

    let later =
        [("names", "theirs\nold\n"), ("src/path", "theirs\n"), ("src/with-merge", "theirs\n")];
    fixture.advance("main", &later);
    fixture.bash("git switch -q with-merge; git merge -q main || true");
    fixture.scratch.commit("repo", &[("src/with-merge", "both\n")]);
    fixture.green("with-merge", &[]);

    fixture.bash("git switch -qc child parent; git rm -q stopgap");
    fixture.green("child", &[("feature", "two\n")]);
    fixture.bash("git merge -q --squash parent; git commit -qm Parent; git branch -qD parent");
    fixture.publish("main");
}

/// Each merge moves the base, so each pull request is healed just before its turn.
fn heals_and_merges(fixture: &HealFixture<Gitea>, style: &str) {
    fixture.allow_only(style);
    open_pull_requests(fixture);
    for (number, branch) in (1..).zip(BRANCHES) {
        let mut row = fixture.cast(&format!("heal.pr {number}")).row(branch);
        if !row.held.is_empty() {
            assert!(!["merge", "squash"].contains(&style), "{row:?}");
            assert!(
                row.held.iter().all(|hold| hold.reason == HoldReason::RewritesHistory),
                "{row:?}"
            );
            row = fixture.cast(&format!("heal.accept {number}")).row(branch);
        }
        assert!([HealOutcome::Healed, HealOutcome::Healthy].contains(&row.outcome), "{row:?}");
        fixture.merge(branch, style);
    }
    let paths = ["src/code", "src/conflicting", "names", "src/path", "src/with-merge", "feature"];
    let expected = ["fix", "ours\ntheirs", "ours\ntheirs\nold", "theirs", "both", "two"];
    assert_eq!(paths.map(|path| fixture.file("main", path)), expected);
    assert!(!fixture.paths("main").contains(&"stopgap".to_owned()));
    // Only a rebase meets the conflict of `detour`.
    let agent_calls = if ["merge", "squash"].contains(&style) { 2 } else { 3 };
    assert_eq!(fixture.noted("agents").len(), agent_calls);
}

#[test]
fn with_merge_commits_and_a_rule_that_branches_are_up_to_date() {
    let fixture = HealFixture::gitea();
    let rule =
        json!({ "rule_name": "main", "enable_push": true, "block_on_outdated_branch": true });
    fixture.api(User::Author, "POST", "/branch_protections", rule);
    heals_and_merges(&fixture, "merge");
}

#[test]
fn with_squashes() {
    heals_and_merges(&HealFixture::gitea(), "squash");
}

#[test]
fn with_rebases() {
    heals_and_merges(&HealFixture::gitea(), "rebase");
}

#[test]
fn with_a_rebase_and_a_merge_commit() {
    heals_and_merges(&HealFixture::gitea(), "rebase-merge");
}

#[test]
fn with_fast_forwards() {
    heals_and_merges(&HealFixture::gitea(), "fast-forward-only");
}
