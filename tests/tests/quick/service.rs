//! `rituals service`, with a script in the place of the service manager.
#![cfg(target_os = "linux")]

use tests::{binary::Run, heal::HealFixture};

const UNIT: &str = "home/.config/systemd/user/rituals.service";

#[test]
fn it_installs_a_unit_that_heals_with_no_token_in_it_and_removes_it() {
    let fixture = HealFixture::github();
    fixture.program("systemctl", r#"note systemctl "$*""#);
    let run = |words: &str| fixture.rituals(&format!("service {words}")).run();
    assert!(run("install").exits(2).stderr.contains("no project to heal"));
    fixture.set(&format!("heal.projects = [{:?}]", fixture.scratch.path("repo")));
    run("install -- --no-such-flag").exits(2);
    assert_eq!(run("--json").exits(0).result()["state"], "not_installed");

    assert_eq!(run("--json install --every=1h -- --ask").exits(0).result()["state"], "running");
    let unit = fixture.scratch.read(UNIT);
    assert!(unit.contains(r#""heal.mine" "--all" "--unattended" "--every=1h" "--ask""#), "{unit}");
    assert!(!unit.contains(tests::github::TOKEN) && unit.contains("Environment=\"PATH="), "{unit}");
    assert!(fixture.noted("systemctl").contains(&"--user enable rituals.service".to_owned()));

    assert_eq!(run("--json remove").exits(0).result()["state"], "not_installed");
    assert!(
        fixture.noted("systemctl").contains(&"--user disable --now rituals.service".to_owned())
    );
}

#[test]
fn with_no_service_manager_it_writes_nothing() {
    let fixture = HealFixture::local();
    fixture.program("systemctl", "echo Failed to connect to bus >&2; exit 1");
    fixture.set(&format!("heal.projects = [{:?}]", fixture.scratch.path("repo")));
    let ran = fixture.rituals("service install").run().exits(2);
    assert!(ran.stderr.contains("Failed to connect") && !fixture.scratch.path(UNIT).exists());
}
