//! Between rounds of answers: resolve the threads that are ours to resolve, and pick the next ones.
//!
//! A thread that an unattended cast has tried and could not answer is *parked*: a ref names it,
//! and later unattended casts pass over it until the thread or the head changes, or `--retry`.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{FailureKind, Result},
    forge::{Label, Lack, Need, PullNumber, Subject, Thread, WriteResult},
    heal::{Accomplishment, PickingThreads, TalkSettings, Target, TrySubject, WaitReason, Work},
    scm::Scm,
    text::digest,
};
use tracing::debug;

use super::{
    add_label, may_answer, may_take,
    passed_over::{PassedOver, Reason},
    pull_of, requests,
};
use crate::{
    heal::{Heal, labels, outcome, record, refs, tries, wording},
    specs,
};

#[async_trait]
impl PickingThreads for Heal {
    async fn pick_threads(&self, cast: &Cast, work: &mut Work) -> Result<Vec<Thread>> {
        let number = pull_of(work)?.number;
        let settings = &cast.project().talk;
        let forge = cast.services().forge(work.options.forge).await?;
        // This read is not journaled: a comment that came before a resume keeps its thread open.
        let threads = requests::threads(&forge.discussion(number).await?, &settings.bots);
        let scm = cast.services().scm().await?;
        // `--retry` lifts earlier casts' decisions, and not those of this one's earlier rounds.
        let retry = work.options.retry && work.answers.rounds == 0;
        let passed_over = PassedOver::read(&*scm, retry, cast.round().is_some()).await?;
        let mut waiting = threads.clone();
        waiting.retain(|thread| thread.need(&settings.bots) == Need::Answer);
        let is_skipped = |it: &&Thread| passed_over.reason(number, it) == Some(Reason::Skipped);
        let skipped = waiting.iter().filter(is_skipped).count();
        // A bot that comments on every push would be answered for ever.
        let leaves_bots =
            !cast.attended() && tries::used_up(work, &TrySubject::BotsThreads).is_some();
        let is_for_the_user = |thread: &mut Thread| match passed_over.reason(number, thread) {
            Some(reason) => reason == Reason::Unanswered,
            None => leaves_bots && requests::ends_with_a_bot(thread, &settings.bots),
        };
        let for_the_user = waiting.extract_if(.., is_for_the_user).count();
        waiting.retain(|thread| passed_over.reason(number, thread).is_none());

        if !work.options.no_push && may_answer(settings, cast.attended()) {
            resolve_answered(cast, work, number, &threads).await?;
            if !waiting.is_empty() || threads.iter().any(Thread::is_answered) {
                set_answered_label(cast, work, waiting.len() + skipped + for_the_user == 0).await?;
            }
        }
        let may_stay_parked = if retry { &[] } else { waiting.as_slice() };
        let parked = still_parked(&*scm, work, number, may_stay_parked).await?;
        // The replies were kept until now, so that after a crash the next survey sees unfinished work.
        for (name, _) in scm.kept(&refs::replies_folder(number)).await? {
            scm.forget(&name).await?;
        }

        let batch = next_batch(work, settings, cast.attended(), &waiting, &parked);
        debug!(waiting = waiting.len(), parked = parked.len(), picked = batch.len(), "threads");
        if !batch.is_empty() {
            work.answers.rounds += 1;
            work.answers.taken.extend(batch.iter().map(state_of));
        } else if !waiting.is_empty() {
            let attended = cast.attended();
            let to_park = if attended { Vec::new() } else { to_park(work, &waiting, &parked) };
            for state in &to_park {
                scm.keep(&parking_ref(number, state), &work.tip).await?;
            }
            let threads = waiting.len();
            let parked = to_park.len();
            work.note(WaitReason::ThreadsLeft { threads, parked, attended });
        }
        if batch.is_empty() && for_the_user > 0 {
            work.note(WaitReason::ThreadsNeedYou(for_the_user));
        }
        if batch.is_empty() && skipped > 0 {
            work.note(WaitReason::ThreadsSkipped(skipped));
        }
        Ok(batch)
    }
}

/// A digest of all that has been said in the thread.
pub fn state_of(thread: &Thread) -> String {
    digest(thread.comments.iter().flat_map(|comment| [comment.id.as_str(), comment.body.as_str()]))
}

fn parking_ref(number: PullNumber, state: &str) -> String {
    format!("{}/{state}", refs::unanswered_folder(number))
}

fn next_batch(
    work: &Work,
    settings: &TalkSettings,
    attended: bool,
    waiting: &[Thread],
    parked: &[String],
) -> Vec<Thread> {
    let answers = &work.answers;
    // No fix could land on a gate that is known to be red.
    let is_gate_red = !work.given_up.is_empty();
    if answers.rounds >= specs::ANSWER_ROUNDS || answers.failure.is_some() || is_gate_red {
        return Vec::new();
    }
    let was_rejected = |state: &String| {
        let mut standing = work.plan.record.rejections.iter().filter(|no| !no.is_lifted);
        standing.any(|no| no.commit.problem.threads.contains(state))
    };
    let is_due = |thread: &&Thread| {
        let state = state_of(thread);
        may_take(settings, thread, attended)
            && !answers.taken.contains(&state)
            && !was_rejected(&state)
            && (attended || record::has_new_hint(&work.plan.record) || !parked.contains(&state))
    };
    waiting.iter().filter(is_due).take(work.options.batch as usize).cloned().collect()
}

