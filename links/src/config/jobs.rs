//! `[cabinet.ci]`: the checks that count, in today's spelling and in cabinet's older one.

use std::collections::BTreeMap;

use pacts::{failure::Result, project::JobSettings};

use super::document::Entry;

pub(super) fn read(table: &Entry) -> Result<BTreeMap<String, JobSettings>> {
    table.entries()?.iter().map(|job| Ok((job.name().to_owned(), settings(job)?))).collect()
}

fn settings(table: &Entry) -> Result<JobSettings> {
    let mut job = JobSettings::default();
    for entry in table.entries()? {
        match entry.name() {
            "covering" => job.covering = entry.boolean()?,
            "rerun" => job.rerun = entry.boolean()?,
            "gate" => job.gate = entry.command_text()?,
            "fast" => job.fast = entry.command_text()?,
            _ => return Err(entry.unknown(&["covering", "rerun", "gate", "fast"])),
        }
    }
    Ok(job)
}

fn job(name: &str, covering: bool) -> (String, JobSettings) {
    (name.to_owned(), JobSettings { covering, ..JobSettings::default() })
}

/// Adds cabinet's default jobs, if there are no jobs.
pub(super) fn default_to_cabinets(jobs: &mut BTreeMap<String, JobSettings>) {
    if jobs.is_empty() {
        jobs.extend([job("checks", false), job("test", false), job("codecov/patch", true)]);
    }
}

/// The older keys each named one kind of check, and left the other kind at cabinet's default.
pub(super) fn replace_kind(
    jobs: &mut BTreeMap<String, JobSettings>,
    names: Vec<String>,
    covering: bool,
) {
    default_to_cabinets(jobs);
    jobs.retain(|_, job| job.covering != covering);
    jobs.extend(names.iter().map(|name| job(name, covering)));
}
