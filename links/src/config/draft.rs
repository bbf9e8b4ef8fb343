//! The config while its layers are laid over one another, weakest first.

use std::{fmt::Display, path::PathBuf};

use pacts::{
    engine::Loaded,
    failure::{Failure, Result},
    project::Project,
};

use super::{defaults::Defaults, document::Entry, jobs, keys::Setter, trail::Trail};

#[derive(Clone, Default)]
pub(super) struct Draft {
    pub project: Project,
    pub defaults: Defaults,
    pub home: Option<PathBuf>,
    /// `heal.tasks` was given, so `rituals.modules` has no say in them.
    pub names_tasks: bool,
    /// The repository's file names cabinet's rituals, so its silences mean cabinet's defaults.
    pub follows_cabinet: bool,
    /// The names of all the rituals that can be cast, if they are known.
    pub rituals: Option<Vec<String>>,
    /// Kept only for one who asks where the values came from.
    pub trail: Option<Trail>,
    user_file: Option<PathBuf>,
    notices: Vec<String>,
}

impl Draft {
    pub fn new(home: Option<PathBuf>, user_file: Option<PathBuf>) -> Self {
        Self { home, user_file, ..Self::default() }
    }

    pub fn obey(&mut self, key: &'static str, entry: &Entry, set: Setter) -> Result<()> {
        let notices = self.notices.len();
        set(self, entry)?;
        if let Some(mut trail) = self.trail.take() {
            let key = (self.notices.len() == notices).then_some(key);
            trail.add(&entry.place(), key, &self.clone().finish().project);
            self.trail = Some(trail);
        }
        Ok(())
    }

    pub fn notice(&mut self, entry: &Entry, rest: impl Display) {
        self.notices.push(entry.remark(rest));
    }

    pub fn users_only(&self, entry: &Entry) -> Failure {
        let file = self.user_file.clone().unwrap_or_else(|| "~/.config/vekna/config.toml".into());
        let hint = format!("move it to your own config, {}", file.display());
        entry.refuse("is not for a repository to set").hint(hint)
    }

    pub fn finish(mut self) -> Loaded {
        if self.follows_cabinet {
            self.project.tasks.gate.get_or_insert_with(|| "mise run pr-fix".to_owned());
            jobs::or_cabinets(&mut self.project.heal.jobs);
        }
        let project = Project { defaults: self.defaults.into_flags(), ..self.project };
        Loaded { project, notices: self.notices }
    }
}
