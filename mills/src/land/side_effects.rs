//! What gates and hooks change beside the work.
//!
//! They run code from caches that other branches can write to. So their change to a file that the
//! branch and the repair leave alone may come from anywhere, and a person should look at it.

use std::collections::BTreeSet;

use pacts::{
    failure::Result,
    guard::{Finding, FindingSubject, Offence},
    land::Rewrite,
    pool::Checkout,
    scm::{Merge, Scm},
};

use crate::guard::verdicts::verdict;

/// The files that only `rewrites` have touched, and that still differ from `start`.
pub(super) async fn find(
    scm: &dyn Scm,
    files: &Checkout,
    start: &Merge,
    rewrites: &[Rewrite],
) -> Result<Vec<Finding>> {
    let mut paths = BTreeSet::new();
    for Rewrite { before, after } in rewrites {
        let repaired = BTreeSet::from_iter(scm.changed_paths(&start.tree, before).await?);
        let rewritten = scm.changed_paths(before, after).await?;
        paths.extend(rewritten.into_iter().filter(|path| !repaired.contains(path)));
    }
    if paths.is_empty() {
        return Ok(Vec::new());
    }

    let fork = scm.merge_base(&files.head, &files.base_head).await?;
    let fork_tree = scm.tree_of(fork.as_ref().unwrap_or(&files.base_head)).await?;
    let of_branch = scm.changed_paths(&fork_tree, &scm.tree_of(&files.head).await?).await?;
    for path in of_branch.iter().chain(&start.conflicts) {
        paths.remove(path);
    }
    let changed = scm.changed_paths(&start.tree, &files.tree).await?;
    Ok(changed.into_iter().filter(|path| paths.contains(path)).map(finding).collect())
}

fn finding(path: String) -> Finding {
    Finding {
        path,
        line: None,
        offence: Offence::SideEffect,
        verdict: verdict(Offence::SideEffect),
        what: "changed by a gate, a hook or a package manager".to_owned(),
        subject: Some(FindingSubject::File),
    }
}
