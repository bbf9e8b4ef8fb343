//! The lines with which a CI divides a job into steps, and says how each one ended.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    Opens,
    /// The step goes on, but it has failed.
    Error,
    Passed,
    Failed,
}

/// How the step that printed a line ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepResult {
    Running,
    /// Another step began, and the log does not say how this one ended.
    Unknown,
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
        return Some(if is_verdict { Boundary::Failed } else { Boundary::Error });
    }
    let prefixes = [
        ("##[group]Run ", Boundary::Opens),
        ("Post job cleanup.", Boundary::Opens),
        ("⭐ Run ", Boundary::Opens),
        ("  ✅  Success - ", Boundary::Passed),
        ("  ❌  Failure - ", Boundary::Failed),
    ];
    let (_, boundary) = prefixes.into_iter().find(|(prefix, _)| line.starts_with(prefix))?;
    Some(boundary)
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
    let before_code = end.trim_end_matches(|c: char| c.is_ascii_digit());
    let command = before_code.strip_suffix(" exited with ")?;
    if !command.trim_end_matches(" failed and").ends_with('"') {
        return None;
    }
    let exit_code = &end[before_code.len()..];
    Some(if exit_code == "0" { Boundary::Passed } else { Boundary::Failed })
}
