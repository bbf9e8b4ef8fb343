//! GitHub with a weak token, under load, and with checks that have not begun.

use pacts::forge::{CheckState, Unread};
use tests::{
    forge::{
        Ci, Fixture, REPO, Setup, User, connect,
        contract::{new_pull, open, read},
        remote,
    },
    github::{Conditions, Fault, Github, PullRequest},
    scratch::Scratch,
    web::Response,
};

#[tokio::test]
async fn a_run_that_no_job_shows_is_a_check_and_another_apps_idle_suite_is_none() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    github.set_check(&head, &Ci::status("cla", CheckState::Passed));
    for has_fine_grained_token in [false, true] {
        for (run, expected) in [
            (("QUEUED", None), Some(CheckState::Pending)),
            (("COMPLETED", Some("ACTION_REQUIRED")), Some(CheckState::NeedsPerson)),
            (("COMPLETED", Some("STARTUP_FAILURE")), Some(CheckState::NeedsPerson)),
            (("COMPLETED", Some("FAILURE")), Some(CheckState::NeedsPerson)),
            (("COMPLETED", Some("SKIPPED")), None),
        ] {
            let runs_without_jobs = vec![run];
            github.set_conditions(Conditions {
                runs_without_jobs,
                has_fine_grained_token,
                ..<_>::default()
            });
            let checks = read(&github, number).await.checks;
            let states: Vec<_> = checks[1..].iter().map(|check| check.state).collect();
            assert_eq!(states, Vec::from_iter(expected), "{run:?}");
        }
    }
}

#[tokio::test]
async fn a_fine_grained_token_reads_the_same_jobs_and_says_what_it_cannot_read() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    github.set_check(&head, &Ci::status("cla", CheckState::Passed));
    github.set_check(&head, &Ci::job("test", CheckState::Failed).required().log("red"));
    let whole = read(&github, number).await;

    github.set_conditions(Conditions { has_fine_grained_token: true, ..Conditions::default() });
    let mut pull = read(&github, number).await;
    pull.checks[1].url = whole.checks[1].url.clone();
    assert_eq!(
        (&pull.checks, pull.protection.unread),
        (&whole.checks, vec![Unread::OtherAppsChecks])
    );
    let forge = connect(&github).await;
    assert_eq!(forge.log(&pull.head, &pull.checks[1]).await, Ok(Some("red".into())));
    assert_eq!(forge.checks(std::slice::from_ref(&pull.head)).await.unwrap()[&pull.head].len(), 2);
}

#[tokio::test]
async fn rules_that_the_token_may_not_read_are_named_and_taken_to_dismiss_an_approval() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    github.edit("fix", |pull| pull.approved = true);
    assert_eq!(read(&github, number).await.protection, Default::default());
    github.set_conditions(Conditions { forbidden_fields: vec!["refUpdateRule"], ..<_>::default() });
    let protection = read(&github, number).await.protection;
    assert_eq!(
        (protection.unread, protection.push_resets_approval),
        (vec![Unread::BaseRules], true)
    );
}

#[tokio::test]
async fn a_job_that_timed_out_has_failed_and_another_apps_check_has_its_output_as_a_log() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    github.set_check(&head, &Ci::job("slow", CheckState::Cancelled));
    github.set_check(&head, &Ci::job("stopped", CheckState::Cancelled));
    github.set_check(&head, &Ci::status("scan", CheckState::Failed));
    let timeout = "The job has exceeded the maximum execution time of 10m0s";
    github.set_conditions(Conditions {
        annotations: [("slow", timeout), ("scan", "unused name")].into(),
        apps_checks: [("scan", "1 problem")].into(),
        ..Conditions::default()
    });
    let pull = read(&github, number).await;
    let states: Vec<_> = pull.checks.iter().map(|check| check.state).collect();
    assert_eq!(states, [CheckState::Failed, CheckState::Cancelled, CheckState::Failed]);
    let log = connect(&github).await.log(&pull.head, &pull.checks[2]).await;
    assert_eq!(log, Ok(Some("1 problem\nsrc/code:1: error: unused name".into())));
}

#[tokio::test]
async fn a_batch_that_is_too_heavy_is_halved_and_never_repeated() {
    for is_cut_short in [false, true] {
        let scratch = Scratch::default();
        let github = Github::start(&scratch);
        for n in 0..4 {
            github.add(PullRequest::new(&format!("b{n}")));
        }
        if is_cut_short {
            github.set_conditions(Conditions { pulls_within_limits: Some(1), ..<_>::default() });
        } else {
            github.time_out_above(1);
        }
        assert_eq!(connect(&github).await.my_pulls(None).await.unwrap().read.len(), 4);
        let queries = github.requests().into_iter().map(|it| it.body["query"].to_string());
        let mut sizes: Vec<_> = queries.map(|it| it.matches("pullRequest(").count()).collect();
        sizes.retain(|size| *size > 0);
        assert_eq!(sizes, [4, 2, 2, 1, 1, 1, 1]);
    }
}

#[tokio::test]
async fn a_plain_comment_shows_who_may_write_and_a_hidden_one_says_nothing() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    github.say("fix", User::Reviewer, "Rename it.");
    github.say("fix", User::Stranger, "Spam.");
    github.edit("fix", |pull| pull.talk.comments[1]["isMinimized"] = true.into());
    for (forbidden_fields, is_known) in [(vec![], true), (vec!["collaborators"], false)] {
        github.set_conditions(Conditions { forbidden_fields, ..Conditions::default() });
        let comments = connect(&github).await.discussion(number).await.unwrap().comments;
        let seen: Vec<_> = comments.iter().map(|it| (it.author.can_write, &*it.body)).collect();
        assert_eq!(seen, [(is_known, "Rename it."), (false, "")]);
    }
}

