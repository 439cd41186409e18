//! From a file's characters to its tokens: translation phases 1 to 3.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use super::error::{Result, error};
use super::token::{PpToken, PpTokenKind, Spacing, Symbols};
use crate::source::map::{Origin, Position};
use crate::source::pasted::{is_blank, is_in_name};

/// A file's text with its trigraphs replaced and its continued lines joined.
pub(super) struct Spliced {
    text: String,
    pub start: Position,
    pub written_length: usize,
    /// From each offset in `text` on, what to add to an offset to get its position.
    shifts: Vec<(usize, Position)>,
}

impl Spliced {
    pub fn new(written: &str, start: Position) -> Spliced {
        let mut text = String::with_capacity(written.len());
        let mut shifts = vec![(0, start)];
        let mut done = 0;
        for found in regex::regex!(r"(\\|\?\?/)[ \t]*\n|\?\?[=/'()!<>-]").find_iter(written) {
            text += &written[done..found.start()];
            if !found.as_str().ends_with('\n') {
                let index = "=/'()!<>-".find(&found.as_str()[2..]).unwrap_or_default();
                text += &"#\\^[]|{}~"[index..=index];
            }
            done = found.end();
            shifts.push((text.len(), start + (done - text.len()) as Position));
        }
        Spliced { text: text + &written[done..], start, written_length: written.len(), shifts }
    }
}

pub(super) struct Lexer {
    file: Rc<Spliced>,
    at: usize,
    /// The entry of `shifts` for the last position that was asked for.
    shift: usize,
    /// What has been skipped since the last token.
    gap: Spacing,
    /// Lines of code that a `//` comment took in because it ended in a backslash.
    pub swallowed: Vec<Origin>,
}

impl Lexer {
    pub fn new(file: Rc<Spliced>) -> Lexer {
        Lexer { file, at: 0, shift: 0, gap: Spacing::Line, swallowed: Vec::new() }
    }

    /// Offsets must be asked for in order.
    fn position(&mut self, offset: usize) -> Position {
        while self.file.shifts.get(self.shift + 1).is_some_and(|next| next.0 <= offset) {
            self.shift += 1;
        }
        offset as Position + self.file.shifts[self.shift].1
    }

    /// Moves to the next token, and returns what stands before it.
    fn skip_blanks(&mut self) -> Result<Spacing> {
        loop {
            let rest = &self.file.text[self.at..];
            self.at += match rest.as_bytes() {
                [b' ', ..] => 1,
                [b'\n', ..] => {
                    self.gap = Spacing::Line;
                    1
                }
                [b'/', b'/', ..] => {
                    let length = rest.find('\n').unwrap_or(rest.len());
                    self.note_swallowed_line(self.at + length);
                    length
                }
                [b'/', b'*', ..] => match rest[2..].find("*/") {
                    Some(inside) => inside + 4,
                    None => {
                        let start = self.position(self.at);
                        let origin = Origin::written(start, start + 2);
                        return error(PpToken { origin, ..PpToken::default() }, "this comment never ends");
                    }
                },
                [b'!'..=b'~', ..] => return Ok(self.gap),
                _ => match rest.chars().next() {
                    Some(character) if is_blank(character) => character.len_utf8(),
                    Some(_) => return Ok(self.gap),
                    None => return Ok(Spacing::Line),
                },
            };
            self.gap = self.gap.max(Spacing::Space);
        }
    }

    fn note_swallowed_line(&mut self, comment_end: usize) {
        self.position(self.at);
        let Some(&(offset, shift)) = self.file.shifts.get(self.shift + 1) else { return };
        // A trigraph is three bytes for one, so it shifts by two, as a bare splice does; but it leaves a character.
        let is_trigraph = self.file.text[..offset].ends_with(['#', '^', '[', ']', '|', '{', '}', '~']);
        let line = self.file.text.get(offset..comment_end).unwrap_or_default();
        if !is_trigraph && !line.trim().is_empty() && !line.trim_start().starts_with("//") {
            let start = offset as Position + shift;
            let indent = line.len() - line.trim_start().len();
            self.swallowed.push(Origin::written(start + indent as Position, start + line.len() as Position));
        }
    }

    /// A line that was skipped anyway is no loss.
    pub fn forget_swallowed(&mut self, skipped: Range<Position>) {
        let index = |position| self.swallowed.partition_point(|line| line.start < position);
        self.swallowed.drain(index(skipped.start)..index(skipped.end));
    }

    pub fn is_at_line_end(&mut self) -> Result<bool> {
        Ok(self.skip_blanks()? == Spacing::Line)
    }

    pub fn is_at_open_bracket(&mut self) -> Result<bool> {
        self.skip_blanks()?;
        Ok(self.file.text[self.at..].starts_with('('))
    }

