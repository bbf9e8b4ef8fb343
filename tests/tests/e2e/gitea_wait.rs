//! Following CI on a real Gitea.

use tests::heal::{HealFixture, wait};

#[test]
fn a_detached_heal_repairs_again_until_ci_is_green() {
    wait::it_repairs_again_until_ci_is_green(&HealFixture::gitea());
}
