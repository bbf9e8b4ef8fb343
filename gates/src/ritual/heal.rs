//! The heal rituals.
//!
//! All but `heal.pr`, `heal.main` and `review` survey, and then cast one `heal.pr` for each pull
//! request that needs work. That one tends to its todos in turn. Each todo makes a draft, and every
//! draft that becomes a commit goes through `land`. After the push, `talk` takes over for the tasks
//! that post.

mod abreast;
mod answer;
mod await_ci;
mod base;
mod ci;
mod guide;
mod land;
mod memory;
mod mend;
mod merge;
mod pause;
mod publish;
mod pull;
mod repair;
mod reply;
mod review;
mod runs;
mod stack;
mod stages;
mod sweep;
mod talk;
mod threads;
mod vet;

use pacts::{
    cast::Cast,
    forge::{ForgeKind, PullNumber},
    heal::{Options, Stage},
    project::Task,
    queue::Route,
    ritual::Ritual,
};
use serde::{Deserialize, Serialize};

use self::{
    await_ci::Tended,
    pull::Survey,
    sweep::{Muster, Whose},
};
pub use self::{base::HealMain, review::Review};

#[derive(Clone, clap::Args, Serialize, Deserialize)]
struct Flags {
    /// Say what would be done, and do none of it
    #[arg(long)]
    plan_only: bool,

    /// Keep green work under refs/rituals/, for a later cast to push
    #[arg(long)]
    no_push: bool,

    /// Try again what an earlier cast gave up on, and run again what it saw pass
    #[arg(long)]
    retry: bool,

    /// Agent attempts for each conflict or failure
    #[arg(long, value_name = "N", default_value_t = 3, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=5))]
    bound: u32,

    /// What to work on [default: merge,ci,answer]
    #[arg(long, value_delimiter = ',')]
    tasks: Vec<Task>,

    /// Pull requests to heal side by side [default: the pool's size, or 2; on Temporal, 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    jobs: Option<u32>,

    /// Where the pull requests are [default: wherever the remote is]
    #[arg(long)]
    forge: Option<ForgeKind>,

    /// Threads in each of up to three rounds of answers
    #[arg(long, value_name = "N", default_value_t = 7, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    batch: u32,

    // How a sweep asks a child for one part of the tasks.
    #[arg(long, hide = true)]
    stage: Option<Stage>,

    // How `heal.this` asks a child to fast-forward the local branch after its push.
    #[arg(long, hide = true)]
    follow: bool,

    // Present while `--wait` has something to wait for.
    #[arg(skip)]
    wait: Option<Tended>,
}

impl Flags {
    fn options(&self, cast: &Cast) -> Options {
        let Self { plan_only, no_push, retry, bound, forge, follow, batch, stage, .. } = *self;
        let configured = &cast.project().heal.tasks;
        let tasks = if self.tasks.is_empty() { configured } else { &self.tasks }.clone();
        let asked = !self.tasks.is_empty() || tasks != Task::DEFAULT;
        let (attended, for_author) =
            (cast.attended(), matches!(cast.route(), Route::Worker { .. }));
        // A worker's branches are not the user's.
        let follow = follow && !for_author;
        Options {
            plan_only,
            no_push,
            retry,
            bound,
            tasks,
            forge,
            follow,
            batch,
            asked,
            attended,
            stage,
            for_author,
        }
    }

    /// The flags of the `heal.pr` that heals one of this cast's pull requests.
    fn for_child(&self, number: PullNumber) -> Vec<String> {
        let always = [
            format!("--number={}", number.0),
            format!("--bound={}", self.bound),
            format!("--batch={}", self.batch),
            format!("--no-push={}", self.no_push),
            format!("--retry={}", self.retry),
            format!("--follow={}", self.follow),
        ];
        let tasks = self.tasks.iter().map(|task| format!("--tasks={task}"));
        let forge = self.forge.map(|forge| format!("--forge={forge}"));
        let stage = self.stage.map(|stage| format!("--stage={stage}"));
        always.into_iter().chain(tasks).chain(forge).chain(stage).collect()
    }

    fn for_this_branch(self) -> Muster {
        Muster { whose: Whose::ThisBranch, flags: Self { follow: true, ..self } }
    }
}

/// Heal all your open pull requests
///
/// Resolves conflicts, repairs red CI and answers reviewers in worktrees of its own, and pushes
/// only what passes the gate. Your checkout is not touched.
#[derive(clap::Args)]
pub struct HealMine {
    /// Follow CI after a push, and repair again until it is green
    #[arg(long)]
    wait: bool,

    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealMine {
    const NAME: &'static str = "heal.mine";
    type First = Muster;

    fn first(self) -> Muster {
        let Self { wait, flags } = self;
        let wait = (wait && !flags.plan_only && !flags.no_push).then(Tended::default);
        Muster { whose: Whose::Mine, flags: Flags { wait, ..flags } }
    }
}

/// Heal the pull request of the branch that you are on
///
/// After the push your branch is fast-forwarded, if it has no uncommitted changes.
#[derive(clap::Args)]
pub struct HealThis {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealThis {
    const NAME: &'static str = "heal.this";
    type First = Muster;

    fn first(self) -> Muster {
        self.flags.for_this_branch()
    }
}

/// Heal one of your pull requests, by its number
#[derive(clap::Args)]
pub struct HealPr {
    /// The pull request
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=i32::MAX as u64))]
    number: u64,

    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealPr {
    const NAME: &'static str = "heal.pr";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = Survey;

    fn first(self) -> Survey {
        Survey::new(PullNumber(self.number), self.flags)
    }
}

/// Resolve this branch's conflicts with its base, and no more
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct Merge {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for Merge {
    const NAME: &'static str = "merge";
    type First = Muster;

    fn first(self) -> Muster {
        Flags { tasks: vec![Task::Merge], ..self.flags }.for_this_branch()
    }
}

/// Repair this branch's red CI, and no more
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct Ci {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for Ci {
    const NAME: &'static str = "ci";
    type First = Muster;

    fn first(self) -> Muster {
        Flags { tasks: vec![Task::Ci], ..self.flags }.for_this_branch()
    }
}

/// Answer the reviewers of this branch, and no more
///
/// Shows a card for each waiting thread, and you decide. Replies go out after their fixes are
/// pushed.
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct Answer {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for Answer {
    const NAME: &'static str = "answer";
    type First = Muster;

    fn first(self) -> Muster {
        Flags { tasks: vec![Task::Answer], ..self.flags }.for_this_branch()
    }
}

/// Post a guide to trying this branch by hand
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct Guide {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for Guide {
    const NAME: &'static str = "guide";
    type First = Muster;

    fn first(self) -> Muster {
        Flags { tasks: vec![Task::Guide], ..self.flags }.for_this_branch()
    }
}
