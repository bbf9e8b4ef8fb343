//! What GitLab does in its own way, on the stand-in.

use pacts::{
    failure::FailureKind,
    forge::{
        CheckState, Home, IssueNumber, Label, Lack, Link, Marker, Need, NewIssue, NewPull,
        NewReview, Pull, PullNumber, Rerun, Subject, WriteResult,
    },
    secret::Secrets,
};
use serde_json::json;
use tests::{
    forge::{
        Ci, Fixture, REPO, Setup, User, connect,
        contract::{branches, new_issue, new_pull, new_review, open, post, read},
        relay::{Mishap, Relay},
        remote,
    },
    gitlab::{Edition, FORK, Gitlab, Job, MergeRequest, PROJECT, Pipeline, TOKEN},
    scratch::Scratch,
    web::Response,
};

tests::forge_contract!(Gitlab::start, with_ci);

/// Each as `source: name State`, with `!` if it is required.
fn checks(pull: &Pull) -> Vec<String> {
    let all = pull.checks.iter().map(|it| {
        format!("{}: {} {:?}{}", it.source, it.name, it.state, if it.required { "!" } else { "" })
    });
    let mut all: Vec<_> = all.collect();
    all.sort();
    all
}

/// The first text of each thread.
async fn threads(gitlab: &Gitlab<'_>, number: PullNumber) -> Vec<String> {
    let threads = connect(gitlab).await.discussion(number).await.unwrap().threads();
    threads.iter().map(|thread| thread.comments[0].text()).collect()
}

/// With `origin` on the stand-in at `path`, no `api_url`, and these variables alone.
fn by_remote<'a>(gitlab: &'a Gitlab<'_>, path: &str, env: &[(&str, &str)]) -> Setup<'a> {
    gitlab.scratch().script("bin/glab", "true");
    let mut setup = Setup::of(gitlab);
    setup.project.forge.api_url = None;
    setup.remotes = vec![remote("origin", &format!("{}/{path}.git", gitlab.url()))];
    setup.env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    setup
}

#[tokio::test]
async fn a_project_in_nested_groups_is_found_at_the_root_or_in_a_folder() {
    for folder in ["", "/code"] {
        let scratch = Scratch::default();
        let gitlab = Gitlab::start(&scratch);
        open(&gitlab, "fix");
        gitlab.state().path = "acme/tools/cli/project".into();
        gitlab.state().folder = folder.into();
        let path = format!("{folder}/acme/tools/cli/project");
        let asked = by_remote(&gitlab, &path[1..], &[("GITLAB_TOKEN", TOKEN)]);
        let mut over_ssh = Setup::of(&gitlab);
        scratch.script("bin/ssh", "exit 1");
        over_ssh.remotes = vec![remote("origin", "git@code.invalid:acme/tools/cli/project.git")];

        for setup in [asked, over_ssh] {
            let forge = setup.connect().await.unwrap();
            assert!(forge.name().ends_with("/acme/tools/cli/project"), "{}", forge.name());
            assert_eq!(branches(&forge.my_pulls(None).await.unwrap()), ["fix"]);
        }
    }
}

#[tokio::test]
async fn a_token_for_another_host_is_passed_over_and_glabs_is_kept_secret() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let env = [("GITLAB_TOKEN", "for-elsewhere"), ("GITLAB_HOST", "https://gitlab.invalid")];
    let setup = by_remote(&gitlab, "author/project", &env);

    let refusal = setup.connect().await.err().unwrap();
    assert!(refusal.in_full().contains("glab auth login"), "{refusal}");
    assert!(gitlab.state().requests.iter().all(|sent| sent.authorization.is_none()));

    scratch.script("bin/glab", &format!(r#"echo "$*" >> ~/asked; echo {TOKEN}"#));
    assert_eq!(setup.secrets.hide(TOKEN), TOKEN);
    let forge = setup.connect().await.unwrap();
    forge.my_pulls(None).await.unwrap();
    forge.labels().await.unwrap();

    let host = gitlab.url().replace("http://", "");
    assert_eq!(
        scratch.read("home/asked"),
        format!(
            "auth credential-helper --repo https://{host}/author/project\nconfig get token --host {host}\n"
        )
    );
    assert_eq!(setup.secrets.hide(TOKEN), "[secret]");
}

#[tokio::test]
async fn a_wrong_token_or_a_hidden_project_is_a_set_up_failure() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    for (path, token, expected) in [
        ("author/project", "wrong", "refused the token from GITLAB_ACCESS_TOKEN"),
        ("author/hidden", TOKEN, "does not exist, or the token may not read it"),
    ] {
        let setup = by_remote(&gitlab, path, &[("GITLAB_ACCESS_TOKEN", token)]);
        let forge = setup.connect().await.unwrap();
        let failures = [forge.my_pulls(None).await.err(), forge.pull(PullNumber(1)).await.err()];
        for failure in failures.map(Option::unwrap) {
            assert_eq!(failure.kind, FailureKind::Setup);
            assert!(failure.message.contains(expected), "{failure}");
        }
    }
}

