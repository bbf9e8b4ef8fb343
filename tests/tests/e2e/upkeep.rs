//! A red base, a stack, issues and labels, on a real Gitea.

use tests::{
    heal::{HealFixture, Recovery, base, stack},
    identify,
};

#[tokio::test]
async fn a_red_base_is_repaired_through_one_new_pull_request() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&HealFixture::gitea()).await;
}

#[tokio::test]
async fn a_killed_repair_is_paid_for_once_and_opened_once() {
    for recovery in [Recovery::Resume, Recovery::CastAgain] {
        base::a_killed_repair_is_paid_for_once_and_opened_once(&HealFixture::gitea(), recovery)
            .await;
    }
}

#[test]
fn a_parent_is_healed_first_and_its_children_take_it_in() {
    stack::a_parent_is_healed_first_and_its_children_take_it_in(&HealFixture::gitea());
}

#[tokio::test]
async fn issues_are_typed_sized_split_and_linked_once() {
    identify::issues_are_typed_sized_split_and_linked_once(&HealFixture::gitea()).await;
}

#[tokio::test]
async fn a_killed_split_leaves_each_part_once() {
    identify::a_killed_split_leaves_each_part_once(&HealFixture::gitea(), Recovery::CastAgain)
        .await;
}

#[tokio::test]
async fn labels_are_created_and_restyled_once() {
    identify::labels_are_created_and_restyled_once(&HealFixture::gitea()).await;
}

#[tokio::test]
async fn killed_labels_are_each_made_once() {
    identify::killed_labels_are_each_made_once(&HealFixture::gitea()).await;
}
