//! Config files, read from a scratch home and repository.

use std::{collections::BTreeMap, fs, time::Duration};

use pacts::{
    agent::{AgentJob, AgentKind, Effort, Roster},
    budget::{Budget, Usd},
    engine::Loaded,
    failure::{FailureKind, Result},
    forge::ForgeKind,
    heal::FixBranch,
    process::HostPattern,
    project::{
        AgentSettings, ForgeSettings, HealSettings, JobSettings, MergeWhen, Models, Project,
        SandboxSettings, Task,
    },
    scm::Branch,
    tasks::Tasks,
};
use tests::scratch::Scratch;

const USERS: &str = "home/.config/vekna/config.toml";
const REPOSITORYS: &str = "app/.vekna.toml";

fn set_up(users: &str, repositorys: &str) -> Scratch {
    let scratch = Scratch::default();
    fs::create_dir_all(scratch.path("app/.git")).unwrap();
    scratch.write(USERS, users);
    scratch.write(REPOSITORYS, repositorys);
    scratch
}

fn load_in(scratch: &Scratch, folder: &str, variables: &[(&str, &str)]) -> Result<Loaded> {
    let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    let env = scratch.env().into_iter().chain(variables).collect();
    tests::load_config(&scratch.path(folder), &env)
}

fn project(scratch: &Scratch) -> Project {
    load_in(scratch, "app", &[]).unwrap().project
}

fn relative(scratch: &Scratch, text: &str) -> String {
    text.replace(&scratch.path("").display().to_string(), "")
}

fn notices(scratch: &Scratch) -> Vec<String> {
    let notices = load_in(scratch, "app", &[]).unwrap().notices;
    notices.iter().map(|notice| relative(scratch, notice)).collect()
}

#[track_caller]
fn refusal(scratch: &Scratch, folder: &str, variables: &[(&str, &str)]) -> String {
    let failure = load_in(scratch, folder, variables).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Setup);
    assert!(failure.hint.is_some());
    relative(scratch, &failure.in_full())
}

fn text(text: &str) -> Option<String> {
    Some(text.to_owned())
}

const FULL: &str = r#"[rituals]
modules = ["cabinet.rituals"]

[cabinet]
forge = "gitea"
base = "trunk"
main_fix_branch = "mend/{sha}"
remote = "upstream"
gate = "./gate"
coverage = "./cover"
fast_coverage = "./cover --fast"
sign_commits = false
review_skill = "skills/review.md"
review_title = "Notes"
bots = ["helper"]
approve_replies = true
labels = { wait = "hold", reviewed = "seen", answered = "told", qa = "guided" }

[cabinet.ci.jobs]
test = { rerun = true, gate = "./test", fast = "" }
"codecov/patch" = { covering = true }

[cabinet.agent]
effort = "low"
max_turns = 40
may_not_run = ["./slow"]
models = { fix = "small", escalated = "large", plan = "p", review = "r", doc = "d" }

[circle]
worktrees = 3
prepare = '''
./fetch \
  --all
'''

[heal]
tasks = ["ci", "merge", "ci"]
merge_when = "behind"
serial_gates = true
commit_message = "[{number}] {subject}"
tests = "./test"

[defaults."cabinet:heal.mine"]
plan_only = true
"#;

