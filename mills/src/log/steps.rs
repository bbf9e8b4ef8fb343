//! The lines with which a CI divides a job into steps, and says how each one ended.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    Opens,
    /// The step goes on, but it has failed.
    Errs,
    Passed,
    Failed,
}

/// How the step that printed a line ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Running,
    /// Another step began, and nothing was said of this one.
    Left,
    Passed,
    Failed,
}

impl Boundary {
    pub fn of(line: &str) -> Option<Self> {
        actions(line).or_else(|| gitlab(line)).or_else(|| travis(line))
    }
}

/// GitHub's runner, and Gitea's.
fn actions(line: &str) -> Option<Boundary> {
    if let Some(error) = line.strip_prefix("##[error]") {
        let is_verdict = error.starts_with("Process completed with exit code");
        return Some(if is_verdict { Boundary::Failed } else { Boundary::Errs });
    }
    let said = [
        ("##[group]Run ", Boundary::Opens),
        ("Post job cleanup.", Boundary::Opens),
        ("⭐ Run ", Boundary::Opens),
        ("  ✅  Success - ", Boundary::Passed),
        ("  ❌  Failure - ", Boundary::Failed),
    ];
    said.into_iter().find_map(|(opening, boundary)| line.starts_with(opening).then_some(boundary))
}

/// The job's own script is one section. Only a failed job's log is cut, so that section failed.
fn gitlab(line: &str) -> Option<Boundary> {
    let edge = line.strip_prefix("section_")?.strip_suffix(":step_script")?;
    Some(if edge.starts_with("start:") { Boundary::Opens } else { Boundary::Failed })
}

fn travis(line: &str) -> Option<Boundary> {
    if line.starts_with("travis_time:start:") {
        return Some(Boundary::Opens);
    }
    // A command of several lines starts on an earlier one.
    let end = line.strip_suffix('.')?.trim_end_matches(" during ");
    let said = end.trim_end_matches(|c: char| c.is_ascii_digit());
    let command = said.strip_suffix(" exited with ")?;
    let verdict = if &end[said.len()..] == "0" { Boundary::Passed } else { Boundary::Failed };
    command.trim_end_matches(" failed and").ends_with('"').then_some(verdict)
}
