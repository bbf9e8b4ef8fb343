//! Each way to install, and then an author's first steps, with the real cargo.
//!
//! All builds use the dev profile and share one target folder, so a dependency is compiled once.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};

use serde_json::json;
use tests::{
    binary::{Ran, Run, program},
    scratch::Scratch,
};

/// What cargo needs of the machine to find its toolchain and its registry.
const FOR_CARGO: [&str; 8] = [
    "RUSTUP_TOOLCHAIN",
    "CARGO_HTTP_CAINFO",
    "CARGO_HTTP_PROXY",
    "SSL_CERT_FILE",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
];

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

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

/// A user with Rust, and nothing of ours but what they install under `prefix`.
struct Newcomer {
    scratch: Scratch,
    builds: PathBuf,
}

impl Newcomer {
    fn new() -> Self {
        let (scratch, builds) = (Scratch::default(), workspace().join("target/e2e/install/build"));
        fs::create_dir_all(&builds).unwrap();
        static FORGET: Once = Once::new();
        FORGET.call_once(|| forget_our_crates(&builds));
        fs::create_dir_all(scratch.path("home/.cache/rituals")).unwrap();
        symlink(&builds, scratch.path("home/.cache/rituals/build")).unwrap();
        Self { scratch, builds: builds.canonicalize().unwrap() }
    }

    fn runs(&self, program: &str, args: &[&str]) -> Ran {
        let home = PathBuf::from(env::var_os("HOME").unwrap());
        let folder =
            |name, usual| (name, env::var_os(name).map_or(home.join(usual), PathBuf::from));
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().to_owned();
        let path = [self.scratch.path("prefix/bin"), toolchain];
        let system = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
        fs::create_dir_all(self.scratch.path("shop")).unwrap();
        let mut command = self.scratch.command(program, "shop");
        command
            .env("PATH", env::join_paths(path.into_iter().chain(system)).unwrap())
            .envs([folder("CARGO_HOME", ".cargo"), folder("RUSTUP_HOME", ".rustup")])
            .envs(FOR_CARGO.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.args(args).run()
    }

    fn rituals(&self, words: &str) -> Ran {
        self.runs("rituals", &words.split(' ').collect::<Vec<_>>())
    }

    fn edits(&self, path: &str, old: &str, new: &str) {
        let path = format!("shop/.rituals/{path}");
        assert!(self.scratch.read(&path).contains(old));
        self.scratch.write(&path, &self.scratch.read(&path).replace(old, new));
        self.rituals("trust").exits(0);
    }

    fn heals_and_writes_a_ritual(&self, project: &[(&str, &str)]) {
        let scratch = &self.scratch;
        scratch.git("", &["init", "--quiet", "shop"]);
        scratch.write("shop/.vekna.toml", "[cabinet]\ngate = 'test -e notes'\n");
        scratch.commit("shop", project);
        scratch.git("shop", &["switch", "--quiet", "-c", "topic"]);
        scratch.commit("shop", &[("notes", "TODO: tax\n")]);
        let healed = self.rituals("cast heal.mine").exits(0).result();
        assert_eq!(healed["pulls"][0]["outcome"], "healthy");

        self.rituals("new hello").exits(0);
        assert_eq!(self.rituals("cast hello").exits(0).result(), json!("notes:1:TODO: tax"));
        let tested = self.rituals("test").exits(0).stdout;
        assert!(tested.contains("test result: ok. 1 passed"), "{tested}");

        self.edits("src/hello.rs", "found no {}", "there is no {}");
        let ran = self.rituals("cast hello --word absent").exits(0);
        assert_eq!(ran.result(), json!("there is no absent"));
        let again = self.rituals("list").exits(0);
        assert!(again.stdout.contains("\nhello ") && again.stderr.is_empty(), "{again:?}");
    }
}

#[test]
fn from_a_git_url_into_a_cargo_workspace() {
    let user = Newcomer::new();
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

    user.heals_and_writes_a_ritual(&[
        ("Cargo.toml", "[workspace]\nmembers = []\n"),
        // The project's own settings are no part of what was trusted.
        (".cargo/config.toml", "[build]\nrustc-wrapper = 'false'\n"),
    ]);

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

#[test]
fn from_the_archive_into_a_project_that_is_not_rust() {
    let user = Newcomer::new();
    let scratch = &user.scratch;
    let mut dist = Command::new(program("xtask"));
    let archive = dist.args(["dist", "--dev", "--out"]).arg(scratch.path("")).run().exits(0).stdout;
    fs::create_dir(scratch.path("prefix")).unwrap();
    let mut tar = scratch.command("tar", "prefix");
    tar.args(["--strip-components=1", "-xzf", archive.trim()]).run().exits(0);
    let manual = scratch.read("prefix/share/man/man1/rituals.1");
    assert!(manual.contains(".SS rituals cast heal.mine") && manual.contains(r"\-\-plan\-only"));
    assert!(scratch.read("prefix/share/zsh/site-functions/_rituals").contains("heal.mine"));

    user.heals_and_writes_a_ritual(&[("cart.py", "total = 0\n")]);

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
