//! What the user has named: a pull request, by its number or its address, or the base.

use pacts::{
    failure::{Failure, Result},
    forge::PullNumber,
    services::Services,
};

/// What comes before the number in a pull request's address on GitHub, Gitea and GitLab.
const ADDRESS_PARTS: [&str; 3] = ["/pull/", "/pulls/", "/-/merge_requests/"];

/// `None` for the base.
pub async fn number_of(services: &dyn Services, typed: &str) -> Result<Option<PullNumber>> {
    if typed == "base" {
        return Ok(None);
    }
    if let Some(number) = parse_number(typed.trim_start_matches(['#', '!'])) {
        return Ok(Some(number));
    }
    let Some((repository, number)) = parse_address(typed) else {
        return Err(Failure::setup(format!("`{typed}` names no pull request"))
            .hint("give a pull request's number or address, or `base`"));
    };
    let forge = services.forge(None).await?;
    let ours = forge.name();
    if repository.eq_ignore_ascii_case(&ours) {
        return Ok(Some(number));
    }
    // A forge's pages may have a port or a path that its name lacks.
    let address = forge.pull(number).await?.and_then(|pull| pull.url).unwrap_or_default();
    if parse_address(&address) == Some((repository, number)) {
        return Ok(Some(number));
    }
    Err(Failure::setup(format!("that pull request is of {repository}, not of {ours}"))
        .hint("run this in a clone of that repository, or name one with -C DIR"))
}

pub fn describe(number: Option<PullNumber>) -> String {
    number.map_or("the base".to_owned(), |number| number.to_string())
}

fn parse_number(text: &str) -> Option<PullNumber> {
    match text.parse() {
        Ok(0) | Err(_) => None,
        Ok(number) => Some(PullNumber(number)),
    }
}

/// The repository, as a forge names it, and the number.
fn parse_address(address: &str) -> Option<(&str, PullNumber)> {
    let (_, without_scheme) = address.split_once("://")?;
    ADDRESS_PARTS.iter().find_map(|part| {
        let (repository, rest) = without_scheme.rsplit_once(part)?;
        let number = parse_number(rest.split(['/', '?', '#']).next()?)?;
        Some((repository, number))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gives_its_repository_and_its_number() {
        for (address, repository) in [
            ("https://github.com/o/r/pull/7", "github.com/o/r"),
            ("https://github.com/o/pull/pull/7/files#diff", "github.com/o/pull"),
            ("http://gitea.test:3000/o/r/pulls/7?tab=1", "gitea.test:3000/o/r"),
            ("https://gitlab.com/g/sub/r/-/merge_requests/7/", "gitlab.com/g/sub/r"),
        ] {
            assert_eq!(parse_address(address), Some((repository, PullNumber(7))));
        }
        for other in ["o/r/pull/7", "https://github.com/o/r/issues/7", "https://h/o/r/pull/0"] {
            assert_eq!(parse_address(other), None);
        }
    }
}
