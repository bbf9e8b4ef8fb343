//! `accept`, `reject` and `undo`, killed at a point of their progress.

use regex::Regex;

use super::{Heal, Orphan, points::DELICATE};
use crate::{
    binary::Run,
    github::ORIGIN,
    heal::{HealFixture, Recovery},
    programs::running_in,
};

/// Beside every delicate tick, one in so many of the others is killed at.
const ONE_TICK_IN: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Accept,
    /// The branch has moved since its work was held.
    AcceptOnNewHead,
    Reject,
    UndoRepair,
    UndoMerge,
}

impl Choice {
    /// Panics unless the command, killed and then resumed or run again, ends as it does unkilled.
    pub fn survives_kills(self) {
        let mut reference = self.prepare();
        reference.run(self.words(), None, Orphan::GoesOn).unwrap().exits(0);
        let ticks = reference.noted("ticks");
        self.check_effect(&reference);
        let expected = outcome(&reference);

        for (tick, name) in (1..).zip(&ticks) {
            let is_delicate = DELICATE.iter().any(|kind| name.contains(kind));
            if !is_delicate && tick % ONE_TICK_IN != 1 {
                continue;
            }
            let orphan = [Orphan::GoesOn, Orphan::Hangs][tick % 2];
            for recovery in [Recovery::Resume, Recovery::CastAgain] {
                let place = format!("{self:?} at tick {tick}, {name}, {orphan:?}, {recovery:?}");
                println!("killing {place}");
                let mut heal = self.prepare();
                assert!(heal.run(self.words(), Some(tick), orphan).is_none(), "{place}");
                let words = match recovery {
                    Recovery::Resume => "cast --continue",
                    Recovery::CastAgain => self.words(),
                };
                let ran = heal.run(words, None, orphan).unwrap();
                assert_eq!(ran.code, Some(0), "{place}\n{}{}", ran.stdout, ran.stderr);
                assert_eq!(running_in(heal.fixture.scratch), [""; 0], "{place}");
                assert_eq!(outcome(&heal), expected, "{place}\n{}", ran.stdout);
            }
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::Accept | Self::AcceptOnNewHead => "accept 1",
            Self::Reject => "reject 1 --hint Tables.",
            Self::UndoRepair | Self::UndoMerge => "undo 1",
        }
    }

    /// A pull request of the branch `topic`, whose heal is held or pushed.
    fn prepare(self) -> Heal {
        let fixture = HealFixture::github();
        if self == Self::UndoMerge {
            fixture.conflicting("topic");
        } else {
            fixture.red("topic");
        }
        if matches!(self, Self::UndoRepair | Self::UndoMerge) {
            fixture.cast("heal.pr 1").ends("healed");
        } else {
            fixture.cast("heal.pr 1 --ask").ends("waiting");
        }
        if self == Self::AcceptOnNewHead {
            fixture.advance("topic", &[("src/later", "fine\n")]);
        }
        Heal::counting_ticks(fixture)
    }

    fn check_effect(self, heal: &Heal) {
        let file = |path| heal.fixture.file("topic", path);
        match self {
            Self::Accept | Self::AcceptOnNewHead => assert_eq!(file("src/code"), "fix"),
            Self::Reject | Self::UndoRepair => assert_eq!(file("src/code"), "bug"),
            Self::UndoMerge => assert_eq!(file("src/topic"), "ours"),
        }
    }
}

/// The branch, the refs, the record, and what the next heal would do, without any commit's hash.
/// A killed cast can still be resumed, so its refs under `in-flight/` rightly stay.
fn outcome(heal: &Heal) -> String {
    let fixture = &heal.fixture;
    let mut outcome = fixture.bash(&format!(
        r#"git for-each-ref --format='%(refname) %(tree)' refs/rituals | sed /in-flight/d
        find .git -name '*.lock'
        cd ../{ORIGIN}; find . -name '*.lock'; cat logs/refs/heads/topic 2> /dev/null | wc -l
        git log --topo-order --format='%T %s' topic"#
    ));
    let record = fixture.record(1);
    let rejections: Vec<_> = record.rejections.iter().map(|rejection| rejection.how).collect();
    outcome += &format!(
        "\nkept: {}, pushes: {}, rejections: {rejections:?}, {:?}, inbox: {:?}, agent calls: {}",
        record.kept.is_some(),
        record.pushes.len(),
        record.hint,
        record.inbox.map(|entry| entry.kind),
        heal.noted("agents").len(),
    );
    let plan = fixture.command("heal.mine --plan-only").env("CRASH_AT", "0").run().result();
    outcome += &format!("\nnext: {}", plan["pulls"][0]["outcome"]);
    Regex::new(r"\b[0-9a-f]{8}\b").unwrap().replace_all(&outcome, "ID").into_owned()
}
