//! The rules and wording of the rituals that work in the user's own checkout.

mod checks;
mod cover;
mod prompts;
mod scripts;
#[cfg(test)]
mod tests;
mod words;

use pacts::{
    checkout_rituals::{
        AgentRequest, CheckoutNotice, CheckoutRules, CoverMove, CoverProgress, CoverageGap,
        CoverageReport, EditTask, FixMove, RepairMove, Script, ScriptCall, Setback,
    },
    coding::Reply,
    failure::{Failure, Result},
    forge::Ticket,
    project::Project,
    shell::ShellRun,
};

pub struct Rules;

impl CheckoutRules for Rules {
    fn test_command(&self, project: &Project) -> Result<String> {
        checks::test_command(&project.tasks, &project.root)
    }

    fn readiness_commands(&self, project: &Project) -> Result<Vec<String>> {
        checks::readiness_commands(&project.tasks, &project.root)
    }

    fn coverage_command(&self, project: &Project) -> Result<String> {
        checks::coverage_command(&project.tasks, &project.root)
    }

    fn check_runnable(&self, run: &ShellRun) -> Result<()> {
        checks::check_runnable(run)
    }

    fn next_repair_move(&self, calls_left: u32) -> RepairMove {
        match calls_left.checked_sub(1) {
            Some(calls_left) => RepairMove::Repair { calls_left },
            None => RepairMove::GiveUp,
        }
    }

    fn repair_setback(&self, reply: Reply) -> Option<Setback> {
        match setback(reply) {
            // A repair may lie wholly in ignored files, such as installed packages.
            Some(Setback::NoEdit) => None,
            other => other,
        }
    }

    fn printed_gaps(&self, run: &ShellRun) -> Option<Vec<CoverageGap>> {
        crate::coverage::gaps_in(&run.text())
    }

    fn lcov_gaps(&self, run: &ShellRun, comparison: &ShellRun) -> Result<Vec<CoverageGap>> {
        cover::lcov_gaps(run, comparison)
    }

    fn check_coverable(&self, progress: &CoverProgress, report: &CoverageReport) -> Result<()> {
        cover::check_coverable(progress, report)
    }

    fn next_cover_move(&self, progress: &mut CoverProgress, report: &CoverageReport) -> CoverMove {
        cover::next_move(progress, report)
    }

    fn record_cover_reply(&self, progress: &mut CoverProgress, reply: Reply) -> Option<Setback> {
        cover::record_reply(progress, &reply);
        progress.held.extend(reply.held.iter().cloned());
        setback(reply)
    }

    fn next_fix_move(&self, earlier_left: u32, reply: Reply) -> FixMove {
        let calls_left = earlier_left.saturating_sub(1);
        match setback(reply) {
            None => FixMove::Finish,
            Some(setback @ Setback::Undone(_)) if calls_left > 0 => {
                FixMove::Retry { calls_left, setback }
            }
            Some(_) => FixMove::GiveUp,
        }
    }

    fn check_todo_added(&self, run: &ShellRun) -> Result<()> {
        if !run.passed() {
            return Err(Failure::failed(run.text()).during("cannot write TODO.md"));
        }
        Ok(())
    }

    fn summary_request(&self, ticket: &Ticket) -> AgentRequest {
        prompts::summary_request(ticket)
    }

    fn edit_request(
        &self,
        project: &Project,
        task: EditTask<'_>,
        setback: Option<&Setback>,
    ) -> AgentRequest {
        prompts::edit_request(project, task, setback)
    }

    fn script(&self, script: Script<'_>) -> ScriptCall {
        scripts::call(script)
    }

    fn words(&self, notice: &CheckoutNotice) -> String {
        words::notice(notice)
    }
}

fn setback(reply: Reply) -> Option<Setback> {
    if reply.edited {
        return None;
    }
    Some(reply.refused.map_or(Setback::NoEdit, Setback::Undone))
}
