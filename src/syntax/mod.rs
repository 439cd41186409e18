//! OpenCL C as the rest of the program sees it: tokens, a tree, names, types and a formatter.
//!
//! Parsing always gives a tree: what does not parse becomes an opaque node. No walk here overflows the stack,
//! however deep the source.

mod attributes;
pub(crate) mod builtins;
mod casts;
mod conversions;
mod declared;
mod effects;
mod facts;
mod flaws;
mod format;
mod initialiser;
mod layout;
mod literal;
mod number;
mod overloads;
mod parse;
mod resolve;
mod rules;
mod symbol;
pub(crate) mod token;
mod tree;
mod types;
mod typing;
mod warnings;

#[cfg(test)]
mod tests;

pub(crate) use attributes::is_understood_attribute;
pub(crate) use declared::Declared;
pub(crate) use effects::VariableUse;
pub(crate) use flaws::Flaw;
pub(crate) use initialiser::Leaf;
pub(crate) use layout::{Layout, Member, Record};
pub(crate) use number::{Number, Scalar};
pub(crate) use overloads::Callee;
pub(crate) use parse::Language;
pub(crate) use rules::Dialect;
pub(crate) use symbol::{Symbol, SymbolKind, free_name};
pub(crate) use tree::{Kind, Node, Program, Role};
pub(crate) use types::{Qualifiers, Space, Type};

/// A range of bytes in a source text.
pub(crate) type Span = std::ops::Range<usize>;
