use pacts::{
    failure::{Cause, FailureKind},
    forge::{CheckState, Home, LOG_LIMIT, PullNumber, Pulls, Rerun},
    scm::CommitId,
};
use serde_json::json;
use tests::{
    forge::{
        Ci, Fixture, REPO, Setup, User, connect,
        contract::{branches, open, read},
        remote,
    },
    github::{Fault, Github, ORIGIN, PullRequest},
    scratch::Scratch,
    web::Response,
};

tests::forge_contract!(Github::start, with_ci);

fn add_many(github: &Github, count: usize, someone_elses: bool) {
    for n in 0..count {
        github.add(PullRequest { someone_elses, ..PullRequest::new(&format!("branch-{n}")) });
    }
}

async fn survey(github: &Github<'_>) -> Pulls {
    connect(github).await.my_pulls(None).await.unwrap()
}

#[tokio::test]
async fn a_hundred_pull_requests_take_at_most_eleven_requests_whatever_surrounds_them() {
    for (others, elsewhere, requests) in [(0, 0, 10), (3000, 0, 10), (0, 3000, 10), (3000, 100, 11)]
    {
        let scratch = Scratch::default();
        let github = Github::start(&scratch);
        add_many(&github, 100, false);
        for n in 0..100 {
            github.review(&format!("branch-{n}"), User::Reviewer, "Hm.", &[("a", 1, "Why?")]);
        }
        add_many(&github, others, true);
        github.open_elsewhere(elsewhere);

        let forge = connect(&github).await;
        let pulls = forge.my_pulls(None).await.unwrap().read;
        let numbers: Vec<_> = pulls.iter().map(|pull| pull.number).collect();
        forge.checks(&[pulls[0].base_head.clone()]).await.unwrap();
        let discussions = forge.discussions(&numbers).await.unwrap();

        assert_eq!(numbers, (1..=100).map(PullNumber).collect::<Vec<_>>());
        let threads = discussions.into_iter().map(|read| read.unwrap().threads().len());
        assert_eq!(threads.collect::<Vec<_>>(), [2; 100]);
        assert_eq!(github.request_count(), requests, "{others} others, {elsewhere} elsewhere");
    }
}

#[tokio::test]
async fn the_listing_is_paged_and_says_when_it_is_cut() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    add_many(&github, 150, false);
    let pulls = survey(&github).await;
    assert_eq!((pulls.read.len(), pulls.truncated), (150, false));

    add_many(&github, 851, false);
    let pulls = survey(&github).await;
    assert_eq!((pulls.read.len(), pulls.truncated), (1000, true));
    assert_eq!(pulls.read[0].number, PullNumber(2), "the oldest is the one left out");
}

#[tokio::test]
async fn the_checks_of_a_hundred_commits_take_two_requests() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let commits: Vec<_> = (1..=100).map(|n| CommitId::new(format!("{n:040x}"))).collect();
    for commit in &commits {
        github.set_check(commit.as_str(), &Ci::job(commit.as_str(), CheckState::Passed));
    }

    let checks = connect(&github).await.checks(&commits).await.unwrap();

    assert!(commits.iter().all(|commit| checks[commit][0].name == commit.as_str()));
    assert_eq!(github.request_count(), 2);
}

#[tokio::test]
async fn each_state_of_a_pull_request_is_told_apart() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let switches: [fn(&mut PullRequest); 5] = [
        |pull| pull.draft = true,
        |pull| pull.approved = true,
        |pull| pull.auto_merge = true,
        |pull| pull.in_merge_queue = true,
        |pull| pull.someone_elses = true,
    ];
    for (place, switch) in switches.into_iter().enumerate() {
        let mut pull = PullRequest::new("fix");
        switch(&mut pull);
        let pull = read(&github, PullNumber(github.add(pull))).await;
        let seen = [pull.draft, pull.approved, pull.auto_merge, pull.in_merge_queue, !pull.mine];
        assert_eq!(seen, std::array::from_fn(|each| each == place));
    }
    assert_eq!(survey(&github).await.read.len(), 4);
}

