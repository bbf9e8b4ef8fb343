//! Follows test runners' reports through a stream, and labels the lines that say why a test failed.

use super::kind::{self, Kind};

/// A report is given up after this many lines that are neither stack frames nor quoted source.
const REPORT_LINES: u32 = 30;

/// Some runners print both values whole, so a diff's first change can be far down.
const DIFF_LINES: u32 = 2000;

/// No excerpt has room for more failed tests of one step, and following them takes time.
const MAX_HEADINGS: u32 = 2000;

/// How a line starts that gives an expected or an actual value, in lower case.
const VALUE_LABELS: &[&str] = &[
    "expected",
    "expecting",
    "received",
    "actual",
    "got:",
    "want:",
    "left:",
    "right:",
    "but:",
    "but was",
    "to be ",
    "to contain",
    "which is:",
    "failed asserting",
];

const ASSERTION_PREFIXES: &[&str] =
    &["expect(", "Failure/Error:", "Assert.", "Assertion ", "assertion ", "thrown: ", "panic: "];

const DIFF_HEADERS: &[&str] =
    &["- Expected", "+ Received", "+ expected", "+ actual", "- Snapshot", "--- ", "+++ ", "@@ "];

/// What a line says about its failed test. Ordered by what is kept first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// An expected or an actual value.
    Value,
    /// The assertion that failed, or the exception.
    Message,
    /// The test's name.
    Heading,
    /// The failed line of source, or more of a message or a diff.
    Detail,
}

#[derive(Clone, Copy)]
pub struct Label {
    /// The same for all lines of one test's report.
    pub test: u32,
    pub role: Role,
}

/// Where a runner puts the assertion in its report.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// On lines that start with `E`, below a trace of any length.
    Pytest,
    /// Among the test's own log lines, which come before its heading under `-v`.
    Go,
    /// What a Rust test printed. A panic in it starts a report of its own.
    RustOutput,
    /// On the line after the heading.
    RustPanic,
    /// Soon after the heading, or after Python's trace.
    Common,
}

#[derive(Default)]
pub struct Labeller {
    report: Option<Report>,
    reports_seen: u32,
    headings_in_step: u32,
    /// Go's test names are unique only within a package.
    go_packages_seen: u32,
}

impl Labeller {
    /// `text` is the line without its indentation and tag.
    pub fn label(&mut self, text: &str, kind: Kind) -> Option<Label> {
        if self.headings_in_step >= MAX_HEADINGS {
            return None;
        }
        let label = self.read(text, kind)?;
        self.headings_in_step += u32::from(label.role == Role::Heading);
        Some(label)
    }

    /// A step or a stream has ended.
    pub fn end_step(&mut self) {
        self.report = None;
        self.headings_in_step = 0;
    }

    fn read(&mut self, text: &str, kind: Kind) -> Option<Label> {
        if let Some(name) = text.strip_prefix("--- FAIL: ") {
            let test = self.open_go_report(name);
            return Some(Label { test, role: Role::Heading });
        }
        if let Some(name) = running_go_test(text) {
            self.open_go_report(name);
            return None;
        }
        if text.starts_with("FAIL\t") || text.starts_with("ok  \t") {
            self.go_packages_seen = self.go_packages_seen.wrapping_add(1);
            self.report = None;
        }
        if let Some(layout) = layout_of_heading(text) {
            self.reports_seen = self.reports_seen.wrapping_add(1);
            self.report = Some(Report::new(self.reports_seen, layout));
            return Some(Label { test: self.reports_seen, role: Role::Heading });
        }
        let report = self.report.as_mut()?;
        let role = report.read(text, kind);
        let test = report.test;
        if report.lines_left == 0 {
            self.report = None;
        }
        Some(Label { test, role: role? })
    }

    /// Go interleaves its tests, so one is known by a hash of its name.
    fn open_go_report(&mut self, name_and_time: &str) -> u32 {
        let name = name_and_time.trim_ascii_start().bytes().take_while(|&byte| byte != b' ');
        let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let test = name.fold(!self.go_packages_seen, mix);
        self.report = Some(Report::new(test, Layout::Go));
        test
    }
}

fn running_go_test(text: &str) -> Option<&str> {
    let (event, name) = text.strip_prefix("=== ")?.split_once(' ')?;
    if matches!(event, "RUN" | "CONT" | "NAME") { Some(name) } else { None }
}

/// The layout of the report that this line starts, if it starts one.
fn layout_of_heading(text: &str) -> Option<Layout> {
    let is_common_heading = match text.as_bytes().first()? {
        b'_' if text.ends_with('_') && text.contains(' ') && text.contains(char::is_alphabetic) => {
            return Some(Layout::Pytest);
        }
        b'-' if text.ends_with(" stdout ----") => return Some(Layout::RustOutput),
        b't' if text.starts_with("thread '") && text.contains(" panicked at ") => {
            return Some(Layout::RustPanic);
        }
        b'0'..=b'9' => text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(") "),
        b'F' => kind::starts_with_any(text, &["FAIL: ", "FAIL  "]) || text == "Failure:",
        _ => {
            kind::starts_with_any(text, &["not ok ", "ERROR: test", "JUnit Jupiter:"])
                || (text.starts_with("● ") && text != "● Console")
        }
    };
    let is_surefire = text.ends_with("<<< FAILURE!") || text.ends_with("<<< ERROR!");
    let is_gradle = text.ends_with(" FAILED") && text.contains(" > ");
    let is_google_test = text.ends_with(": Failure");
    let is_dotnet = text.starts_with("Failed ") && text.ends_with("s]");
    if is_common_heading || is_surefire || is_gradle || is_google_test || is_dotnet {
        return Some(Layout::Common);
    }
    None
}

