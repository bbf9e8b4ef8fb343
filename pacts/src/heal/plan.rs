//! What a survey finds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FailureSummary, Note, PullRecord, PullStatus, Update, UpdateStyle};
use crate::{
    ci_jobs::{LocalCommand, WhyNot},
    forge::{Check, CheckState, ForgeKind, Pull, PullNumber},
    project::Task,
    scm::{Branch, CommitId, Destination},
};

/// Which pull requests to look at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Mine,
    Branch(Branch),
    One(PullNumber),
    /// The base branch itself.
    Base,
}

/// A pull request or the base, as the user has named it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullName {
    Number(PullNumber),
    /// `url` ends with the number. It may be of another repository.
    Url {
        number: PullNumber,
        url: String,
    },
    Base,
}

/// A heal's flags, with the config filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub plan_only: bool,
    pub no_push: bool,
    /// Hold every change.
    pub ask: bool,
    /// The user's words for the agent.
    pub hint: Option<String>,
    /// The user's choice. `Rebase` is also their leave to push one.
    pub update: Option<UpdateStyle>,
    /// Other accounts whose pull requests are healed, besides those that the config names.
    #[serde(default)]
    pub authors: Vec<String>,
    /// Keep the record and held work on the remote too.
    #[serde(default)]
    pub share: bool,
    /// Take nothing from the memory of earlier casts.
    pub retry: bool,
    /// Agent attempts for each conflict or failure.
    pub bound: u32,
    pub tasks: Vec<Task>,
    /// The user chose the tasks, by flag or in the config.
    pub tasks_were_chosen: bool,
    pub forge: Option<ForgeKind>,
    /// Pull requests to heal side by side.
    pub jobs: Option<u32>,
    /// Threads in each round of answers.
    pub batch: u32,
    /// After a push, fast-forward the user's local branch too.
    pub move_local_branch: bool,
    /// The only stage to work on. A parent cast sets it for its children.
    pub stage: Option<Stage>,
}

/// With several pull requests, all go through one stage before any enters the next. So the budget
/// goes to repairs first, and questions for the user come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Repairs,
    Reviews,
    Answers,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurveyResult {
    /// The forge's name, for the report.
    pub forge: String,
    /// False on the local forge, where no checks run after a push.
    pub has_ci: bool,
    /// Pull requests with something to do: parents first, then the least recently updated.
    pub plans: Vec<Plan>,
    /// The pull requests that get no work.
    pub others: Vec<PullStatus>,
    /// The user has more pull requests than were read.
    pub truncated: bool,
}

/// What one pull request, or a red base, needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub target: Target,
    pub destination: Destination,
    /// The tasks that make commits, in working order.
    pub repairs: Vec<RepairTask>,
    /// The tasks that post, in working order. They follow the push.
    pub posts: Vec<PostTask>,
    /// What the survey found that no task will change.
    pub notes: Vec<Note>,
    /// What earlier casts have left, as the survey found it.
    pub record: Box<PullRecord>,
    pub update: Update,
}

/// What is being healed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Without its checks: the plan's jobs hold those that matter.
    Pull(Box<Pull>),
    /// A red base. Its repair goes on the new branch `fix_branch`.
    Base { base: Branch, head: CommitId, fix_branch: Branch },
}

impl Target {
    pub fn pull(&self) -> Option<&Pull> {
        match self {
            Self::Pull(pull) => Some(pull),
            Self::Base { .. } => None,
        }
    }

    pub fn number(&self) -> Option<PullNumber> {
        self.pull().map(|pull| pull.number)
    }

    pub fn scope(&self) -> Scope {
        self.number().map_or(Scope::Base, Scope::One)
    }

    /// The branch that is pushed to.
    pub fn branch(&self) -> &Branch {
        match self {
            Self::Pull(pull) => &pull.branch,
            Self::Base { fix_branch, .. } => fix_branch,
        }
    }

    /// The commit that the work starts from.
    pub fn head(&self) -> &CommitId {
        match self {
            Self::Pull(pull) => &pull.head,
            Self::Base { head, .. } => head,
        }
    }

    pub fn base(&self) -> &Branch {
        match self {
            Self::Pull(pull) => &pull.base,
            Self::Base { base, .. } => base,
        }
    }

