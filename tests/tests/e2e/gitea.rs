use pacts::{
    failure::FailureKind,
    forge::{CheckState, Home, IssueNumber, Lack, Link, Marker, PullNumber, WriteResult},
};
use proptest::{
    collection::vec,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};
use tests::{
    forge::{
        Ci, Fixture, REPO, Setup, connect,
        contract::{branches, new_review, open, post, read},
        remote,
    },
    gitea::{Gitea, User, eventually},
    scratch::Scratch,
};

tests::forge_contract!(Gitea::start, with_ci);

#[tokio::test]
async fn a_real_workflows_jobs_have_their_outcomes_logs_and_rules() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let job = |name| format!("  {name}:\n    runs-on: host\n    steps:\n      - run: exit 0\n");
    let jobs = ["a", "b", "c", "d", "e"].map(job).concat();
    let workflow = format!("name: CI\non: pull_request\njobs:\n{jobs}");
    gitea.commit("fix", &[(".gitea/workflows/ci.yml", &workflow)]);
    gitea.require("CI / {b,e} *");
    let number = PullNumber(gitea.open("fix"));
    for result in ["SUCCESS", "FAILURE", "CANCELLED", "SKIPPED"] {
        gitea.finish_job(result, &format!("ended in {result}"));
    }

    let (forge, mut pull) = (connect(&gitea).await, read(&gitea, number).await);

    pull.checks.sort_by_key(|check| check.name.clone());
    let seen: Vec<_> = pull.checks.iter().map(|c| (&*c.name, c.state, c.required)).collect();
    let expected = [
        ("a", CheckState::Passed, false),
        ("b", CheckState::Failed, true),
        ("c", CheckState::Cancelled, false),
        ("d", CheckState::Skipped, false),
        ("e", CheckState::Pending, true),
    ];
    assert_eq!(seen, expected);
    assert_eq!(pull.checks[1].source, "CI (pull_request)");
    let log = forge.log(&pull.head, &pull.checks[1]).await.unwrap().unwrap();
    assert!(log.trim_end().ends_with("ended in FAILURE"), "{log}");
    assert_eq!(forge.log(&pull.head, &pull.checks[4]).await, Ok(None));
}

#[tokio::test]
async fn pull_requests_are_paged_and_other_peoples_are_left_out() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    gitea.commit("fix", &[("a", "")]);
    let names: Vec<_> = (1..=52).map(|n| format!("fix-{n}")).collect();
    let refspecs: Vec<_> = names.iter().map(|name| format!("fix:refs/heads/{name}")).collect();
    let refspecs: Vec<_> = refspecs.iter().map(String::as_str).collect();
    scratch.git(REPO, &[&["push", "--quiet", "origin"], &refspecs[..]].concat());
    for (n, name) in names.iter().enumerate() {
        let user = if n == 0 { User::Reviewer } else { User::Author };
        gitea.api(user, "POST", "/pulls", json!({ "base": "main", "head": name, "title": "A" }));
    }

    let pulls = connect(&gitea).await.my_pulls(None).await.unwrap();

    assert_eq!(branches(&pulls), names[1..]);
    assert!(!read(&gitea, PullNumber(1)).await.mine);
}

#[tokio::test]
async fn approval_and_auto_merge_are_seen_past_a_long_review_and_can_be_withdrawn() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let (number, head) = open(&gitea, "fix");
    let review = |event: &str, comments: usize| {
        let comment = json!({ "path": "change.txt", "new_position": 1, "body": "Why?" });
        let review =
            json!({ "event": event, "body": "Read.", "comments": vec![comment; comments] });
        gitea.api(User::Reviewer, "POST", "/pulls/1/reviews", review);
    };
    // These fill whole pages of the timeline, which then come back empty.
    review("COMMENT", 101);
    review("APPROVED", 0);
    gitea.set_check(&head, &Ci::status("test", CheckState::Pending).required());
    eventually("a merge check", || (gitea.get("/pulls/1")["mergeable"] == true).then_some(()));
    let when_green = json!({ "Do": "merge", "merge_when_checks_succeed": true });
    gitea.api(User::Author, "POST", "/pulls/1/merge", when_green);

    let pull = read(&gitea, number).await;
    assert_eq!((pull.approved, pull.auto_merge, pull.draft), (true, true, false));

    review("REQUEST_CHANGES", 0);
    gitea.api(User::Author, "DELETE", "/pulls/1/merge", Value::Null);
    gitea.api(User::Author, "PATCH", "/pulls/1", json!({ "title": "WIP: Change" }));
    let pull = read(&gitea, number).await;
    assert_eq!((pull.approved, pull.auto_merge, pull.draft), (false, false, true));
}

#[tokio::test]
async fn a_forks_branch_is_never_taken_for_origins_branch_of_the_same_name() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    gitea.commit("fix", &[("a", "unrelated")]);
    gitea.publish("fix");
    let fork = gitea.api(User::Reviewer, "POST", "/forks", json!({}));
    let (url, repository) = (fork["clone_url"].as_str().unwrap(), &fork["full_name"]);
    let head = gitea.commit("fix", &[("a", "in the fork")]);
    scratch.git(REPO, &["remote", "add", "theirs", url]);
    gitea.share(repository.as_str().unwrap(), "write");
    scratch.git(REPO, &["push", "--quiet", "theirs", "fix"]);
    let pull = json!({ "base": "main", "head": "reviewer:fix", "title": "Change" });
    gitea.api(User::Reviewer, "POST", "/pulls", pull);

    let pull = read(&gitea, PullNumber(1)).await;

    let repository = repository.as_str().unwrap().to_owned();
    let home = |may_push| Home::Fork {
        repository: repository.clone(),
        remote: Some("theirs".into()),
        may_push,
    };
    assert_eq!(pull.home, home(true));
    assert_eq!((pull.branch.as_str(), pull.head.as_str()), ("fix", &*head));

    gitea.share(&repository, "read");
    for allowed in [false, true] {
        gitea.api(User::Reviewer, "PATCH", "/pulls/1", json!({ "allow_maintainer_edit": allowed }));
        assert_eq!(read(&gitea, PullNumber(1)).await.home, home(allowed));
    }
}