#[test]
fn every_key_reaches_its_field() {
    let users = r#"
        agent.command = "./agent --yes"
        forge.api_url = "https://forge.example.invalid/api/v1"
        heal.answer_unattended = true
        heal.sign_off = true
        heal.push_anyway = ["approved"]
        sandbox.enabled = false
        sandbox.read = ["/srv/data"]
        sandbox.write = ["/srv/out"]
        sandbox.sockets = ["/run/db.sock"]
        sandbox.variables = ["DATABASE_*"]
        sandbox.agent_read = ["/srv/settings"]
        sandbox.agent_write = ["/srv/login"]
        sandbox.agent_variables = ["MODEL_KEY"]
        sandbox.agent_hosts = ["model.test"]
        sandbox.hosts = ["*.Shop.test:8443"]
        sandbox.ports = [5432]
        budget = { max_cost = 50, max_cost_each = 7.5, max_cost_daily = 1_000, max_time = "1h 30m" }
    "#;
    let scratch = set_up(users, FULL);
    scratch.write("app/skills/review.md", "\u{feff}Look closely.\r\n");
    let jobs = [
        ("test".into(), JobSettings { rerun: true, gate: text("./test"), ..<_>::default() }),
        ("codecov/patch".into(), JobSettings { covering: true, ..<_>::default() }),
    ];
    let project = Project {
        root: scratch.path("app"),
        forge: ForgeSettings {
            log_command: None,
            kind: Some(ForgeKind::Gitea),
            remote: text("upstream"),
            base: Some(Branch::new("trunk")),
            api_url: text("https://forge.example.invalid/api/v1"),
        },
        tasks: Tasks {
            gate: text("./gate"),
            tests: text("./test"),
            lint: None,
            format: None,
            coverage: text("./cover"),
            fast_coverage: text("./cover --fast"),
            prepare: text("./fetch \\\n  --all\n"),
            ..Tasks::default()
        },
        heal: HealSettings {
            gate_timeout: HealSettings::GATE_TIMEOUT,
            projects: Vec::new(),
            authors: Vec::new(),
            status_comment: false,
            tasks: vec![Task::Merge, Task::Ci],
            merge_when: MergeWhen::Behind,
            update: None,
            serial_gates: true,
            sign_commits: false,
            wait_label: "hold".into(),
            fix_branch: FixBranch::new("mend/{sha}").unwrap(),
            jobs: jobs.into(),
            commit_message: Some("[{number}] {subject}".into()),
            sign_off: true,
            push_anyway: vec![pacts::heal::HoldReason::Approved],
        },
        talk: pacts::heal::TalkSettings {
            review_skill: Some(Ok("Look closely.\n".into())),
            guide_skill: None,
            review_title: "Notes".into(),
            bots: vec!["helper".into()],
            approve_replies: true,
            answer_unattended: true,
            reviewed_label: "seen".into(),
            answered_label: "told".into(),
            guide_label: "guided".into(),
        },
        agent: AgentSettings {
            roster: only_command("./agent --yes"),
            effort: Effort::Low,
            max_turns: Some(40),
            may_not_run: vec!["./slow".into()],
            models: Models {
                fix: "small".into(),
                escalated: "large".into(),
                plan: "p".into(),
                review: "r".into(),
                doc: "d".into(),
            },
        },
        sandbox: SandboxSettings {
            enabled: false,
            read: vec!["/srv/data".into()],
            write: vec!["/srv/out".into()],
            sockets: vec!["/run/db.sock".into()],
            variables: vec!["DATABASE_*".into()],
            agent_read: vec!["/srv/settings".into()],
            agent_write: vec!["/srv/login".into()],
            agent_variables: vec!["MODEL_KEY".into()],
            agent_hosts: vec![HostPattern::parse("model.test").unwrap()],
            hosts: vec![HostPattern::parse("*.shop.test:8443").unwrap()],
            ports: vec![5432],
        },
        budget: Budget {
            max_calls_daily: 200,
            max_cost: Usd(50.0),
            max_cost_each: Usd(7.5),
            max_cost_daily: Usd(1000.0),
            max_time: Some(Duration::from_secs(90 * 60)),
        },
        identify_skill: None,
        worktrees: Some(3),
        defaults: [("heal.mine".into(), vec!["--plan-only=true".into()])].into(),
        settings: serde_json::Value::Null,
        ..Project::default()
    };
    assert_eq!(load_in(&scratch, "app", &[]), Ok(Loaded { project, notices: Vec::new() }));
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let scratch = set_up("", FULL);
    let clean = project(&scratch);
    scratch.write(REPOSITORYS, &format!("\u{feff}{}", FULL.replace('\n', "\r\n")));
    assert_eq!(project(&scratch), clean);
}

