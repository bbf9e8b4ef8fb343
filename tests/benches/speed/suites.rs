//! How much of the user's suite a repair runs. These are counts, and no times.

use tests::{
    forge::Fixture,
    heal::{HealFixture, failed, passed, suite::TESTS},
};

use crate::measure::{heading, once, program};

const LATER_REPAIRS: usize = 5;

pub fn run() {
    heading(&["Repair", "The first on a machine", "Each later one"]);
    let binary = program("BINARY");

    let fixture = HealFixture::github().with_suite();
    let [first, later] = [1, LATER_REPAIRS].map(|repairs| {
        for number in 0..repairs {
            fixture.with_failing_test(&format!("b{repairs}x{number}x"), "bug\n");
        }
        once(&binary, &fixture.command("heal.mine"), 0);
        fixture.take_noted("executions").len() as f64 / (repairs * (TESTS + 1)) as f64
    });
    println!("| CI names the failing test: executions, in suites | {first:.2} | {later:.2} |");

    let fixture = HealFixture::github();
    fixture.set_check(&fixture.published_head("main"), &passed("test"));
    let [first, later] = [1, LATER_REPAIRS].map(|repairs| {
        for number in 0..repairs {
            let branch = format!("b{repairs}x{number}");
            fixture.pull_with(&branch, &[(&format!("src/{branch}"), "bug\n")], &[failed("test")]);
        }
        let moved_base = fixture.advance("main", &[("notes", &repairs.to_string())]);
        fixture.set_check(&moved_base, &passed("test"));
        once(&binary, &fixture.command("heal.mine"), 0);
        fixture.take_noted("gates").len() as f64 / repairs as f64
    });
    println!("| The gate cannot select, and the base has moved: gate runs | {first} | {later} |");
}
