//! Scopes: which declaration each name refers to.

use std::collections::{HashMap, HashSet};

use super::{Declared, Kind, Node, Program, Role, Scalar, Type};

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
    kind: SymbolKind,
    pub ty: Type,
    declarations: Vec<usize>,
    uses: Vec<usize>,
    /// The function with a body, the record with members, or the labelled statement.
    definition: Option<usize>,
    pub value: Option<i128>,
    pub is_overloaded: bool,
}

#[derive(Default)]
pub(super) struct Facts {
    pub types: Vec<Type>,
    pub values: HashMap<usize, i128>,
    pub symbol_at: Vec<Option<u32>>,
    pub symbols: Vec<SymbolEntry>,
    pub impure_functions: std::sync::OnceLock<HashSet<usize>>,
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

impl Program {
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

    /// A name that is not yet in the source: `stem`, with a number if need be.
    pub fn unused_name(&self, stem: &str) -> String {
        let taken: HashSet<&str> = self.root().tokens().filter(|token| token.starts_with(stem)).collect();
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        std::iter::once(stem.to_owned()).chain(numbered).find(|name| !taken.contains(name.as_str())).unwrap_or_default()
    }

    pub fn symbols_of(&self, kind: SymbolKind) -> impl DoubleEndedIterator<Item = Symbol<'_>> + Clone {
        self.symbols().filter(move |symbol| symbol.kind() == kind)
    }
}

impl<'a> Node<'a> {
    /// What a name declares or refers to. Built-in names have no symbol.
    pub fn symbol(self) -> Option<Symbol<'a>> {
        self.program.facts.symbol_at[self.id].map(|index| self.program.symbol(index as usize))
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

fn opens_scope(node: Node) -> bool {
    match node.kind() {
        Kind::Function | Kind::For | Kind::Block => true,
        Kind::FunctionOf => Declared::of(node).declaration.kind() != Kind::Function,
        _ => false,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Namespace {
    Ordinary,
    Tag,
    /// The members of the record with this index.
    Members(usize),
    /// The labels of the function with this id.
    Labels(usize),
}

type Key<'a> = (Namespace, &'a str);

/// One walk in source order that binds names and, on leaving a node, types it.
pub(super) struct Resolver<'a> {
    pub facts: Facts,
    visible: HashMap<Key<'a>, Vec<usize>>,
    scopes: Vec<Vec<Key<'a>>>,
    function: usize,
    last_enumerator: Option<i128>,
}

pub(super) fn analyse(program: &Program) -> Facts {
    let nodes = program.entries.len();
    let facts = Facts { types: vec![Type::Unknown; nodes], symbol_at: vec![None; nodes], ..Facts::default() };
    let mut resolver =
        Resolver { facts, visible: HashMap::new(), scopes: vec![Vec::new()], function: 0, last_enumerator: None };
    let mut open: Vec<Node> = Vec::new();
    for node in program.nodes() {
        while let Some(finished) = open.pop_if(|outer| !outer.contains(node)) {
            resolver.leave(finished);
        }
        resolver.enter(node);
        open.push(node);
    }
    while let Some(finished) = open.pop() {
        resolver.leave(finished);
    }
    resolver.facts
}

impl<'a> Resolver<'a> {
    fn enter(&mut self, node: Node<'a>) {
        match node.kind() {
            Kind::Function => self.function = node.id(),
            Kind::Record | Kind::Enum => self.enter_tagged(node),
            Kind::Name => self.enter_name(node),
            _ => {}
        }
        if opens_scope(node) {
            self.scopes.push(Vec::new());
        }
    }

    fn leave(&mut self, node: Node<'a>) {
        if opens_scope(node) {
            for key in self.scopes.pop().unwrap_or_default() {
                self.visible.get_mut(&key).and_then(Vec::pop);
            }
        }
        self.assign_type(node);
        if node.is_declarator() && node.kind() != Kind::Initialised || node.role() == Role::Declarator {
            self.finish_declarator(node);
        }
        if node.kind() == Kind::Enumerator
            && let Some(index) = node.child(Role::Declarator).and_then(|name| self.symbol_at(name))
        {
            let given = node.child(Role::Value).map(|value| self.facts.values.get(&value.id()).copied());
            self.last_enumerator = given.unwrap_or(self.last_enumerator.map(|last| last + 1));
            self.facts.symbols[index].value = self.last_enumerator;
            self.facts.symbols[index].ty = Scalar::Int.into();
        }
    }

    pub fn symbol_at(&self, node: Node) -> Option<usize> {
        self.facts.symbol_at[node.id()].map(|index| index as usize)
    }

    /// A name has its type once its whole declarator has been read, and before its initial value is.
    fn finish_declarator(&mut self, declarator: Node<'a>) {
        let parent = declarator.parent();
        if declarator.kind() == Kind::Initialised || (parent.is_declarator() && parent.kind() != Kind::Initialised) {
            return;
        }
        let declaration = if parent.kind() == Kind::Initialised { parent.parent() } else { parent };
        let ty = self.declared_type(declaration, Some(declarator));
        if let Some(name) = declarator.declarator_chain().find(|inner| inner.kind() == Kind::Name)
            && let Some(index) = self.symbol_at(name)
        {
            self.facts.types[name.id()] = ty.clone();
            self.facts.symbols[index].ty = ty;
        }
    }

