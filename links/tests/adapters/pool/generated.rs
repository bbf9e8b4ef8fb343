//! Over generated repositories, gates and agents, a restored slot always equals a fresh clone.

use pacts::{
    pool::{Changes, Checkout, Pool},
    scm::CommitId,
};
use tests::edits::Edits;

use super::{
    bash, checkout,
    exact::{contents, fresh_clone},
    open_pool,
};
use crate::repository::Repository;

/// `POOL_SEEDS=500` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("POOL_SEEDS").map_or(8, |count| count.parse().unwrap())
}

fn generated_branch(repo: &Repository, edits: &mut Edits) -> Checkout {
    let script = edits.of_a_person();
    let commit = "git add --all; git commit -q --allow-empty -m Generated; git rev-parse HEAD";
    let head = bash(repo, "repo", &format!("{script}\n{commit}"));
    checkout(repo, "topic", &CommitId::new(head))
}

#[tokio::test]
async fn what_a_gate_sees_equals_a_fresh_clone() {
    for seed in seeds() {
        let repo = Repository::new();
        let mut edits = Edits::seeded(seed);
        let mut trees = vec![generated_branch(&repo, &mut edits)];
        trees.push(generated_branch(&repo, &mut edits));
        let pool = open_pool(&repo, Some(1)).await;
        let mut slot = pool.lease(&trees[0]).await.unwrap();
        let mut history = String::new();
        let mut files = trees[0].clone();
        for _ in 0..6 {
            let root = slot.restore(&files).await.unwrap().root;
            assert_eq!(contents(&root), fresh_clone(&repo, &files), "seed {seed}:{history}");

            let changes = [Changes::All, Changes::All, Changes::Tracked][edits.below(3)];
            if changes == Changes::All {
                slot.admit_agent().await.unwrap();
            }
            let script = edits.of_a_program();
            history += &format!("\n# {changes:?} on {}\n{script}", files.tree);
            bash(&repo, &root, &script);
            if edits.below(5) == 0 {
                // The cast is killed, and another takes the slot.
                drop(slot);
                slot = pool.lease(&files).await.unwrap();
                continue;
            }
            let snapshot = slot.snapshot(changes).await;
            let snapshot = snapshot.unwrap_or_else(|why| panic!("seed {seed}: {why}{history}"));
            files = files.with(&Some(snapshot.tree));
            trees.push(files.clone());
            if edits.below(3) == 0 {
                files = trees[edits.below(trees.len())].clone();
            }
        }
    }
}
