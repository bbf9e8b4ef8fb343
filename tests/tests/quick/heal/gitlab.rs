//! The scenarios that hold on every forge, on the stand-in for GitLab.

use tests::{
    gitlab::Gitlab,
    heal::{Bench, Recovery, base, stack, sweep, talk},
    identify,
};

fn bench() -> Bench<Gitlab<'static>> {
    Bench::on(Gitlab::start)
}

#[test]
fn five_merge_requests_each_get_what_they_need() {
    sweep::five_pull_requests(&bench());
}

#[test]
fn a_merge_request_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&bench());
}

#[test]
fn every_post_survives_a_crash_on_either_side() {
    talk::every_post_survives_a_crash_on_either_side(&bench(), Recovery::CastAgain);
}

#[test]
fn a_stack_is_healed_parent_first() {
    stack::a_parent_is_healed_first_and_its_children_take_it_in(&bench());
}

#[tokio::test]
async fn a_red_base_is_repaired_through_one_new_merge_request() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&bench()).await;
}

#[tokio::test]
async fn a_killed_repair_is_paid_for_once_and_opened_once() {
    base::a_killed_repair_is_paid_for_once_and_opened_once(&bench(), Recovery::Resume).await;
}

#[tokio::test]
async fn issues_are_typed_sized_split_and_linked_once() {
    identify::issues_are_typed_sized_split_and_linked_once(&bench()).await;
}
