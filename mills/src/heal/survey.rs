//! The survey: what each pull request needs, from one listing, one fetch and no checkout.

mod base;
pub(super) mod checks;
mod ci_commands;
pub(super) mod off_limits;
pub(super) mod posts;
mod pulls;
mod records;
mod repairs;
mod setup;
#[cfg(test)]
mod tests;
mod update;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{BranchHead, Forge, ForgeKind, Pulls},
    heal::{
        HealOutcome, Job, JobSource, Note, Options, Plan, PlannedTask, PullName, PullStatus,
        RepairTask, Reporting, Scope, SkipReason, Statuses, SurveyResult, Surveyed, Surveying,
        UpdateStyle, Work,
    },
    project::{Project, Task},
    queue::Route,
    scm::{Branch, Hook, Scm},
};

pub(crate) use self::base::{destination_of_base, fetch_base, target_of_base};
pub(super) use self::update::{may_merge, merge_on};
use super::{
    Heal, commit_rules, give_up,
    parent_work::MergedPulls,
    quiet,
    record::{self, Record, inbox},
    status_comment,
};
use crate::{claim::claim, land::hooks};

/// One survey, and the ports that it reads.
struct Surveyor<'a> {
    forge: &'a dyn Forge,
    merged: MergedPulls<'a>,
    scm: &'a dyn Scm,
    project: &'a Project,
    options: &'a Options,
    /// Somebody is at a terminal, and can decide about review threads.
    attended: bool,
    /// `--every` repeats the cast.
    repeats: bool,
    /// A worker heals for the author, who need not be the owner of the worker's token.
    is_on_worker: bool,
}

impl Surveyor<'_> {
    fn has_ci(&self) -> bool {
        self.forge.remote().is_some()
    }

    /// The pull requests of the user and of the named authors: all, or those from `branch`.
    async fn list(&self, branch: Option<&Branch>) -> Result<Pulls> {
        if !self.has_ci() && !self.options.authors.is_empty() {
            return Err(Failure::setup("local branches have no accounts for --author to name")
                .hint("leave --author out, or heal on a forge"));
        }
        let authors = named_authors(self.options, self.project);
        if authors.is_empty() {
            return self.forge.my_pulls(branch).await;
        }
        let (mut pulls, theirs) =
            tokio::try_join!(self.forge.my_pulls(branch), self.forge.pulls_by(&authors))?;
        let is_wanted = |other: &Branch| branch.is_none_or(|branch| branch == other);
        pulls.read.extend(theirs.read.into_iter().filter(|it| is_wanted(&it.branch)));
        pulls.unreadable.extend(theirs.unreadable.into_iter().filter(|it| is_wanted(&it.branch)));
        pulls.truncated |= theirs.truncated;
        Ok(pulls)
    }
}

/// The other accounts whose pull requests are healed. gh writes an app as `app/NAME`.
pub(super) fn named_authors(options: &Options, project: &Project) -> Vec<String> {
    let logins = options.authors.iter().chain(&project.heal.authors);
    let as_the_forge_writes_it = |login: &String| match login.strip_prefix("app/") {
        Some(app) => format!("{app}[bot]"),
        None => login.trim_start_matches('@').to_owned(),
    };
    logins.map(as_the_forge_writes_it).collect()
}

#[async_trait]
impl Surveying for Heal {
    async fn current_branch(&self, cast: &Cast) -> Result<Scope> {
        let branch = cast.services().scm().await?.current_branch().await?;
        branch.map(Scope::Branch).ok_or_else(|| {
            Failure::setup("no branch is checked out").hint("switch to one, or cast `heal.pr N`")
        })
    }

    async fn scope_of(
        &self,
        cast: &Cast,
        name: &PullName,
        forge: Option<ForgeKind>,
    ) -> Result<Scope> {
        let number = crate::pull_name::number_of(cast.services(), forge, name).await?;
        Ok(number.map_or(Scope::Base, Scope::One))
    }

    async fn fetch_base(&self, cast: &Cast, forge: Option<ForgeKind>) -> Result<BranchHead> {
        let forge = cast.services().forge(forge).await?;
        fetch_base(&*forge, &*cast.services().scm().await?, cast.project()).await
    }