#[tokio::test]
async fn a_survey_takes_seven_requests_for_each_and_one_broken_read_spoils_no_other() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    for branch in ["a", "b", "c"] {
        gitlab.set_check(&open(&gitlab, branch).1, &Ci::job("test", CheckState::Passed));
    }
    for _ in 0..150 {
        gitlab
            .state()
            .open(MergeRequest { author: "reviewer".into(), ..MergeRequest::new("x", "main") });
    }

    gitlab.state().has_trains = true;
    assert_eq!(connect(&gitlab).await.my_pulls(None).await.unwrap().read.len(), 3);
    assert_eq!(gitlab.state().requests.len(), 5 + 3 * 7);

    gitlab.state().faults.push(("/2/approvals".into(), Response::new(500, "")));
    let pulls = connect(&gitlab).await.my_pulls(None).await.unwrap();
    assert_eq!((branches(&pulls), pulls.unreadable[0].branch.as_str()), (vec!["a", "c"], "b"));
}

#[tokio::test]
async fn drafts_approvals_auto_merge_and_trains_are_seen_in_every_edition() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    for branch in ["plain", "draft", "approved", "auto", "train"] {
        open(&gitlab, branch);
    }
    gitlab.edit("draft", |it| it.title = "Draft: Change".into());
    gitlab.edit("approved", |it| it.approved = true);
    gitlab.edit("auto", |it| it.auto_merge = true);

    for edition in [Edition::Free, Edition::Community, Edition::Premium] {
        let has_trains = edition == Edition::Premium;
        gitlab.state().edition = edition;
        gitlab.state().has_trains = has_trains;
        gitlab.edit("train", |it| it.on_train = has_trains);
        let pulls = connect(&gitlab).await.my_pulls(None).await.unwrap().read;
        let seen = pulls.iter().map(|it| [it.draft, it.approved, it.auto_merge, it.in_merge_queue]);
        let no = false;
        let train = has_trains;
        let expected = [
            [no; 4],
            [true, no, no, no],
            [no, true, no, no],
            [no, no, true, no],
            [no, no, train, train],
        ];
        assert_eq!(seen.collect::<Vec<_>>(), expected, "{edition:?}");
    }
}

#[tokio::test]
async fn a_fork_is_pushed_to_only_if_it_invites_that_and_its_own_pipeline_is_read() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let head = gitlab.commit("theirs", &[("a", "")]);
    let number = PullNumber(gitlab.open_from_fork("theirs"));
    let job = Job { log: "red".into(), ..Job::new("test", "failed") };
    gitlab
        .state()
        .run(Pipeline { project: FORK, ..Pipeline::new("push", "theirs", &head, vec![job]) });

    for may_push in [false, true] {
        gitlab.edit("theirs", |it| it.allow_collaboration = may_push);
        let pull = read(&gitlab, number).await;
        let repository = "stranger/project".into();
        assert_eq!(pull.home, Home::Fork { repository, remote: None, may_push });
        assert_eq!((pull.mine, pull.head.as_str()), (false, &*head));
        let log = connect(&gitlab).await.log(&pull.head, &pull.checks[0]).await;
        assert_eq!(log, Ok(Some("red".into())));
    }
    gitlab.state().fork.as_mut().unwrap().deleted = true;
    assert_eq!(read(&gitlab, number).await.home, Home::Gone);
}

