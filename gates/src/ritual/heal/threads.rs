//! Between rounds of answers: resolve what is ours to resolve, and pick the next threads.

use pacts::{
    cast::Cast,
    failure::{Failure, FailureKind, Result},
    forge::{Label, Lack, Need, Subject, Thread},
    heal::{self, Obstacle, Progress, Work, place_of, replies_folder},
    step::{Outcome, Step, next},
    text::{count, digest},
};
use serde::{Deserialize, Serialize};

use super::{
    answer::Triage,
    talk::{self, Converse},
};

#[derive(Serialize, Deserialize)]
pub struct Gather(pub Work);

impl Gather {
    /// A round has failed, and no other follows.
    pub(super) fn after(work: Work, failure: Failure) -> Self {
        let mut work = work.with(Obstacle::blocked(failure.in_full()));
        work.progress.rounds = Progress::ROUNDS;
        if failure.kind == FailureKind::Setup {
            // The threads are not to blame.
            work.progress.taken.clear();
        }
        Self(work)
    }
}

impl Step for Gather {
    type Exits = (Triage, Converse);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        let (settings, attended) = (&cast.project().talk, cast.attended());
        let forge = cast.services().forge(work.options.forge).await?;
        // Afresh even on a resume: a comment that came meanwhile keeps its thread open.
        let threads = forge.discussion(work.plan.pull.number).await?.threads();
        let may_write = !work.options.no_push && settings.may_answer(attended);
        if may_write {
            resolve(cast, &mut work, &threads).await?;
        }
        let any_answered = threads.iter().any(Thread::is_answered);
        let mut waiting = threads;
        waiting.retain(|thread| thread.need(&settings.bots) == Need::Answer);

        let parked = parked(cast, &work, &waiting).await?;
        let is_next = |thread: &&Thread| {
            settings.may_take(thread, attended)
                && !work.progress.taken.contains(&state_of(thread))
                && (attended || !parked.contains(&parking(&work, thread)))
        };
        let batch: Vec<_> =
            waiting.iter().filter(is_next).take(work.options.batch as usize).cloned().collect();
        // No fix can land on a gate that is known to be red.
        let may_go_on = work.progress.rounds < Progress::ROUNDS && work.given_up.is_empty();
        if may_write && (any_answered || !waiting.is_empty()) {
            show_answered(cast, &mut work, waiting.is_empty()).await?;
        }
        // Kept until now, so that after a crash the next survey sees that something is unfinished.
        let scm = cast.services().scm().await?;
        for (name, _) in scm.kept(&replies_folder(work.plan.pull.number)).await? {
            scm.forget(&name).await?;
        }
        if may_go_on && !batch.is_empty() {
            work.progress.rounds += 1;
            work.progress.taken.extend(batch.iter().map(state_of));
            return next(Triage(work, batch));
        }

        let mut stuck = 0;
        for thread in waiting.iter().filter(|_| !attended) {
            let name = parking(&work, thread);
            if work.progress.taken.contains(&state_of(thread)) || parked.contains(&name) {
                scm.keep(&name, &work.tip).await?;
                stuck += 1;
            }
        }
        if !waiting.is_empty() {
            let mut note = format!("{} left to answer", count(waiting.len(), "thread"));
            if stuck > 0 {
                note += &format!(", {stuck} parked until the head or the thread changes");
            }
            note += if attended { "" } else { "; cast from a terminal" };
            work = work.with(Obstacle::waiting(note));
        }
        next(Converse::onward(work))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Converse::failed(self.0, "the answers are unfinished", failure))
    }
}

async fn resolve(cast: &Cast, work: &mut Work, threads: &[Thread]) -> Result<()> {
    let (bots, number) = (&cast.project().talk.bots, work.plan.pull.number);
    let answered: Vec<_> = threads.iter().filter(|it| it.need(bots) == Need::Resolving).collect();
    if answered.is_empty() {
        return Ok(());
    }
    let forge = cast.services().forge(work.options.forge).await?;
    let note = if forge.lacks().await?.contains(&Lack::Resolving) {
        Lack::Resolving.to_string()
    } else {
        for &thread in &answered {
            let resolve = forge.resolve(number, thread);
            cast.medium("resolve", place_of(thread), &thread.id, resolve).await?;
        }
        work.progress.reach(heal::Outcome::Healed);
        format!("resolved {}", count(answered.len(), "thread"))
    };
    work.done.push(note);
    Ok(())
}

fn state_of(thread: &Thread) -> String {
    digest(thread.comments.iter().flat_map(|it| [it.id.as_str(), it.body.as_str()]))
}

/// The ref that keeps unattended casts from paying for this thread again and again. It holds
/// while it points at the head.
fn parking(work: &Work, thread: &Thread) -> String {
    format!("{}/{}", parking_folder(work), state_of(thread))
}

fn parking_folder(work: &Work) -> String {
    format!("unanswered/{}", work.plan.pull.number.0)
}

/// The parkings that held when the cast began, and still do. The others are forgotten.
async fn parked(cast: &Cast, work: &Work, waiting: &[Thread]) -> Result<Vec<String>> {
    let scm = cast.services().scm().await?;
    let mut parked = Vec::new();
    for (name, head) in scm.kept(&parking_folder(work)).await? {
        // Our own push for other threads is no news to this one.
        let holds = head == work.tip || (work.progress.pushed && work.progress.rounds > 0);
        match holds && waiting.iter().any(|thread| parking(work, thread) == name) {
            true => parked.push(name),
            false => scm.forget(&name).await?,
        }
    }
    Ok(parked)
}

/// Makes the label say whether every thread has its answer. A heal answers by default, so it adds
/// a label that the repository lacks only if the task was asked for.
async fn show_answered(cast: &Cast, work: &mut Work, is_answered: bool) -> Result<()> {
    let (label, kind) = (cast.project().talk.answered(), work.options.forge);
    let pull = &mut work.plan.pull;
    let forge = cast.services().forge(kind).await?;
    let is_it = |name: &str| Label::same_name(name, &label.name);
    match (is_answered, Label::is_among(&label.name, &pull.labels)) {
        (false, true) => {
            let remove = forge.remove_label(Subject::Pull(pull.number), &label.name);
            cast.medium("unlabel", &label.name, pull.number, remove).await?;
            pull.labels.retain(|name| !is_it(name));
        }
        (true, false)
            if work.options.asked || forge.labels().await?.iter().any(|it| is_it(&it.name)) =>
        {
            talk::label(cast, kind, pull.number, label.clone()).await?;
        }
        _ => {}
    }
    Ok(())
}
