//! The flags that the heal rituals share.

use pacts::{
    cast::Cast,
    forge::{ForgeKind, PullNumber},
    heal::{Options, Stage, UpdateStyle},
    project::Task,
};
use serde::{Deserialize, Serialize};

use crate::cli::values;

#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct Flags {
    /// Say what would be done, and do none of it
    #[arg(long)]
    plan_only: bool,

    /// Keep green work under refs/rituals/, for a later cast to push
    #[arg(long)]
    no_push: bool,

    /// Hold every change for your yes
    #[arg(long)]
    ask: bool,

    /// Take the plan without asking. Nothing that is held is accepted
    #[arg(long)]
    yes: bool,

    /// Your words for the agent. What was rejected or given up is tried again
    #[arg(long, value_name = "TEXT", value_parser = values::hint, allow_hyphen_values = true)]
    hint: Option<String>,

    /// How the base is brought in; rebase is also your leave to push a rebase [default: by the repository's rules]
    #[arg(long, value_name = "STYLE")]
    update: Option<UpdateStyle>,

    /// Also heal this account's pull requests, such as dependabot's. It can be repeated
    #[arg(long, value_name = "LOGIN", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[serde(default)]
    author: Vec<String>,

    /// Follow CI after a push, and repair again until it is green
    #[arg(long)]
    #[serde(default)]
    wait: bool,

    /// Keep the record and held work on the remote too, as a CI runner must
    #[arg(long)]
    #[serde(default)]
    share: bool,

    /// Try again what was rejected or given up, and rerun gates that passed before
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

    // A parent cast sets this, to have its child do one stage only.
    #[arg(long, hide = true)]
    stage: Option<Stage>,

    // `heal.this` sets this, to have its child fast-forward the local branch after the push.
    #[arg(long, hide = true)]
    follow: bool,
}

impl Flags {
    pub(super) fn only(self, task: Task) -> Self {
        Self { tasks: vec![task], ..self }
    }

    pub(super) fn moving_local_branch(self) -> Self {
        Self { follow: true, ..self }
    }

    pub(super) fn waits(&self) -> bool {
        self.wait
    }

    /// A cast that repeats asks once, and not at all if nobody would see the question.
    pub(super) fn asks_about_the_plan(&self, cast: &Cast) -> bool {
        let is_due = cast.round().is_none_or(|round| round.is_first && !round.is_detached);
        cast.attended() && !self.yes && is_due
    }

    pub(super) fn into_options(self, cast: &Cast) -> Options {
        let configured = &cast.project().heal.tasks;
        Options {
            plan_only: self.plan_only,
            no_push: self.no_push,
            ask: self.ask,
            hint: self.hint,
            update: self.update,
            authors: self.author,
            share: self.share,
            // In every round, it would lift all bounds.
            retry: self.retry && cast.round().is_none_or(|round| round.is_first),
            bound: self.bound,
            tasks_were_chosen: !self.tasks.is_empty() || *configured != Task::DEFAULT,
            tasks: if self.tasks.is_empty() { configured.clone() } else { self.tasks },
            forge: self.forge,
            jobs: self.jobs,
            batch: self.batch,
            move_local_branch: self.follow,
            stage: self.stage,
        }
    }
}

/// The flags of the `heal.pr` that heals one of a parent's pull requests.
pub(super) fn for_child(options: &Options, number: PullNumber) -> Vec<String> {
    let mut flags = vec![
        format!("--number={}", number.0),
        format!("--bound={}", options.bound),
        format!("--batch={}", options.batch),
        format!("--no-push={}", options.no_push),
        format!("--retry={}", options.retry),
        format!("--follow={}", options.move_local_branch),
    ];
    if options.ask {
        flags.push("--ask=true".to_owned());
    }
    if options.share {
        flags.push("--share=true".to_owned());
    }
    flags.extend(options.hint.iter().map(|hint| format!("--hint={hint}")));
    flags.extend(options.authors.iter().map(|login| format!("--author={login}")));
    if options.tasks_were_chosen {
        flags.extend(options.tasks.iter().map(|task| format!("--tasks={task}")));
    }
    flags.extend(options.update.map(|style| format!("--update={style}")));
    flags.extend(options.forge.map(|forge| format!("--forge={forge}")));
    flags.extend(options.stage.map(|stage| format!("--stage={stage}")));
    flags
}
