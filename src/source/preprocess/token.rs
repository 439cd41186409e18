//! Tokens as the preprocessor passes them around: small, and copied freely.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::source::map::Origin;

/// An interned spelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct SpellingId(u32);

impl SpellingId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct Symbols {
    spellings: Vec<Rc<str>>,
    known: FxHashMap<Rc<str>, SpellingId>,
}

impl Symbols {
    /// The default symbol is the empty spelling.
    pub fn new() -> Symbols {
        Symbols { spellings: vec!["".into()], known: FxHashMap::default() }
    }

    pub fn intern(&mut self, spelling: &str) -> SpellingId {
        self.known.get(spelling).copied().unwrap_or_else(|| {
            let symbol = SpellingId(self.spellings.len() as u32);
            let spelling = Rc::<str>::from(spelling);
            self.spellings.push(spelling.clone());
            self.known.insert(spelling, symbol);
            symbol
        })
    }
}

impl std::ops::Index<PpToken> for Symbols {
    type Output = str;

    fn index(&self, token: PpToken) -> &str {
        &self.spellings[token.symbol.index()]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum PpTokenKind {
    Name,
    Number,
    String,
    Character,
    Open,
    Close,
    Comma,
    Hash,
    HashHash,
    /// Any other operator, or a character that is no part of C.
    Other,
    /// A whole `#pragma` line.
    Pragma,
    /// Stands for an empty operand of `##`.
    Placemarker,
    /// Follows the replacement of the macro that its symbol names, which may then be expanded again.
    EndOfMacro,
    /// Of a file, or of tokens that are expanded on their own.
    #[default]
    End,
}

/// What stands before a token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spacing {
    #[default]
    None,
    Space,
    Line,
}

/// What the search for macros has made of a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Paint {
    #[default]
    None,
    /// It was met in its own macro's replacement, and is never expanded (C99 6.10.3.4).
    Hidden,
    /// A compiler would have replaced it by now. It was left a name, but `#` and `##` must see its value.
    Deferred,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PpToken {
    pub kind: PpTokenKind,
    pub symbol: SpellingId,
    pub gap: Spacing,
    pub paint: Paint,
    pub origin: Origin,
}
