//! The project's notes for agents. They are read from the base, since a branch's copy is untrusted.

use pacts::{failure::Result, pool::Checkout};

use super::running::RunningCast;
use crate::specs;

const FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];

impl RunningCast {
    /// `system`, and after it the conventions.
    pub(super) async fn with_conventions(
        &self,
        system: Option<&str>,
        pooled: Option<&Checkout>,
    ) -> Result<Option<String>> {
        let texts = match pooled {
            Some(checkout) => self.services.scm().await?.files(&checkout.base_head, &FILES).await?,
            None => FILES.map(|name| self.services.checkout().read(name)).into(),
        };
        let mut parts: Vec<_> = system.map(str::to_owned).into_iter().collect();
        for (index, (name, text)) in FILES.iter().zip(&texts).enumerate() {
            let Some(content) = text else { continue };
            // One of the files is often a link to another.
            if texts[..index].contains(text) {
                continue;
            }
            let text = content.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            let text = &text[..text.floor_char_boundary(specs::CONVENTIONS_BYTES)];
            parts.push(format!("The project's conventions, from its {name}:\n\n{}", text.trim()));
        }
        if parts.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.hide(&parts.join("\n\n"))))
    }
}
