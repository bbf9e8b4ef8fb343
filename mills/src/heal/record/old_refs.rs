//! Green commits that have a ref and no record, as the first release kept them.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{HealCommit, KeptCommits, Problem, Target},
    land::Gate,
    scm::{CommitId, Scm},
};

use crate::{heal::refs, specs};

pub async fn find(
    cast: &Cast,
    scm: &dyn Scm,
    target: &Target,
    green_refs: &[(String, CommitId)],
) -> Result<Option<KeptCommits>> {
    for by_agent in [true, false] {
        let name = refs::green(target, by_agent);
        let Some((_, tip)) = green_refs.iter().find(|(kept, _)| *kept == name) else { continue };
        let gates: Vec<_> = cast.project().tasks.gate.iter().map(Gate::new).collect();
        let mut commits = Vec::new();
        let mut id = tip.clone();
        while id != *target.head() && commits.len() < specs::OWN_COMMITS {
            let parents = scm.parents(&id).await?;
            let Some(parent) = parents.first().cloned() else { break };
            commits.push(HealCommit {
                message: scm.message(&id).await?,
                id,
                parent: parent.clone(),
                merges: parents.get(1).cloned(),
                is_rebase: false,
                fork_point: None,
                by_agent,
                is_signed_off: false,
                account: String::new(),
                problem: Problem::default(),
                gates: gates.clone(),
                accepted: Vec::new(),
                checks: Vec::new(),
                proofs: Vec::new(),
            });
            id = parent;
        }
        if id == *target.head() && !commits.is_empty() {
            commits.reverse();
            let root = cast.project().root.clone();
            let base = target.base().clone();
            return Ok(Some(KeptCommits {
                name,
                root,
                base,
                commits,
                holds: Vec::new(),
                unwritten_ref: None,
            }));
        }
    }
    Ok(None)
}
