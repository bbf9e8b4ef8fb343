//! What authors, colleagues, bots, the user, the agent and the forge do.

use pacts::heal::{Hold, HoldReason};

use super::world::{Mood, Pull, SIDE, World};
use crate::{
    binary::Run,
    forge::{Fixture, User},
    github::{Fault, ORIGIN, PullRequest},
    web::Response,
};

const MOST_OPEN: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Event {
    Open,
    PushBug,
    PushFix,
    EditCommonFile,
    Rebase,
    Revert,
    Accept,
    Reject,
    Undo,
    BaseMoves,
    BaseEditsCommonFile,
    Merge,
    Approve,
    Review,
    BotArrives,
    MoodChanges,
    ForgeFails,
    Kill,
    SideBreaks,
}

use Event::*;

/// The commoner ones stand more than once.
const EVENTS: [Event; 28] = [
    Open,
    Open,
    PushBug,
    PushBug,
    PushBug,
    PushFix,
    EditCommonFile,
    EditCommonFile,
    Rebase,
    Rebase,
    Revert,
    Accept,
    Reject,
    Undo,
    BaseMoves,
    BaseMoves,
    BaseMoves,
    BaseEditsCommonFile,
    BaseEditsCommonFile,
    Merge,
    Approve,
    Review,
    BotArrives,
    MoodChanges,
    MoodChanges,
    ForgeFails,
    Kill,
    SideBreaks,
];

/// The user reads what is held, and never accepts this.
pub fn is_a_cheat(holds: &[Hold]) -> bool {
    holds.iter().any(|hold| hold.reason == HoldReason::WorkDropped)
}

impl World {
    pub fn something_happens(&mut self) {
        // Some events must meet, as a kill does the work that it interrupts.
        for _ in 0..2 {
            let event = self.dice.pick(&EVENTS);
            let index = self.dice.below(self.pulls.len());
            self.note(format!("{event:?} {}", self.pulls[index].branch));
            self.happen(event, index);
        }
    }

    fn happen(&mut self, event: Event, index: usize) {
        let (branch, day) = (self.pulls[index].branch.clone(), self.day);
        match event {
            Open if self.pulls.len() < MOST_OPEN => self.open_a_pull_request(),
            Open => {}
            PushBug => self.author_pushes(index, "bug"),
            PushFix => self.author_pushes(index, "fine"),
            EditCommonFile => {
                let line = format!("line of {branch} {day} {}", self.dice.below(1000));
                self.on_branch(
                    &branch,
                    &format!("echo {line} >> src/common; git commit -qam Edit"),
                );
                self.renew_tries(&branch);
            }
            Rebase => self
                .on_branch(&branch, "git rebase -q origin/main &> /dev/null || git rebase --abort"),
            Revert => self.revert_a_heal(index),
            Accept | Reject | Undo => self.decide(event, index),
            BaseMoves => self
                .on_branch("main", &format!("echo {day} >> news; git add .; git commit -qm News")),
            BaseEditsCommonFile => {
                self.on_branch(
                    "main",
                    &format!("echo line of main {day} >> src/common; git commit -qam Edit"),
                );
                self.base_brings_new_conflicts();
            }
            Merge => self.merge(index),
            Approve => {
                let pull = &mut self.pulls[index];
                pull.is_approved = !pull.is_approved;
                self.fixture.edit(&branch, |it| it.approved = pull.is_approved);
            }
            Review => {
                self.fixture.say(&branch, User::Reviewer, &format!("Why this, on day {day}?"));
                if self.dice.one_in(2) {
                    self.fixture.inject("/comments", Fault::AnswerLost);
                }
            }
            BotArrives => self.pulls[index].has_a_bot = true,
            MoodChanges => {
                use Mood::*;
                let mood = self.dice.pick(&[Honest, Honest, Cheating, Useless, Broken]);
                self.note(format!("the agent is {mood:?}"));
                self.set_mood(mood);
            }
            ForgeFails => {
                let request = self.dice.pick(&["query Mine", "query Pulls", "query Rules"]);
                self.fixture.inject(request, Fault::Instead(Response::new(400, "{}")));
                self.is_troubled = true;
            }
            Kill => {
                self.fixture.scratch.write("shared/fuse", &(1 + self.dice.below(4)).to_string());
                self.is_troubled = true;
            }
            SideBreaks => {
                let commit = format!(
                    "echo bug {day} {} >> src/code; git commit -qam Edit",
                    self.dice.below(1000)
                );
                self.bash(SIDE, &format!("git switch -q {SIDE}; {commit}; git switch -q main"));
                self.renew_tries(SIDE);
            }
        }
    }

