//! Recognises that a package registry refused a program whose login the sandbox has withheld.

use std::{collections::BTreeSet, sync::LazyLock};

use pacts::failure::Failure;
use regex::Regex;

use super::{
    pattern,
    rules::{Right, Rules},
    settings,
    user::User,
};
use crate::real;

/// Files that hold logins, besides the settings that are copied without them.
const LOGIN_FILES: &[&str] = &[
    "~/.cargo/config.toml",
    "~/.composer/auth.json",
    "~/.config/composer/auth.json",
    "~/.gradle/gradle.properties",
    "~/.netrc",
];

/// pip asks for a user's name, and the others give the status.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u) \bE40[13]\b | \b40[13]\b[\ :(,-]+(client\ error|unauthorized|forbidden)
        | (status|code|got)[\ :]+40[13]\b | User\ for\ [!-~]+: | authentication\ (is\ )?required",
    )
});
static HOST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)(?:https?://|User for |required for )([\w-]+(?:\.[\w-]+)*)"));

/// The hosts that the output names, if it tells of a refused request.
fn refusing_hosts(output: &str) -> BTreeSet<&str> {
    if !REFUSAL.is_match(output) {
        return BTreeSet::new();
    }
    HOST.captures_iter(output).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

fn named_in<'a>(text: &str, hosts: &BTreeSet<&'a str>) -> Option<&'a str> {
    let is_in_host = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    text.split(|c| !is_in_host(c)).find_map(|word| hosts.get(word).copied())
}

pub(super) fn login_in_file(output: &str, rules: &Rules, user: &User) -> Option<Failure> {
    let hosts = refusing_hosts(output);
    let copied =
        settings::COPIED_FILES.iter().filter_map(|(it, _)| user.resolve(&format!("~/{it}")));
    let with_secrets = copied.filter(|file| settings::may_hold_secret(file));
    let mut closed = with_secrets.chain(user.resolve_all(LOGIN_FILES));
    let (host, file) = closed.find_map(|file| {
        if rules.allow(&real(&file), Right::Read) {
            return None;
        }
        // npm does not always say which registry has refused it.
        let is_npms = output.contains("code E401") && file.ends_with(".npmrc");
        let unnamed = if is_npms { Some("a registry") } else { None };
        Some((named_in(&settings::read(&file)?, &hosts).or(unnamed)?, file))
    })?;
    Some(failure(host, &format!("{file:?} to `read`"), user))
}

pub(super) fn login_in_variable<'a>(
    output: &str,
    mut withheld: impl Iterator<Item = &'a str>,
    user: &User,
) -> Option<Failure> {
    let hosts = refusing_hosts(output);
    let (host, name) = withheld.find_map(|name| {
        let address = settings::harmless_variable(name, user.variable(name)?)?;
        Some((named_in(&address, &hosts)?, name))
    })?;
    Some(failure(host, &format!("\"{name}\" to `variables`"), user))
}

fn failure(host: &str, grant: &str, user: &User) -> Failure {
    Failure::setup(format!("the sandbox kept the login for {host} from it")).hint(format!(
        "to allow that, add {grant} under [sandbox] in {}; every agent and gate would then have it",
        user.config_file()
    ))
}
