//! The records that heals leave, and a second project for the inbox to list.

use links::records::files::FileRecords;
use pacts::{
    forge::PullNumber,
    heal::{PullRecord, RecordKey, Records},
};

use super::HealFixture;
use crate::forge::Fixture;

impl<F: Fixture> HealFixture<F> {
    /// The record of a pull request, where only one project has this number.
    pub fn record(&self, number: u64) -> PullRecord {
        self.record_where(number, |_| true)
    }

    /// The same, where a project with local branches has this number too.
    pub fn hosted_record(&self, number: u64) -> PullRecord {
        self.record_where(number, |key| !key.repository.starts_with('/'))
    }

    fn record_where(&self, number: u64, is_wanted: fn(&RecordKey) -> bool) -> PullRecord {
        let records =
            FileRecords { folder: self.scratch.path("home/.local/state/rituals/records") };
        let mut all = records.list(None).unwrap().into_iter().map(Result::unwrap);
        let found = all.find(|(key, _)| key.number == Some(PullNumber(number)) && is_wanted(key));
        found.map(|(_, record)| record).unwrap_or_default()
    }

    /// Makes a repository with no remote beside the checkout, with one branch that fails the gate.
    pub fn second_project(&self, folder: &str, branch: &str) {
        self.scratch.git("", &["init", "--quiet", folder]);
        self.scratch.commit(folder, &[("README", "Another project.\n")]);
        self.scratch.git(folder, &["switch", "--quiet", "--create", branch]);
        self.scratch.commit(folder, &[("src/code", "bug\n")]);
        self.scratch.git(folder, &["switch", "--quiet", "main"]);
    }
}
