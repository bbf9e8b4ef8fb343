//! The one folder where every project's rituals are built, so the library is compiled once.

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use pacts::{
    failure::{Doing, Failure, Result},
    project_rituals::{LOCK_FILE, Library, Source},
};
use serde_json::Value;

use super::files;

/// What a manifest calls the library's folder, so that it names no path of one machine.
const LINK: &str = ".library";

/// These shorten the library's build. They leave the author's own crate as it is.
const LIBRARY_PROFILE: [&str; 3] = [
    r#"--config=profile.dev.package."*".codegen-units=4"#,
    r#"--config=profile.dev.package."*".debug-assertions=false"#,
    r#"--config=profile.dev.package."*".overflow-checks=false"#,
];

/// The build folder, locked until this value is dropped.
pub(super) struct BuildDir<'a> {
    folder: &'a Path,
    _lock: File,
}

impl<'a> BuildDir<'a> {
    pub fn lock(folder: &'a Path, library: Library) -> Result<Self> {
        let lock_and_unpack = || -> io::Result<Self> {
            crate::private_folder(folder)?;
            let lock = File::create(folder.join("lock"))?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                eprintln!("note: waiting for another build of rituals");
            }
            lock.lock()?;
            let stamp = folder.join("library.stamp");
            let is_unpacked = folder.join("library").join(LOCK_FILE).exists();
            if !is_unpacked || fs::read(&stamp).unwrap_or_default() != library.stamp.as_bytes() {
                fs::write(&stamp, "")?;
                files::replace(&folder.join("library"), library.files.iter().copied())?;
                fs::write(stamp, library.stamp)?;
            }
            Ok(Self { folder, _lock: lock })
        };
        lock_and_unpack().doing(|| format!("unpack the library in {}", folder.display()))
    }

    pub fn link_library(&self, from: &Path) -> io::Result<()> {
        let link = from.join(LINK);
        let library = self.folder.join("library");
        match fs::read_link(&link) {
            Ok(target) if target == library => return Ok(()),
            Ok(_) => fs::remove_file(&link)?,
            Err(_) => {}
        }
        symlink(library, link)
    }

    /// Returns the path of the program, which the next build overwrites.
    pub fn build(&self, source: &Source) -> Result<PathBuf> {
        let mut cargo = self.cargo("build", source)?;
        cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
        let output = cargo.output().map_err(cannot_start_cargo)?;
        if !output.status.success() {
            return Err(Failure::setup("it does not build").hint(
                "fix what cargo reports above; its paths start in that folder, and nothing \
                 outside it is built",
            ));
        }
        let messages = output.stdout.split(|&byte| byte == b'\n');
        let programs: Vec<_> = messages
            .filter_map(|line| serde_json::from_slice::<Value>(line).ok())
            .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
            .collect();
        match programs.as_slice() {
            [program] => Ok(program.clone()),
            _ => Err(Failure::setup(format!("it builds {} programs", programs.len()))
                .hint("it must build one, whose `main` calls `rituals::main`")),
        }
    }

    pub fn test(&self, source: &Source, args: &[OsString]) -> Result<bool> {
        Ok(self.cargo("test", source)?.args(args).status().map_err(cannot_start_cargo)?.success())
    }

    /// The lock file as the last run of cargo left it.
    pub fn lock_file(&self) -> Option<Vec<u8>> {
        fs::read(self.folder.join("source").join(LOCK_FILE)).ok()
    }

    /// Cargo is started directly, since it needs the user's terminal for its colours and for Ctrl-C.
    fn cargo(&self, verb: &str, source: &Source) -> Result<Command> {
        let copy = self.folder.join("source");
        let target = self.folder.join("target");
        files::replace(&copy, &source.0)
            .and_then(|()| self.link_library(&copy))
            .doing(|| format!("copy the source to {}", copy.display()))?;
        if !target.exists() {
            eprintln!("note: the library is compiled once, which takes a few minutes");
        }
        tracing::trace!("starts: cargo, for the project's own rituals");
        let mut cargo = Command::new("cargo");
        cargo.current_dir(copy).stdin(Stdio::null()).arg(verb).arg("--target-dir").arg(&target);
        cargo.args(LIBRARY_PROFILE);
        // The user's own setting may name a folder that agents can write.
        cargo.env("CARGO_BUILD_BUILD_DIR", target);
        Ok(cargo)
    }
}

fn cannot_start_cargo(error: io::Error) -> Failure {
    let failure = match error.kind() {
        ErrorKind::NotFound => {
            Failure::setup("a project's rituals need `cargo`, which is not on the PATH")
                .hint("install Rust, from https://rustup.rs")
        }
        _ => Failure::setup(format!("cannot start cargo: {error}")),
    };
    failure.with_source(error)
}