/// The states of the threads that have had their turn, in this cast or an earlier one, and still wait.
fn to_park(work: &Work, waiting: &[Thread], parked: &[String]) -> Vec<String> {
    // A thread is not to blame if its round failed on the set-up, such as a missing agent.
    let failed_on_setup =
        work.answers.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Setup);
    let has_had_its_turn = |state: &String| {
        parked.contains(state) || (work.answers.taken.contains(state) && !failed_on_setup)
    };
    waiting.iter().map(state_of).filter(has_had_its_turn).collect()
}

/// The states of the waiting threads that are parked. Refs that no longer hold are removed.
async fn still_parked(
    scm: &dyn Scm,
    work: &Work,
    number: PullNumber,
    waiting: &[Thread],
) -> Result<Vec<String>> {
    // Our own push for other threads is no news to a parked one.
    let has_pushed_fixes =
        work.answers.rounds > 0 && work.plan.notes.iter().any(outcome::tells_of_a_push);
    let mut parked = Vec::new();
    for (name, head) in scm.kept(&refs::unanswered_folder(number)).await? {
        let state = waiting.iter().map(state_of).find(|state| parking_ref(number, state) == name);
        match state {
            Some(state) if head == work.tip || has_pushed_fixes => parked.push(state),
            _ => scm.forget(&name).await?,
        }
    }
    Ok(parked)
}

async fn resolve_answered(
    cast: &Cast,
    work: &mut Work,
    number: PullNumber,
    threads: &[Thread],
) -> Result<()> {
    let bots = &cast.project().talk.bots;
    let answered: Vec<_> = threads.iter().filter(|it| it.need(bots) == Need::Resolving).collect();
    if answered.is_empty() {
        return Ok(());
    }
    let forge = cast.services().forge(work.options.forge).await?;
    if forge.lacks().await?.contains(&Lack::Resolving) {
        work.note(Accomplishment::CouldNotResolve);
        return Ok(());
    }
    for &thread in &answered {
        let resolve = forge.resolve(number, thread);
        let place = wording::place(&thread.place);
        if let WriteResult::Lacking(_) = cast.medium("resolve", place, &thread.id, resolve).await? {
            work.note(Accomplishment::CouldNotResolve);
            return Ok(());
        }
    }
    work.note(Accomplishment::Resolved { threads: answered.len() });
    Ok(())
}

/// Makes the label say whether every thread has its answer.
async fn set_answered_label(cast: &Cast, work: &mut Work, all_are_answered: bool) -> Result<()> {
    let Target::Pull(pull) = &mut work.plan.target else { return Ok(()) };
    let label = labels::answered(&cast.project().talk);
    let has_label = Label::is_among(&label.name, &pull.labels);
    let forge = cast.services().forge(work.options.forge).await?;
    if has_label && !all_are_answered {
        let remove = forge.remove_label(Subject::Pull(pull.number), &label.name);
        cast.medium("unlabel", &label.name, pull.number, labels::if_allowed(pull, remove)).await?;
        pull.labels.retain(|name| !Label::same_name(name, &label.name));
    }
    if !has_label && all_are_answered {
        // A heal answers by default, so it creates the label only if the user chose the task.
        let is_it = |other: &Label| Label::same_name(&other.name, &label.name);
        if work.options.tasks_were_chosen || forge.labels().await?.iter().any(is_it) {
            add_label(cast, work.options.forge, pull, label).await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use pacts::{failure::Failure, land::Symptom};

    use super::*;
    use crate::heal::examples::{thread, work};

    fn bodies(threads: Vec<Thread>) -> Vec<String> {
        threads.into_iter().map(|mut thread| thread.comments.remove(0).body).collect()
    }

    #[test]
    fn a_batch_passes_over_threads_that_were_tried_and_unattended_over_parked_and_strangers() {
        let mut stranger = thread("stranger");
        stranger.comments[0].author.can_write = false;
        let waiting = [thread("tried"), thread("parked"), stranger, thread("new"), thread("more")];
        let mut work = work();
        work.options.batch = 3;
        work.answers.taken.push(state_of(&waiting[0]));
        let parked = [state_of(&waiting[1])];
        let settings = TalkSettings { answer_unattended: true, ..TalkSettings::default() };

        let batch = |attended| bodies(next_batch(&work, &settings, attended, &waiting, &parked));
        assert_eq!(batch(true), ["parked", "stranger", "new"]);
        assert_eq!(batch(false), ["new", "more"]);
    }

    #[test]
    fn no_round_follows_the_last_one_a_failed_one_or_a_red_gate() {
        let stops: [fn(&mut Work); 3] = [
            |work| work.answers.rounds = specs::ANSWER_ROUNDS,
            |work| work.answers.failure = Some(Failure::failed("no cards")),
            |work| work.given_up.push(Symptom::default()),
        ];
        for stop in stops {
            let mut work = work();
            stop(&mut work);
            assert_eq!(next_batch(&work, &TalkSettings::default(), true, &[thread("a")], &[]), []);
        }
    }

    #[test]
    fn a_thread_is_parked_after_its_turn_unless_the_set_up_failed() {
        let waiting = [thread("tried"), thread("untried")];
        let mut work = work();
        work.answers.taken.push(state_of(&waiting[0]));
        assert_eq!(to_park(&work, &waiting, &[]), [state_of(&waiting[0])]);

        work.answers.failure = Some(Failure::setup("no agent is installed"));
        assert_eq!(to_park(&work, &waiting, &[]), [""; 0]);
    }
}