#[tokio::test]
async fn a_merged_results_pipeline_counts_only_for_the_head_that_it_merged() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, head) = open(&gitlab, "fix");
    let merged =
        scratch.git(REPO, &["commit-tree", "fix^{tree}", "-p", "main", "-p", "fix", "-m", "Merge"]);
    scratch.git(
        REPO,
        &["push", "--quiet", "origin", &format!("{merged}:refs/merge-requests/1/merge")],
    );
    for (source, git_ref, sha, name) in [
        ("merge_request_event", "refs/merge-requests/1/head", &head, "replaced"),
        ("merge_request_event", "refs/merge-requests/1/merge", &merged, "test"),
        ("push", "fix", &head, "replaced"),
        ("web", "fix", &head, "lint"),
        ("push", "another", &head, "elsewhere"),
        ("ondemand_dast_scan", "fix", &head, "scan"),
    ] {
        gitlab.state().run(Pipeline::new(source, git_ref, sha, vec![Job::new(name, "failed")]));
    }
    gitlab.state().required.extend(["test".to_owned(), "lint".to_owned()]);

    assert_eq!(
        checks(&read(&gitlab, number).await),
        ["branch: lint Failed", "merge request: test Failed!"]
    );

    gitlab.edit("fix", |it| it.lags_at = Some(head));
    let new = gitlab.commit("fix", &[("more", "")]);
    gitlab.publish("fix");
    let pull = read(&gitlab, number).await;
    assert_eq!((pull.head.as_str(), checks(&pull)), (&*new, vec![]));
}

#[tokio::test]
async fn children_manual_jobs_and_allowed_failures_are_read_as_gitlab_counts_them() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, head) = open(&gitlab, "fix");
    let run = |source: &str, jobs| gitlab.state().run(Pipeline::new(source, "fix", &head, jobs));
    let trigger = |name: &str, id| Job { downstream: Some(id), ..Job::new(name, "failed") };
    let optional = |job| Job { allow_failure: true, ..job };
    let grandchild =
        run("parent_pipeline", vec![Job { log: "red".into(), ..Job::new("unit", "failed") }]);
    let child = run("parent_pipeline", vec![trigger("deeper", grandchild)]);
    let spared = run("parent_pipeline", vec![Job::new("fuzz", "failed")]);
    let foreign =
        Pipeline::new("pipeline", "main", &"1".repeat(40), vec![Job::new("far", "failed")]);
    let foreign = gitlab.state().run(Pipeline { project: 99, ..foreign });
    run(
        "push",
        vec![
            trigger("api", child),
            optional(trigger("extras", spared)),
            trigger("docs", foreign),
            optional(Job::new("audit", "failed")),
            optional(Job::new("preview", "manual")),
            Job::new("release", "manual"),
            Job::new("later", "waiting_for_resource"),
            Job { failure_reason: Some("ci_quota_exceeded".into()), ..Job::new("big", "failed") },
            Job { external: true, ..Job::new("jenkins", "success") },
        ],
    );

    let pull = read(&gitlab, number).await;

    let expected = [
        "branch > api > deeper: unit Failed",
        "branch > extras: fuzz Skipped",
        "branch: audit Skipped",
        "branch: big NeedsPerson",
        "branch: docs Failed",
        "branch: jenkins Passed",
        "branch: later Pending",
        "branch: preview Skipped",
        "branch: release NeedsPerson",
    ];
    assert_eq!(checks(&pull), expected);
    let unit = pull.checks.iter().find(|check| check.name == "unit").unwrap();
    assert_eq!(connect(&gitlab).await.log(&pull.head, unit).await, Ok(Some("red".into())));

    run("web", vec![]);
    assert_eq!(checks(&read(&gitlab, number).await), ["branch: pipeline NeedsPerson"]);
    gitlab.state().pipelines.last_mut().unwrap().skipped = true;
    assert_eq!(read(&gitlab, number).await.checks, []);
}

#[tokio::test]
async fn pipelines_that_are_hidden_from_the_account_are_not_taken_for_none() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    open(&gitlab, "ours");
    gitlab.commit("theirs", &[("a", "")]);
    let from_fork = PullNumber(gitlab.open_from_fork("theirs"));
    let forge = connect(&gitlab).await;
    assert!(forge.pull(from_fork).await.is_ok());

    gitlab.state().faults.push((format!("/{PROJECT}/pipelines"), Response::new(403, "")));
    for number in [PullNumber(1), from_fork] {
        assert!(forge.pull(number).await.is_err(), "{number}");
    }
}

#[tokio::test]
async fn a_job_is_retried_once_however_often_that_is_asked() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, head) = open(&gitlab, "fix");
    gitlab.set_check(&head, &Ci::job("test", CheckState::Failed));
    let rerun = async |pull: &Pull| connect(&gitlab).await.rerun(&pull.head, &pull.checks[0]).await;
    let red = read(&gitlab, number).await;

    assert_eq!([rerun(&red).await, rerun(&red).await], [Ok(Rerun::Started), Ok(Rerun::Started)]);
    gitlab.state().pipelines[0].jobs[1].status = "failed".into();

    assert_eq!(rerun(&read(&gitlab, number).await).await, Ok(Rerun::Spent));
    assert_eq!(gitlab.state().pipelines[0].jobs.len(), 2);
}

