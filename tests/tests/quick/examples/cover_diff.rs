use rituals::prelude::*;
use tests::{
    binary::{Ran, Run},
    scratch::Scratch,
};

use crate::cli::project;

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
fn an_lcov_file_is_compared_with_what_the_branch_changes() {
    let scratch = branch("cp measured web/out");
    let gaps = |flag| cast(&scratch, flag).exits(1).result()["remaining"].take();
    let expected =
        json!([{ "path": "web/é \"a\".js", "lines": "2-3,6" }, { "path": "new.js", "lines": "2" }]);
    assert_eq!(gaps("--bound=0"), expected);
    assert_eq!(cast(&scratch, "--bound=1").exits(0).result()["covered"], true);
}

#[test]
fn an_lcov_file_that_says_nothing_of_these_changes_is_an_error() {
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
