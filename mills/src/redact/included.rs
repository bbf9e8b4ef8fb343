//! The secrets in the user's untracked files that are copied into worktrees.

use super::holds_secret;

/// From this length on, a word of letters and digits is a secret under any name.
const UNNAMED_SECRET_BYTES: usize = 16;

/// The secrets in lines such as `NAME=value`, `"name": "value",` or a bare token.
pub(crate) fn secrets_in(text: &str) -> Vec<&str> {
    let mut secrets = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let (name, value) = match line.split_once(['=', ':']) {
            // A token may end in `=`, and an address has a `:`.
            Some((name, value))
                if !value.starts_with("//") && !value.trim_matches('=').is_empty() =>
            {
                (unquoted(name), unquoted(value))
            }
            _ => ("", unquoted(line)),
        };
        if holds_secret(name, value) || is_token(value) {
            secrets.push(value);
        }
        secrets.extend(password_in_address(value).filter(|it| holds_secret("PASSWORD", it)));
    }
    secrets
}

/// Without quotes, and without a comment or a comma that follows.
fn unquoted(text: &str) -> &str {
    let text = text.trim();
    for quote in ['"', '\''] {
        if let Some(rest) = text.strip_prefix(quote) {
            return rest.split(quote).next().unwrap_or_default();
        }
    }
    text.split(" #").next().unwrap_or_default().trim_end_matches([' ', ','])
}

/// Hosts, paths, addresses and versions have dots or start with a slash, and code may repeat them.
fn is_token(value: &str) -> bool {
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || "-_+/=".contains(c);
    value.len() >= UNNAMED_SECRET_BYTES
        && value.chars().all(is_in_token)
        && !value.starts_with('/')
        && (value.contains(|c: char| c.is_ascii_digit()) || value.ends_with('='))
        && value.contains(|c: char| c.is_ascii_alphabetic())
}

fn password_in_address(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_its_look_or_its_place_in_an_address() {
        for (line, secret) in [
            ("\u{feff}SMTP_PASS=dummy-Xv2\r\n", "dummy-Xv2"),
            ("export API_KEY='dummy value' # of the shop", "dummy value"),
            ("API_KEY=dummy-Xv2 # of the shop", "dummy-Xv2"),
            (r#"  "token": "dummy-Xv2","#, "dummy-Xv2"),
            ("STRIPE_SK=dummy-words-of-73", "dummy-words-of-73"),
            ("ZHVtbXkgdmFsdWUgMDEyMw==", "ZHVtbXkgdmFsdWUgMDEyMw=="),
            ("DATABASE_URL=postgres://shop:dummy-Xv2@db/shop", "dummy-Xv2"),
        ] {
            assert_eq!(secrets_in(line), [secret]);
        }
    }

    #[test]
    fn ordinary_settings_are_no_secrets() {
        let text = "PORT=8000\nREGION=eu-central-1\nHOST=db-1.internal.example.com\n\
                    DATA=/srv/shop-2/uploads\nURL=postgres://postgres:postgres@db/shop";
        assert_eq!(secrets_in(text), [""; 0]);
    }
}