    async fn survey(&self, cast: &Cast, scope: &Scope, options: &Options) -> Result<SurveyResult> {
        if let Some(Statuses { forge, pulls }) = quiet::unchanged(cast, scope, options).await? {
            let plans = Vec::new();
            return Ok(SurveyResult {
                forge,
                has_ci: true,
                plans,
                others: pulls,
                truncated: false,
            });
        }
        let survey = read(cast, scope, options).await?;
        if matches!(scope, Scope::One(_)) && is_empty(&survey) {
            return Err(not_open(&claimed_as(scope), &survey.forge));
        }
        if let Scope::Branch(branch) = scope
            && is_empty(&survey)
        {
            let message =
                format!("you have no open pull request from {branch} on {}", survey.forge);
            return Err(Failure::setup(message)
                .hint("open one, or switch to its branch; `heal.mine --plan-only` lists yours"));
        }
        if !survey.has_ci && *cast.route() == Route::Temporal {
            return Err(Failure::setup("workers cannot heal the local branches of this machine")
                .hint("leave --on out, or push the branches to a forge and open pull requests"));
        }
        // Where a plan is shown, the plan says this.
        if survey.truncated && (options.plan_only || survey.plans.is_empty()) {
            cast.say(format!("only the first {} pull requests were read", Pulls::LIMIT));
        }
        Ok(survey)
    }

    async fn check_setup(&self, cast: &Cast, plans: &[Plan], options: &Options) -> Result<()> {
        setup::check_config(cast, plans)?;
        // Each worker commits and pushes with its own credentials, and checks those itself.
        if *cast.route() == Route::Temporal || !plans.iter().any(may_commit) {
            return Ok(());
        }
        setup::check_git(&*cast.services().scm().await?, plans, options).await
    }

    async fn survey_one(&self, cast: &Cast, scope: &Scope, options: Options) -> Result<Surveyed> {
        if *cast.route() == Route::Temporal {
            return Err(Failure::setup("this ritual has nothing to hand to workers")
                .hint("leave --on out, or cast `heal.this` or `heal.mine`"));
        }
        if !cast.is_child()
            && let Some(statuses) = quiet::unchanged(cast, scope, &options).await?
        {
            return Ok(Surveyed::NoWork(statuses));
        }
        let subject = claimed_as(scope);
        // The claim comes first, or the survey could be of a head that another cast is replacing.
        let is_claimed = options.plan_only || claim(cast, options.forge, &subject).await?;

        let mut survey = read(cast, scope, &options).await?;
        if is_empty(&survey) && !cast.is_child() {
            return Err(not_open(&subject, &survey.forge));
        }
        if options.plan_only || survey.plans.is_empty() {
            return Ok(Surveyed::NoWork(self.planned(survey)));
        }
        let plan = survey.plans.remove(0);
        if !is_claimed {
            let pulls = vec![without_work(&plan, SkipReason::AnotherCastHasIt.into())];
            return Ok(Surveyed::NoWork(Statuses { forge: survey.forge, pulls }));
        }

        self.check_setup(cast, std::slice::from_ref(&plan), &options).await?;
        let work = begin_work(cast, options, survey.forge, plan).await?;
        Ok(Surveyed::NeedsWork(Box::new(work)))
    }
}

async fn begin_work(cast: &Cast, options: Options, forge: String, plan: Plan) -> Result<Work> {
    let scm = cast.services().scm().await?;
    let tree = scm.tree_of(plan.target.head()).await?;
    let mut work = Work { tasks: tasks_of(&plan), ..Work::new(options, forge, plan, tree) };
    if !may_commit(&work.plan) {
        return Ok(work);
    }
    commit_rules::read(cast, &mut work).await?;
    work.has_untried_hook = scm.hooks().await?.contains(&Hook::PreCommit);
    work.has_message_hook = !hooks::for_messages(cast).await?.is_empty();
    if !record::tries_again(&work.plan.record, &work.options) {
        for rejection in record::reverted_heals(&*scm, work.target()).await? {
            if !record::is_rejected(&work.plan.record, &rejection.commit) {
                work.plan.record.rejections.push(rejection);
            }
        }
    }
    // It is journaled, so that a resumed cast's `--retry` lifts no rejection that came later.
    let record = Record::of(cast, &work).await?;
    if work.options.hint.is_some() || record::tries_again(&work.plan.record, &work.options) {
        let begin = async { record.update(|record| record::begin_work(record, &work.options)) };
        cast.medium("record", "another try", (), begin).await?;
    }
    Ok(work)
}

/// The name under which a cast claims the pull request or the base.
pub(super) fn claimed_as(scope: &Scope) -> String {
    match scope {
        Scope::One(number) => format!("pull request {number}"),
        _ => "the base".to_owned(),
    }
}

pub(super) fn not_open(subject: &str, forge: &str) -> Failure {
    Failure::setup(format!("there is no open {subject} on {forge}"))
        .hint("`rituals cast heal.mine --plan-only` lists yours")
}