#[tokio::test]
async fn a_review_that_broke_off_at_any_write_is_published_once_in_its_new_words() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let survive = async |spared: usize| {
        let pull = read(&gitlab, open(&gitlab, &format!("fix-{spared}")).0).await;
        let relay = Relay::to(&gitlab);
        let submit = async |second: &str| {
            let review =
                new_review("all", &[("change.txt", 1, "Same."), ("change.txt", 1, second)]);
            relay.setup(&gitlab).connect().await.unwrap().submit_review(&pull, &review).await
        };
        relay.plan(spared, Mishap::CrashAfter);
        tokio::select! {
            ended = submit("Old.") => panic!("{ended:?}"),
            () = relay.hangs() => relay.reset(),
        }
        submit("New.").await.unwrap();

        // The fourth write publishes.
        assert_eq!(
            threads(&gitlab, pull.number).await,
            ["Same.", if spared < 3 { "New." } else { "Old." }]
        );
        let request = gitlab.state().request(pull.branch.as_str()).clone();
        assert_eq!((request.drafts.len(), request.discussions.len()), (0, 3));
        assert_eq!(request.discussions[2]["notes"][0]["resolved"], true);
    };
    futures_util::future::join_all((0..5).map(survive)).await;
    assert_eq!(gitlab.state().reviews, 5);
}

#[tokio::test]
async fn findings_stand_on_unchanged_lines_of_a_renamed_file_and_none_is_dropped() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let text: String = (1..=20).map(|n| format!("line {n}\n")).collect();
    gitlab.commit("main", &[("old", &text)]);
    gitlab.publish("main");
    scratch.git(REPO, &["switch", "--quiet", "--create", "fix"]);
    scratch.git(REPO, &["mv", "old", "new"]);
    gitlab.commit("fix", &[("new", &format!("first\n{text}")), ("odd", "a\n")]);
    let pull = read(&gitlab, PullNumber(gitlab.open("fix"))).await;
    gitlab.commit("fix", &[("new", "moved on\n")]);
    gitlab.publish("fix");
    gitlab.state().unplaceable = Some("odd".into());
    let review = new_review("all", &[("new", 3, "Context."), ("odd", 1, "Odd.")]);

    connect(&gitlab).await.submit_review(&pull, &review).await.unwrap();

    assert_eq!(threads(&gitlab, pull.number).await, ["Context.", "Read.\n\n**`odd:1`**\n\nOdd."]);
    let at = gitlab.state().request("fix").discussions[0]["notes"][0]["position"].clone();
    assert_eq!((&at["old_path"], &at["old_line"]), (&json!("old"), &json!(2)));
}

#[tokio::test]
async fn the_users_own_draft_is_never_published_and_an_old_server_gets_one_comment() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let pull = read(&gitlab, open(&gitlab, "fix").0).await;
    let draft = json!({ "id": 1, "note": "Not yet.", "position": {}, "line_code": null });
    gitlab.edit("fix", |it| it.drafts.push(draft.clone()));
    let review = new_review("all", &[("change.txt", 1, "Hm.")]);

    let failure = connect(&gitlab).await.submit_review(&pull, &review).await.unwrap_err();
    assert!(failure.message.starts_with("you have a draft review on #1"), "{failure}");
    assert_eq!(gitlab.state().request("fix").drafts, [draft]);

    gitlab.state().faults.push(("draft_notes".into(), Response::new(404, "")));
    connect(&gitlab).await.submit_review(&pull, &review).await.unwrap();
    assert_eq!(threads(&gitlab, pull.number).await, ["Read.\n\n**`change.txt:1`**\n\nHm."]);
}

