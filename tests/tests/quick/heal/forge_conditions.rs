//! What a heal makes of forks, weak tokens, load, timeouts and broken runners.

use std::{io::Read, net::TcpListener, thread};

use pacts::forge::CheckState;
use tests::{
    binary::Run,
    forge::{Ci, Fixture},
    github::{Conditions, Fault, ORIGIN},
    gitlab::{self, Gitlab, Job, Pipeline},
    heal::{HealFixture, failed, passed},
    web::Response,
};

#[test]
fn in_a_clone_of_a_fork_the_parents_pull_requests_are_found() {
    let fixture = HealFixture::github();
    fixture.green("topic", &[("a", "")]);
    let [parent, fork] = [ORIGIN, "github/fork/project.git"].map(|it| fixture.scratch.path(it));
    fixture.bash(&format!(
        "git clone -q --bare {parent:?} {fork:?}
         git remote rename origin upstream; git remote add origin {fork:?}"
    ));
    fixture.set_conditions(Conditions { has_fork: true, ..Conditions::default() });
    fixture.cast("heal.mine").ends("healthy");
}

#[test]
fn a_fine_grained_token_is_enough_for_a_repair() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.set_conditions(Conditions { has_fine_grained_token: true, ..Conditions::default() });
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_job_that_timed_out_is_repaired() {
    let fixture = HealFixture::github();
    fixture.pull_with("slow", &[("src/code", "bug\n")], &[Ci::job("test", CheckState::Cancelled)]);
    let annotations = [("test", "The job has exceeded the maximum execution time of 10m0s")].into();
    fixture.set_conditions(Conditions { annotations, ..Conditions::default() });
    fixture.cast("heal.mine").ends("healed");
}

#[test]
fn a_query_that_is_too_heavy_blocks_no_pull_request() {
    let fixture = HealFixture::github();
    fixture.green("one", &[("a", "")]);
    fixture.green("two", &[("b", "")]);
    fixture.set_conditions(Conditions { pulls_within_limits: Some(1), ..Conditions::default() });
    fixture.cast("heal.mine").ends("healthy healthy");
}

#[test]
fn the_annotations_of_another_apps_check_reach_the_agent() {
    let fixture = HealFixture::github();
    fixture.pull_with("topic", &[("a", "")], &[Ci::status("scan", CheckState::Failed)]);
    fixture.set_conditions(Conditions {
        annotations: [("scan", "unused name")].into(),
        apps_checks: [("scan", "1 problem")].into(),
        ..Conditions::default()
    });
    fixture.cast("heal.mine").agent_calls(1);
    assert!(fixture.prompts().contains("unused name"));
}

#[test]
fn a_log_that_has_expired_is_told_from_none() {
    let fixture = HealFixture::github();
    fixture.pull_with("topic", &[("a", "")], &[failed("test").log("error: no")]);
    fixture.inject("/logs", Fault::Instead(Response::new(410, "{}")));
    fixture.inject("/rerun", Fault::Instead(Response::new(403, "{}")));
    fixture.cast("heal.mine").ends("blocked").says("topic", "expired");
}

#[test]
fn the_forge_is_reached_through_a_socks_proxy() {
    let fixture = HealFixture::github();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut cast = fixture.command("heal.mine --plan-only");
    cast.env("HTTPS_PROXY", format!("socks5h://{}", proxy.local_addr().unwrap()));
    cast.env("RITUALS_FORGE_API_URL", "https://forge.invalid/api/v3");
    let greeting = thread::spawn(move || {
        let mut version = [0];
        proxy.accept().unwrap().0.read_exact(&mut version).unwrap();
        version
    });
    cast.run().exits(2);
    assert!(greeting.is_finished());
    assert_eq!(greeting.join().unwrap(), [5]);
}

#[test]
fn glab_is_asked_for_a_token_that_has_not_expired() {
    let mut fixture = HealFixture::on(Gitlab::start);
    fixture.green("topic", &[("a", "")]);
    fixture.env.retain(|(name, _)| name != "GITLAB_TOKEN");
    let renewed =
        serde_json::json!({ "instance_url": fixture.url(), "token": { "token": gitlab::TOKEN } });
    fixture.program("glab", &format!("[ $1 = auth ] && echo '{renewed}' || echo expired"));
    fixture.cast("heal.mine").ends("healthy");
}

#[test]
fn a_gitlab_runner_that_broke_costs_no_gate_and_no_agent() {
    let fixture = HealFixture::on(Gitlab::start);
    let head = fixture.pull("topic", &[("a", "")]);
    let failure_reason = Some("runner_system_failure".into());
    let job = Job { failure_reason, log: "error: evicted".into(), ..Job::new("test", "failed") };
    fixture.state().run(Pipeline::new("push", "topic", &head, vec![job]));
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    assert_eq!(fixture.noted("gates").len(), 0);
}

#[test]
fn a_scheduled_pipeline_does_not_make_the_base_red() {
    let fixture = HealFixture::on(Gitlab::start);
    let head = fixture.published_head("main");
    fixture.set_check(&head, &passed("test"));
    let job = Job { log: "error: blocked".into(), ..Job::new("heal 12", "failed") };
    fixture.state().run(Pipeline::new("schedule", "main", &head, vec![job]));
    fixture.cast("heal.main").ends("healthy").agent_calls(0);
}
