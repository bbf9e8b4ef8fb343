//! The `review` ritual.

use gates::ritual::heal::ReviewRitual;
use pacts::{
    forge::WriteResult,
    heal::{HealOutcome, ReviewResult},
};
use serde_json::json;

use super::{post::has_threads, *};

fn with_a_pull_request(trial: Trial) -> Trial {
    trial.forge("pull(*)").returns(Some(pull()));
    fetches(&trial);
    has_threads(&trial, Vec::new());
    has_a_diff(&trial);
    trial
}

fn finds_something(trial: &Trial) {
    let finding = json!({ "path": "a", "line": 1, "severity": "minor", "body": "Odd." });
    trial.agent("*").outputs(json!({ "summary": "Nearly.", "findings": [finding] }));
}

#[test]
fn a_review_is_printed_and_posted_only_on_a_yes() {
    for (answer, posted) in [("no", false), ("yes", true)] {
        let trial = with_a_pull_request(attended());
        finds_something(&trial);
        trial.operator("*").answers(answer);
        if posted {
            trial.forge("submit_review(*)").returns(post::posted());
            trial.forge("add_labels(*)").returns(WriteResult::Made);
        }
        let run = trial.cast::<ReviewRitual>(&["--number=1"]);
        assert_eq!(run.steps, ["FindCommits", "Examine", "OfferToPost"]);
        assert_eq!((run.reports[0].rows.len(), run.done::<ReviewResult>().posted), (1, posted));
    }
}

#[test]
fn a_plan_of_a_review_calls_no_agent() {
    let run = with_a_pull_request(trial()).cast::<ReviewRitual>(&["--number=1", "--plan-only"]);
    assert_eq!(run.done::<ReviewResult>().report.pulls[0].outcome, HealOutcome::Planned);
}
