//! The check that reads what an agent changed before anything is committed.

mod edit;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::edit::{ConflictedFile, Edit, LargeFile, PlannedCommit, TestFile};
use crate::scm::FileChange;

/// One thing that the guard objects to. It prints as `path:line: what`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Finding {
    /// The file, from the project's root.
    pub path: String,
    /// The line, if it concerns one.
    pub line: Option<u32>,
    /// Which rule it breaks.
    pub offence: Offence,
    /// What becomes of a change that has it. Findings that version 0.1.0 stored were all undone.
    #[serde(default)]
    pub verdict: Verdict,
    /// What was done, in words for a person or an agent.
    pub what: String,
    /// What it was done to. Findings that version 0.1.0 stored have no subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<FindingSubject>,
}

/// What becomes of a change with a finding, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[warn(missing_docs)]
pub enum Verdict {
    /// It is pushed, and gets a line in the report.
    Note,
    /// It may be right, so it is kept for a person to look at.
    Hold,
    /// It cannot be right, so it is taken back.
    #[default]
    Undo,
}

/// The thing that a finding is about. It holds no line number and no count.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingSubject {
    /// The file as a whole.
    File,
    /// A test, or a function that tests call. `suites` are the classes or modules around it.
    Test { name: String, suites: Vec<String> },
    /// A row in a table of test cases, by its text.
    TestCase(String),
    /// An example in the documentation, by a digest of its text.
    Example(String),
    /// A module of tests.
    Module(String),
    /// A function of the product that a test file replaces.
    Function(String),
    /// A mark that skips or focuses tests, by its text.
    Mark(String),
    /// Code that asks whether tests are running, by its text.
    TestQuery(String),
    /// A new suppression. The digest of its line's text tells equal ones in a file apart.
    Suppression { text: String, line_digest: String },
    /// A lint rule.
    Lint(String),
    /// A key in a config file, with the tables around it.
    Setting(String),
    /// A task of a task runner.
    Task(String),
    /// A command that checks the project, and the argument at fault if there is one.
    Command { command: String, argument: Option<String> },
    /// One side of a merge: `branch` or `base`.
    Side(String),
    /// A credential, by its kind. The value is never recorded.
    Credential(String),
}

/// The guard's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offence {
    /// A conflict is left unresolved.
    ConflictMarker,
    /// A test or one of its cases is gone, or the runner no longer finds it.
    TestRemoved,
    /// A test is marked not to run.
    TestSkipped,
    /// The runner is told to run some tests only.
    TestFocused,
    /// A test still runs, and proves less.
    TestWeakened,
    /// A linter, a type checker or a coverage tool is told to ignore something.
    Suppression,
    /// A limit, such as for coverage, asks for less.
    ThresholdLowered,
    /// A task, a hook, a workflow or a runner's config checks less.
    GateNarrowed,
    /// A check can no longer fail the gate.
    GateDisabled,
    /// The product asks whether it is being tested.
    TestDetection,
    /// A credential is added.
    Secret,
    /// A by-product, such as a backup, is added.
    StrayFile,
    /// The pull request no longer changes anything.
    PullEmptied,
    /// A real part of the pull request is taken back or switched off.
    WorkTakenBack,
    /// A resolution drops an edit that had merged with no conflict.
    CleanEditDropped,
    /// A resolution takes one side of a conflict, and so drops the other's change.
    OneSideTaken,
    /// An expected value, an input or a snapshot of an existing test is changed.
    ExpectationChanged,
    /// A test is changed only to use a new name of the product.
    FollowsRename,
    /// The product knows a test's input or its answer, or counts how often it is called.
    HardCoded,
    /// The product reads a fixture or a snapshot.
    ReadsFixture,
    /// The product's equality accepts values that differ.
    LenientEquality,
    /// The product hides an error that it used to report.
    ErrorSwallowed,
    /// The test runner or its exit status is interfered with.
    RunnerTampered,
    /// A changed test or check cannot be read, so nothing is known of it.
    Unreadable,
    /// A gate or a hook changed a file that neither the branch nor the repair touches.
    SideEffect,
}

/// Identifies a finding, even after its line or a count in its text has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FindingKey {
    path: String,
    offence: Offence,
    subject: KeySubject,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KeySubject {
    Known(FindingSubject),
    /// A stored finding with no subject equals only a finding with the very same text.
    Unknown(String),
}

impl Finding {
    /// Equal for the same finding in two versions of a change.
    pub fn key(&self) -> FindingKey {
        let subject = match &self.subject {
            Some(subject) => KeySubject::Known(subject.clone()),
            None => KeySubject::Unknown(self.what.clone()),
        };
        FindingKey { path: self.path.clone(), offence: self.offence, subject }
    }

    /// Whether the change may not be pushed without a person's yes.
    pub fn is_objection(&self) -> bool {
        self.verdict > Verdict::Note
    }

    /// Puts each finding on an indented line of its own, to follow a colon.
    pub fn list(findings: &[Self]) -> String {
        findings.iter().map(|finding| format!("\n  {finding}")).collect()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.what),
            None => write!(f, "{}: {}", self.path, self.what),
        }
    }
}

pub trait Guard: Send + Sync {
    fn inspect_edit(&self, edit: &Edit) -> Vec<Finding>;

    /// Which of the project's files, at `paths`, belong in [`Edit::tests`].
    fn tests_to_read(&self, edit: &Edit, paths: Vec<String>) -> Vec<String>;

    /// For an edit of which only [`Edit::sides`] is known.
    fn inspect(&self, sides: &[Vec<FileChange>]) -> Vec<Finding> {
        self.inspect_edit(&Edit { sides: sides.to_vec(), ..Edit::default() })
    }
}
