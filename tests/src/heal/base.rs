//! A red base, as it must go on every forge.

use super::{HealFixture, Recovery, failed};
use crate::forge::{Fixture, connect};

/// Makes `main` fail the gate and its CI. Gives its head, and the branch that would repair it.
pub fn break_main<F: Fixture>(fixture: &HealFixture<F>) -> (String, String) {
    let head = fixture.advance("main", &[("src/code", "bug\n")]);
    fixture.set_check(&head, &failed("test"));
    let branch = format!("fix/main-{}", &head[..8]);
    (head, branch)
}

pub async fn a_red_base_is_repaired_through_one_new_pull_request<F: Fixture>(
    fixture: &HealFixture<F>,
) {
    let (head, branch) = break_main(fixture);
    let pulls = async || connect(&**fixture).await.my_pulls(None).await.unwrap().read;

    let row = fixture.cast("heal.main").ends("healed").agent_calls(1).row(&branch);

    assert_eq!([fixture.published_head("main"), fixture.tip(&branch, "%P")], [&*head, &*head]);
    assert_eq!(fixture.file(&branch, "src/code"), "fix");
    assert_eq!(fixture.bash("git status --porcelain; cat src/code"), "bug");
    let opened = pulls().await;
    let seen: Vec<_> = opened.iter().map(|it| (it.number, it.base.as_str(), &*it.title)).collect();
    assert_eq!(seen, [(row.number, "main", &*fixture.tip(row.branch.as_str(), "%s"))]);

    fixture.cast("heal.main").ends("waiting").agent_calls(0).says(&branch, "waits to be merged");
    assert_eq!(fixture.published_head(&branch), opened[0].head.as_str());
    assert_eq!(pulls().await.len(), 1);

    fixture.close(&branch);
    fixture.cast("heal.main").ends("skipped").agent_calls(0).says("main", "its repair was closed");
    assert_eq!(pulls().await, []);
}

pub async fn a_killed_repair_is_paid_for_once_and_opened_once<F: Fixture>(
    fixture: &HealFixture<F>,
    recovery: Recovery,
) {
    let (head, branch) = break_main(fixture);
    assert_eq!(fixture.killed_at_each_write("heal.main", recovery), 1);
    let pulls = connect(&**fixture).await.my_pulls(None).await.unwrap().read;
    assert_eq!(Vec::from_iter(pulls.iter().map(|pull| pull.branch.as_str())), [&*branch]);
    assert_eq!((fixture.noted("agents").len(), fixture.tip(&branch, "%P")), (1, head));
}
