//! Finding macro calls, and reading their replacements again (C99 6.10.3).
//!
//! A replacement goes back in front of the input, followed by a mark. Until the mark is read, the macro's name is
//! hidden wherever it turns up. Where the standard leaves a choice, this gives what clang gives.

use super::definition::Macro;
use super::error::{Result, descend, error};
use super::state::{Meaning, Preprocessor};
use super::token::{Gap, Kind, Paint, Token};
use crate::source::map::Origin;

impl Preprocessor {
    /// The next token, with directives obeyed but macros left alone.
    pub fn next_unexpanded(&mut self) -> Result<Token> {
        loop {
            let mut token = match self.pending.pop() {
                Some(token) => token,
                None => self.next_in_file()?,
            };
            match token.kind {
                Kind::EndOfMacro => {
                    self.name(token.symbol).is_expanding = false;
                    continue;
                }
                Kind::Name if self.name(token.symbol).is_expanding => token.paint = Paint::Hidden,
                _ => {}
            }
            return Ok(token);
        }
    }

    /// The next token that is not a macro's call.
    pub fn next(&mut self) -> Result<Token> {
        // A replacement takes over the gap before the macro's name; an empty one leaves it to what follows.
        let mut gap = Gap::None;
        loop {
            if self.pending.is_empty() {
                self.work.start_use();
            }
            let mut token = self.next_unexpanded()?;
            gap = gap.max(token.gap);
            token.gap = gap;
            if token.kind != Kind::Name || token.paint == Paint::Hidden {
                return Ok(token);
            }
            let definition = match self.name(token.symbol).meaning.clone() {
                Meaning::Unknown | Meaning::Undefined => return Ok(token),
                Meaning::BuiltIn(value) => return self.nested(token, |this| value(this, token)),
                Meaning::Predefined(_) if !self.expands_predefined => {
                    return Ok(Token { paint: Paint::Deferred, ..token });
                }
                Meaning::Macro(definition) | Meaning::Predefined(definition) => definition,
            };
            if definition.parameters.is_some() && !self.is_at_open_bracket()? {
                return Ok(token);
            }
            self.replace(token, &definition)?;
        }
    }

    /// Expands `tokens` as if nothing came after them.
    pub fn expand(&mut self, tokens: &[Token]) -> Result<Vec<Token>> {
        self.expand_with(tokens, Preprocessor::next)
    }

    /// The same, with `next` to read each token of the result.
    pub fn expand_with(&mut self, tokens: &[Token], next: fn(&mut Self) -> Result<Token>) -> Result<Vec<Token>> {
        let Some(&first) = tokens.first() else { return Ok(Vec::new()) };
        self.work.add(tokens.len(), first)?;
        self.pending.push(Token { origin: first.origin, ..Token::default() });
        self.pending.extend(tokens.iter().rev());
        self.nested(first, |this| {
            let mut expanded = Vec::with_capacity(tokens.len());
            loop {
                match next(this)? {
                    Token { kind: Kind::End, .. } => return Ok(expanded),
                    token => expanded.push(token),
                }
            }
        })
    }

    fn nested<T>(&mut self, at: Token, level: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        let result = descend(self.depth, at, "macro calls are nested too deep", || level(self));
        self.depth -= 1;
        result
    }

    fn is_at_open_bracket(&mut self) -> Result<bool> {
        while let Some(mark) = self.pending.pop_if(|token| token.kind == Kind::EndOfMacro) {
            self.name(mark.symbol).is_expanding = false;
        }
        match self.pending.last() {
            Some(token) => Ok(token.kind == Kind::Open),
            None => self.frame().lexer.is_at_open_bracket(),
        }
    }

    fn replace(&mut self, name: Token, definition: &Macro) -> Result<()> {
        let (arguments, last) = match definition.parameters {
            Some(count) => self.arguments(name, count, definition.is_variadic)?,
            None => (Vec::new(), name),
        };
        let Origin { start, end, macro_name } = name.origin;
        let origin = Origin {
            start,
            end: end.max(last.origin.end),
            macro_name: if macro_name == 0 { end - start } else { macro_name },
        };
        let replacement = self.substitute(definition, &arguments, Token { origin, ..name })?;
        self.name(name.symbol).is_expanding = true;
        self.pending.push(Token { kind: Kind::EndOfMacro, ..name });
        self.pending.extend(replacement.iter().rev());
        Ok(())
    }

    /// Reads `(...)` after `name`, and returns the arguments and the closing bracket. Variable arguments are one,
    /// which is missing if they were left out.
    pub fn arguments(&mut self, name: Token, count: usize, is_variadic: bool) -> Result<(Vec<Vec<Token>>, Token)> {
        if self.next_unexpanded()?.kind != Kind::Open {
            return error(name, format!("expected `(` after `{}`", &self.symbols[name]));
        }
        let (mut arguments, mut current, mut depth) = (Vec::with_capacity(count), Vec::new(), 0);
        let close = loop {
            let token = self.next_unexpanded()?;
            self.work.add(1, name)?;
            match token.kind {
                Kind::End => return error(name, format!("this call of `{}` has no `)`", &self.symbols[name])),
                Kind::Close if depth == 0 => break token,
                Kind::Comma if depth == 0 && !(is_variadic && arguments.len() + 1 == count) => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                Kind::Open => depth += 1,
                Kind::Close => depth -= 1,
                _ => {}
            }
            current.push(Token { gap: token.gap.min(Gap::Space), ..token });
        };
        let needed = count - usize::from(is_variadic);
        if needed > 0 || !arguments.is_empty() || !current.is_empty() {
            arguments.push(current);
        }
        if !(needed..=count).contains(&arguments.len()) {
            let (least, plural) = (if is_variadic { "at least " } else { "" }, if needed == 1 { "" } else { "s" });
            let (name_text, given) = (&self.symbols[name], arguments.len());
            return error(name, format!("`{name_text}` takes {least}{needed} argument{plural}, but is given {given}"));
        }
        Ok((arguments, close))
    }
}
