//! A guard that also knows this user's own secrets, whatever their shape.

use std::sync::Arc;

use pacts::{
    guard::{Edit, Finding, FindingSubject, Guard, Offence},
    scm::{Content, FileChange},
};

use super::Redactor;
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
        findings
    }
}
