use pacts::{
    heal::{HistoryEntry, Job, JobSource},
    journal::CastId,
};

use super::*;
use crate::{
    heal::examples::{failed_check, work},
    land::failure::tests::failing as gate_failure,
};

fn failing(check: &str, line: &str) -> Change {
    let mut change = Change::for_job(work(), Job::new(JobSource::Ci(vec![failed_check(check)])));
    change.work.options.bound = 3;
    let failure = gate_failure(&format!("test {line} ... FAILED"));
    change.record(HistoryEntry::Reproduced { failure: Some(failure), changed_files: false });
    change
}

#[test]
fn a_failure_gets_the_bound_and_a_check_that_stays_red_twice_that() {
    let others = ["one", "two", "three", "four", "five", "six"];
    let cases: [(&str, &[&str], bool, bool); 7] = [
        ("test", &["same", "same"], false, false),
        ("test", &["same", "same", "same"], false, true),
        ("renamed", &["same", "same", "same"], true, true),
        ("test", &others[1..], false, false),
        ("test", &others, false, true),
        ("test", &others, true, false),
        ("lint", &others, false, false),
    ];
    for (check, lines, is_settled, stops) in cases {
        let mut change = failing("test", "same");
        for line in lines {
            let subject = failure_of(&failing(check, line));
            let earlier = Try { cast: CastId::new(*line), turn: 0, subject, is_settled };
            change.work.plan.record.tries.list.push(earlier);
        }
        assert_eq!(limit_before(&change, &Move::Repair).is_some(), stops, "{check} {lines:?}");
        assert_eq!(limit_before(&change, &Move::Land), None);
    }
}