/// The report that is being read.
struct Report {
    test: u32,
    layout: Layout,
    lines_left: u32,
    previous_role: Option<Role>,
    follows_frame: bool,
    /// The line before was a label such as `Expected:`, with nothing after it.
    awaits_value: bool,
    has_assertion: bool,
    has_removed_line: bool,
    has_added_line: bool,
}

impl Report {
    fn new(test: u32, layout: Layout) -> Self {
        Self {
            test,
            layout,
            lines_left: REPORT_LINES,
            previous_role: Some(Role::Heading),
            follows_frame: false,
            awaits_value: false,
            has_assertion: false,
            has_removed_line: false,
            has_added_line: false,
        }
    }

    fn read(&mut self, text: &str, kind: Kind) -> Option<Role> {
        if text.is_empty() {
            return None;
        }
        let role = match self.layout {
            Layout::Pytest => self.read_pytest(text),
            Layout::Go => self.read_go(text),
            Layout::RustOutput if text.starts_with("Error: ") => Some(Role::Message),
            Layout::RustOutput => None,
            Layout::RustPanic | Layout::Common => self.read_common(text, kind),
        };
        self.previous_role = role;
        self.follows_frame = kind == Kind::Frame;
        self.has_assertion |= matches!(role, Some(Role::Value | Role::Message));
        role
    }

    fn read_pytest(&mut self, text: &str) -> Option<Role> {
        if text.starts_with("===") || (text.starts_with("---") && text.contains(" Captured ")) {
            self.lines_left = 0;
            return None;
        }
        if text.starts_with(">  ") {
            self.has_assertion = false;
            return Some(Role::Detail);
        }
        let explanation = text.strip_prefix("E  ")?.trim_ascii_start();
        if explanation.starts_with("assert ") || explanation.starts_with("At index ") {
            return Some(Role::Value);
        }
        if !self.has_assertion || is_exception(explanation) {
            return Some(Role::Message);
        }
        if explanation.starts_with("+  ") {
            // It says where a value came from, and is not part of a diff.
            return Some(Role::Detail);
        }
        self.value_or_change(explanation).or(Some(Role::Detail))
    }

    fn read_go(&mut self, text: &str) -> Option<Role> {
        if kind::starts_with_any(text, &["--- PASS", "--- SKIP"]) || text == "FAIL" {
            self.lines_left = 0;
            return None;
        }
        if text.starts_with("panic: ") || text.starts_with("Error: ") {
            return Some(Role::Message);
        }
        let first_word = text.split(' ').next().unwrap_or_default();
        if !first_word.ends_with(':') || !first_word.contains(".go:") {
            return self.value_or_change(text);
        }
        let compares = ["want", "got", "xpected", "!="].iter().any(|word| text.contains(word));
        Some(if compares { Role::Value } else { Role::Detail })
    }

    fn read_common(&mut self, text: &str, kind: Kind) -> Option<Role> {
        if self.layout == Layout::RustPanic && self.previous_role == Some(Role::Heading) {
            return Some(Role::Message);
        }
        let is_frame = kind == Kind::Frame || kind::starts_with_any(text, &["❯ ", "# ./"]);
        let is_passing_test = kind::starts_with_any(text, &["✓", "✔", "ok ", "PASS "]);
        if is_passing_test || (is_frame && self.has_assertion) {
            self.lines_left = 0;
            return None;
        }
        if is_frame {
            return None;
        }
        if !self.follows_frame {
            self.lines_left = self.lines_left.saturating_sub(1);
        }
        if kind::is_quoted_source(text) {
            return if text.starts_with('>') { Some(Role::Detail) } else { None };
        }
        if kind::starts_with_any(text, ASSERTION_PREFIXES) || is_exception(text) {
            return Some(Role::Message);
        }
        // Mocha prints the suites first, and then the test's own name with a colon.
        if !self.has_assertion && text.ends_with(':') && !starts_with_value_label(text) {
            return Some(Role::Heading);
        }
        self.value_or_change(text)
    }

    /// Reads a labelled value, or a line of a diff. A diff's first change on each side is a value.
    fn value_or_change(&mut self, text: &str) -> Option<Role> {
        if kind::starts_with_any(text, DIFF_HEADERS) {
            self.lines_left = DIFF_LINES;
            return None;
        }
        if std::mem::take(&mut self.awaits_value) || starts_with_value_label(text) {
            self.awaits_value = text.ends_with(':');
            return Some(Role::Value);
        }
        let side_has_line = match text.as_bytes() {
            [b'-', b'-', ..] | [b'+', b'+', ..] | [_] => return None,
            _ if !self.has_assertion => return None,
            [b'-', ..] => &mut self.has_removed_line,
            [b'+', ..] => &mut self.has_added_line,
            _ => return None,
        };
        let is_first = !std::mem::replace(side_has_line, true);
        Some(if is_first { Role::Value } else { Role::Detail })
    }
}

fn starts_with_value_label(text: &str) -> bool {
    VALUE_LABELS.iter().any(|label| {
        let start = text.as_bytes().get(..label.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(label.as_bytes()))
    })
}

/// As in `TypeError: text`, `AssertionError [CODE]: text` or `=> org.junit.ComparisonFailure: text`.
fn is_exception(text: &str) -> bool {
    let text = text.strip_prefix("=> ").unwrap_or(text);
    let name = text.split(' ').next().unwrap_or_default().trim_end_matches(':');
    ["Error", "Exception", "Failure"].iter().any(|ending| name.ends_with(ending))
}
