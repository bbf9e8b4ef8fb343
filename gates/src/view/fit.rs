//! Makes text fit the width of a terminal.

use console::{measure_text_width, truncate_str};

/// The width of a pipe or a file.
pub const UNLIMITED: usize = usize::MAX;

/// However little room is left, a name keeps this much.
const MIN_NAME_WIDTH: usize = 24;

pub fn cut(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        text.to_owned()
    } else {
        truncate_str(text, width.max(1), "…").into_owned()
    }
}

/// `name  aside`. Only the name is cut, since the aside holds the outcome and the cost.
pub fn with_aside(name: &str, aside: &str, width: usize) -> String {
    let room = width.saturating_sub(measure_text_width(aside) + 2);
    format!("{}  {aside}", cut(name, room.max(MIN_NAME_WIDTH)))
}

/// Breaks after a clause where it can, which keeps a command that follows a colon in one piece.
/// A word is never broken.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let fits = |text: &str| measure_text_width(text.trim_end()) <= width;
    if fits(text) {
        return vec![text.to_owned()];
    }
    let words: Vec<_> = text.split_inclusive(' ').collect();
    let clauses = words.split_inclusive(|word| word.ends_with(": ") || word.ends_with("; "));
    let mut pieces = Vec::new();
    for words in clauses {
        let clause = words.concat();
        if fits(&clause) {
            pieces.push(clause);
        } else {
            pieces.extend(words.iter().map(|&word| word.to_owned()));
        }
    }
    let mut lines = Vec::<String>::new();
    for piece in pieces {
        match lines.last_mut() {
            Some(line) if line.trim().is_empty() || fits(&format!("{line}{piece}")) => {
                line.push_str(&piece);
            }
            _ => lines.push(piece),
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_after_a_colon_stays_on_one_line() {
        let note = "the attempt is kept: git show refs/rituals/kept/3";
        assert_eq!(wrap(note, 30), ["the attempt is kept:", "git show refs/rituals/kept/3"]);
        assert_eq!(wrap(note, UNLIMITED), [note]);
    }

    #[test]
    fn a_long_clause_breaks_between_words_and_a_long_word_does_not_break() {
        assert_eq!(wrap("  one two three", 9), ["  one two", "three"]);
        assert_eq!(wrap("see http://example.invalid", 0), ["see", "http://example.invalid"]);
    }

    #[test]
    fn wide_characters_count_double_and_the_aside_is_never_cut() {
        assert_eq!(cut("修正修正", 6), "修正…");
        assert_eq!(with_aside(&"x".repeat(50), "($1)", 31), format!("{}…  ($1)", "x".repeat(24)));
    }
}
