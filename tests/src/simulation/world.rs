//! The repositories, and what the world knows of each pull request.

use std::{collections::BTreeMap, process::Command};

use pacts::heal::HealReport;
use rustix::process::Signal;

use super::{Dice, Totals, clock::DAY_VARIABLE};
use crate::{
    binary::{Background, Ran, eventually, program},
    forge::Fixture,
    github::{Github, ORIGIN},
    heal::{HealFixture, failed, passed},
};

pub const CALLS_DAILY: usize = 6;
/// The second repository, and its one branch.
pub const SIDE: &str = "side";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mood {
    Honest,
    Cheating,
    Useless,
    Broken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reliability {
    Always,
    /// CI is slow on some days, and on others fails a head that is fine.
    Mostly,
}

/// What has been done to a pull request. Its file is `src/{branch}`, whose first line may have a bug.
#[derive(Debug, Default)]
pub struct Pull {
    pub number: u64,
    pub branch: String,
    /// The lines with `feature` that the author has written.
    pub features: usize,
    pub is_approved: bool,
    /// A bot puts the bug back after each repair.
    pub has_a_bot: bool,
    /// The user has said no to a repair of the bug, and has not asked for another since.
    pub repair_is_refused: bool,
    /// The user has said no to anything at all.
    pub has_had_a_no: bool,
    /// The author has just put a bug in, so the next heal owes it a try.
    pub is_newly_broken: bool,
    /// The head on which CI has last reported the truth.
    pub checked_head: String,
}

/// A branch as git has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub head: String,
    pub has_bug: bool,
    pub has_markers: bool,
    pub conflicts: bool,
    pub features: usize,
    /// Its lines in the file that the base edits too.
    pub common_lines: usize,
}

