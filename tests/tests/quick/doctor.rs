//! `doctor` and `clean`.

use serde_json::{Value, json};
use tests::{
    binary::{Ran, Run},
    forge::Fixture,
    heal::HealFixture,
    scratch::Scratch,
};

fn run<F: Fixture>(fixture: &HealFixture<F>, args: &[&str]) -> Ran {
    // For the config file that it writes.
    fixture.command("");
    fixture.scratch.rituals(args).envs(fixture.env.clone()).run()
}

fn names(report: &Value, passed: bool) -> String {
    let checks = report["checks"].as_array().unwrap().iter();
    let checks = checks.filter(|check| check["passed"] == passed);
    checks.map(|check| check["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn doctor_passes_a_sound_set_up_and_changes_nothing() {
    fn check<F: Fixture>(fixture: &HealFixture<F>, expected: &str) {
        fixture.red("red");
        fixture.command("");
        let files = || fixture.bash("find .. -type f -exec cksum {} + | sort");
        let before = files();
        let report = run(fixture, &["doctor", "--json"]).exits(0).result();
        assert_eq!(names(&report, true), expected);
        assert_eq!(files(), before);
        let text = run(fixture, &["doctor"]).exits(0).stdout;
        assert!(text.ends_with("All is ready.\n"), "{text}");
    }
    check(&HealFixture::github(), "config git forge token push agent gate sandbox pool journal");
    check(&HealFixture::local(), "config git forge agent gate sandbox pool journal");
}

#[test]
fn doctor_gives_each_fault_its_fix() {
    let scratch = Scratch::default();
    scratch.write("repo/.vekna.toml", "cabinet.gate = 'no-such-runner all'");
    let mut doctor = scratch.rituals(&["doctor", "--json"]);
    let report = doctor.env("RITUALS_CLAUDE", "no-such-agent").run().exits(2).result();
    assert_eq!(names(&report, false), "git agent gate");
    for check in report["checks"].as_array().unwrap() {
        assert_eq!(check["fix"].is_string(), check["passed"] == false, "{check}");
    }

    scratch.write("repo/.vekna.toml", "cabinet.gaet = 'x'");
    let text = scratch.rituals(&["doctor"]).run().exits(2).stdout;
    assert!(text.contains("✗ config") && text.contains("fix: did you mean `gate`?"), "{text}");
}

#[test]
fn doctor_says_where_each_setting_came_from() {
    let scratch = Scratch::default();
    let user = "budget.max_cost = 10\nbudget.max_time = '90m'\ncabinet.base = 'trunk'\n\
                cabinet.agent.models.fix = 'small'";
    let user = scratch.write("home/.config/vekna/config.toml", user);
    let ours = scratch.write("repo/.vekna.toml", "budget.max_cost = 99\ncabinet.base = 'trunk'");
    scratch.write("repo/Makefile", "test:\n\ttrue\n");
    let mut doctor = scratch.rituals(&["doctor", "--json"]);
    let report = doctor.env("RITUALS_AGENT_COMMAND", "cat").run().result();
    let (user, ours) = (user.display(), ours.display());
    for (key, value, origin) in [
        ("budget.max_cost", json!(10.0), format!("{user}:1")),
        ("budget.max_time", json!("1h 30m"), format!("{user}:2")),
        ("cabinet.base", json!("trunk"), format!("{ours}:2")),
        ("cabinet.agent.models.fix", json!("small"), format!("{user}:4")),
        ("cabinet.gate", json!("make test"), "detected".into()),
        ("agent.command", json!("cat"), "environment".into()),
        ("cabinet.main_fix_branch", json!("fix/main-{sha}"), "default".into()),
        ("sandbox.enabled", json!(true), "default".into()),
    ] {
        let found = report["settings"].as_array().unwrap().iter().find(|it| it["key"] == key);
        assert_eq!(found, Some(&json!({ "key": key, "value": value, "origin": origin })));
    }
}

#[test]
fn doctor_prints_its_checks_first_and_no_setting_that_is_a_default() {
    let scratch = Scratch::default();
    scratch.write("repo/.vekna.toml", "cabinet.base = 'trunk'");
    let text = scratch.rituals(&["doctor"]).run().stdout;
    let report = scratch.rituals(&["doctor", "--json"]).run().result();
    assert!(text.find(" journal ").unwrap() < text.find(" cabinet.base ").unwrap(), "{text}");
    for setting in report["settings"].as_array().unwrap() {
        let is_printed = text.contains(&format!("– {} ", setting["key"].as_str().unwrap()));
        assert_eq!(is_printed, setting["origin"] != "default", "{setting}\n{text}");
    }
}

#[test]
fn clean_shows_what_would_go_and_takes_it_only_when_told_and_idle() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.git("update-ref refs/rituals/offered/x HEAD");
    fixture.agent("mkdir -p $GOMODCACHE/a/b; chmod -R a-w $GOMODCACHE/a; pause; mend");
    fixture.interrupted("heal.mine --no-push", |_| {
        assert!(run(&fixture, &["clean", "--yes"]).exits(2).stderr.contains("is running here"));
    });
    let refs = || fixture.git("for-each-ref --format=%(refname) refs/rituals/");
    let kept = refs();

    let shown = run(&fixture, &["clean"]).exits(0).stdout;
    assert!(shown.contains("refs/rituals/green/") && shown.contains("and 1 kept ref."), "{shown}");
    assert_eq!(refs(), kept);

    let removed = run(&fixture, &["clean", "--yes", "--json"]).exits(0).result();
    for stored in [&removed["worktrees"][0], &removed["caches"]] {
        let folder = stored["folder"].as_str().unwrap();
        assert!(shown.contains(folder) && !std::path::Path::new(folder).exists());
    }
    assert!(refs().contains("offered") && !refs().contains("green"));
    assert_eq!(run(&fixture, &["clean"]).exits(0).stdout, "There is nothing to clean.\n");
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn doctor_checks_each_agent_that_has_a_job_and_says_what_it_cannot_do() {
    let scratch = Scratch::default();
    let agents = "[agent]\ncommand = 'cat'\njobs = { review = 'acp', doc = 'codex' }";
    scratch.write("home/.config/vekna/config.toml", agents);
    let text = scratch.rituals(&["doctor"]).run().exits(2).stdout;
    for said in ["Codex is not installed", "set `acp` under [agent]", "budgets hold only if"] {
        assert!(text.contains(said), "{text}");
    }
}

/// The check with this name that failed, as text.
fn fault(report: &Value, name: &str) -> String {
    assert_eq!(names(report, false), name);
    let mut checks = report["checks"].as_array().unwrap().iter();
    checks.find(|check| check["passed"] == false).unwrap().to_string()
}

#[test]
fn doctor_gate_runs_the_gate_on_the_base_in_a_worktree_and_names_the_file_that_it_lacks() {
    let fixture = HealFixture::github();
    fixture.advance("main", &[(".gitignore", ".env\n")]);
    fixture.red("red");
    fixture.scratch.write("repo/.env", "COLOUR=blue\n");
    fixture.gate("cat .env && tests");
    run(&fixture, &["doctor"]).exits(0);
    assert_eq!(fixture.noted("gates"), [""; 0]);

    let before = fixture.checkout();
    let report = run(&fixture, &["doctor", "--gate", "--json"]).exits(2).result();
    assert!(fault(&report, "gate run").contains("add .env to .worktreeinclude"), "{report}");
    assert_eq!(fixture.checkout(), before);

    fixture.scratch.write("repo/.worktreeinclude", ".env\n");
    for _ in 0..2 {
        assert!(run(&fixture, &["doctor", "--gate"]).exits(0).stdout.ends_with("All is ready.\n"));
    }
    assert_eq!(fixture.noted("gates"), ["main"; 3]);
    assert_eq!(fixture.noted("agents"), [""; 0]);
    assert_eq!(fixture.git("for-each-ref refs/rituals"), "");
}

#[test]
fn doctor_gate_names_the_hook_that_cannot_pass() {
    let fixture = HealFixture::github();
    for hook in ["pre-commit", "pre-merge-commit", "commit-msg", "pre-push"] {
        let path = format!("repo/.git/hooks/{hook}");
        fixture.script(&path, "company-linter");
        let fault =
            fault(&run(&fixture, &["doctor", "--gate", "--json"]).exits(2).result(), "hooks");
        assert!(fault.contains(hook) && fault.contains("`company-linter`"), "{fault}");
        // Hooks that a heal's commit satisfies are no fault.
        let usual = r#"[ "$(branch)" != main ] && { [ ! -f "$1" ] || grep -q '^fix: ' "$1"; }"#;
        fixture.script(&path, usual);
    }
    run(&fixture, &["doctor", "--gate"]).exits(0);
}

#[test]
fn doctor_gate_is_confined_and_stops_at_a_prepare_that_fails() {
    let fixture = HealFixture::local();
    let closed = fixture.scratch.write("home/notes", "");
    fixture.set(&format!("circle.prepare = 'cat {}'", closed.display()));
    let report = run(&fixture, &["doctor", "--gate", "--json"]).exits(2).result();
    assert!(fault(&report, "prepare").contains("to `read`"), "{report}");
    assert_eq!(fixture.noted("gates"), [""; 0]);
}

#[test]
fn a_keep_pattern_that_cannot_work_is_refused() {
    let fixture = HealFixture::local();
    for pattern in ["../out", "a[", "!build"] {
        fixture.set(&format!("circle.keep = ['{pattern}']"));
        let report = run(&fixture, &["doctor", "--json"]).exits(2).result();
        assert!(fault(&report, "config").contains("keep"), "{report}");
    }
}
