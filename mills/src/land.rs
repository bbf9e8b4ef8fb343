//! The one way to a commit: the project's hooks, the guard, the gates, and then a commit of
//! exactly the tree that passed.

pub(crate) mod failure;
pub(crate) mod gate;
pub(crate) mod hooks;
pub(crate) mod misformat;
pub(crate) mod objections;
pub(crate) mod symptom;
pub(crate) mod trailer;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    land::{Gate, LandCall, LandSettings, Landed, Lander, Landing, ObjectionKey, PassedGate},
    pool::Checkout,
    scm::{CommitId, NewCommit, TreeId},
};
use tracing::debug;

use self::{gate::GateRun, hooks::HookRun};

pub struct Land;

#[async_trait]
impl Lander for Land {
    async fn land(&self, cast: &Cast, call: LandCall) -> Result<Landing> {
        let LandCall { files, message, mut gates, settings } = call;
        if gates.is_empty() {
            let command = cast.project().tasks.gate.as_ref().ok_or_else(|| gate::missing(cast))?;
            gates.push(Gate::new(command));
        }
        let mut progress = Progress {
            cast,
            start_tree: start_tree(cast, &files).await?,
            files,
            settings,
            guarded_tree: None,
            accepted: Vec::new(),
        };
        let message = cast.services().secrets().hide(&message).into_owned();
        let result = progress.land(&message, &gates).await?;
        Ok(Landing {
            result,
            files: progress.files,
            guarded_tree: progress.guarded_tree,
            accepted: progress.accepted,
            passed: progress.settings.passed,
        })
    }
}

/// The tree before anybody edited it: the head's, or what git makes of the open merge.
async fn start_tree(cast: &Cast, files: &Checkout) -> Result<StartTree> {
    let scm = cast.services().scm().await?;
    match &files.merging {
        Some(other) => {
            let merge = scm.merge(&files.head, other).await?;
            Ok(StartTree { tree: merge.tree, conflicts: merge.conflicts })
        }
        None => Ok(StartTree { tree: scm.tree_of(&files.head).await?, conflicts: Vec::new() }),
    }
}

pub(crate) struct StartTree {
    pub tree: TreeId,
    /// The files that conflict in `tree`, if it is a merge.
    pub conflicts: Vec<String>,
}

/// One `land` call, as far as it has come.
struct Progress<'a> {
    cast: &'a Cast,
    start_tree: StartTree,
    files: Checkout,
    settings: LandSettings,
    guarded_tree: Option<TreeId>,
    accepted: Vec<ObjectionKey>,
}

/// How the gates went on one tree.
enum GatesResult {
    Passed,
    /// This gate rewrote files, so the tree that it left has not been checked.
    ChangedFiles(String, GateRun),
    Failed(Landed),
}

impl Progress<'_> {
    async fn land(&mut self, message: &str, gates: &[Gate]) -> Result<Landed> {
        // A gate that formats or generates gets one more round, on the files that it left.
        let mut is_second_round = false;
        loop {
            let message = match self.run_hooks(message).await? {
                HookRun::Passed { message } => message,
                HookRun::Failed(failure) => return Ok(Landed::HookFailed(*failure)),
            };
            if let Some(refusal) = self.run_guard().await? {
                return Ok(refusal);
            }
            match self.run_gates(gates).await? {
                GatesResult::Passed => return self.commit(&message).await,
                GatesResult::Failed(result) => return Ok(result),
                GatesResult::ChangedFiles(command, run) if is_second_round => {
                    return Ok(run.failure.map_or(Landed::Unstable(command), Landed::GateFailed));
                }
                GatesResult::ChangedFiles(command, _) => {
                    debug!(command, "the gate changed files, so they are checked again");
                    is_second_round = true;
                }
            }
        }
    }

    async fn run_hooks(&mut self, message: &str) -> Result<HookRun> {
        let is_clean_merge = self.files.merging.is_some()
            && self.start_tree.conflicts.is_empty()
            && self.files.tree == self.start_tree.tree;
        let hooks = hooks::for_commit(self.cast, is_clean_merge).await?;
        let before = self.files.tree.clone();
        let run = hooks::run(self.cast, &hooks, message, &mut self.files).await?;

        // A hook that formats fails once, to say that it has changed a file.
        if matches!(run, HookRun::Failed(_)) && self.files.tree != before {
            debug!("the hooks changed files and failed, so they run once more");
            return hooks::run(self.cast, &hooks, message, &mut self.files).await;
        }
        Ok(run)
    }

    /// Gives the refusal, unless the guard has no objection or the user overrules it.
    async fn run_guard(&mut self) -> Result<Option<Landed>> {
        let merge_has_failed = self.settings.merge_has_failed;
        let mut objections =
            objections::find(self.cast, &self.files, &self.start_tree, merge_has_failed).await?;
        objections.retain(|objection| {
            let key = objection.key();
            !self.settings.accepted.contains(&key) && !self.accepted.contains(&key)
        });
        if !objections.is_empty() {
            let start = &self.start_tree.tree;
            if !objections::user_overrules(self.cast, &objections, start, &self.files.tree).await? {
                debug!(objections = objections.len(), "the guard refuses the change");
                return Ok(Some(Landed::Refused(objections)));
            }
            self.accepted.extend(objections.iter().map(|objection| objection.key()));
        }
        self.guarded_tree = Some(self.files.tree.clone());
        Ok(None)
    }

    async fn run_gates(&mut self, gates: &[Gate]) -> Result<GatesResult> {
        for gate in gates {
            let pass = PassedGate { command: gate.command.clone(), tree: self.files.tree.clone() };
            if self.settings.passed.contains(&pass) {
                continue;
            }
            let run = gate::Run::new(self.cast, gate, &self.files)
                .remembered(self.settings.ignore_memory)
                .await?;
            if run.tree != self.files.tree {
                self.files.tree = run.tree.clone();
                return Ok(GatesResult::ChangedFiles(pass.command, run));
            }
            if let Some(failure) = run.failure {
                return Ok(GatesResult::Failed(Landed::GateFailed(failure)));
            }
            self.settings.passed.push(pass);
        }
        Ok(GatesResult::Passed)
    }

    async fn commit(&self, message: &str) -> Result<Landed> {
        let files = &self.files;
        if files.merging.is_none() && files.tree == self.start_tree.tree {
            return Ok(Landed::Unchanged);
        }
        let scm = self.cast.services().scm().await?;
        let subject = message.lines().next().unwrap_or_default();
        // The trailers are added after the hooks, which may change the tree that they name.
        let mut message = trailer::with_tree(message, &files.tree);
        if self.settings.is_heal {
            message = trailer::with_healed_commit(&message, &files.head);
        }
        let new =
            NewCommit { tree: files.tree.clone(), parents: parents(files), message, draft: false };
        let commit = self.cast.medium("commit", subject, &new, scm.commit(&new)).await?;

        // The commit is kept at once, so that nothing that happens next can lose it.
        let name = self.settings.keep_as.clone().unwrap_or_else(|| made_ref(&commit));
        scm.keep(&name, &commit).await?;
        Ok(Landed::Committed(commit))
    }
}

/// Where an author's commit is kept until it is pushed, under `refs/rituals/`.
pub(crate) fn made_ref(commit: &CommitId) -> String {
    format!("made/{commit}")
}

/// The parents of a commit of `files`.
pub(crate) fn parents(files: &Checkout) -> Vec<CommitId> {
    let mut parents = vec![files.head.clone()];
    parents.extend(files.merging.clone());
    parents
}
