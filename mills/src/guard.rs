//! Reads what an agent changed, before anything is committed.

use std::collections::HashMap;

use pacts::{
    guard::{Finding, Guard, Offence},
    scm::{Content, FileChange},
};

pub struct Rules;

impl Guard for Rules {
    fn inspect(&self, sides: &[Vec<FileChange>]) -> Vec<Finding> {
        let mut sides = sides.iter().map(|side| side.iter().filter_map(new_marker));
        let mut findings: Vec<_> = sides.next().into_iter().flatten().collect();
        for side in sides {
            let also: Vec<_> = side.map(|finding| finding.path).collect();
            findings.retain(|finding| also.contains(&finding.path));
        }
        findings
    }
}

/// The first conflict marker that the file did not have before.
fn new_marker(change: &FileChange) -> Option<Finding> {
    fn text(content: &Option<Content>) -> &str {
        content.as_ref().and_then(Content::text).unwrap_or_default()
    }
    let mut old = HashMap::<&str, u32>::new();
    for line in text(&change.before).lines().filter(|line| is_marker(line)) {
        *old.entry(line).or_default() += 1;
    }
    let place = text(&change.after).lines().position(|line| match old.get_mut(line) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => is_marker(line),
    })?;
    Some(Finding {
        path: change.path.clone(),
        line: u32::try_from(place + 1).ok(),
        offence: Offence::ConflictMarker,
        what: "a conflict marker is left".to_owned(),
    })
}

/// A line of `=` alone is not one: it also underlines headings.
fn is_marker(line: &str) -> bool {
    let line = line.trim_start_matches('\u{feff}');
    ['<', '>', '|'].into_iter().any(|sign| {
        let label = line.trim_start_matches(sign);
        line.len() - label.len() >= 7 && label.starts_with(' ')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: &str, after: &str) -> Vec<FileChange> {
        let [before, after] = [before, after].map(|text| Some(Content::Text(text.into())));
        vec![FileChange { path: "a.txt".into(), before, after }]
    }

    fn found(sides: &[Vec<FileChange>]) -> Vec<String> {
        Rules.inspect(sides).iter().map(Finding::to_string).collect()
    }

    #[test]
    fn a_new_marker_is_found_with_its_line() {
        let marked = "top\r\n<<<<<<< ours\r\na\r\n=======\r\nb\r\n>>>>>>> theirs\r\n";
        let sides = [change("top\r\na\r\n", marked), change("top\r\nb\r\n", marked)];
        assert_eq!(found(&sides), ["a.txt:2: a conflict marker is left"]);
    }

    #[test]
    fn markers_that_either_parent_had_and_underlines_pass() {
        let manual = "Title\n=======\n<<<<<<< example\n";
        assert_eq!(found(&[change("<<<<<<< example\n", manual)]), [""; 0]);
        assert_eq!(found(&[change("", manual), vec![]]), [""; 0]);
    }
}