#[tokio::test]
async fn in_a_clone_of_a_fork_the_pull_requests_are_upstream_and_new_branches_go_to_the_fork() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let upstream = scratch.git(REPO, &["remote", "get-url", "origin"]);
    for (has_fork, gh_resolved, configured, expected) in [
        (true, None, None, ["parent", "origin"]),
        (true, Some("base"), None, ["parent", "origin"]),
        (false, Some("base"), None, ["parent", "parent"]),
        (true, None, Some("origin"), ["origin", "origin"]),
        (true, None, Some("parent"), ["parent", "parent"]),
    ] {
        github.set_conditions(Conditions { has_fork, ..Conditions::default() });
        let mut setup = Setup::of(&github);
        setup.remotes =
            vec![remote("origin", "/forks/fork/project.git"), remote("parent", &upstream)];
        setup.remotes[1].gh_resolved = gh_resolved.map(str::to_owned);
        setup.project.forge.remote = configured.map(str::to_owned);
        let forge = setup.connect().await.unwrap();
        assert_eq!([forge.remote().unwrap(), &forge.push_remote().unwrap()], expected);
    }
}

#[tokio::test]
async fn a_required_check_is_missed_by_an_administrator_too_and_no_run_by_hand_stands_for_it() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    github.require("test");
    github.set_check(&head, &Ci::job("test", CheckState::Passed).workflow("by-hand"));
    let conditions = Conditions { is_admin: true, has_fine_grained_token: true, ..<_>::default() };
    github.set_conditions(conditions);
    assert_eq!(read(&github, number).await.protection.missing_checks, ["test"]);
}

#[tokio::test]
async fn a_fine_grained_token_sees_the_jobs_of_default_code_scanning() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    github.set_check(&head, &Ci::job("Analyze", CheckState::Failed).workflow("codeql"));
    github.set_conditions(Conditions { has_fine_grained_token: true, ..Conditions::default() });
    let checks = read(&github, number).await.checks;
    let found: Vec<_> = checks.iter().map(|check| (check.name.as_str(), check.state)).collect();
    assert_eq!(found, [("Analyze", CheckState::Failed)]);
}

#[tokio::test]
async fn branch_protection_that_an_administrators_token_may_not_read_is_not_taken_for_none() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    for (is_admin, unread) in [(true, vec![Unread::BaseRules]), (false, vec![])] {
        let forbidden_fields = vec!["branchProtectionRule"];
        github.set_conditions(Conditions { is_admin, forbidden_fields, ..Conditions::default() });
        assert_eq!(read(&github, number).await.protection.unread, unread);
    }
}

#[tokio::test]
async fn resolving_a_thread_changes_the_fingerprint() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    open(&github, "fix");
    github.review("fix", User::Reviewer, "", &[("change.txt", 1, "Why?")]);
    let fingerprint = async || connect(&github).await.fingerprint(false).await.unwrap().unwrap();
    let before = fingerprint().await;
    assert_eq!(fingerprint().await, before);
    github.edit("fix", |pull| pull.talk.threads[0]["isResolved"] = true.into());
    assert_ne!(fingerprint().await, before);
}

#[tokio::test]
async fn ghs_choice_of_a_repository_that_has_no_remote_is_not_ignored() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let mut setup = Setup::of(&github);
    setup.remotes = vec![remote("origin", "/forks/fork/project.git")];
    setup.remotes[0].gh_resolved = Some("author/project".into());
    github.set_conditions(Conditions { has_fork: true, ..Conditions::default() });
    let refusal = setup.connect().await.err().unwrap();
    assert!(refusal.in_full().contains("git remote add"), "{refusal}");

    let mut renamed = Setup::of(&github);
    renamed.remotes[0].gh_resolved = Some("author/new-name".into());
    assert_eq!(renamed.connect().await.unwrap().remote(), Some("origin"));
}

#[tokio::test]
async fn a_fork_in_the_same_organisation_is_named_in_a_new_pull_request() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let upstream = scratch.git(REPO, &["remote", "get-url", "origin"]);
    let mut setup = Setup::of(&github);
    setup.remotes = vec![remote("origin", "/forks/author/copy.git"), remote("parent", &upstream)];
    github.set_conditions(Conditions { has_fork: true, ..Conditions::default() });
    let forge = setup.connect().await.unwrap();
    github.inject("/pulls", Fault::Instead(Response::new(201, r#"{"number": 1}"#)));
    forge.open_pull(&new_pull("fix")).await.unwrap();
    let sent = github.requests().pop().unwrap().body;
    assert_eq!([&sent["head"], &sent["head_repo"]], ["author:fix", "author/copy"]);
}

#[tokio::test]
async fn a_fork_with_no_list_of_pull_requests_has_none_and_a_refused_list_is_an_error() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    github.set_conditions(Conditions { has_fork: true, ..Conditions::default() });
    let upstream = scratch.git(REPO, &["remote", "get-url", "origin"]);
    let mut setup = Setup::of(&github);
    setup.remotes = vec![remote("origin", "/forks/fork/project.git"), remote("parent", &upstream)];
    // Gitea answers so when pull requests are switched off.
    github.inject("query Mine", Fault::Instead(Response::new(404, "{}")));
    assert_eq!(setup.connect().await.unwrap().remote(), Some("parent"));
    github.inject("query Mine", Fault::Instead(Response::new(403, "{}")));
    assert!(setup.connect().await.is_err());
}
