//! `--wait`: follow CI after the pushes, and heal again what it finds red.

#[cfg(test)]
mod tests;

use std::time::Duration;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    forge::Forge,
    heal::{
        Accomplishment, AfterStage, AwaitedPull, BlockReason, CheckNames, CiState, CiWait,
        HealOutcome, HealReport, Note, Options, Plan, PullStatus, Schedule, Scope, SkipReason,
        Stage, Statuses, SurveyResult, WaitReason, WaitState, Waiting,
    },
    scm::CommitId,
};
use tracing::debug;

use super::{Heal, outcome, schedule::stacks, survey};

const FIRST_INTERVAL: Duration = Duration::from_secs(3);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2 * 60);
/// How long one head is waited for.
const CI_TIMEOUT: Duration = Duration::from_secs(3 * 60 * 60);
/// How long one head is waited for while none of its checks is running.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Over hours a network drops now and then, so this many failed polls in a row are put up with.
const FAILED_POLLS: u32 = 8;

pub fn begin(schedule: Schedule) -> CiWait {
    let Schedule { mut options, plans, statuses, scope, .. } = schedule;
    options.tasks.retain(|task| task.is_repair());
    let pulls = statuses.pulls.into_iter().map(|status| {
        let plan = plans.iter().find(|plan| plan.target.number() == status.number);
        let mut pull = AwaitedPull {
            status: status.clone(),
            lasting: Vec::new(),
            state: WaitState::Finished,
            healed_heads: Vec::new(),
            waited: Duration::ZERO,
            idle: Duration::ZERO,
        };
        // A plan that only posts has made no attempt at a repair.
        if let Some(plan) = plan
            && !plan.repairs.is_empty()
        {
            pull.healed_heads.push(plan.target.head().clone());
        }
        take_heal_result(&mut pull, status);
        pull
    });
    CiWait {
        pulls: pulls.collect(),
        options: Options { stage: Some(Stage::Repairs), tasks_were_chosen: true, ..options },
        scope,
        forge: statuses.forge,
        interval: FIRST_INTERVAL,
        failed_polls: 0,
    }
}

#[async_trait]
impl Waiting for Heal {
    fn is_waiting(&self, wait: &CiWait) -> bool {
        wait.pulls.iter().any(is_open)
    }

    async fn poll_ci(&self, cast: &Cast, wait: &mut CiWait) -> Result<Vec<Vec<Plan>>> {
        cast.sleep(wait.interval).await?;
        let mut due = Vec::new();
        match read_forge(cast, wait).await {
            Ok(survey) => {
                wait.failed_polls = 0;
                due = take_survey(wait, survey);
            }
            Err(failure) if !failure.is_interruption() && wait.failed_polls < FAILED_POLLS => {
                cast.say(format!("the forge will be asked again: {failure}"));
                wait.failed_polls += 1;
            }
            Err(failure) => return Err(failure),
        }
        wait.interval =
            if due.is_empty() { LONGEST_INTERVAL.min(wait.interval * 2) } else { FIRST_INTERVAL };
        Ok(stacks(due))
    }

    fn add_healed(&self, wait: &mut CiWait, results: Vec<PullStatus>) {
        for status in results {
            if let Some(pull) = wait.pulls.iter_mut().find(|it| it.status.number == status.number) {
                take_heal_result(pull, status);
            }
        }
    }

    fn statuses_so_far(&self, wait: &CiWait) -> Statuses {
        Statuses { forge: wait.forge.clone(), pulls: wait.pulls.iter().map(status_of).collect() }
    }

    async fn after_base(
        &self,
        cast: &Cast,
        options: Options,
        base: HealReport,
    ) -> Result<AfterStage> {
        let forge = cast.services().forge(options.forge).await?.name();
        let mut statuses = Statuses { forge, pulls: base.statuses.unwrap_or_default() };
        let is_opened =
            |it: &&mut PullStatus| it.notes.contains(&Accomplishment::OpenedPull.into());
        let Some(PullStatus { number: Some(number), notes, .. }) =
            statuses.pulls.iter_mut().find(is_opened)
        else {
            return Ok(AfterStage::Report(statuses));
        };
        notes.push(CiState::NotReported.into());
        let scope = Scope::One(*number);
        let schedule = Schedule { options, plans: Vec::new(), statuses, wait: true, scope };
        Ok(AfterStage::AwaitCi(begin(schedule)))
    }
}

