//! A stack of pull requests, as it must go on every forge.

use super::{Bench, failed, passed};
use crate::forge::Fixture;

/// `heir` is red only through its parent, and `rival` is fine until the parent is repaired.
pub fn a_parent_is_healed_first_and_its_children_take_it_in<F: Fixture>(bench: &Bench<F>) {
    let parent = bench.advance("parent", &[("src/code", "bug\n")]);
    bench.set_check(&parent, &failed("test"));
    for (child, file, check) in
        [("heir", "src/more", failed("test")), ("rival", "src/code", passed("test"))]
    {
        bench.git(&format!("branch {child} parent"));
        let head = bench.commit(child, &[(file, "mine\n")]);
        bench.open_onto(child, "parent");
        bench.set_check(&head, &check);
    }
    bench.open("parent");

    bench.cast("heal.mine --jobs 3").ends("healed healed healed").agent_calls(2);

    let repaired = bench.published_head("parent");
    assert_eq!(bench.tip("parent", "%P"), parent);
    for child in ["heir", "rival"] {
        assert_eq!(bench.tip(child, "%P").split(' ').nth(1), Some(&*repaired));
    }
    assert_eq!(bench.noted("agents"), ["parent sonnet", "rival sonnet"]);
    assert_eq!(bench.file("heir", "src/code"), "fix");
}
