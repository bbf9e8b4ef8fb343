//! The config while its files are being applied, lowest priority first.

use std::{fmt::Display, path::PathBuf};

use pacts::{
    engine::Loaded,
    failure::{Failure, Result},
    project::Project,
};

use super::{defaults::Defaults, document::Entry, jobs, keys::Key, origins::Origins};

#[derive(Clone, Default)]
pub(super) struct Draft {
    pub project: Project,
    pub defaults: Defaults,
    pub home: Option<PathBuf>,
    /// `heal.tasks` was given, so `rituals.modules` does not change the tasks.
    pub has_tasks_key: bool,
    /// The repository's file names cabinet's rituals, so unset keys get cabinet's defaults.
    pub follows_cabinet: bool,
    /// The names of all the rituals that can be cast, if they are known.
    pub rituals: Option<Vec<String>>,
    /// Recorded only if the caller asks where the values came from.
    pub origins: Option<Origins>,
    user_file: Option<PathBuf>,
    notices: Vec<String>,
}

impl Draft {
    pub fn new(home: Option<PathBuf>, user_file: Option<PathBuf>) -> Self {
        Self { home, user_file, ..Self::default() }
    }

    pub fn apply(&mut self, key: &Key, entry: &Entry) -> Result<()> {
        let notices = self.notices.len();
        (key.set)(self, entry)?;
        if let Some(mut origins) = self.origins.take() {
            // A key that caused a notice was ignored.
            let key = if self.notices.len() == notices { Some(key.name) } else { None };
            origins.add(&entry.place(), key, &self.clone().finish().project);
            self.origins = Some(origins);
        }
        Ok(())
    }

    pub fn notice(&mut self, entry: &Entry, rest: impl Display) {
        self.notices.push(entry.describe(rest));
    }

    pub fn users_only(&self, entry: &Entry) -> Failure {
        let file = self.user_file.clone().unwrap_or_else(|| "~/.config/vekna/config.toml".into());
        let hint = format!("move it to your own config, {}", file.display());
        entry.refuse("is not for a repository to set").hint(hint)
    }

    pub fn finish(mut self) -> Loaded {
        if self.follows_cabinet {
            self.project.tasks.gate.get_or_insert_with(|| "mise run pr-fix".to_owned());
            jobs::default_to_cabinets(&mut self.project.heal.jobs);
        }
        let project = Project { defaults: self.defaults.into_flags(), ..self.project };
        Loaded { project, notices: self.notices }
    }
}