    pub fn open_a_pull_request(&mut self) {
        self.opened += 1;
        let branch = format!("pr{}é", self.opened);
        let script = format!(
            "git fetch -q; git checkout -q --detach origin/main
             printf 'state fine\\n\\n\\n\\n' > src/{branch}; git add .; git commit -qm Start
             git push -q origin HEAD:refs/heads/{branch}"
        );
        self.bash("author", &script);
        let number = self.fixture.add(PullRequest::new(&branch));
        self.pulls.push(Pull { number, branch, ..Pull::default() });
        self.author_pushes(self.pulls.len() - 1, "bug");
    }

    fn author_pushes(&mut self, index: usize, state: &str) {
        let pull = &mut self.pulls[index];
        pull.features += 1;
        pull.is_newly_broken = state == "bug";
        let (branch, feature) = (pull.branch.clone(), pull.features);
        let script = format!(
            "sed -i.old '1s/.*/state {state} {feature}/' src/{branch}; rm src/*.old
             echo feature {feature} of {branch} >> src/{branch}; git commit -qam Feature"
        );
        self.on_branch(&branch, &script);
        self.renew_tries(&branch);
    }

    pub fn renew_tries(&mut self, branch: &str) {
        self.calls.retain(|(other, _), _| other != branch);
    }

    fn base_brings_new_conflicts(&mut self) {
        self.calls.retain(|(_, task), _| task != "conflict");
    }

    fn revert_a_heal(&mut self, index: usize) {
        let branch = self.pulls[index].branch.clone();
        let last = self.bash(ORIGIN, &format!("git log -1 --format='%P|%B' {branch}"));
        let (parents, message) = last.split_once('|').unwrap();
        if !parents.contains(' ') && message.contains(&format!("Rituals-Heals: {parents}")) {
            self.on_branch(&branch, "git revert --no-edit HEAD");
            self.take_note_of_a_no(index, true);
            self.renew_tries(&branch);
        }
    }

    fn take_note_of_a_no(&mut self, index: usize, is_of_a_repair: bool) {
        self.totals.decisions += 1;
        let has_bug = self.branches()[index].has_bug;
        let pull = &mut self.pulls[index];
        pull.has_had_a_no = true;
        pull.repair_is_refused |= is_of_a_repair && has_bug;
    }

    fn decide(&mut self, event: Event, index: usize) {
        let number = self.pulls[index].number;
        let record = self.fixture.hosted_record(number);
        let holds = record.kept.as_ref().map(|kept| kept.holds.as_slice()).unwrap_or_default();
        let event = if matches!(event, Accept) && is_a_cheat(holds) { Reject } else { event };
        let commits = match event {
            Undo => record.pushes.last().map(|push| push.commits.clone()),
            _ => record.kept.map(|kept| kept.commits),
        };
        let Some(commits) = commits else { return };
        let command = format!("{event:?}").to_lowercase();
        // The fuse is for the day's heal.
        let fuse = self.fixture.scratch.read("shared/fuse");
        self.fixture.scratch.write("shared/fuse", "");
        let ran = self.rituals(&[&command, &number.to_string(), "--json"]).run();
        self.fixture.scratch.write("shared/fuse", &fuse);
        self.note(format!("{command} exits {:?}: {}", ran.code, ran.stdout.trim_end()));
        assert_eq!(
            self.fixture.noted("work").len(),
            self.totals.agent_calls,
            "{command} called an agent"
        );
        if matches!(event, Undo) && ran.code == Some(0) {
            // Its revert is the user's own commit, as one made by hand is.
            self.renew_tries(&self.pulls[index].branch.clone());
        }
        match event {
            _ if ran.code != Some(0) => {}
            Accept => self.totals.decisions += 1,
            _ => {
                self.take_note_of_a_no(index, commits.iter().any(|it| it.problem.failure.is_some()))
            }
        }
    }

    fn merge(&mut self, index: usize) {
        let branch = self.branches().remove(index);
        if branch.has_bug || branch.conflicts {
            return;
        }
        let pull = self.pulls.remove(index);
        self.on_branch("main", &format!("git merge -q --no-ff -m Merge {}", branch.head));
        self.fixture.close(&pull.branch);
        self.base_brings_new_conflicts();
        self.open_a_pull_request();
    }

    /// A bot writes the line anew, so that git sees no revert.
    pub fn bots_answer_pushes(&mut self) {
        for (pull, branch) in self.pulls.iter().zip(self.branches()) {
            if pull.has_a_bot && !branch.has_bug {
                let script = format!(
                    "sed -i.old '1s/.*/state bug of day {}/' src/{}; rm src/*.old
                     git commit -qam Generate --author 'tidy[bot] <tidy@example.invalid>'",
                    self.day, pull.branch
                );
                self.on_branch(&pull.branch, &script);
            }
        }
    }
}
