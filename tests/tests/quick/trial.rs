//! `rituals::trial`, as an author uses it.

use std::time::Duration;

use rituals::{prelude::*, trial::Trial};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tests::{
    binary::Run as _,
    probe::{Op, Script, agent, sh},
    scratch::Scratch,
};

use crate::cli::project;

fn cast(trial: Trial, steps: &[Op]) -> rituals::trial::Run {
    trial.cast::<Script>(&["--steps", &json!(steps).to_string()])
}

/// What the test would fail with.
fn complaint(test: impl FnOnce()) -> String {
    *std::panic::catch_unwind(std::panic::AssertUnwindSafe(test)).unwrap_err().downcast().unwrap()
}

#[test]
fn every_party_is_scripted_and_every_call_is_seen() {
    let trial = Trial::new();
    trial.shell("make *").passes("second");
    trial.shell("true").always().passes("first");
    trial.agent("Plan*").asks("Which way?").replies("planned");
    trial.agent("Act*").replies("acted");
    trial.operator("*Which way?").answers("left");
    trial.operator("Which?").answers("2");
    trial.child("script *").returns(7);
    let talk = |prompt: &str| Op::Agent(prompt.into(), Some("key".into()));
    let choice = Op::OneOf(vec!["a".into(), "b".into()]);
    let steps = [
        Op::Join(vec![sh("true"), sh("make it"), sh("true")]),
        talk("Plan it"),
        talk("Act"),
        choice,
        Op::Child(vec![]),
    ];

    let run = cast(trial, &steps);
    assert_eq!(
        run.done::<Value>(),
        json!([["first", "second", "first"], "planned", "acted", "b", 7])
    );
    assert_eq!(run.steps, ["Play"; 5]);
    assert_eq!(run.commands, ["true", "make it", "true"]);
    assert_eq!(run.children, ["script --steps=[]"]);
    let [plan, act] = &run.agent_calls[..] else { panic!() };
    assert_eq!(
        (&plan.answers[..], plan.continues, act.continues),
        (&["left".to_owned()][..], None, Some(0))
    );
}

#[test]
fn typed_output_is_validated_and_budgets_hold_as_in_a_real_cast() {
    let trial = Trial::new();
    trial.agent("*did not fit*").costs(25.0).outputs(json!({"size": 3}));
    trial.agent("*").outputs(json!({"size": 300}));
    let run = cast(trial, &[Op::Typed("Measure".into()), agent("More")]);
    assert_eq!(run.failure().message, "the budget of $25.00 is spent");
    assert_eq!(run.agent_calls.len(), 2);
}

#[test]
fn an_unscripted_call_fails_the_test_although_the_ritual_recovers() {
    let said = complaint(|| drop(cast(Trial::new(), &[Op::Risky(Box::new(sh("rm -r src")))])));
    assert_eq!(
        said,
        "no reply is scripted for this shell call: rm -r src\nsteps taken: Play, Recover"
    );
}

