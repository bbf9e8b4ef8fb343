//! What the keys do while the inbox is shown.

use pacts::{
    event::Tone,
    failure::{Failure, Result},
    inbox::Action,
};
use ratatui::crossterm::event::KeyCode;

use super::{Page, Prompt, TOP, WatchState};
use crate::cli::{
    safe_to_print,
    watch::{
        inbox_list::Subject,
        jobs::{self, Proposal},
    },
};

impl WatchState<'_> {
    pub(super) fn inbox_command(&mut self, key: KeyCode) {
        let row = self.inbox.table.selected().unwrap_or(0);
        self.inbox_text = None;
        self.scrolled = TOP;
        match key {
            KeyCode::Char('q') => self.leave(),
            KeyCode::Char('i') | KeyCode::Esc => self.show(Page::Casts),
            KeyCode::Up | KeyCode::Char('k') => self.inbox.select(row.saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => self.inbox.select(row + 1),
            KeyCode::Home | KeyCode::Char('g') => self.inbox.select(0),
            KeyCode::End | KeyCode::Char('G') => self.inbox.select(usize::MAX),
            KeyCode::Char('a') => self.accept_or_answer(),
            KeyCode::Char('r') => self.propose(Action::Reject),
            KeyCode::Char('u') => self.propose(Action::Undo),
            KeyCode::Char('t') => self.propose(Action::Take),
            KeyCode::Char('h') => self.propose(Action::Hint),
            _ => {}
        }
    }

    fn accept_or_answer(&mut self) {
        match self.inbox.selected().map(|item| &item.subject) {
            Some(Subject::Question(open)) => {
                let asked = open.asked.clone();
                self.show(Page::Casts);
                self.prompt_for_answer(asked);
            }
            Some(Subject::Pull(pull)) if pull.has_waiting_threads() => {
                self.propose(Action::AnswerThreads);
            }
            _ => self.propose(Action::Accept),
        }
    }

    /// Asks the user to confirm the action on the selected pull request.
    fn propose(&mut self, action: Action) {
        let Some(Subject::Pull(pull)) = self.inbox.selected().map(|item| &item.subject) else {
            return self.say(Tone::Quiet, "Select a pull request first.");
        };
        let pull = pull.clone();
        if let Err(failure) = self.app.inbox_rules().check(&pull, action) {
            return self.show_failure(&failure);
        }
        // `take` changes no branch, so it needs no confirmation.
        if action == Action::Take {
            self.say(Tone::Busy, "opening a worktree…");
            return self.jobs.push(jobs::take(self.app, &pull));
        }
        let proposal = Proposal { pull, action };
        self.jobs.push(jobs::preview(self.app, proposal.clone()));
        self.open_prompt(Prompt::Confirm(proposal));
    }

    pub(super) fn show_preview(&mut self, proposal: &Proposal, preview: Result<String>) {
        if !matches!(&self.prompt, Some(Prompt::Confirm(open)) if open == proposal) {
            return;
        }
        match preview {
            Ok(text) => self.show_under_inbox(&text),
            Err(failure) => {
                self.prompt = None;
                self.show_failure(&failure);
            }
        }
    }

    pub(super) fn show_under_inbox(&mut self, text: &str) {
        self.inbox_text = Some(safe_to_print(self.app, text));
        self.scrolled = TOP;
    }

    pub(super) fn confirm(&mut self, proposal: Proposal) {
        let Proposal { pull, action } = &proposal;
        let hint = self.typed.trim();
        let hint = if hint.is_empty() { None } else { Some(hint) };
        let has_seen_preview = self.inbox_text.is_some();
        if !has_seen_preview || (*action == Action::Hint && hint.is_none()) {
            self.prompt = Some(Prompt::Confirm(proposal));
            return;
        }
        let words = self.app.inbox_rules().arguments(pull, *action, hint);
        match self.check_unchanged(&proposal) {
            Ok(()) => self.start_cast(&pull.root, words),
            Err(failure) => self.show_failure(&failure),
        }
    }

    /// The user has confirmed what the preview showed, and a heal may have replaced that since.
    fn check_unchanged(&self, Proposal { pull, .. }: &Proposal) -> Result<()> {
        let record = self.app.records()?.read(&pull.key)?;
        if record.kept == pull.record.kept && record.pushes == pull.record.pushes {
            return Ok(());
        }
        Err(Failure::failed("its work has just changed, so nothing was done; look at it again"))
    }

    /// Says how the casts that were started from the inbox have ended, since their list is hidden.
    pub(super) fn report_ended_casts(&mut self) {
        for id in std::mem::take(&mut self.awaited) {
            let Some(entry) = self.casts.find(&id) else { continue };
            if entry.is_live {
                self.awaited.push(id);
                continue;
            }
            let mut text = format!("{}: {}", entry.name, entry.state);
            for row in self.app.upkeep_rules().summary(&entry.record, false, &[]).rows {
                text += &format!("\n{}", row.cells.join("  "));
            }
            if let Some(failure) = entry.record.failure() {
                text += &format!("\n{}", failure.in_full());
            }
            self.say(entry.tone, &text);
        }
    }
}
