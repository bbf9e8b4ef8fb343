//! Reviews, answers and guides on a real Gitea.

use tests::heal::{HealFixture, Recovery, talk};

#[test]
fn a_pull_request_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&HealFixture::gitea());
}

#[test]
fn every_post_survives_a_crash_on_either_side() {
    talk::every_post_survives_a_crash_on_either_side(&HealFixture::gitea(), Recovery::CastAgain);
}
