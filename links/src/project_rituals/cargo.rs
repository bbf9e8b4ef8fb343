//! Builds a project's rituals with cargo, from a copy outside the project.
//!
//! In the checkout, a build would also obey files that nobody was asked about: cargo's config, a
//! toolchain file, a tampered `target`, or an edit made just after the source was read.

mod build_dir;
mod files;

use std::{
    ffi::OsString,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use pacts::{
    failure::{Doing, Failure, Result},
    project_rituals::{FOLDER, LOCK_FILE, Library, ProjectRituals, Source},
    text::digest,
};

use self::build_dir::BuildDir;
use crate::{private_folder, real, remove, write_whole};

/// For each project, so that going back and forth between a few branches builds nothing.
const PROGRAMS_KEPT: usize = 3;

pub struct Cargo {
    root: PathBuf,
    folder: PathBuf,
    library: Library,
    /// Holds an empty file for each trusted fingerprint, and a copy of the last source.
    trusted: PathBuf,
    programs: PathBuf,
    build_folder: PathBuf,
    pools: Vec<PathBuf>,
}

/// Our own folders, none of which a confined program can write.
pub struct Places {
    pub trust: PathBuf,
    pub build: PathBuf,
    pub pools: Vec<PathBuf>,
}

impl Cargo {
    pub fn new(root: PathBuf, library: Library, places: Places) -> Self {
        let project = digest([root.as_os_str().as_encoded_bytes()]);
        Self {
            folder: root.join(FOLDER),
            trusted: places.trust.join(&project),
            programs: places.build.join("programs").join(&project),
            build_folder: places.build,
            pools: places.pools,
            root,
            library,
        }
    }

    fn check_location(&self) -> Result<()> {
        let refused = |why| Failure::setup(format!("cannot use {}: {why}", self.folder.display()));
        if self.pools.iter().any(|pool| self.root.starts_with(real(pool))) {
            return Err(refused("it is in a worktree of the pool, where agents work")
                .hint("cast from your own checkout"));
        }
        if [&self.trusted, &self.build_folder].iter().any(|ours| real(ours).starts_with(&self.root))
        {
            return Err(refused("the project holds the folders where trust and builds are kept")
                .hint(
                    "work in a project's folder, with XDG_STATE_HOME and XDG_CACHE_HOME outside it",
                ));
        }
        Ok(())
    }

    fn check_trusted(&self, source: &Source) -> Result<()> {
        self.check_location()?;
        if !self.is_trusted(source) {
            return Err(Failure::setup(format!("{} is not trusted", self.folder.display())));
        }
        Ok(())
    }

    fn lock_build_dir(&self) -> Result<BuildDir<'_>> {
        let build_dir = BuildDir::lock(&self.build_folder, self.library)?;
        // Only editors and a plain `cargo` follow this link, so a read-only checkout may lack it.
        let _ = build_dir.link_library(&self.folder);
        Ok(build_dir)
    }

    fn program(&self, source: &Source) -> PathBuf {
        self.programs.join(format!("{}-{}", source.fingerprint(), self.library.stamp))
    }

    fn build_if_missing(&self, source: &Source) -> Result<PathBuf> {
        self.check_trusted(source)?;
        let program = self.program(source);
        if program.exists() {
            return Ok(program);
        }
        let build_dir = self.lock_build_dir()?;
        // Another cast may have built it while we waited.
        if program.exists() {
            return Ok(program);
        }
        let built =
            build_dir.build(source).map_err(|failure| failure.during(self.folder.display()))?;
        let program = self.program(&self.adopt_lock_file(source, &build_dir)?);
        self.store_program(&built, &program).doing(|| format!("write {}", program.display()))?;
        Ok(program)
    }

    /// Copies the lock file that cargo wrote into the project, and trusts it, since cargo made it
    /// from trusted source. Returns the source as it is afterwards.
    fn adopt_lock_file(&self, source: &Source, build_dir: &BuildDir) -> Result<Source> {
        let mut lock = Source::default();
        if let Some(text) = build_dir.lock_file() {
            lock.put(LOCK_FILE, text);
        }
        let mut updated = source.clone();
        updated.0.extend(lock.0.clone());
        // An edit made meanwhile must not be overwritten, and a read-only checkout must still run.
        let is_unedited = || self.read().is_ok_and(|now| now == *source);
        if updated == *source || !is_unedited() || self.write(&lock).is_err() {
            return Ok(source.clone());
        }
        self.record_trust(&updated)?;
        Ok(updated)
    }

    fn store_program(&self, built: &Path, program: &Path) -> std::io::Result<()> {
        private_folder(&self.programs)?;
        let mut older: Vec<_> = fs::read_dir(&self.programs)?.flatten().collect();
        older.sort_by_cached_key(|entry| entry.metadata().and_then(|it| it.modified()).ok());
        for entry in older.iter().rev().skip(PROGRAMS_KEPT - 1) {
            fs::remove_file(entry.path())?;
        }
        let partial = self.programs.join("partial");
        fs::copy(built, &partial)?;
        fs::rename(partial, program)
    }

    fn record_trust(&self, source: &Source) -> Result<()> {
        let record = || {
            private_folder(&self.trusted)?;
            files::replace(&self.trusted.join("last"), &source.0)?;
            fs::write(self.trusted.join(source.fingerprint()), "")
        };
        record().doing(|| format!("record trust in {}", self.trusted.display()))
    }
}

impl ProjectRituals for Cargo {
    fn folder(&self) -> &Path {
        &self.folder
    }

    fn read(&self) -> Result<Source> {
        files::read(&self.folder)
    }

    fn write(&self, source: &Source) -> Result<()> {
        self.check_location()?;
        source.0.iter().try_for_each(|(path, content)| {
            let path = self.folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))
                .and_then(|()| write_whole(&path, content, 0o666))
                .doing(|| format!("write {}", path.display()))
        })
    }

    fn lock_file(&self) -> &str {
        let found = self.library.files.iter().find(|(path, _)| *path == LOCK_FILE);
        found.map_or("", |(_, text)| text)
    }

    fn is_trusted(&self, source: &Source) -> bool {
        self.trusted.join(source.fingerprint()).exists()
    }

    fn last_trusted(&self) -> Option<(Source, PathBuf)> {
        let copy = self.trusted.join("last");
        Some((files::read(&copy).ok().filter(|source| !source.0.is_empty())?, copy))
    }

    fn trust(&self, source: &Source) -> Result<()> {
        self.check_location()?;
        let _lock = self.lock_build_dir()?;
        self.record_trust(source)
    }

    fn revoke(&self) -> Result<()> {
        [&self.trusted, &self.programs]
            .into_iter()
            .try_for_each(|folder| remove(folder).doing(|| format!("remove {}", folder.display())))
    }

    fn hand_over(&self, source: &Source, args: &[OsString]) -> Failure {
        match self.build_if_missing(source) {
            Ok(program) => {
                tracing::trace!("starts: {}", program.display());
                let error = Command::new(&program).args(args).exec();
                Failure::setup(format!("cannot start {}: {error}", program.display()))
                    .with_source(error)
                    .hint("remove that file, and it is built again")
            }
            Err(failure) => failure,
        }
    }

    fn test(&self, source: &Source, args: &[OsString]) -> Result<bool> {
        self.check_trusted(source)?;
        let build_dir = self.lock_build_dir()?;
        let passed = build_dir.test(source, args)?;
        self.adopt_lock_file(source, &build_dir)?;
        Ok(passed)
    }
}
