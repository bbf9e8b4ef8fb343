//! `heal.status_comment`: one comment on the pull request, which says what its record holds.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Marker, MarkerKey, Post},
    heal::{Note, Work},
};

use super::{record::Record, wording};

/// The work stands whatever becomes of the comment, so a failure is only told.
pub async fn update(cast: &Cast, work: &Work) {
    if cast.project().heal.status_comment
        && !work.options.no_push
        && let Err(failure) = post(cast, work).await
    {
        cast.say(format!("the status comment is not up to date: {failure}"));
    }
}

async fn post(cast: &Cast, work: &Work) -> Result<()> {
    let Some(number) = work.target().number() else { return Ok(()) };
    let record = Record::of(cast, work).await?.read()?;
    let has_given_up =
        |note: &Note| matches!(note, Note::StoodDown { .. } | Note::GaveUpEarlier(_));
    let has_given_up = work.plan.notes.iter().any(has_given_up) && record.attempt.is_some();
    let Some(text) = wording::status::comment(number, &record, has_given_up) else { return Ok(()) };
    let forge = cast.services().forge(work.options.forge).await?;
    let marker = Marker::Key(MarkerKey::of(["status"]));
    let post = Post::new(&text, cast.services().secrets());
    cast.medium("comment", "the status", &text, forge.comment(number, &marker, &post)).await?;
    Ok(())
}
