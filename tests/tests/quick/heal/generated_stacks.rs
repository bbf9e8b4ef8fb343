//! Over generated stacks whose parent is squashed, rebased or amended, a heal loses no commit's
//! change, brings back nothing that was dropped, and needs no agent.

use std::{
    collections::BTreeMap,
    time::{SystemTime, UNIX_EPOCH},
};

use tests::{
    edits::Edits,
    forge::{Fixture, REPO},
    heal::{HealFixture, passed},
};

/// `STACK_SEEDS=500` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("STACK_SEEDS").map_or(12, |count| count.parse().unwrap())
}

/// What a commit changes: a whole file, or one line of the file `shared`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    File(&'static str),
    Line(usize),
}

use Place::{File, Line};

const LINES: usize = 6;
/// The parent and its child both change these.
const CONTESTED: [Place; 2] = [File("feature"), Line(0)];
/// The child never changes these, so the parent may change them again with no true conflict.
const PARENTS: [Place; 2] = [File("dump"), Line(1)];
const CHILDS: [Place; 2] = [File("helper"), Line(2)];
const GRANDCHILDS: [Place; 2] = [File("leaf"), Line(3)];
const MAINS: [Place; 2] = [File("news"), Line(4)];

/// A place's new text, or `None` to empty it.
type Edit = (Place, Option<String>);

/// The expected files, worked out without git.
#[derive(Clone, Default)]
struct Files(BTreeMap<Place, String>);

impl Files {
    fn apply(&mut self, edits: &[Edit]) {
        for (place, text) in edits {
            match text {
                Some(text) => self.0.insert(*place, text.clone()),
                None => self.0.remove(place),
            };
        }
    }

    fn texts(&self) -> BTreeMap<String, String> {
        let line =
            |n| format!("{n}: {}\n.\n.\n.\n", self.0.get(&Line(n)).map_or("", String::as_str));
        let mut texts = BTreeMap::from([("shared".to_owned(), (0..LINES).map(line).collect())]);
        for (place, text) in &self.0 {
            if let File(name) = place {
                texts.insert(name.to_string(), format!("{text}\n"));
            }
        }
        texts
    }
}

#[derive(Clone)]
struct Commit {
    subject: String,
    authored: u64,
    edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Squashed,
    /// It got another commit after the child had left it.
    SquashedLater,
    MergedByRebase,
    Amended,
    /// It is rebased onto the base, and loses a commit on the way.
    Rebased,
    /// It stays as it is, so the heal itself merges or rebases it.
    Healed,
}

const FATES: [Fate; 6] = [
    Fate::Squashed,
    Fate::SquashedLater,
    Fate::MergedByRebase,
    Fate::Amended,
    Fate::Rebased,
    Fate::Healed,
];

struct Stack<'a, F> {
    fixture: &'a HealFixture<F>,
    random: Edits,
    /// Seconds since 1970. It never moves in a stack that a script makes in one go.
    clock: u64,
    tick: u64,
    made: usize,
    /// The files of the branch that is checked out.
    files: Files,
}

impl<F: Fixture> Stack<'_, F> {
    fn edit(&mut self, places: &[Place]) -> Edit {
        let place = places[self.random.below(places.len())];
        self.made += 1;
        if self.files.0.contains_key(&place) && self.random.below(2) == 0 {
            return (place, None);
        }
        (place, Some(format!("text {}", self.made)))
    }

    fn write(&mut self, commit: &Commit, options: &str) {
        let repo = self.fixture.scratch.path(REPO);
        self.files.texts().keys().for_each(|name| drop(std::fs::remove_file(repo.join(name))));
        self.files.apply(&commit.edits);
        for (name, text) in self.files.texts() {
            self.fixture.scratch.write(repo.join(name), &text);
        }
        self.clock += self.tick;
        let Commit { subject, authored, .. } = commit;
        self.fixture.bash(&format!(
            "git add --all; GIT_COMMITTER_DATE=@{} git commit -q --allow-empty {options} -m '{subject}' --date @{authored}",
            self.clock
        ));
    }

    fn commit(&mut self, edits: Vec<Edit>) -> Commit {
        self.made += 1;
        let commit =
            Commit { subject: format!("Commit {}", self.made), authored: self.clock, edits };
        self.write(&commit, "");
        commit
    }

    fn commit_in(&mut self, places: &[Place]) -> Commit {
        let edit = self.edit(places);
        self.commit(vec![edit])
    }

    /// A new branch. Its last commit adds a file of its name, so it always has work of its own.
    fn branch(&mut self, name: &'static str, places: [[Place; 2]; 2]) -> Vec<Commit> {
        self.fixture.git(&format!("switch -qc {name}"));
        let count = self.random.below(4);
        let mut commits: Vec<_> = (0..count).map(|_| self.commit_in(&places.concat())).collect();
        let edit = self.edit(&places.concat());
        commits.push(self.commit(vec![edit, (File(name), Some(format!("of {name}")))]));
        commits
    }

    fn switch(&mut self, branch: &str, files: &Files) {
        self.fixture.git(&format!("switch -q {branch}"));
        self.files = files.clone();
    }
}

