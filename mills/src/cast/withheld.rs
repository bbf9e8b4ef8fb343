//! Says what the sandbox has withheld. A command that misses a variable seldom names it.

use std::sync::atomic::Ordering;

use pacts::process::Withheld;

use super::CastEngine;

impl CastEngine {
    /// For a confined command that has failed. The list is the same for all, so it is shown once.
    pub(super) fn mention_withheld(&self, processes: &dyn pacts::process::Processes) {
        if self.0.has_mentioned_withheld.swap(true, Ordering::Relaxed) {
            return;
        }
        if let Some(text) = describe(&processes.withheld()) {
            self.ports().view.notice(&text);
        }
    }
}

fn describe(Withheld { variables, files, config }: &Withheld) -> Option<String> {
    let mut parts = Vec::new();
    let mut keys = Vec::new();
    if !variables.is_empty() {
        parts.push(variables.join(", "));
        keys.push("`variables`");
    }
    if !files.is_empty() {
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        parts.push(format!("a part of {}", files.join(", ")));
        keys.push("`read`");
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!(
        "the sandbox withholds {}; if the failed command needs one, add it to {} under [sandbox] in \
         {config}",
        parts.join(", and "),
        keys.join(" or ")
    ))
}
