//! Finding the lines that a thread was opened on, in the file as it is now.

use std::ops::Range;

use pacts::{
    failure::Result,
    forge::{Place, Side, Thread},
    prompt::Evidence,
    scm::{Scm, TreeId},
    text::count,
};

use crate::heal::{autofix::exact_text, patch};

/// The lines above a thread's own that tell its place from another with the same text.
const CONTEXT_LINES: usize = 3;
const HUNK_LINES_SHOWN: usize = 30;

pub struct Located {
    pub path: String,
    /// The file as it is now. Empty if it is gone.
    pub text: String,
    /// The code that the thread was opened on, up to its last line.
    shown: Vec<String>,
    covered: usize,
    /// The thread's lines in `text`, from 0. `None` if they have changed, or cannot be told apart.
    pub lines: Option<Range<usize>>,
    has_moved: bool,
}

/// `None` for a thread that is not on lines of the branch.
pub async fn locate(scm: &dyn Scm, tree: &TreeId, thread: &Thread) -> Result<Option<Located>> {
    let (Place::File { path, line: Some(line), side: Side::Head }, Some(anchor)) =
        (&thread.place, &thread.anchor)
    else {
        return Ok(None);
    };
    let line = *line as usize;
    let mut then = lines_after(&anchor.hunk);
    let mut shown: Vec<_> = anchor.hunk.lines().map(str::to_owned).collect();
    if let Some(commit) = &anchor.commit
        && patch::is_available(scm, commit).await?
        && let Some(Some(text)) = scm.files(commit, &[path]).await?.pop()
    {
        then = text.lines().take(line).map(str::to_owned).collect();
        shown = then.clone();
    }
    let now = scm.changes(&scm.empty_tree().await?, tree, std::slice::from_ref(path)).await?.pop();
    let text = now.as_ref().and_then(|file| exact_text(&file.after)).unwrap_or_default().to_owned();
    let covered = anchor.lines_above as usize + 1;
    let lines = find(&then, covered, line, &text);
    let has_moved = anchor.is_outdated || lines.as_ref().is_none_or(|lines| lines.end != line);
    shown.drain(..shown.len().saturating_sub(HUNK_LINES_SHOWN + covered));
    Ok(Some(Located { path: path.clone(), text, shown, covered, lines, has_moved }))
}

/// For a thread on lines that the branch has removed.
pub fn on_the_base(thread: &Thread, number: usize) -> Option<Evidence> {
    let Place::File { side: Side::Base, .. } = thread.place else { return None };
    let label =
        format!("Thread {number} is on the base's side, so its line is not one of the branch");
    Some(Evidence::log(label, &thread.anchor.as_ref()?.hunk))
}

/// The lines that a hunk leaves.
fn lines_after(hunk: &str) -> Vec<String> {
    let in_hunk = hunk.lines().skip_while(|line| !line.starts_with("@@")).skip(1);
    let kept = in_hunk.filter(|line| !line.starts_with(['-', '\\']));
    kept.map(|line| line.get(1..).unwrap_or_default().to_owned()).collect()
}

/// Where `text` has the last `covered` lines of `then`, which ended at line number `line`.
fn find(then: &[String], covered: usize, line: usize, text: &str) -> Option<Range<usize>> {
    let now: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let ends_of = |length: usize| -> Vec<usize> {
        let wanted = then[then.len() - length..].iter().map(|it| it.trim_start_matches('\u{feff}'));
        let wanted: Vec<_> = wanted.collect();
        (length..=now.len()).filter(|&end| now[end - length..end] == wanted).collect()
    };
    if then.len() < covered {
        return None;
    }
    let with_context = ends_of(then.len().min(covered + CONTEXT_LINES));
    // Short lines such as a closing brace may be anywhere, so they need what stood above them.
    let is_telling = then[then.len() - covered..].concat().trim().len() >= 8;
    let end = match (with_context.as_slice(), ends_of(covered).as_slice()) {
        (ends, _) if ends.contains(&line) => line,
        ([only], _) => *only,
        ([], [only])
            if is_telling && then.iter().filter(|it| Some(*it) == then.last()).count() == 1 =>
        {
            *only
        }
        _ => return None,
    };
    Some(end - covered..end)
}

impl Located {
    /// For the thread with this number.
    pub fn evidence(&self, number: usize) -> Evidence {
        let place = match &self.lines {
            Some(lines) if self.has_moved => {
                format!("It is outdated: that is now at lines {} to {}", lines.start + 1, lines.end)
            }
            Some(lines) => format!("That is at lines {} to {}", lines.start + 1, lines.end),
            None => "It is outdated: that code has changed since, so its line number says nothing"
                .into(),
        };
        let covered = count(self.covered, "line");
        let label = format!("Thread {number} was opened on the last {covered} of this. {place}");
        Evidence::log(label, self.shown.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_lines_are_found_by_their_text_and_never_guessed() {
        let then = lines_after(
            "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n first\n-old\n+timeout = 5",
        );
        for (text, covered, expected) in [
            ("first\ntimeout = 5\n", 1, Some(1..2)),
            ("\u{feff}first\r\ntimeout = 5\r\n", 2, Some(0..2)),
            ("a\nb\nfirst\ntimeout = 5\n", 1, Some(3..4)),
            ("a\ntimeout = 5\nfirst\ntimeout = 5\n", 1, Some(3..4)),
            ("changed\nmore\ntimeout = 5\n", 1, Some(2..3)),
            ("a\ntimeout = 5\nb\ntimeout = 5\n", 1, None),
            ("first\ntimeout = 6\n", 1, None),
            ("first\ntimeout = 5\n", 3, None),
        ] {
            assert_eq!(find(&then, covered, 2, text), expected, "{text}");
        }
    }
}
