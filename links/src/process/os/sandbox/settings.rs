//! The settings files of build tools and git, and the secrets in them.
//!
//! A confined program gets a copy with only the keys that are known to be harmless.

mod filter;
mod format;
mod login;
pub(super) mod private_indexes;
mod tools;
mod xml;

use std::{
    fs,
    path::{Path, PathBuf},
};

use pacts::{process::is_withheld, project::SandboxSettings};

pub(super) use self::{
    login::harmless_variable,
    tools::{CARGO, COPIED_FILES, GRADLE, OUTSIDE_FILES, OutsideFile, Tool},
};
use super::user::User;

/// These names sound secret, but they only say how to get at a secret, or where a package is.
const HARMLESS: &[&str] = &["always-auth", "askpass", "credential-provider", "credentialstore"];

/// All else in a git config could sign, log in, run a program or include a file that is closed.
const GIT_SETTINGS: &[&str] = &[
    "core.autocrlf",
    "core.eol",
    "init.defaultbranch",
    "safe.directory",
    "user.email",
    "user.name",
];

pub(super) fn read(file: &Path) -> Option<String> {
    if !file.is_file() {
        return None;
    }
    let bytes = fs::read(file).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Whether every confined program may read `file` as it is.
pub(super) fn is_granted(grants: &SandboxSettings, file: &Path) -> bool {
    grants.read.iter().chain(&grants.write).any(|granted| file.starts_with(granted))
}

/// The user's settings of which confined programs get only a part.
pub(super) fn files_with_withheld_parts(user: &User, grants: &SandboxSettings) -> Vec<PathBuf> {
    let at_home = COPIED_FILES.iter().map(|(relative, tool)| (format!("~/{relative}"), *tool));
    let among_caches = [("~/.cargo/config.toml", &CARGO), ("~/.gradle/gradle.properties", &GRADLE)];
    let outside =
        OUTSIDE_FILES.iter().flat_map(|it| it.places.iter().map(|place| (*place, it.tool)));
    let others =
        among_caches.into_iter().chain(outside).map(|(place, tool)| (place.to_owned(), tool));
    let mut files = Vec::new();
    for (place, tool) in at_home.chain(others) {
        if let Some(file) = user.resolve(&place)
            && !is_granted(grants, &file)
            && read(&file).is_some_and(|text| !tool.is_wholly_harmless(&text))
        {
            files.push(file);
        }
    }
    files
}

/// npm and pnpm take each of their settings from a variable too.
pub(super) fn is_harmless_npm_variable(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let key = name.strip_prefix("npm_config_").or_else(|| name.strip_prefix("pnpm_config_"));
    key.is_some_and(|key| tools::NPM.is_harmless_key(&[key.to_owned()]))
}

/// A build tool's file counts unless all of it is known to be harmless. Any other file, such as a
/// git config or a manifest, counts if one of its lines looks like a secret.
pub(super) fn may_hold_secret(file: &Path) -> bool {
    let Some(text) = read(file) else { return false };
    match Tool::of_file(file) {
        Some(tool) => !tool.is_wholly_harmless(&text),
        None => text.lines().any(is_secret),
    }
}

fn is_secret(line: &str) -> bool {
    let line = line.trim();
    let Some((name, value)) =
        ["=", ": ", " "].iter().find_map(|separator| line.split_once(separator))
    else {
        return is_withheld("", line);
    };
    let name = name.trim().to_lowercase();
    let value = value.trim().to_lowercase();
    let is_setting = !name.starts_with('[') && !matches!(value.as_str(), "true" | "false");
    // In a shell variable these beginnings mean a credential; here they mean little.
    let bare = name.trim_start_matches("git_").trim_start_matches("ssh_");
    let named = is_setting && !HARMLESS.iter().any(|it| name.contains(it)) && is_withheld(bare, "");
    let inline = ["token", "password", "secret"]
        .iter()
        .any(|word| value.replace(' ', "").contains(&format!("{word}=")) && !value.contains('$'));
    named || inline || name == "extraheader" || is_withheld("", line)
}

pub(super) fn harmless_git_config(text: &str) -> String {
    let mut section = String::new();
    let mut kept = String::new();
    for mut line in text.lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            section = header.to_lowercase();
            line = rest;
        }
        let name = line.split('=').next().unwrap_or_default().trim().to_lowercase();
        if GIT_SETTINGS.contains(&format!("{section}.{name}").as_str()) {
            kept += &format!("[{section}]\n{line}\n");
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_in_each_format() {
        for line in [
            "//registry.test/:_authToken=abc",
            "_auth = abc",
            "token = \"abc\"",
            "npmAuthToken: abc",
            "index-url = https://me:abc@pypi.test/simple",
            "    https://me:abc@pypi.test/simple",
            "GOPROXY=https://me:abc@proxy.test",
            "[url \"https://abc@forge.test/\"]",
            "\textraheader = AUTHORIZATION: basic abc",
            "helper = \"!f() { echo password=abc; }; f\"",
            "mine = { index = \"x\", token = \"abc\" }",
        ] {
            assert!(is_secret(line), "{line}");
        }
        for line in [
            "registry=https://registry.test/",
            "always-auth=true",
            "global-credential-providers = [\"cargo:token\"]",
            "[branch \"fix-token=refresh\"]",
            "\tmerge = refs/heads/password-reset",
            "\turl = git@forge.test:me/secret-santa.git",
            "\tsigningkey = ~/.ssh/id.pub",
            "helper = \"!f() { echo password=$TOKEN; }; f\"",
        ] {
            assert!(!is_secret(line), "{line}");
        }
    }

    #[test]
    fn a_git_config_keeps_only_who_the_user_is_and_how_files_look() {
        let config = "[User]\r\n\tName = A\r\n\tsigningkey = k\n[commit] gpgsign = true\n\
                      [include]\npath = x\n[core] autocrlf = input\n";
        assert_eq!(harmless_git_config(config), "[user]\nName = A\n[core]\n autocrlf = input\n");
    }
}