#[tokio::test]
async fn a_thread_on_no_file_waits_again_for_a_new_comment_and_a_guide_with_a_reply_is_edited() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, _) = open(&gitlab, "fix");
    let forge = connect(&gitlab).await;
    let says = |by: &str, text: &str| {
        let note = gitlab.state().note(by, text);
        gitlab.state().request("fix").reply(0, note);
    };
    forge.comment(number, &Marker::Guide, &post("One.")).await.unwrap();
    for field in ["system", "internal"] {
        let mut note = gitlab.state().note("reviewer", "Not for an agent.");
        note[field] = true.into();
        gitlab.edit("fix", |it| it.start_thread(note, None));
    }

    for by in ["project_7_bot", "outsider"] {
        says(by, "Why?");
        let [thread] = &forge.discussion(number).await.unwrap().threads()[..] else { panic!() };
        let author = &thread.comments.last().unwrap().author;
        assert_eq!([author.is_bot, author.can_write], [by != "outsider"; 2]);
        assert_eq!(thread.need(&[]), Need::Answer);
        assert_eq!(
            forge.reply(number, thread, &post("So.")).await.unwrap().change,
            WriteResult::Made
        );
    }
    forge.comment(number, &Marker::Guide, &post("Two.")).await.unwrap();

    assert_eq!(threads(&gitlab, number).await, ["Two."]);
    assert_eq!(gitlab.state().request("fix").discussions.len(), 3);
}

#[tokio::test]
async fn no_post_runs_a_quick_action() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let pull = read(&gitlab, open(&gitlab, "fix").0).await;
    gitlab.commit("spare", &[("a", "")]);
    gitlab.publish("spare");
    let text = "/merge\n/label ~x\r\n\r/close\n/cl\rose\n```\n/approve";
    let forge = connect(&gitlab).await;
    let body = post(text);
    let review =
        NewReview { summary: body.clone(), ..new_review("all", &[("change.txt", 1, text)]) };

    forge.submit_review(&pull, &review).await.unwrap();
    forge.comment(pull.number, &Marker::Guide, &body).await.unwrap();
    forge.open_issue(&NewIssue { body: body.clone(), ..new_issue("Later") }).await.unwrap();
    forge.open_pull(&NewPull { body, ..new_pull("spare") }).await.unwrap();

    assert_eq!(gitlab.state().quick_actions, [""; 0]);
}

#[tokio::test]
async fn without_a_licence_issues_are_only_related() {
    for edition in [Edition::Free, Edition::Community] {
        let scratch = Scratch::default();
        let gitlab = Gitlab::start(&scratch);
        gitlab.state().edition = edition;
        let [issue, other] = [(); 2].map(|()| IssueNumber(gitlab.file(User::Author, "Later", "")));

        for change in [WriteResult::Lacking(Lack::Blocking), WriteResult::Needless] {
            assert_eq!(connect(&gitlab).await.link(issue, Link::Blocker, other).await, Ok(change));
        }
        assert_eq!(gitlab.state().links, [(1, 2, "relates_to".to_owned())]);
    }
}

#[tokio::test]
async fn a_groups_label_keeps_its_looks_and_a_refusal_gives_gitlabs_reason() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let index = gitlab.state().define("shared");
    gitlab.state().labels[index]["is_project_label"] = false.into();
    let forge = connect(&gitlab).await;

    assert_eq!(
        forge.put_label(&Label::new("shared", "ff0000", "")).await,
        Ok(WriteResult::Needless)
    );
    let failure = forge.put_label(&Label::new("a,b", "ff0000", "")).await.unwrap_err();
    assert!(failure.message.ends_with(r#"{"title":["is invalid"]}"#), "{failure}");
}

#[tokio::test]
async fn a_label_whose_creation_meets_a_rate_limit_is_created_after_it() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let relay = Relay::to(&gitlab);
    let forge = relay.setup(&gitlab).connect().await.unwrap();
    relay.plan(0, Mishap::RateLimited);

    assert_eq!(forge.put_label(&Label::new("late", "ff0000", "")).await, Ok(WriteResult::Made));
    assert!(forge.labels().await.unwrap().iter().any(|label| label.name == "late"));
    assert_eq!(relay.writes().len(), 1);
}

#[tokio::test]
async fn glab_renews_a_token_that_has_expired_and_one_for_another_host_is_not_taken() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let setup = by_remote(&gitlab, "author/project", &[]);
    let helper = |url: &str| {
        let print =
            format!(r#"printf '{{"instance_url":"{url}","token":{{"token":"%s"}}}}' $token"#);
        let script = format!(
            "[ $1 = auth ] || exit 1; token={TOKEN}; [ -e ~/asked ] || token=old; touch ~/asked; {print}"
        );
        scratch.script("bin/glab", &script);
    };
    helper(&gitlab.url());
    setup.connect().await.unwrap().my_pulls(None).await.unwrap();
    assert!(
        gitlab.state().requests.iter().any(|it| it.authorization.as_deref() == Some("Bearer old"))
    );

    helper("https://gitlab.invalid");
    assert!(setup.connect().await.is_err());
}

