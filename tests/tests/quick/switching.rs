//! Configs that were written for vekna and cabinet.

use std::fs;

use pacts::{engine::Loaded, failure::Result, project::Task};
use tests::{
    forge::Fixture,
    heal::{HealFixture, failed},
    scratch::Scratch,
};

const MISE: &str = "[tasks]\npr-fix = 'pytest --cov'\nlint = 'ruff'\ntest = 'pytest'";

fn load(users: &str, repositorys: &str) -> Result<Loaded> {
    let scratch = Scratch::default();
    fs::create_dir_all(scratch.path("app/.git")).unwrap();
    scratch.write("app/mise.toml", MISE);
    scratch.write("home/.config/vekna/config.toml", users);
    scratch.write("app/.vekna.toml", repositorys);
    inits::config::load(&scratch.path("app"), &scratch.env().into_iter().collect())
}

fn gate_and_jobs(users: &str, repositorys: &str) -> String {
    let project = load(users, repositorys).unwrap().project;
    let jobs = project.heal.jobs.iter().map(|(name, job)| match job.covering {
        true => format!("{name} (covering)"),
        false => name.clone(),
    });
    format!("{}: {}", project.tasks.gate.unwrap(), jobs.collect::<Vec<_>>().join(", "))
}

#[test]
fn a_cabinet_project_keeps_cabinets_defaults_where_it_is_silent() {
    let modules = "rituals.modules = ['cabinet.rituals']\n";
    let cabinets = "mise run pr-fix: checks, codecov/patch (covering), test";
    assert_eq!(gate_and_jobs("", modules), cabinets);
    assert_eq!(load("", modules).unwrap().project.heal.tasks, Task::ALL);
    let own = "cabinet.gate = 'own'\ncabinet.ci.jobs.unit = {}";
    assert_eq!(gate_and_jobs(own, modules), "own: unit");
    assert_eq!(gate_and_jobs("", &format!("{modules}{own}")), "own: unit");
    // The user's file speaks for projects that never saw cabinet, too.
    assert_eq!(gate_and_jobs(modules, ""), "mise run pr-fix && mise run lint && mise run test: ");
}

#[test]
fn each_setting_of_the_daemon_gets_one_line() {
    let users = "[circle]\nprocesses = 4\ntotal_processes = 8\nvigil_processes = 1\ncoding = 2\n\
                 base_branch = 'main'\n[window]\nhistory_after = 60\n\
                 [vigil.nightly]\nritual = 'cabinet:heal.mine'\nevery = '1d'";
    let Loaded { project, notices } = load(users, "").unwrap();
    assert_eq!(notices.len(), 7);
    assert!(notices.iter().all(|it| it.contains("is ignored") && it.lines().count() == 1));
    assert_eq!((project.worktrees, project.forge.base), (None, None));
}

#[test]
fn a_space_that_only_looks_like_one_is_refused_where_it_would_match_nothing() {
    let keys = ["cabinet.gate", "cabinet.labels.wait", "cabinet.ci.jobs.a.fast", "circle.prepare"];
    for key in keys {
        let failure = load("", &format!("\n{key} = 'on\u{a0}hold'")).unwrap_err();
        assert!(failure.message.ends_with(&format!(":2: `{key}` holds a no-break space")));
    }
}

#[test]
fn a_choice_may_be_in_any_case_and_a_fix_branch_must_be_a_branch() {
    assert_eq!(
        load("", "cabinet.forge = 'GitHub'").unwrap().project.forge.kind.unwrap().to_string(),
        "github"
    );
    for pattern in ["fix", "{sha}/{sha}", "fix:{sha}", "fix/../{sha}", "{sha}.lock", "/{sha}"] {
        let failure = load("", &format!("cabinet.main_fix_branch = '{pattern}'")).unwrap_err();
        assert!(failure.message.contains("a branch name with one `{sha}` in it"), "{pattern}");
    }
}

#[test]
fn defaults_for_a_python_ritual_get_a_notice_and_those_for_a_misspelt_one_an_error() {
    let fixture = HealFixture::local();
    fixture.set("defaults.elsewhere.bound = 2");
    fixture.scratch.write("repo/.vekna.toml", "[defaults.nightly]\nremote = 'origin'");
    let cast = fixture.cast("heal.mine").exits(0);
    assert_eq!(cast.stderr.lines().count(), 1);
    assert!(cast.stderr.contains(":1: `defaults.nightly` is ignored: there is no such ritual"));

    fixture.scratch.write("repo/.vekna.toml", "\n[defaults.heal.mien]\nno_push = true");
    fixture.cast("heal.mine").refuses(&[".vekna.toml:2: `defaults.heal.mien`", "`heal.mine`?"]);
}

#[test]
fn a_prepare_that_copies_from_the_main_checkout_finds_its_files_there_already() {
    let fixture = HealFixture::github();
    fixture.advance("main", &[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    fixture.pull_with("red", &[("src/code", "bug\n")], &[failed("test")]);
    fixture.scratch.write("repo/.env", "KEY=1\n");
    fixture.git("remote rename origin twin");
    fixture.git(&format!("remote add origin {}", fixture.git("remote get-url twin")));
    let config = r#"
        rituals.modules = ["cabinet.rituals"]
        cabinet.remote = "twin"
        heal.tasks = ["ci"]
        circle.prepare = '[ -e .env ] || cp "$(git rev-parse --git-common-dir)/../.env" .'
    "#;
    fixture.scratch.write("repo/.vekna.toml", config);
    fixture.gate("grep -q KEY .env && tests");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.git("rev-parse twin/red"), fixture.published_head("red"));
}
