//! What comes along when a kernel is copied from a web page, a chat or a host program.

use crate::syntax::Span;
use crate::syntax::token::{self, Token, TokenKind};

/// White space, with the kinds that editors do not show: no-break and zero-width spaces, a byte order mark from a
/// joined file, and DOS's end-of-file mark.
pub(super) fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{1a}' | '\u{200b}' | '\u{feff}')
}

/// Whether it can be part of a name. The range holds the combining marks of most scripts.
pub(super) fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '\u{b7}' | '\u{300}'..'\u{1000}')
}

/// The first thing in `source` that cannot be OpenCL C.
pub(super) struct Debris {
    pub span: Span,
    pub what: String,
    pub advice: &'static str,
}

pub(super) fn debris(source: &str) -> Option<Debris> {
    wrapper(source).or_else(|| token::tokens(source).find_map(|token| stray(source, token)))
}

/// A kernel that is still the string, or the macro's argument, that a host program holds it in.
fn wrapper(source: &str) -> Option<Debris> {
    let found = |token: Token, what: &str, advice| Some(Debris { span: token.span(), what: what.into(), advice });
    let code = || token::tokens(source).filter(|token| token.kind != TokenKind::Directive);
    if code().all(|token| token.text != "{") {
        let string = code().find(|token| token.kind == TokenKind::Quoted && token.text.contains("kernel "))?;
        let advice = "Save the text that the program passes to OpenCL, without the quotes; `clreduce capture` does so.";
        return found(string, "the kernel is inside a C string", advice);
    }
    let mut start = code();
    let name = start.next()?;
    let open = start.next()?;
    if name.kind != TokenKind::Word || open.text != "(" {
        return None;
    }
    let mut depth = 1;
    let mut inside = start.take_while(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth > 0
    });
    inside.find(|token| matches!(token.text, "kernel" | "__kernel"))?;
    let advice = "Remove it and its closing bracket, or define it with -D.";
    found(name, &format!("the kernel is inside `{}(...)`, which is not a macro here", name.text), advice)
}

fn stray(source: &str, token: Token) -> Option<Debris> {
    if matches!(token.kind, TokenKind::Quoted | TokenKind::Directive) {
        return None;
    }
    let at = |span, what: &str, advice| Some(Debris { span, what: what.into(), advice });
    if token.text == "`" && source[token.start..].starts_with("```") {
        return at(token.start..token.start + 3, "this is a Markdown code fence", "Remove the lines with ```.");
    }
    if token.text == "\"" && source[..token.start].ends_with('R') {
        let advice = "Remove the R\"( before the kernel and the )\" after it.";
        return at(token.start - 1..token.start + 1, "the kernel is inside a C++ raw string", advice);
    }
    let is_stray =
        |c: char| if c.is_ascii() { c.is_control() || matches!(c, '`' | '@' | '\\') } else { !is_in_name(c) };
    let (offset, character) = token.text.char_indices().find(|&(_, character)| is_stray(character))?;
    let span = token.start + offset..token.start + offset + character.len_utf8();
    if character == char::REPLACEMENT_CHARACTER {
        return at(span, "this byte is not UTF-8", "Save the file as UTF-8.");
    }
    let what = format!("stray `{}` (U+{:04X})", character.escape_debug(), u32::from(character));
    at(span, &what, "Remove it, or type the ASCII character that it stands for.")
}
