//! What the user answered before a ritual restarted.
//!
//! An answer is not reused, since a question's text need not say what the question is about: a
//! "yes" to one plan is no "yes" to the next. The user is asked again. Until then the cast does not
//! run unattended, because it would take the default, or leave the question out.

use std::collections::{BTreeMap, BTreeSet};

use pacts::{
    decide::Question,
    event::Event,
    failure::{Failure, Result},
    journal::{AnsweredQuestion, CastId, QuestionId},
    text::headline,
};
use tracing::debug;

use super::{locked, running::RunningCast};
use crate::specs;

/// An answer from before a restart, whose question has not been asked again.
pub(super) struct EarlierAnswer {
    /// The cast that restarted. It or one of its descendants may ask the question.
    restarted: CastId,
    answered: AnsweredQuestion,
}

impl RunningCast {
    /// The questions that the user has answered, in this cast and in its descendants.
    pub(super) fn questions_that_the_user_answered(&self) -> Result<BTreeSet<QuestionId>> {
        let journal = &self.ports().journal;
        let mut questions = BTreeSet::new();
        for cast in self.with_descendants(&self.order.id)? {
            // The journal does not say who answered, but only a person departs from the default.
            let was_attended = journal.cast(&cast)?.is_some_and(|record| record.order.attended);
            for AnsweredQuestion { id, question, answer } in journal.answered(&cast)? {
                if was_attended || question.default != Some(answer) {
                    questions.insert(id);
                }
            }
        }
        Ok(questions)
    }

    /// Notes which of the `earlier` questions are still to be asked again. If one is, and nobody is
    /// there to answer, the run is refused.
    pub(super) fn load_earlier_answers(&self, earlier: &BTreeSet<QuestionId>) -> Result<()> {
        let own = &self.order.id;
        let mut answered = Vec::new();
        for cast in self.with_descendants(own)? {
            answered.extend(self.ports().journal.answered(&cast)?);
        }
        let pending = not_answered_again(answered, earlier);
        debug!(answers = pending.len(), "answers from before the restart are to be given again");
        if let Some(first) = pending.first()
            && !self.order.attended
        {
            return Err(self.refusal(first));
        }
        let mut answers = locked(&self.engine.0.earlier_answers);
        answers.retain(|answer| answer.restarted != *own);
        for answered in pending {
            answers.push(EarlierAnswer { restarted: own.clone(), answered });
        }
        Ok(())
    }

    fn refusal(&self, AnsweredQuestion { question, answer, .. }: &AnsweredQuestion) -> Failure {
        let ritual = &self.order.ritual;
        let answer = self.describe_answer(answer);
        let question = headline(&question.text, specs::TITLE_CHARS);
        let root = self.order.id.root();
        Failure::paused(format!(
            "`{ritual}` has changed and has to ask its questions again, but nobody is there to \
             answer. Earlier you answered `{answer}` to: {question}"
        ))
        .hint(format!("nothing is lost; go on with: rituals cast --continue {root} --attended"))
    }

    /// Shows what the user answered to `question` before a restart. If that was not the default,
    /// the question loses its default, so that Enter alone cannot take the answer back.
    pub(super) fn remind_of_earlier_answers(&self, question: &mut Question) {
        let mut answers = locked(&self.engine.0.earlier_answers);
        let is_for_question = |earlier: &EarlierAnswer| {
            self.order.id.is_within(&earlier.restarted)
                && earlier.answered.question.text == question.text
        };
        let Some(oldest) = answers.iter().position(is_for_question) else { return };
        // A child that restarts after its parent has listed its own answers a second time.
        let given: BTreeMap<_, _> = answers
            .iter()
            .filter(|earlier| is_for_question(earlier))
            .map(|earlier| (earlier.answered.id, earlier.answered.answer.clone()))
            .collect();
        let oldest = answers[oldest].answered.id;
        answers.retain(|earlier| earlier.answered.id != oldest);
        drop(answers);

        if given.values().any(|answer| question.default.as_ref() != Some(answer)) {
            question.default = None;
        }
        let given: Vec<_> = given.values().map(|answer| self.describe_answer(answer)).collect();
        let given = given.join(", then ");
        self.show(Event::Said(&format!("Before the restart you answered: {given}")));
    }
}

/// Each later answer stands for the oldest earlier answer to a question with the same text.
fn not_answered_again(
    mut answered: Vec<AnsweredQuestion>,
    earlier: &BTreeSet<QuestionId>,
) -> Vec<AnsweredQuestion> {
    answered.sort_by_key(|it| it.id);
    let mut pending = Vec::<AnsweredQuestion>::new();
    for next in answered {
        if earlier.contains(&next.id) {
            pending.push(next);
            continue;
        }
        let is_later = earlier.last().is_some_and(|newest| next.id > *newest);
        let same = pending.iter().position(|it| it.question.text == next.question.text);
        if is_later && let Some(index) = same {
            pending.remove(index);
        }
    }
    pending
}

#[cfg(test)]
mod tests {
    use pacts::decide::Form;

    use super::*;

    #[test]
    fn each_earlier_answer_needs_a_later_one_to_the_same_question() {
        let cases: [(&[&str], &[i64], &[i64]); 5] = [
            (&["a", "b"], &[], &[]),
            (&["a", "b"], &[0], &[0]),
            (&["a", "b", "a"], &[0, 1], &[1]),
            (&["a", "a", "a"], &[0, 1], &[1]),
            // The second question took its default before the restart.
            (&["a", "a", "b"], &[0, 2], &[0, 2]),
        ];
        for (texts, earlier, expected) in cases {
            let answered = (0..).zip(texts).map(|(id, text)| AnsweredQuestion {
                id: QuestionId(id),
                question: Question { text: (*text).to_owned(), form: Form::YesNo, default: None },
                answer: true.into(),
            });
            let earlier = earlier.iter().copied().map(QuestionId).collect();
            let pending = not_answered_again(answered.collect(), &earlier);
            assert_eq!(Vec::from_iter(pending.iter().map(|it| it.id.0)), expected, "{texts:?}");
        }
    }
}
