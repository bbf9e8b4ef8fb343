//! A child cast that works on another project than its parent.

use std::{path::Path, sync::Arc};

use pacts::{
    budget::Budget,
    child::Order,
    failure::{Failure, Result},
    project::Project,
};

use super::{locked, running::RunningCast};

impl RunningCast {
    /// Gives `order` the config, the default flags and the limits of the project around `folder`.
    pub(super) fn move_to_project(&self, order: &mut Order, folder: &Path) -> Result<()> {
        let (Some(projects), None) = (&self.ports().other_projects, &self.ports().queue) else {
            return Err(Failure::setup("workers serve one project").hint("leave --on out"));
        };
        let other = projects.open(folder)?;
        let mut project = Project::clone(&other.project);
        project.agent.roster.forced = self.order.project.agent.roster.forced;
        order.flags = project.with_default_flags(&order.ritual, &order.flags);
        order.budget = lowered(order.budget, self.order.project.budget, project.budget);
        locked(&self.engine.0.other_projects).insert(project.root.clone(), other);
        order.project = Arc::new(project);
        Ok(())
    }
}

/// `budget`, under each limit that `project` sets lower than is `usual`.
fn lowered(budget: Budget, usual: Budget, project: Budget) -> Budget {
    fn limit<T: PartialOrd>(given: T, usual: T, projects: T) -> T {
        if projects < usual && projects < given { projects } else { given }
    }
    Budget {
        max_cost: limit(budget.max_cost, usual.max_cost, project.max_cost),
        max_cost_each: limit(budget.max_cost_each, usual.max_cost_each, project.max_cost_each),
        max_cost_daily: limit(budget.max_cost_daily, usual.max_cost_daily, project.max_cost_daily),
        max_calls_daily: budget.max_calls_daily.min(project.max_calls_daily),
        ..budget
    }
}
