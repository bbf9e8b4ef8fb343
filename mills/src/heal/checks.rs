//! What a pull request's checks say, and which of them are the branch's to repair.

use std::collections::BTreeMap;

use pacts::{
    forge::{Check, CheckState},
    heal::{Job, NOT_REPORTED, Obstacle, Outcome, STILL_RUNNING, names},
    project::{JobSettings, Project},
};

/// Checks that measure coverage unless the config says otherwise.
const COVERING: &str = "codecov/patch";

/// The checks that count on one head, by what they say.
#[derive(Default)]
pub struct Board<'a> {
    pub red: Vec<&'a Check>,
    pending: Vec<&'a Check>,
    cancelled: Vec<&'a Check>,
    need_person: Vec<&'a Check>,
    /// Red, but not among those that count.
    ignored: Vec<&'a Check>,
    /// Neither green nor red, and not among those that count.
    undecided: Vec<&'a Check>,
    silent: bool,
}

impl<'a> Board<'a> {
    pub fn read(checks: &'a [Check], project: &Project) -> Self {
        let latest = latest(checks);
        let any_required = latest.iter().any(|check| check.required);
        // A required check that only sums up its run fails, or is skipped, when another job does.
        let summed_up = |check: &Check| {
            let sums = |sum: &&Check| {
                let has_failed = !matches!(sum.state, CheckState::Passed | CheckState::Pending);
                sum.required && sum.run == check.run && has_failed
            };
            check.state == CheckState::Failed && check.run.is_some() && latest.iter().any(sums)
        };
        let counts = |check: &Check| match project.heal.jobs.is_empty() {
            true => !any_required || check.required || summed_up(check),
            false => settings(check, project).is_some(),
        };

        let silent = !latest.iter().any(|check| counts(check));
        let mut board = Self { silent, ..Self::default() };
        for &check in &latest {
            let gaps = is_covering(check, project) && has_gaps(&check.summary);
            match check.state {
                // With jobs configured, a required check outside them still bars the merge.
                CheckState::Failed if !counts(check) && check.required => {
                    board.need_person.push(check)
                }
                CheckState::Failed if !counts(check) => board.ignored.push(check),
                CheckState::Passed | CheckState::Skipped if !counts(check) => {}
                _ if !counts(check) && !check.required => board.undecided.push(check),
                CheckState::Failed => board.red.push(check),
                CheckState::Passed if gaps && !project.heal.jobs.is_empty() => {
                    board.red.push(check)
                }
                CheckState::Pending => board.pending.push(check),
                CheckState::Cancelled => board.cancelled.push(check),
                CheckState::NeedsPerson => board.need_person.push(check),
                CheckState::Passed | CheckState::Skipped => {}
            }
        }
        // The jobs that really failed come before the check that sums them up.
        board.red.sort_by_key(|check| check.required);
        board
    }

    /// What keeps the head from being green, apart from the red checks.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let list = |checks: &[&Check]| (!checks.is_empty()).then(|| names(checks.iter().copied()));
        let obstacles = [
            self.silent.then(|| Obstacle::waiting(NOT_REPORTED)),
            list(&self.pending).map(|names| Obstacle::waiting(format!("{STILL_RUNNING}{names}"))),
            list(&self.cancelled).map(|names| Obstacle::waiting(format!("cancelled: {names}"))),
            list(&self.need_person).map(|names| Obstacle::blocked(format!("needs you: {names}"))),
        ];
        let of_this_head = |obstacle: Obstacle| Obstacle {
            until_push: obstacle.outcome == Outcome::Waiting,
            ..obstacle
        };
        obstacles.into_iter().flatten().map(of_this_head).collect()
    }

    /// The note for a head with nothing in its way.
    pub fn all_clear(&self) -> String {
        let list = |checks: &[&Check]| names(checks.iter().copied());
        match (&self.ignored[..], &self.undecided[..]) {
            ([], []) => "CI is green".to_owned(),
            ([], undecided) => format!("unfinished, but not counted: {}", list(undecided)),
            (ignored, _) => format!("red, but not counted: {}", list(ignored)),
        }
    }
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

