//! A red base, as it must go on every forge.

use super::{Bench, Recovery, failed};
use crate::forge::{Fixture, connect};

/// Makes `main` fail the gate and its CI. Gives its head, and the branch that would repair it.
pub fn break_main<F: Fixture>(bench: &Bench<F>) -> (String, String) {
    let head = bench.advance("main", &[("src/code", "bug\n")]);
    bench.set_check(&head, &failed("test"));
    let branch = format!("fix/main-{}", &head[..8]);
    (head, branch)
}

pub async fn a_red_base_is_repaired_through_one_new_pull_request<F: Fixture>(bench: &Bench<F>) {
    let (head, branch) = break_main(bench);
    let pulls = async || connect(&**bench).await.my_pulls(None).await.unwrap().read;

    let row = bench.cast("heal.main").ends("healed").agent_calls(1).row(&branch);

    assert_eq!([bench.published_head("main"), bench.tip(&branch, "%P")], [&*head, &*head]);
    assert_eq!(bench.file(&branch, "src/code"), "fix");
    assert_eq!(bench.bash("git status --porcelain; cat src/code"), "bug");
    let opened = pulls().await;
    let seen: Vec<_> = opened.iter().map(|it| (it.number, it.base.as_str(), &*it.title)).collect();
    assert_eq!(seen, [(row.number, "main", "fix: make the checks pass on main")]);

    bench.cast("heal.main").ends("waiting").agent_calls(0).says(&branch, "waits to be merged");
    assert_eq!(bench.published_head(&branch), opened[0].head.as_str());
    assert_eq!(pulls().await.len(), 1);

    bench.close(&branch);
    bench.cast("heal.main").ends("skipped").agent_calls(0).says("main", "its repair was closed");
    assert_eq!(pulls().await, []);
}

pub async fn a_killed_repair_is_paid_for_once_and_opened_once<F: Fixture>(
    bench: &Bench<F>,
    recovery: Recovery,
) {
    let (head, branch) = break_main(bench);
    assert_eq!(bench.killed_at_each_write("heal.main", recovery), 1);
    let pulls = connect(&**bench).await.my_pulls(None).await.unwrap().read;
    assert_eq!(Vec::from_iter(pulls.iter().map(|pull| pull.branch.as_str())), [&*branch]);
    assert_eq!((bench.noted("agents").len(), bench.tip(&branch, "%P")), (1, head));
}
