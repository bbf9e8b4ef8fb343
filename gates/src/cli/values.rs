//! Parsers for the values of the built-in rituals' flags.

use std::path::{Component, Path};

use pacts::{forge::PullNumber, heal::PullName};

const HINT_BYTES: usize = 16 * 1024;

/// What comes before a pull request's number in its URL, on GitHub, Gitea and GitLab.
const PULL_FOLDERS: [&str; 3] = ["/pull/", "/pulls/", "/merge_requests/"];

/// `7`, `#7`, `!7`, or the URL of a pull request or of a page inside one.
pub fn pull_request(text: &str) -> Result<PullName, String> {
    let refusal = || "give a pull request's number or its URL".to_owned();
    let number = |digits: &str| match digits.parse::<i32>() {
        Ok(number @ 1..) => Ok(PullNumber(number as u64)),
        _ => Err(refusal()),
    };
    let text = text.trim();
    let address = text.split(['?', '#']).next().unwrap_or_default();
    let folders =
        PULL_FOLDERS.iter().filter_map(|folder| Some(address.rfind(folder)? + folder.len()));
    let Some(start) = folders.max() else {
        return number(text.trim_start_matches(['#', '!'])).map(PullName::Number);
    };
    let digits = address[start..].split(['/', '.']).next().unwrap_or_default();
    Ok(PullName::Url { number: number(digits)?, url: address[..start + digits.len()].to_owned() })
}

/// A pull request, or `base`. The result of a heal gives the base the number 0.
pub fn pull_request_or_base(text: &str) -> Result<PullName, String> {
    match text {
        "base" | "0" => Ok(PullName::Base),
        _ => pull_request(text),
    }
}

pub fn hint(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("a hint needs some words".to_owned());
    }
    if text.len() > HINT_BYTES {
        return Err(format!("a hint can have {HINT_BYTES} bytes at most"));
    }
    Ok(text.trim().to_owned())
}

/// A path below the repository's root, written as git writes it.
pub fn inside_the_repository(path: &str) -> Result<String, String> {
    let refusal = || "name a path below the root, as src/api".to_owned();
    let mut names = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) => names.push(name.to_string_lossy()),
            _ => return Err(refusal()),
        }
    }
    if names.is_empty() {
        return Err(refusal());
    }
    Ok(names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_is_named_by_its_number_or_by_any_of_its_pages() {
        for text in ["7", "#7", "!7", " 7\r"] {
            assert_eq!(pull_request(text), Ok(PullName::Number(PullNumber(7))), "{text}");
        }
        let urls = [
            ("https://forge.invalid/a/b/pull/7", "/files?w=1#diff-2"),
            ("https://forge.invalid/a/pull/pulls/7", "#issuecomment-3"),
            ("https://forge.invalid/a/b/c/-/merge_requests/7", "/"),
        ];
        for (url, rest) in urls {
            let expected = PullName::Url { number: PullNumber(7), url: url.into() };
            assert_eq!(pull_request(&format!("{url}{rest}")), Ok(expected));
        }
        for text in ["", "0", "-1", "99999999999", "base", "https://forge.invalid/a/b/issues/7"] {
            assert!(pull_request(text).is_err(), "{text}");
        }
    }
}
