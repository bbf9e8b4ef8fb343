//! What a commit's checks say, and which of them a heal is to repair.

use std::collections::BTreeMap;

use pacts::{
    forge::{Check, CheckState, Protection, Pull},
    heal::{AllClear, BlockReason, CheckNames, CiState, Job, JobSource, Note},
    project::{JobSettings, Project},
};

/// The check that measures coverage, unless the config says otherwise.
const COVERAGE_CHECK: &str = "codecov/patch";

/// The newest checks of one commit, sorted by what they mean for a heal.
#[derive(Default)]
pub struct CheckSummary<'a> {
    pub red: Vec<&'a Check>,
    pending: Vec<&'a Check>,
    cancelled: Vec<&'a Check>,
    need_person: Vec<&'a Check>,
    /// Red, but not among the checks that count.
    ignored: Vec<&'a Check>,
    /// Neither green nor red, and not among the checks that count.
    undecided: Vec<&'a Check>,
    any_counts: bool,
    protection: Protection,
}

impl<'a> CheckSummary<'a> {
    pub fn of(checks: &'a [Check], project: &Project) -> Self {
        Self::under(checks, Protection::default(), project)
    }

    pub fn of_pull(pull: &'a Pull, project: &Project) -> Self {
        Self::under(&pull.checks, pull.protection.clone(), project)
    }

    fn under(checks: &'a [Check], protection: Protection, project: &Project) -> Self {
        let latest = latest(checks);
        // A required check that has not reported may be waiting for any of the others.
        let all_count =
            !protection.missing_checks.is_empty() || latest.iter().all(|check| !check.required);
        let mut summary = Self { protection, ..Self::default() };
        for &check in &latest {
            let counts = counts(check, &latest, all_count, project);
            summary.any_counts |= counts;
            // Codecov passes at its target, but a job that the config names wants every line.
            let wants_more_tests = !project.heal.jobs.is_empty()
                && measures_coverage(check, project)
                && has_untested_lines(&check.summary);
            match check.state {
                // A required check bars the merge, even if the configured jobs leave it out.
                CheckState::Failed if !counts && check.required => summary.need_person.push(check),
                CheckState::Failed if !counts => summary.ignored.push(check),
                CheckState::Passed | CheckState::Skipped if !counts => {}
                _ if !counts && !check.required => summary.undecided.push(check),
                CheckState::Failed => summary.red.push(check),
                CheckState::Passed if wants_more_tests => summary.red.push(check),
                CheckState::Pending => summary.pending.push(check),
                CheckState::Cancelled => summary.cancelled.push(check),
                CheckState::NeedsPerson => summary.need_person.push(check),
                CheckState::Passed | CheckState::Skipped => {}
            }
        }
        // The jobs that really failed come before the required check that sums them up.
        summary.red.sort_by_key(|check| check.required);
        summary
    }

    /// What keeps the commit from being green, apart from the red checks.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        if !self.protection.missing_checks.is_empty() {
            let missing = CheckNames(self.protection.missing_checks.clone());
            notes.push(CiState::Expected(missing).into());
        } else if !self.any_counts {
            notes.push(CiState::NotReported.into());
        }
        notes.extend(names(&self.pending).map(CiState::Running).map(Note::from));
        notes.extend(names(&self.cancelled).map(CiState::Cancelled).map(Note::from));
        notes.extend(names(&self.need_person).map(BlockReason::ChecksNeedYou).map(Note::from));
        notes
    }

    /// Takes out the cancelled checks, if no other result will come that could start them again.
    pub fn take_stalled(&mut self) -> Vec<&'a Check> {
        if !self.red.is_empty() || !self.pending.is_empty() {
            return Vec::new();
        }
        std::mem::take(&mut self.cancelled)
    }

    /// The note for a commit with nothing in its way.
    pub fn all_clear(&self) -> AllClear {
        if !self.protection.unread.is_empty() {
            return AllClear::GreenAsFarAsRead(self.protection.unread.clone());
        }
        if let Some(names) = names(&self.ignored) {
            return AllClear::RedButNotCounted(names);
        }
        names(&self.undecided).map_or(AllClear::CiIsGreen, AllClear::UnfinishedButNotCounted)
    }
}

/// `None` if there are no checks.
pub fn names(checks: &[&Check]) -> Option<CheckNames> {
    if checks.is_empty() {
        return None;
    }
    Some(CheckNames::of(checks.iter().copied()))
}

/// The checks that count are the configured ones, else the required ones, else all.
fn counts(check: &Check, all: &[&Check], all_count: bool, project: &Project) -> bool {
    if !project.heal.jobs.is_empty() {
        return settings(check, project).is_some();
    }
    check.required || fails_a_required_check(check, all) || (all_count && !check.is_scheduled)
}

