//! The config, read once where a cast starts, journaled, and handed to its children.
//!
//! It holds no secret.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    agent::{AgentJob, Effort, Roster},
    budget::Budget,
    forge::ForgeKind,
    heal::{FixBranch, HoldReason, Skill, TalkSettings, UpdateStyle},
    process::{HostPattern, Permissions},
    scm::Branch,
    tasks::Tasks,
};

/// The project that a cast works on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    /// The top of the checkout, or the plain folder where there is no repository.
    pub root: PathBuf,
    #[doc(hidden)]
    pub forge: ForgeSettings,
    /// Configured commands, and detected ones where none is configured.
    pub tasks: Tasks,
    #[doc(hidden)]
    pub heal: HealSettings,
    /// For reviews, answers and guides.
    pub talk: TalkSettings,
    #[doc(hidden)]
    pub identify_skill: Skill,
    #[doc(hidden)]
    pub agent: AgentSettings,
    #[doc(hidden)]
    pub sandbox: SandboxSettings,
    #[doc(hidden)]
    pub budget: Budget,
    /// The size of the worktree pool. Unset, it grows to what is asked of it.
    pub worktrees: Option<u32>,
    /// Patterns for the untracked paths that last from one tree to the next. Unset: known caches.
    #[doc(hidden)]
    pub keep: Option<Vec<String>>,
    /// `[defaults.<ritual>]`, as flags would be typed.
    pub defaults: BTreeMap<String, Vec<String>>,
    /// `[settings]`, which [`Cast::settings`](crate::cast::Cast::settings) reads.
    pub settings: serde_json::Value,
    #[doc(hidden)]
    pub max_agents: AgentLimit,
    /// The command that is told of questions and endings. Only the user may set it.
    #[doc(hidden)]
    pub notify: Option<String>,
    #[doc(hidden)]
    pub lost_after: WorkerTimeout,
}

impl Project {
    /// `typed`, after those of the ritual's `[defaults]` that it does not give.
    #[doc(hidden)]
    pub fn with_default_flags(&self, ritual: &str, typed: &[String]) -> Vec<String> {
        let name_of = |flag: &String| flag.split('=').next().map(str::to_owned);
        let typed_names: Vec<_> =
            typed.iter().take_while(|word| *word != "--").map(name_of).collect();
        let configured = self.defaults.get(ritual).into_iter().flatten();
        configured
            .filter(|flag| !typed_names.contains(&name_of(flag)))
            .chain(typed)
            .cloned()
            .collect()
    }

    /// This config, with the paths, programs and limits of another `machine`.
    #[doc(hidden)]
    #[must_use]
    pub fn on_machine(&self, machine: Self) -> Self {
        let Self { root, forge, agent, sandbox, worktrees, max_agents, notify, .. } = machine;
        let ForgeSettings { remote, api_url, log_command, .. } = forge;
        let ours = self.clone();
        let roster = Roster { forced: ours.agent.roster.forced, ..agent.roster };
        let forge = ForgeSettings { remote, api_url, log_command, ..ours.forge };
        let agent = AgentSettings { roster, ..ours.agent };
        Self { root, forge, agent, sandbox, worktrees, max_agents, notify, ..ours }
    }
}

/// How many agents may work at once, over all of the user's casts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentLimit(pub u32);

impl Default for AgentLimit {
    fn default() -> Self {
        Self(4)
    }
}

/// How long a worker may be out of touch before its casts go to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerTimeout(pub Duration);