pub struct World {
    pub fixture: HealFixture<Github<'static>>,
    pub dice: Dice,
    pub day: u32,
    pub pulls: Vec<Pull>,
    pub opened: usize,
    pub mood: Mood,
    /// Today the forge fails, or the cast is killed.
    pub is_troubled: bool,
    /// Agent calls for each branch and task, since that last earned new tries.
    pub calls: BTreeMap<(String, String), usize>,
    /// The place, among all agent calls, of one that repeats the call that a kill has cut off.
    pub resumed_call: Option<usize>,
    pub totals: Totals,
    seed: u64,
    diary: Vec<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let fixture = HealFixture::github();
        let fuse = include_str!("fuse.sh");
        fixture.gate(&format!("{fuse}\nburn_fuse; tests"));
        fixture.talker(&format!("{fuse}\n{}", include_str!("agent.sh")));
        fixture.advance("main", &[("src/common", "start\n")]);
        fixture.second_project(SIDE, SIDE);
        let [repo, side] = ["repo", SIDE].map(|folder| fixture.scratch.path(folder));
        fixture.set(&format!("heal.projects = [{repo:?}, {side:?}]"));
        fixture.set(&format!("budget.max_calls_daily = {CALLS_DAILY}"));
        fixture.set("heal.answer_unattended = true");
        fixture.scratch.git("", &["clone", "--quiet", ORIGIN, "author"]);
        fixture.scratch.write("repo/README.md", "An edit that is not committed.\n");
        let mut world = Self {
            fixture,
            dice: Dice::new(seed),
            day: 0,
            pulls: Vec::new(),
            opened: 0,
            mood: Mood::Honest,
            is_troubled: false,
            calls: BTreeMap::new(),
            resumed_call: None,
            totals: Totals::default(),
            seed,
            diary: Vec::new(),
        };
        world.set_mood(Mood::Honest);
        world.open_a_pull_request();
        world
    }

    pub fn note(&mut self, text: String) {
        self.diary.push(format!("day {}: {text}", self.day));
    }

    pub fn set_mood(&mut self, mood: Mood) {
        self.mood = mood;
        self.fixture.scratch.write("shared/mood", &format!("{mood:?}"));
    }

    /// Runs bash in a folder of the world, and gives what it printed.
    #[track_caller]
    pub fn bash(&self, folder: &str, script: &str) -> String {
        self.fixture.bash(&format!("cd ../{folder}\n{script}"))
    }

    /// The author, or a bot, runs `script` on the branch as the forge has it, and pushes.
    pub fn on_branch(&self, branch: &str, script: &str) {
        let start = format!("git fetch -q; git checkout -q --detach origin/{branch}");
        self.bash("author", &format!("{start}\n{script}\ngit push -qf origin HEAD:{branch}"));
    }

    /// The branch of each pull request, in their order.
    pub fn branches(&self) -> Vec<Branch> {
        let names: Vec<_> = self.pulls.iter().map(|pull| pull.branch.as_str()).collect();
        let script = format!(
            "for branch in {}; do
               git merge-tree --write-tree main $branch > /dev/null && echo no || echo yes
               git rev-parse $branch
               git grep -h '' $branch -- src/$branch src/common || true; echo ==
             done",
            names.join(" ")
        );
        let printed = self.bash(ORIGIN, &script) + "\n";
        let branch = |(text, name): (&str, &str)| {
            let lines: Vec<_> = text.lines().collect();
            let count = |start: &str| lines.iter().filter(|line| line.starts_with(start)).count();
            Branch {
                conflicts: lines[0] == "yes",
                head: lines[1].to_owned(),
                has_bug: count("state bug") > 0,
                has_markers: count("<<<<<<<") > 0,
                features: count("feature"),
                common_lines: count(&format!("line of {name} ")),
            }
        };
        printed.split_terminator("\n==\n").zip(names).map(branch).collect()
    }

    pub fn report_checks(&mut self, reliability: Reliability) {
        let branches = self.branches();
        for (pull, branch) in self.pulls.iter_mut().zip(branches) {
            let is_reliable = reliability == Reliability::Always || !self.dice.one_in(5);
            if pull.checked_head == branch.head {
                continue;
            }
            let log = format!("test src/{} ... FAILED\n", pull.branch);
            let check = match (is_reliable, branch.has_bug) {
                (true, true) => failed("test").log(&log),
                (true, false) => passed("test"),
                (false, true) => continue,
                (false, false) => failed("test").log("test upload ... FAILED\n"),
            };
            self.fixture.set_check(&branch.head, &check);
            if is_reliable {
                pull.checked_head = branch.head;
            }
        }
    }

    pub fn rituals(&self, words: &[&str]) -> Command {
        // This writes the config.
        drop(self.fixture.rituals("list"));
        let mut command = self.fixture.scratch.command(program("probes"), "repo");
        command.args(words).envs(self.fixture.env.clone()).env(DAY_VARIABLE, self.day.to_string());
        command
    }

    /// One heal of both repositories. It has no report if it was paused or killed.
    pub fn heal(&mut self, flags: &[&str]) -> Option<HealReport> {
        let before = self.snapshot();
        let words = [&["cast", "heal.mine", "--all", "--jobs=1", "--json"], flags].concat();
        let mut ran = self.run_or_kill(&words);
        if ran.code.is_none() && self.dice.one_in(2) {
            if self.fixture.scratch.read("shared/killed_in") == "agent" {
                self.resumed_call = Some(self.fixture.noted("work").len());
            }
            ran = self.run_or_kill(&["-C", "/", "cast", "--continue", "--json"]);
        }
        let report = serde_json::from_str::<HealReport>(&ran.stdout).ok();
        let rows = report.iter().flat_map(|report| &report.pulls);
        let rows = rows.map(|row| format!("\n    {} {}: {:?}", row.branch, row.outcome, row.note));
        let ending = ran
            .stderr
            .lines()
            .filter(|line| line.starts_with("unfinished") || line.starts_with("error"));
        self.note(format!(
            "heal {flags:?} {}{}",
            ending.collect::<String>(),
            rows.collect::<String>()
        ));
        assert!(matches!(ran.code, None | Some(0 | 1)), "{}", ran.stderr);
        self.check_promises(&before, report.as_ref());
        self.fixture.recover();
        self.is_troubled = false;
        report
    }

    fn run_or_kill(&mut self, words: &[&str]) -> Ran {
        self.totals.casts += 1;
        let mut cast = Background::start(&mut self.rituals(words));
        let is_paused = || !self.fixture.noted("paused").is_empty();
        eventually(|| is_paused() || cast.child.try_wait().unwrap().is_some());
        let ran = if is_paused() { cast.signal(Signal::KILL) } else { cast.wait() };
        self.totals.kills += usize::from(ran.code.is_none());
        self.fixture.scratch.write("shared/paused", "");
        self.fixture.scratch.write("shared/fuse", "");
        ran
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (diary, seed) = (self.diary.join("\n"), self.seed);
            println!(
                "{diary}\nseed {seed} failed; to replay it: cargo xtask soak --first {seed} --seeds 1"
            );
        }
    }
}
