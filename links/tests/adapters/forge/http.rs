//! The HTTP layer, seen through the GitHub adapter.

use std::time::Duration;

use pacts::{
    failure::{Cause, FailureKind, Result},
    forge::{CheckState, Pull, Rerun},
};
use tests::{
    forge::{
        Ci, Fixture, Setup, connect,
        contract::{open, read},
    },
    github::{Fault, Github, Limit, PullRequest},
    scratch::Scratch,
    web::{Response, Server},
};

fn status(code: u16) -> Fault {
    Fault::Instead(Response::new(code, ""))
}

async fn red_pull(github: &Github<'_>) -> Pull {
    let (number, head) = open(github, "fix");
    github.set_check(&head, &Ci::job("test", CheckState::Failed).log("it failed"));
    github.set_check(&head, &Ci::job("test", CheckState::Failed).workflow("nightly"));
    read(github, number).await
}

fn writes(github: &Github) -> Vec<std::time::Instant> {
    let writes = github.requests().into_iter().filter(|sent| sent.path.contains("rerun"));
    writes.map(|sent| sent.arrived).collect()
}

async fn rerun_through(faults: Vec<(&str, Fault)>) -> (Result<Rerun>, usize, usize) {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let pull = red_pull(&github).await;
    faults.into_iter().for_each(|(text, fault)| github.inject(text, fault));
    let outcome = connect(&github).await.rerun(&pull.head, &pull.checks[0]).await;
    (outcome, writes(&github).len(), github.reruns())
}

#[tokio::test]
async fn every_kind_of_rate_limit_is_waited_out_with_no_polling() {
    let wait_out = async |limit| {
        let scratch = Scratch::default();
        let github = Github::start(&scratch);
        for n in 0..20 {
            github.add(PullRequest::new(&format!("branch-{n}")));
        }
        github.rate_limit(limit, 1);
        let setup = Setup::of(&github);

        let pulls = setup.connect().await.unwrap().my_pulls(None).await.unwrap();

        assert_eq!((pulls.read.len(), pulls.unreadable.len()), (20, 0));
        assert_eq!(github.request_count(), 4, "{limit:?}");
        let notices = setup.notices.lock().unwrap();
        assert!(notices.len() == 1 && notices[0].contains("rate limit: waiting"), "{notices:?}");
    };
    tokio::join!(wait_out(Limit::Primary), wait_out(Limit::Secondary), wait_out(Limit::Graphql));
}

#[tokio::test]
async fn one_requests_pause_holds_back_the_others() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    github.inject("", Fault::Instead(Response::new(429, "").header("retry-after", 1)));
    let setup = Setup::of(&github);
    let forge = setup.connect().await.unwrap();
    let latecomer = async {
        while setup.notices.lock().unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        forge.pull(number).await
    };

    let (first, second) = tokio::join!(forge.pull(number), latecomer);

    assert_eq!(first.unwrap().unwrap(), second.unwrap().unwrap());
    let sent = github.requests();
    // Each read asks for the pull request and for the rules of its base.
    assert_eq!(sent.len(), 5);
    assert!(sent[1].arrived - sent[0].arrived >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_long_rate_limit_pauses_the_cast_and_blames_no_pull_request() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    github
        .inject("query Pulls", Fault::Instead(Response::new(403, "").header("retry-after", 3600)));
    let forge = connect(&github).await;

    let failure = forge.my_pulls(None).await.unwrap_err();

    assert_eq!(failure.kind, FailureKind::Paused);
    assert_eq!(failure.cause, Some(Cause::RateLimited));
    assert_eq!(failure.hint.unwrap(), "cast again in 1h 00m");
    let before = github.request_count();
    assert_eq!(forge.pull(number).await.unwrap_err().kind, FailureKind::Paused);
    assert_eq!(github.request_count(), before);
}

#[tokio::test]
async fn a_server_error_is_retried_a_bounded_number_of_times() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    let forge = connect(&github).await;
    for code in [502, 504, 500, 502, 502] {
        github.inject("", status(code));
    }

    let failure = forge.pull(number).await.unwrap_err();
    assert!(failure.message.contains("500 Internal Server Error"), "{failure}");
    assert!(forge.pull(number).await.unwrap().is_some());
    assert_eq!(github.request_count(), 7);
}

#[tokio::test]
async fn a_write_is_repeated_only_when_a_read_back_shows_that_it_was_lost() {
    let blind = vec![
        ("GET", Fault::None),
        ("GET", Fault::None),
        ("rerun", status(502)),
        ("GET", status(400)),
    ];
    let (landed, lost, unknown, refused) = tokio::join!(
        rerun_through(vec![("rerun", Fault::AnswerLost)]),
        rerun_through(vec![("rerun", status(502))]),
        rerun_through(blind),
        rerun_through(vec![("rerun", status(403))]),
    );
    assert_eq!(landed, (Ok(Rerun::Started), 1, 1));
    assert_eq!(lost, (Ok(Rerun::Started), 2, 1));
    assert_eq!(refused, (Ok(Rerun::Unsupported), 1, 0));
    assert!(unknown.0.unwrap_err().message.contains("not known whether the write arrived"));
    assert_eq!(unknown.1, 1);
}

#[tokio::test]
async fn writes_are_a_second_apart() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let pull = red_pull(&github).await;
    let forge = connect(&github).await;

    let rerun = |n: usize| forge.rerun(&pull.head, &pull.checks[n]);
    tokio::try_join!(rerun(0), rerun(1)).unwrap();

    let writes = writes(&github);
    assert!(writes[1] - writes[0] >= Duration::from_secs(1));
}

#[tokio::test]
async fn neither_the_token_nor_a_query_follows_a_redirect_to_another_origin() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let pull = red_pull(&github).await;
    let forge = connect(&github).await;
    let redirect = |code, to: &str| Fault::Instead(Response::new(code, "").header("location", to));

    // As for a renamed repository: one hop that needs the token, then one that must not have it.
    let job = pull.checks[0].job.as_ref().unwrap();
    let same_origin = format!("/api/v3/repos/author/project/actions/jobs/{job}/logs");
    github.inject("/logs", redirect(301, &same_origin));
    assert_eq!(forge.log(&pull.head, &pull.checks[0]).await.unwrap().unwrap(), "it failed");
    let at_store: Vec<_> = github.log_requests().into_iter().map(|r| r.authorization).collect();
    assert_eq!(at_store, [None]);

    let other = Server::start(|_| Response::new(418, ""));
    github.inject("", redirect(307, &other.url()));
    assert!(forge.pull(pull.number).await.unwrap_err().message.contains("307"));
}

#[tokio::test]
async fn an_answer_that_is_not_the_apis_is_refused_with_the_reason() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let forge = connect(&github).await;
    for (body, reason) in
        [("<html>".to_owned(), "cannot read what"), (" ".repeat((64 << 20) + 1), "over 64 MiB")]
    {
        github.inject("", Fault::Instead(Response::new(200, body)));
        let failure = forge.my_pulls(None).await.unwrap_err();
        assert!(failure.message.contains(reason), "{failure}");
    }
}
