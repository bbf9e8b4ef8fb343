//! The only text that a forge is ever sent.

use super::{
    defuse::{defuse, defuse_line},
    marker::Marker,
};
use crate::{
    secret::Secrets,
    text::{headline, printable},
};

/// Fixed format: it is on posts that releases have made, and is taken off when those are read.
pub(super) const SIGNATURE: &str = "<sub>Written by an agent, through Rituals.</sub>";
/// Fixed format: a post is compared with the one on the forge, to tell whether it needs an edit.
const CUT: &str = "\n\n(The rest was too long to post.)";
const TITLE_WIDTH: usize = 200;

/// Markdown with no credential, command, mention, marker, image or HTML in it.
///
/// It cannot be deserialised, so there is no way round [`Post::new`]. Keep the draft in a payload,
/// and make the post in the step that shows or sends it.
#[derive(Clone, Debug, PartialEq)]
pub struct Post(String);

impl Post {
    /// In bytes. GitHub, the strictest, takes 65,536 characters with the signature and markers.
    pub const LIMIT: usize = 60_000;

    pub fn new(text: &str, secrets: &dyn Secrets) -> Self {
        Self::without_secrets(&secrets.hide(&printable(text)))
    }

    fn without_secrets(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim();
        let mut end = text.floor_char_boundary(Self::LIMIT);
        loop {
            let safe = defuse(&text[..end]);
            if safe.len() <= Self::LIMIT {
                return Self(if end < text.len() { safe + CUT } else { safe });
            }
            end = text.floor_char_boundary(end * 9 / 10);
        }
    }

    /// One after another, as paragraphs.
    pub fn join<'a>(posts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::without_secrets(&posts.into_iter().map(Self::text).collect::<Vec<_>>().join("\n\n"))
    }

    /// The text, as it is shown to the user.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// As the title of an issue or a pull request: its first line.
    pub fn title(&self) -> String {
        headline(&defuse_line(self.0.lines().next().unwrap_or_default()), TITLE_WIDTH)
    }

    /// As it is sent: signed as an agent's, and marked.
    pub fn body(&self, markers: &[Marker]) -> String {
        let markers: String = markers.iter().map(|marker| format!("\n{marker}")).collect();
        format!("{}\n\n{SIGNATURE}\n{markers}", self.0).trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    struct Hunter;

    impl Secrets for Hunter {
        fn spans(&self, text: &[u8]) -> Vec<Range<usize>> {
            let text = str::from_utf8(text).unwrap();
            text.match_indices("hunter2").map(|(at, word)| at..at + word.len()).collect()
        }

        fn know(&self, _secret: &str) {}
    }

    fn post(text: &str) -> Post {
        Post::new(text, &Hunter)
    }

    #[test]
    fn a_post_is_signed_and_holds_no_secret_and_only_its_own_markers() {
        let body = post("\u{feff}hunt\x1b[0mer2\r\n<!-- rituals:item -->").body(&[Marker::Guide]);
        assert_eq!(
            body,
            format!("[secret]\n<\u{200b}!-- rituals:item -->\n\n{SIGNATURE}\n\n{}", Marker::Guide)
        );
        assert_eq!(Marker::all_in(&body), [Marker::Guide]);
    }

    #[test]
    fn a_long_post_is_cut_outside_its_code_and_says_so() {
        for filler in ["修", "@a ", "```\n@a\n"] {
            let post = post(&filler.repeat(Post::LIMIT));
            assert!(post.text().ends_with(CUT) && post.body(&[Marker::Item]).len() < 65_536);
            assert_eq!(post.text().matches("```").count() % 2, 0);
        }
    }

    #[test]
    fn a_title_is_one_short_line_in_which_backticks_shelter_nothing() {
        assert_eq!(post("Tell `@all`\nmore").title(), "Tell `@\u{200b}all`");
        assert_eq!(post(&"a".repeat(999)).title().chars().count(), TITLE_WIDTH);
    }
}