#[test]
fn a_plain_folder_with_no_home_needs_no_config() {
    let scratch = Scratch::default();
    let root = scratch.path("tmp");
    let loaded = tests::load_config(&root, &BTreeMap::new()).unwrap();
    assert_eq!(loaded, Loaded { project: Project { root, ..<_>::default() }, notices: vec![] });
}

#[test]
fn a_missing_folder_is_refused() {
    let scratch = set_up("", "");
    assert!(refusal(&scratch, "gone", &[]).starts_with("cannot work in gone: No such file"));
    assert!(refusal(&scratch, REPOSITORYS, &[]).contains("it is not a folder"));
}

#[test]
fn the_nearest_file_counts_but_none_above_the_root() {
    let scratch = set_up("", "cabinet.gate = 'top'\ncabinet.remote = 'top'");
    scratch.write("app/web/.vekna.toml", "cabinet.gate = 'web'");
    scratch.write("app/web/src/file", "");
    scratch.write("app/vendored/.git", "gitdir: ../.git/modules/vendored");

    let web = load_in(&scratch, "app/web/src", &[]).unwrap().project;
    assert_eq!(
        (web.root, web.tasks.gate, web.forge.remote),
        (scratch.path("app"), text("web"), None)
    );
    let vendored = load_in(&scratch, "app/vendored", &[]).unwrap().project;
    assert_eq!((vendored.root, vendored.tasks.gate), (scratch.path("app/vendored"), None));
}

#[test]
fn each_key_comes_from_the_strongest_layer_that_sets_it() {
    let scratch = set_up("", "[cabinet]\ngate = 'repository'\nagent.max_turns = 0");
    let users = format!(
        "[projects.'{}'.cabinet]\ngate = 'path'\nremote = 'path'\n\
         [projects.app.cabinet]\ngate = 'name'\nremote = 'name'\nbase = 'name'\n\
         [projects.other.cabinet]\ncoverage = 'other'\n\
         [cabinet]\ngate = 'user'\nbase = 'user'\ncoverage = 'user'\nagent.max_turns = 9",
        scratch.path("app").display()
    );
    scratch.write(USERS, &users);
    let Project { tasks, forge, agent, .. } = project(&scratch);
    assert_eq!(
        (tasks.gate, forge.remote, forge.base, tasks.coverage, agent.max_turns),
        (text("repository"), text("path"), Some(Branch::new("name")), text("user"), None)
    );
}

#[test]
fn a_linked_worktree_goes_by_the_name_of_its_main_checkout() {
    let scratch = Scratch::default();
    scratch.write("xdg/vekna/config.toml", "projects.app.cabinet.gate = './gate'");
    scratch.git("", &["init", "--quiet", "app"]);
    scratch.commit("app", &[]);
    scratch.git("app", &["worktree", "add", "--quiet", "../feature"]);

    let xdg = scratch.path("xdg").display().to_string();
    let project = load_in(&scratch, "feature", &[("XDG_CONFIG_HOME", &xdg)]).unwrap().project;
    assert_eq!((project.root, project.tasks.gate), (scratch.path("feature"), text("./gate")));
}

#[test]
fn defaults_become_flags_and_are_replaced_one_by_one() {
    let scratch = set_up(
        "[defaults.'heal.mine']\nbound = 5\nno_push = true\ntasks = ['ci']",
        "[defaults.heal.mine]\nbound = 0x2\ntasks = ['merge', 'ci']\nnote = '-a b=c'",
    );
    assert_eq!(
        project(&scratch).defaults["heal.mine"],
        ["--bound=2", "--no-push=true", "--note=-a b=c", "--tasks=merge", "--tasks=ci"]
    );
}

