//! Landing: the one way from changed files to a commit that may be pushed.
#![warn(missing_docs)]

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::{
    cast::Cast,
    failure::{Failure, Result},
    guard::{Finding, FindingKey},
    pool::Checkout,
    prompt::Evidence,
    scm::{CommitId, Merge, TreeId},
    tasks::Linter,
    test_results::{TestName, TestResults},
};

impl Cast {
    /// Runs the project's commit hooks, the guard and the gate on `files`, and commits exactly the
    /// tree that passed.
    ///
    /// No branch moves. The commit is kept under `refs/rituals/made/` until it is pushed.
    pub fn land(&self, files: &Checkout, message: impl Into<String>) -> Land<'_> {
        let call = LandCall {
            files: files.clone(),
            message: message.into(),
            gates: Vec::new(),
            settings: LandSettings::default(),
        };
        Land { cast: self, call }
    }
}

/// A `land` call that runs when awaited.
#[must_use = "a call does nothing until it is awaited"]
pub struct Land<'a> {
    cast: &'a Cast,
    call: LandCall,
}

impl Land<'_> {
    /// A command that must pass, in place of the project's gate. It can be repeated.
    pub fn gate(self, command: impl Into<String>) -> Self {
        self.gates([Gate::new(command)])
    }

    #[doc(hidden)]
    pub fn gates(mut self, gates: impl IntoIterator<Item = Gate>) -> Self {
        self.call.gates.extend(gates);
        self
    }

    #[doc(hidden)]
    pub fn settings(mut self, settings: LandSettings) -> Self {
        self.call.settings = settings;
        self
    }
}

impl<'a> IntoFuture for Land<'a> {
    type Output = Result<Landing>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.cast.services().lander().land(self.cast, self.call)
    }
}

#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct LandCall {
    pub files: Checkout,
    pub message: String,
    /// Empty for the project's gate.
    pub gates: Vec<Gate>,
    pub settings: LandSettings,
}

/// What a caller that lands one change several times knows from the earlier times.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(hidden)]
pub struct LandSettings {
    /// Objections that the user has overruled, and is not asked about again.
    pub accepted: Vec<ObjectionKey>,
    /// Gates that need not run again on the same tree.
    pub passed: Vec<PassedGate>,
    /// Run a gate even if an earlier cast saw it pass on the same tree.
    pub ignore_memory: bool,
    /// The merge has failed a check, so one side's version of a file may be the right one.
    pub gate_has_failed: bool,
    /// The output of the failure that the change is meant to cure.
    pub failure_output: String,
    /// The commit is marked as a heal's, and is made even if the hooks refuse its message. The
    /// heal then holds it, and keeps it under a ref of its own.
    pub is_heal: bool,
    /// Messages to try in turn, if the hooks refuse the first.
    pub other_messages: Vec<String>,
    /// The open merge gets a commit of its own, and the rest of the change is a second one.
    pub separate_merge: Option<SeparateMerge>,
    /// The open merge as git and the user's merge drivers left it.
    pub merge: Option<Merge>,
    /// The commit's second parent, if the files are being merged with a stand-in for it.
    pub second_parent: Option<CommitId>,
    /// What gates and hooks have changed in the files so far.
    pub rewrites: Vec<Rewrite>,
}

/// A run of a gate or a hook that changed tracked files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Rewrite {
    pub before: TreeId,
    pub after: TreeId,
}

#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct SeparateMerge {
    pub tree: TreeId,
    /// To try in turn.
    pub messages: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct MadeCommit {
    pub id: CommitId,
    /// As it was given to the hooks.
    pub message: String,
    /// The hooks refused the first message, and accepted this one.
    pub is_fallback: bool,
    /// What the hooks said, if they refused every message.
    pub refusal: Option<GateFailure>,
}

#[async_trait]
#[doc(hidden)]
pub trait Lander: Send + Sync {
    async fn land(&self, cast: &Cast, call: LandCall) -> Result<Landing>;
}

/// What came of a [`Cast::land`].
#[derive(Clone, Debug, PartialEq)]
pub struct Landing {
    /// Whether there is a commit, or why not.
    pub result: Landed,
    /// The files as the hooks and the gate left them, since either may format or generate.
    pub files: Checkout,
    /// The guard's holds and notes, without those that the user has accepted.
    pub findings: Vec<Finding>,
    /// The last tree that the guard let through.
    #[doc(hidden)]
    pub guarded_tree: Option<TreeId>,
    /// Objections that the user overruled during this call.
    #[doc(hidden)]
    pub accepted: Vec<ObjectionKey>,
    #[doc(hidden)]
    pub passed: Vec<PassedGate>,
    /// What the test runners said in each gate that ran and passed, by its command.
    #[doc(hidden)]
    pub test_results: BTreeMap<String, TestResults>,
    /// Oldest first.
    #[doc(hidden)]
    pub commits: Vec<MadeCommit>,
    #[doc(hidden)]
    pub rewrites: Vec<Rewrite>,
}

