//! Why a command fails in a worktree on files that are sound: what this machine or the worktree
//! lacks, and what the user can do about it.

mod ignored_files;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::LazyLock};

use pacts::{
    failure::Failure,
    land::GateFailure,
    text::{headline, shell_word},
};
use regex::Regex;

use crate::log::pattern;

/// The longest name that is taken from a command's output.
const NAME_CHARS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum SetupFault {
    /// The user's checkout has this ignored path, and a worktree does not.
    IgnoredPath(String),
    /// What the sandbox kept from the command, with the grant as its hint.
    Denied(Failure),
    MissingProgram(String),
    MissingPackage(String),
    MissingBrowser(BrowserTool),
    /// `env_file` is an ignored file of the user's checkout that may set it.
    UnsetVariable {
        name: String,
        env_file: Option<String>,
    },
    LfsPointer,
    NoDocker,
    NoLocalService,
    NoNetwork,
    DiskFull,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BrowserTool {
    Cypress,
    Playwright,
    Puppeteer,
}

/// Messages that say all by themselves. The first that matches decides.
static PLAIN_CAUSES: LazyLock<Vec<(Regex, SetupFault)>> = LazyLock::new(|| {
    let browser = SetupFault::MissingBrowser;
    let causes = [
        ("No space left on device|Disk quota exceeded|ENOSPC", SetupFault::DiskFull),
        ("Executable doesn't exist at .*playwright", browser(BrowserTool::Playwright)),
        (
            "No version of Cypress is installed|Cypress binary is missing",
            browser(BrowserTool::Cypress),
        ),
        (
            r"Could not find (Chrome|Chromium|Firefox|chrome-headless-shell) \(",
            browser(BrowserTool::Puppeteer),
        ),
        (r"version https://git-lfs\.github\.com/spec", SetupFault::LfsPointer),
        ("Cannot connect to the Docker daemon|Could not find a valid Docker", SetupFault::NoDocker),
        (
            r"(?x-u) (ECONNREFUSED|[Cc]onnection\ refused) [\ -~]* (localhost|127\.0\.0\.1|::1)
              | (localhost|127\.0\.0\.1|::1) [\ -~]* (ECONNREFUSED|[Cc]onnection\ refused)",
            SetupFault::NoLocalService,
        ),
        (
            "Could not resolve host|Temporary failure in name resolution|EAI_AGAIN|ENOTFOUND\
             |Network is unreachable|failed to lookup address",
            SetupFault::NoNetwork,
        ),
    ];
    causes.into_iter().map(|(text, fault)| (pattern(text), fault)).collect()
});

/// In each of these patterns, the one group that matches holds the name.
static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx-u)
          :\ ([\w.+/-]+):\ (?:command\ )?not\ found\r?$ | command\ not\ found:\ ([\w.+-]+)
        | ^(?:env|/usr/bin/env|g?make(?:\[\d+\])?):\ (?u:['‘])?([\w.+-]+)(?u:['’])?:\ No\ such\ file
        | [Ee]xecutable\ `([\w.+-]+)`\ not\ found | exec:\ \x22([\w.+-]+)\x22:\ executable\ file\ not
        | spawn\ ([\w.+-]+)\ ENOENT | Failed\ to\ spawn:\ `([\w.+-]+)`",
    )
});
static MISSING_CARGO_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)no such command: `([\w-]+)`"));
static MISSING_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx-u)
          No\ module\ named\ '?([\w-]+)(?:'|\r?$) | Cannot\ find\ (?:module|package)\ '([\w@][\w./-]*)'
        | cannot\ load\ such\ file\ --\ (\w[\w/-]*) | Could\ not\ find\ gem\ '([\w-]+)",
    )
});
static UNSET_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)
          (?:KeyError:|key\ not\ found:|[Vv]ariable\ not\ found:|[Mm]issing\ (?:required\ )?env(?:ironment)?\ var(?:iable)?:?)
            \ ['"`]?([A-Z][A-Z\d]*_[A-Z\d_]+)\b
        | \b([A-Z][A-Z\d]*_[A-Z\d_]+)['"`]?:?\ (?:environment\ variable\ )?
            (?:unbound\ variable|parameter\ not\ set|is\ not\ set|must\ be\ set|is\ required)
        | Set\ the\ ([A-Z][A-Z\d_]+)\ environment\ variable"#,
    )
});

