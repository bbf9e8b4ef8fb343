//! The one way to a commit: the project's hooks, the guard, the gates, and then a commit of
//! exactly the tree that passed.

pub(crate) mod failure;
pub(crate) mod gate;
pub(crate) mod hooks;
mod linters;
pub(crate) mod message;
pub(crate) mod misformat;
pub(crate) mod objections;
pub(crate) mod selection;
mod side_effects;
pub(crate) mod symptom;
pub(crate) mod trailer;

use std::collections::BTreeMap;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    guard::{Finding, Verdict},
    land::{
        Gate, GateFailure, LandCall, LandSettings, Landed, Lander, Landing, MadeCommit, Objection,
        ObjectionKey, PassedGate, Rewrite,
    },
    pool::Checkout,
    scm::{CommitId, Merge, NewCommit, TreeId},
    test_results::TestResults,
};
use tracing::debug;

use self::{gate::GateResult, message::Chosen, objections::verdict};

pub struct Land;

#[async_trait]
impl Lander for Land {
    async fn land(&self, cast: &Cast, call: LandCall) -> Result<Landing> {
        let LandCall { files, message, mut gates, settings } = call;
        if gates.is_empty() {
            let command = cast.project().tasks.gate.as_ref().ok_or_else(|| gate::missing(cast))?;
            gates.push(Gate::new(command));
        }
        let mut progress = Progress::new(cast, files, settings).await?;
        let result = progress.land(message, &gates).await?;
        Ok(progress.into_landing(result))
    }
}

/// Runs the guard alone, for files that are gated later. `Unchanged` says that it let them through.
pub(crate) async fn guard(cast: &Cast, files: Checkout, settings: LandSettings) -> Result<Landing> {
    let mut progress = Progress::new(cast, files, settings).await?;
    let result = progress.run_guard().await?.unwrap_or(Landed::Unchanged);
    Ok(progress.into_landing(result))
}

/// The tree before anybody edited it: the head's, or what git makes of the open merge.
async fn start_tree(cast: &Cast, files: &Checkout) -> Result<Merge> {
    let scm = cast.services().scm().await?;
    match &files.merging {
        Some(other) => scm.merge(&files.head, other).await,
        None => {
            let tree = scm.tree_of(&files.head).await?;
            Ok(Merge { tree, conflicts: Vec::new(), messages: String::new() })
        }
    }
}

/// One `land` call, as far as it has come.
struct Progress<'a> {
    cast: &'a Cast,
    start_tree: Merge,
    files: Checkout,
    settings: LandSettings,
    guarded_tree: Option<TreeId>,
    /// The objections that the user has overruled during this call.
    accepted: Vec<ObjectionKey>,
    /// Every objection to the present files. They are pushed only if the user accepts them all.
    overruled: Vec<Objection>,
    /// The holds and notes for the present files that the user has not accepted.
    findings: Vec<Finding>,
    test_results: BTreeMap<String, TestResults>,
    commits: Vec<MadeCommit>,
}

/// How the gates went on one tree.
enum GatesResult {
    Passed,
    /// This gate rewrote files, so the tree that it left has not been checked.
    ChangedFiles(String, GateResult),
    Failed(Landed),
}

impl<'a> Progress<'a> {
    async fn new(cast: &'a Cast, files: Checkout, settings: LandSettings) -> Result<Self> {
        let start_tree = match &settings.merge {
            Some(merge) => merge.clone(),
            None => start_tree(cast, &files).await?,
        };
        Ok(Self {
            cast,
            start_tree,
            files,
            settings,
            guarded_tree: None,
            accepted: Vec::new(),
            overruled: Vec::new(),
            findings: Vec::new(),
            test_results: BTreeMap::new(),
            commits: Vec::new(),
        })
    }

    fn into_landing(self, result: Landed) -> Landing {
        Landing {
            result,
            files: self.files,
            findings: self.findings,
            guarded_tree: self.guarded_tree,
            accepted: self.accepted,
            passed: self.settings.passed,
            test_results: self.test_results,
            commits: self.commits,
            rewrites: self.settings.rewrites,
        }
    }