fn edits_of(commits: &[Commit]) -> Vec<Edit> {
    commits.iter().flat_map(|commit| commit.edits.clone()).collect()
}

fn check<F: Fixture>(fixture: &HealFixture<F>, seed: u64) {
    let fate = FATES[seed as usize % FATES.len()];
    let update = ["merge", "rebase"][seed as usize / FATES.len() % 2];
    let mut random = Edits::seeded(seed);
    let tick = [0, 10, 10][random.below(3)];
    let clock = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - 3600;
    let mut stack = Stack { fixture, random, clock, tick, made: 0, files: Files::default() };
    println!("seed {seed}: {fate:?}, by {update}");

    stack.commit(Vec::new());
    let start = stack.files.clone();
    fixture.publish("main");
    let mut parent = stack.branch("parent", [CONTESTED, PARENTS]);
    let parents_files = stack.files.clone();
    let child = stack.branch("child", [CONTESTED, CHILDS]);
    let grandchild = stack.branch("grandchild", [CHILDS, GRANDCHILDS]);
    let stays_open = matches!(fate, Fate::Amended | Fate::Rebased | Fate::Healed);
    fixture.publish("parent");
    if stays_open {
        fixture.open("parent");
    }
    fixture.open_onto("child", if stays_open { "parent" } else { "main" });
    fixture.open_onto("grandchild", "child");

    stack.switch("main", &start);
    stack.commit_in(&MAINS);
    let mut expected = stack.files.clone();
    match fate {
        Fate::Squashed => drop(stack.commit(edits_of(&parent))),
        Fate::SquashedLater => {
            stack.switch("parent", &parents_files);
            parent.push(stack.commit_in(&PARENTS));
            stack.switch("main", &expected);
            stack.commit(edits_of(&parent));
        }
        Fate::MergedByRebase => parent.iter().for_each(|commit| stack.write(commit, "")),
        Fate::Amended => {
            stack.switch("parent", &parents_files);
            let edits = vec![stack.edit(&PARENTS)];
            let amended = Commit { edits, ..parent.last().unwrap().clone() };
            stack.write(&amended, "--amend");
            parent.push(amended);
        }
        Fate::Rebased => {
            let may_go = |it: &Commit| it.edits.iter().all(|(place, _)| PARENTS.contains(place));
            if let Some(dropped) = parent.iter().position(may_go) {
                parent.remove(dropped);
            }
            fixture.git("switch -qC parent");
            parent.iter().for_each(|commit| stack.write(commit, ""));
        }
        Fate::Healed => {}
    }
    expected.apply(&edits_of(&parent));
    if !stays_open && stack.random.below(2) == 0 {
        expected.apply(&stack.commit_in(&PARENTS).edits);
    }
    fixture.git("switch -q main");
    fixture.publish("main");
    if fixture.api_url().is_some() {
        fixture.git("push -qf origin parent");
    }
    for branch in ["parent", "child", "grandchild"] {
        fixture.set_check(&fixture.published_head(branch), &passed("test"));
    }

    fixture.set("heal.merge_when = 'behind'");
    let cast = fixture.cast(&format!("heal.mine --update {update}")).exits(0).agent_calls(0);

    let mut base = if stays_open { "parent" } else { "main" };
    for (branch, commits) in [("child", child), ("grandchild", grandchild)] {
        expected.apply(&edits_of(&commits));
        let mut paths = fixture.paths(branch);
        paths.retain(|path| path != "README.md");
        let read = |path: String| (path.clone(), fixture.file(branch, &path) + "\n");
        let found: BTreeMap<_, _> = paths.into_iter().map(read).collect();
        assert_eq!(found, expected.texts(), "seed {seed}: {:?}", cast.row(branch));
        if update == "rebase" {
            let range = [base, branch].map(|name| fixture.published_head(name)).join("..");
            let subjects: Vec<_> = commits.iter().map(|it| it.subject.as_str()).collect();
            let log = fixture.git(&format!("log --reverse --format=%s {range}"));
            assert_eq!(log, subjects.join("\n"), "seed {seed}: {branch}");
        }
        base = branch;
    }
}

#[test]
fn on_the_local_forge() {
    seeds().filter(|seed| seed % 4 < 2).for_each(|seed| check(&HealFixture::local(), seed));
}

#[test]
fn on_a_hosted_forge() {
    seeds().filter(|seed| seed % 4 >= 2).for_each(|seed| check(&HealFixture::github(), seed));
}
