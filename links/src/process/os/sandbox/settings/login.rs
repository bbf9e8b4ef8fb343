//! Takes the login out of a registry's address, and keeps its host.
//!
//! If the whole setting were dropped, the tool would ask the public registry, where a stranger may
//! have published a package of the same name.

use std::sync::LazyLock;

use pacts::process::is_withheld;
use regex::{Captures, Regex};

use super::super::pattern;

/// Stands for an address in which the login cannot be told from the host. No such host can exist.
const NO_HOST: &str = "login-withheld.invalid/";

/// Words in the names of the variables that say where packages come from.
const REGISTRY_WORDS: &[&str] =
    &["FIND_LINKS", "GOPROXY", "INDEX", "MIRROR", "PYPI", "REGISTR", "REPOSITORIES", "REPOURL"];

static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[a-zA-Z][a-zA-Z0-9+.-]*://"));

/// One or more addresses, which Go divides with `,` and `|`.
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\S+"));

/// `text` with no login and no query in any of its URLs.
pub(super) fn removed_from(text: &str) -> String {
    let without_logins = |word: &Captures<'_>| {
        let mut between_schemes = SCHEME.split(&word[0]);
        let mut result = between_schemes.next().unwrap_or_default().to_owned();
        for (scheme, address) in SCHEME.find_iter(&word[0]).zip(between_schemes) {
            result.extend([scheme.as_str(), &without_login(address)]);
        }
        result
    };
    WORD.replace_all(text, without_logins).into_owned()
}

/// `address` is what follows a URL's scheme.
fn without_login(address: &str) -> String {
    let authority = address.split('/').next().unwrap_or_default();
    let rest = authority.rfind('@').map_or(address, |at| &address[at + 1..]);
    // Only a scope, as in `/@shop`, has an `@` in a path. Any other ends a password with a `/`.
    let rest = if rest.replace("/@", "").contains('@') { NO_HOST } else { rest };
    rest.split('?').next().unwrap_or_default().to_owned()
}

/// What a confined program gets of a withheld variable: for a registry's address, all but its login.
pub(in super::super) fn harmless_variable(name: &str, value: &str) -> Option<String> {
    let upper = name.to_ascii_uppercase();
    if is_withheld(name, "") || !REGISTRY_WORDS.iter().any(|word| upper.contains(word)) {
        return None;
    }
    let is_address = |word: &str| word.contains("://");
    if !value.split_whitespace().any(is_address) {
        return None;
    }
    Some(removed_from(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_login_is_taken_from_an_address() {
        for (address, kept) in [
            ("https://me:hush@a.test:8/simple", "https://a.test:8/simple"),
            ("own=https://hush@a.test/@shop?key=hush", "own=https://a.test/@shop"),
            (
                "https://me:h,u@sh@a.test,https://b.test|direct",
                "https://a.test,https://b.test|direct",
            ),
            ("https://a.test\n https://me:hush@b.test", "https://a.test\n https://b.test"),
            ("https://me:hu/sh@a.test/", "https://login-withheld.invalid/"),
        ] {
            assert_eq!(removed_from(address), kept);
        }
    }

    #[test]
    fn of_the_withheld_variables_only_a_registrys_address_is_passed_on() {
        let passed = |name| harmless_variable(name, "https://me:hush@a.test");
        assert_eq!(passed("UV_DEFAULT_INDEX").unwrap(), "https://a.test");
        assert_eq!(passed("npm_config_registry").unwrap(), "https://a.test");
        assert_eq!(harmless_variable("REGISTRY_LOGIN", "hush"), None);
        assert_eq!([passed("DATABASE_URL"), passed("UV_INDEX_OWN_PASSWORD")], [None, None]);
    }
}
