//! Somebody who has installed the binary, and writes a ritual with the real cargo.
//!
//! All builds use the dev profile and share one target folder, so a dependency is compiled once.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    binary::{Ran, Run},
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

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A user with Rust, and nothing of ours but what they install under `prefix`.
pub struct Newcomer {
    pub scratch: Scratch,
    pub builds: PathBuf,
}

impl Newcomer {
    pub fn arrives() -> Self {
        let (scratch, builds) = (Scratch::default(), workspace().join("target/e2e/install/build"));
        fs::create_dir_all(&builds).unwrap();
        fs::create_dir_all(scratch.path("home/.cache/rituals")).unwrap();
        symlink(&builds, scratch.path("home/.cache/rituals/build")).unwrap();
        Self { scratch, builds: builds.canonicalize().unwrap() }
    }

    /// Runs in the folder `shop`.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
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
        command.args(args);
        command
    }

    pub fn runs(&self, program: &str, args: &[&str]) -> Ran {
        self.command(program, args).run()
    }

    pub fn rituals(&self, words: &str) -> Ran {
        self.runs("rituals", &words.split(' ').collect::<Vec<_>>())
    }

    pub fn edits(&self, path: &str, old: &str, new: &str) {
        let path = format!("shop/.rituals/{path}");
        assert!(self.scratch.read(&path).contains(old));
        self.scratch.write(&path, &self.scratch.read(&path).replace(old, new));
        self.rituals("trust").exits(0);
    }
}
