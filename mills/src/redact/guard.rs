//! A guard that also knows this user's own secrets, whatever their shape.

use std::sync::Arc;

use pacts::{
    guard::{Edit, Finding, FindingSubject, Guard, Offence},
    scm::FileChange,
};

use super::{Redactor, included::secrets_in};
use crate::guard::{Rules, finding, text_of};

pub struct SecretAwareGuard(pub Arc<Redactor>);

impl Guard for SecretAwareGuard {
    fn tests_to_read(&self, edit: &Edit, paths: Vec<String>) -> Vec<String> {
        Rules.tests_to_read(edit, paths)
    }

    fn inspect_edit(&self, edit: &Edit) -> Vec<Finding> {
        let mut findings = Rules.inspect_edit(edit);
        for secret in self.secrets_from_environment(edit) {
            let is_same = |found: &Finding| {
                found.offence == Offence::Secret
                    && (&found.path, found.line) == (&secret.path, secret.line)
            };
            if !findings.iter().any(is_same) {
                findings.push(secret);
            }
        }
        findings.extend(copies_of_private_files(edit));
        findings
    }
}

impl SecretAwareGuard {
    fn secrets_from_environment(&self, edit: &Edit) -> Vec<Finding> {
        let first_secret = |change: &FileChange| {
            let after = text_of(&change.after);
            let mut spans = self.0.known_spans(after.as_bytes()).into_iter();
            let span = spans.find(|span| !was_there(edit, &after[span.clone()]))?;
            let what = "holds a secret from your environment";
            Some(secret_finding(change, span.end, "environment", what))
        };
        edit.sides.first().into_iter().flatten().filter_map(first_secret).collect()
    }
}

/// Files that gain a secret from one of the user's untracked files.
fn copies_of_private_files(edit: &Edit) -> Vec<Finding> {
    let mut secrets: Vec<_> = edit.private_texts.iter().flat_map(|text| secrets_in(text)).collect();
    secrets.retain(|secret| !was_there(edit, secret));
    let first_secret = |change: &FileChange| {
        let after = text_of(&change.after);
        let start = secrets.iter().filter_map(|secret| after.find(secret)).min()?;
        let what = "holds a secret from a file that .worktreeinclude names";
        Some(secret_finding(change, start, "included file", what))
    };
    edit.sides.first().into_iter().flatten().filter_map(first_secret).collect()
}

fn was_there(edit: &Edit, secret: &str) -> bool {
    edit.sides.iter().flatten().any(|change| text_of(&change.before).contains(secret))
}

/// `at` is a byte of the file's new text.
fn secret_finding(change: &FileChange, at: usize, origin: &str, what: &str) -> Finding {
    let line = text_of(&change.after)[..at].matches('\n').count();
    let subject = FindingSubject::Credential(origin.to_owned());
    finding(&change.path, Some(line), Offence::Secret, subject, what.to_owned())
}
