//! A guard that also knows this user's own secrets, whatever their shape.

use std::sync::Arc;

use pacts::{
    guard::{Edit, Finding, FindingSubject, Guard, Offence},
    scm::{Content, FileChange},
};

use super::{Redactor, holds_secret};
use crate::guard::{Rules, verdicts::verdict};

pub struct SecretAwareGuard(pub Arc<Redactor>);

impl Guard for SecretAwareGuard {
    fn tests_to_read(&self, edit: &Edit, paths: Vec<String>) -> Vec<String> {
        Rules.tests_to_read(edit, paths)
    }

    fn inspect_edit(&self, edit: &Edit) -> Vec<Finding> {
        let sides = &edit.sides;
        fn text(content: &Option<Content>) -> &str {
            content.as_ref().and_then(Content::text).unwrap_or_default()
        }
        let was_there = |secret: &str| {
            sides.iter().flatten().any(|change| text(&change.before).contains(secret))
        };
        let mut findings = Rules.inspect_edit(edit);
        for FileChange { path, after, .. } in sides.first().into_iter().flatten() {
            let after = text(after);
            let Some(span) = self
                .0
                .known_spans(after.as_bytes())
                .into_iter()
                .find(|span| !was_there(&after[span.clone()]))
            else {
                continue;
            };
            let line = u32::try_from(after[..span.end].lines().count()).ok();
            if !findings.iter().any(|found| {
                (&found.path, found.line, found.offence) == (path, line, Offence::Secret)
            }) {
                let what = "holds a secret from your environment".to_owned();
                let subject = Some(FindingSubject::Credential("environment".to_owned()));
                findings.push(Finding {
                    path: path.clone(),
                    line,
                    offence: Offence::Secret,
                    verdict: verdict(Offence::Secret),
                    what,
                    subject,
                });
            }
        }
        findings.extend(copies_of_private_files(edit, &was_there));
        findings
    }
}

/// Files that gain a secret from one of the user's untracked files.
fn copies_of_private_files(edit: &Edit, was_there: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let mut secrets: Vec<_> = edit.private_texts.iter().flat_map(|text| secrets_in(text)).collect();
    secrets.retain(|secret| !was_there(secret));
    let copy = |change: &FileChange| {
        let after = change.after.as_ref()?.text()?;
        let start = secrets.iter().filter_map(|secret| after.find(secret)).min()?;
        Some(Finding {
            path: change.path.clone(),
            line: u32::try_from(after[..start].matches('\n').count() + 1).ok(),
            offence: Offence::Secret,
            verdict: verdict(Offence::Secret),
            what: "holds a secret from a file that .worktreeinclude names".to_owned(),
            subject: Some(FindingSubject::Credential("included file".to_owned())),
        })
    };
    edit.sides.first().into_iter().flatten().filter_map(copy).collect()
}

/// The values under a secret's name, in lines such as `NAME=value` or `"name": "value",`.
fn secrets_in(text: &str) -> Vec<&str> {
    let is_padding = |c: char| c.is_whitespace() || ['"', '\'', ','].contains(&c);
    let settings = text.lines().filter_map(|line| line.split_once(['=', ':']));
    settings
        .map(|(name, value)| (name.trim_matches(is_padding), value.trim_matches(is_padding)))
        .filter(|(name, value)| holds_secret(name, value))
        .map(|(_, value)| value)
        .collect()
}
