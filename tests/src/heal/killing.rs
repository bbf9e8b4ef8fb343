//! A cast that is killed just before, and just after, each of its writes to the forge.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::HealFixture;
use crate::{
    binary::{Background, eventually},
    forge::{
        Fixture,
        relay::{Mishap, Relay},
    },
};

/// How the user goes on after a crash.
#[derive(Clone, Copy, Debug)]
pub enum Recovery {
    Resume,
    CastAgain,
}

impl<F: Fixture> HealFixture<F> {
    /// Asserts that no write arrives twice, and that one more cast makes none. Gives their number.
    pub fn killed_at_each_write(&self, words: &str, recovery: Recovery) -> usize {
        let relay = Relay::to(&**self);
        let is_killed = |words: &str, mishap| {
            relay.plan(0, mishap);
            let mut command = self.command(&format!("--unattended {words}"));
            let mut cast = Background::start(command.envs(relay.env()));
            eventually(|| relay.is_hanging() || cast.child.try_wait().unwrap().is_some());
            let is_hanging = relay.is_hanging();
            drop(if is_hanging { cast.signal(Signal::KILL) } else { cast.wait().exits(0) });
            relay.reset();
            is_hanging
        };
        let again = match recovery {
            Recovery::Resume => "--continue",
            Recovery::CastAgain => words,
        };
        let mut next = words;
        while is_killed(next, Mishap::CrashBefore) {
            next = again;
            assert!(is_killed(next, Mishap::CrashAfter), "a write that never arrived was dropped");
            let writes = relay.writes();
            let distinct = writes.iter().map(|it| format!("{} {} {}", it.method, it.path, it.body));
            assert_eq!(distinct.collect::<BTreeSet<_>>().len(), writes.len());
        }
        assert!(!is_killed(words, Mishap::CrashBefore), "a second cast writes");
        relay.writes().len()
    }
}
