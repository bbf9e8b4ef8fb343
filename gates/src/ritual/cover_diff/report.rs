//! Which changed lines no test runs, from diff-cover's report or from an lcov file.

use std::fmt;

use pacts::prelude::*;

use crate::ritual::editing::check;

/// A script, since an lcov file can be far longer than the output that a step is handed.
const LCOV: &str = include_str!("lcov.sh");

#[derive(Serialize, Deserialize)]
pub struct Gap {
    pub path: String,
    /// Such as `3,7-9`.
    lines: String,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.lines)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub gaps: Vec<Gap>,
    /// It fails on a failing test, and in many projects on a gap too.
    pub run: ShellRun,
}

impl Report {
    pub async fn make(
        cast: &Cast,
        command: &str,
        lcov: Option<String>,
        base: Option<String>,
    ) -> Result<Self> {
        let began = cast.shell("date +%s").title("note the time").await?.text();
        let run = check(cast, command).await?;
        if let Some(gaps) = gaps_in(&run.text()) {
            return Ok(Self { gaps, run });
        }
        let compare = cast.shell(LCOV).title("compare the lcov file with the changes");
        let compare = compare.env("LCOV", lcov.unwrap_or_default()).env("SINCE", began);
        let compared = compare.env("BASE", base.unwrap_or_default()).await?;
        match gaps_in(&compared.stdout.text()).filter(|_| compared.passed()) {
            Some(gaps) => Ok(Self { gaps, run }),
            None if !run.passed() => Ok(Self { gaps: Vec::new(), run }),
            None => {
                let said = compared.stderr.text();
                let (why, hint) = said.trim().rsplit_once('\n').unwrap_or((&said, "cast again"));
                Err(Failure::setup(why).during(format!("no report from `{command}`")).hint(hint))
            }
        }
    }
}

/// `None` if this is not diff-cover's report. A task runner may put `[task] ` before each line.
fn gaps_in(output: &str) -> Option<Vec<Gap>> {
    let gap = |line: &str| {
        let (file, lines) = line.rsplit_once("%): Missing lines ")?;
        let path = file.rsplit_once(" (")?.0.trim_start_matches('\u{feff}');
        let task = path.strip_prefix('[').and_then(|rest| rest.split_once("] "));
        let path = task.map_or(path, |(_, path)| path);
        Some(Gap { path: path.to_owned(), lines: lines.trim().to_owned() })
    };
    let gaps: Vec<_> = output.lines().filter_map(gap).collect();
    let all_clear = ["Missing: 0 lines", "No lines with coverage information in this diff."];
    (!gaps.is_empty() || all_clear.iter().any(|words| output.contains(words))).then_some(gaps)
}
