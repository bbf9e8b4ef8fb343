//! Gathers the steps of one job that can run here, and decides whether they make a check.

use pacts::{
    ci_jobs::{LocalCommand, PullFacts, WhyNot},
    text::headline,
};

use super::{
    machine_paths, overlap,
    placeholder::{self, Placeholder},
    purpose::Installs,
    script, shell,
    step::{self, Earlier, Env, Examined, Interpreter, Step},
    vocabulary::{self, CheckKind},
};
use crate::specs::CI_SHOWN_CHARS;

/// A secret with one of these in its name only raises a rate limit, or opens a cache or a report.
const OPTIONAL_SECRETS: &str = "buildpulse cachix codacy codecov coveralls datadog dd develocity gh \
    github gradle nx sccache sonar turbo";

pub struct KeptStep {
    pub step: Step,
    pub checks: Vec<(CheckKind, String)>,
    pub installs: Vec<Installs>,
    fails_on_purpose: bool,
}

impl KeptStep {
    fn has_sure_check(&self) -> bool {
        self.checks.iter().any(|(kind, _)| matches!(kind, CheckKind::Static | CheckKind::Test))
    }
}

/// What a job does on this machine.
pub struct Plan<'a> {
    pub pull: &'a PullFacts,
    pub file: &'a str,
    /// The variables of the whole job.
    pub env: Env,
    /// All steps share one shell, as on GitLab.
    pub has_one_shell: bool,
    /// The folder under the workspace into which CI checks the repository out.
    pub checkout_folder: Option<String>,
    /// The version of Python that the job asks for, which is empty if any will do.
    pub python: Option<String>,
    pub rust_toolchain: Option<String>,
    pub steps: Vec<KeptStep>,
    /// The job's purpose is to publish, so its builds are not checks.
    pub is_deployment: bool,
    /// The steps that are being added make files for this job, and are not its checks.
    pub is_replaying: bool,
    pub earlier: Earlier,
    /// What the job lacks here to run the project's code. It can still read that code.
    lacks_to_run: Option<WhyNot>,
    /// What keeps all further steps from running.
    lacks: Option<WhyNot>,
    left_out: Vec<WhyNot>,
}

impl<'a> Plan<'a> {
    pub fn new(pull: &'a PullFacts, file: &'a str, env: Env) -> Self {
        Self {
            pull,
            file,
            env,
            has_one_shell: false,
            checkout_folder: None,
            python: None,
            rust_toolchain: None,
            steps: Vec::new(),
            is_deployment: false,
            is_replaying: false,
            earlier: Earlier::default(),
            lacks_to_run: None,
            lacks: None,
            left_out: Vec::new(),
        }
    }

    pub fn leave_out(&mut self, why: WhyNot) {
        if !self.is_replaying && !self.left_out.contains(&why) {
            self.left_out.push(why);
        }
    }

    /// Of the later checks, only static ones are kept.
    pub fn keep_only_static_checks(&mut self, why: WhyNot) {
        self.lacks_to_run.get_or_insert(why);
    }

    pub fn leave_out_the_rest(&mut self, why: WhyNot) {
        self.lacks.get_or_insert(why);
    }

    /// Gives whether the step is kept.
    pub fn add(&mut self, mut step: Step) -> bool {
        if matches!(step.interpreter, Interpreter::Shell(_)) {
            step.script = machine_paths::redirected(&step.script);
        }
        step.directory = step.directory.as_deref().map(machine_paths::redirected);
        let examined = step::examine(&step, &self.env, self.file, self.earlier);
        if let Some(service) = &examined.starts_service {
            self.keep_only_static_checks(WhyNot::Service(service.clone()));
        }
        if examined.publishes {
            self.leave_out(WhyNot::Publishes);
            let is_sure = |(kind, _): &(CheckKind, String)| *kind != CheckKind::Unrecognised;
            if examined.checks.is_empty() || !examined.checks.iter().all(is_sure) {
                return false;
            }
        }
        if let Some(why) = examined.obstacle {
            self.leave_out(why);
            return false;
        }
        let only_fails = examined.fails_on_purpose && examined.checks.is_empty();
        if examined.is_useless || (step.is_doubtful && only_fails) {
            return false;
        }
        match self.runnable_script(&step, &examined) {
            Ok(script) => step.script = script,
            Err(why) => {
                if !examined.checks.is_empty() {
                    self.leave_out(why);
                }
                return false;
            }
        }
        let Examined { mut checks, installs, fails_on_purpose, .. } = examined;
        // Set-up that we do not know may need the runner. If it mattered, the check will say so.
        let is_needed = installs
            .iter()
            .any(|it| !matches!(it, Installs::Tool | Installs::Gem | Installs::Unknown));
        let steers = installs.is_empty() && (fails_on_purpose || self.has_one_shell);
        step.may_fail |= checks.is_empty() && !is_needed && !steers;
        if self.is_replaying {
            checks.clear();
        }
        self.earlier.made_uv_environment |=
            step.script.contains("uv venv") || step.script.contains("uv sync");
        self.steps.push(KeptStep { step, checks, installs, fails_on_purpose });
        true
    }

