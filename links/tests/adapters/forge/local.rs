use pacts::{
    failure::FailureKind,
    forge::{PullNumber, Pulls},
    scm::Branch,
};
use tests::{
    forge::{Fixture, LocalForge, REPO, Setup, connect, contract::branches},
    scratch::Scratch,
};

tests::forge_contract!(LocalForge::start);

async fn survey(local: &LocalForge<'_>) -> Pulls {
    connect(local).await.my_pulls(None).await.unwrap()
}

/// Rewrites the newest commit of `branch` with this variable set.
fn amend(scratch: &Scratch, branch: &str, variable: &str, value: &str) {
    scratch.git(REPO, &["switch", "-q", branch]);
    let mut git = scratch.command("git", REPO);
    git.env(variable, value).args(["commit", "-q", "--amend", "--no-edit", "--reset-author"]);
    assert!(git.status().unwrap().success());
    scratch.git(REPO, &["switch", "-q", "main"]);
}

#[tokio::test]
async fn only_branches_that_would_change_the_base_are_open() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    for name in ["open", "conflicting", "merged", "squashed", "squashed-then-edited"] {
        local.commit(name, &[(name, "one\n")]);
        local.commit(name, &[(name, "two\n")]);
    }
    scratch.git(REPO, &["branch", "untouched"]);
    scratch.git(REPO, &["merge", "-q", "--no-ff", "-m", "Merge", "merged"]);
    for name in ["squashed", "squashed-then-edited"] {
        scratch.git(REPO, &["merge", "-q", "--squash", name]);
        scratch.commit(REPO, &[]);
    }
    scratch.commit(REPO, &[("squashed-then-edited", "three\n"), ("conflicting", "other\n")]);
    scratch.commit(REPO, &[("later", "")]);
    scratch.git(REPO, &["switch", "-q", "--orphan", "pages"]);
    scratch.commit(REPO, &[("index.html", "")]);

    assert_eq!(branches(&survey(&local).await), ["conflicting", "open"]);
}

#[tokio::test]
async fn a_branch_is_yours_if_you_wrote_any_commit_that_it_adds() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    local.commit("shared", &[("a", "")]);
    amend(&scratch, "shared", "GIT_AUTHOR_EMAIL", "AUTHOR@example.invalid");
    for name in ["shared", "theirs"] {
        local.commit(name, &[("b", "")]);
        amend(&scratch, name, "GIT_AUTHOR_EMAIL", "reviewer@example.invalid");
    }
    assert_eq!(branches(&survey(&local).await), ["shared"]);

    let theirs = PullNumber(local.open("theirs"));
    assert!(!connect(&local).await.pull(theirs).await.unwrap().unwrap().mine);
}

#[tokio::test]
async fn an_old_branch_is_open_only_when_it_is_named() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    local.commit("old", &[("a", "")]);
    amend(&scratch, "old", "GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z");
    let forge = connect(&local).await;

    assert_eq!(forge.my_pulls(None).await.unwrap(), Pulls::default());
    let named = forge.my_pulls(Some(&Branch::new("old"))).await.unwrap().read.remove(0);
    assert_eq!(forge.pull(named.number).await.unwrap(), Some(named));
}

#[tokio::test]
async fn numbers_are_never_reused_and_are_the_same_in_every_worktree_and_cast() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let names = ["b", "c", "d", "e"];
    for name in names {
        local.commit(name, &[(name, "")]);
    }
    scratch.git(REPO, &["worktree", "add", "-q", "../linked", "b"]);
    let mut linked = Setup::of(&local);
    linked.project.root = scratch.path("linked");
    let mut casts = tokio::task::JoinSet::new();
    for (name, setup) in names.into_iter().zip([&linked, &Setup::of(&local)].into_iter().cycle()) {
        let forge = setup.connect().await.unwrap();
        casts.spawn(async move { forge.my_pulls(Some(&Branch::new(name))).await.unwrap().read });
    }
    let mut apart = casts.join_all().await.concat();
    apart.sort_by_key(|pull| pull.number);
    assert_eq!(apart.iter().map(|pull| pull.number.0).collect::<Vec<_>>(), [1, 2, 3, 4]);
    assert_eq!(survey(&local).await.read, apart);

    local.close("e");
    local.commit("a", &[("a", "")]);
    let newest = survey(&local).await.read.pop().unwrap();
    assert_eq!((newest.branch.as_str(), newest.number.0), ("a", 5));
}

