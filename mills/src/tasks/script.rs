//! Splits a script into simple commands, near enough to tell what it runs.
//!
//! A shell's parser would refuse many of these scripts, since each task runner adds its own syntax.

use std::mem::take;

#[derive(Debug, Default, PartialEq)]
pub(super) struct SimpleCommand {
    /// Without their quotes.
    pub words: Vec<String>,
    /// It is followed by `&`, so the script does not wait for it.
    pub in_background: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Command(SimpleCommand),
    SubshellStart,
    SubshellEnd,
    LineEnd,
}

pub(super) fn split(script: &str) -> Vec<Piece> {
    let mut splitter = Splitter::default();
    for line in script.replace("\\\n", " ").lines() {
        splitter.read_line(line);
    }
    splitter.pieces
}

#[derive(Default)]
struct Splitter {
    pieces: Vec<Piece>,
    words: Vec<String>,
    word: String,
}

impl Splitter {
    /// A quote ends with its line, so that an apostrophe in a here-document hides nothing below it.
    fn read_line(&mut self, line: &str) {
        let mut characters = line.trim_start().trim_start_matches(['@', '+']).chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '#' if self.word.is_empty() => break,
                '"' | '\'' => self.word.extend(characters.by_ref().take_while(|&c| c != character)),
                '\\' => self.word.extend(characters.next()),
                '&' if self.word.ends_with('>') || characters.peek() == Some(&'>') => {
                    self.word.push(character);
                }
                '&' => self.end_command(characters.next_if_eq(&'&').is_none()),
                ';' | '|' | '`' => self.end_command(false),
                '(' => self.end_command_with(Piece::SubshellStart),
                ')' => self.end_command_with(Piece::SubshellEnd),
                _ if character.is_whitespace() => self.end_word(),
                _ => self.word.push(character),
            }
        }
        self.end_command_with(Piece::LineEnd);
    }

    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.words.push(take(&mut self.word));
        }
    }

    fn end_command(&mut self, in_background: bool) {
        self.end_word();
        if !self.words.is_empty() {
            let words = take(&mut self.words);
            self.pieces.push(Piece::Command(SimpleCommand { words, in_background }));
        }
    }

    fn end_command_with(&mut self, piece: Piece) {
        self.end_command(false);
        self.pieces.push(piece);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(script: &str) -> Vec<String> {
        let shown = split(script).into_iter().filter_map(|piece| match piece {
            Piece::Command(it) if it.in_background => Some(it.words.join(",") + "&"),
            Piece::Command(it) => Some(it.words.join(",")),
            _ => None,
        });
        shown.collect()
    }

    #[test]
    fn operators_divide_commands_unless_they_are_quoted() {
        assert_eq!(commands("@a 'b; c' && d|e # f"), ["a,b; c", "d", "e"]);
        assert_eq!(commands("a \\\n  b 2>&1 & (c)"), ["a,b,2>&1&", "c"]);
        assert_eq!(commands("it's open\nnext"), ["its open", "next"]);
    }
}
