//! Bad input gets its cause, a next step and exit code 2, and changes nothing.

use tests::{github::Github, heal::HealFixture};

/// Spoils the set-up of a repository with two red pull requests, and casts.
#[track_caller]
fn refused(spoil: impl FnOnce(&mut HealFixture<Github<'static>>), words: &str, texts: &[&str]) {
    let mut fixture = HealFixture::github();
    fixture.red("one");
    fixture.red("two");
    spoil(&mut fixture);
    let state =
        || (fixture.checkout(), fixture.git("for-each-ref"), fixture.git("ls-remote origin"));
    let before = state();
    fixture.cast(words).refuses(texts);
    assert_eq!(
        (state(), fixture.noted("agents"), fixture.noted("gates")),
        (before, vec![], vec![])
    );
}

#[test]
fn outside_a_repository() {
    refused(|_| (), "heal.mine -C ../tmp", &["is not in a git repository", "-C DIR"]);
}

#[test]
fn without_a_token() {
    let spoil = |fixture: &mut HealFixture<Github>| {
        fixture.env.retain(|(name, _)| name != "GH_TOKEN");
        fixture.program("gh", "exit 1");
    };
    refused(spoil, "heal.mine --forge github", &["no GitHub token", "gh auth login"]);
}

#[test]
fn with_a_token_that_the_forge_refuses() {
    refused(
        |fixture| fixture.env.push(("GH_TOKEN".into(), "stale".into())),
        "heal.mine",
        &["token"],
    );
}

#[test]
fn without_a_gate() {
    refused(|fixture| fixture.unset("cabinet.gate"), "heal.mine", &["found no gate", "set `gate`"]);
}

#[test]
fn with_a_git_that_is_too_old() {
    let spoil =
        |fixture: &mut HealFixture<Github>| fixture.program("git", "echo git version 2.38.5");
    refused(spoil, "heal.mine", &["git version 2.38.5 is too old", "2.39 or newer"]);
}

#[test]
fn when_the_forge_is_unreachable() {
    // A server of the test's own, which has stopped.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = ("RITUALS_FORGE_API_URL".to_owned(), format!("http://{closed}/api/v3"));
    refused(|fixture| fixture.env.push(url), "heal.mine", &["cannot reach", "127.0.0.1"]);
}

#[test]
fn without_access_to_push() {
    let spoil = |fixture: &mut HealFixture<Github>| {
        fixture.program("deny", "echo 'Permission to author/project denied' >&2; exit 1");
        fixture.git("config remote.origin.receivepack deny");
    };
    refused(spoil, "heal.mine", &["Permission to author/project denied", "`git push origin`"]);
}

#[test]
fn with_a_wrong_flag_or_setting() {
    refused(|_| (), "heal.mine --bound 6", &["--bound", "1..=5"]);
    let spoil = |fixture: &mut HealFixture<Github>| fixture.set("heal.merge_when = 'often'");
    refused(spoil, "heal.mine", &["heal.merge_when", "behind"]);
}
