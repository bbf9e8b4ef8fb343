//! Writing the history of a change, and reading from it how the change stands.

use pacts::{
    heal::{
        AgentTurn, AnswerFlaw, Authorship, AutoFixKind, Card, Change, HistoryEntry, HoldReason,
        LogReading, MergeTrial, Response, Tool, TurnKind,
    },
    land::{Fault, GateFailure, Objection, ObjectionKey, Symptom},
    test_results::TestResults,
};

use super::{closing_reply, conflicts};
use crate::land::symptom::Compare;

pub trait History {
    /// Adds an entry. Only the latest failure keeps its output, so that checkpoints stay small.
    fn record(&mut self, entry: HistoryEntry);

    /// Some file differs from the tree that the change began with.
    fn has_edits(&self) -> bool;

    /// There is neither a merge nor an edit to commit.
    fn is_empty(&self) -> bool;

    fn had_conflicts(&self) -> bool;

    fn agent_turns(&self) -> Vec<&AgentTurn>;

    /// The entries after the last agent call, or all of them if there has been none.
    fn since_agent(&self) -> &[HistoryEntry];

    /// The entries before the first repair, by an agent or by the formatter.
    fn before_repairs(&self) -> &[HistoryEntry];

    /// What the agent asked at the end of its last call.
    fn question(&self) -> Option<String>;

    /// The subject that the agent gave its last edits.
    fn agents_subject(&self) -> Option<String>;

    /// What the agent said of its last edits in calls of some kind. Empty if it made none.
    fn account_of(&self, is_of_kind: fn(&TurnKind) -> bool) -> String;

    /// The failure that the change has to get past, if one has been seen here.
    fn latest_failure(&self) -> Option<&GateFailure>;

    /// The result of `command` on the base: `None` if it has not run there.
    fn on_base(&self, command: &str) -> Option<Option<&GateFailure>>;

    /// `None` until the logs have been read.
    fn ci_logs(&self) -> Option<&[LogReading]>;

    /// The failure of each log that shows one.
    fn ci_symptoms(&self) -> Vec<&Symptom>;

    /// What the test runners said in CI, if the first log's failures are those of every log.
    fn ci_test_results(&self) -> Option<&TestResults>;

    /// Every failure of the change's own files, oldest first.
    fn failures(&self) -> Vec<&GateFailure>;

    /// The run with the base merged in: `None` if that has not been tried.
    fn merge_trial(&self) -> Option<Option<&MergeTrial>>;

    /// Why the last attempt was undone. Empty if it was not.
    fn undone_for(&self) -> &[Objection];

    /// What is wrong with the replies of the last agent call.
    fn answer_flaws(&self) -> &[AnswerFlaw];

    /// The guard's objections that the user has overruled.
    fn accepted(&self) -> Vec<ObjectionKey>;

    fn has_formatted_since_agent(&self) -> bool;

    /// Who or what has made the files as they are now.
    fn authorship(&self) -> Authorship;

    /// An agent wrote some of the change, in this cast or in an earlier one.
    fn is_by_agent(&self) -> bool;

    /// The agent calls on conflicts that count against `--bound`.
    fn resolve_attempts(&self) -> u32;

    /// The other agent calls that count against `--bound`.
    fn repair_attempts(&self) -> u32;
}

impl History for Change {
    fn record(&mut self, entry: HistoryEntry) {
        if failure_in(&entry).is_some() {
            self.history.iter_mut().for_each(drop_output);
        }
        self.history.push(entry);
    }

    fn has_edits(&self) -> bool {
        self.tree != *self.start_tree()
    }

    fn is_empty(&self) -> bool {
        self.merge().is_none() && !self.has_edits()
    }

    fn had_conflicts(&self) -> bool {
        self.merge().is_some_and(|merge| !merge.conflicts.is_empty())
    }

    fn agent_turns(&self) -> Vec<&AgentTurn> {
        let turns = self.history.iter().filter_map(|entry| match entry {
            HistoryEntry::Agent(turn) => Some(turn),
            _ => None,
        });
        turns.collect()
    }

    fn since_agent(&self) -> &[HistoryEntry] {
        match self.history.iter().rposition(|entry| matches!(entry, HistoryEntry::Agent(_))) {
            Some(index) => &self.history[index + 1..],
            None => &self.history,
        }
    }

    fn before_repairs(&self) -> &[HistoryEntry] {
        let is_repair = |entry: &HistoryEntry| match entry {
            HistoryEntry::Agent(turn) => !matches!(turn.kind, TurnKind::Resolve { .. }),
            HistoryEntry::AutoFixed { helped, .. } => helped.iter().any(|tool| tool.repairs()),
            _ => false,
        };
        let end = self.history.iter().position(is_repair).unwrap_or(self.history.len());
        &self.history[..end]
    }

