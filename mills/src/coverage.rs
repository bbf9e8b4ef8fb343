//! Reads the report that diff-cover prints.

use pacts::checkout_rituals::CoverageGap;

const BANNER: &str = "Diff Coverage";
const NO_GAPS: [&str; 2] = ["Missing: 0 lines", "No lines with coverage information in this diff."];

/// The last report in a command's output, from its banner on.
pub fn report_in(output: &str) -> Option<&str> {
    output.rfind(BANNER).map(|banner| &output[banner..])
}

/// `None` if `output` neither lists a gap nor says that there is none.
pub fn gaps_in(output: &str) -> Option<Vec<CoverageGap>> {
    let gaps: Vec<_> = output.lines().filter_map(gap_on).collect();
    if gaps.is_empty() && !NO_GAPS.iter().any(|words| output.contains(words)) {
        return None;
    }
    Some(gaps)
}

/// Reads a line such as `app/a.py (50.0%): Missing lines 3,7-9`.
pub fn gap_on(line: &str) -> Option<CoverageGap> {
    let (file, lines) = line.rsplit_once("%): Missing lines ")?;
    let (path, _percent) = file.rsplit_once(" (")?;
    let path = without_task_prefix(path.trim_start_matches('\u{feff}'));
    Some(CoverageGap { path: path.to_owned(), lines: lines.trim().to_owned() })
}

/// A task runner may put `[task] ` before each line.
fn without_task_prefix(line: &str) -> &str {
    match line.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        Some((_task, rest)) => rest,
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_lists_gaps_or_says_that_there_are_none() {
        for (output, expected) in [
            ("a.py (50.0%): Missing lines 3,7-9\nb.py (100%)", Some(vec!["a.py:3,7-9"])),
            ("\u{feff}[cov] a (1).py (0.0%): Missing lines 2\r\n", Some(vec!["a (1).py:2"])),
            ("[id]/a.js (0%): Missing lines 1", Some(vec!["[id]/a.js:1"])),
            ("Total: 4 lines\nMissing: 0 lines", Some(vec![])),
            ("No lines with coverage information in this diff.", Some(vec![])),
            ("3 passed", None),
        ] {
            let gaps = gaps_in(output)
                .map(|gaps| gaps.iter().map(ToString::to_string).collect::<Vec<_>>());
            assert_eq!(
                gaps.map(|gaps| gaps.join("|")),
                expected.map(|gaps| gaps.join("|")),
                "{output}"
            );
        }
    }

    #[test]
    fn the_report_starts_at_the_last_banner() {
        assert_eq!(report_in("Diff Coverage\nold\nDiff Coverage\nnew"), Some("Diff Coverage\nnew"));
        assert_eq!(report_in("3 passed"), None);
    }
}
