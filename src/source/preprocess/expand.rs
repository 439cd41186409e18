//! Finding macro calls, and reading their replacements again (C99 6.10.3).
//!
//! A replacement goes back in front of the input, followed by a mark. Until the mark is read, the macro's name is
//! hidden wherever it turns up. Where the standard leaves a choice, this gives what clang gives.

use super::definition::Macro;
use super::error::{Result, descend, error};
use super::state::{Meaning, Preprocessor};
use super::token::{Paint, PpToken, PpTokenKind, Spacing};
use crate::source::map::Origin;

impl Preprocessor {
    /// The next token, with directives obeyed but macros left alone.
    pub fn next_unexpanded(&mut self) -> Result<PpToken> {
        loop {
            let mut token = match self.pending.pop() {
                Some(token) => token,
                None => self.next_in_file()?,
            };
            match token.kind {
                PpTokenKind::EndOfMacro => {
                    self.name(token.symbol).is_expanding = false;
                    continue;
                }
                PpTokenKind::Name if self.name(token.symbol).is_expanding => token.paint = Paint::Hidden,
                _ => {}
            }
            return Ok(token);
        }
    }

    /// The next token that is not a macro's call.
    pub fn next(&mut self) -> Result<PpToken> {
        // A replacement takes over the gap before the macro's name; an empty one leaves it to what follows.
        let mut gap = Spacing::None;
        loop {
            if self.pending.is_empty() {
                self.work.start_use();
            }
            let mut token = self.next_unexpanded()?;
            gap = gap.max(token.gap);
            token.gap = gap;
            if token.kind != PpTokenKind::Name || token.paint == Paint::Hidden {
                return Ok(token);
            }
            let definition = match self.name(token.symbol).meaning.clone() {
                Meaning::Unknown | Meaning::Undefined => return Ok(token),
                Meaning::BuiltIn(value) => return self.nested(token, |this| value(this, token)),
                Meaning::Predefined(_) if !self.expands_predefined => {
                    return Ok(PpToken { paint: Paint::Deferred, ..token });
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
    pub fn expand(&mut self, tokens: &[PpToken]) -> Result<Vec<PpToken>> {
        self.expand_with(tokens, Preprocessor::next)
    }

    /// The same, with `next` to read each token of the result.
    pub fn expand_with(&mut self, tokens: &[PpToken], next: fn(&mut Self) -> Result<PpToken>) -> Result<Vec<PpToken>> {
        let Some(&first) = tokens.first() else { return Ok(Vec::new()) };
        self.work.add(tokens.len(), first)?;
        self.pending.push(PpToken { origin: first.origin, ..PpToken::default() });
        self.pending.extend(tokens.iter().rev());
        self.nested(first, |this| {
            let mut expanded = Vec::with_capacity(tokens.len());
            loop {
                match next(this)? {
                    PpToken { kind: PpTokenKind::End, .. } => return Ok(expanded),
                    token => expanded.push(token),
                }
            }
        })
    }

    fn nested<T>(&mut self, at: PpToken, level: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        let result = descend(self.depth, at, "macro calls are nested too deep", || level(self));
        self.depth -= 1;
        result
    }

    fn is_at_open_bracket(&mut self) -> Result<bool> {
        while let Some(mark) = self.pending.pop_if(|token| token.kind == PpTokenKind::EndOfMacro) {
            self.name(mark.symbol).is_expanding = false;
        }
        match self.pending.last() {
            Some(token) => Ok(token.kind == PpTokenKind::Open),
            None => self.frame().lexer.is_at_open_bracket(),
        }
    }

    fn replace(&mut self, name: PpToken, definition: &Macro) -> Result<()> {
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
        let replacement = self.substitute(definition, &arguments, PpToken { origin, ..name })?;
        self.name(name.symbol).is_expanding = true;
        self.pending.push(PpToken { kind: PpTokenKind::EndOfMacro, ..name });
        self.pending.extend(replacement.iter().rev());
        Ok(())
    }

    /// Reads `(...)` after `name`, and returns the arguments and the closing bracket. Variable arguments are one,
    /// which is missing if they were left out.
    pub fn arguments(
        &mut self,
        name: PpToken,
        count: usize,
        is_variadic: bool,
    ) -> Result<(Vec<Vec<PpToken>>, PpToken)> {
        if self.next_unexpanded()?.kind != PpTokenKind::Open {
            return error(name, format!("expected `(` after `{}`", &self.symbols[name]));
        }
        let mut arguments = Vec::with_capacity(count);
        let mut current = Vec::new();
        let mut depth = 0;
        let close = loop {
            let token = self.next_unexpanded()?;
            self.work.add(1, name)?;
            match token.kind {
                PpTokenKind::End => return error(name, format!("this call of `{}` has no `)`", &self.symbols[name])),
                PpTokenKind::Close if depth == 0 => break token,
                PpTokenKind::Comma if depth == 0 && !(is_variadic && arguments.len() + 1 == count) => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                PpTokenKind::Open => depth += 1,
                PpTokenKind::Close => depth -= 1,
                _ => {}
            }
            current.push(PpToken { gap: token.gap.min(Spacing::Space), ..token });
        };
        let needed = count - usize::from(is_variadic);
        if needed > 0 || !arguments.is_empty() || !current.is_empty() {
            arguments.push(current);
        }
        if !(needed..=count).contains(&arguments.len()) {
            let least = if is_variadic { "at least " } else { "" };
            let plural = if needed == 1 { "" } else { "s" };
            let name_text = &self.symbols[name];
            let given = arguments.len();
            return error(name, format!("`{name_text}` takes {least}{needed} argument{plural}, but is given {given}"));
        }
        Ok((arguments, close))
    }
}
