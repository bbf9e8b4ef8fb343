//! Hands the work that a heal did not push over to the user.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::Serialize;

use crate::{
    failure::Result,
    forge::{ForgeKind, PullNumber},
    heal::PullName,
    project::Project,
    scm::CommitId,
    services::Services,
};

/// An attempt in a worktree of the user's. This is also the JSON of `rituals take`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TakenAttempt {
    /// `None` for the base.
    pub number: Option<PullNumber>,
    pub path: PathBuf,
    /// False if the attempt was taken before. Its worktree is then as the user left it.
    pub created: bool,
    /// The ref that holds the attempt, in full.
    #[serde(rename = "ref")]
    pub ref_name: String,
    pub commit: CommitId,
    /// The attempt passed the gate, and is committed with a real message.
    pub green: bool,
    /// The shell command that continues the agent's conversation in the worktree.
    pub continue_with: Option<String>,
    /// The shell commands that publish the work from the worktree, in order.
    pub push_with: Vec<String>,
    /// Why a command is missing, and what else the user should know.
    pub notes: Vec<String>,
}

#[async_trait]
pub trait Taking: Send + Sync {
    /// `forge` overrides the config and the remote.
    async fn take(
        &self,
        services: &dyn Services,
        project: &Project,
        target: &PullName,
        forge: Option<ForgeKind>,
    ) -> Result<TakenAttempt>;

    fn describe(&self, taken: &TakenAttempt) -> String;
}