/// How a [`Cast::land`] ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Landed {
    /// Everything passed on exactly the tree of this commit.
    Committed(CommitId),
    /// The gate passed on this commit, but the guard wants a person to look before it is pushed.
    /// [`Landing::findings`] says at what.
    Held(CommitId),
    /// Everything passed, and the files are those of the head, so there is nothing to commit.
    Unchanged,
    /// One of the project's git hooks refused the commit.
    HookFailed(GateFailure),
    /// The guard found what cannot be right and nobody overruled it, or the user said no to a hold.
    Refused(Vec<Objection>),
    /// A gate failed.
    GateFailed(GateFailure),
    /// This gate changes tracked files on every run, so no tree can be shown to pass it.
    Unstable(String),
}

/// A command that must pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Gate {
    pub command: String,
    /// Its coverage report must also name no changed line that the tests miss.
    pub measures_coverage: bool,
    /// If the command is the script of a CI job: the checks in it, on one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ci_summary: Option<String>,
}

#[doc(hidden)]
impl Gate {
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), measures_coverage: false, ci_summary: None }
    }

    /// The command, as a person is shown it.
    pub fn shown(&self) -> &str {
        self.ci_summary.as_ref().unwrap_or(&self.command)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct PassedGate {
    pub command: String,
    pub tree: TreeId,
}

/// A reason not to commit a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objection {
    /// The guard found something in the change.
    Finding(Finding),
    /// A merge takes back what the base changed in these files, although they merged cleanly.
    DropsBaseWork(Vec<String>),
}

/// Equal for the same objection to two versions of a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum ObjectionKey {
    Finding(FindingKey),
    DropsBaseWork(Vec<String>),
}

#[doc(hidden)]
impl Objection {
    pub fn key(&self) -> ObjectionKey {
        match self {
            Self::Finding(finding) => ObjectionKey::Finding(finding.key()),
            Self::DropsBaseWork(paths) => ObjectionKey::DropsBaseWork(paths.clone()),
        }
    }
}

/// A run of a gate or of the hooks that did not pass. As evidence, it shows an agent the output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateFailure {
    /// The command that failed.
    pub command: String,
    /// The few lines of its output that tell a person why.
    pub summary: Vec<String>,
    /// Something that the sandbox may have kept from the command, and how to grant it.
    pub denial: Option<Failure>,
    /// As in [`Gate::ci_summary`].
    #[doc(hidden)]
    #[serde(default)]
    pub ci_summary: Option<String>,
    #[doc(hidden)]
    #[serde(default)]
    pub test_results: TestResults,
    /// Only tests that were known to fail were run.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_selected_tests: bool,
    #[doc(hidden)]
    pub fault: Fault,
    #[doc(hidden)]
    pub evidence: Evidence,
    #[doc(hidden)]
    pub symptom: Symptom,
    /// A quicker command that the output shows to have failed.
    #[doc(hidden)]
    pub quick_command: Option<String>,
    #[doc(hidden)]
    pub misformat: Option<Misformat>,
}

#[doc(hidden)]
impl GateFailure {
    /// The gate that failed.
    pub fn gate(&self) -> Gate {
        Gate { ci_summary: self.ci_summary.clone(), ..Gate::new(&self.command) }
    }
}

impl From<&GateFailure> for Evidence {
    fn from(failure: &GateFailure) -> Self {
        failure.evidence.clone()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Fault {
    /// The checks ran, and failed.
    Failed,
    /// The command's own program is not installed, or `prepare` failed. No edit cures that.
    CannotStart,
    /// A program or a module is missing, which an edit may have caused.
    SomethingMissing,
    /// The coverage report names changed lines that no test runs.
    Uncovered,
    /// One of the project's git hooks refused the commit.
    Hook,
}

/// What identifies a failure, without the times, line numbers and paths that vary between runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Symptom {
    /// A digest of each line that reports a failure, and how often that line came.
    pub lines: BTreeMap<String, u32>,
    /// The number of failures, as the tool itself counted them.
    pub reported: u32,
    /// The tests that failed, if a known runner names them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tests: BTreeSet<TestName>,
}

/// Output that says that files are not formatted, or that a linter can fix them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Misformat {
    /// The command that formats them, if the output shows which tool complains.
    pub format_command: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub linters: Vec<Linter>,
}
