//! Questions. Each is a row in the journal, and the first answer to reach the row stands.

use pacts::{
    clock::span,
    decide::{Answer, Question},
    event::{Event, Mark},
    failure::{Failure, Result},
    journal::QuestionId,
    text::headline,
};

use super::{Ports, locked, rite::Call, running::RunningCast};
use crate::specs;

impl RunningCast {
    pub(super) async fn run_decide(&self, question: Question) -> Result<Answer> {
        let call = self.call("decide", &question.text, &question)?;
        match call.recall().await {
            Some(result) => result,
            None => {
                // A person may take hours to answer, and other casts can use the worktree meanwhile.
                if self.order.attended {
                    self.release_slot().await;
                }
                self.ask_operator(call, &question).await
            }
        }
    }

    pub(super) async fn ask_operator(&self, call: Call<'_>, question: &Question) -> Result<Answer> {
        let row = format!("{}-{}", call.visit, call.key);
        let rite = call.begin(question.text.clone()).await?;
        let mut question =
            Question { text: self.hide(&question.text), ..self.ports().redactor.sealed(question) };
        self.remind_of_earlier_answers(&mut question);
        let answer = self.answer(&row, &question).await;
        rite.end_as(answer, |answer| {
            let answer = self.describe_answer(answer);
            (Mark::Passed, if self.order.attended { answer } else { answer + ", by default" })
        })
        .await
    }

    pub(super) fn describe_answer(&self, answer: &Answer) -> String {
        match answer {
            Answer::YesNo(true) => "yes".to_owned(),
            Answer::YesNo(false) => "no".to_owned(),
            Answer::Text(text) => headline(&self.hide(text), specs::TITLE_CHARS),
        }
    }

    async fn answer(&self, row: &str, question: &Question) -> Result<Answer> {
        let Ports { journal, operator, .. } = self.ports();
        if !self.order.attended && question.default.is_none() {
            return Err(Failure::failed(format!("nobody is there to answer: {}", question.text))
                .hint("cast from a terminal, or pass --attended and answer on standard input"));
        }
        let id = journal.ask(&self.order.id, row, question).await?;
        if self.order.attended && journal.answer_to(id)?.is_none() {
            self.show(Event::Asked { id, text: &question.text });
        }
        let given = match &question.default {
            Some(default) if !self.order.attended => default.clone(),
            _ => tokio::select! {
                biased;
                answer = self.answered_elsewhere(id) => return answer,
                answer = operator.ask(self.order.label.as_deref(), question) => answer?,
                () = self.answer_timeout() => {
                    let waited = span(specs::LONGEST_WAIT);
                    return Err(Failure::paused(format!("no answer in {waited} to: {}", question.text)));
                }
            },
        };
        journal.answer(id, &given).await?;
        Ok(journal.answer_to(id)?.unwrap_or(given))
    }

    async fn answer_timeout(&self) {
        let clock = &self.ports().clock;
        clock.sleep(specs::LONG_ANSWER_WAIT).await;
        locked(&self.engine.0.waiting).push(self.order.id.clone());
        let _waiting = Waiting(self);
        clock.sleep(specs::LONGEST_WAIT - specs::LONG_ANSWER_WAIT).await;
    }

    async fn answered_elsewhere(&self, id: QuestionId) -> Result<Answer> {
        let Ports { journal, clock, .. } = self.ports();
        loop {
            if let Some(answer) = journal.answer_to(id)? {
                return Ok(answer);
            }
            clock.sleep(specs::ANSWER_POLL).await;
        }
    }
}

/// Takes a cast off the engine's list of waiting casts, however the wait ends.
struct Waiting<'a>(&'a RunningCast);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut waiting = locked(&self.0.engine.0.waiting);
        if let Some(index) = waiting.iter().position(|id| *id == self.0.order.id) {
            waiting.swap_remove(index);
        }
    }
}