    fn question(&self) -> Option<String> {
        if let Some(turn) = self.agent_turns().pop() {
            return closing_reply::read(&turn.reply).question;
        }
        // A question about an earlier commit of a rebase is still open.
        let mut holds = self.rebase.iter().flat_map(|rebase| &rebase.holds);
        Some(holds.find(|hold| hold.reason == HoldReason::NeedsYou)?.what.clone())
    }

    fn agents_subject(&self) -> Option<String> {
        match &fixed_threads(self)[..] {
            [] => {}
            [(_, only)] => return only.subject.clone().filter(|it| !it.trim().is_empty()),
            _ => return None,
        }
        let mut turns = self.agent_turns().into_iter();
        let turn = turns.rfind(|turn| turn.changed_files && turn.kind == TurnKind::Repair)?;
        closing_reply::read(&turn.reply).subject
    }

    fn account_of(&self, is_of_kind: fn(&TurnKind) -> bool) -> String {
        let mut turns = self.agent_turns();
        turns.retain(|turn| is_of_kind(&turn.kind));
        let last_edit = turns.iter().rfind(|turn| turn.changed_files);
        match last_edit.or(turns.last()) {
            Some(AgentTurn { kind: TurnKind::Answer(_), .. }) => {
                let paragraphs = fixed_threads(self).into_iter().map(|(card, response)| {
                    format!("Raised in review: {}\n{}", card.request.trim(), response.reply.trim())
                });
                paragraphs.collect::<Vec<_>>().join("\n\n")
            }
            Some(turn) => closing_reply::read(&turn.reply).account,
            None => String::new(),
        }
    }

    fn latest_failure(&self) -> Option<&GateFailure> {
        latest_failure_in(&self.history)
    }

    fn on_base(&self, command: &str) -> Option<Option<&GateFailure>> {
        self.history.iter().find_map(|entry| match entry {
            HistoryEntry::RanOnBase { command: ran, failure } if ran == command => {
                Some(failure.as_ref())
            }
            _ => None,
        })
    }

    fn ci_logs(&self) -> Option<&[LogReading]> {
        self.history.iter().find_map(|entry| match entry {
            HistoryEntry::ReadLogs(logs) => Some(&logs[..]),
            _ => None,
        })
    }

    fn ci_symptoms(&self) -> Vec<&Symptom> {
        let symptoms = self.ci_logs().unwrap_or_default().iter().filter_map(|log| match log {
            LogReading::Failure { symptom, .. } => Some(symptom),
            LogReading::CiBroke(_) | LogReading::Withheld(_) | LogReading::Unavailable => None,
        });
        symptoms.collect()
    }

    fn ci_test_results(&self) -> Option<&TestResults> {
        let LogReading::Failure { symptom, test_results, .. } = self.ci_logs()?.first()? else {
            return None;
        };
        let stands_for_all = self.ci_symptoms().iter().all(|other| symptom.accounts_for(other));
        stands_for_all.then_some(test_results)
    }

    fn failures(&self) -> Vec<&GateFailure> {
        failures_in(&self.history)
    }

    fn merge_trial(&self) -> Option<Option<&MergeTrial>> {
        self.history.iter().rev().take_while(|it| !drops_the_command(it)).find_map(|entry| {
            match entry {
                HistoryEntry::RanOnMerge(trial) => Some(trial.as_ref()),
                _ => None,
            }
        })
    }

    fn undone_for(&self) -> &[Objection] {
        for entry in self.since_agent().iter().rev() {
            if let HistoryEntry::Undone { objections, .. } = entry {
                return objections;
            }
        }
        &[]
    }

    fn answer_flaws(&self) -> &[AnswerFlaw] {
        match self.agent_turns().pop() {
            Some(AgentTurn { kind: TurnKind::Answer(flaws), .. }) => flaws,
            _ => &[],
        }
    }

    fn accepted(&self) -> Vec<ObjectionKey> {
        let mut accepted = Vec::new();
        for entry in &self.history {
            if let HistoryEntry::Accepted(keys) = entry {
                accepted.extend(keys.iter().cloned());
            }
        }
        accepted
    }

    fn has_formatted_since_agent(&self) -> bool {
        let is_format =
            |entry| matches!(entry, &HistoryEntry::AutoFixed { tried: AutoFixKind::Format(_), .. });
        self.since_agent().iter().any(is_format)
    }

