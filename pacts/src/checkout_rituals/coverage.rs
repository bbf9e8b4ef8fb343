//! The data of `cover_diff`.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::CheckoutNotice;
use crate::{guard::Finding, shell::ShellRun};

/// The changed lines of one file that no test runs. It prints as `path:lines`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoverageGap {
    pub path: String,
    /// Such as `3,7-9`.
    pub lines: String,
}

impl fmt::Display for CoverageGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.lines)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoverageReport {
    pub gaps: Vec<CoverageGap>,
    /// The coverage command fails when a test does, and in many projects when there is a gap.
    pub run: ShellRun,
}

/// The table `[settings.cover_diff]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CoverSettings {
    /// The lcov file that the coverage command writes.
    pub lcov: Option<String>,
    /// For each folder, the kind of test to write for a gap there.
    pub rules: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CoverProgress {
    #[serde(rename = "left")]
    pub calls_left: u32,
    pub base: Option<String>,
    /// An agent has changed a file in this cast.
    pub edited: bool,
    /// For each file, why the agent thinks that its uncovered lines are dead code.
    pub dead: BTreeMap<String, String>,
    /// For each file, what the user chose to do with its dead code.
    #[serde(rename = "rulings")]
    pub choices: BTreeMap<String, DeadCodeChoice>,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeadCodeChoice {
    Remove,
    Test,
    Leave,
}

#[derive(Debug, PartialEq)]
pub enum CoverMove {
    AskAboutDeadCode { gap: CoverageGap, reason: String },
    WriteTests,
    Finish,
    GiveUp(Vec<CheckoutNotice>),
}
