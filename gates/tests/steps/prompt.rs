use gates::ritual::prompt::Ask;
use inits::trial::Trial;
use pacts::prelude::*;

use crate::support::{MARKER, TEST, step};

#[test]
fn the_agents_reply_is_the_result() {
    let trial = Trial::new();
    trial.agent("Add a.").edits("a.py", "", "a = 1\n").replies("Added.");
    assert_eq!(
        trial.walk(step::<Ask>(json!("Add a."))).done::<Value>(),
        json!({ "output": "Added." })
    );
}

#[test]
fn an_undone_edit_gives_up_with_the_findings() {
    let trial = Trial::new().unattended();
    trial.agent("*").edits("test_a.py", "", MARKER).replies("");
    let result = trial.walk(step::<Ask>(json!("Tidy up."))).gave_up::<Value>();
    assert_eq!(result["undone_for"][0]["offence"], "conflict_marker");
}

#[test]
fn a_held_edit_stays_and_is_named() {
    let trial = Trial::new().unattended();
    trial.agent("*").edits("test_a.py", TEST, "").replies("");
    let result = trial.walk(step::<Ask>(json!("Tidy up."))).gave_up::<Value>();
    assert_eq!(result["held"][0]["verdict"], "hold");
    assert_eq!(result.get("undone_for"), None);
}
