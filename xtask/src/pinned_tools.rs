//! Pinned programs, installed under `target/e2e`.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

pub fn conda_install(folder: &Path, packages: &[&str]) -> Result<()> {
    let mut create = Command::new("micromamba");
    create.args(["create", "--quiet", "--yes", "--override-channels", "-c", "conda-forge"]);
    run_installer(create.arg("--prefix").arg(folder.join("prefix")).args(packages))
}

pub fn run_installer(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    match command.stdin(Stdio::null()).stdout(Stdio::null()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => bail!("`{program}` failed ({status})"),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` is not on the PATH; install it, then try again")
        }
        Err(error) => bail!("cannot start `{program}`: {error}"),
    }
}

/// A folder of installed packages. A package whose installation was interrupted counts as absent.
pub struct PinnedTools(PathBuf);

impl PinnedTools {
    pub fn in_target() -> Self {
        Self(crate::cargo::workspace().join("target/e2e"))
    }

    /// A conda prefix cannot be moved, so a package is built in place and marked when it is whole.
    pub fn install(
        &self,
        name: &str,
        expected_file: &str,
        download: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.0.join(name);
        let install = || {
            fs::create_dir_all(&self.0)?;
            let lock = File::create(self.0.join("lock"))?;
            lock.lock()?;
            let done_marker = folder.join("installed");
            if done_marker.exists() && folder.join(expected_file).exists() {
                return Ok(());
            }
            eprintln!("Installing {name}");
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir(&folder)?;
            download(&folder)?;
            ensure!(folder.join(expected_file).exists(), "it does not hold {expected_file}");
            Ok(fs::write(done_marker, "")?)
        };
        install().with_context(|| format!("cannot install {name} in {}", self.0.display()))?;
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_install_is_done_afresh_and_a_whole_one_is_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let tools = PinnedTools(scratch.path().join("e2e"));
        let broken = tools.install("tool-1", "tool", |folder| {
            fs::write(folder.join("tool"), "half")?;
            bail!("interrupted")
        });
        assert!(broken.is_err());

        let download = |folder: &Path| {
            assert!(!folder.join("tool").exists());
            Ok(fs::write(folder.join("tool"), "whole")?)
        };
        tools.install("tool-1", "tool", download).unwrap();
        let folder = tools.install("tool-1", "tool", |_| bail!("installed twice")).unwrap();
        assert_eq!(fs::read_to_string(folder.join("tool")).unwrap(), "whole");
    }

    #[test]
    fn a_missing_installer_is_named() {
        let error = run_installer(&mut Command::new("no-such-installer")).unwrap_err();
        assert!(error.to_string().starts_with("`no-such-installer` is not on the PATH; install"));
    }
}
