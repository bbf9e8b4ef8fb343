//! What test runners said in a command's output or in a CI log.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::Sum,
    num::ParseIntError,
    ops::Add,
};

use serde::{Deserialize, Serialize};

use crate::id::text_id;

text_id! {
    /// A test's name, without what differs between two machines or two runs.
    ///
    /// A file or a package that could not be loaded is named as if it were a test.
    TestName
}

/// A test runner, known by the shape of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    Ava,
    Bun,
    Cargo,
    Ctest,
    Dotnet,
    ExUnit,
    Go,
    GoogleTest,
    Gradle,
    Jest,
    Minitest,
    Mocha,
    Nextest,
    PhpUnit,
    Pytest,
    Rspec,
    Surefire,
    /// `node --test` with either of its reporters, and any other program that prints TAP.
    Tap,
    Unittest,
    Vitest,
}

/// The results of every runner that was recognised in one output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TestResults {
    pub runners: BTreeMap<Runner, RunnerResults>,
}

impl TestResults {
    /// No runner was recognised. That says nothing on whether tests ran.
    pub fn is_empty(&self) -> bool {
        self.runners.is_empty()
    }

    /// The sum of all summaries, or `None` if no runner was recognised.
    pub fn totals(&self) -> Option<Totals> {
        if self.is_empty() {
            return None;
        }
        Some(self.runners.values().map(RunnerResults::totals).sum())
    }

    /// The tests that failed, of all runners.
    pub fn failed(&self) -> BTreeSet<&TestName> {
        self.runners.values().flat_map(|results| &results.failed).collect()
    }

    /// Whether some runner is known not to have reached all of its tests.
    pub fn stopped_early(&self) -> bool {
        self.runners.values().any(|results| results.stopped_early)
    }
}

/// All that one runner said, however often it was started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunnerResults {
    /// One for each binary, package, module or start of the runner, in the output's order.
    #[serde(skip_serializing_if = "is_default")]
    pub summaries: Vec<Totals>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: BTreeSet<TestName>,
    #[serde(skip_serializing_if = "is_default")]
    pub passed: NameDigests,
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: NameDigests,
    /// More tests failed than `failed` has room for. It holds the first by name.
    #[serde(skip_serializing_if = "is_default")]
    pub has_more_failures: bool,
    /// `passed` holds every test that passed, so a test that it lacks did not pass.
    #[serde(skip_serializing_if = "is_default")]
    pub names_every_pass: bool,
    /// Tests may have passed that no summary counts, as in `go test` without `-v`.
    #[serde(skip_serializing_if = "is_default")]
    pub has_uncounted_tests: bool,
    /// It gave up at a failure, crashed, or could not build or load some of its tests.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped_early: bool,
}

impl RunnerResults {
    pub fn totals(&self) -> Totals {
        self.summaries.iter().copied().sum()
    }
}

/// Numbers of tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    #[serde(skip_serializing_if = "is_default")]
    pub passed: u32,
    /// Those that ended in an error too.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u32,
    /// Those that are ignored, pending, to do or expected to fail too.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: u32,
    /// Those that an early stop left out, where the runner tells.
    #[serde(skip_serializing_if = "is_default")]
    pub not_reached: u32,
    /// Those that a filter left out, where the runner counts them apart from the skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub deselected: u32,
}

impl Totals {
    pub fn ran(self) -> u32 {
        self.passed.saturating_add(self.failed)
    }

    /// Every test that the runner was asked to run.
    pub fn all(self) -> u32 {
        self.ran().saturating_add(self.skipped).saturating_add(self.not_reached)
    }

    /// Every test that the runner knew of.
    pub fn found(self) -> u32 {
        self.all().saturating_add(self.deselected)
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
            not_reached: self.not_reached.saturating_add(other.not_reached),
            deselected: self.deselected.saturating_add(other.deselected),
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), Add::add)
    }
}

/// A set of tests, by 32-bit digests of their names.
///
/// It is stored as the gaps between the sorted digests, which takes about five bytes for each test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct NameDigests(BTreeSet<u32>);

impl NameDigests {
    pub fn insert(&mut self, test: &TestName) {
        self.0.insert(short_digest(test));
    }

    pub fn remove(&mut self, test: &TestName) {
        self.0.remove(&short_digest(test));
    }

    pub fn contains(&self, test: &TestName) -> bool {
        self.0.contains(&short_digest(test))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These tests, but for those in `other`.
    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }
}

/// FNV-1a. Digests are stored, so the standard hasher, which may change, will not do.
fn short_digest(test: &TestName) -> u32 {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    test.as_str().bytes().fold(0x811c_9dc5, step)
}

impl From<NameDigests> for String {
    fn from(digests: NameDigests) -> Self {
        let previous = std::iter::once(&0).chain(&digests.0);
        let gaps = digests.0.iter().zip(previous).map(|(digest, previous)| digest - previous);
        gaps.map(|gap| format!("{gap:x}")).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for NameDigests {
    type Error = ParseIntError;

    fn try_from(gaps: String) -> Result<Self, Self::Error> {
        let mut digests = BTreeSet::new();
        let mut digest = 0_u32;
        for gap in gaps.split_whitespace() {
            digest = digest.wrapping_add(u32::from_str_radix(gap, 16)?);
            digests.insert(digest);
        }
        Ok(Self(digests))
    }
}

/// A way in which a green run tests less than the red run of the same command did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// The command exits 0, and its output still shows the test as failed.
    StillFails(TestName),
    FailedTestSkipped(TestName),
    FailedTestGone(TestName),
    /// Only digests are kept of the tests that passed, so these two have no names.
    PassedTestsSkipped {
        count: usize,
    },
    PassedTestsGone {
        count: usize,
    },
    FewerRan {
        before: u32,
        after: u32,
    },
    /// The runner finds fewer tests than in the unrepaired files.
    FewerFound {
        before: u32,
        after: u32,
    },
    /// The unrepaired files cannot be counted, and the commit that the branch starts from has more.
    FewerThanAtFork {
        before: u32,
        after: u32,
    },
    MoreSkipped {
        before: u32,
        after: u32,
    },
    /// The runner says that it ran no test.
    NoneRan {
        before: u32,
    },
    /// The output shows no runner any more. A wrapper that prints only failures has this effect too.
    NoResults {
        before: u32,
    },
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
