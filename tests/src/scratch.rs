//! A scratch home with git repositories in it, cut off from the machine's own config.

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// With this variable, the sandbox uses no newer Landlock than the given version.
pub const LANDLOCK_CAP: &str = "RITUALS_TEST_LANDLOCK_ABI";

pub struct Scratch {
    root: PathBuf,
    _removed_on_drop: tempfile::TempDir,
}

impl Default for Scratch {
    fn default() -> Self {
        // With no dot-folder in the path, the pool of worktrees is made in here too.
        let folder = tempfile::Builder::new().prefix("tmp-").tempdir().unwrap();
        let scratch =
            Self { root: folder.path().canonicalize().unwrap(), _removed_on_drop: folder };
        let config = "[user]\nname = Author\nemail = author@example.invalid\n\
                      [init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        scratch.write("home/.gitconfig", config);
        fs::create_dir(scratch.path("tmp")).unwrap();
        fs::create_dir(scratch.path("bin")).unwrap();
        scratch
    }
}

impl Scratch {
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes an executable bash script. Those under `bin/` are on the search path.
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        // Written by another process: a file that this one held open for writing while a second
        // thread forked would be "text file busy".
        let source = self.write("tmp/script", &format!("#!/usr/bin/env bash\n{body}\n"));
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(Command::new("cp").arg("-p").arg(source).arg(&path).status().unwrap().success());
        path
    }

    /// The file's text, or nothing if it is not there.
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// The whole environment of a program that a test starts.
    pub fn env(&self) -> Vec<(String, String)> {
        let text = |relative| self.path(relative).display().to_string();
        let mut env = vec![
            ("PATH".into(), format!("{}:/usr/local/bin:/usr/bin:/bin", text("bin"))),
            ("HOME".into(), text("home")),
            ("TMPDIR".into(), text("tmp")),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ];
        env.extend(std::env::var(LANDLOCK_CAP).map(|cap| (LANDLOCK_CAP.into(), cap)));
        env
    }

    pub fn command(&self, program: impl AsRef<OsStr>, folder: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env()).current_dir(self.path(folder)).stdin(Stdio::null());
        command
    }

    /// Runs git in `folder`, and gives what it printed.
    #[track_caller]
    pub fn git(&self, folder: impl AsRef<Path>, args: &[&str]) -> String {
        let output = self.command("git", folder).args(args).output().unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Commits these files on the current branch of the repository in `folder`, and gives the hash.
    #[track_caller]
    pub fn commit(&self, folder: &str, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            self.write(Path::new(folder).join(name), text);
        }
        self.git(folder, &["add", "--all"]);
        self.git(folder, &["commit", "--quiet", "--allow-empty", "--no-verify", "-m", "Change"]);
        self.git(folder, &["rev-parse", "HEAD"])
    }
}