/// The cause of `failure`, if its output shows one that lies outside the tracked files. `ignored`
/// are the ignored paths of the user's `checkout` that a worktree does not get.
pub fn diagnose(failure: &GateFailure, checkout: &Path, ignored: &[String]) -> Option<SetupFault> {
    let output = format!("{}\n{}", failure.evidence.text, failure.summary.join("\n"));
    if let Some(path) = ignored_files::reported_missing(&output, checkout, ignored) {
        return Some(SetupFault::IgnoredPath(path.to_owned()));
    }
    if let Some(denial) = &failure.denial {
        return Some(SetupFault::Denied(denial.clone()));
    }
    if let Some((_, fault)) = PLAIN_CAUSES.iter().find(|(message, _)| message.is_match(&output)) {
        return Some(fault.clone());
    }
    if let Some(name) = name_in(&output, &MISSING_CARGO_COMMAND) {
        return Some(SetupFault::MissingProgram(format!("cargo-{name}")));
    }
    if let Some(name) = name_in(&output, &MISSING_PROGRAM) {
        // A relative path is in the worktree, so no install on the machine would bring it.
        if name.contains('/') && !name.starts_with('/') {
            return Some(SetupFault::MissingPackage(name));
        }
        return Some(SetupFault::MissingProgram(name));
    }
    if let Some(name) = name_in(&output, &MISSING_PACKAGE) {
        return Some(SetupFault::MissingPackage(name));
    }
    if let Some(name) = name_in(&output, &UNSET_VARIABLE) {
        let env_file = ignored_files::env_file(ignored).map(str::to_owned);
        return Some(SetupFault::UnsetVariable { name, env_file });
    }
    let mentioned = ignored_files::mentioned(&failure.summary.join("\n"), checkout, ignored)?;
    Some(SetupFault::IgnoredPath(mentioned.to_owned()))
}

fn name_in(output: &str, message: &Regex) -> Option<String> {
    let name = message.captures(output)?.iter().skip(1).flatten().next()?;
    Some(headline(name.as_str(), NAME_CHARS))
}

impl SetupFault {
    /// What is wrong, as one line. "It" is the command.
    pub fn cause(&self) -> String {
        match self {
            Self::IgnoredPath(path) => format!(
                "it needs {}, which your checkout has and git ignores, so a worktree lacks it",
                shell_word(path)
            ),
            Self::Denied(denial) => denial.message.clone(),
            Self::MissingProgram(name) => format!("it cannot find the program `{name}`"),
            Self::MissingPackage(name) => format!("`{name}` is not installed in the worktree"),
            Self::MissingBrowser(tool) => {
                format!("the browser that {tool:?} needs is not installed")
            }
            Self::UnsetVariable { name, .. } => format!("it needs the variable {name}"),
            Self::LfsPointer => "it read a Git LFS pointer in place of the file".to_owned(),
            Self::NoDocker => "it cannot reach Docker".to_owned(),
            Self::NoLocalService => "a service that it needs on this machine is not running".into(),
            Self::NoNetwork => "it cannot reach a host on the network".to_owned(),
            Self::DiskFull => "a disk is full".to_owned(),
        }
    }

    /// What the user can do.
    pub fn fix(&self) -> String {
        let in_prepare = "with `prepare` under [circle] in .vekna.toml";
        match self {
            Self::IgnoredPath(path) => {
                format!("add {} to .worktreeinclude, or make it {in_prepare}", shell_word(path))
            }
            Self::Denied(denial) => denial.hint.clone().unwrap_or_default(),
            Self::MissingProgram(_) => {
                format!("install it and put it on PATH, or install it in the worktree {in_prepare}")
            }
            Self::MissingPackage(_) => {
                format!("declare it among the project's dependencies, or install it {in_prepare}")
            }
            Self::MissingBrowser(tool) => {
                let command = match tool {
                    BrowserTool::Cypress => "npx cypress install",
                    BrowserTool::Playwright => "npx playwright install",
                    BrowserTool::Puppeteer => "npx puppeteer browsers install",
                };
                format!("run `{command}` in your checkout")
            }
            Self::UnsetVariable { env_file: Some(file), .. } => format!(
                "if {} sets it, add that file to .worktreeinclude; otherwise export it",
                shell_word(file)
            ),
            Self::UnsetVariable { .. } => "export it, or set it in the gate's command".to_owned(),
            Self::LfsPointer => "install Git LFS, and run `git lfs install`".to_owned(),
            Self::NoDocker => "set `gate` under [cabinet] in .vekna.toml to checks that need no \
                               Docker, since its socket leads out of the sandbox"
                .to_owned(),
            Self::NoLocalService => "start it, or have the gate start it".to_owned(),
            Self::NoNetwork => "check your connection and your proxy settings".to_owned(),
            Self::DiskFull => "free some space; `rituals clean` removes the worktrees".to_owned(),
        }
    }
}
