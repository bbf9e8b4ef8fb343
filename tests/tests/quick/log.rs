//! What `log` says of heals.

use regex::Regex;
use tests::{binary::Run, heal::HealFixture};

#[test]
fn a_plan_is_told_from_a_heal_and_each_is_summed_up_before_its_steps() {
    let fixture = HealFixture::local();
    fixture.conflicting("topic");
    fixture.cast("heal.mine --plan-only").ends("planned");
    fixture.cast("heal.mine").ends("healed");
    let log = |words: &str| fixture.rituals(words).run().exits(0);

    let casts = log("log --json").result();
    assert_eq!([&casts[0]["plan_only"], &casts[1]["plan_only"]], [false, true]);
    let mut printed = log("log").stdout;
    for cast in casts.as_array().unwrap() {
        let whole = log(&format!("log {}", cast["id"].as_str().unwrap())).stdout;
        printed += &format!("\n{}", whole.split_once('▶').unwrap().0);
    }
    let printed = tests::binary::steady(fixture.scratch, &printed);
    // The padding after a time depends on its length.
    let padding = Regex::new("TIME +").unwrap();
    insta::assert_snapshot!(padding.replace_all(&printed, "TIME  "));
}