/// How `check` stands among another commit's checks. A workflow has another trigger on the base
/// than on a pull request, so the name alone decides where the source matches nothing.
pub fn state_on(check: &Check, others: &[Check]) -> Option<CheckState> {
    let named: Vec<_> =
        latest(others).into_iter().filter(|other| other.name == check.name).collect();
    match (named.iter().find(|other| other.source == check.source), named.split_first()) {
        (Some(same), _) => Some(same.state),
        (None, Some((first, rest))) => {
            rest.iter().all(|other| other.state == first.state).then_some(first.state)
        }
        (None, None) => None,
    }
}

/// The settings with the longest key that begins the check's name.
fn settings<'p>(check: &Check, project: &'p Project) -> Option<(&'p String, &'p JobSettings)> {
    let matching = project.heal.jobs.iter().filter(|(key, _)| check.name.starts_with(*key));
    matching.max_by_key(|(key, _)| key.len())
}

fn is_covering(check: &Check, project: &Project) -> bool {
    match settings(check, project) {
        Some((_, job)) => job.covering,
        None => project.heal.jobs.is_empty() && check.name.starts_with(COVERING),
    }
}

/// Codecov's title: `83.33% of diff hit (target 80%)`.
fn has_gaps(summary: &str) -> bool {
    let percent = summary
        .split_once("% of diff hit")
        .and_then(|(before, _)| before.rsplit(' ').next()?.parse::<f64>().ok());
    percent.is_some_and(|percent| percent < 100.0)
}

/// One job for each way of reproducing the red checks. Coverage comes last, since any other repair
/// changes what there is to cover.
pub fn jobs(red: &[&Check], project: &Project) -> Vec<Job> {
    let mut jobs = Vec::<Job>::new();
    for &check in red {
        let own = settings(check, project).map(|(_, job)| job.clone()).unwrap_or_default();
        let covering = is_covering(check, project);
        let fallback = |command: &Option<String>| command.clone().filter(|_| covering);
        let job = Job {
            gate: own.gate.or_else(|| fallback(&project.tasks.coverage)),
            fast: own.fast.or_else(|| fallback(&project.tasks.fast_coverage)),
            rerun: own.rerun,
            covering,
            ..Job::default()
        };
        let way = |job: &Job| (job.gate.clone(), job.fast.clone(), job.rerun, job.covering);
        match jobs.iter_mut().find(|known| way(known) == way(&job)) {
            Some(known) => known.checks.push(check.clone()),
            None => jobs.push(Job { checks: vec![check.clone()], ..job }),
        }
    }
    jobs.sort_by_key(|job| job.covering);
    jobs
}

#[cfg(test)]
mod tests {
    use CheckState::*;
    use pacts::forge::RunId;

    use super::*;

    fn check(name: &str, state: CheckState) -> Check {
        Check {
            name: name.into(),
            source: "ci".into(),
            state,
            required: false,
            sequence: 1,
            summary: String::new(),
            url: None,
            job: None,
            run: None,
        }
    }

    fn red(checks: &[Check], project: &Project) -> Vec<String> {
        Board::read(checks, project).red.iter().map(|check| check.name.clone()).collect()
    }

    fn notes(checks: &[Check]) -> Vec<String> {
        let obstacles = Board::read(checks, &Project::default()).obstacles();
        obstacles
            .into_iter()
            .map(|obstacle| format!("{}: {}", obstacle.outcome, obstacle.note))
            .collect()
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
        assert_eq!(
            notes(&checks),
            [
                "waiting: still running: Pending",
                "waiting: cancelled: Cancelled",
                "blocked: needs you: NeedsPerson"
            ]
        );
        assert_eq!(notes(&[]), ["waiting: no check that counts has reported yet"]);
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
    fn configured_jobs_decide_what_counts_and_the_longest_prefix_wins() {
        let gated = |gate: &str| JobSettings { gate: Some(gate.into()), ..JobSettings::default() };
        let project = with_jobs(&[("test", gated("all")), ("test-e2e", gated("e2e"))]);
        let checks = ["test (1)", "test (2)", "test-e2e", "docs"].map(|name| check(name, Failed));
        let jobs = jobs(&Board::read(&checks, &project).red, &project);
        let jobs: Vec<_> = jobs.iter().map(|job| (job.name(), job.gate.clone().unwrap())).collect();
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
        assert_eq!(state_on(&mine, &[pushed("push", Failed)]), Some(Failed));
        assert_eq!(state_on(&mine, &[pushed("push", Failed), pushed("ci", Passed)]), Some(Passed));
        assert_eq!(state_on(&mine, &[pushed("push", Failed), pushed("nightly", Passed)]), None);
    }
}
