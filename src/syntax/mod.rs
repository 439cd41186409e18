//! OpenCL C as the rest of the program sees it: tokens, a tree, names, types and a formatter.
//!
//! Parsing always gives a tree: what does not parse becomes an opaque node. No walk here recurses on the
//! depth of the source.

pub(crate) mod builtins;
mod declared;
mod effects;
mod format;
mod layout;
mod number;
mod parse;
mod resolve;
pub(crate) mod token;
mod tree;
mod types;
mod typing;

#[cfg(test)]
mod tests;

pub(crate) use declared::Declared;
pub(crate) use effects::Access;
pub(crate) use layout::Layout;
pub(crate) use number::{Number, Scalar};
pub(crate) use parse::Language;
pub(crate) use resolve::{Symbol, SymbolKind};
pub(crate) use tree::{Kind, Node, Program, Role};
pub(crate) use types::{Qualifiers, Space, Type};

/// A range of bytes in a source text.
pub(crate) type Span = std::ops::Range<usize>;
