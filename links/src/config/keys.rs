//! The one table of config keys: who may set each, what it sets, and where `doctor` finds its value.

mod setters;

use pacts::{
    agent::{AgentJob, AgentKind, Effort},
    failure::{Failure, Result},
    heal::{FixBranch, UpdateStyle},
    project::{AgentLimit, MergeWhen, Models, WorkerTimeout},
    scm::Branch,
};

use self::{
    Stored::{BranchPattern, Duration, Nothing, Table, Value},
    setters::{
        api_url, commit_message, forge, hosts, ignore_daemon_key, keep, modules, paths, ports,
        push_anyway, retire, set, set_limit, set_paths, tasks,
    },
};
use super::{
    defaults,
    document::{Entry, Owner},
    draft::Draft,
    jobs, roster, settings, skill,
};

type Setter = fn(&mut Draft, &Entry) -> Result<()>;

pub(super) struct Key {
    pub name: &'static str,
    pub stored: Stored,
    pub set: Setter,
}

/// Where a key's value is, as a JSON pointer into a serialised `Project`.
#[derive(Clone, Copy)]
pub(super) enum Stored {
    /// The key is ignored, or is another spelling of a current key.
    Nothing,
    Value(&'static str),
    /// Written as text, and stored in seconds and nanoseconds.
    Duration(&'static str),
    /// Written as text, and stored as the parts around `{sha}`.
    BranchPattern(&'static str),
    /// Each entry of the table is a setting.
    Table(&'static str),
}

const fn key(name: &'static str, stored: Stored, set: Setter) -> Key {
    Key { name, stored, set }
}

/// Tables that name a program, loosen the sandbox or say where a token goes.
const USERS_TABLES: [&str; 6] = ["agent", "forge", "notify", "sandbox", "workers", "projects"];

/// These are applied first, so that the key that replaced one wins.
const RETIRED: &[Key] = &[
    key("cabinet.agent.model", Nothing, |draft, entry| {
        draft.project.agent.models = Models::all(&entry.word()?);
        retire(draft, entry, "it is read as every model of [cabinet.agent.models]")
    }),
    key("cabinet.agent.may_run", Nothing, |draft, entry| {
        retire(draft, entry, "it is ignored; see `may_not_run`")
    }),
    key("cabinet.labels.marker", Nothing, |draft, entry| retire(draft, entry, "it is ignored")),
    key("cabinet.ci.gate_checks", Nothing, |draft, entry| {
        jobs::replace_kind(&mut draft.project.heal.jobs, entry.texts()?, false);
        retire(draft, entry, "it is read as jobs of [cabinet.ci.jobs]")
    }),
    key("cabinet.ci.cover_checks", Nothing, |draft, entry| {
        retire(draft, entry, "it is ignored; set `covering = true` on a job of [cabinet.ci.jobs]")
    }),
    key("cabinet.ci.patch_check", Nothing, |draft, entry| {
        jobs::replace_kind(&mut draft.project.heal.jobs, vec![entry.text()?], true);
        retire(draft, entry, "it is read as a covering job of [cabinet.ci.jobs]")
    }),
];

pub(super) const CURRENT: &[Key] = &[
    key("cabinet.forge", Value("/forge/kind"), forge),
    key("cabinet.base", Value("/forge/base"), |draft, entry| {
        set(&mut draft.project.forge.base, Branch::new(entry.word()?))
    }),
    key("cabinet.main_fix_branch", BranchPattern("/heal/fix_branch"), |draft, entry| {
        match FixBranch::new(&entry.word()?) {
            Some(pattern) => set(&mut draft.project.heal.fix_branch, pattern),
            None => Err(entry.must_be("a branch name with one `{sha}` in it")),
        }
    }),
    key("cabinet.remote", Value("/forge/remote"), |draft, entry| {
        set(&mut draft.project.forge.remote, entry.word()?)
    }),
    key("cabinet.gate", Value("/tasks/gate"), |draft, entry| {
        set(&mut draft.project.tasks.gate, entry.text()?)
    }),
    key("cabinet.coverage", Value("/tasks/coverage"), |draft, entry| {
        set(&mut draft.project.tasks.coverage, entry.text()?)
    }),
    key("cabinet.fast_coverage", Value("/tasks/fast_coverage"), |draft, entry| {
        set(&mut draft.project.tasks.fast_coverage, entry.text()?)
    }),
    key("cabinet.sign_commits", Value("/heal/sign_commits"), |draft, entry| {
        set(&mut draft.project.heal.sign_commits, entry.boolean()?)
    }),
    key("cabinet.labels.wait", Value("/heal/wait_label"), |draft, entry| {
        set(&mut draft.project.heal.wait_label, entry.text()?)
    }),
    key("cabinet.ci.jobs", Table("/heal/jobs"), |draft, entry| {
        set(&mut draft.project.heal.jobs, jobs::read(entry)?)
    }),
    key("cabinet.agent.effort", Value("/agent/effort"), |draft, entry| {
        set(&mut draft.project.agent.effort, entry.choice(EFFORTS)?)
    }),
    key("cabinet.agent.max_turns", Value("/agent/max_turns"), |draft, entry| {
        set(
            &mut draft.project.agent.max_turns,
            Some(entry.integer_from(0)?).filter(|&turns| turns > 0),
        )
    }),
    key("cabinet.agent.may_not_run", Value("/agent/may_not_run"), |draft, entry| {
        set(&mut draft.project.agent.may_not_run, entry.texts()?)
    }),
    key("cabinet.agent.models.fix", Value("/agent/models/fix"), |draft, entry| {
        set(&mut draft.project.agent.models.fix, entry.word()?)
    }),
    key("cabinet.agent.models.escalated", Value("/agent/models/escalated"), |draft, entry| {
        set(&mut draft.project.agent.models.escalated, entry.word()?)
    }),
    key("cabinet.agent.models.plan", Value("/agent/models/plan"), |draft, entry| {
        set(&mut draft.project.agent.models.plan, entry.word()?)
    }),
    key("cabinet.agent.models.review", Value("/agent/models/review"), |draft, entry| {
        set(&mut draft.project.agent.models.review, entry.word()?)
    }),
    key("cabinet.agent.models.doc", Value("/agent/models/doc"), |draft, entry| {
        set(&mut draft.project.agent.models.doc, entry.word()?)
    }),
    key("cabinet.review_skill", Value("/talk/review_skill"), |draft, entry| {
        let skill = skill::read(draft, entry)?;
        set(&mut draft.project.talk.review_skill, skill)
    }),
    key("cabinet.smoke_skill", Value("/talk/guide_skill"), |draft, entry| {
        let skill = skill::read(draft, entry)?;
        set(&mut draft.project.talk.guide_skill, skill)
    }),
    key("cabinet.identify_skill", Value("/identify_skill"), |draft, entry| {
        let skill = skill::read(draft, entry)?;
        set(&mut draft.project.identify_skill, skill)
    }),
    key("cabinet.review_title", Value("/talk/review_title"), |draft, entry| {
        set(&mut draft.project.talk.review_title, entry.text()?)
    }),
    key("cabinet.bots", Value("/talk/bots"), |draft, entry| {
        set(&mut draft.project.talk.bots, entry.texts()?)
    }),
    key("cabinet.approve_replies", Value("/talk/approve_replies"), |draft, entry| {
        set(&mut draft.project.talk.approve_replies, entry.boolean()?)
    }),
    key("cabinet.labels.reviewed", Value("/talk/reviewed_label"), |draft, entry| {
        set(&mut draft.project.talk.reviewed_label, entry.text()?)
    }),
    key("cabinet.labels.answered", Value("/talk/answered_label"), |draft, entry| {
        set(&mut draft.project.talk.answered_label, entry.text()?)
    }),
    key("cabinet.labels.qa", Value("/talk/guide_label"), |draft, entry| {
        set(&mut draft.project.talk.guide_label, entry.text()?)
    }),
    key("heal.answer_unattended", Value("/talk/answer_unattended"), |draft, entry| {
        let allowed = entry.boolean()?;
        if allowed && entry.owner() == Owner::Repository {
            return Err(draft.users_only(entry));
        }
        set(&mut draft.project.talk.answer_unattended, allowed)
    }),
    key("circle.worktrees", Value("/worktrees"), |draft, entry| {
        set(&mut draft.project.worktrees, entry.integer_from(1)?)
    }),
    key("circle.keep", Value("/keep"), keep),
    // Blank text is kept, since it turns the detected command off.
    key("circle.prepare", Value("/tasks/prepare"), |draft, entry| {
        set(&mut draft.project.tasks.prepare, entry.command_text()?.unwrap_or_default())
    }),
    key("defaults", Table("/defaults"), defaults::add),
    key("settings", Table("/settings"), |draft, entry| {
        settings::add(&mut draft.project.settings, entry)
    }),
    key("heal.tasks", Value("/heal/tasks"), tasks),
    key("heal.merge_when", Value("/heal/merge_when"), |draft, entry| {
        set(&mut draft.project.heal.merge_when, entry.choice(MERGE_WHEN)?)
    }),
    key("heal.update", Value("/heal/update"), |draft, entry| {
        if entry.owner() == Owner::Repository {
            return Err(draft.users_only(entry));
        }
        let styles = [("merge", UpdateStyle::Merge), ("rebase", UpdateStyle::Rebase)];
        set(&mut draft.project.heal.update, entry.choice(&styles)?)
    }),
    key("heal.commit_message", Value("/heal/commit_message"), commit_message),
    key("heal.sign_off", Value("/heal/sign_off"), |draft, entry| {
        if entry.owner() == Owner::Repository {
            return Err(draft.users_only(entry));
        }
        set(&mut draft.project.heal.sign_off, entry.boolean()?)
    }),
    key("heal.push_anyway", Value("/heal/push_anyway"), push_anyway),
    key("heal.authors", Value("/heal/authors"), |draft, entry| {
        if entry.owner() == Owner::Repository {
            return Err(draft.users_only(entry));
        }
        set(&mut draft.project.heal.authors, entry.texts()?)
    }),
    key("heal.projects", Value("/heal/projects"), |draft, entry| {
        if entry.owner() == Owner::Repository {
            return Err(draft.users_only(entry));
        }
        let folders = paths(draft, entry)?;
        set(&mut draft.project.heal.projects, folders)
    }),
    key("heal.gate_timeout", Duration("/heal/gate_timeout"), |draft, entry| {
        set(&mut draft.project.heal.gate_timeout, entry.duration()?)
    }),
    key("heal.status_comment", Value("/heal/status_comment"), |draft, entry| {
        set(&mut draft.project.heal.status_comment, entry.boolean()?)
    }),
    key("heal.serial_gates", Value("/heal/serial_gates"), |draft, entry| {
        set(&mut draft.project.heal.serial_gates, entry.boolean()?)
    }),
    key("heal.lint", Value("/tasks/lint"), |draft, entry| {
        set(&mut draft.project.tasks.lint, entry.text()?)
    }),
    key("heal.format", Value("/tasks/format"), |draft, entry| {
        set(&mut draft.project.tasks.format, entry.text()?)
    }),
    key("heal.tests", Value("/tasks/tests"), |draft, entry| {
        set(&mut draft.project.tasks.tests, entry.text()?)
    }),
    key("budget.max_cost", Value("/budget/max_cost"), |draft, entry| {
        set_limit(draft, entry, entry.dollars()?, |budget| &mut budget.max_cost)
    }),
    key("budget.max_cost_each", Value("/budget/max_cost_each"), |draft, entry| {
        set_limit(draft, entry, entry.dollars()?, |budget| &mut budget.max_cost_each)
    }),
    key("budget.max_cost_daily", Value("/budget/max_cost_daily"), |draft, entry| {
        set_limit(draft, entry, entry.dollars()?, |budget| &mut budget.max_cost_daily)
    }),
    key("budget.max_calls_daily", Value("/budget/max_calls_daily"), |draft, entry| {
        set_limit(draft, entry, entry.integer_from(0)?, |budget| &mut budget.max_calls_daily)
    }),
    key("budget.max_time", Duration("/budget/max_time"), |draft, entry| {
        let time = Some(entry.duration()?);
        match draft.project.budget.max_time {
            None => set(&mut draft.project.budget.max_time, time),
            Some(_) => set_limit(draft, entry, time, |budget| &mut budget.max_time),
        }
    }),
    // The order matters. Setting a program makes it the default only if it has no job, and `use`
    // overrides that default.
    key("agent.jobs.fix", Value("/agent/roster/jobs/fix"), |draft, entry| {
        roster::assign_job(draft, entry, AgentJob::Fix)
    }),
    key("agent.jobs.escalated", Value("/agent/roster/jobs/escalated"), |draft, entry| {
        roster::assign_job(draft, entry, AgentJob::Escalated)
    }),
    key("agent.jobs.plan", Value("/agent/roster/jobs/plan"), |draft, entry| {
        roster::assign_job(draft, entry, AgentJob::Plan)
    }),
    key("agent.jobs.review", Value("/agent/roster/jobs/review"), |draft, entry| {
        roster::assign_job(draft, entry, AgentJob::Review)
    }),
    key("agent.jobs.doc", Value("/agent/roster/jobs/doc"), |draft, entry| {
        roster::assign_job(draft, entry, AgentJob::Doc)
    }),
    key("agent.fallback", Value("/agent/roster/fallback"), |draft, entry| {
        set(&mut draft.project.agent.roster.fallback, entry.choice(roster::KINDS)?)
    }),
    key("agent.claude", Value("/agent/roster/claude"), |draft, entry| {
        roster::set_program(draft, entry, AgentKind::Claude)
    }),
    key("agent.codex", Value("/agent/roster/codex"), |draft, entry| {
        roster::set_program(draft, entry, AgentKind::Codex)
    }),
    key("agent.acp", Value("/agent/roster/acp"), |draft, entry| {
        roster::set_program(draft, entry, AgentKind::Acp)
    }),
    key("agent.command", Value("/agent/roster/command"), |draft, entry| {
        roster::set_program(draft, entry, AgentKind::Command)
    }),
    key("agent.use", Value("/agent/roster/usual"), |draft, entry| {
        set(&mut draft.project.agent.roster.usual, entry.choice(roster::KINDS)?)
    }),
    key("agent.max_concurrent", Value("/max_agents"), |draft, entry| {
        set(&mut draft.project.max_agents, AgentLimit(entry.integer_from(1)?))
    }),
    key("notify.command", Value("/notify"), |draft, entry| {
        set(&mut draft.project.notify, entry.text()?)
    }),
    key("workers.lost_after", Duration("/lost_after"), |draft, entry| match entry.duration()? {
        // Heartbeats are up to two seconds apart.
        time if time.as_secs() < 5 => Err(entry.must_be("at least 5 seconds")),
        time => set(&mut draft.project.lost_after, WorkerTimeout(time)),
    }),
    key("forge.api_url", Value("/forge/api_url"), api_url),
    key("forge.log_command", Value("/forge/log_command"), |draft, entry| {
        set(&mut draft.project.forge.log_command, entry.text()?)
    }),
    key("sandbox.enabled", Value("/sandbox/enabled"), |draft, entry| {
        set(&mut draft.project.sandbox.enabled, entry.boolean()?)
    }),
    key("sandbox.read", Value("/sandbox/read"), |draft, entry| {
        set_paths(draft, entry, |sandbox| &mut sandbox.read)
    }),
    key("sandbox.write", Value("/sandbox/write"), |draft, entry| {
        set_paths(draft, entry, |sandbox| &mut sandbox.write)
    }),
    key("sandbox.sockets", Value("/sandbox/sockets"), |draft, entry| {
        set_paths(draft, entry, |sandbox| &mut sandbox.sockets)
    }),
    key("sandbox.variables", Value("/sandbox/variables"), |draft, entry| {
        set(&mut draft.project.sandbox.variables, entry.texts()?)
    }),
    key("sandbox.hosts", Value("/sandbox/hosts"), |draft, entry| {
        set(&mut draft.project.sandbox.hosts, hosts(entry)?)
    }),
    key("sandbox.ports", Value("/sandbox/ports"), |draft, entry| {
        set(&mut draft.project.sandbox.ports, ports(entry)?)
    }),
    key("sandbox.agent_read", Value("/sandbox/agent_read"), |draft, entry| {
        set_paths(draft, entry, |sandbox| &mut sandbox.agent_read)
    }),
    key("sandbox.agent_write", Value("/sandbox/agent_write"), |draft, entry| {
        set_paths(draft, entry, |sandbox| &mut sandbox.agent_write)
    }),
    key("sandbox.agent_variables", Value("/sandbox/agent_variables"), |draft, entry| {
        set(&mut draft.project.sandbox.agent_variables, entry.texts()?)
    }),
    key("sandbox.agent_hosts", Value("/sandbox/agent_hosts"), |draft, entry| {
        set(&mut draft.project.sandbox.agent_hosts, hosts(entry)?)
    }),
    key("rituals.modules", Nothing, modules),
    key("rituals.files", Nothing, |draft, entry| {
        entry.texts()?;
        draft.notice(entry, "is ignored: it names Python sources");
        Ok(())
    }),
    // cabinet does not read this one either.
    key("cabinet.agent.models.build", Nothing, |_, entry| entry.word().map(drop)),
    key("circle.processes", Nothing, ignore_daemon_key),
    key("circle.total_processes", Nothing, ignore_daemon_key),
    key("circle.vigil_processes", Nothing, ignore_daemon_key),
    key("circle.coding", Nothing, ignore_daemon_key),
    key("circle.base_branch", Nothing, ignore_daemon_key),
    key("vigil", Nothing, ignore_daemon_key),
    key("window", Nothing, ignore_daemon_key),
];

const EFFORTS: &[(&str, Effort)] = &[
    ("low", Effort::Low),
    ("medium", Effort::Medium),
    ("high", Effort::High),
    ("xhigh", Effort::Xhigh),
    ("max", Effort::Max),
];

const MERGE_WHEN: &[(&str, MergeWhen)] =
    &[("needed", MergeWhen::Needed), ("behind", MergeWhen::Behind), ("never", MergeWhen::Never)];

/// Applies the entries of one file, or of one `[projects]` table, to the draft.
pub(super) fn apply(layer: Vec<Entry>, draft: &mut Draft) -> Result<()> {
    let mut found = Vec::new();
    collect(layer, "", draft, &mut found)?;
    let entry_of = |key: &str| found.iter().find(|(path, _)| path == key).map(|(_, entry)| entry);
    for key in RETIRED.iter().chain(CURRENT) {
        if let Some(entry) = entry_of(key.name) {
            draft.apply(key, entry)?;
        }
    }
    roster::check_choice(&draft.project.agent.roster, entry_of)
}

/// Goes down through the tables to the keys. `above` is empty or ends in a dot.
fn collect<'a>(
    entries: Vec<Entry<'a>>,
    above: &str,
    draft: &Draft,
    found: &mut Vec<(String, Entry<'a>)>,
) -> Result<()> {
    let is_key = |path: &str| RETIRED.iter().chain(CURRENT).any(|key| key.name == path);
    for entry in entries {
        let path = format!("{above}{}", entry.name());
        let inside = format!("{path}.");
        let is_table = CURRENT.iter().any(|key| key.name.starts_with(&inside));
        if entry.name().contains('.') {
            return Err(unknown(&entry, above));
        }
        let table = path.split('.').next().unwrap_or_default();
        if entry.owner() == Owner::Repository
            && USERS_TABLES.contains(&table)
            && (is_key(&path) || path == "projects")
        {
            return Err(draft.users_only(&entry));
        }
        if is_key(&path) {
            found.push((path, entry));
        } else if is_table && (entry.is_table() || table_of(entry.name()).is_none()) {
            collect(entry.entries()?, &inside, draft, found)?;
        } else {
            return Err(unknown(&entry, above));
        }
    }
    Ok(())
}

fn unknown(entry: &Entry, above: &str) -> Failure {
    let below = CURRENT.iter().filter_map(|key| key.name.strip_prefix(above)?.split('.').next());
    let mut known: Vec<_> = below.collect();
    if above.is_empty() && entry.owner() == Owner::User {
        known.push("projects");
    }
    known.sort_unstable();
    known.dedup();
    let failure = entry.unknown(&known);
    match table_of(entry.name()) {
        Some(table) => failure.hint(format!("`{}` belongs under [{table}]", entry.name())),
        None => failure,
    }
}

/// The table that has a key of this name.
fn table_of(name: &str) -> Option<&'static str> {
    CURRENT.iter().find_map(|key| key.name.strip_suffix(name)?.strip_suffix('.'))
}
