//! Several pull requests: survey them, agree on the plan, and cast a child for each.

use pacts::{
    cast::Cast,
    failure::Failure,
    forge::Pull,
    heal::{AfterStage, CiWait, Options, Plan, PullName, PullStatus, Schedule, Scope},
    ritual::Ritual,
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

use super::{
    HealMain, HealPr,
    flags::{self, Flags},
    projects::SummonProjects,
    pull::Conclude,
};

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) enum Whose {
    Mine,
    ThisBranch,
    AllProjects,
    /// Only with `--wait`, which heals it in a child cast each time that it is red.
    Named(PullName),
}

/// Surveys the pull requests, and shows the plan.
#[derive(Serialize, Deserialize)]
pub struct Muster {
    pub(super) whose: Whose,
    pub(super) flags: Flags,
    pub(super) wait: bool,
}

impl Muster {
    pub(super) fn new(whose: Whose, flags: Flags) -> Self {
        Self { whose, wait: flags.waits(), flags }
    }

    pub(super) fn this_branch(flags: Flags) -> Self {
        Self::new(Whose::ThisBranch, flags.moving_local_branch())
    }
}

impl Step for Muster {
    type Exits = (Confirm, Summon, Conclude, SummonForBase, SummonProjects);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let heal = cast.services().heal();
        let asks = self.flags.asks_about_the_plan(cast);
        let options = self.flags.into_options(cast);
        let scope = match &self.whose {
            Whose::Mine => Scope::Mine,
            Whose::ThisBranch => heal.current_branch(cast).await?,
            Whose::AllProjects => return next(SummonProjects { asks: asks && !options.plan_only }),
            Whose::Named(PullName::Base) => return next(SummonForBase(options)),
            Whose::Named(name) => heal.scope_of(cast, name, options.forge).await?,
        };
        let survey = heal.survey(cast, &scope, &options).await?;
        let has_work = !survey.plans.is_empty();
        if options.plan_only || !(has_work || self.wait) {
            return next(Conclude(heal.planned(survey)));
        }
        if has_work {
            heal.check_setup(cast, &survey.plans, &options).await?;
            heal.show_plan(cast, &survey);
        }
        let schedule = Schedule { scope, ..heal.schedule(options, survey, self.wait) };
        if has_work && asks && self.whose == Whose::Mine {
            return next(Confirm(schedule));
        }
        next(Summon(schedule))
    }
}

/// Lets the user leave pull requests out of the plan.
#[derive(Serialize, Deserialize)]
pub struct Confirm(pub Schedule);

impl Step for Confirm {
    type Exits = (Confirm, Summon);
    const MAX_VISITS: Option<u32> = Some(5);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        match cast.services().heal().confirm(cast, &self.0).await? {
            Some(schedule) => next(Summon(schedule)),
            None => next(self),
        }
    }
}

/// Casts a child for each pull request that has work in the present stage.
#[derive(Serialize, Deserialize)]
pub struct Summon(pub Schedule);

impl Step for Summon {
    type Exits = (Summon, AwaitCi, Conclude);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut schedule) = self;
        let heal = cast.services().heal();
        let (results, pause) = cast_children(cast, &schedule.options, heal.groups(&schedule)).await;
        heal.add_results(&mut schedule, results);
        if let Some(pause) = pause {
            heal.report(cast, schedule.statuses);
            return Err(pause);
        }
        match heal.after_stage(schedule) {
            AfterStage::Stage(schedule) => next(Summon(schedule)),
            AfterStage::AwaitCi(wait) => next(AwaitCi(wait)),
            AfterStage::Report(statuses) => next(Conclude(statuses)),
        }
    }
}

/// `heal.main --wait`: repairs the base in a child cast, and then follows the repair's CI.
#[derive(Serialize, Deserialize)]
pub struct SummonForBase(pub Options);

impl Step for SummonForBase {
    type Exits = (Summon, AwaitCi, Conclude);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let child = cast.child(HealMain::NAME).flags(cast.flags()).flags(["--wait=false"]);
        match cast.services().heal().after_base(cast, self.0, child.output().await?).await? {
            AfterStage::Stage(schedule) => next(Summon(schedule)),
            AfterStage::AwaitCi(wait) => next(AwaitCi(wait)),
            AfterStage::Report(statuses) => next(Conclude(statuses)),
        }
    }
}

/// `--wait`: one poll of CI, and another heal for each pull request that it finds red.
#[derive(Serialize, Deserialize)]
pub struct AwaitCi(pub CiWait);

impl Step for AwaitCi {
    type Exits = (AwaitCi, Conclude);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut wait) = self;
        let heal = cast.services().heal();
        if !heal.is_waiting(&wait) {
            return next(Conclude(heal.statuses_so_far(&wait)));
        }
        let failure = match heal.poll_ci(cast, &mut wait).await {
            Ok(groups) => {
                let (results, pause) = cast_children(cast, &wait.options, groups).await;
                heal.add_healed(&mut wait, results);
                pause
            }
            Err(failure) => Some(failure),
        };
        if let Some(failure) = failure {
            heal.report(cast, heal.statuses_so_far(&wait));
            return Err(failure);
        }
        next(AwaitCi(wait))
    }
}

/// Gives how each pull request stands, and the first interruption of a child, if there was one.
async fn cast_children(
    cast: &Cast,
    options: &Options,
    groups: Vec<Vec<Plan>>,
) -> (Vec<PullStatus>, Option<Failure>) {
    let child =
        |pull: &Pull| cast.child(HealPr::NAME).flags(flags::for_child(options, pull.number));
    cast.services().heal().heal_groups(cast, options, groups, &child).await
}
