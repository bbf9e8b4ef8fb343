use gates::ritual::labels::{HealLabels, IdentifyLabels, Labels};
use inits::trial::{Run, Trial};
use pacts::{forge::WriteResult, prelude::*};

fn accepting(trial: Trial) -> Trial {
    trial.forge("put_label(*)").always().returns(WriteResult::Made);
    trial
}

fn names(run: &Run) -> Vec<String> {
    serde_json::from_value(run.done::<Value>()["names"].take()).unwrap()
}

#[test]
fn each_ritual_writes_its_own_labels() {
    let pulls = names(&accepting(Trial::new()).cast::<HealLabels>(&[]));
    let issues = names(&accepting(Trial::new()).cast::<IdentifyLabels>(&[]));
    assert_eq!(pulls.len(), 4);
    assert_eq!(issues, ["feature", "edit", "chore", "bug", "S", "M", "L", "epic"]);

    let all = accepting(Trial::new()).cast::<Labels>(&[]);
    assert_eq!(names(&all), [pulls, issues].concat());
    assert_eq!(all.forge_calls.len(), 12);
}

#[test]
fn a_label_that_is_right_already_is_reported_quietly() {
    let trial = Trial::new();
    trial.forge("put_label(*)").returns(WriteResult::Needless);
    let run = accepting(trial).cast::<HealLabels>(&[]);
    let tones: Vec<_> = run.reports[0].rows.iter().map(|row| row.tone).collect();
    assert_eq!(tones, [Tone::Quiet, Tone::Good, Tone::Good, Tone::Good]);
}

#[test]
fn the_first_refusal_stops_the_cast() {
    let trial = Trial::new();
    trial.forge("put_label(*)").errs(Failure::failed("Not today"));
    let run = trial.cast::<Labels>(&[]);
    assert!(run.failure().message.contains("Not today"));
    assert_eq!(run.forge_calls.len(), 1);
}