/// The survey as one journaled call, so that a resumed step goes on from the same plans.
pub(super) async fn read(cast: &Cast, scope: &Scope, options: &Options) -> Result<SurveyResult> {
    let forge = cast.services().forge(options.forge).await?;
    let scm = cast.services().scm().await?;
    let survey = Surveyor {
        forge: &*forge,
        merged: MergedPulls::on(&*forge),
        scm: &*scm,
        project: cast.project(),
        options,
        attended: cast.attended(),
        repeats: cast.round().is_some(),
        is_on_worker: matches!(cast.route(), Route::Worker { .. }),
    };
    let run = async {
        let mut result = match scope {
            Scope::Base => survey.of_base().await?,
            Scope::Mine => survey.of_pulls(survey.list(None).await?).await?,
            Scope::Branch(branch) => survey.of_pulls(survey.list(Some(branch)).await?).await?,
            Scope::One(number) => {
                let read = Vec::from_iter(forge.pull(*number).await?);
                survey.of_pulls(Pulls { read, ..Pulls::default() }).await?
            }
        };
        ci_commands::add(&*forge, &*scm, &mut result).await;
        records::consult(cast, options, &mut result).await?;
        give_up::skip_given_up_plans(cast, options, &mut result).await?;
        update_inbox(cast, scope, options, &result).await?;
        Ok(result)
    };
    cast.medium("survey", forge.name(), scope, run).await
}

/// A pull request with a plan gets its entry when that plan has been carried out.
async fn update_inbox(
    cast: &Cast,
    scope: &Scope,
    options: &Options,
    survey: &SurveyResult,
) -> Result<()> {
    for status in &survey.others {
        // The survey of a base can give the status of the pull request that repairs it.
        let is_in_scope = *scope != Scope::Base || status.number.is_none();
        if is_in_scope && inbox::update(cast, options, status).await {
            status_comment::update(cast, options, status.number).await;
        }
    }
    if *scope != Scope::Mine || survey.truncated {
        return Ok(());
    }
    let planned = survey.plans.iter().filter_map(|plan| plan.target.number());
    let open: Vec<_> = planned.chain(survey.others.iter().filter_map(|it| it.number)).collect();
    inbox::drop_closed(cast, options, &open).await
}

fn is_empty(survey: &SurveyResult) -> bool {
    survey.plans.is_empty() && survey.others.is_empty()
}

/// The tasks that a plan is known to need. On the local forge, `ci` is one only once the gate has
/// been seen to fail.
pub(super) fn tasks_of(plan: &Plan) -> Vec<Task> {
    let mut tasks = Vec::new();
    for repair in &plan.repairs {
        match repair {
            RepairTask::Merge(_) => tasks.push(Task::Merge),
            RepairTask::Job(job) if job.source == JobSource::LocalGate => {}
            RepairTask::Job(_) => tasks.push(Task::Ci),
        }
    }
    tasks.dedup();
    tasks.extend(plan.posts.iter().map(|post| post.task()));
    tasks
}

pub(super) fn may_commit(plan: &Plan) -> bool {
    plan.repairs.iter().any(|task| !task.job().is_some_and(Job::was_cancelled))
        || plan.posts.iter().any(|post| post.task() == Task::Answer)
}

/// The status of a plan that has not been carried out.
pub(super) fn status_of(plan: &Plan) -> PullStatus {
    let tasks = tasks_of(plan);
    let mut planned: Vec<_> = plan.repairs.iter().map(|task| planned_task(plan, task)).collect();
    planned.extend(plan.posts.iter().copied().map(PlannedTask::Post));
    // The gate runs on whatever the other tasks make, so it is named only where it is alone.
    if !tasks.is_empty() {
        planned.retain(|task| *task != PlannedTask::RunGate);
    }
    if let Some(kept) = plan.record.kept.as_ref().and_then(records::kept_work)
        && may_commit(plan)
    {
        planned.insert(0, PlannedTask::UseKeptWork(kept));
    }
    let notes = planned.into_iter().map(Note::from).chain(plan.notes.clone()).collect();
    let outcome = if tasks.is_empty() { HealOutcome::Waiting } else { HealOutcome::Planned };
    PullStatus { tasks, ..PullStatus::of(&plan.target, outcome, notes) }
}

fn planned_task(plan: &Plan, task: &RepairTask) -> PlannedTask {
    match task {
        RepairTask::Merge(reason) if plan.update.style == UpdateStyle::Rebase => {
            PlannedTask::Rebase(reason.clone())
        }
        RepairTask::Merge(reason) => PlannedTask::Merge(reason.clone()),
        RepairTask::Job(job) if job.source == JobSource::LocalGate => PlannedTask::RunGate,
        RepairTask::Job(job) if job.was_cancelled() => PlannedTask::Rerun(job.name()),
        RepairTask::Job(job) if job.rerun => PlannedTask::RerunOrRepair(job.name()),
        RepairTask::Job(job) if job.measures_coverage => PlannedTask::AddTests(job.name()),
        RepairTask::Job(job) => PlannedTask::Repair(job.name()),
    }
}

/// How a pull request stands whose plan is not carried out, for the reason in `note`.
pub(super) fn without_work(plan: &Plan, note: Note) -> PullStatus {
    let status = PullStatus::of(&plan.target, super::outcome::of_note(&note), vec![note]);
    PullStatus { tasks: tasks_of(plan), ..status }
}