fn is_open(pull: &AwaitedPull) -> bool {
    pull.state != WaitState::Finished
}

/// The pushes are looked for before the survey, so that the survey is of the pushed heads.
async fn read_forge(cast: &Cast, wait: &mut CiWait) -> Result<SurveyResult> {
    let forge = cast.services().forge(wait.options.forge).await?;
    for pull in wait.pulls.iter_mut().filter(|pull| pull.state == WaitState::JustPushed) {
        let Some(number) = pull.status.number else { continue };
        let read = async { Ok(forge.pull(number).await?.map(|pull| pull.head)) };
        let head: Option<CommitId> = cast.medium("head", number.to_string(), number, read).await?;
        if !head.is_some_and(|head| was_pushed_over(pull, &head)) {
            pull.state = WaitState::AwaitingCi;
        }
    }
    let mut survey = survey::read(cast, &wait.scope, &wait.options).await?;
    for status in survey.others.iter_mut().filter(|it| it.outcome == HealOutcome::Healthy) {
        let Some(pull) = wait.pulls.iter().find(|it| it.status.number == status.number) else {
            continue;
        };
        // Some checks run only once for a pull request, so they are not waited for to the end.
        let is_patient = is_open(pull) && pull.idle + LONGEST_INTERVAL < IDLE_TIMEOUT;
        if is_patient && let Some(names) = expected_checks(cast, &*forge, pull).await? {
            status.outcome = HealOutcome::Waiting;
            status.notes = vec![CiState::Expected(names).into()];
        }
    }
    Ok(survey)
}

/// The checks that ran before the last push, and have not reported since.
async fn expected_checks(
    cast: &Cast,
    forge: &dyn Forge,
    pull: &AwaitedPull,
) -> Result<Option<CheckNames>> {
    let heads = pull.lasting.iter().rev().find_map(|note| match note {
        Note::Did(Accomplishment::Pushed { from, commit, .. }) => {
            Some([from.clone(), commit.clone()])
        }
        _ => None,
    });
    let Some(heads) = heads else { return Ok(None) };
    let read = async {
        let mut checks = forge.checks(&heads).await?;
        let [before, now] = heads.each_ref().map(|head| checks.remove(head).unwrap_or_default());
        Ok(survey::checks::not_reported_again(&before, &now, cast.project()))
    };
    cast.medium("checks", heads[1].short(), &heads, read).await
}

fn was_pushed_over(pull: &AwaitedPull, head: &CommitId) -> bool {
    let replaces_it = |note: &Note| matches!(note, Note::Did(Accomplishment::Pushed { from, .. }) if from == head);
    pull.lasting.iter().any(replaces_it)
}

/// Takes in how a heal of the pull request has ended.
fn take_heal_result(pull: &mut AwaitedPull, result: PullStatus) {
    let may_turn_green = matches!(result.outcome, HealOutcome::Healed | HealOutcome::Waiting);
    pull.state = if may_turn_green && result.notes.iter().any(outcome::tells_of_a_push) {
        WaitState::JustPushed
    } else if may_turn_green && result.notes.iter().any(outcome::tells_of_a_rerun) {
        // If the job fails again on the same head, a heal has more to try.
        WaitState::AwaitingCi
    } else if may_turn_green && result.notes.iter().any(outcome::awaits_ci) {
        WaitState::NotPushed
    } else {
        WaitState::Finished
    };
    pull.waited = Duration::ZERO;
    pull.idle = Duration::ZERO;
    set_status(pull, result);
    if !is_open(pull) {
        return;
    }

    let is_lasting = |note: &mut Note| !outcome::awaits_ci(note);
    for mut note in pull.status.notes.extract_if(.., is_lasting) {
        if let Note::Did(Accomplishment::Pushed { awaits_ci, .. }) = &mut note {
            *awaits_ci = false;
        }
        pull.lasting.push(note);
    }
    pull.status.outcome = HealOutcome::Waiting;
}

