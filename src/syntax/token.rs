//! C's preprocessing tokens. Sizes, hashes and the tree are all defined on these.

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    Punctuation,
    /// A whole `#` line.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        self.start..self.start + self.text.len()
    }
}

const OPERATORS: [&str; 23] = [
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=", "##",
];

/// The tokens of `source`, without its comments.
pub(crate) fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    let mut starts_line = true;
    std::iter::from_fn(move || {
        loop {
            let rest = &source.as_bytes()[at..];
            let skipped = match rest {
                [] => return None,
                [byte, ..] if byte.is_ascii_whitespace() || *byte == 0x0b => 1,
                [b'\\', b'\n', ..] => 2,
                [b'/', b'/', ..] => line_length(rest),
                [b'/', b'*', ..] => source[at + 2..].find("*/").map_or(rest.len(), |end| end + 4),
                _ => break,
            };
            starts_line |= rest[0] == b'\n';
            at += skipped;
        }
        let (kind, length) = scan(&source[at..], std::mem::take(&mut starts_line));
        let token = Token { kind, text: source[at..at + length].trim_ascii_end(), start: at };
        at += length;
        Some(token)
    })
}

/// The tokens of a directive, after its `#`.
pub(crate) fn directive_tokens(directive: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(&directive[1..]).map(|token| Token { start: token.start + 1, ..token })
}

fn scan(text: &str, starts_line: bool) -> (TokenKind, usize) {
    let bytes = text.as_bytes();
    match bytes {
        [b'#', ..] if starts_line => (TokenKind::Directive, line_length(bytes)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let continues = |pair: &[u8]| {
                is_word_byte(pair[1]) || pair[1] == b'.' || (b"eEpP".contains(&pair[0]) && b"+-".contains(&pair[1]))
            };
            (TokenKind::Number, 1 + bytes.windows(2).take_while(|pair| continues(pair)).count())
        }
        [first, ..] if is_word_byte(*first) => {
            (TokenKind::Word, bytes.iter().take_while(|&&byte| is_word_byte(byte)).count())
        }
        [b'"' | b'\'', ..] => {
            quoted_length(bytes).map_or((TokenKind::Punctuation, 1), |length| (TokenKind::Quoted, length))
        }
        [b'(' | b')' | b',' | b';' | b'[' | b']' | b'{' | b'}', ..] => (TokenKind::Punctuation, 1),
        _ => (
            TokenKind::Punctuation,
            OPERATORS.iter().find(|operator| text.starts_with(**operator)).map_or(1, |o| o.len()),
        ),
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

fn line_length(bytes: &[u8]) -> usize {
    bytes.windows(2).position(|pair| pair[1] == b'\n' && pair[0] != b'\\').map_or(bytes.len(), |last| last + 1)
}

fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 2,
            b'\n' => return None,
            byte if byte == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// How many tokens `source` has, counting those inside directives.
pub(crate) fn count(source: &str) -> usize {
    let weight = |token: Token| match token.kind {
        TokenKind::Directive => 1 + directive_tokens(token.text).count(),
        _ => 1,
    };
    tokens(source).map(weight).sum()
}

/// The stretches between tokens that hold a comment.
pub(crate) fn comments(source: &str) -> impl Iterator<Item = Span> {
    let mut end = 0;
    let spans = tokens(source).map(|token| token.span()).chain(std::iter::once(source.len()..source.len()));
    spans
        .map(move |span| std::mem::replace(&mut end, span.end)..span.start)
        .filter(|gap| source[gap.clone()].contains('/'))
}

/// The deepest nesting of brackets of any kind, and where it is reached.
pub(crate) fn deepest_nesting(source: &str) -> (usize, usize) {
    let mut depth = 0usize;
    let mut deepest = (0, 0);
    for token in tokens(source) {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > deepest.0 {
            deepest = (depth, token.start);
        }
    }
    deepest
}
