//! `heal.status_comment`: one comment on the pull request, which says what its record holds.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Marker, MarkerKey, Post, PullNumber},
    heal::Options,
};

use super::{record::Record, wording};

/// The work stands whatever becomes of the comment, so a failure is only told.
pub async fn update(cast: &Cast, options: &Options, number: Option<PullNumber>) {
    if cast.project().heal.status_comment
        && !options.no_push
        && !options.plan_only
        && let Some(number) = number
        && let Err(failure) = post(cast, options, number).await
    {
        cast.say(format!("the status comment is not up to date: {failure}"));
    }
}

async fn post(cast: &Cast, options: &Options, number: PullNumber) -> Result<()> {
    let record = Record::open(cast, options.forge, Some(number)).await?.read()?;
    let Some(text) = wording::status::comment(number, &record) else { return Ok(()) };
    let forge = cast.services().forge(options.forge).await?;
    let marker = Marker::Key(MarkerKey::of(["status"]));
    let post = Post::new(&text, cast.services().secrets());
    cast.medium("comment", "the status", &text, forge.comment(number, &marker, &post)).await?;
    Ok(())
}
