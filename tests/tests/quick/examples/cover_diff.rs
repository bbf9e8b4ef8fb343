use gates::ritual::cover_diff::CoverDiff;
use rituals::{prelude::*, trial::Trial};
use tests::{
    binary::{Ran, Run},
    scratch::Scratch,
};

use super::TEST;
use crate::cli::project;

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
fn dead_code_is_the_operators_to_rule_on() {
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
fn an_exclusion_is_undone_and_a_failing_new_test_is_not_cover() {
    let trial = trial().unattended();
    trial.shell("cover").passes(GAP);
    trial.agent("*").edits("app/a.py", "a()\n", "a()  # pragma: no cover\n").replies("");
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
    assert_eq!(run.failure().message, "`cover` fails, and names no uncovered line");
}

/// A branch that changes lines 2 to 4 of one file, with line 6 uncommitted and one file untracked.
fn branch(coverage: &str) -> Scratch {
    let scratch = project("sed 's/,0/,1/' measured > raised; mv raised measured");
    scratch.commit("repo", &[("web/é \"a\".js", "1\n2\n3\n4\n5\n6\n"), ("old.js", "1\n")]);
    scratch.git("repo", &["switch", "--quiet", "--create", "topic"]);
    scratch.commit("repo", &[("web/é \"a\".js", "1\n++ b\nc\nd\n5\n6\n")]);
    scratch.write("repo/web/é \"a\".js", "1\n++ b\nc\nd\n5\nf\n");
    scratch.write("repo/new.js", "1\n2\n");
    let config = format!("cabinet.coverage = '{coverage}'\nsettings.cover_diff.lcov = 'web/out'");
    scratch.write("repo/.vekna.toml", &config);
    let lcov = format!(
        "\u{feff}SF:é \"a\".js\nDA:1,0\nDA:2,0\nDA:3,0\nDA:4,0\nDA:5,0\nDA:6,0\nend_of_record\n\
         SF:./web/é \"a\".js\nDA:4,2\nend_of_record\nSF:old.js\nDA:1,0\nend_of_record\n\
         SF:{}\nDA:1,3\nDA:2,0\nend_of_record\n",
        scratch.path("repo/new.js").display()
    );
    scratch.write("repo/measured", &lcov.replace('\n', "\r\n"));
    scratch
}

fn cast(scratch: &Scratch, flag: &str) -> Ran {
    scratch.rituals(&["cast", "cover_diff", flag]).run()
}

#[test]
fn an_lcov_file_is_held_against_what_the_branch_changes() {
    let scratch = branch("cp measured web/out");
    let gaps = |flag| cast(&scratch, flag).exits(1).result()["remaining"].take();
    let expected =
        json!([{ "path": "web/é \"a\".js", "lines": "2-3,6" }, { "path": "new.js", "lines": "2" }]);
    assert_eq!(gaps("--bound=0"), expected);
    assert_eq!(cast(&scratch, "--bound=1").exits(0).result()["covered"], true);
}

#[test]
fn an_lcov_file_that_says_nothing_of_these_changes_is_never_taken_for_cover() {
    for (coverage, flag, said) in [
        (
            "cp measured web/out; touch -t 200001010000 web/out",
            "--bound=1",
            "wrote none of: web/out",
        ),
        ("echo SF:/elsewhere/a.js > web/out", "--bound=1", "names no file of this repository"),
        ("cp measured web/out", "--base=--all", "shares no history with any of: --all"),
    ] {
        let ran = cast(&branch(coverage), flag).exits(2);
        assert!(ran.stderr.contains(said), "{}", ran.stderr);
    }
}
