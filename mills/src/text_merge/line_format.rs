//! The byte order mark and line ends of a file, which are set aside while it is merged.

use super::Versions;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy)]
pub struct LineFormat {
    has_byte_order_mark: bool,
    /// Every line ends in CRLF. Where line ends are mixed, each stays a part of its line.
    is_crlf: bool,
    has_final_newline: bool,
}

impl LineFormat {
    pub fn of(text: &str) -> Self {
        let line_ends = text.matches('\n').count();
        Self {
            has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            is_crlf: line_ends > 0 && text.matches("\r\n").count() == line_ends,
            has_final_newline: text.is_empty() || text.ends_with('\n'),
        }
    }

    pub fn merged(formats: Versions<Self>) -> Self {
        // Two sides cannot change a flag in different ways.
        let merged = |flag: fn(&Self) -> bool| formats.map(flag).changed() == Some(true);
        Self {
            has_byte_order_mark: merged(|format| format.has_byte_order_mark),
            is_crlf: merged(|format| format.is_crlf),
            has_final_newline: merged(|format| format.has_final_newline),
        }
    }

    /// The reverse of [`plain`].
    pub fn apply(self, plain: &str) -> String {
        let mut text = plain.to_owned();
        if !self.has_final_newline && text.ends_with('\n') {
            text.pop();
        }
        if self.is_crlf {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.has_byte_order_mark {
            text.insert(0, BYTE_ORDER_MARK);
        }
        text
    }
}

/// `text` with no byte order mark, and a line feed after each line.
pub fn plain(text: &str) -> String {
    let format = LineFormat::of(text);
    let mut text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).to_owned();
    if format.is_crlf {
        text = text.replace("\r\n", "\n");
    }
    if !format.has_final_newline {
        text.push('\n');
    }
    text
}
