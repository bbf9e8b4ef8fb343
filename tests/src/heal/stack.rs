//! A stack of pull requests, as it must go on every forge.

use super::{HealFixture, failed, passed};
use crate::forge::Fixture;

/// `heir` is red only through its parent, and `rival` is fine until the parent is repaired.
pub fn a_parent_is_healed_first_and_its_children_take_it_in<F: Fixture>(fixture: &HealFixture<F>) {
    let parent = fixture.advance("parent", &[("src/code", "bug\n")]);
    fixture.set_check(&parent, &failed("test"));
    for (child, file, check) in
        [("heir", "src/more", failed("test")), ("rival", "src/code", passed("test"))]
    {
        fixture.git(&format!("branch {child} parent"));
        let head = fixture.commit(child, &[(file, "mine\n")]);
        fixture.open_onto(child, "parent");
        fixture.set_check(&head, &check);
    }
    fixture.open("parent");

    fixture.cast("heal.mine --jobs 3").ends("healed healed healed").agent_calls(2);

    let repaired = fixture.published_head("parent");
    assert_eq!(fixture.tip("parent", "%P"), parent);
    for child in ["heir", "rival"] {
        assert_eq!(fixture.tip(child, "%P").split(' ').nth(1), Some(&*repaired));
    }
    assert_eq!(fixture.noted("agents"), ["parent sonnet", "rival sonnet"]);
    assert_eq!(fixture.file("heir", "src/code"), "fix");
}
