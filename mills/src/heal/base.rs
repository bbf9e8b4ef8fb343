//! The survey of a base: whether it is red, and whether a repair has been offered already.

use std::slice;

use pacts::{
    clock::Timestamp,
    failure::{Failure, Result},
    forge::{BranchHead, Home, Pull, PullNumber},
    heal::{Job, OFFERED, Outcome, Plan, Row, Survey, Todo, green_folder, offered_ref},
    scm::Destination,
};

use super::{
    checks::{self, Board},
    survey::Scout,
};

impl Scout {
    pub(super) async fn survey_base(&self) -> Result<Survey> {
        let base = self.fetch_base().await?;
        let board = Board::read(&base.checks, &self.project);
        let plan = self.plan_base(&base, &board);
        let settled = match plan.todos.is_empty() {
            true => Some(match plan.obstacles.iter().map(|obstacle| obstacle.outcome).max() {
                Some(outcome) => Row { outcome, ..plan.row() },
                None if board.red.is_empty() => {
                    Row::new(&plan.pull, Outcome::Healthy, board.all_clear())
                }
                None => Row::new(&plan.pull, Outcome::Healthy, "only coverage is wanting"),
            }),
            false => self.offered(&plan.pull).await?,
        };
        let plans = Vec::from_iter(settled.is_none().then_some(plan));
        let (forge, settled) = (self.forge.name(), Vec::from_iter(settled));
        Ok(Survey { forge, plans, settled, truncated: false })
    }

    pub(super) async fn fetch_base(&self) -> Result<BranchHead> {
        let name = self.project.forge.base.as_ref();
        let base = self.forge.branch(name).await?.ok_or_else(|| {
            let what = name.map_or("default branch".to_owned(), |name| format!("branch {name}"));
            Failure::setup(format!("there is no {what} on {}", self.forge.name()))
                .hint("name the base with `base` under [cabinet] in .vekna.toml")
        })?;
        if let Some(remote) = self.forge.remote()
            && !self.scm.fetch(remote, slice::from_ref(&base.head)).await?.is_empty()
        {
            let commit = base.head.short();
            return Err(Failure::failed(format!("{remote} would not hand over commit {commit}")));
        }
        Ok(base)
    }

    fn plan_base(&self, base: &BranchHead, board: &Board) -> Plan {
        let (destination, jobs, obstacles) = match self.forge.remote() {
            Some(remote) => {
                let jobs = checks::jobs(&board.red, &self.project);
                (Destination::Remote(remote.to_owned()), jobs, board.obstacles())
            }
            None => (Destination::Local, vec![Job::default()], Vec::new()),
        };
        // Coverage is measured on what differs from the base, and here nothing does.
        let todos = jobs.into_iter().filter(|job| !job.covering).map(Todo::Job).collect();
        let pull = Pull {
            number: PullNumber::UNOPENED,
            title: format!("fix: make the checks pass on {}", base.branch),
            url: None,
            mine: true,
            updated: Timestamp(0),
            branch: self.project.heal.fix_branch.of(&base.head),
            head: base.head.clone(),
            home: Home::Here(destination.clone()),
            base: base.branch.clone(),
            base_head: base.head.clone(),
            from_default_branch: false,
            labels: Vec::new(),
            draft: false,
            approved: false,
            auto_merge: false,
            in_merge_queue: false,
            checks: Vec::new(),
        };
        Plan { pull, destination, todos, talk: Vec::new(), obstacles }
    }

    /// The row to report if a repair is on offer, or was turned down.
    async fn offered(&self, repair: &Pull) -> Result<Option<Row>> {
        let Pull { branch, base, head, .. } = repair;
        let mine = self.forge.my_pulls(None).await?;
        let is_repair = |branch| self.project.heal.fix_branch.matches(branch);
        if let Some(open) = mine.read.iter().find(|it| it.base == *base && is_repair(&it.branch)) {
            let note = format!("it repairs {base}, and waits to be merged");
            return Ok(Some(Row::new(open, Outcome::Waiting, note)));
        }
        if let Some(unread) = mine.unreadable.iter().find(|it| is_repair(&it.branch)) {
            let (number, why) = (unread.number, &unread.why);
            let note = format!("{number} may repair it, and could not be read: {why}");
            return Ok(Some(Row::new(repair, Outcome::Blocked, note)));
        }

        let name = offered_ref(head);
        if self.scm.kept(OFFERED).await?.iter().any(|(kept, _)| *kept == name) {
            let note = format!(
                "its repair was closed, and no other is offered until it moves\n\
                 the repair is kept: git diff {} refs/rituals/{name}",
                head.short()
            );
            return Ok(Some(Row::new(repair, Outcome::Skipped, note)));
        }
        let Some(taken) = self.forge.branch(Some(branch)).await? else { return Ok(None) };
        // A cast that pushed it and got no further still has it among its green work.
        let green = self.scm.kept(&green_folder(PullNumber::UNOPENED)).await?;
        let note = format!("the branch {branch} exists, with no open pull request of yours");
        let is_ours = green.iter().any(|(_, tip)| *tip == taken.head);
        Ok((!is_ours).then(|| Row::new(repair, Outcome::Skipped, note)))
    }
}
