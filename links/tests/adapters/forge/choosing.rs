//! Which forge and token are chosen. Only servers that a test starts are ever called.

use std::sync::{Arc, Mutex};

use pacts::{
    failure::{Cause, Failure, FailureKind},
    forge::ForgeKind,
    secret::Secrets,
};
use tests::{
    forge::{Fixture, LocalForge, Setup, remote},
    github::{Github, TOKEN},
    scratch::Scratch,
    web::{Response, Server},
};

/// With `origin` at `url`, these variables alone, and a gh and a glab that are not logged in.
fn setup<'a>(fixture: &'a dyn Fixture, url: &str, env: &[(&str, &str)]) -> Setup<'a> {
    fixture.scratch().script("bin/gh", "exit 1");
    fixture.scratch().script("bin/glab", "true");
    let mut setup = Setup::of(fixture);
    setup.project.forge.api_url = None;
    setup.remotes = vec![remote("origin", url)];
    setup.env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    setup
}

async fn name(setup: &Setup<'_>) -> String {
    setup.connect().await.unwrap().name()
}

async fn refusal(setup: &Setup<'_>) -> String {
    let failure: Failure = setup.connect().await.err().unwrap();
    assert_eq!(failure.kind, FailureKind::Setup, "{failure}");
    assert!(failure.hint.is_some(), "{failure}");
    failure.in_full()
}

#[tokio::test]
async fn the_remote_is_the_configured_one_then_origin_then_the_only_one() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let mut setup = setup(&local, "git@github.com:a/one.git", &[("GH_TOKEN", TOKEN)]);
    setup.remotes.insert(0, remote("upstream", "https://user:secret@team.ghe.com/b/two"));
    assert_eq!(name(&setup).await, "github.com/a/one");

    setup.project.forge.remote = Some("upstream".into());
    assert_eq!(name(&setup).await, "team.ghe.com/b/two");

    setup.project.forge.remote = Some("typo".into());
    assert!(refusal(&setup).await.contains("`typo` (this repository has upstream, origin)"));

    setup.project.forge.remote = None;
    setup.remotes[1].name = "fork".into();
    assert!(refusal(&setup).await.contains("several others: upstream, fork"));

    setup.remotes.pop();
    assert_eq!(setup.connect().await.unwrap().remote(), Some("upstream"));
}

#[tokio::test]
async fn a_path_or_the_flag_means_local() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let mut on_disk = setup(&local, "/srv/a/one.git", &[]);
    assert_eq!(name(&on_disk).await, "local branches");
    on_disk.kind = Some(ForgeKind::Github);
    assert!(refusal(&on_disk).await.contains("`origin` names no repository on a forge"));

    let mut hosted = setup(&local, "git@gitlab.com:group/sub/one.git", &[("GITLAB_TOKEN", TOKEN)]);
    assert_eq!(name(&hosted).await, "gitlab.com/group/sub/one");
    hosted.project.forge.kind = Some(ForgeKind::Github);
    hosted.kind = Some(ForgeKind::Local);
    assert_eq!(name(&hosted).await, "local branches");
}

#[tokio::test]
async fn an_ssh_alias_is_looked_up() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    scratch.script(
        "bin/ssh",
        r#"[ "$*" = "-G -- work" ] && printf 'user git\nhostname github.com\n'"#,
    );
    let setup = setup(&local, "git@work:a/one.git", &[("GITHUB_TOKEN", TOKEN)]);
    assert_eq!(name(&setup).await, "github.com/a/one");
}