    fn authorship(&self) -> Authorship {
        let mut tools: Vec<Tool> = Vec::new();
        // An undo takes back the work of the tools that the guard has not let through.
        let mut guarded_tools = 0;
        for entry in &self.history {
            match entry {
                HistoryEntry::AutoFixed { helped, .. } => {
                    for tool in helped {
                        if !tools.contains(tool) {
                            tools.push(*tool);
                        }
                    }
                }
                HistoryEntry::LandingFailed(failure) if failure.fault != Fault::Hook => {
                    guarded_tools = tools.len();
                }
                HistoryEntry::Undone { .. } => tools.truncate(guarded_tools),
                _ => {}
            }
        }
        Authorship { agent_was_called: !self.agent_turns().is_empty(), tools }
    }

    fn is_by_agent(&self) -> bool {
        let by = self.authorship();
        by.agent_was_called
            || by.tools.iter().any(|it| matches!(it, Tool::SavedResolution | Tool::Suggestion))
    }

    fn resolve_attempts(&self) -> u32 {
        let mut attempts = 0;
        let mut has_skipped_one = false;
        for turn in self.agent_turns() {
            let TurnKind::Resolve { before, after } = &turn.kind else { continue };
            // A call that resolved all but the lockfiles does not count, so that those get every attempt.
            // That holds once only, since an undo can bring the conflicts back.
            let did_all = !conflicts::are_all_lockfiles(before)
                && !after.is_empty()
                && conflicts::are_all_lockfiles(after);
            if did_all && !has_skipped_one {
                has_skipped_one = true;
            } else {
                attempts += 1;
            }
        }
        attempts
    }

    fn repair_attempts(&self) -> u32 {
        let mut attempts = 0;
        let mut is_first_call = true;
        for (index, entry) in self.history.iter().enumerate() {
            let HistoryEntry::Agent(turn) = entry else { continue };
            // The bound is for failures that can be seen here. So a first call does not count if it
            // works from a CI log alone, or from review threads.
            let is_exempt = is_first_call && latest_failure_in(&self.history[..index]).is_none();
            if !is_exempt && !matches!(turn.kind, TurnKind::Resolve { .. }) {
                attempts += 1;
            }
            is_first_call = false;
        }
        attempts
    }
}

/// The threads for which the agent has changed files.
fn fixed_threads(change: &Change) -> Vec<(&Card, &Response)> {
    let answered = change.threads().iter().filter_map(|it| Some((&it.card, it.response.as_ref()?)));
    answered.filter(|(_, response)| !response.files.is_empty()).collect()
}

pub fn latest_failure_in(history: &[HistoryEntry]) -> Option<&GateFailure> {
    for entry in history.iter().rev() {
        if matches!(entry, HistoryEntry::MergedBase(None) | HistoryEntry::RanAgain(None))
            || drops_the_command(entry)
        {
            return None;
        }
        if let Some(failure) = failure_in(entry) {
            return Some(failure);
        }
    }
    None
}

/// Leaves out those that a second run has shown to be flaky, and those of a command that was dropped.
pub fn failures_in(history: &[HistoryEntry]) -> Vec<&GateFailure> {
    let mut failures = Vec::new();
    for entry in history {
        match entry {
            HistoryEntry::RanAgain(None) => {
                failures.pop();
            }
            HistoryEntry::DroppedJobCommand => failures.clear(),
            _ => failures.extend(failure_in(entry)),
        }
    }
    failures
}

fn drops_the_command(entry: &HistoryEntry) -> bool {
    *entry == HistoryEntry::DroppedJobCommand
}

/// The failure of the change's own files that an entry holds.
fn failure_in(entry: &HistoryEntry) -> Option<&GateFailure> {
    match entry {
        HistoryEntry::Reproduced { failure, .. }
        | HistoryEntry::RanAgain(failure)
        | HistoryEntry::MergedBase(failure) => failure.as_ref(),
        HistoryEntry::QuickCheckFailed(failure) | HistoryEntry::LandingFailed(failure) => {
            Some(failure)
        }
        _ => None,
    }
}

fn drop_output(entry: &mut HistoryEntry) {
    match entry {
        HistoryEntry::Reproduced { failure: Some(failure), .. }
        | HistoryEntry::RanAgain(Some(failure))
        | HistoryEntry::RanOnMerge(Some(MergeTrial { failure: Some(failure), .. }))
        | HistoryEntry::MergedBase(Some(failure))
        | HistoryEntry::QuickCheckFailed(failure)
        | HistoryEntry::LandingFailed(failure) => failure.evidence.text.clear(),
        _ => {}
    }
}