#[tokio::test]
async fn the_users_draft_review_is_never_published_and_a_half_sent_one_of_ours_is_dropped() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let (number, _) = open(&gitea, "fix");
    let draft = |text: &str| {
        let comments = json!([{ "path": "change.txt", "new_position": 1, "body": text }]);
        let review = json!({ "event": "PENDING", "body": "Draft", "comments": comments });
        gitea.api(User::Author, "POST", "/pulls/1/reviews", review)["id"].take()
    };
    let (forge, pull) = (connect(&gitea).await, read(&gitea, number).await);
    let review = new_review("", &[("change.txt", 1, "Why?")]);

    let by_hand = draft("Not for anybody's eyes yet.");
    let failure = forge.submit_review(&pull, &review).await.unwrap_err();
    assert_eq!(failure.message, "you have a draft review on #1, and posting would publish it");
    assert_eq!(forge.discussion(number).await.unwrap().threads(), []);

    gitea.api(User::Author, "DELETE", &format!("/pulls/1/reviews/{by_hand}"), Value::Null);
    draft("Why?\n<!-- rituals:item -->");
    forge.submit_review(&pull, &review).await.unwrap();
    let threads = forge.discussion(number).await.unwrap().threads();
    assert_eq!(threads.iter().map(|thread| thread.comments.len()).collect::<Vec<_>>(), [1]);
}

#[tokio::test]
async fn issues_stay_unlinked_where_dependencies_are_turned_off() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let [one, two] = ["One", "Two"].map(|title| IssueNumber(gitea.file(User::Author, title, "")));
    let tracker = json!({ "enable_issue_dependencies": false });
    gitea.api(
        User::Author,
        "PATCH",
        "",
        json!({ "has_issues": true, "internal_tracker": tracker }),
    );

    let linked = connect(&gitea).await.link(one, Link::Blocker, two).await;

    assert_eq!(linked, Ok(WriteResult::Lacking(Lack::Links)));
}

#[tokio::test]
async fn a_wrong_repository_or_token_is_a_set_up_failure() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let mut wrong_repository = Setup::of(&gitea);
    wrong_repository.remotes = vec![remote("origin", &format!("{}/author/other", gitea.url()))];
    let mut wrong_token = Setup::of(&gitea);
    wrong_token.env.insert("GITEA_TOKEN".into(), "stale".into());

    for (setup, end) in [
        (wrong_repository, "/author/other does not exist, or the token may not read it"),
        (wrong_token, " refused the token from GITEA_TOKEN"),
    ] {
        let forge = setup.connect().await.unwrap();
        let failure = forge.my_pulls(None).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Setup);
        assert!(failure.message.ends_with(end), "{failure:?}");
        assert_eq!(forge.pull(PullNumber(1)).await.unwrap_err(), failure);
    }
}

#[test]
fn no_post_is_shown_with_a_mention_or_an_image_or_without_its_signature() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let acts = |html: &str| html.contains("/reviewer\"") || html.contains("<img");
    let live = ["@reviewer", "&#64;reviewer", "![](a.png)", "<img src=a.png>"];
    let shown = live.map(|text| gitea.render(text));
    assert!(shown.iter().all(|html| acts(html)), "{shown:?}");
    let markup = [
        "`",
        "`",
        "``",
        "```",
        "~~~",
        "\n",
        "\n",
        "\n\n",
        " ",
        " ",
        "    ",
        "> ",
        "- ",
        "|",
        "\n-|-\n",
        "\\",
        "$",
        "$$",
        "\\[",
        "[a](",
        ")",
        "[a]: ",
        "\"",
        "<!--",
        "<div>",
        "---",
        "<!-- rituals:item -->",
    ];
    let texts = vec(select([&live[..], &markup].concat()), 1..16);
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases: 500, rng_seed, failure_persistence: None, ..Config::default() };

    let held = TestRunner::new(config).run(&texts, |parts| {
        let body = post(&parts.concat()).body(&[Marker::Guide]);
        let html = gitea.render(&body);
        proptest::prop_assert!(!acts(&html) && html.contains("<sub>Written by an agent"), "{html}");
        proptest::prop_assert_eq!(Marker::all_in(&body), [Marker::Guide]);
        Ok(())
    });

    held.unwrap();
}

#[tokio::test]
async fn a_base_that_requires_signatures_does_so_although_it_allows_squashes() {
    let scratch = Scratch::default();
    let gitea = Gitea::start(&scratch);
    let (number, _) = open(&gitea, "fix");
    let pull = read(&gitea, number).await;
    let needs_signature = async || {
        let rules = connect(&gitea).await.commit_rules(Some(&pull.branch), &pull.base).await;
        rules.unwrap().needs_signature
    };
    gitea.allow_only("squash");
    assert!(!needs_signature().await);
    let rule = json!({ "rule_name": "main", "require_signed_commits": true });
    gitea.api(User::Author, "POST", "/branch_protections", rule);
    assert!(needs_signature().await);
}
