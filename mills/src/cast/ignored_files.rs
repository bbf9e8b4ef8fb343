//! Tells the user of ignored files in their checkout that an agent has removed or overwritten.

use pacts::{checkout::LostFiles, text::shell_word};

use super::{CastEngine, Ports};

/// The most files that a notice names.
const NAMED_FILES: usize = 20;

impl CastEngine {
    /// A failure is only told, since the call has been paid for.
    pub(super) fn report_lost_ignored_files(&self) {
        let Ports { services, view, .. } = self.ports();
        match services.checkout().lost_ignored() {
            Ok(losses) => losses.iter().flat_map(describe).for_each(|line| view.notice(&line)),
            Err(failure) => view.notice(&failure.message),
        }
    }
}

fn describe(LostFiles { kept, folder, gone }: &LostFiles) -> Vec<String> {
    let mut lines = Vec::new();
    if !kept.is_empty() {
        lines.push(format!(
            "ignored files were removed or overwritten during an agent call: {}; to get your \
             versions, run this in the checkout's root: cp -Rp {}/. .",
            first_few(kept),
            shell_word(&folder.to_string_lossy())
        ));
    }
    if !gone.is_empty() {
        lines.push(format!(
            "ignored files were removed during an agent call, and were too large to keep: {}",
            first_few(gone)
        ));
    }
    lines
}

fn first_few(paths: &[String]) -> String {
    let named = paths[..paths.len().min(NAMED_FILES)].join(", ");
    match paths.len().saturating_sub(NAMED_FILES) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
