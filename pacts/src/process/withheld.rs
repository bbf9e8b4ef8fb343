//! Which variables and settings are kept from confined programs.

use super::is_named;

/// These lead to a credential, or steer git, though their names do not say so.
const WITHHELD: &[&str] = &[
    "ACTIONS_*",
    "ANTHROPIC_*",
    "ARM_CLIENT_*",
    "AWS_*",
    "AZURE_*",
    "CLOUDSDK_*",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_CERT_PATH",
    "DOCKER_CONFIG",
    "GH_*",
    "GIT_*",
    "GLAB_*",
    "GNOME_KEYRING_*",
    "GNUPGHOME",
    "GPG_*",
    "KRB5*",
    "KUBECONFIG",
    "MYSQL_PWD",
    "NETRC",
    "OP_SESSION_*",
    "PGPASSFILE",
    "SSH_*",
    "TEMPORAL_*",
    "VSCODE_GIT_*",
];

const HARMLESS: &[&str] = &[
    "COREPACK_INTEGRITY_KEYS",
    "GIT_AUTHOR_*",
    "GIT_COMMITTER_*",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_SSL_CA*",
    "TOKENIZERS_PARALLELISM",
];

/// A name with one of these anywhere in it holds a secret.
const SECRET_PARTS: &[&str] = &[
    "ACCESSKEY",
    "APIKEY",
    "ASKPASS",
    "AUTHORIZATION",
    "CONNECTION_STRING",
    "CREDENTIAL",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PRIVATEKEY",
    "SECRET",
    "TOKEN",
    "WEBHOOK",
];

/// These count only as whole words: `PATH` holds no personal access token.
const SECRET_WORDS: &[&str] =
    &["AUTH", "BEARER", "COOKIE", "CREDS", "DSN", "JWT", "KEY", "KEYS", "PASS", "PAT"];

/// Whether a variable or a setting holds a credential, or leads to one.
pub fn is_withheld(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let by_name = is_named(WITHHELD, &name)
        || SECRET_PARTS.iter().any(|part| name.contains(part))
        || name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| SECRET_WORDS.contains(&word))
        || is_password(&name, value);
    (by_name && !is_named(HARMLESS, &name)) || has_login_url(value)
}

/// `DB_PWD` is a password, and `OLD_PWD` a folder.
fn is_password(name: &str, value: &str) -> bool {
    name.ends_with("_PWD") && !value.starts_with('/')
}

/// A value may be a list of URLs, or flags with a URL among them.
fn has_login_url(value: &str) -> bool {
    value.match_indices("://").any(|(at, _)| {
        let scheme = &value[..at];
        let rest = &value[at + "://".len()..];
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        let login = authority.rsplit_once('@').map(|(login, _)| login);
        // Over HTTP, a lone user name is how a token is given.
        let http = scheme.ends_with("http") || scheme.ends_with("https");
        login.is_some_and(|login| http || login.contains(':'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name() {
        let secret = "GH_TOKEN GITLAB_TOKEN GITEA_TOKEN CI_JOB_JWT SSH_AUTH_SOCK GPG_AGENT_INFO \
            AWS_PROFILE GOOGLE_APPLICATION_CREDENTIALS OPENAI_API_KEY ANTHROPIC_CUSTOM_HEADERS \
            GIT_DIR GIT_CONFIG_COUNT GIT_ASKPASS PGPASSWORD npm_config__authToken GITHUB_PAT";
        for name in secret.split_whitespace() {
            assert!(is_withheld(name, "x"), "{name}");
        }
        let plain = "PATH HOME PWD LANG CARGO_HOME GIT_AUTHOR_NAME KEYTIMEOUT XAUTHORITY CI";
        for name in plain.split_whitespace() {
            assert!(!is_withheld(name, "x"), "{name}");
        }
    }

    #[test]
    fn a_secret_is_known_by_a_login_in_its_url() {
        for url in ["redis://:pw@db", "https://a.test,https://u:pw@b.test/x", "https://t0k@a.test"]
        {
            assert!(is_withheld("URL", url), "{url}");
        }
        for url in ["postgres://app@db:5432/x", "https://a.test:8080/@scope", "ssh://git@a.test"] {
            assert!(!is_withheld("URL", url), "{url}");
        }
    }

    #[test]
    fn pwd_is_a_password_unless_it_holds_a_folder() {
        assert!(is_withheld("DB_PWD", "hunter2") && !is_withheld("START_PWD", "/srv/app"));
    }
}
