//! An author's ritual on workers: leaving, cancelling, questions, the budget and secrets.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use tests::{
    binary::{Background, Run, eventually},
    github::Github,
    heal::HealFixture,
    model::{Model, Turn},
    probe::{Op, agent, sh},
    temporal::{Temporal, Worker},
};

use crate::sandbox::installed;

struct Team {
    fixture: HealFixture<Github<'static>>,
    temporal: Temporal,
}

impl Team {
    fn new() -> Self {
        let fixture = HealFixture::github();
        fixture.program("hold", r#"note pids $$; pause; echo "held by $WORKER""#);
        Self { fixture, temporal: Temporal::start() }
    }

    fn worker(&self, name: &str) -> Worker {
        Worker::start(&mut self.temporal.worker(&self.fixture, name, "--ritual script"))
    }

    fn rituals(&self, words: &str) -> Command {
        self.temporal.rituals(&self.fixture, words)
    }

    fn cast(&self, steps: &[Op]) -> Command {
        let mut cast = self.rituals("cast script --on temporal --steps");
        cast.arg(json!(steps).to_string());
        cast
    }

    fn newest(&self) -> Value {
        self.rituals("log --json").run().exits(0).result()[0].take()
    }

    fn until_held(&self, times: usize) {
        eventually(|| self.fixture.noted("paused").len() == times);
    }

    fn let_go(&self) {
        self.fixture.scratch.write("shared/go", "");
    }

    fn has_stopped(&self) -> bool {
        !self.fixture.noted("pids").iter().any(|pid| tests::programs::is_alive(pid))
    }
}

#[test]
fn the_terminal_leaves_and_comes_back_and_nothing_runs_twice() {
    let team = Team::new();
    let _worker = team.worker("one");
    let cast = Background::start(&mut team.cast(&[Op::Child(vec![sh("hold"), sh("echo later")])]));
    eventually(|| cast.stdout().contains("↳ shell  hold"));
    let left = cast.signal(Signal::INT).exits(130);
    assert!(left.stdout.contains("the workers go on with 1 cast"), "{}", left.stdout);

    let back = Background::start(&mut team.rituals("cast --continue"));
    eventually(|| back.stdout().contains("↳ shell  hold"));
    back.signal(Signal::KILL);
    team.let_go();
    eventually(|| team.temporal.is_idle());

    let ran = team.rituals("cast --continue").run().exits(0);
    assert_eq!(ran.result(), json!([["held by one", "later"]]));
    assert_eq!(team.fixture.noted("paused").len(), 1);
    let logged =
        team.rituals(&format!("log {}", team.newest()["id"].as_str().unwrap())).run().stdout;
    assert!(logged.contains("✓ shell  echo later"), "{logged}");
}

#[test]
fn cancel_reaches_the_worker_whether_or_not_the_terminal_is_there() {
    let team = Team::new();
    let _worker = team.worker("one");
    let cancel = || {
        team.rituals(&format!("cancel {}", team.newest()["id"].as_str().unwrap())).run().exits(0);
        eventually(|| team.has_stopped());
    };
    let cast = Background::start(&mut team.cast(&[Op::Child(vec![sh("hold")])]));
    team.until_held(1);
    cancel();
    cast.wait().exits(143);

    let cast = Background::start(&mut team.rituals("cast --continue"));
    team.until_held(2);
    cast.signal(Signal::HUP);
    cancel();

    team.let_go();
    assert_eq!(team.rituals("cast --continue").run().exits(0).result(), json!([["held by one"]]));
}

#[test]
fn a_worker_that_is_cut_off_stops_its_cast_and_resumes_it_when_the_server_is_back() {
    let mut team = Team::new();
    team.fixture.program("count", "note counts 1");
    team.fixture.set("workers.lost_after = '8s'");
    let _worker = team.worker("one");
    let cast = Background::start(&mut team.cast(&[Op::Child(vec![sh("count"), sh("hold")])]));
    team.until_held(1);
    team.temporal.kill();
    eventually(|| team.has_stopped());

    team.let_go();
    team.temporal.restart();
    assert_eq!(cast.wait().exits(0).result(), json!([["", "held by one"]]));
    assert_eq!(team.fixture.noted("counts").len(), 1);
}

#[test]
fn a_child_goes_on_where_it_was_and_elsewhere_if_that_worker_leaves() {
    let team = Team::new();
    team.fixture.program("count", r#"note counts "$WORKER""#);
    let first = team.worker("one");
    let cast = Background::start(&mut team.cast(&[Op::Child(vec![sh("count"), sh("hold")])]));
    team.until_held(1);
    let _others = ["two", "three"].map(|name| team.worker(name));
    team.rituals(&format!("cancel {}", team.newest()["id"].as_str().unwrap())).run().exits(0);
    cast.wait().exits(143);

    let cast = Background::start(&mut team.rituals("cast --continue"));
    team.until_held(2);
    assert_eq!(team.fixture.noted("counts"), ["one"]);
    drop(first);
    team.let_go();
    let ran = cast.wait().exits(0);
    assert_eq!(team.fixture.noted("counts").len(), 2);
    let next = format!("/{}/clone", team.fixture.noted("counts")[1]);
    assert!(ran.stdout.contains(&next), "its news goes on: {}", ran.stdout);
}

#[test]
fn a_child_that_loses_a_race_is_withdrawn() {
    let team = Team::new();
    let _worker = team.worker("one");
    let paused = team.fixture.scratch.path("shared/paused");
    let winner = sh(&format!("until [ -e {} ]; do sleep 0.1; done", paused.display()));
    team.cast(&[Op::Race(vec![Op::Child(vec![sh("hold")]), winner])]).run().exits(0);
    eventually(|| team.has_stopped());
}

#[test]
fn a_childs_questions_are_answered_where_the_cast_was_started() {
    let team = Team::new();
    let _worker = team.worker("one");
    let questions = vec![Op::OneOf(vec!["red".into(), "blue".into()]), Op::Free];
    let mut cast = team.cast(&[Op::Child(questions)]);
    let typed = std::fs::File::open(team.fixture.scratch.write("typed", "2\nbecause\n")).unwrap();
    assert_eq!(
        cast.arg("--attended").stdin(typed).run().exits(0).result(),
        json!([["blue", "because"]])
    );
}

#[test]
fn the_budget_holds_across_workers() {
    let mut team = Team::new();
    let model = Model::playing(|_| Turn::text("Done.").tokens(10_000, 1_000));
    team.fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    team.fixture.env.extend(model.env());
    team.fixture.env.push(("RITUALS_CLAUDE".into(), installed("RITUALS_E2E_CLAUDE")));
    let steps = [Op::Child(vec![agent("Six cents."), sh("hold"), agent("Six more.")])];

    // The second worker starts afresh, with what the first has left of the money.
    let first = team.worker("one");
    let cast = Background::start(team.cast(&steps).arg("--max-cost=0.12"));
    team.until_held(1);
    drop(first);
    team.let_go();
    let _second = team.worker("two");
    let paused = cast.wait().exits(1);
    assert!(paused.stderr.contains("the budget is spent"), "{}", paused.stderr);
    assert_eq!((model.requests().len(), &team.newest()["cost_usd"]), (2, &json!(0.12)));

    let ran = team.rituals("cast --continue --max-cost=1").run().exits(0);
    assert_eq!(ran.result(), json!([["Done.", "held by two", "Done."]]));
    // The call that met the limit is made again.
    assert_eq!((model.requests().len(), &team.newest()["cost_usd"]), (4, &json!(0.24)));
}

#[test]
fn a_child_that_is_out_keeps_its_share_across_a_resume() {
    let team = Team::new();
    team.fixture.program("count", "note counts 1");
    let _worker = team.worker("one");
    let paused = team.fixture.scratch.path("shared/paused");
    let after_it = sh(&format!("until [ -e {} ]; do sleep 0.1; done", paused.display()));
    let later = Op::Seq(vec![after_it, Op::Child(vec![sh("count")])]);
    let steps = [Op::Join(vec![later, Op::Child(vec![sh("hold")])])];
    let cast = Background::start(team.cast(&steps).args(["--max-cost=5", "--max-cost-each=5"]));
    eventually(|| cast.stdout().contains("✓ shell  until"));
    cast.signal(Signal::INT).exits(130);

    // Now the other child asks first.
    let back = Background::start(&mut team.rituals("cast --continue"));
    eventually(|| back.stdout().contains("↳ shell  hold"));
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert!(team.fixture.noted("counts").is_empty(), "{}", back.stdout());
    team.let_go();
    back.wait().exits(0);
    assert_eq!(team.fixture.noted("counts").len(), 1);
}

#[test]
fn a_secret_travels_in_neither_direction_and_a_worker_that_has_it_can_use_it() {
    let mut team = Team::new();
    let (shared, own) = ("open-sesame-shared", "open-sesame-of-the-worker");
    team.fixture.env.push(("DEPLOY_TOKEN".into(), shared.into()));
    let file = team.fixture.scratch.write("shared/own", own);
    let mut worker = team.temporal.worker(&team.fixture, "one", "--ritual script");
    let _worker = Worker::start(worker.env("OWN_TOKEN", own));

    let steps =
        vec![sh(&format!("printf {shared} | wc -c")), sh(&format!("cat {}", file.display()))];
    assert_eq!(team.cast(&[Op::Child(steps)]).run().exits(0).result(), json!([["18", "[secret]"]]));
    assert!(team.temporal.holds("| wc -c") && !team.temporal.holds("open-sesame"));
}

#[test]
fn a_worker_runs_only_its_rituals_and_its_repository() {
    let (team, other) = (Team::new(), HealFixture::github());
    let _heals_only = Worker::start(&mut team.temporal.worker(&team.fixture, "one", ""));
    let elsewhere = Background::start(&mut team.temporal.worker(&other, "two", "--ritual script"));
    eventually(|| elsewhere.stdout().contains("ready"));

    team.let_go();
    let cast = Background::start(&mut team.cast(&[Op::Child(vec![sh("hold")])]));
    eventually(|| {
        cast.stdout().contains("waiting for a free worker that runs script from rituals/")
    });
    let _right = team.worker("three");
    assert_eq!(cast.wait().exits(0).result(), json!([["held by three"]]));
    assert!(!elsewhere.stdout().contains("began"));
}
