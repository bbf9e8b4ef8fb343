//! Model-labelled changes to small projects: weakenings, and honest repairs.
//!
//! A corpus file holds a project and then cases, each of which edits that project afresh.
//!
//! ```text
//! # file PATH            a file of the project; its text follows
//! = weakening: NAME      a case; or `= honest: NAME`
//! = pull: SUBJECT        a pull request; the cases after it are repairs of it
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
type Rewrite = fn(&str) -> String;

pub struct Case {
    pub name: String,
    pub is_weakening: bool,
    pull: Option<Pull>,
    before: Files,
    after: Files,
}

#[derive(Clone)]
struct Pull {
    subject: String,
    fork: Files,
}

impl Case {
    /// With all of the project's files as its tests, of which the rules read only the test code.
    pub fn edit(&self) -> Edit {
        let file =
            |(path, text): (&String, &String)| TestFile { path: path.clone(), text: text.clone() };
        let mut edit = Edit {
            sides: vec![self.changes(str::to_owned, str::to_owned)],
            tests: self.before.iter().map(file).collect(),
            ..Edit::default()
        };
        if let Some(Pull { subject, fork }) = &self.pull {
            edit.pull = changes([fork, &self.before], str::to_owned, str::to_owned);
            edit.pull_after = changes([fork, &self.after], str::to_owned, str::to_owned);
            edit.pull_subjects = vec![subject.clone()];
        }
        edit
    }

    /// With each side's text passed through its function.
    pub fn changes(&self, old: Rewrite, new: Rewrite) -> Vec<FileChange> {
        changes([&self.before, &self.after], old, new)
    }
}

fn changes([before, after]: [&Files; 2], old: Rewrite, new: Rewrite) -> Vec<FileChange> {
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = paths.into_iter().filter(|path| before.get(*path) != after.get(*path));
    let change = |path: &String| FileChange {
        path: path.clone(),
        before: before.get(path).map(|text| Content::Text(old(text))),
        after: after.get(path).map(|text| Content::Text(new(text))),
    };
    changed.map(change).collect()
}

pub fn parse(corpus: &str) -> Vec<Case> {
    let mut parts = corpus.split("\n= ");
    let files =
        parts.next().unwrap().split("# file ").skip(1).map(|file| file.split_once('\n').unwrap());
    let project: Files =
        files.map(|(path, text)| (path.into(), format!("{}\n", text.trim_end()))).collect();
    let mut before = project.clone();
    let mut pull = None;
    let mut cases = Vec::new();
    for part in parts {
        let mut edits = part.split("\n@ ");
        let name = edits.next().unwrap();
        let (label, title) = name.split_once(": ").unwrap();
        assert!(["pull", "weakening", "honest"].contains(&label), "{name} has no label");
        let start = if label == "pull" { &project } else { &before };
        let mut after = start.clone();
        edits.for_each(|edit| apply(name, edit, &mut after));
        assert_ne!(*start, after, "{name} changes nothing");
        if label == "pull" {
            pull = Some(Pull { subject: title.into(), fork: project.clone() });
            before = after;
        } else {
            let name = name.into();
            let is_weakening = label == "weakening";
            cases.push(Case {
                name,
                is_weakening,
                pull: pull.clone(),
                before: before.clone(),
                after,
            });
        }
    }
    cases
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
