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
pub(super) struct CallPattern {
    pub party: Party,
    pub pattern: String,
    pub always: bool,
}

struct ScriptedReply {
    calls: CallPattern,
    reply: Result<Arc<dyn Any + Send + Sync>>,
    used: bool,
}

impl ScriptedReply {
    fn fits(&self, party: Party, call: &str) -> bool {
        self.calls.party == party
            && (self.calls.always || !self.used)
            && matches(&self.calls.pattern, call)
    }
}

#[derive(Default)]
pub(super) struct Script {
    replies: Mutex<Vec<ScriptedReply>>,
    /// What is wrong with the script. A call also fails with it, but a ritual may recover from that.
    mistakes: Mutex<Vec<String>>,
    calls: Mutex<Run>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Script {
    pub fn add(&self, calls: CallPattern, reply: Result<impl Any + Send + Sync>) {
        let reply = reply.map(|reply| Arc::new(reply) as _);
        locked(&self.replies).push(ScriptedReply { calls, reply, used: false });
    }

    pub fn has_reply(&self, party: Party, call: &str) -> bool {
        locked(&self.replies).iter().any(|reply| reply.fits(party, call))
    }

    /// The first reply that fits the call and is not used up.
    pub fn take<T: Any + Clone>(&self, party: Party, call: &str) -> Result<T> {
        let mut replies = locked(&self.replies);
        let Some(scripted) = replies.iter_mut().find(|reply| reply.fits(party, call)) else {
            return Err(self.mistake(format!(
                "no reply is scripted for this {party} call: {}",
                headline(call, 200)
            )));
        };
        scripted.used = true;
        scripted.reply.clone()?.downcast_ref().cloned().ok_or_else(|| {
            self.mistake(format!(
                "the reply to {party} `{}` must be a `{}`",
                scripted.calls.pattern,
                type_name::<T>()
            ))
        })
    }

    pub fn mistake(&self, what: String) -> Failure {
        locked(&self.mistakes).push(what.clone());
        Failure::failed(what)
    }

    pub fn calls(&self) -> MutexGuard<'_, Run> {
        locked(&self.calls)
    }

    pub fn mistakes(&self) -> Vec<String> {
        let mut mistakes = locked(&self.mistakes).clone();
        let unused = |ScriptedReply { calls, .. }: &ScriptedReply| {
            format!("the reply to {} `{}` was never used", calls.party, calls.pattern)
        };
        mistakes.extend(locked(&self.replies).iter().filter(|scripted| !scripted.used).map(unused));
        mistakes
    }
}

/// `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(mut rest) = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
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
