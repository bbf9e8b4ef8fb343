//! The project's notes for agents. A branch's own copy is a stranger's text, so ours is the base's.

use pacts::{failure::Result, pool::Checkout};

use super::live::Live;
use crate::specs;

const FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];

impl Live {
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
        for (place, (name, text)) in FILES.iter().zip(&texts).enumerate() {
            // One is often a link to another.
            let Some(text) = text.as_ref().filter(|_| !texts[..place].contains(text)) else {
                continue;
            };
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            let text = &text[..text.floor_char_boundary(specs::CONVENTIONS_BYTES)];
            parts.push(format!("The project's conventions, from its {name}:\n\n{}", text.trim()));
        }
        Ok((!parts.is_empty()).then(|| self.hide(&parts.join("\n\n"))))
    }
}