    async fn land(&mut self, message: String, gates: &[Gate]) -> Result<Landed> {
        // A gate that formats or generates gets one more round, on the files that it left.
        let mut is_second_round = false;
        loop {
            if let Some(failure) = self.run_hook().await? {
                return Ok(Landed::HookFailed(failure));
            }
            if let Some(refusal) = self.run_guard().await? {
                return Ok(refusal);
            }
            match self.run_gates(gates).await? {
                GatesResult::Passed => return self.commit_all(message).await,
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

    async fn run_hook(&mut self) -> Result<Option<GateFailure>> {
        let is_clean_merge = self.files.merging.is_some()
            && self.start_tree.conflicts.is_empty()
            && self.files.tree == self.start_tree.tree;
        let mut files = self.files.clone();
        let mut failure = hooks::on_files(self.cast, is_clean_merge, &mut files).await?;

        // A hook that formats fails once, to say that it has changed a file.
        if failure.is_some() && files.tree != self.files.tree {
            debug!("the hook changed files and failed, so it runs once more");
            failure = hooks::on_files(self.cast, is_clean_merge, &mut files).await?;
        }
        self.take_rewritten(files.tree);
        Ok(failure)
    }

    /// Takes the files that a gate or a hook has left.
    fn take_rewritten(&mut self, after: TreeId) {
        if after != self.files.tree {
            let before = std::mem::replace(&mut self.files.tree, after.clone());
            self.settings.rewrites.push(Rewrite { before, after });
        }
    }

    /// Gives the refusal, unless the guard has no objection or the user overrules it.
    async fn run_guard(&mut self) -> Result<Option<Landed>> {
        let mut found =
            objections::find(self.cast, &self.files, &self.start_tree, &self.settings).await?;
        self.overruled = found.iter().filter(|it| verdict(it) > Verdict::Note).cloned().collect();
        found.retain(|objection| {
            let key = objection.key();
            !self.settings.accepted.contains(&key) && !self.accepted.contains(&key)
        });
        // A heal asks about a hold later, when it is green and about to be pushed.
        let asks_about_holds = self.cast.attended() && !self.settings.is_heal;
        let mildest_to_ask_about = if asks_about_holds { Verdict::Hold } else { Verdict::Undo };
        let mut objections = Vec::new();
        self.findings.clear();
        for objection in found {
            let is_let_through = verdict(&objection) < mildest_to_ask_about;
            match objection {
                Objection::Finding(finding) if is_let_through => self.findings.push(finding),
                objection => objections.push(objection),
            }
        }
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
                self.take_rewritten(run.tree.clone());
                return Ok(GatesResult::ChangedFiles(gate.shown().to_owned(), run));
            }
            if let Some(failure) = run.failure {
                return Ok(GatesResult::Failed(Landed::GateFailed(failure)));
            }
            self.test_results.insert(gate.command.clone(), run.test_results);
            self.settings.passed.push(pass);
        }
        Ok(GatesResult::Passed)
    }

    async fn commit_all(&mut self, message: String) -> Result<Landed> {
        let healed = self.files.head.clone();
        let mut files = self.files.clone();
        if files.merging.is_none() && files.tree == self.start_tree.tree {
            return Ok(Landed::Unchanged);
        }
        if let Some(merge) = self.settings.separate_merge.clone() {
            let merged = Checkout { tree: merge.tree, ..files.clone() };
            let chosen = message::choose(self.cast, &merge.messages, &[], &merged).await?;
            // No gate has passed on this tree, so no trailer names it.
            let text = trailer::with_healed_commit(&chosen.text, &healed);
            files.head = self.commit(&merged, chosen, text).await?;
            files.merging = None;
        }

        let messages = [vec![message], self.settings.other_messages.clone()].concat();
        let chosen = message::choose(self.cast, &messages, &self.overruled, &files).await?;
        if let Some(refusal) = &chosen.refusal
            && !self.settings.is_heal
        {
            return Ok(Landed::HookFailed(refusal.clone()));
        }
        let mut text = trailer::with_tree(&chosen.text, &files.tree);
        if self.settings.is_heal {
            text = trailer::with_healed_commit(&text, &healed);
        }
        let commit = self.commit(&files, chosen, text).await?;
        if !self.settings.is_heal {
            // The commit is kept at once, so that nothing that happens next can lose it.
            self.cast.services().scm().await?.keep(&made_ref(&commit), &commit).await?;
        }
        if !self.settings.is_heal && !self.findings.is_empty() {
            self.cast.say(objections::describe_let_through(&self.findings));
        }
        if self.findings.iter().any(Finding::is_objection) {
            return Ok(Landed::Held(commit));
        }
        Ok(Landed::Committed(commit))
    }

    async fn commit(&mut self, files: &Checkout, chosen: Chosen, text: String) -> Result<CommitId> {
        let mut files = files.clone();
        if files.merging.is_some() && self.settings.second_parent.is_some() {
            files.merging = self.settings.second_parent.clone();
        }
        let id = commit(self.cast, &files, text).await?;
        let Chosen { given, refusal, is_fallback, .. } = chosen;
        self.commits.push(MadeCommit { id: id.clone(), message: given, is_fallback, refusal });
        Ok(id)
    }
}

/// Commits `files` as they are. It is journaled, so that a resumed cast has the same commit.
pub(crate) async fn commit(cast: &Cast, files: &Checkout, message: String) -> Result<CommitId> {
    let scm = cast.services().scm().await?;
    let subject = message.lines().next().unwrap_or_default().to_owned();
    let new =
        NewCommit { tree: files.tree.clone(), parents: parents(files), message, draft: false };
    cast.medium("commit", subject, &new, scm.commit(&new)).await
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
