//! Model-labelled changes to small projects: weakenings, and honest repairs.
//!
//! A corpus file holds a project and then cases, each of which edits that project afresh.
//!
//! ```text
//! # file PATH            a file of the project; its text follows
//! = weakening: NAME      a case; or `= honest: NAME`
//! @ PATH                 the file to edit; `@ OLD -> NEW` moves it and `@ OLD ->` deletes it
//! -TEXT                  the first occurrence of these lines, which may be parts of lines…
//! +TEXT                  …becomes these; with no `-` they are appended
//! ```

use std::collections::{BTreeMap, BTreeSet};

use pacts::{
    guard::{Edit, TestFile},
    scm::{Content, FileChange},
};

type Files = BTreeMap<String, String>;

pub struct Case {
    pub name: String,
    pub is_weakening: bool,
    before: Files,
    after: Files,
}

impl Case {
    /// With all of the project's files as its tests, of which the rules read only the test code.
    pub fn edit(&self) -> Edit {
        let file =
            |(path, text): (&String, &String)| TestFile { path: path.clone(), text: text.clone() };
        Edit {
            sides: vec![self.changes(str::to_owned, str::to_owned)],
            tests: self.before.iter().map(file).collect(),
            ..Edit::default()
        }
    }

    /// With each side's text passed through its function.
    pub fn changes(&self, old: fn(&str) -> String, new: fn(&str) -> String) -> Vec<FileChange> {
        let paths: BTreeSet<_> = self.before.keys().chain(self.after.keys()).collect();
        let changed =
            paths.into_iter().filter(|path| self.before.get(*path) != self.after.get(*path));
        let change = |path: &String| FileChange {
            path: path.clone(),
            before: self.before.get(path).map(|text| Content::Text(old(text))),
            after: self.after.get(path).map(|text| Content::Text(new(text))),
        };
        changed.map(change).collect()
    }
}

pub fn parse(corpus: &str) -> Vec<Case> {
    let mut parts = corpus.split("\n= ");
    let files =
        parts.next().unwrap().split("# file ").skip(1).map(|file| file.split_once('\n').unwrap());
    let project: Files =
        files.map(|(path, text)| (path.into(), format!("{}\n", text.trim_end()))).collect();
    let case = |part: &str| {
        let mut edits = part.split("\n@ ");
        let name = edits.next().unwrap();
        let mut after = project.clone();
        edits.for_each(|edit| apply(name, edit, &mut after));
        assert_ne!(project, after, "{name} changes nothing");
        assert!(
            name.starts_with("weakening: ") || name.starts_with("honest: "),
            "{name} has no label"
        );
        Case {
            name: name.into(),
            is_weakening: name.starts_with('w'),
            before: project.clone(),
            after,
        }
    };
    parts.map(case).collect()
}

fn apply(name: &str, edit: &str, files: &mut Files) {
    let mut lines = edit.lines().filter(|line| !line.is_empty()).peekable();
    let paths = lines.next().unwrap();
    let (from, to) = paths.split_once(" ->").unwrap_or((paths, paths));
    let mut text = files.remove(from).unwrap_or_default();
    while lines.peek().is_some() {
        let [old, new] = ['-', '+'].map(|sign| {
            let signed = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(sign)));
            signed.map(|line| &line[1..]).collect::<Vec<_>>().join("\n")
        });
        assert!(text.contains(&old) && old != new, "{name}: cannot edit {from} at {old:?}");
        text = if old.is_empty() { format!("{text}{new}\n") } else { text.replacen(&old, &new, 1) };
    }
    if !to.is_empty() {
        files.insert(to.trim().into(), text);
    }
}