    pub fn base_head(&self) -> &CommitId {
        match self {
            Self::Pull(pull) => &pull.base_head,
            Self::Base { head, .. } => head,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairTask {
    Merge(MergeReason),
    Job(Job),
}

impl RepairTask {
    pub fn job(&self) -> Option<&Job> {
        match self {
            Self::Job(job) => Some(job),
            Self::Merge(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeReason {
    /// This many files conflict.
    Conflicts(usize),
    /// These checks failed where the branch left the base, and the base has been repaired since.
    BaseWasRepaired(CheckNames),
    Behind,
    /// The forge merges only a branch that is up to date.
    MustBeUpToDate,
    /// The forge sees a conflict that git does not.
    ForgeSeesConflict,
    /// The forge merges only by rebasing, and could not rebase these commits as they are.
    ForgeCannotRebase,
    /// The branch still has the old commits of a parent that was squashed, rebased or amended.
    ParentWasRewritten,
    /// A heal has repaired the branch that this one is stacked on.
    ParentWasHealed,
}

/// The names of some checks, each once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckNames(pub Vec<String>);

impl CheckNames {
    pub fn of<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Self {
        let mut names: Vec<_> = checks.into_iter().map(|check| check.name.clone()).collect();
        names.dedup();
        Self(names)
    }
}

/// Something that must turn green, and the commands that show whether it has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub source: JobSource,
    /// The command that the config gives it, in place of the project's gate.
    pub gate: Option<String>,
    /// What the project's CI files say of it. They are not read if the config gives a command.
    pub definition: JobDefinition,
    /// Those of other jobs that fail alike, to try in turn if its command does not work here.
    pub other_definitions: Vec<JobDefinition>,
    /// Its command was given up for the gate, and has checks that CI may not have come to.
    #[serde(default)]
    pub has_unseen_checks: bool,
    /// A quicker command, for between attempts.
    pub fast: Option<String>,
    pub measures_coverage: bool,
    /// It is known to be flaky, so the forge runs it again before any repair.
    pub rerun: bool,
    /// The base has commits that the branch lacks.
    pub is_behind: bool,
    /// The flags and the config let the base be merged in.
    pub may_merge: bool,
    /// The branch is behind, and the forge cannot tell whether the base has fixed this since.
    pub base_may_have_fix: bool,
    /// The forge shows each of its checks as passed on the base's head.
    #[serde(default)]
    pub passes_on_base: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobDefinition {
    /// There is no CI file to read, so the gate stands for the job.
    NoCiFile,
    /// The CI files do not have it, so some other service runs it.
    NotInCiFiles,
    Runnable {
        command: Box<LocalCommand>,
        /// CI runs it on the merge with the base, and not on the head.
        tests_merge: bool,
    },
    NotRunnable(WhyNot),
    /// It has a command, but that fails here for a reason of this machine's.
    FailsOnThisMachine(Box<FailureSummary>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobSource {
    /// Red checks that one command reproduces, so that they are repaired together.
    Ci(Vec<Check>),
    /// The local forge has no CI, so only a run of the gate can tell whether anything is red.
    LocalGate,
}

impl Job {
    /// A job that the project's gate reproduces.
    pub fn new(source: JobSource) -> Self {
        Self {
            source,
            gate: None,
            definition: JobDefinition::NoCiFile,
            other_definitions: Vec::new(),
            has_unseen_checks: false,
            fast: None,
            measures_coverage: false,
            rerun: false,
            is_behind: false,
            may_merge: false,
            base_may_have_fix: false,
            passes_on_base: false,
        }
    }

    pub fn checks(&self) -> &[Check] {
        match &self.source {
            JobSource::Ci(checks) => checks,
            JobSource::LocalGate => &[],
        }
    }

    /// It has given no result, so there is nothing to repair.
    pub fn was_cancelled(&self) -> bool {
        self.checks().first().is_some_and(|check| check.state == CheckState::Cancelled)
    }

    pub fn name(&self) -> JobName {
        match &self.source {
            JobSource::Ci(checks) => JobName::Checks(CheckNames::of(checks)),
            JobSource::LocalGate => JobName::Gate,
        }
    }
}

/// How a job is named in a note.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobName {
    Checks(CheckNames),
    Gate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PostTask {
    Review,
    /// With the number of threads that need a reply or are to be resolved.
    Answer(usize),
    Guide,
}

impl PostTask {
    pub fn task(self) -> Task {
        match self {
            Self::Review => Task::Review,
            Self::Answer(_) => Task::Answer,
            Self::Guide => Task::Guide,
        }
    }
}
