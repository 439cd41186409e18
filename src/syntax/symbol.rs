//! What a name stands for, and every place where it does.

use std::collections::HashSet;

use super::overloads::Prototype;
use super::resolve::opens_scope;
use super::{Declared, Kind, Node, Program, Qualifiers, Role, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SymbolKind {
    Variable,
    Parameter,
    Function,
    Typedef,
    /// A struct, union or enum, named or not.
    Tag,
    Field,
    Enumerator,
    Label,
}

pub(super) struct SymbolEntry {
    pub kind: SymbolKind,
    /// How many scopes lie around the one that holds it.
    pub depth: usize,
    pub ty: Type,
    pub qualifiers: Qualifiers,
    pub declarations: Vec<usize>,
    pub uses: Vec<usize>,
    /// The function with a body, the record with members, or the labelled statement.
    pub definition: Option<usize>,
    /// The value of an enumerator, or of a `const` integer.
    pub value: Option<i128>,
    /// A function's overloads share one symbol.
    pub signatures: Vec<Prototype>,
    pub is_overloaded: bool,
    pub is_static: bool,
}

impl SymbolEntry {
    pub fn new(kind: SymbolKind, depth: usize) -> SymbolEntry {
        SymbolEntry {
            kind,
            depth,
            ty: Type::Unknown,
            qualifiers: Qualifiers::default(),
            declarations: Vec::new(),
            uses: Vec::new(),
            definition: None,
            value: None,
            signatures: Vec::new(),
            is_overloaded: false,
            is_static: false,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    program: &'a Program,
    index: usize,
}

impl PartialEq for Symbol<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

/// `stem`, with a number if need be.
pub(crate) fn free_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}{number}"));
    std::iter::once(stem.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

impl Program {
    /// Whether one launch can leave something behind for the next, in a program-scope variable.
    pub fn has_state(&self) -> bool {
        let is_state = |variable: Symbol| {
            variable.is_static()
                && variable.qualifiers().space == super::Space::Global
                && !variable.qualifiers().is_const
        };
        self.symbols_of(SymbolKind::Variable).any(is_state)
    }

    pub fn symbols(&self) -> impl DoubleEndedIterator<Item = Symbol<'_>> + Clone {
        (0..self.facts.symbols.len()).map(|index| self.symbol(index))
    }

    pub fn symbol(&self, index: usize) -> Symbol<'_> {
        Symbol { program: self, index }
    }

    /// The names that nothing in the source declares: built-ins, or what an edit left dangling.
    pub fn undeclared_names(&self) -> impl Iterator<Item = &str> {
        let is_undeclared = |name: &Node| match name.symbol() {
            Some(symbol) => symbol.kind() == SymbolKind::Label && symbol.definition().is_none(),
            None => name.is_expression() || name.role() == Role::Type,
        };
        self.all(Kind::Name).filter(is_undeclared).map(Node::text)
    }

    /// A name that is not yet in the source.
    pub fn unused_name(&self, stem: &str) -> String {
        if !self.source.contains(stem) {
            return stem.into();
        }
        let taken: HashSet<&str> = self.root().tokens().filter(|token| token.starts_with(stem)).collect();
        free_name(stem, |name| taken.contains(name))
    }

    pub fn symbols_of(&self, kind: SymbolKind) -> impl DoubleEndedIterator<Item = Symbol<'_>> + Clone {
        self.symbols().filter(move |symbol| symbol.kind() == kind)
    }
}

impl<'a> Node<'a> {
    /// What a name declares or refers to. Built-in names have no symbol.
    pub fn symbol(self) -> Option<Symbol<'a>> {
        self.program.facts.symbol_at(self).map(|index| self.program.symbol(index))
    }

    /// Every symbol named in this node or below it.
    pub fn mentions(self) -> impl Iterator<Item = Symbol<'a>> {
        self.subtree().filter_map(Node::symbol)
    }
}

impl<'a> Symbol<'a> {
    fn entry(self) -> &'a SymbolEntry {
        &self.program.facts.symbols[self.index]
    }

    pub fn index(self) -> usize {
        self.index
    }

    pub fn kind(self) -> SymbolKind {
        self.entry().kind
    }

    pub fn name(self) -> &'a str {
        self.names().find(|node| node.kind() == Kind::Name).map_or("", Node::text)
    }

    pub fn ty(self) -> &'a Type {
        &self.entry().ty
    }

    /// The qualifiers of a variable, parameter or field itself; for an array, those of its elements.
    pub fn qualifiers(self) -> Qualifiers {
        self.entry().qualifiers
    }

    /// Whether a variable lasts as long as the program.
    pub fn is_static(self) -> bool {
        self.entry().is_static
    }

    pub fn initial_value(self) -> Option<Node<'a>> {
        self.declarations().find_map(Declared::value)
    }

    pub fn uses(self) -> impl DoubleEndedIterator<Item = Node<'a>> + ExactSizeIterator + Clone {
        self.entry().uses.iter().map(move |&id| self.program.node(id))
    }

    /// Every place where the name stands: declarations, then uses.
    pub fn names(self) -> impl Iterator<Item = Node<'a>> {
        self.entry().declarations.iter().map(move |&id| self.program.node(id)).chain(self.uses())
    }

    pub fn declarations(self) -> impl Iterator<Item = Declared<'a>> {
        self.entry().declarations.iter().map(move |&id| Declared::of(self.program.node(id)))
    }

    pub fn declared(self) -> Declared<'a> {
        Declared::of(self.program.node(self.entry().declarations[0]))
    }

    pub fn definition(self) -> Option<Node<'a>> {
        self.entry().definition.map(|id| self.program.node(id))
    }

    pub fn is_overloaded(self) -> bool {
        self.entry().is_overloaded
    }

    pub fn is_variable(self) -> bool {
        matches!(self.kind(), SymbolKind::Variable | SymbolKind::Parameter)
    }

    /// The node inside which a variable is visible, from its declaration on.
    pub fn scope(self) -> Node<'a> {
        let declaration = self.declared().declaration;
        declaration.ancestors().find(|node| opens_scope(*node)).unwrap_or(self.program.root())
    }

    pub fn is_visible_at(self, place: Node) -> bool {
        self.scope().contains(place) && self.declared().declarator.span().end <= place.span().start
    }

    /// The fields of a struct or union, in order.
    pub fn fields(self) -> impl Iterator<Item = Symbol<'a>> {
        let members = self.definition().and_then(|record| record.child(Role::Body));
        members.into_iter().flat_map(Node::children).flat_map(Node::declared).filter_map(|field| field.name.symbol())
    }
}