    fn runnable_script(&self, step: &Step, examined: &Examined) -> Result<String, WhyNot> {
        if let Some(why) = &self.lacks {
            return Err(why.clone());
        }
        let script = &examined.script;
        let runs_code = examined.checks.iter().any(|(kind, _)| *kind != CheckKind::Static);
        if runs_code && let Some(why) = &self.lacks_to_run {
            return Err(why.clone());
        }
        let inherited = self.env.iter().filter(|(name, _)| !step.env.contains_key(*name));
        let read =
            inherited.chain(&step.env).filter(|(name, _)| shell::reads_variable(script, name));
        let texts = [script].into_iter().chain(&step.directory).chain(read.map(|(_, value)| value));
        if let Some(why) = texts
            .filter_map(|text| placeholder::obstacle(text))
            .next()
            .or_else(|| needed_secret(&step.env))
        {
            return Err(why);
        }
        let expanded = match step.interpreter {
            Interpreter::Shell(_) => shell::with_variables(script),
            Interpreter::Other(_) => placeholder::is_settled(script).then(|| script.clone()),
        };
        expanded.ok_or_else(|| WhyNot::Expression(placeholder::readable(&headline(script, 40))))
    }

    /// Whether the job fails when the checks of this step do.
    fn counts(&self, index: usize) -> bool {
        let KeptStep { step, checks, .. } = &self.steps[index];
        let judges_it = |later: &KeptStep| {
            let names = step.results.as_deref().zip(later.step.condition.as_deref());
            later.fails_on_purpose && names.is_some_and(|(results, test)| test.contains(results))
        };
        !checks.is_empty()
            && (!self.is_deployment || self.steps[index].has_sure_check())
            && (!step.may_fail || self.steps[index..].iter().any(judges_it))
    }

    pub fn finish(mut self) -> Result<LocalCommand, WhyNot> {
        let counting: Vec<_> = (0..self.steps.len()).filter(|&index| self.counts(index)).collect();
        let Some(&last_check) = counting.last() else { return Err(self.main_obstacle()) };
        // A build that only leads up to a step that is left out would pass in its place.
        let has_sure_check = counting.iter().any(|&index| self.steps[index].has_sure_check());
        let lacks_own_step =
            self.left_out.iter().any(|why| !matches!(why, WhyNot::Action(_) | WhyNot::Publishes));
        if lacks_own_step && !has_sure_check {
            return Err(self.main_obstacle());
        }
        let last_verdict =
            self.steps.iter().rposition(|kept| kept.fails_on_purpose && kept.checks.is_empty());
        self.steps.truncate(last_check.max(last_verdict.unwrap_or_default()) + 1);

        let checks = counting.iter().flat_map(|&index| &self.steps[index].checks);
        let mut lines: Vec<String> = Vec::new();
        let mut known_checks = 0;
        for (kind, line) in checks {
            let line = placeholder::readable(line);
            if !lines.contains(&line) {
                known_checks += usize::from(*kind != CheckKind::Unrecognised);
                lines.push(line);
            }
        }
        let all_checks = lines.join(" && ");
        let script = script::render(&self, &all_checks);
        self.left_out.retain(|why| *why != WhyNot::Publishes);
        Ok(LocalCommand {
            script,
            plain_commands: overlap::commands_of_job(&self),
            shown: headline(&all_checks, CI_SHOWN_CHARS),
            has_several_checks: known_checks > 1,
            left_out: self.left_out,
        })
    }

    /// A step of the job's own says more than an action, which may only have been set-up.
    fn main_obstacle(self) -> WhyNot {
        if self.is_deployment {
            return WhyNot::Publishes;
        }
        let rank = |why: &WhyNot| match why {
            WhyNot::Publishes => 2,
            WhyNot::Action(_) => 1,
            _ => 0,
        };
        self.left_out.into_iter().min_by_key(rank).unwrap_or(WhyNot::ChecksNothing)
    }
}

/// The first secret among these variables that a program is unlikely to do without.
pub fn needed_secret(env: &Env) -> Option<WhyNot> {
    let mut placeholders = env.values().flat_map(|value| placeholder::find_all(value));
    placeholders.find_map(|(_, placeholder)| match placeholder {
        Placeholder::Secret(name) if !vocabulary::mentions(&name, OPTIONAL_SECRETS) => {
            Some(WhyNot::Secret(name))
        }
        _ => None,
    })
}
