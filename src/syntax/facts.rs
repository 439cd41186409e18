//! What the type checker has found out about each node.

use std::collections::HashSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::flaws::FlawEntry;
use super::layout::RecordEntry;
use super::overloads::CallTarget;
use super::symbol::SymbolEntry;
use super::{Node, Qualifiers, Space, Type};

#[derive(Default)]
pub(super) struct Facts {
    pub types: Vec<Type>,
    /// Those of an lvalue, or of a type as it is written. In the latter, `Generic` means that no space is stated.
    pub qualifiers: Vec<Option<Qualifiers>>,
    pub bindings: Vec<Option<u32>>,
    pub values: FxHashMap<usize, i128>,
    pub targets: FxHashMap<usize, CallTarget>,
    /// The expression that each `_Generic` stands for.
    pub selections: FxHashMap<usize, usize>,
    pub symbols: Vec<SymbolEntry>,
    /// By the index of the tag's symbol.
    pub records: FxHashMap<usize, RecordEntry>,
    /// For a field or an anonymous record: the record that holds it, and its position there.
    pub placements: FxHashMap<usize, (usize, usize)>,
    pub flaws: Vec<FlawEntry>,
    pub impure_functions: OnceLock<HashSet<usize>>,
}

impl Facts {
    pub fn for_nodes(count: usize) -> Facts {
        let types = vec![Type::Unknown; count];
        Facts { types, qualifiers: vec![None; count], bindings: vec![None; count], ..Facts::default() }
    }

    pub fn ty(&self, node: Node) -> &Type {
        &self.types[node.id()]
    }

    pub fn value(&self, node: Node) -> Option<i128> {
        self.values.get(&node.id()).copied()
    }

    pub fn symbol_at(&self, node: Node) -> Option<usize> {
        self.bindings[node.id()].map(|index| index as usize)
    }

    /// The type of an expression's value: an array becomes a pointer with the array's qualifiers.
    pub fn decayed_type(&self, node: Node) -> Type {
        match self.ty(node) {
            Type::Array(element, _) => Type::Pointer(element.clone(), self.within(node, element)),
            other => other.clone(),
        }
    }

    /// The qualifiers of a part of an object. A lesser alignment holds for every part; a greater one only at the start.
    pub fn within(&self, object: Node, part: &Type) -> Qualifiers {
        self.weakened(self.qualifiers[object.id()].unwrap_or(Space::Private.into()), part)
    }

    pub fn weakened(&self, qualifiers: Qualifiers, ty: &Type) -> Qualifiers {
        let alignment = qualifiers.alignment.filter(|&bytes| Some(bytes as usize) < self.align_of(ty));
        Qualifiers { alignment, ..qualifiers }
    }
}

impl<'a> Node<'a> {
    /// The type of an expression before any conversion, or the type that a node names.
    pub fn ty(self) -> &'a Type {
        self.program.facts.ty(self)
    }

    /// The qualifiers of the object that an lvalue designates.
    pub fn qualifiers(self) -> Qualifiers {
        self.program.facts.qualifiers[self.id].unwrap_or_default()
    }

    /// The expression that a `_Generic` selects.
    pub fn selected(self) -> Option<Node<'a>> {
        self.program.facts.selections.get(&self.id).map(|&id| self.program.node(id))
    }

    /// The value of an integer constant expression, unless the language leaves it undefined.
    pub fn value(self) -> Option<i128> {
        self.program.facts.value(self)
    }
}
