//! A macro's body with the arguments put in, and `#` and `##` applied (C99 6.10.3.1 to 3).

use std::borrow::Cow;

use super::definition::{BodyItem, Macro, Operand};
use super::error::{Result, error};
use super::lexer::scan;
use super::state::Preprocessor;
use super::token::{Paint, PpToken, PpTokenKind, Spacing};

struct MacroCall<'a> {
    /// The macro's name, with the origin that tokens of the body get.
    site: PpToken,
    arguments: &'a [Vec<PpToken>],
    /// Each is expanded once at most, which `__COUNTER__` can tell.
    expanded: Vec<Option<Vec<PpToken>>>,
    /// The index of the `...` parameter.
    variable: Option<usize>,
}

impl<'a> MacroCall<'a> {
    fn written(&self, parameter: usize) -> &'a [PpToken] {
        self.arguments.get(parameter).map_or(&[], Vec::as_slice)
    }
}

impl Preprocessor {
    pub fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<PpToken>],
        site: PpToken,
    ) -> Result<Vec<PpToken>> {
        let count = definition.parameters.unwrap_or(0);
        let variable = definition.is_variadic.then(|| count - 1);
        let mut tokens =
            self.items(&definition.body, &mut MacroCall { site, arguments, expanded: vec![None; count], variable })?;
        if let Some(first) = tokens.first_mut() {
            first.gap = Spacing::None;
        }
        remove_placemarkers(&mut tokens);
        Ok(tokens)
    }

    fn items(&mut self, items: &[BodyItem], call: &mut MacroCall) -> Result<Vec<PpToken>> {
        let mut tokens: Vec<PpToken> = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let start = tokens.len();
            let is_operand = item.is_pasted || items.get(index + 1).is_some_and(|next| next.is_pasted);
            match &item.operand {
                Operand::Token(token) if self.maps_to_definitions => tokens.push(*token),
                Operand::Token(token) => tokens.push(PpToken { origin: call.site.origin, ..*token }),
                &Operand::Parameter(parameter) if is_operand || item.is_stringified => {
                    tokens.extend(&*self.with_values(call.written(parameter))?);
                }
                &Operand::Parameter(parameter) => tokens.extend(self.expanded(parameter, call)?),
                Operand::Optional(inside) => {
                    if !self.expanded(call.expanded.len() - 1, call)?.is_empty() {
                        tokens.extend(self.items(inside, call)?);
                    }
                }
            }
            self.work.add(1 + tokens.len() - start, call.site)?;
            if item.is_stringified {
                let string = self.stringify(tokens.split_off(start), call.site)?;
                tokens.push(string);
            } else if tokens.len() == start {
                tokens.push(PpToken { kind: PpTokenKind::Placemarker, ..PpToken::default() });
            }
            tokens[start].gap = item.gap;
            if !item.is_pasted {
                continue;
            }
            match item.operand {
                // GNU's `, ## __VA_ARGS__` pastes nothing, and drops the comma if the arguments were left out.
                Operand::Parameter(index)
                    if Some(index) == call.variable && tokens[start - 1].kind == PpTokenKind::Comma =>
                {
                    if index == call.arguments.len() {
                        tokens.remove(start - 1);
                    }
                }
                _ => {
                    let right = tokens.remove(start);
                    tokens[start - 1] = self.paste(tokens[start - 1], right, call.site)?;
                }
            }
        }
        Ok(tokens)
    }

    fn expanded<'c>(&mut self, parameter: usize, call: &'c mut MacroCall) -> Result<&'c [PpToken]> {
        let written = call.written(parameter);
        Ok(match &mut call.expanded[parameter] {
            Some(tokens) => tokens,
            slot => slot.insert(self.expand(written)?),
        })
    }

    /// `tokens`, with the values of the predefined macros that a compiler would have replaced by now.
    fn with_values<'t>(&mut self, tokens: &'t [PpToken]) -> Result<Cow<'t, [PpToken]>> {
        if tokens.iter().all(|token| token.paint != Paint::Deferred) {
            return Ok(tokens.into());
        }
        let before = std::mem::replace(&mut self.expands_predefined, true);
        let mut replaced = Vec::new();
        for &token in tokens {
            replaced.extend(if token.paint == Paint::Deferred { self.expand(&[token])? } else { vec![token] });
        }
        self.expands_predefined = before;
        Ok(replaced.into())
    }

    fn stringify(&mut self, mut tokens: Vec<PpToken>, site: PpToken) -> Result<PpToken> {
        remove_placemarkers(&mut tokens);
        for token in
            tokens.iter_mut().filter(|token| matches!(token.kind, PpTokenKind::String | PpTokenKind::Character))
        {
            self.work.add(self.symbols[*token].len(), site)?;
            token.symbol = self.symbols.intern(&self.symbols[*token].replace('\\', r"\\").replace('"', r#"\""#));
        }
        let text = self.spell(&tokens)?;
        Ok(self.token(PpTokenKind::String, &format!("\"{text}\""), site))
    }

    fn paste(&mut self, left: PpToken, right: PpToken, site: PpToken) -> Result<PpToken> {
        match (left.kind, right.kind) {
            (_, PpTokenKind::Placemarker) => return Ok(left),
            (PpTokenKind::Placemarker, _) => return Ok(PpToken { gap: left.gap, ..right }),
            _ => {}
        }
        let text = [&self.symbols[left], &self.symbols[right]].concat();
        self.work.add(text.len(), site)?;
        match scan(&text) {
            (kind, length) if length == text.len() => Ok(self.token(kind, &text, PpToken { gap: left.gap, ..site })),
            _ => {
                let left = &self.symbols[left];
                let right = &self.symbols[right];
                error(site, format!("pasting `{left}` and `{right}` does not give one token"))
            }
        }
    }
}

/// Each leaves its gap to the token after it.
fn remove_placemarkers(tokens: &mut Vec<PpToken>) {
    let mut gap = Spacing::None;
    tokens.retain_mut(|token| {
        token.gap = token.gap.max(gap);
        gap = if token.kind == PpTokenKind::Placemarker { token.gap } else { Spacing::None };
        token.kind != PpTokenKind::Placemarker
    });
}
