//! What the user has named: a pull request, by its number or its URL, or the base.

use pacts::{
    failure::{Failure, Result},
    forge::{ForgeKind, PullNumber},
    heal::PullName,
    services::Services,
};

/// `None` for the base. A number needs no forge, so it works offline too.
pub async fn number_of(
    services: &dyn Services,
    forge: Option<ForgeKind>,
    name: &PullName,
) -> Result<Option<PullNumber>> {
    let (number, url) = match name {
        PullName::Base => return Ok(None),
        PullName::Number(number) => return Ok(Some(*number)),
        PullName::Url { number, url } => (*number, url),
    };
    // The same number in another repository is another pull request.
    let forge = services.forge(forge).await?;
    let own_url = forge.pull(number).await?.and_then(|pull| pull.url);
    if !own_url.is_some_and(|own_url| is_same_address(&own_url, url)) {
        let message = format!("{url} is no open pull request on {}", forge.name());
        return Err(Failure::setup(message).hint("run this in a clone of its repository"));
    }
    Ok(Some(number))
}

fn is_same_address(one: &str, other: &str) -> bool {
    let plain = |url: &str| {
        let without_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        without_scheme.trim_start_matches("www.").trim_end_matches('/').to_lowercase()
    };
    plain(one) == plain(other)
}

pub fn describe(number: Option<PullNumber>) -> String {
    number.map_or("the base".to_owned(), |number| number.to_string())
}