#[tokio::test]
async fn the_base_is_the_configured_one_then_the_remotes_then_a_usual_name() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    local.commit("fix", &[("a", "")]);
    let base = async |configured: Option<&str>| {
        let mut setup = Setup::of(&local);
        setup.project.forge.base = configured.map(Branch::new);
        let pulls = setup.connect().await?.my_pulls(Some(&Branch::new("fix"))).await;
        pulls.map(|pulls| pulls.read[0].base.to_string())
    };

    scratch.git(REPO, &["branch", "-m", "trunk"]);
    assert_eq!(base(None).await.unwrap_err().kind, FailureKind::Setup);
    scratch.git(REPO, &["config", "init.defaultBranch", "trunk"]);
    assert_eq!(base(None).await.unwrap(), "trunk");
    for name in ["master", "main"] {
        scratch.git(REPO, &["branch", name]);
        assert_eq!(base(None).await.unwrap(), name);
    }
    scratch.git(REPO, &["remote", "add", "origin", "../origin.git"]);
    scratch.git(REPO, &["update-ref", "refs/remotes/origin/develop", "main"]);
    scratch.git(REPO, &["remote", "set-head", "origin", "develop"]);
    assert_eq!(base(None).await.unwrap(), "develop");
    assert_eq!(base(Some("master")).await.unwrap(), "master");
    assert_eq!(base(Some("x")).await.unwrap_err().message, "the base branch `x` does not exist");
}

#[tokio::test]
async fn a_base_that_lags_behind_its_remote_gives_way_to_what_was_fetched() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    local.commit("fix", &[("a", "")]);
    let fetched = local.commit("merged-there", &[("b", "")]);
    scratch.git(REPO, &["remote", "add", "origin", "../origin.git"]);
    scratch.git(REPO, &["update-ref", "refs/remotes/origin/main", &fetched]);

    let pulls = survey(&local).await;
    assert_eq!((branches(&pulls), pulls.read[0].base_head.as_str()), (vec!["fix"], &*fetched));

    let ahead = local.commit("main", &[("c", "")]);
    assert_eq!(survey(&local).await.read[0].base_head.as_str(), ahead);
}

#[tokio::test]
async fn two_hundred_branches_start_no_more_programs_than_one() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let head = local.commit("fix", &[("a", "")]);
    scratch.script("bin/git", r#"echo >> ~/started; PATH=${PATH#*:} exec git "$@""#);
    let count = async || {
        let forge = connect(&local).await;
        scratch.write("home/started", "");
        (forge.my_pulls(None).await.unwrap().read.len(), scratch.read("home/started").len())
    };
    assert_eq!(count().await, (1, 5));

    for n in 1..200 {
        scratch.write(format!("{REPO}/.git/refs/heads/fix-{n}"), &format!("{head}\n"));
    }
    assert_eq!(count().await, (200, 5));
}

#[tokio::test]
async fn no_repository_or_no_identity_is_a_set_up_failure() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let mut outside = Setup::of(&local);
    outside.project.root = scratch.path("tmp");
    assert_eq!(outside.connect().await.err().unwrap().kind, FailureKind::Setup);

    scratch.git(REPO, &["config", "--global", "--unset", "user.email"]);
    let failure = connect(&local).await.my_pulls(None).await.unwrap_err();
    assert!(failure.kind == FailureKind::Setup && failure.message.contains("user.email"));
}
