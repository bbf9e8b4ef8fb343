//! Which of a project's test files are read beside an edit.

use std::collections::HashSet;

use pacts::guard::Edit;

use super::{NOT_THE_PROJECTS, file_name, language::is_test_path};

/// The most test files that are read.
const MOST_FILES: usize = 100;

/// From the likeliest to concern the edit to the least likely.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    NamedInTheFailure,
    ChangedByThePull,
    NamedAfterAnEditedFile,
    None,
}

pub fn choose(edit: &Edit, mut paths: Vec<String>) -> Vec<String> {
    let in_pull: HashSet<_> = edit.pull.iter().map(|change| &change.path).collect();
    let edited = edit.sides.iter().flatten().take(MOST_FILES);
    let stems: HashSet<_> = edited.map(|change| stem(&change.path)).collect();
    paths.retain(|path| is_test_path(path) && !NOT_THE_PROJECTS.is_in(path));
    paths.sort_by_cached_key(|path| {
        let own_stem = stem(path);
        if edit.failure.contains(file_name(path)) {
            Relation::NamedInTheFailure
        } else if in_pull.contains(path) {
            Relation::ChangedByThePull
        } else if stems.iter().any(|stem| !stem.is_empty() && own_stem.contains(stem)) {
            Relation::NamedAfterAnEditedFile
        } else {
            Relation::None
        }
    });
    paths.truncate(MOST_FILES);
    paths
}

fn stem(path: &str) -> String {
    file_name(path).split('.').next().unwrap_or_default().to_lowercase()
}
