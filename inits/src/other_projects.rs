//! Binds the projects that a cast's children work on.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use links::process::os::Os;
use pacts::{
    engine::Loaded,
    failure::Result,
    project::Project,
    ritual::Catalogue,
    services::{OtherProject, OtherProjects},
};

use crate::services::{Bound, Parts};

/// `program` is this one, which wraps an agent's commands.
pub fn os(env: &BTreeMap<String, String>, project: &Project, program: Option<&Path>) -> Os {
    let os = Os::new(env.clone(), project.sandbox.clone()).for_project(&project.root);
    match program {
        Some(program) => os.with_wrapper(program),
        None => os,
    }
}

pub struct Opener {
    pub catalogue: Catalogue,
    pub program: Option<PathBuf>,
    /// These two are of the engine's own project.
    pub os: Arc<Os>,
    pub parts: Parts,
}

impl OtherProjects for Opener {
    fn open(&self, folder: &Path) -> Result<OtherProject> {
        let Parts { env, secrets, view, .. } = &self.parts;
        let Loaded { project, notices } =
            crate::config::load_for(Some(&self.catalogue), folder, env)?;
        secrets.learn(&project);
        notices.iter().for_each(|notice| view.notice(notice));
        let processes = Arc::new(os(env, &project, self.program.as_deref()).beside(&self.os));
        let project = Arc::new(project);
        let parts =
            Parts { project: project.clone(), processes: processes.clone(), ..self.parts.clone() };
        Ok(OtherProject { project, processes, services: Arc::new(Bound::new(parts)) })
    }
}
