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
    finish(create.arg("--prefix").arg(folder.join("prefix")).args(packages))
}

pub fn finish(command: &mut Command) -> Result<()> {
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

/// A folder of installed packages, each of which is either whole or taken to be absent.
pub struct Shelf(PathBuf);

impl Shelf {
    pub fn in_target() -> Self {
        Self(crate::cargo::workspace().join("target/e2e"))
    }

    /// A conda prefix cannot be moved, so a package is built in place and marked when it is whole.
    pub fn install(
        &self,
        name: &str,
        wanted: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.0.join(name);
        let install = || {
            fs::create_dir_all(&self.0)?;
            let lock = File::create(self.0.join("lock"))?;
            lock.lock()?;
            let mark = folder.join("installed");
            if mark.exists() && folder.join(wanted).exists() {
                return Ok(());
            }
            eprintln!("Installing {name}");
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir(&folder)?;
            fill(&folder)?;
            ensure!(folder.join(wanted).exists(), "it does not hold {wanted}");
            Ok(fs::write(mark, "")?)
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
        let shelf = Shelf(scratch.path().join("e2e"));
        let broken = shelf.install("tool-1", "tool", |folder| {
            fs::write(folder.join("tool"), "half")?;
            bail!("interrupted")
        });
        assert!(broken.is_err());

        let fill = |folder: &Path| {
            assert!(!folder.join("tool").exists());
            Ok(fs::write(folder.join("tool"), "whole")?)
        };
        shelf.install("tool-1", "tool", fill).unwrap();
        let folder = shelf.install("tool-1", "tool", |_| bail!("installed twice")).unwrap();
        assert_eq!(fs::read_to_string(folder.join("tool")).unwrap(), "whole");
    }

    #[test]
    fn a_missing_installer_is_named() {
        let error = finish(&mut Command::new("no-such-installer")).unwrap_err();
        assert!(error.to_string().starts_with("`no-such-installer` is not on the PATH; install"));
    }
}
