//! What a `#define` says.

use std::iter::Peekable;

use rustc_hash::FxHashMap;

use super::error::{Result, error};
use super::token::{PpToken, PpTokenKind, Spacing, SpellingId, Symbols};

pub(super) struct Macro {
    /// How many it has, counting `...`. `None` if it takes no arguments.
    pub parameters: Option<usize>,
    pub is_variadic: bool,
    pub body: Vec<BodyItem>,
}

pub(super) struct BodyItem {
    pub operand: Operand,
    pub gap: Spacing,
    /// It follows `#`.
    pub is_stringified: bool,
    /// It follows `##`.
    pub is_pasted: bool,
}

pub(super) enum Operand {
    Token(PpToken),
    Parameter(usize),
    /// `__VA_OPT__(...)`
    Optional(Vec<BodyItem>),
}

type Tokens<'a> = Peekable<std::iter::Copied<std::slice::Iter<'a, PpToken>>>;

impl Macro {
    /// `rest` is what follows `name` on its line.
    pub fn parse(name: PpToken, rest: &[PpToken], symbols: &mut Symbols) -> Result<Macro> {
        let mut tokens = rest.iter().copied().peekable();
        let takes_arguments =
            tokens.next_if(|open| open.kind == PpTokenKind::Open && open.gap == Spacing::None).is_some();
        let (parameters, is_variadic) =
            if takes_arguments { parameters(name, &mut tokens, symbols)? } else { Default::default() };
        let scope = Scope {
            parameters: takes_arguments.then_some(&parameters),
            optional: is_variadic.then(|| symbols.intern("__VA_OPT__")),
        };
        let body = scope.items(&mut tokens)?;
        Ok(Macro { parameters: takes_arguments.then_some(parameters.len()), is_variadic, body })
    }
}

/// The index of each parameter, and whether the last takes any number of arguments.
fn parameters(
    name: PpToken,
    tokens: &mut Tokens,
    symbols: &mut Symbols,
) -> Result<(FxHashMap<SpellingId, usize>, bool)> {
    let mut indices = FxHashMap::default();
    let ellipsis = symbols.intern("...");
    if tokens.next_if(|token| token.kind == PpTokenKind::Close).is_some() {
        return Ok((indices, false));
    }
    loop {
        let (token, symbol, is_variadic) = match tokens.next() {
            Some(token) if token.symbol == ellipsis => (token, symbols.intern("__VA_ARGS__"), true),
            Some(token) if token.kind == PpTokenKind::Name => {
                (token, token.symbol, tokens.next_if(|next| next.symbol == ellipsis).is_some())
            }
            other => return error(other.unwrap_or(name), "expected a parameter's name"),
        };
        if indices.insert(symbol, indices.len()).is_some() {
            return error(token, format!("two parameters are named `{}`", &symbols[token]));
        }
        match tokens.next() {
            Some(next) if next.kind == PpTokenKind::Close => return Ok((indices, is_variadic)),
            Some(next) if next.kind == PpTokenKind::Comma && !is_variadic => {}
            other => return error(other.unwrap_or(token), "expected `)` after the macro's parameters"),
        }
    }
}

/// The names that mean something in a body.
struct Scope<'a> {
    parameters: Option<&'a FxHashMap<SpellingId, usize>>,
    optional: Option<SpellingId>,
}

impl Scope<'_> {
    fn items(&self, tokens: &mut Tokens) -> Result<Vec<BodyItem>> {
        let mut items = Vec::new();
        while let Some(first) = tokens.peek().copied() {
            let mut is_pasted = false;
            while tokens.next_if(|token| token.kind == PpTokenKind::HashHash).is_some() {
                is_pasted = true;
            }
            let Some(&PpToken { gap, .. }) = tokens.peek().filter(|_| !(is_pasted && items.is_empty())) else {
                return error(first, "`##` needs a token on each side");
            };
            let hash = tokens.next_if(|token| token.kind == PpTokenKind::Hash && self.parameters.is_some());
            match (tokens.next().map(|token| self.operand(token, tokens)).transpose()?, hash) {
                (None | Some(Operand::Token(_)), Some(hash)) => return error(hash, "`#` needs a parameter after it"),
                (operand, _) => {
                    items.extend(operand.map(|operand| BodyItem {
                        operand,
                        gap,
                        is_stringified: hash.is_some(),
                        is_pasted,
                    }));
                }
            }
        }
        Ok(items)
    }

    fn operand(&self, token: PpToken, tokens: &mut Tokens) -> Result<Operand> {
        if let Some(&index) = self.parameters.and_then(|parameters| parameters.get(&token.symbol)) {
            return Ok(Operand::Parameter(index));
        }
        if Some(token.symbol) != self.optional {
            return Ok(Operand::Token(token));
        }
        let mut inside = Vec::new();
        let mut depth = 0;
        for next in tokens {
            depth += i32::from(next.kind == PpTokenKind::Open) - i32::from(next.kind == PpTokenKind::Close);
            match depth {
                1.. => inside.push(next),
                _ if inside.is_empty() => break,
                _ => {
                    let items = Scope { optional: None, ..*self }.items(&mut inside[1..].iter().copied().peekable())?;
                    return Ok(Operand::Optional(items));
                }
            }
        }
        error(token, "`__VA_OPT__` needs tokens in brackets after it")
    }
}
