//! The repair of a base goes out on a new branch, with a pull request of its own.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Marker, MarkerKey, NewPull, Post},
    heal::{
        Accomplishment, HealOutcome, NotPushedReason, Note, Published, PullStatus, SkipReason,
        Statuses, Work,
    },
    scm::{Destination, Pushed},
    text::headline,
};

use super::not_pushed;
use crate::heal::{
    outcome,
    record::{Record, share},
    refs, report,
    survey::fetch_base,
    wording,
};

pub async fn push_new_branch(cast: &Cast, work: Work) -> Result<Published> {
    let skipped =
        |work, reason| Published::Finished(not_pushed(work, NotPushedReason::Skipped(reason)));
    if was_repaired_by_somebody_else(cast, &work).await? {
        return Ok(skipped(work, SkipReason::BaseWasRepaired));
    }

    let scm = cast.services().scm().await?;
    let destination = &work.plan.destination;
    let branch = work.target().branch().clone();
    let title = format!("{} to {branch}", work.tip.short());
    let push = scm.start_branch(destination, &branch, &work.tip);
    match cast.medium("push", title, (destination, &branch, &work.tip), push).await? {
        Pushed::Arrived => Ok(Published::NeedsPull(work)),
        Pushed::HeadMoved => Ok(skipped(work, SkipReason::FixBranchExists(branch))),
    }
}

/// Everybody sees a red base, so somebody may well have been quicker.
async fn was_repaired_by_somebody_else(cast: &Cast, work: &Work) -> Result<bool> {
    let forge = cast.services().forge(work.options.forge).await?;
    let scm = cast.services().scm().await?;
    let now = fetch_base(&*forge, &*scm, cast.project()).await?.head;
    if now == *work.target().head() {
        return Ok(false);
    }
    let merge = scm.merge(&work.tip, &now).await?;
    Ok(!merge.conflicts.is_empty() || merge.tree == scm.tree_of(&now).await?)
}

pub async fn open_pull(cast: &Cast, work: Work) -> Result<Statuses> {
    let services = cast.services();
    let target = work.target();
    let mut notes = work.plan.notes.clone();
    notes.retain(|note| !matches!(note, Note::Ci(_)));
    let new = NewPull {
        marker: Marker::Key(MarkerKey::of(["repair", target.head().as_str()])),
        title: Post::new(&title_of(&work), services.secrets()),
        body: Post::new(&description(&work, &notes), services.secrets()),
        branch: target.branch().clone(),
        base: target.base().clone(),
    };
    let forge = services.forge(work.options.forge).await?;
    let title = format!("{} to {}", new.branch, new.base);
    let opened = cast.medium("open", title, &new.marker, forge.open_pull(&new)).await?;

    // The green ref goes only now: until there is a pull request, a later cast goes on from it.
    let scm = services.scm().await?;
    scm.keep(&refs::offered(target.head()), &work.tip).await?;
    Record::open(cast, work.options.forge, Some(opened.number))
        .await?
        .add_push(&work.commits)
        .await?;
    Record::of(cast, &work).await?.drop_kept_commits().await?;
    for number in [None, Some(opened.number)] {
        share::publish(cast, &work.options, number).await;
    }

    notes.push(if opened.closed {
        SkipReason::RepairWasClosed(None).into()
    } else if work.plan.destination == Destination::Local {
        Accomplishment::MadeBranch.into()
    } else {
        Accomplishment::OpenedPull.into()
    });
    let outcome = outcome::of_notes(&notes);
    // A blocked row shows its address anyway.
    if outcome != HealOutcome::Blocked {
        notes.extend(opened.url.clone().map(Note::Link));
    }
    let status = PullStatus {
        number: Some(opened.number),
        branch: new.branch,
        url: opened.url,
        head: Some(work.tip),
        tasks: work.tasks,
        outcome,
        notes,
        summary: report::summary(&work.accounts),
        proof: crate::heal::proof::commands(&work.proofs),
    };
    Ok(Statuses { forge: work.forge, pulls: vec![status] })
}

/// One commit's subject says what the pull request does, in the project's style.
fn title_of(work: &Work) -> String {
    match &work.commits[..] {
        [only] => only.message.lines().next().unwrap_or_default().to_owned(),
        _ => format!("Make the checks pass on {}", work.target().base()),
    }
}

fn description(work: &Work, notes: &[Note]) -> String {
    let target = work.target();
    let mut text = format!(
        "`{}` fails its checks at {}. The project's gate passes on this branch.\n\n",
        target.base(),
        target.head()
    );
    let account = report::summary(&work.accounts);
    if !account.is_empty() {
        text += &format!("{account}\n\n");
    }
    let left = notes.iter().filter(|note| !matches!(note, Note::Did(_)));
    // What follows a note's first line is about this machine, and is not posted.
    for note in left {
        text += &format!("- still to do: {}\n", headline(&wording::note(note), 200));
    }
    text
}