#[test]
fn a_mistake_is_refused_with_its_place_and_the_cure() {
    let mistakes = [
        "[cabinet]\ngaet = 'x'",
        "[cabinte]\ngate = 'x'",
        "gate = 'x'",
        "[heal]\ngate = 'x'",
        "[cabinet.agent.models]\nzzz = 'x'",
        "[cabinet.ci.jobs.test]\nreruns = true",
        "cabinet = 1",
        "[cabinet]\nforge = 'hub'",
        "[cabinet]\ngate = ' '",
        "[cabinet]\nremote = '--all'",
        "[cabinet]\nsign_commits = 'no'",
        "[cabinet]\nbots = 'helper'",
        "[circle]\nworktrees = 0",
        "[heal]\ntasks = [\n'ci',\n'marge']",
        "[budget]\nmax_cost = nan",
        "[budget]\nmax_time = 30",
        "[defaults]\nbound = 2",
        "[cabinet]\ngate = 'a'\ngate = 'b'",
    ];
    let scratch = set_up("", "");
    let refusals = mistakes.map(|mistake| {
        scratch.write(REPOSITORYS, mistake);
        refusal(&scratch, "app", &[])
    });
    insta::assert_snapshot!(refusals.join("\n"), @r#"
    app/.vekna.toml:2: `cabinet.gaet` is not a setting
    did you mean `gate`?
    app/.vekna.toml:1: `cabinte` is not a setting
    did you mean `cabinet`?
    app/.vekna.toml:1: `gate` is not a setting
    `gate` belongs under [cabinet]
    app/.vekna.toml:2: `heal.gate` is not a setting
    `gate` belongs under [cabinet]
    app/.vekna.toml:2: `cabinet.agent.models.zzz` is not a setting
    the keys here are `build`, `doc`, `escalated`, `fix`, `plan`, `review`
    app/.vekna.toml:2: `cabinet.ci.jobs.test.reruns` is not a setting
    did you mean `rerun`?
    app/.vekna.toml:1: `cabinet` must be a table, not 1
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `cabinet.forge` must be one of "github", "gitea", "local", "gitlab", not "hub"
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `cabinet.gate` must be some text, not ""
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `cabinet.remote` must be a name with no spaces and no leading dash, not "--all"
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `cabinet.sign_commits` must be true or false, not "no"
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `cabinet.bots` must be a list in [brackets], not "helper"
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `circle.worktrees` must be a whole number from 1 up, not 0
    correct the value, or remove the key to get its default
    app/.vekna.toml:4: `heal.tasks` must be one of "merge", "ci", "review", "answer", "guide", not "marge"
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `budget.max_cost` must be an amount in US dollars, such as 10 or 2.50, not nan
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `budget.max_time` must be a length of time, such as "45m" or "2h", not 30
    correct the value, or remove the key to get its default
    app/.vekna.toml:2: `defaults.bound` must be a table, not 2
    correct the value, or remove the key to get its default
    app/.vekna.toml:3: not valid TOML at "gate = 'b'": duplicate key
    correct that line; text goes in quotes, and a key appears once
    "#);
}

#[test]
fn a_mistake_under_another_project_is_refused_too() {
    let scratch = set_up("[projects.other.heal]\nmerge_wen = 'never'", "");
    assert_eq!(
        refusal(&scratch, "app", &[]),
        format!(
            "{USERS}:2: `projects.other.heal.merge_wen` is not a setting\ndid you mean `merge_when`?"
        )
    );
}

#[test]
fn a_repository_may_not_set_what_is_the_users() {
    for (key, value) in [
        ("agent.claude", "'./claude'"),
        ("agent.codex", "'./codex'"),
        ("agent.acp", "'./agent'"),
        ("agent.use", "'codex'"),
        ("agent.jobs.fix", "'codex'"),
        ("agent.command", "'./agent'"),
        ("forge.api_url", "'https://example.invalid'"),
        ("sandbox.enabled", "false"),
        ("sandbox.read", "['/']"),
        ("sandbox.write", "['/']"),
        ("sandbox.sockets", "['/']"),
        ("sandbox.variables", "['*']"),
        ("projects", "{ app.agent.command = './agent' }"),
    ] {
        let scratch = set_up("", &format!("{key} = {value}"));
        let expected = format!(
            "{REPOSITORYS}:1: `{key}` is not for a repository to set\n\
             move it to your own config, {USERS}"
        );
        assert_eq!(refusal(&scratch, "app", &[]), expected);
    }
}

#[test]
fn a_repository_may_lower_a_budget_but_not_raise_it() {
    let scratch = set_up(
        "[budget]\nmax_cost = 40",
        "[budget]\nmax_cost = 30\nmax_cost_each = 6\nmax_time = '2h'",
    );
    let hours = |hours: u64| Some(Duration::from_secs(hours * 3600));
    let lowered = Budget { max_cost: Usd(30.0), max_time: hours(2), ..Budget::default() };
    assert_eq!(project(&scratch).budget, lowered);
    assert_eq!(
        notices(&scratch),
        ["app/.vekna.toml:3: `budget.max_cost_each` is ignored: \
          a repository may lower your budget, but not raise it"]
    );

    scratch.write(USERS, "budget.max_time = '1h'");
    assert_eq!(project(&scratch).budget, Budget { max_time: hours(1), ..Budget::default() });
}

#[test]
fn variables_beat_the_users_file() {
    let scratch = set_up("agent.claude = 'other'\nforge.api_url = 'https://a.invalid'", "");
    let variables = [
        ("RITUALS_CLAUDE", ""),
        ("RITUALS_AGENT_COMMAND", "./agent"),
        ("RITUALS_FORGE_API_URL", "https://b.invalid"),
    ];
    let project = load_in(&scratch, "app", &variables).unwrap().project;
    assert_eq!(project.agent.roster, Roster { claude: "other".into(), ..only_command("./agent") });
    assert_eq!(project.forge.api_url, text("https://b.invalid"));
}

#[test]
fn two_agents_at_once_are_refused() {
    let scratch = set_up("", "");
    let both = [("RITUALS_CLAUDE", "a"), ("RITUALS_AGENT_COMMAND", "b")];
    assert!(refusal(&scratch, "app", &both).contains("are both set"));
    scratch.write(USERS, "[agent]\nclaude = 'a'\ncommand = 'b'");
    assert!(refusal(&scratch, "app", &[]).contains(":3: `agent.command` is set beside `claude`"));
}

fn only_command(command: &str) -> Roster {
    Roster { usual: Some(AgentKind::Command), command: text(command), ..Roster::default() }
}

#[test]
fn naming_a_program_chooses_it_unless_it_has_a_job_or_another_is_chosen() {
    use AgentKind::{Acp, Claude, Codex};
    for (lines, for_fixes, for_reviews) in [
        ("", None, None),
        ("codex = 'c'", Some(Codex), Some(Codex)),
        ("codex = 'c'\nacp = 'a'\nuse = 'claude'", Some(Claude), Some(Claude)),
        ("acp = 'a'\njobs.review = 'acp'", None, Some(Acp)),
        ("acp = 'a'\ncodex = 'c'\njobs.review = 'acp'", Some(Codex), Some(Acp)),
    ] {
        let roster = project(&set_up(&format!("[agent]\n{lines}"), "")).agent.roster;
        let chosen = [AgentJob::Fix, AgentJob::Review].map(|job| roster.for_job(Some(job)));
        assert_eq!(chosen, [for_fixes, for_reviews], "{lines}");
    }
}

#[test]
fn an_address_with_a_password_is_refused_and_not_shown() {
    let address = "https://author:hush@example.invalid";
    let scratch = set_up("", "");
    assert!(!refusal(&scratch, "app", &[("RITUALS_FORGE_API_URL", address)]).contains("hush"));
    scratch.write(USERS, &format!("forge.api_url = '{address}'"));
    assert!(!refusal(&scratch, "app", &[]).contains("hush"));
}

#[test]
fn a_path_to_claude_never_depends_on_where_it_runs() {
    for (written, meant) in [("~/bin/c", "home/bin/c"), ("bin/c", "home/.config/vekna/bin/c")] {
        let scratch = set_up(&format!("agent.claude = '{written}'"), "");
        assert_eq!(
            project(&scratch).agent.roster.claude,
            scratch.path(meant).display().to_string()
        );
    }
}

#[test]
fn retired_and_python_keys_are_noticed_and_keep_their_meaning() {
    let scratch = set_up(
        "",
        "[rituals]\nfiles = ['src/rituals']\nmodules = ['cabinet.rituals', 'extras']\n\
         [cabinet.ci]\ngate_checks = ['quality']\n\
         [cabinet.agent]\nmodels.escalated = 'large'\nmodel = 'medium'\n\
         [heal]\ntasks = ['ci', 'review']",
    );
    let Project { agent, heal, .. } = project(&scratch);
    assert_eq!(agent.models, Models { escalated: "large".into(), ..Models::all("medium") });
    let jobs: Vec<_> = heal.jobs.iter().map(|(name, job)| (name.as_str(), job.covering)).collect();
    assert_eq!(jobs, [("codecov/patch", true), ("quality", false)]);
    assert_eq!(heal.tasks, [Task::Ci, Task::Review]);
    insta::assert_snapshot!(notices(&scratch).join("\n"), @r#"
    app/.vekna.toml:8: `cabinet.agent.model` is retired: it is read as every model of [cabinet.agent.models]
    app/.vekna.toml:5: `cabinet.ci.gate_checks` is retired: it is read as jobs of [cabinet.ci.jobs]
    app/.vekna.toml:3: `rituals.modules` names the Python module "extras", which is ignored
    app/.vekna.toml:2: `rituals.files` is ignored: it names Python sources
    "#);
}

#[test]
fn gitlab_is_a_forge() {
    let scratch = set_up("", "cabinet.forge = 'gitlab'");
    assert_eq!(project(&scratch).forge.kind, Some(ForgeKind::Gitlab));
}

#[test]
fn a_file_that_is_huge_or_not_text_is_refused() {
    let scratch = set_up("", &"#".repeat(1024 * 1024 + 1));
    let refused = || refusal(&scratch, "app", &[]);
    assert!(refused().starts_with("cannot read app/.vekna.toml: it is too large"));
    fs::write(scratch.path(REPOSITORYS), b"\xff\xfe[\0").unwrap();
    assert!(refused().contains("valid UTF-8"));
    scratch.write(REPOSITORYS, &format!("a = {}", "[".repeat(100_000)));
    assert!(refused().starts_with("app/.vekna.toml:1: not valid TOML"));
}

#[test]
fn a_granted_host_joins_the_projects_list_and_the_rest_of_the_file_stays() {
    for users in [
        "# Mine.\n[sandbox]\nhosts = ['old.test'] # Why.\n",
        "\u{feff}# Mine.\r\nprojects.app.sandbox.hosts = ['old.test']\r\n",
        "# Mine.\nprojects = { app = { sandbox = { hosts = ['old.test'] } } }\n",
    ] {
        let scratch = set_up(users, "");
        let env = scratch.env().into_iter().collect();
        let host = |name| HostPattern::parse(name).unwrap();
        let folder = scratch.path("app");
        for name in ["one.test", "localhost:5432", "two.test:8443"] {
            let file = links::config::grant_host(&folder, &env, &host(name)).unwrap();
            assert!(std::fs::read_to_string(file).unwrap().contains("# Mine."));
        }
        let granted = |folder| links::config::read(folder, &env, None).unwrap().project.sandbox;
        assert_eq!(granted(&folder).hosts, ["old.test", "one.test", "two.test:8443"].map(host));
        assert_eq!(granted(&folder).ports, [5432]);
        let elsewhere = scratch.path("tmp");
        assert!(!granted(&elsewhere).hosts.contains(&host("one.test")));
    }
}
