//! The scenarios that hold on every forge, on the stand-in for GitLab.

use tests::{
    gitlab::Gitlab,
    heal::{HealFixture, Recovery, base, stack, sweep, talk},
    identify,
};

fn fixture() -> HealFixture<Gitlab<'static>> {
    HealFixture::on(Gitlab::start)
}

#[test]
fn five_merge_requests_each_get_what_they_need() {
    sweep::five_pull_requests(&fixture());
}

#[test]
fn a_merge_request_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&fixture());
}

#[test]
fn every_post_survives_a_crash_on_either_side() {
    talk::every_post_survives_a_crash_on_either_side(&fixture(), Recovery::CastAgain);
}

#[test]
fn a_stack_is_healed_parent_first() {
    stack::a_parent_is_healed_first_and_its_children_take_it_in(&fixture());
}

#[tokio::test]
async fn a_red_base_is_repaired_through_one_new_merge_request() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&fixture()).await;
}

#[tokio::test]
async fn a_killed_repair_is_paid_for_once_and_opened_once() {
    base::a_killed_repair_is_paid_for_once_and_opened_once(&fixture(), Recovery::Resume).await;
}

#[tokio::test]
async fn issues_are_typed_sized_split_and_linked_once() {
    identify::issues_are_typed_sized_split_and_linked_once(&fixture()).await;
}
