//! The jobs that CI runs for a pull request, and how each is run on this machine.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    failure::Result,
    forge::{ForgeKind, PullNumber},
    project::JobSettings,
    scm::{Branch, CommitId, Scm},
};

/// What the conditions and expressions of CI files may ask about a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullFacts {
    /// It decides which files count, and how jobs are named. On the local forge all files count.
    pub forge: ForgeKind,
    pub number: PullNumber,
    pub head: Branch,
    pub base: Branch,
    pub base_commit: CommitId,
}

/// One job of CI, or one combination of its matrix, for one trigger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CiJob {
    /// As the forge shows the check, matrix values included.
    pub name: String,
    /// If parts of the name are only settled in CI, the text before, between and after them.
    pub name_fragments: Vec<String>,
    /// Its key in the file, which the combinations of a matrix share.
    pub id: String,
    pub file: String,
    /// The name of its workflow. On GitLab, the job that starts its child pipeline, if any.
    pub workflow: String,
    pub trigger: Trigger,
    /// CI checks out the merge with the base, and not the head.
    pub tests_merge: bool,
    pub local: Result<LocalCommand, WhyNot>,
}

/// The event that starts a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    PullRequest,
    PullRequestTarget,
    Push,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalCommand {
    /// A bash script for the root of a prepared worktree. Its exit status is the job's.
    pub script: String,
    /// The checking commands alone, on one short line.
    pub shown: String,
    /// It ends at the first of them that fails, so a log says nothing of the later ones.
    #[serde(default)]
    pub has_several_checks: bool,
    /// Why some steps that may check something in CI are not in the script.
    pub left_out: Vec<WhyNot>,
    /// The commands that must pass for the script to pass, and that it runs as a gate would.
    #[serde(default)]
    pub plain_commands: Vec<String>,
}

/// Why a job, or a step of it, cannot run here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhyNot {
    /// This action has no local equivalent.
    Action(String),
    /// It needs the secret of this name.
    Secret(String),
    Publishes,
    /// It runs on a runner with this label.
    OtherSystem(String),
    /// It needs the service of this name.
    Service(String),
    Container,
    Root,
    /// It needs files that another job makes.
    Artifact,
    /// It works on this other repository.
    OtherRepository(String),
    /// It is defined in this file, which is not in the repository.
    RemoteFile(String),
    /// Only CI knows the value of this expression.
    Expression(String),
    Unreadable {
        file: String,
        error: String,
    },
    /// It only sets up, reports, or sums up other jobs.
    ChecksNothing,
}

/// A job as `doctor` lists it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ListedJob {
    pub name: String,
    pub id: String,
    pub file: String,
    pub command: Option<String>,
    /// The checking commands of `command`, on one line.
    pub summary: Option<String>,
    /// `command` comes from `cabinet.ci.jobs`.
    pub configured: bool,
    pub left_out: Vec<String>,
    pub why_not: Option<String>,
}

/// What `doctor` asks about CI.
#[async_trait]
pub trait CiJobRules: Send + Sync {
    /// The jobs that a pull request into `base` would run, by the CI files of `commit`.
    async fn list(
        &self,
        scm: &dyn Scm,
        forge: ForgeKind,
        base: &Branch,
        commit: &CommitId,
        configured: &BTreeMap<String, JobSettings>,
    ) -> Result<Vec<ListedJob>>;
}