/// The checks that counted on an earlier head, and that have not reported on the present one.
pub fn not_reported_again(
    before: &[Check],
    now: &[Check],
    project: &Project,
) -> Option<CheckNames> {
    let all = latest(before);
    let mut expected = all.clone();
    expected.retain(|check| {
        counts(check, &all, true, project) && now.iter().all(|other| other.name != check.name)
    });
    names(&expected)
}

/// A required check that only sums up its run fails, or is skipped, when another job of that run fails.
fn fails_a_required_check(check: &Check, all: &[&Check]) -> bool {
    let sums_it_up = |other: &&Check| {
        let is_unmet = !matches!(other.state, CheckState::Passed | CheckState::Pending);
        other.required && other.run == check.run && is_unmet
    };
    check.state == CheckState::Failed && check.run.is_some() && all.iter().any(sums_it_up)
}

/// The newest run of each check.
fn latest(checks: &[Check]) -> Vec<&Check> {
    let mut latest = BTreeMap::<_, &Check>::new();
    for check in checks {
        let known = latest.entry((&check.name, &check.source)).or_insert(check);
        if check.sequence > known.sequence {
            *known = check;
        }
    }
    latest.into_values().collect()
}

pub fn failed(checks: &[Check]) -> Vec<&Check> {
    let mut failed = latest(checks);
    failed.retain(|check| check.state == CheckState::Failed);
    failed
}

/// How `check` stands among another commit's checks.
pub fn state_among(check: &Check, others: &[Check]) -> Option<CheckState> {
    let mut namesakes = latest(others);
    namesakes.retain(|other| other.name == check.name && !other.is_scheduled);
    if let Some(same) = namesakes.iter().find(|other| other.source == check.source) {
        return Some(same.state);
    }
    // A workflow has another trigger on the base than on a pull request, and so another source.
    // Then the name alone decides, if all the checks of that name agree.
    let state = namesakes.first()?.state;
    if namesakes.iter().any(|other| other.state != state) {
        return None;
    }
    Some(state)
}

/// The settings with the longest key that begins the check's name.
fn settings<'p>(check: &Check, project: &'p Project) -> Option<&'p JobSettings> {
    let matching = project.heal.jobs.iter().filter(|(key, _)| check.name.starts_with(*key));
    matching.max_by_key(|(key, _)| key.len()).map(|(_, settings)| settings)
}

fn measures_coverage(check: &Check, project: &Project) -> bool {
    match settings(check, project) {
        Some(job) => job.covering,
        None => project.heal.jobs.is_empty() && check.name.starts_with(COVERAGE_CHECK),
    }
}

/// Reads Codecov's title: `83.33% of diff hit (target 80%)`.
fn has_untested_lines(title: &str) -> bool {
    let Some((before, _)) = title.split_once("% of diff hit") else { return false };
    let percent = before.rsplit(' ').next().and_then(|number| number.parse::<f64>().ok());
    percent.is_some_and(|percent| percent < 100.0)
}

/// One job for each way of reproducing the red checks. Coverage comes last, since any other repair
/// changes what there is to cover.
pub fn jobs(red: &[&Check], project: &Project) -> Vec<Job> {
    let mut groups = Vec::<(JobSettings, Vec<Check>)>::new();
    for &check in red {
        let mut own = settings(check, project).cloned().unwrap_or_default();
        own.covering = measures_coverage(check, project);
        if own.covering {
            own.gate = own.gate.or_else(|| project.tasks.coverage.clone());
            own.fast = own.fast.or_else(|| project.tasks.fast_coverage.clone());
        }
        match groups.iter_mut().find(|(settings, _)| *settings == own) {
            Some((_, checks)) => checks.push(check.clone()),
            None => groups.push((own, vec![check.clone()])),
        }
    }
    groups.sort_by_key(|(settings, _)| settings.covering);
    let jobs = groups.into_iter().map(|(settings, checks)| Job {
        gate: settings.gate,
        fast: settings.fast,
        rerun: settings.rerun,
        measures_coverage: settings.covering,
        ..Job::new(JobSource::Ci(checks))
    });
    jobs.collect()
}

#[cfg(test)]
mod tests {
    use CheckState::*;
    use pacts::forge::RunId;

    use super::*;
    use crate::heal::{examples::check, wording};

    fn red(checks: &[Check], project: &Project) -> Vec<String> {
        CheckSummary::of(checks, project).red.iter().map(|check| check.name.clone()).collect()
    }

    fn notes(checks: &[Check]) -> Vec<Note> {
        CheckSummary::of(checks, &Project::default()).notes()
    }

    fn with_jobs(jobs: &[(&str, JobSettings)]) -> Project {
        let mut project = Project::default();
        project.heal.jobs = jobs.iter().map(|(key, job)| (key.to_string(), job.clone())).collect();
        project
    }

