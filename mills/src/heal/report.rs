//! The plan and the result of a heal.

use async_trait::async_trait;
use pacts::{
    budget::Spend,
    cast::Cast,
    failure::Failure,
    forge::PullNumber,
    heal::{
        HealOutcome, HealReport, Note, PullStatus, ReportRow, Reporting, Statuses, SurveyResult,
        WaitReason, Work,
    },
    queue::Route,
};

use super::{
    Heal, outcome, proof, quiet,
    record::inbox,
    status_comment, survey,
    wording::{self, tables},
};

#[async_trait]
impl Reporting for Heal {
    fn show_plan(&self, cast: &Cast, survey: &SurveyResult) {
        let planned =
            |plan| PullStatus { outcome: HealOutcome::Planned, ..survey::status_of(plan) };
        let mut pulls: Vec<_> = survey.plans.iter().map(planned).collect();
        pulls.sort_by_key(|pull| pull.number);
        let planned = Statuses { forge: survey.forge.clone(), pulls };
        cast.report(tables::plan(cast.project(), &planned, survey.truncated));
    }

    fn planned(&self, survey: SurveyResult) -> Statuses {
        let planned = survey.plans.iter().map(survey::status_of);
        Statuses { forge: survey.forge, pulls: planned.chain(survey.others).collect() }
    }

    async fn status_after(&self, cast: &Cast, work: Work) -> Statuses {
        let options = work.options.clone();
        let number = work.target().number();
        let statuses = update_inbox(cast, work).await;
        status_comment::update(cast, &options, number).await;
        statuses
    }

    fn report(&self, cast: &Cast, mut statuses: Statuses) -> HealReport {
        statuses.pulls.sort_by_key(|pull| pull.number);
        if let Route::Worker { name, .. } = cast.route() {
            for pull in &mut statuses.pulls {
                if pull.notes.iter().any(outcome::names_kept_work) {
                    pull.notes.push(Note::KeptOnWorker(name.clone()));
                    cast.work_kept();
                }
            }
        }
        quiet::remember(cast, &statuses);
        cast.report(tables::report(cast.project(), &statuses, cast.spend()));
        let mut report = as_json(&statuses.pulls, cast.spend());
        if cast.is_child() {
            report.statuses = Some(statuses.pulls);
        }
        report
    }

    fn report_pause(&self, cast: &Cast, work: Work, pause: &Failure) {
        // A child's parent reports the pause.
        if !cast.is_child() {
            self.report(cast, status_of(work.with(WaitReason::Paused(pause.clone()))));
        }
    }
}

/// Gives the status of `work`, and makes the inbox agree with it.
pub async fn update_inbox(cast: &Cast, work: Work) -> Statuses {
    let options = work.options.clone();
    let statuses = status_of(work);
    for status in &statuses.pulls {
        inbox::update(cast, &options, status).await;
    }
    statuses
}

pub fn status_of(work: Work) -> Statuses {
    let outcome = outcome::of_notes(&work.plan.notes);
    let status = PullStatus::of(&work.plan.target, outcome, work.plan.notes);
    let proof = proof::commands(&work.proofs);
    let status =
        PullStatus { tasks: work.tasks, summary: summary(&work.accounts), proof, ..status };
    Statuses { forge: work.forge, pulls: vec![status] }
}

/// The agent's accounts as one text.
pub fn summary(accounts: &[String]) -> String {
    let mut paragraphs: Vec<&str> = Vec::new();
    for account in accounts {
        if !account.is_empty() && !paragraphs.contains(&account.as_str()) {
            paragraphs.push(account);
        }
    }
    paragraphs.join("\n\n")
}

pub fn as_json(pulls: &[PullStatus], spend: Spend) -> HealReport {
    let rows = pulls.iter().map(|pull| ReportRow {
        folder: None,
        number: pull.number.unwrap_or(PullNumber(0)),
        branch: pull.branch.clone(),
        url: pull.url.clone(),
        tasks: pull.tasks.clone(),
        outcome: pull.outcome,
        note: wording::notes(&pull.notes),
        held: outcome::holds_in(&pull.notes),
        summary: pull.summary.clone(),
        proof: pull.proof.clone(),
        inbox: inbox::kind_of(pull),
    });
    HealReport {
        pulls: rows.collect(),
        agent_calls: spend.agent_calls,
        cost_usd: spend.cost,
        statuses: None,
    }
}