    fn enter_tagged(&mut self, node: Node<'a>) {
        let (name, defines) = (node.child(Role::Tag), node.child(Role::Body).is_some());
        let known = name.and_then(|name| self.find((Namespace::Tag, name.text())));
        let index = match known.filter(|&index| !defines || self.facts.symbols[index].definition.is_none()) {
            Some(index) => index,
            None => {
                let index =
                    self.add(SymbolKind::Tag, name.map(|name| (Namespace::Tag, name.text())), self.scopes.len() - 1);
                self.facts.symbols[index].ty =
                    if node.kind() == Kind::Enum { Scalar::Int.into() } else { Type::Record(index) };
                index
            }
        };
        self.bind(name.unwrap_or(node), index, defines || known.is_none());
        if defines {
            self.facts.symbols[index].definition = Some(node.id());
            self.last_enumerator = Some(-1);
        }
        self.facts.types[node.id()] = self.facts.symbols[index].ty.clone();
    }

    fn enter_name(&mut self, name: Node<'a>) {
        let parent = name.parent();
        match name.role() {
            Role::Tag => {}
            Role::Declarator => self.declare(name),
            Role::Label => {
                let key = (Namespace::Labels(self.function), name.text());
                let index = self.find(key).unwrap_or_else(|| self.add(SymbolKind::Label, Some(key), 0));
                self.bind(name, index, parent.kind() == Kind::Labelled);
                if parent.kind() == Kind::Labelled {
                    self.facts.symbols[index].definition = Some(parent.id());
                }
            }
            Role::Member => {
                let owner = match parent.kind() {
                    Kind::Member => parent.child(Role::Operand),
                    _ => {
                        parent.enclosing(Kind::Initialised).and_then(|declarator| declarator.parent().child(Role::Type))
                    }
                };
                if let Some(&Type::Record(record)) = owner.map(|owner| self.facts.types[owner.id()].innermost()) {
                    self.refer(name, Namespace::Members(record));
                }
            }
            _ => self.refer(name, Namespace::Ordinary),
        }
    }

    fn declare(&mut self, name: Node<'a>) {
        let declaration = Declared::of(name).declaration;
        let (mut namespace, mut depth) = (Namespace::Ordinary, self.scopes.len() - 1);
        let kind = match declaration.kind() {
            Kind::Typedef => SymbolKind::Typedef,
            Kind::Parameter => SymbolKind::Parameter,
            Kind::Enumerator => SymbolKind::Enumerator,
            Kind::Field => {
                // The fields of an anonymous member are found through the record around it.
                let is_member = |record: &Node| {
                    record.parent().kind() == Kind::Field && record.parent().declared().next().is_none()
                };
                let record =
                    name.ancestors().filter(|node| node.kind() == Kind::Record).find(|record| !is_member(record));
                if let Some(&Type::Record(index)) = record.map(|record| &self.facts.types[record.id()]) {
                    (namespace, depth) = (Namespace::Members(index), 0);
                }
                SymbolKind::Field
            }
            _ if name.parent().kind() == Kind::FunctionOf || declaration.kind() == Kind::Function => {
                depth = 0;
                SymbolKind::Function
            }
            _ => SymbolKind::Variable,
        };
        let key = (namespace, name.text());
        let earlier = self.find(key).filter(|&index| depth == 0 && self.facts.symbols[index].kind == kind);
        let index = earlier.unwrap_or_else(|| self.add(kind, Some(key), depth));
        self.bind(name, index, true);
        self.facts.symbols[index].is_overloaded |=
            kind == SymbolKind::Function && declaration.attribute("overloadable").is_some();
        if declaration.kind() == Kind::Function {
            self.facts.symbols[index].definition = Some(declaration.id());
        }
    }

    fn refer(&mut self, name: Node<'a>, namespace: Namespace) {
        if let Some(index) = self.find((namespace, name.text())) {
            self.bind(name, index, false);
        }
    }

    fn find(&self, key: Key<'a>) -> Option<usize> {
        self.visible.get(&key)?.last().copied()
    }

    fn add(&mut self, kind: SymbolKind, key: Option<Key<'a>>, depth: usize) -> usize {
        let index = self.facts.symbols.len();
        let (declarations, uses) = (Vec::new(), Vec::new());
        self.facts.symbols.push(SymbolEntry {
            kind,
            ty: Type::Unknown,
            declarations,
            uses,
            definition: None,
            value: None,
            is_overloaded: false,
        });
        if let Some(key) = key {
            self.visible.entry(key).or_default().push(index);
            self.scopes[depth].push(key);
        }
        index
    }

    fn bind(&mut self, node: Node, index: usize, declares: bool) {
        self.facts.symbol_at[node.id()] = Some(index as u32);
        let symbol = &mut self.facts.symbols[index];
        if declares { symbol.declarations.push(node.id()) } else { symbol.uses.push(node.id()) }
    }
}