#[tokio::test]
async fn only_a_failure_of_the_code_is_red_and_a_scheduled_pipeline_is_marked() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let reasons = [
        ("script_failure", CheckState::Failed),
        ("job_execution_timeout", CheckState::Failed),
        ("runner_system_failure", CheckState::Cancelled),
        ("stuck_or_timeout_failure", CheckState::Cancelled),
        ("ci_quota_exceeded", CheckState::NeedsPerson),
        ("a_reason_yet_to_come", CheckState::NeedsPerson),
    ];
    let job = |(reason, _): (&str, _)| Job {
        failure_reason: Some(reason.into()),
        ..Job::new(reason, "failed")
    };
    let head = gitlab.published_head("main");
    gitlab.state().run(Pipeline::new("schedule", "main", &head, reasons.map(job).into()));

    let checks = connect(&gitlab).await.branch(None).await.unwrap().unwrap().checks;
    for (reason, state) in reasons {
        let check = checks.iter().find(|check| check.name == reason).unwrap();
        assert_eq!((check.state, check.is_scheduled), (state, true), "{reason}");
    }
}

#[tokio::test]
async fn push_rules_and_what_a_push_would_cost_are_read() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, _) = open(&gitlab, "fix");
    gitlab.edit("fix", |it| it.approved = true);
    gitlab.state().push_rule = serde_json::json!({ "reject_non_dco_commits": true, "commit_message_regex": "^SHOP-", "author_email_regex": "" });
    for (edition, has_rules) in [(Edition::Premium, true), (Edition::Community, false)] {
        gitlab.state().edition = edition;
        let pull = read(&gitlab, number).await;
        let rules = connect(&gitlab).await.commit_rules(None, &pull.base).await.unwrap();
        let found =
            [pull.protection.push_resets_approval, rules.needs_sign_off, rules.message.len() == 1];
        assert_eq!((found, rules.address), ([has_rules; 3], Vec::new()));
    }
}

#[tokio::test]
async fn a_developer_must_expect_a_push_to_cost_an_approval_only_with_a_licence() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, _) = open(&gitlab, "fix");
    gitlab.edit("fix", |it| it.approved = true);
    gitlab.state().user_is_developer = true;
    for (edition, may_reset) in [(Edition::Premium, true), (Edition::Free, false)] {
        gitlab.state().edition = edition;
        assert_eq!(read(&gitlab, number).await.protection.push_resets_approval, may_reset);
    }
}

#[tokio::test]
async fn a_train_that_squashes_counts_for_the_head_that_it_began_with() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, _) = open(&gitlab, "fix");
    let jobs = vec![Job::new("test", "failed")];
    let train = "refs/merge-requests/1/train";
    gitlab.state().run(Pipeline::new("merge_request_event", train, &"1".repeat(40), jobs));
    assert_eq!(checks(&read(&gitlab, number).await), ["merge request: test Failed"]);

    gitlab.commit("fix", &[("more", "")]);
    gitlab.publish("fix");
    assert_eq!(read(&gitlab, number).await.checks, []);
}

#[tokio::test]
async fn a_job_behind_a_manual_one_waits_for_a_person_too() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, head) = open(&gitlab, "fix");
    let jobs = vec![Job::new("approve", "manual"), Job::new("deploy", "created")];
    gitlab.state().run(Pipeline::new("push", "fix", &head, jobs));
    let expected = ["branch: approve NeedsPerson", "branch: deploy NeedsPerson"];
    assert_eq!(checks(&read(&gitlab, number).await), expected);
}

#[tokio::test]
async fn a_label_that_gitlab_drops_without_a_word_is_not_taken_for_set() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    let (number, _) = open(&gitlab, "fix");
    gitlab.state().may_not_label = true;
    let labels = [Label::new("reviewed", "0e8a16", "")];
    let result = connect(&gitlab).await.add_labels(Subject::Pull(number), &labels).await;
    assert_eq!(result, Ok(WriteResult::Lacking(Lack::Labels)));
}

#[tokio::test]
async fn a_project_with_merge_requests_switched_off_says_so() {
    let scratch = Scratch::default();
    let gitlab = Gitlab::start(&scratch);
    gitlab.state().merge_requests_are_off = true;
    let forge = connect(&gitlab).await;
    assert!(forge.my_pulls(None).await.unwrap_err().message.contains("switched off"));
    assert!(forge.open_pull(&new_pull("fix")).await.unwrap_err().message.contains("switched off"));
}