    #[test]
    fn a_newer_run_supersedes_only_within_its_workflow() {
        let project = Project::default();
        let again = Check { sequence: 2, ..check("test", Passed) };
        assert_eq!(red(&[again.clone(), check("test", Failed)], &project), [""; 0]);
        let other_workflow = Check { source: "nightly".into(), ..check("test", Failed) };
        assert_eq!(red(&[again, other_workflow], &project), ["test"]);
    }

    #[test]
    fn only_a_failure_is_red_and_only_a_pass_or_a_skip_is_clear() {
        let checks = [Passed, Skipped, Cancelled, Pending, NeedsPerson]
            .map(|state| check(&format!("{state:?}"), state));
        assert_eq!(red(&checks, &Project::default()), [""; 0]);
        let named = |name: &str| CheckNames(vec![name.to_owned()]);
        let expected = [
            CiState::Running(named("Pending")).into(),
            CiState::Cancelled(named("Cancelled")).into(),
            BlockReason::ChecksNeedYou(named("NeedsPerson")).into(),
        ];
        assert_eq!(notes(&checks), expected);
        assert_eq!(notes(&[]), [CiState::NotReported.into()]);
    }

    #[test]
    fn required_checks_count_and_one_that_sums_up_leads_to_the_job_that_failed() {
        let in_run = |run: &str, check| Check { run: Some(RunId::new(run)), ..check };
        let sum = |state| in_run("1", Check { required: true, ..check("all-green", state) });
        let others = [in_run("1", check("unit", Failed)), in_run("2", check("optional", Failed))];
        let with = |sum| [vec![sum], others.to_vec()].concat();
        assert_eq!(red(&with(sum(Failed)), &Project::default()), ["unit", "all-green"]);
        assert_eq!(red(&with(sum(Skipped)), &Project::default()), ["unit"]);
        assert_eq!(red(&with(sum(Passed)), &Project::default()), [""; 0]);
    }

    #[test]
    fn while_a_required_check_is_missing_every_other_counts() {
        let cla = Check { required: true, ..check("cla", Passed) };
        let protection = Protection { missing_checks: vec!["all-green".into()], ..<_>::default() };
        let checks = [cla, check("unit", Failed), check("e2e", Pending)];
        let summary = CheckSummary::under(&checks, protection, &Project::default());
        let named = |name: &str| CheckNames(vec![name.to_owned()]);
        assert_eq!(names(&summary.red), Some(named("unit")));
        let expected = [CiState::Expected(named("all-green")), CiState::Running(named("e2e"))];
        assert_eq!(summary.notes(), expected.map(Note::from));
    }

    #[test]
    fn a_scheduled_job_counts_only_if_the_config_names_it() {
        let checks = [Check { is_scheduled: true, ..check("heal 12", Failed) }];
        assert_eq!(red(&checks, &Project::default()), [""; 0]);
        assert_eq!(red(&checks, &with_jobs(&[("heal", JobSettings::default())])), ["heal 12"]);
    }

    #[test]
    fn configured_jobs_decide_what_counts_and_the_longest_prefix_wins() {
        let gated = |gate: &str| JobSettings { gate: Some(gate.into()), ..JobSettings::default() };
        let project = with_jobs(&[("test", gated("all")), ("test-e2e", gated("e2e"))]);
        let checks = ["test (1)", "test (2)", "test-e2e", "docs"].map(|name| check(name, Failed));
        let jobs = jobs(&CheckSummary::of(&checks, &project).red, &project);
        let jobs: Vec<_> =
            jobs.iter().map(|job| (wording::job(&job.name()), job.gate.clone().unwrap())).collect();
        let expected = [("test (1), test (2)", "all"), ("test-e2e", "e2e")];
        assert_eq!(jobs, expected.map(|(name, gate)| (name.to_owned(), gate.to_owned())));
    }

    #[test]
    fn a_covering_job_is_red_until_the_whole_diff_is_hit() {
        let project =
            with_jobs(&[("cov", JobSettings { covering: true, ..JobSettings::default() })]);
        let titled = |summary: &str| [Check { summary: summary.into(), ..check("cov", Passed) }];
        assert_eq!(red(&titled("83.33% of diff hit (target 80%)"), &project), ["cov"]);
        assert_eq!(red(&titled("100.00% of diff hit (target 80%)"), &project), [""; 0]);
    }

    #[test]
    fn a_check_is_found_on_the_base_under_another_trigger() {
        let pushed = |source: &str, state| Check { source: source.into(), ..check("test", state) };
        let mine = check("test", Failed);
        assert_eq!(state_among(&mine, &[pushed("push", Failed)]), Some(Failed));
        assert_eq!(
            state_among(&mine, &[pushed("push", Failed), pushed("ci", Passed)]),
            Some(Passed)
        );
        assert_eq!(state_among(&mine, &[pushed("push", Failed), pushed("nightly", Passed)]), None);
    }
}