    pub fn next(&mut self, symbols: &mut Symbols) -> Result<PpToken> {
        let gap = self.skip_blanks()?;
        let start = self.at;
        let (kind, length) = scan(&self.file.text[self.at..]);
        if kind == PpTokenKind::End {
            return Ok(PpToken::default());
        }
        self.at = start + length;
        self.gap = Spacing::None;
        let origin = Origin::written(self.position(start), self.position(self.at - 1) + 1);
        let spelling = &self.file.text[start..self.at];
        let symbol =
            symbols.intern(&if kind == PpTokenKind::Name { without_escapes(spelling) } else { spelling.into() });
        Ok(PpToken { kind, symbol, gap, origin, ..PpToken::default() })
    }

    /// Moves to the start of the next line that holds a token.
    pub fn skip_line(&mut self) -> Result<()> {
        while !self.is_at_line_end()? {
            self.skip_token();
        }
        Ok(())
    }

    /// Moves past the `#` of the next directive, if there is one.
    pub fn skip_to_directive(&mut self) -> Result<bool> {
        loop {
            match (self.skip_blanks()?, self.skip_token()) {
                (_, PpTokenKind::End) => return Ok(false),
                (Spacing::Line, PpTokenKind::Hash) => return Ok(true),
                _ => {}
            }
        }
    }

    fn skip_token(&mut self) -> PpTokenKind {
        let (kind, length) = scan(&self.file.text[self.at..]);
        self.at += length;
        self.gap = Spacing::None;
        kind
    }
}

/// The kind and length of the token that `text` starts with.
pub(super) fn scan(text: &str) -> (PpTokenKind, usize) {
    match text.as_bytes() {
        [] => (PpTokenKind::End, 0),
        [b'(', ..] => (PpTokenKind::Open, 1),
        [b')', ..] => (PpTokenKind::Close, 1),
        [b',', ..] => (PpTokenKind::Comma, 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (PpTokenKind::Number, number_length(text)),
        [b'"' | b'\'', ..] => quoted(text, 0),
        [b'L', b'"' | b'\'', ..] => quoted(text, 1),
        [b'%', b':', b'%', b':', ..] => (PpTokenKind::HashHash, 4),
        [b'#', b'#', ..] => (PpTokenKind::HashHash, 2),
        [b'%', b':', ..] => (PpTokenKind::Hash, 2),
        [b'#', ..] => (PpTokenKind::Hash, 1),
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => (PpTokenKind::Other, 3),
        [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..]
        | [b'-' | b':' | b'%', b'>', ..]
        | [b'<', b':' | b'%', ..] => (PpTokenKind::Other, 2),
        [first @ (b'+' | b'-' | b'<' | b'>' | b'&' | b'|'), second, ..] if first == second => (PpTokenKind::Other, 2),
        _ => match name_length(text) {
            0 => (PpTokenKind::Other, text.chars().next().map_or(0, char::len_utf8)),
            length => (PpTokenKind::Name, length),
        },
    }
}

fn name_length(text: &str) -> usize {
    let mut at = 0;
    loop {
        at += match text.as_bytes().get(at) {
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$') => 1,
            Some(b'\\' | 0x80..) => match name_character(&text[at..]) {
                Some((_, length)) => length,
                None => return at,
            },
            _ => return at,
        };
    }
}

/// A character of a name, perhaps written as `\u00f6`, and its length as written.
fn name_character(text: &str) -> Option<(char, usize)> {
    let length = match text.as_bytes() {
        [b'\\', b'u', ..] => 6,
        [b'\\', b'U', ..] => 10,
        _ => return text.chars().next().filter(|&c| is_in_name(c)).map(|c| (c, c.len_utf8())),
    };
    let character = char::from_u32(u32::from_str_radix(text.get(2..length)?, 16).ok()?)?;
    (!character.is_ascii() && is_in_name(character)).then_some((character, length))
}

fn without_escapes(mut name: &str) -> Cow<'_, str> {
    if !name.bytes().any(|byte| byte == b'\\') {
        return name.into();
    }
    let characters = std::iter::from_fn(|| {
        let (character, length) = name_character(name)?;
        name = &name[length..];
        Some(character)
    });
    characters.collect()
}

fn number_length(text: &str) -> usize {
    let mut at = 1;
    loop {
        at += name_length(&text[at..]);
        match text.as_bytes()[at - 1..] {
            [_, b'.', ..] | [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => at += 1,
            _ => return at,
        }
    }
}

/// A quote that is not closed takes the rest of its line, as in clang: it is common in `#error` and in `#if 0`.
fn quoted(text: &str, prefix: usize) -> (PpTokenKind, usize) {
    let bytes = text.as_bytes();
    let mut at = prefix + 1;
    loop {
        match bytes[at..] {
            [] | [b'\n', ..] => return (PpTokenKind::Other, at),
            [b'\\', next, ..] if next != b'\n' => at += 2,
            [b'"', ..] if bytes[prefix] == b'"' => return (PpTokenKind::String, at + 1),
            [b'\'', ..] if bytes[prefix] == b'\'' => return (PpTokenKind::Character, at + 1),
            _ => at += 1,
        }
    }
}
