//! What GitHub and GitLab demand before they merge.

use pacts::{
    forge::{
        MergeMethod::{FastForward, MergeCommit, Rebase, Squash},
        MergeRules, Obstacle, UpToDate,
    },
    scm::Branch,
};
use serde_json::json;
use tests::{
    forge::{Fixture, connect, contract::open},
    github::{Github, MergeSettings},
    gitlab::Gitlab,
    scratch::Scratch,
};

async fn rules(fixture: &dyn Fixture) -> MergeRules {
    connect(fixture).await.merge_rules(&Branch::new("main")).await.unwrap()
}

#[tokio::test]
async fn githubs_settings_branch_protection_and_rulesets_all_count() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let forbidden_methods = vec!["SQUASH"];
    github.set_merging(MergeSettings {
        forbidden_methods,
        linear_history: true,
        ..MergeSettings::default()
    });
    let methods = vec![MergeCommit, Rebase];
    let expected = MergeRules { methods, linear_history: true, up_to_date: UpToDate::Optional };
    assert_eq!(rules(&github).await, expected);

    let ruleset = vec![
        json!({ "type": "REQUIRED_LINEAR_HISTORY", "parameters": null }),
        json!({ "type": "PULL_REQUEST", "parameters": {
            "__typename": "PullRequestParameters", "allowedMergeMethods": ["REBASE"],
            "dismissStaleReviewsOnPush": false, "requireLastPushApproval": false } }),
        json!({ "type": "REQUIRED_STATUS_CHECKS", "parameters": {
            "__typename": "RequiredStatusChecksParameters", "strictRequiredStatusChecksPolicy": true,
            "requiredStatusChecks": [] } }),
    ];
    github.set_merging(MergeSettings { rules: ruleset, ..MergeSettings::default() });
    let methods = vec![Rebase];
    let expected = MergeRules { methods, linear_history: true, up_to_date: UpToDate::Required };
    assert_eq!(rules(&github).await, expected);

    github.forget_field("allowedMergeMethods");
    let methods = MergeRules::default().methods;
    assert_eq!(rules(&github).await, MergeRules { methods, ..expected });
    github.forget_field("rules");
    assert_eq!(rules(&github).await, MergeRules::default());
}

#[tokio::test]
async fn githubs_merge_queue_leaves_only_its_own_method() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    github.set_merging(MergeSettings { queue_method: Some("REBASE"), ..MergeSettings::default() });
    assert_eq!(rules(&github).await.methods, [Rebase]);
    github.forget_field("mergeQueue");
    assert_eq!(rules(&github).await, MergeRules::default());
}

#[tokio::test]
async fn a_gitlab_that_rebases_by_itself_takes_a_branch_that_is_behind() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    gitlab.state().merge_method = Some("ff");
    for (has_trains, rebases_automatically) in [(true, false), (false, true)] {
        gitlab.state().has_trains = has_trains;
        gitlab.state().rebases_automatically = rebases_automatically;
        let found = rules(&gitlab).await;
        assert_eq!(
            (found.methods, found.up_to_date),
            (vec![Rebase, FastForward], UpToDate::Optional)
        );
    }
}

#[tokio::test]
async fn githubs_merge_state_is_read_and_an_unknown_one_is_not_taken_for_clean() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let pulls = ["DIRTY", "BEHIND", "UNKNOWN", "BLOCKED"].map(|state| {
        let (number, _) = open(&github, state);
        github.edit(state, |pull| pull.merge_state = Some(state));
        number
    });
    let expected =
        pulls.into_iter().zip([Obstacle::Conflict, Obstacle::Behind, Obstacle::Undecided]);
    assert_eq!(connect(&github).await.obstacles(&pulls).await, Ok(expected.collect()));
}

#[tokio::test]
async fn gitlabs_merge_method_and_merge_status_are_read() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    for (method, always_squashes, expected) in
        [("ff", false, FastForward), ("rebase_merge", false, FastForward), ("ff", true, Squash)]
    {
        gitlab.state().merge_method = Some(method);
        gitlab.state().always_squashes = always_squashes;
        let found = rules(&gitlab).await;
        assert_eq!((found.methods, found.up_to_date), (vec![expected], UpToDate::Required));
    }

    let pulls = ["conflict", "need_rebase", "not_approved"].map(|status| {
        let (number, _) = open(&gitlab, status);
        gitlab.edit(status, |request| request.merge_status = Some(status));
        number
    });
    let expected = pulls.into_iter().zip([Obstacle::Conflict, Obstacle::Behind]);
    assert_eq!(connect(&gitlab).await.obstacles(&pulls).await, Ok(expected.collect()));
}
