use gates::ritual::cover_diff::{CoverDiff, Measure, Weigh, WriteTests};
use inits::trial::Trial;
use pacts::prelude::*;

use crate::support::{MARKER, TEST, fields, step};

const CLEAR: &str = "Total:   4 lines\nMissing: 0 lines\nCoverage: 100%";
const GAP: &str = "app/a.py (50.0%): Missing lines 3,7-9\napp/b.py (100%)\nMissing: 4 lines";

fn trial() -> Trial {
    let rules = "'.' = 'anything'\napp = 'a unit test'\n'app/web/' = 'a request'\nap = 'nothing'";
    let config = format!("cabinet.coverage = 'cover'\n[settings.cover_diff.rules]\n{rules}");
    let trial = Trial::new().config(config);
    trial.shell("date +%s").always().passes("0");
    trial
}

#[test]
fn each_gap_gets_the_rule_of_its_deepest_folder() {
    let trial = trial();
    trial.shell("cover").fails("\u{feff}[cov] app/web/a (1).py (0.0%): Missing lines 2\r\n");
    trial.agent("*\napp/web/a (1).py:2\n*").edits("test_a.py", "", TEST).replies("");
    trial.shell("cover").passes(CLEAR);

    let run = trial.cast::<CoverDiff>(&[]);
    assert_eq!(run.done::<Value>(), json!({ "covered": true, "remaining": [], "dead": {} }));
    let rules = run.agent_calls[0].prompt.lines().filter(|line| line.starts_with("A gap"));
    assert_eq!(
        rules.collect::<Vec<_>>(),
        ["A gap under `app/web/`, unless a deeper folder is named, wants: a request"]
    );
}

#[test]
fn the_user_chooses_what_happens_to_dead_code() {
    let claiming = |trial: Trial| {
        trial.shell("cover").passes(GAP);
        trial.agent("*").replies("- dead: `app/a.py`: nothing calls it\ndead: other.py: unasked");
        trial
    };
    for (answer, told) in
        [("remove", "*to be removed:\napp/a.py*"), ("test", "*not dead*app/a.py*")]
    {
        let trial = claiming(trial());
        trial.operator("*app/a.py:3,7-9*nothing calls it*").answers(answer);
        trial.agent(told).edits("app/a.py", "a = 1\n", "a = 2\n").replies("");
        trial.shell("cover").passes(CLEAR);
        assert_eq!(trial.cast::<CoverDiff>(&[]).done::<Value>()["covered"], true);
    }
    let left = json!({
        "covered": false,
        "remaining": [{ "path": "app/a.py", "lines": "3,7-9" }],
        "dead": { "app/a.py": "nothing calls it" },
    });
    assert_eq!(claiming(trial().unattended()).cast::<CoverDiff>(&[]).gave_up::<Value>(), left);
}

#[test]
fn an_exclusion_is_held_and_does_not_count_as_coverage() {
    let trial = trial().unattended();
    trial.shell("cover").passes(GAP);
    trial.agent("*").edits("app/a.py", "a()\n", "a()  # pragma: no cover\n").replies("");
    trial.shell("cover").passes(CLEAR);
    let result = trial.cast::<CoverDiff>(&[]).gave_up::<Value>();
    assert_eq!(result["covered"], false);
    assert_eq!(result["held"][0]["offence"], "suppression");
}

#[test]
fn a_marker_is_undone_and_a_failing_new_test_does_not_count_as_coverage() {
    let trial = trial().unattended();
    trial.shell("cover").passes(GAP);
    trial.agent("*").edits("app/a.py", "a()\n", MARKER).replies("");
    trial.agent("*was undone*app/a.py*").edits("test_a.py", "", TEST).replies("");
    trial.shell("cover").fails(format!("FAILED test_a\n{CLEAR}"));
    trial.agent("*FAILED test_a*").replies("");
    assert_eq!(trial.cast::<CoverDiff>(&[]).gave_up::<Value>()["covered"], false);
}

#[test]
fn a_suite_that_is_red_from_the_start_costs_no_agent_call() {
    let trial = trial();
    trial.shell("cover").fails(CLEAR);
    let run = trial.cast::<CoverDiff>(&[]);
    assert_eq!((run.failure().exit_code(), run.agent_calls.len()), (1, 0));
}

fn measure() -> Measure {
    step(json!({ "left": 2, "edited": false, "dead": {}, "rulings": {} }))
}

#[test]
fn with_no_printed_report_the_gaps_come_from_the_lcov_file() {
    let trial = trial();
    trial.shell("cover").passes("3 passed");
    trial.shell("*lcov*").passes(GAP);
    let weigh = trial.walk(measure()).next::<Weigh>();
    assert_eq!(fields(&weigh)["report"]["gaps"], json!([{ "path": "app/a.py", "lines": "3,7-9" }]));
}

#[test]
fn with_no_report_at_all_it_is_a_set_up_error() {
    let trial = trial();
    trial.shell("cover").passes("3 passed");
    trial.shell("*lcov*").stderr("cause\nhint\n").exits(2, "");
    assert_eq!(trial.walk(measure()).failure().exit_code(), 2);
}

#[test]
fn a_call_that_edits_nothing_is_counted_and_nothing_is_measured_again() {
    let measuring = trial();
    measuring.shell("cover").passes(GAP);
    let weigh = measuring.walk(measure()).next::<Weigh>();
    let write_tests = Trial::new().walk(weigh).next::<WriteTests>();

    let writing = Trial::new();
    writing.agent("*app/a.py:3,7-9*").replies("");
    let weigh = fields(&writing.walk(write_tests).next::<Weigh>());
    assert_eq!((&weigh["work"]["left"], &weigh["setback"]), (&json!(1), &json!("NoEdit")));
}
