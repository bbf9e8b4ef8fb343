//! Finding what would make every repair useless, before any is paid for.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Options, Plan, RepairTask},
    scm::Scm,
};

use super::{may_commit, tasks_of};
use crate::{heal::post, land::gate};

pub fn check_config(cast: &Cast, plans: &[Plan]) -> Result<()> {
    for task in plans.iter().flat_map(tasks_of) {
        post::check_skill(&cast.project().talk, task)?;
    }
    let mut jobs = plans.iter().flat_map(|plan| &plan.repairs).filter_map(RepairTask::job);
    let can_do_something =
        cast.project().tasks.gate.is_some() || jobs.any(|job| job.gate.is_some() || job.rerun);
    if plans.iter().any(may_commit) && !can_do_something {
        return Err(gate::missing(cast));
    }
    Ok(())
}

/// Fails if commits cannot be made, or if no destination takes a push.
pub async fn check_git(scm: &dyn Scm, plans: &[Plan], options: &Options) -> Result<()> {
    scm.check_committing().await?;
    if options.no_push {
        return Ok(());
    }
    // One destination is enough to go on: a fork that refuses stops only its own pull request.
    let mut refused = Vec::new();
    let mut access = Ok(());
    for Plan { destination, target, .. } in plans {
        if refused.contains(&destination) {
            continue;
        }
        access = scm.check_pushing(destination, target.branch(), target.head()).await;
        if access.is_ok() {
            break;
        }
        refused.push(destination);
    }
    access
}