#[tokio::test]
async fn an_enterprise_server_is_found_with_no_token_and_never_gets_github_coms() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let url = format!("{}/author/project.git", github.url());

    let cloud_only = setup(&github, &url, &[("GH_TOKEN", TOKEN), ("GITHUB_TOKEN", TOKEN)]);
    assert!(refusal(&cloud_only).await.contains("set GH_ENTERPRISE_TOKEN"));
    let tied =
        setup(&github, &url, &[("GH_ENTERPRISE_TOKEN", TOKEN), ("GH_HOST", "other.invalid")]);
    assert!(refusal(&tied).await.starts_with("no GitHub token for 127.0.0.1:"));
    assert!(github.requests().iter().all(|sent| sent.authorization.is_none()));

    let both = setup(&github, &url, &[("GH_TOKEN", "other"), ("GH_ENTERPRISE_TOKEN", TOKEN)]);
    assert_eq!(both.connect().await.unwrap().my_pulls(None).await.unwrap().read, []);
}

#[tokio::test]
async fn gh_is_asked_once_for_the_remotes_host() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let setup = setup(&github, &format!("{}/author/project", github.url()), &[("GH_TOKEN", " ")]);
    scratch.script("bin/gh", &format!(r#"echo "$*" >> ~/asked; echo {TOKEN}"#));
    let forge = setup.connect().await.unwrap();

    forge.my_pulls(None).await.unwrap();
    forge.my_pulls(None).await.unwrap();

    let host = github.url().replace("http://", "");
    assert_eq!(scratch.read("home/asked"), format!("auth token --hostname {host}\n"));
    assert_eq!(setup.secrets.hide(TOKEN), "[secret]");
}

#[tokio::test]
async fn a_repositorys_config_cannot_hand_one_forge_the_token_of_another() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let tokens = [("GH_TOKEN", TOKEN), ("GITEA_TOKEN", "dummy-gitea-token")];
    let mut on_github = setup(&github, "https://github.com/a/one", &tokens);
    on_github.project.forge.kind = Some(ForgeKind::Gitea);
    assert!(refusal(&on_github).await.starts_with("github.com is GitHub, not Gitea"));

    let mut users_api = setup(&github, "/srv/author/project", &tokens);
    users_api.project.forge.api_url = Some(format!("{}/api/v1", github.url()));
    users_api.project.forge.kind = Some(ForgeKind::Github);
    assert!(refusal(&users_api).await.contains("is Gitea, not GitHub"));
    assert_eq!(github.request_count(), 0);
}

#[tokio::test]
async fn an_unknown_host_is_asked_what_it_is() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let private = r#"{"message":"Only signed in user is allowed to call APIs."}"#;
    for (answer, expected) in [
        (Response::new(200, r#"{"version":"15.0.0+gitea-1.22.0"}"#), "no Gitea token for"),
        (Response::new(403, private), "no Gitea token for"),
        (Response::new(404, "").header("x-gitlab-meta", "{}"), "no GitLab token for"),
        (Response::new(200, "<html>"), "does not answer as GitHub, GitLab or Gitea does"),
    ] {
        let logins = Arc::new(Mutex::new(Vec::new()));
        let seen = logins.clone();
        let server = Server::start(move |request| {
            seen.lock().unwrap().push(request.authorization);
            if request.path == "/sub/api/v1/version" {
                answer.clone()
            } else {
                Response::new(404, "")
            }
        });
        let url = format!("{}/sub/a/one.git", server.url().replace("://", "://user:secret@"));

        let refusal = refusal(&setup(&local, &url, &[("GH_TOKEN", TOKEN)])).await;

        assert!(refusal.contains(expected) && !refusal.contains("secret"), "{refusal}");
        assert!(logins.lock().unwrap().iter().all(Option::is_none));
    }
}

#[tokio::test]
async fn a_forge_that_does_not_answer_is_a_temporary_set_up_failure() {
    let scratch = Scratch::default();
    let local = LocalForge::start(&scratch);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let setup = setup(&local, &format!("http://{host}/a/one"), &[]);
    let failure = setup.connect().await.err().unwrap();

    assert_eq!((failure.kind, failure.cause), (FailureKind::Setup, Some(Cause::Unreachable)));
    assert!(failure.is_temporary() && failure.message.contains(&host.to_string()), "{failure}");
    let source = failure.find_source::<reqwest::Error>().unwrap();
    assert_eq!(source.url(), None, "a URL may hold a secret");
}
