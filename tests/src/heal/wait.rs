//! `heal.mine --wait --detach`, on any hosted forge.

use pacts::heal::{HealOutcome, HealReport};

use super::{HealFixture, failed, passed};
use crate::{
    binary::{Detached, Run, eventually},
    forge::{Ci, Fixture},
};

pub fn it_repairs_again_until_ci_is_green<F: Fixture>(fixture: &HealFixture<F>) {
    let red = fixture.red("red");
    fixture.set("heal.push_anyway = ['unproven']");
    fixture.agent("if grep -q bug src/code; then mend; else echo fine > src/paths; fi");
    let cast = Detached::start(fixture.scratch, &mut fixture.command("heal.mine --wait"));
    let next_head = |last: &str, check: &Ci| {
        eventually(|| {
            // The check is reported anew each time, since the heal may have had it run again.
            fixture.set_check(last, check);
            std::thread::sleep(std::time::Duration::from_secs(1));
            fixture.published_head("red") != last
        });
        fixture.published_head("red")
    };

    let first = next_head(&red, &failed("test"));
    let second = next_head(&first, &failed("test").log("error: bad path separator"));
    assert_eq!(cast.logged()["state"], "running");
    fixture.set_check(&second, &passed("test"));

    let logged = cast.ended();
    assert_eq!(logged["state"], "done", "{logged:#}");
    let report: HealReport = serde_json::from_value(logged["result"].clone()).unwrap();
    let row = &report.pulls[0];
    assert_eq!((row.outcome, report.agent_calls), (HealOutcome::Healed, 2), "{row:?}");
    assert_eq!(row.note.matches("pushed").count(), 2, "{row:?}");
    assert!(row.note.ends_with("\nCI is green") && !row.note.contains("yet to report"), "{row:?}");
    assert_eq!([fixture.tip("red", "%H"), fixture.tip("red", "%P")], [second, first]);
    fixture.command("heal.mine --wait").run().exits(0);
    assert_eq!(fixture.noted("agents").len(), 2);
}
