//! Names of tests that are the same on every machine.

use std::{borrow::Cow, sync::LazyLock};

use pacts::test_results::TestName;
use regex::Regex;

use crate::log::{lines::clipped, pattern};

const MAX_NAME_BYTES: usize = 300;

/// Runners stop indenting long before this. It bounds an outline that is fed other text.
const MAX_DEPTH: usize = 32;

/// The folders of an absolute path to a file. A short path such as `/users/1` is more likely a route.
static ABSOLUTE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(^|[ \[("'=-])(?:[A-Za-z]:)?(?:[/\\]+[^/\\ ]+){3,}[/\\]+([^/\\ ]+\.[A-Za-z])"#)
});

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(" at 0x[0-9a-fA-F]+"));

pub fn normalised(name: &str) -> TestName {
    let mut name = Cow::from(name.trim());
    if name.bytes().filter(|byte| matches!(byte, b'/' | b'\\')).count() > 3 {
        name = ABSOLUTE_PATH.replace_all(&name, "$1$2").into_owned().into();
    }
    if name.contains(" at 0x") {
        name = ADDRESS.replace_all(&name, "").into_owned().into();
    }
    TestName::new(clipped(&name, MAX_NAME_BYTES))
}

/// A file's path as it is written on Unix.
pub fn path(path: &str) -> String {
    let path = path.replace('\\', "/");
    path.trim_start_matches("./").to_owned()
}

/// The headings above the current line, in output that nests tests by indentation.
#[derive(Default)]
pub struct Outline {
    headings: Vec<(usize, String)>,
}

impl Outline {
    pub fn open(&mut self, indent: usize, heading: &str) {
        self.close(indent);
        if self.headings.len() < MAX_DEPTH {
            self.headings.push((indent, clipped(heading, MAX_NAME_BYTES).into_owned()));
        }
    }

    /// Ends the headings that are indented this far or further.
    pub fn close(&mut self, indent: usize) {
        while self.headings.pop_if(|(depth, _)| *depth >= indent).is_some() {}
    }

    /// The full name of a test at this indentation.
    pub fn name(&self, indent: usize, test: &str) -> String {
        let above = self.headings.iter().filter(|(depth, _)| *depth < indent);
        let parts: Vec<_> = above.map(|(_, heading)| heading.as_str()).chain([test]).collect();
        parts.join(" › ")
    }
}