#[tokio::test]
async fn a_forks_branch_is_never_taken_for_origins_branch_of_the_same_name() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let head = github.commit("main", &[("fork.txt", "only in the fork")]);
    let (number, fork) = github.open_from_fork("main", "fork");
    let home = |remote: Option<&str>| Home::Fork {
        repository: "fork/project".into(),
        remote: remote.map(str::to_owned),
        may_push: true,
    };

    let pull = read(&github, PullNumber(number)).await;
    assert_eq!(
        (pull.head.as_str(), pull.home, pull.from_default_branch),
        (&*head, home(None), false)
    );

    scratch.git(REPO, &["remote", "add", "elsewhere", "https://forge.invalid/fork/project"]);
    scratch.git(REPO, &["remote", "add", "mine", &fork.path]);
    assert_eq!(read(&github, PullNumber(number)).await.home, home(Some("mine")));

    for allowed in [false, true] {
        github.edit("main", |pull| {
            (pull.fork_is_read_only, pull.maintainer_can_modify) = (true, allowed)
        });
        let home = read(&github, PullNumber(number)).await.home;
        assert!(matches!(home, Home::Fork { may_push, .. } if may_push == allowed));
    }
}

#[tokio::test]
async fn a_default_branch_and_a_deleted_one_are_marked() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    open(&github, "release");
    let number = github.add(PullRequest { base: "release".into(), ..PullRequest::new("main") });
    assert!(read(&github, PullNumber(number)).await.from_default_branch);

    scratch.git(ORIGIN, &["branch", "-D", "release"]);
    let pulls = survey(&github).await;
    assert_eq!(pulls.read[0].home, Home::Gone);
    assert_eq!(pulls.unreadable[0].why, "its base branch is gone");
}

#[tokio::test]
async fn checks_follow_the_head_when_the_list_of_commits_lags() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, old) = open(&github, "fix");
    github.set_check(&old, &Ci::job("test", CheckState::Passed));
    let new = github.commit("fix", &[("more.txt", "more")]);
    github.publish("fix");
    github.edit("fix", |pull| pull.last_listed_commit = Some(old));

    assert_eq!(read(&github, number).await.checks, []);

    github.set_check(&new, &Ci::job("test", CheckState::Failed).required());
    let checks = read(&github, number).await.checks;
    assert_eq!((checks.len(), checks[0].state, checks[0].required), (1, CheckState::Failed, true));
}

#[tokio::test]
async fn labels_are_read_past_the_first_page_or_not_at_all() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let labels: Vec<_> = (0..201).map(|n| format!("label-{n}")).collect();
    github.add(PullRequest { labels: labels.clone(), ..PullRequest::new("many") });
    github.add(PullRequest::new("plain"));
    assert_eq!(survey(&github).await.read[0].labels, labels);

    let error = json!({ "errors": [{ "message": "Something went wrong" }] });
    github.inject("query Labels", Fault::Instead(Response::new(200, error)));
    let pulls = survey(&github).await;
    assert_eq!(branches(&pulls), ["plain"]);
    assert_eq!(pulls.unreadable[0].branch.as_str(), "many");
}

#[tokio::test]
async fn a_token_that_is_refused_on_a_later_page_ends_the_whole_survey() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let labels = (0..101).map(|n| format!("label-{n}")).collect();
    github.add(PullRequest { labels, ..PullRequest::new("many") });
    github.inject("query Labels", Fault::Instead(Response::new(401, json!({}))));

    let failure = connect(&github).await.my_pulls(None).await.unwrap_err();

    assert_eq!(failure.kind, FailureKind::Setup);
    assert_eq!(failure.cause, Some(Cause::Unauthenticated));
}

#[tokio::test]
async fn an_error_beside_the_data_spoils_only_its_own_pull_request() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    add_many(&github, 3, false);
    // Null is also how this field says "no", so only the error tells the two apart.
    github.edit("branch-1", |pull| pull.broken_field = Some("autoMergeRequest".into()));

    let pulls = survey(&github).await;

    assert_eq!(branches(&pulls), ["branch-0", "branch-2"]);
    let unreadable: Vec<_> = pulls.unreadable.iter().map(|u| (u.number.0, &*u.why)).collect();
    assert_eq!(unreadable, [(2, "GitHub says: Something went wrong (at autoMergeRequest)")]);
    assert!(connect(&github).await.pull(PullNumber(2)).await.is_err());
}

