//! `heal.main`: a red base is repaired like any branch, and the repair goes out on a new one.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Marker, MarkerKey, NewPull, Post, Pull},
    heal::{self, Scope, Work, offered_ref},
    project::Task,
    ritual::Ritual,
    scm::{Destination, Pushed},
    step::{Outcome, Step, next},
    text::headline,
};
use serde::{Deserialize, Serialize};

use super::{
    Flags,
    publish::{hold_back, pre_push},
    pull::{TakeUp, left_to_another, set_to_work},
    sweep::{self, Conclude},
    talk::Converse,
};
use crate::ritual::claim::claim;

/// Repair a red base branch, through a new pull request
///
/// The base itself is never pushed to. Nothing is done while an earlier repair is open.
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)), mut_arg("jobs", |jobs| jobs.hide(true)))]
pub struct HealMain {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealMain {
    const NAME: &'static str = "heal.main";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = SurveyBase;

    fn first(self) -> SurveyBase {
        SurveyBase(Flags { tasks: vec![Task::Ci], ..self.flags })
    }
}

#[derive(Serialize, Deserialize)]
pub struct SurveyBase(Flags);

impl Step for SurveyBase {
    type Exits = (TakeUp, Conclude);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        sweep::refuse_workers(cast)?;
        let options = self.0.options(cast);
        let ours = options.plan_only || claim(cast, options.forge, "the base").await?;
        let mut survey = sweep::survey(cast, &Scope::Base, &options).await?;
        let Some(plan) = survey.plans.pop_if(|_| !options.plan_only) else {
            return next(Conclude::planned(survey));
        };
        match ours {
            true => next(TakeUp(set_to_work(cast, options, survey.forge, plan).await?)),
            false => next(left_to_another(survey.forge, &plan)),
        }
    }
}

/// Publishes the repair's branch, if the base still wants it.
#[derive(Serialize, Deserialize)]
pub struct PushRepair(pub Work);

impl Step for PushRepair {
    type Exits = (OpenPull, Converse);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        use heal::Outcome::{Blocked, Skipped};
        let Self(work) = self;
        if is_overtaken(cast, &work).await? {
            let why = "the base has changed the same lines meanwhile";
            return next(hold_back(work, Skipped, why));
        }
        if let Some(refusal) = pre_push(cast, &work).await? {
            return next(hold_back(work, Blocked, &refusal));
        }
        let scm = cast.services().scm().await?;
        let (to, branch, tip) = (&work.plan.destination, &work.plan.pull.branch, &work.tip);
        let title = format!("{} to {branch}", tip.short());
        let push = scm.start_branch(to, branch, tip);
        if cast.medium("push", title, (to, branch, tip), push).await? == Pushed::HeadMoved {
            let why = format!("the branch {branch} has been made meanwhile");
            return next(hold_back(work, Skipped, &why));
        }
        next(OpenPull(work))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(hold_back(self.0, heal::Outcome::Blocked, &failure.in_full()))
    }
}

/// Everybody sees a red base, so somebody may well have been quicker.
async fn is_overtaken(cast: &Cast, work: &Work) -> Result<bool> {
    let now = cast.services().surveyor(work.options.forge).await?.base().await?.head;
    if now == work.plan.pull.base_head {
        return Ok(false);
    }
    let scm = cast.services().scm().await?;
    let merge = scm.merge(&work.tip, &now).await?;
    Ok(!merge.conflicts.is_empty() || merge.tree == scm.tree_of(&now).await?)
}

#[derive(Serialize, Deserialize)]
pub struct OpenPull(Work);

impl Step for OpenPull {
    type Exits = (Conclude,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        let services = cast.services();
        let (scm, forge) = (services.scm().await?, services.forge(work.options.forge).await?);
        let Pull { branch, base, base_head, title, .. } = work.plan.pull.clone();
        let new = NewPull {
            marker: Marker::Key(MarkerKey::of(["repair", base_head.as_str()])),
            title: Post::new(&title, services.secrets()),
            body: Post::new(&description(&work), services.secrets()),
            branch,
            base,
        };
        let title = format!("{} to {}", new.branch, new.base);
        let opened = cast.medium("open", title, &new.marker, forge.open_pull(&new)).await?;

        // Only now: until there is a pull request, the green work is how a later cast goes on.
        scm.keep(&offered_ref(&base_head), &work.tip).await?;
        scm.forget(&work.green_ref(work.by_agent)).await?;
        let (outcome, note) = match (opened.closed, &work.plan.destination) {
            (true, _) => (heal::Outcome::Skipped, "its pull request has been closed"),
            (_, Destination::Local) => (heal::Outcome::Healed, "merge this branch"),
            _ => (heal::Outcome::Healed, "opened a pull request, and CI has yet to report"),
        };
        work.done.push(note.to_owned());
        work.plan.obstacles.retain(|obstacle| !obstacle.until_push);
        (work.plan.pull.number, work.plan.pull.url) = (opened.number, opened.url.clone());
        let (forge, mut row) = (work.forge.clone(), work.row(outcome));
        // A blocked row shows its address anyway.
        let url = opened.url.filter(|_| row.outcome != heal::Outcome::Blocked);
        row.note.extend(url.iter().flat_map(|url| ["\n", url]));
        next(Conclude { forge, rows: vec![row] })
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let Self(work) = self;
        let note = format!(
            "{} is pushed, but its pull request could not be opened: {}\n\
             casting again opens it, with no agent call",
            work.plan.pull.branch,
            failure.in_full()
        );
        let work = work.with(heal::Obstacle::blocked(note));
        next(Conclude { forge: work.forge.clone(), rows: vec![work.row(heal::Outcome::Blocked)] })
    }
}

/// What follows an obstacle's first line is about this machine, and stays here.
fn description(work: &Work) -> String {
    let Pull { base, base_head, .. } = &work.plan.pull;
    let left = work.plan.obstacles.iter().filter(|obstacle| !obstacle.until_push);
    let left = left.map(|obstacle| format!("still to do: {}", headline(&obstacle.note, 200)));
    let items = work.done.iter().cloned().chain(left);
    format!(
        "`{base}` fails its checks at {base_head}. The project's gate passes on this branch.\n\n{}",
        items.map(|item| format!("- {item}\n")).collect::<String>()
    )
}