impl Default for WorkerTimeout {
    fn default() -> Self {
        Self(Duration::from_secs(2 * 60))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForgeSettings {
    pub kind: Option<ForgeKind>,
    /// Unset: `origin`, or the only remote.
    pub remote: Option<String>,
    /// The project's base. On a hosted forge each pull request names its own.
    pub base: Option<Branch>,
    /// Where the forge's API is, if the remote does not tell. Only the user may set it.
    pub api_url: Option<String>,
    /// Prints the log of a check that another CI service has run. Only the user may set it.
    pub log_command: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HealSettings {
    pub tasks: Vec<Task>,
    pub merge_when: MergeWhen,
    /// With none, the repository's rules decide. Only the user may set it.
    pub update: Option<UpdateStyle>,
    /// Gates run one at a time, for suites that share a port or a database.
    pub serial_gates: bool,
    /// False turns signing off. True leaves it to git's own config.
    pub sign_commits: bool,
    /// Adds the user's `Signed-off-by`. Only the user may set it.
    pub sign_off: bool,
    /// A template for the commits' messages.
    pub commit_message: Option<String>,
    /// The reasons for a hold that the user waives. Only the user may set it.
    pub push_anyway: Vec<HoldReason>,
    /// Other accounts whose pull requests are healed. Only the user may set it.
    pub authors: Vec<String>,
    /// The checkouts that `--all` heals. Only the user may set it.
    pub projects: Vec<PathBuf>,
    pub status_comment: bool,
    pub gate_timeout: Duration,
    pub wait_label: String,
    pub fix_branch: FixBranch,
    /// By prefix of a check's name. Empty: the required checks count, or else all.
    pub jobs: BTreeMap<String, JobSettings>,
}

impl HealSettings {
    pub const GATE_TIMEOUT: Duration = Duration::from_secs(60 * 60);
}

impl Default for HealSettings {
    fn default() -> Self {
        Self {
            tasks: Task::DEFAULT.into(),
            merge_when: MergeWhen::default(),
            update: None,
            serial_gates: false,
            sign_commits: true,
            sign_off: false,
            commit_message: None,
            push_anyway: Vec::new(),
            authors: Vec::new(),
            projects: Vec::new(),
            status_comment: false,
            gate_timeout: Self::GATE_TIMEOUT,
            wait_label: "pr::wait".to_owned(),
            fix_branch: FixBranch::default(),
            jobs: BTreeMap::new(),
        }
    }
}

/// One kind of work on a pull request, in working order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Merge,
    Ci,
    Review,
    Answer,
    Guide,
}

impl Task {
    pub const ALL: [Self; 5] = [Self::Merge, Self::Ci, Self::Review, Self::Answer, Self::Guide];
    /// Reviews and guides post, so they have to be asked for.
    pub const DEFAULT: [Self; 3] = [Self::Merge, Self::Ci, Self::Answer];

    pub fn is_repair(self) -> bool {
        matches!(self, Self::Merge | Self::Ci)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeWhen {
    /// When the branch conflicts, or when merging would fix a red check.
    #[default]
    Needed,
    Behind,
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobSettings {
    pub covering: bool,
    pub rerun: bool,
    pub gate: Option<String>,
    pub fast: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSettings {
    pub roster: Roster,
    pub effort: Effort,
    pub max_turns: Option<u32>,
    /// Slow commands that the agent is asked to leave to the ritual.
    pub may_not_run: Vec<String>,
    pub models: Models,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Models {
    pub fix: String,
    pub escalated: String,
    pub plan: String,
    pub review: String,
    pub doc: String,
}

impl Models {
    pub fn for_job(&self, job: AgentJob) -> &str {
        match job {
            AgentJob::Fix => &self.fix,
            AgentJob::Escalated => &self.escalated,
            AgentJob::Plan => &self.plan,
            AgentJob::Review => &self.review,
            AgentJob::Doc => &self.doc,
        }
    }

    pub fn all(model: &str) -> Self {
        let [fix, escalated, plan, review, doc] = [model; 5].map(str::to_owned);
        Self { fix, escalated, plan, review, doc }
    }
}

impl Default for Models {
    fn default() -> Self {
        Self { fix: "sonnet".to_owned(), doc: "sonnet".to_owned(), ..Self::all("opus") }
    }
}

/// What the user grants to confined programs. Only the user may set it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    /// False leaves files, the network and signals open. Secret variables are withheld all the same.
    pub enabled: bool,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Unix sockets, or folders of them, that may be connected to.
    pub sockets: Vec<PathBuf>,
    /// Environment variables that are passed on. A trailing `*` stands for any ending.
    pub variables: Vec<String>,
    /// What may be reached besides the package registries and the user's mirrors.
    pub hosts: Vec<HostPattern>,
    /// Ports of this machine, for TCP and UDP.
    pub ports: Vec<u16>,
    /// These four are for agents alone, such as the settings and the login of a command.
    pub agent_read: Vec<PathBuf>,
    pub agent_write: Vec<PathBuf>,
    pub agent_variables: Vec<String>,
    pub agent_hosts: Vec<HostPattern>,
}

impl SandboxSettings {
    /// What agents get, and gates do not.
    pub fn for_agents(&self) -> Permissions {
        let Self { agent_read, agent_write, agent_variables, agent_hosts, .. } = self.clone();
        Permissions {
            readable: agent_read,
            own: agent_write,
            variables: agent_variables,
            hosts: agent_hosts,
            ..Permissions::default()
        }
    }
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            read: Vec::new(),
            write: Vec::new(),
            sockets: Vec::new(),
            variables: Vec::new(),
            hosts: Vec::new(),
            ports: Vec::new(),
            agent_read: Vec::new(),
            agent_write: Vec::new(),
            agent_variables: Vec::new(),
            agent_hosts: Vec::new(),
        }
    }
}