#[tokio::test]
async fn a_failed_second_page_of_checks_is_not_passed_off_as_green() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (_, head) = open(&github, "many");
    open(&github, "plain");
    for n in 0..101 {
        github.set_check(&head, &Ci::job(&format!("job-{n}"), CheckState::Passed));
    }
    let error = json!({ "data": null, "errors": [{ "message": "Timed out" }] });
    github.inject("query Checks", Fault::Instead(Response::new(200, error)));

    let pulls = survey(&github).await;

    assert_eq!(branches(&pulls), ["plain"]);
    assert!(pulls.unreadable[0].why.ends_with("GitHub says: Timed out"), "{pulls:?}");
}

#[tokio::test]
async fn a_batch_that_times_out_is_read_in_smaller_ones() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    add_many(&github, 20, false);
    github.time_out_above(5);
    assert_eq!(survey(&github).await.read.len(), 20);
}

#[tokio::test]
async fn an_enterprise_server_without_merge_queues_is_read_all_the_same() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    github.forget_field("isInMergeQueue");
    let forge = connect(&github).await;

    assert_eq!(branches(&forge.my_pulls(None).await.unwrap()), ["fix"]);

    let before = github.request_count();
    assert!(!forge.pull(number).await.unwrap().unwrap().in_merge_queue);
    let sent = github.requests().split_off(before);
    let asks_again = sent.iter().any(|sent| sent.body.to_string().contains("isInMergeQueue"));
    assert!(!asks_again, "the lack is remembered");
}

#[tokio::test]
async fn a_wrong_repository_or_token_is_a_set_up_failure() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let mut wrong_repository = Setup::of(&github);
    wrong_repository.remotes = vec![remote("origin", "/srv/author/other.git")];
    let mut wrong_token = Setup::of(&github);
    wrong_token.env.insert("GH_TOKEN".into(), "stale".into());

    for (setup, cause) in
        [(wrong_repository, Cause::NotFound), (wrong_token, Cause::Unauthenticated)]
    {
        let forge = setup.connect().await.unwrap();
        let failure = forge.my_pulls(None).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Setup);
        assert_eq!(failure.cause, Some(cause));
        assert!(failure.hint.is_some() && !failure.is_temporary(), "{failure:?}");
        assert_eq!(forge.pull(PullNumber(1)).await.unwrap_err(), failure);
    }
}

#[tokio::test]
async fn a_failed_job_is_rerun_once_and_only_after_its_run_has_ended() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    github.set_check(&head, &Ci::job("flaky", CheckState::Failed));
    github.set_check(&head, &Ci::job("slow", CheckState::Pending));
    let pull = read(&github, number).await;
    // A new adapter each time, as a new cast has.
    let rerun =
        || async { connect(&github).await.rerun(&pull.head, &pull.checks[0]).await.unwrap() };

    assert_eq!((rerun().await, github.reruns()), (Rerun::NotYet, 0));
    github.set_check(&head, &Ci::job("slow", CheckState::Passed));
    assert_eq!((rerun().await, github.reruns()), (Rerun::Started, 1));
    assert_eq!(read(&github, number).await.checks[0].state, CheckState::Pending);
    assert_eq!((rerun().await, github.reruns()), (Rerun::Started, 1));
    github.set_check(&head, &Ci::job("flaky", CheckState::Failed));
    assert_eq!((rerun().await, github.reruns()), (Rerun::Spent, 1));
}

#[tokio::test]
async fn a_huge_log_keeps_its_start_and_end_and_a_withheld_one_says_why() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, head) = open(&github, "fix");
    let log = format!("first\n{}last\n", "noise\n".repeat(LOG_LIMIT / 6));
    github.set_check(&head, &Ci::job("test", CheckState::Failed).log(&log));
    let forge = connect(&github).await;
    let pull = read(&github, number).await;

    let log = forge.log(&pull.head, &pull.checks[0]).await.unwrap().unwrap();
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.len() <= LOG_LIMIT);
    assert!(log.contains("\n[the middle of this log is left out]\n"));

    for (status, expected) in
        [(403, Err("the token may not read it")), (404, Ok(None)), (410, Err("it has expired"))]
    {
        github.inject("/logs", Fault::Instead(Response::new(status, "{}")));
        let log = forge.log(&pull.head, &pull.checks[0]).await.map_err(|failure| failure.message);
        assert_eq!(log, expected.map_err(str::to_owned));
    }
}
