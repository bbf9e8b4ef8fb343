//! `--all`.

use tests::{binary::Run, forge::LocalForge, heal::HealFixture};

fn with_projects(folders: &[&str]) -> HealFixture<LocalForge<'static>> {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.second_project("other", "second");
    let paths: Vec<_> = folders.iter().map(|folder| fixture.scratch.path(folder)).collect();
    fixture.set(&format!("heal.projects = {paths:?}"));
    fixture
}

#[test]
fn each_project_is_healed_by_its_own_config_and_one_that_is_gone_stops_no_other() {
    let fixture = with_projects(&["repo", "gone", "other"]);
    fixture.scratch.write("repo/.vekna.toml", "defaults.heal.mine.ask = true");
    let cast = fixture.cast("heal.mine --all").ends("waiting blocked healed").agent_calls(2);
    assert_eq!(cast.row("second").folder, Some(fixture.scratch.path("other")));
    assert!(cast.stdout.contains("3 projects: 1 blocked, 1 healed, 1 waiting"));
}

#[test]
fn the_plans_are_confirmed_once_and_the_limits_are_shared() {
    let fixture = with_projects(&["repo", "other"]);
    fixture.answering("heal.mine --all", "no\n").agent_calls(0);
    fixture.set("budget.max_calls_daily = 1");
    fixture.answering("heal.mine --all", "yes\n").exits(1);
    assert_eq!(fixture.noted("agents").len(), 1);
    fixture.unset("budget.max_calls_daily");
    fixture.rituals("-C / cast --continue").run().exits(0);
    assert_eq!(fixture.scratch.git("other", &["show", "second:src/code"]), "fix");
}

#[test]
fn only_the_user_names_projects() {
    let fixture = HealFixture::local();
    fixture.cast("heal.mine --all").refuses(&["heal.projects"]);
    for line in [
        "heal.projects = ['/']",
        "defaults.heal.mine.all = true",
        "defaults.heal.pr.update = 'rebase'",
    ] {
        fixture.scratch.write("repo/.vekna.toml", line);
        fixture.cast("heal.mine").refuses(&["is not for a repository to set"]);
    }
}
