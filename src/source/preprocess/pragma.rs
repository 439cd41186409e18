//! Pragmas. A few are the preprocessor's own; the rest stay in the text, for the compiler.

use std::rc::Rc;

use super::error::{Result, error};
use super::lexer::{Lexer, Spliced};
use super::state::Preprocessor;
use super::token::{PpToken, PpTokenKind, Spacing};
use crate::source::map::Origin;

impl Preprocessor {
    /// `line` is what follows `#pragma`. Returns the token for it, if it stays.
    pub fn pragma(&mut self, line: &[PpToken], whole: PpToken) -> Result<Option<PpToken>> {
        let word = |index: usize| line.get(index).map_or("", |&token| &self.symbols[token]);
        // Compilers replace macros in the operands of these, and will not have the definitions.
        let fixed = match (word(0), word(1)) {
            ("unroll" | "unroll_and_jam" | "pack" | "omp", _) => 1,
            ("clang", "loop") => 2,
            ("once", _) => {
                let path = self.frame().path.as_ref().and_then(|path| path.canonicalize().ok());
                self.includes.once.extend(path);
                return Ok(None);
            }
            (action @ ("push_macro" | "pop_macro"), _) => {
                self.push_or_pop(action == "push_macro", line, whole)?;
                return Ok(None);
            }
            _ => line.len(),
        };
        let tokens = [&line[..fixed], &self.expand(&line[fixed..])?].concat();
        // The tokens of a replacement may touch without being one.
        let apart =
            |token: PpToken| if token.origin.macro_name > 0 { PpToken { gap: Spacing::Space, ..token } } else { token };
        let text = self.spell(&tokens.into_iter().map(apart).collect::<Vec<_>>())?;
        Ok(Some(self.token(PpTokenKind::Pragma, format!("#pragma {text}").trim_end(), whole)))
    }

    fn push_or_pop(&mut self, is_push: bool, line: &[PpToken], whole: PpToken) -> Result<()> {
        let Some(name) = line.get(2).and_then(|&name| self.string_value(name)) else {
            return error(whole, "this pragma needs a macro's name, as in (\"NAME\")");
        };
        let symbol = self.symbols.intern(&name);
        if is_push {
            let meaning = self.name(symbol).meaning.clone();
            self.pushed.entry(symbol).or_default().push(meaning);
        } else if let Some(meaning) = self.pushed.get_mut(&symbol).and_then(Vec::pop) {
            self.name(symbol).meaning = meaning;
        }
        Ok(())
    }

    /// Reads `("...")` after `_Pragma`.
    pub fn pragma_operator(&mut self, operator: PpToken) -> Result<Option<PpToken>> {
        let open = self.next()?;
        let string = self.next()?;
        let close = self.next()?;
        let Some(text) =
            self.string_value(string).filter(|_| open.kind == PpTokenKind::Open && close.kind == PpTokenKind::Close)
        else {
            return error(operator, "`_Pragma` needs one string in brackets");
        };
        self.work.add(text.len(), operator)?;
        let mut lexer = Lexer::new(Rc::new(Spliced::new(&text, 0)));
        let mut line = Vec::new();
        loop {
            match lexer.next(&mut self.symbols).or_else(|problem| error(string, problem.message))? {
                PpToken { kind: PpTokenKind::End, .. } => return self.pragma(&line, operator),
                token => line.push(PpToken { origin: Origin { macro_name: 0, ..string.origin }, ..token }),
            }
        }
    }

    /// A string literal without its quotes, and with `\"` and `\\` undone (C99 6.10.9).
    pub fn string_value(&self, token: PpToken) -> Option<String> {
        let inside = self.symbols[token].trim_start_matches('L').strip_prefix('"')?.strip_suffix('"')?;
        Some(regex::regex!(r#"\\(["\\])"#).replace_all(inside, "$1").into_owned())
    }
}
