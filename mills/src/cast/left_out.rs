//! Tells an agent of what it wrote that git did not store. It saw its work pass with those files,
//! and could not otherwise tell why the gate disagrees.

use pacts::{
    coding::{CodingCall, Reply},
    prompt::{Evidence, Prompt},
};

use super::{locked, running::RunningCast};

const NOTICE: &str = "Your work is checked on a fresh checkout of what git stores. Your last attempt \
    wrote the paths listed below, and they were dropped: git ignores them, or they are empty folders, \
    installed packages or parts of another repository, or their git filter cannot be applied here. \
    If your change needs one, make the change in files that git tracks.";

impl RunningCast {
    pub(super) fn note_left_out_files(&self, coding: &CodingCall, reply: &Reply) {
        let Some(key) = &coding.conversation else { return };
        let left_out = &mut locked(&self.state).carried.left_out;
        if reply.left_out.is_empty() {
            left_out.remove(key);
        } else {
            left_out.insert(key.clone(), reply.left_out.clone());
        }
    }

    /// The call's prompt, with what was left out of the last call in its conversation.
    pub(super) fn with_left_out_files(&self, coding: &CodingCall) -> Prompt {
        let mut prompt = coding.prompt.clone();
        let state = locked(&self.state);
        if let Some(key) = &coding.conversation
            && let Some(paths) = state.carried.left_out.get(key)
        {
            prompt.text = format!("{}\n\n{NOTICE}", prompt.text);
            prompt.evidence.push(Evidence::text("Paths that were dropped", paths.join("\n")));
        }
        prompt
    }
}