#[test]
fn an_unused_reply_and_an_answer_that_does_not_fit_fail_the_test() {
    let trial = Trial::new();
    trial.operator("Go on?").answers("perhaps");
    trial.agent("*").replies("unused");
    let said = complaint(|| drop(cast(trial, &[Op::YesNo(None)])));
    let expected = "`perhaps` does not answer `Go on?`: answer yes or no\nthe reply to agent `*` was never used";
    assert!(said.starts_with(expected), "{said}");
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Patrol {
    rounds: u32,
}

impl Step for Patrol {
    type Exits = (Patrol, Done<String>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let branch = cast.services().scm().await?.current_branch().await?;
        cast.services().forge(None).await?.my_pulls(branch.as_ref()).await?;
        let hour = Duration::from_secs(3600);
        cast.timeout(2 * hour, cast.sleep(hour)).await?;
        match cast.coding("Tidy up").approve("Bash").guarded().await?.refused {
            Some(refusal) => gave_up(refusal.findings[0].path.clone()),
            None => next(Patrol { rounds: self.rounds + 1 }),
        }
    }
}

fn patrolling() -> Trial {
    let trial = Trial::new();
    trial.git("current_branch()").returns(Some(pacts::scm::Branch::new("topic")));
    trial.forge("my_pulls(*topic*)").returns(pacts::forge::Pulls::default());
    trial
}

#[test]
fn one_step_is_walked_with_git_the_forge_and_no_waiting() {
    let trial = patrolling();
    trial.agent("Tidy up").uses("Bash", json!({"command": "rm old"})).replies("");
    trial.operator("*rm old*").answers("no");
    let run = trial.walk(Patrol { rounds: 1 });
    assert_eq!(run.next::<Patrol>(), Patrol { rounds: 2 });
    assert_eq!(run.agent_calls[0].denied, ["Bash"]);
    assert_eq!(complaint(|| run.done()), "expected a result, but it goes to Patrol");
}

#[test]
fn the_real_guard_reads_a_scripted_agents_edits() {
    let trial = patrolling().unattended();
    trial.agent("*").edits("test_a.py", "", "<<<<<<< ours\n").replies("");
    assert_eq!(trial.walk(Patrol { rounds: 0 }).gave_up::<String>(), "test_a.py");
}

#[derive(Serialize, Deserialize)]
struct Measure;

impl Step for Measure {
    type Exits = (Done<(u8, bool)>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let typed = cast.coding("Measure").guarded().output().await?;
        done((typed.value, typed.reply.refused.is_some()))
    }
}

#[test]
fn an_undo_is_not_forgotten_when_the_answer_is_asked_for_again() {
    let trial = Trial::new().unattended();
    trial.agent("*did not fit*Why your last attempt was undone*").outputs(json!(3));
    trial.agent("*").edits("test_a.py", "", "<<<<<<< ours\n").outputs(json!(300));
    assert_eq!(trial.walk(Measure).done::<(u8, bool)>(), (3, true));
}

#[test]
fn a_reply_of_the_wrong_type_names_the_right_one() {
    let trial = Trial::new();
    trial.git("*").returns("topic");
    let said = complaint(|| drop(trial.walk(Patrol { rounds: 0 })));
    assert!(
        said.starts_with(
            "the reply to git `*` must be a `core::option::Option<pacts::scm::Branch>`"
        ),
        "{said}"
    );
}

fn fixture(scratch: &Scratch) -> Value {
    let id = scratch.probes(&["log", "--json"]).run().result()[0]["id"].take();
    let printed = scratch.probes(&["log", id.as_str().unwrap(), "--fixture"]).run().exits(0).stdout;
    serde_json::from_str(&printed).unwrap()
}

#[test]
fn a_real_cast_replays_with_nothing_run_and_its_first_divergence_is_named() {
    let scratch = project("echo done");
    let own = Op::Medium("own".into(), Box::new(sh("echo inner")));
    let steps = vec![
        Op::Race(vec![sh("sleep 60"), sh("echo quick")]),
        Op::Seq(vec![agent("Mend\nit well"), own, Op::YesNo(Some(true)), sh("echo last")]),
        Op::Child(vec![sh("echo child")]),
    ];
    scratch.cast(&steps).run().exits(0);
    let recorded = fixture(&scratch);
    drop(scratch);
    Trial::new().replay::<Script>(&recorded.to_string());

    // The flags stand in for the ritual's code.
    let diverges = |old: &str, new: &str| {
        let mut changed = recorded.clone();
        changed["order"]["flags"] = json!([format!("--steps={}", json!(steps)).replace(old, new)]);
        complaint(|| Trial::new().replay::<Script>(&changed.to_string()))
    };
    assert_eq!(
        diverges("it well", "it fast"),
        "first divergence, in step 2, Play: coding `Mend…` differs from the recording:\n  \
         recorded: it well\n  now:      it fast"
    );
    assert_eq!(
        diverges(r#",{"Sh":"echo last"}"#, ""),
        "first divergence, in step 2, Play: shell `echo last` is no longer called"
    );
    let said = diverges(r#"{"Sh":"echo last"}"#, r#"{"Sh":"echo last"},{"Give":"more"}"#);
    assert!(said.starts_with("first divergence, in step 3, Play: it ends with"), "{said}");
}
