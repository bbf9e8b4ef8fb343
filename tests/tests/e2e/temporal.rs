//! Casts on workers, with a real Temporal server.

mod authors;

use pacts::heal::{HealOutcome, HealReport};
use tests::{
    binary::{Background, Ran, Run, eventually},
    forge::{Fixture, User},
    heal::{HealFixture, failed},
    temporal::{Temporal, Worker},
};

#[track_caller]
fn report(ran: &Ran, outcomes: &[HealOutcome]) -> HealReport {
    let report: HealReport = serde_json::from_value(ran.result()).unwrap();
    let found: Vec<_> = report.pulls.iter().map(|row| row.outcome).collect();
    assert_eq!(found, outcomes, "{}{}", ran.stdout, ran.stderr);
    report
}

#[test]
fn twelve_pull_requests_outlast_a_killed_worker_and_a_restarted_server() {
    let (fixture, mut temporal) = (HealFixture::gitea(), Temporal::start());
    let branches: Vec<_> = (1..=12).map(|n| format!("red-{n}")).collect();
    let red = |branch: &String| {
        fixture.pull_with(branch, &[(&format!("src/{branch}"), "bug\n")], &[failed("test")])
    };
    let heads: Vec<_> = branches.iter().map(red).collect();
    fixture.talker(
        r#"note workers "$WORKER"
           [ "$WORKER" != doomed ] || { mend; pause; }
           [ "$(grep -c '' "$SHARED/workers")" != 6 ] || until [ -e "$SHARED/go" ]; do sleep 0.1; done
           findings() { :; }"#,
    );
    fixture.set("workers.lost_after = '30s'");
    let [doomed, _one, _two] = ["doomed", "one", "two"]
        .map(|name| Worker::start(&mut temporal.worker(&fixture, name, "--jobs=1")));
    let words = "cast heal.mine --on temporal --tasks merge,ci,review";
    let cast = Background::start(&mut temporal.rituals(&fixture, words));

    eventually(|| fixture.noted("paused").len() == 1 && fixture.noted("workers").len() >= 6);
    let number = branches.iter().position(|it| *it == fixture.noted("paused")[0]).unwrap() + 1;
    eventually(|| cast.stdout().contains(&format!("#{number}   ↳ coding")));
    doomed.kill();
    temporal.restart();
    fixture.scratch.write("shared/go", "");

    let ran = cast.wait().exits(0);
    let report = report(&ran, &[HealOutcome::Healed; 12]);
    assert_eq!(
        report.agent_calls,
        12 + 12 + 1,
        "a repair and a review each, and the one that was lost"
    );
    assert_eq!(fixture.noted("workers").len(), 25);
    let on_the_base = fixture.noted("gates").iter().filter(|branch| *branch == "main").count();
    assert!((1..=3).contains(&on_the_base), "{on_the_base} runs, where each worker needs one");
    for name in ["doomed", "one", "two"] {
        assert!(ran.stdout.contains(&format!("/{name}/clone")), "{name} did nothing");
    }
    for (number, (branch, head)) in (1..).zip(branches.iter().zip(heads)) {
        fixture.git(&format!("fetch --quiet origin {branch}"));
        assert_eq!(
            (fixture.tip(branch, "%P"), fixture.file(branch, &format!("src/{branch}"))),
            (head, "fix".into())
        );
        let reviews = fixture.get(&format!("/pulls/{number}/reviews"));
        assert_eq!(reviews.as_array().unwrap().len(), 1, "{reviews}");
    }
    assert!(temporal.holds("--number=12") && !temporal.holds(&Fixture::env(&*fixture)[0].1));
    assert!(!temporal.holds(fixture.scratch.path("home").to_str().unwrap()));
}

#[test]
fn two_casts_take_turns_at_a_pull_request_on_a_worker_with_its_own_account() {
    let (fixture, temporal) = (HealFixture::gitea(), Temporal::start());
    let head = fixture.red("red");
    fixture.agent("pause; mend");
    let _workers = ["one", "two"].map(|name| {
        Worker::start(
            temporal.worker(&fixture, name, "").env("GITEA_TOKEN", fixture.token(User::Reviewer)),
        )
    });
    let cast =
        || Background::start(&mut temporal.rituals(&fixture, "cast heal.mine --on temporal"));
    let first = cast();
    eventually(|| fixture.noted("paused").len() == 1);
    let second = cast();
    eventually(|| second.stdout().contains("or for another cast"));
    fixture.scratch.write("shared/go", "");

    report(&first.wait().exits(0), &[HealOutcome::Healed]);
    assert_eq!(report(&second.wait().exits(0), &[HealOutcome::Waiting]).agent_calls, 0);
    fixture.git("fetch --quiet origin");
    assert_eq!((fixture.noted("agents").len(), fixture.tip("red", "%P")), (1, head));
}

#[test]
fn what_one_worker_gave_up_is_not_paid_for_on_another() {
    let (fixture, temporal) = (HealFixture::github(), Temporal::start());
    fixture.pull_with("unfixable", &[("src/code", "hopeless\n")], &[failed("test")]);
    let _workers =
        ["one", "two", "three"].map(|name| Worker::start(&mut temporal.worker(&fixture, name, "")));
    let calls = [(); 4].map(|()| {
        let ran = temporal.rituals(&fixture, "cast heal.mine --on temporal").run().exits(1);
        report(&ran, &[HealOutcome::Blocked]).agent_calls
    });
    assert_eq!(calls, [2, 0, 0, 0]);
}

#[test]
fn what_a_worker_holds_is_accepted_by_the_sender_after_the_worker_is_gone() {
    let (fixture, temporal) = (HealFixture::gitea(), Temporal::start());
    let head = fixture.red("red");
    let worker = Worker::start(&mut temporal.worker(&fixture, "one", ""));
    let ran = temporal.rituals(&fixture, "cast heal.mine --on temporal --ask").run().exits(0);
    report(&ran, &[HealOutcome::Waiting]);
    drop(worker);
    std::fs::remove_dir_all(fixture.scratch.path("one")).unwrap();

    assert!(fixture.inbox().contains("accept 1"));
    fixture.rituals("accept 1").run().exits(0);
    assert_eq!((fixture.tip("red", "%P"), fixture.file("red", "src/code")), (head, "fix".into()));
    assert_eq!(fixture.noted("agents").len(), 1);
}

#[test]
fn what_cannot_run_on_workers_is_refused_at_once() {
    let (fixture, temporal) = (HealFixture::github(), Temporal::start());
    fixture.red("red");
    let mut local = temporal.rituals(&fixture, "cast heal.mine --on temporal --forge local");
    assert!(local.run().exits(2).stderr.contains("workers cannot heal the local branches"));
    for ritual in ["heal.pr --number 1", "heal.main"] {
        let ran = temporal.rituals(&fixture, &format!("cast {ritual} --on temporal")).run();
        assert!(ran.exits(2).stderr.contains("nothing to hand to workers"));
    }
    let ran = temporal.rituals(&fixture, "worker").env("TEMPORAL_NAMESPACE", "typo").run().exits(2);
    assert!(ran.stderr.contains("typo is not found") && !ran.stdout.contains("ready"), "{ran:?}");
    let commands =
        ["cast heal.mine --on temporal", "worker"].map(|words| temporal.rituals(&fixture, words));
    drop(temporal);
    for mut command in commands {
        assert!(command.run().exits(2).stderr.contains("cannot reach Temporal at 127.0.0.1:"));
    }
}
