//! The replies that a test has scripted, and the calls that took them.

use std::{
    any::{Any, type_name},
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pacts::{
    failure::{Failure, Result},
    text::headline,
};

use super::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Party {
    Shell,
    Agent,
    Operator,
    Child,
    Forge,
    Git,
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The calls that one reply is for.
pub(super) struct Cue {
    pub party: Party,
    pub pattern: String,
    pub always: bool,
}

struct ScriptedReply {
    cue: Cue,
    reply: Result<Arc<dyn Any + Send + Sync>>,
    used: bool,
}

impl ScriptedReply {
    fn fits(&self, party: Party, call: &str) -> bool {
        self.cue.party == party
            && (self.cue.always || !self.used)
            && matches(&self.cue.pattern, call)
    }
}

#[derive(Default)]
pub(super) struct Script {
    replies: Mutex<Vec<ScriptedReply>>,
    /// The test's mistakes. They are kept here too, since a ritual may recover from any failure.
    faults: Mutex<Vec<String>>,
    calls: Mutex<Run>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Script {
    pub fn add(&self, cue: Cue, reply: Result<impl Any + Send + Sync>) {
        let reply = reply.map(|reply| Arc::new(reply) as _);
        locked(&self.replies).push(ScriptedReply { cue, reply, used: false });
    }

    pub fn has_reply(&self, party: Party, call: &str) -> bool {
        locked(&self.replies).iter().any(|reply| reply.fits(party, call))
    }

    /// The first reply that fits the call and is not used up.
    pub fn take<T: Any + Clone>(&self, party: Party, call: &str) -> Result<T> {
        let mut replies = locked(&self.replies);
        let Some(scripted) = replies.iter_mut().find(|reply| reply.fits(party, call)) else {
            return Err(self.fault(format!(
                "no reply is scripted for this {party} call: {}",
                headline(call, 200)
            )));
        };
        scripted.used = true;
        scripted.reply.clone()?.downcast_ref().cloned().ok_or_else(|| {
            self.fault(format!(
                "the reply to {party} `{}` must be a `{}`",
                scripted.cue.pattern,
                type_name::<T>()
            ))
        })
    }

    pub fn fault(&self, what: String) -> Failure {
        locked(&self.faults).push(what.clone());
        Failure::failed(what)
    }

    pub fn calls(&self) -> MutexGuard<'_, Run> {
        locked(&self.calls)
    }

    pub fn faults(&self) -> Vec<String> {
        let mut faults = locked(&self.faults).clone();
        let unused = |ScriptedReply { cue, .. }: &ScriptedReply| {
            format!("the reply to {} `{}` was never used", cue.party, cue.pattern)
        };
        faults.extend(locked(&self.replies).iter().filter(|scripted| !scripted.used).map(unused));
        faults
    }
}

/// `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inner = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text_and_nothing_else_is_special() {
        for pattern in
            ["cargo test [a]", "*", "cargo*", "*[a]", "*test*", "c*go*t *", "cargo test [a]*"]
        {
            assert!(matches(pattern, "cargo test [a]"), "{pattern}");
        }
        for pattern in ["cargo", "test*", "*test", "*test*cargo*", "cargo test*test [a]"] {
            assert!(!matches(pattern, "cargo test [a]"), "{pattern}");
        }
    }
}
