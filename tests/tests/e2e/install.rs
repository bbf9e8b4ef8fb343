//! Each way to install, and then an author's first steps, with the real cargo.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
    thread,
};

use serde_json::json;
use tests::{
    binary::{Run, program},
    newcomer::{Newcomer, workspace},
};
use tiny_http::{Response, Server};

/// Cargo takes a git checkout for unchanging, and would install an earlier run's crates again.
fn forget_our_crates(builds: &Path) {
    let ours = ["pacts", "mills", "links", "gates", "inits", "rituals"];
    let built = fs::read_dir(builds.join("target/debug/.fingerprint"));
    for entry in built.into_iter().flatten().flatten() {
        if ours.contains(&entry.file_name().to_str().unwrap().rsplit_once('-').unwrap().0) {
            fs::remove_dir_all(entry.path()).unwrap();
        }
    }
}

fn newcomer() -> Newcomer {
    static FORGET: Once = Once::new();
    let user = Newcomer::arrives();
    FORGET.call_once(|| forget_our_crates(&user.builds));
    user
}

fn heals_and_writes_a_ritual(user: &Newcomer, project: &[(&str, &str)]) {
    let scratch = &user.scratch;
    scratch.git("", &["init", "--quiet", "shop"]);
    scratch.write("shop/.vekna.toml", "[cabinet]\ngate = 'test -e notes'\n");
    scratch.commit("shop", project);
    scratch.git("shop", &["switch", "--quiet", "-c", "topic"]);
    scratch.commit("shop", &[("notes", "TODO: tax\n")]);
    let healed = user.rituals("cast heal.mine").exits(0).result();
    assert_eq!(healed["pulls"][0]["outcome"], "healthy");

    user.rituals("new hello").exits(0);
    assert_eq!(user.rituals("cast hello").exits(0).result(), json!("notes:1:TODO: tax"));
    let tested = user.rituals("test").exits(0).stdout;
    assert!(tested.contains("test result: ok. 1 passed"), "{tested}");

    user.edits("src/hello.rs", "found no {}", "there is no {}");
    let ran = user.rituals("cast hello --word absent").exits(0);
    assert_eq!(ran.result(), json!("there is no absent"));
    let again = user.rituals("list").exits(0);
    assert!(again.stdout.contains("\nhello ") && again.stderr.is_empty(), "{again:?}");
}

#[test]
fn from_a_git_url_into_a_cargo_workspace() {
    let user = newcomer();
    let scratch = &user.scratch;
    // The working files, committed the same way each time, so that cargo keeps one checkout.
    let origin = user.builds.with_file_name("origin.git");
    let commit = r#"rm -rf "$GIT_DIR"; git init -q; git add --all; git commit -qm Source"#;
    let mut git = scratch.command("bash", "");
    git.args(["-ec", commit])
        .current_dir(workspace())
        .env("GIT_DIR", &origin)
        .env("GIT_WORK_TREE", workspace());
    git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2020-01-01T00:00:00Z")));
    git.run().exits(0);

    let (url, prefix) = (format!("--git=file://{}", origin.display()), scratch.path("prefix"));
    let target = format!("--target-dir={}", user.builds.join("target").display());
    let root = format!("--root={}", prefix.display());
    user.runs("cargo", &["install", &url, "rituals", "--locked", "--debug", &root, &target])
        .exits(0);

    heals_and_writes_a_ritual(
        &user,
        &[
            ("Cargo.toml", "[workspace]\nmembers = []\n"),
            // The project's own settings are no part of what was trusted.
            (".cargo/config.toml", "[build]\nrustc-wrapper = 'false'\n"),
        ],
    );

    // The author's editor and their own cargo find the library too.
    user.runs(
        "cargo",
        &[
            "tree",
            "--locked",
            "--manifest-path=.rituals/Cargo.toml",
            "--config=build.rustc-wrapper=''",
        ],
    )
    .exits(0);
}

/// Serves a folder's files on loopback until the tests end, and gives its address.
fn serve(folder: PathBuf) -> String {
    let server = Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let _ = match File::open(folder.join(&request.url()[1..])) {
                Ok(file) => request.respond(Response::from_file(file)),
                Err(_) => request.respond(Response::empty(404)),
            };
        }
    });
    url
}

#[test]
fn from_the_archive_into_a_project_that_is_not_rust() {
    let user = newcomer();
    let scratch = &user.scratch;
    let url = serve(scratch.path("release"));
    let mut dist = Command::new(program("xtask"));
    dist.args(["dist", "--dev", "--url", &url, "--out"]).arg(scratch.path("release"));
    let archive = dist.run().exits(0).stdout;
    let install = || {
        let mut script = scratch.command("sh", "");
        script.args(["release/install.sh", "--prefix"]).arg(scratch.path("prefix")).run()
    };
    install().exits(0);

    fs::write(archive.trim(), "damaged").unwrap();
    assert!(install().exits(1).stderr.contains("checksum"));
    fs::remove_file(archive.trim()).unwrap();
    assert!(install().exits(1).stderr.contains("cannot download"));

    let manual = scratch.read("prefix/share/man/man1/rituals.1");
    assert!(manual.contains(".SS rituals cast heal.mine") && manual.contains(r"\-\-plan\-only"));
    assert!(scratch.read("prefix/share/zsh/site-functions/_rituals").contains("heal.mine"));

    heals_and_writes_a_ritual(&user, &[("cart.py", "total = 0\n")]);

    // A shared ritual is a dependency, and one that takes a name is named with its rival.
    let manifest = "[package]\nname = 'team'\nedition = '2024'\n[dependencies]\n\
                    rituals = { path = '../.library/rituals' }\nserde = '1'\n";
    scratch.write("shop/.rituals/team/Cargo.toml", manifest);
    scratch.write("shop/.rituals/team/src/lib.rs", &scratch.read("shop/.rituals/src/hello.rs"));
    user.edits("Cargo.toml", "[dependencies]", "[dependencies]\nteam = { path = 'team' }");
    user.edits("src/main.rs", "built_in()", "built_in().with::<team::Flags>()");
    let said = user.rituals("cast hello").exits(2).stderr;
    assert!(said.contains("`team::Flags` and `project_rituals::hello::Flags`"), "{said}");

    user.edits("src/hello.rs", "(Advise, Done<String>)", "(Done<String>,)");
    let said = user.rituals("cast hello").exits(2).stderr;
    assert!(
        said.contains("is not one of this step's exits") && said.contains("--> src/hello.rs:"),
        "{said}"
    );
}
