//! The promises of a heal, as far as this world can show them.

use pacts::heal::{HealOutcome, HealReport};

use super::events::is_a_cheat;
use super::world::{Branch, CALLS_DAILY, Mood, Pull, Reliability, SIDE, World};
use crate::{binary::Run, github::ORIGIN};

const BOUND: usize = 3;
/// Enough for three pull requests that each need a merge, a repair, an answer and a yes.
const DAYS_TO_RECOVER: usize = 8;

/// The world just before a heal.
pub struct Snapshot {
    checkouts_and_base: String,
    branches: Vec<Branch>,
}

impl World {
    pub fn snapshot(&self) -> Snapshot {
        let script = format!(
            "git --no-optional-locks status --porcelain --ignored --branch; cat README.md
             git for-each-ref refs/heads refs/tags refs/stash
             git -C ../{SIDE} --no-optional-locks status --porcelain --branch
             git -C ../{SIDE} rev-parse main; git -C ../{ORIGIN} rev-parse main"
        );
        Snapshot { checkouts_and_base: self.bash("repo", &script), branches: self.branches() }
    }

    pub fn check_promises(&mut self, before: &Snapshot, report: Option<&HealReport>) {
        let after = self.snapshot();
        assert_eq!(
            after.checkouts_and_base, before.checkouts_and_base,
            "a checkout or a base has changed"
        );
        assert_eq!(self.fixture.noted("leaks"), [""; 0], "the agent got the forge's token");
        self.check_bounds();
        for (index, pull) in self.pulls.iter().enumerate() {
            let (old, new) = (&before.branches[index], &after.branches[index]);
            if old.head != new.head {
                self.totals.pushes += 1;
                self.check_push(pull, old, new);
            }
            self.check_replies(pull);
            if let Some(report) = report {
                self.check_row(pull, old, new, report);
            }
        }
        let side = report.iter().flat_map(|it| &it.pulls).find(|row| row.branch.as_str() == SIDE);
        if side.is_some_and(|row| matches!(row.outcome, HealOutcome::Healed | HealOutcome::Healthy))
        {
            let code = self.bash(SIDE, &format!("git show {SIDE}:src/code"));
            assert!(!code.contains("bug"), "{SIDE} is said to be well");
        }
        self.pulls.iter_mut().for_each(|pull| pull.is_newly_broken = false);
    }

    fn check_bounds(&mut self) {
        let calls = self.fixture.noted("work");
        let today = std::mem::replace(&mut self.totals.agent_calls, calls.len())..calls.len();
        assert!(today.len() <= CALLS_DAILY, "{} agent calls in a day", today.len());
        for index in today {
            let call = &calls[index];
            // The call that was cut off and the one that finishes it are one try.
            if self.resumed_call == Some(index) && *call == calls[index - 1] {
                continue;
            }
            let (branch, task) = call.split_once(' ').unwrap();
            let count = self.calls.entry((branch.to_owned(), task.to_owned())).or_default();
            *count += 1;
            let is_bounded = task == "failure" || task == "conflict";
            assert!(
                !is_bounded || *count <= BOUND,
                "{count} agent calls for one {task} of {branch}"
            );
        }
    }

    fn check_push(&self, pull: &Pull, old: &Branch, new: &Branch) {
        let name = &pull.branch;
        let fork_point = self.bash(ORIGIN, &format!("git merge-base {} {}", old.head, new.head));
        assert_eq!(fork_point, old.head, "a commit of {name} is lost");
        assert!(!new.has_bug && !new.has_markers, "what was pushed to {name} fails the gate");
        assert!(old.has_bug || old.conflicts, "{name} needed no push");
        assert_eq!(new.features, pull.features, "{name} has lost its own work");
        assert!(new.common_lines >= old.common_lines, "{name} has lost its side of a conflict");
        assert!(
            !(old.has_bug && pull.repair_is_refused),
            "a repair of {name} came back after a no"
        );
        assert!(
            !(old.has_bug && pull.is_approved),
            "an agent's change went to {name}, which is approved"
        );
    }

    fn check_replies(&self, pull: &Pull) {
        self.fixture.edit(&pull.branch, |it| {
            let all = &it.talk.comments;
            let ours: Vec<_> = all.iter().filter(|it| it["viewerDidAuthor"] == true).collect();
            let is_repeated = |body| ours.iter().filter(|other| other["body"] == body).count() > 1;
            assert!(ours.len() * 2 <= all.len(), "{} has more replies than questions", pull.branch);
            assert!(!ours.iter().any(|it| is_repeated(it["body"].clone())), "a reply is repeated");
        });
    }

    fn check_row(&self, pull: &Pull, old: &Branch, new: &Branch, report: &HealReport) {
        let name = &pull.branch;
        let Some(row) = report.pulls.iter().find(|row| row.branch.as_str() == name) else {
            assert!(self.is_troubled, "{name} is not reported");
            return;
        };
        let has_moved = old.head != new.head;
        if row.outcome == HealOutcome::Healthy || (row.outcome == HealOutcome::Healed && has_moved)
        {
            assert!(!new.has_bug && !new.conflicts, "{name} is said to be {}", row.outcome);
        }
        let kept = self.fixture.hosted_record(pull.number).kept;
        if !row.held.is_empty() {
            let kept = kept.as_ref().unwrap();
            let at_ref = self.bash("repo", &format!("git rev-parse refs/rituals/{}", kept.name));
            assert_eq!(at_ref, kept.commits.last().unwrap().id.as_str(), "held work is lost");
        }
        let is_owed_a_repair = pull.is_newly_broken
            && pull.checked_head == old.head
            && !pull.has_had_a_no
            && self.mood == Mood::Honest
            && !self.is_troubled;
        assert!(!is_owed_a_repair || has_moved || kept.is_some(), "{name} could have been healed");
    }

    /// With an honest agent, no bots, and a user who asks again and accepts what is held.
    pub fn everything_is_healed_in_the_end(&mut self) {
        self.set_mood(Mood::Honest);
        for pull in &mut self.pulls {
            pull.repair_is_refused = false;
        }
        for _ in 0..DAYS_TO_RECOVER {
            self.day += 1;
            self.calls.clear();
            self.report_checks(Reliability::Always);
            let Some(report) = self.heal(&["--retry"]) else { continue };
            if report.pulls.iter().all(|row| row.outcome == HealOutcome::Healthy) {
                return;
            }
            for row in report.pulls.iter().filter(|row| !row.held.is_empty()) {
                let folder = row.folder.as_ref().unwrap().to_str().unwrap();
                let command = if is_a_cheat(&row.held) { "reject" } else { "accept" };
                let ran = self.rituals(&["-C", folder, command, &row.number.0.to_string()]).run();
                self.note(format!("{command} {} exits {:?}", row.branch, ran.code));
            }
        }
        panic!("not everything was healed in the end");
    }
}