/// Takes in how the pull requests stand now, and gives the plans of those to heal again.
fn take_survey(wait: &mut CiWait, survey: SurveyResult) -> Vec<Plan> {
    let mut due = Vec::new();
    for pull in wait.pulls.iter_mut().filter(|pull| is_open(pull)) {
        let number = pull.status.number;
        let plan = survey.plans.iter().find(|plan| plan.target.number() == number);
        let status = survey.others.iter().find(|status| status.number == number);
        match (plan, status) {
            _ if pull.state == WaitState::JustPushed => {}
            (Some(plan), _) => {
                if take_plan(pull, plan, wait.options.bound) {
                    due.push(number);
                    continue;
                }
            }
            (None, Some(status)) => {
                let awaits_ci = status.outcome == HealOutcome::Waiting
                    && status.notes.iter().any(outcome::awaits_ci);
                pull.state = if awaits_ci { WaitState::AwaitingCi } else { WaitState::Finished };
                set_status(pull, status.clone());
            }
            (None, None) => finish(pull, SkipReason::NoLongerOpen.into()),
        }
        if is_open(pull) {
            add_waiting_time(pull, wait.interval);
        }
        debug!(branch = pull.status.branch.as_str(), state = ?pull.state, "polled CI");
    }
    survey.plans.into_iter().filter(|plan| due.contains(&plan.target.number())).collect()
}

/// The pull request needs work again. Says whether it is to get another heal.
fn take_plan(pull: &mut AwaitedPull, plan: &Plan, bound: u32) -> bool {
    let head = plan.target.head();
    if pull.state == WaitState::NotPushed && pull.healed_heads.last() == Some(head) {
        pull.state = WaitState::Finished;
        return false;
    }
    set_status(pull, survey::status_of(plan));
    let rounds = pull.healed_heads.len();
    if rounds >= bound as usize {
        finish(pull, BlockReason::StillRedAfter { rounds }.into());
        return false;
    }
    pull.healed_heads.push(head.clone());
    true
}

/// Replaces the status, but keeps the tasks that the pull request has needed so far.
fn set_status(pull: &mut AwaitedPull, status: PullStatus) {
    let earlier = std::mem::replace(&mut pull.status, status);
    pull.status.tasks.extend(earlier.tasks);
    pull.status.tasks.sort_unstable();
    pull.status.tasks.dedup();
    // A survey knows nothing of what this cast has done.
    if pull.status.proof.is_empty() {
        pull.status.proof = earlier.proof;
    }
    if pull.status.summary.is_empty() {
        pull.status.summary = earlier.summary;
    }
}

fn finish(pull: &mut AwaitedPull, why: Note) {
    pull.state = WaitState::Finished;
    pull.status.outcome = outcome::of_note(&why);
    pull.status.notes.push(why);
}

fn add_waiting_time(pull: &mut AwaitedPull, time: Duration) {
    let is_running =
        |note: &Note| matches!(note, Note::Ci(CiState::Running(_) | CiState::BaseIsRunning(_)));
    pull.waited += time;
    if pull.status.notes.iter().any(is_running) {
        pull.idle = Duration::ZERO;
    } else {
        pull.idle += time;
    }
    if pull.waited > CI_TIMEOUT || pull.idle > IDLE_TIMEOUT {
        finish(pull, WaitReason::CiTookTooLong.into());
    }
}

fn status_of(pull: &AwaitedPull) -> PullStatus {
    // Once CI is green, the outcome is what this cast's own work makes it.
    let outcome = match pull.status.outcome {
        HealOutcome::Healthy => outcome::of_notes(&pull.lasting),
        outcome => outcome,
    };
    let notes = [pull.lasting.clone(), pull.status.notes.clone()].concat();
    PullStatus { outcome, notes, ..pull.status.clone() }
}
