//! Scopes: which declaration each name refers to.

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::flaws::{CheckError, Checked, FlawEntry, invalid};
use super::symbol::SymbolEntry;
use super::{Declared, Kind, Language, Node, Program, Role, Scalar, SymbolKind, Type};

pub(super) fn opens_scope(node: Node) -> bool {
    match node.kind() {
        Kind::Function | Kind::For | Kind::Block => true,
        // The parameters of a definition stay visible in its body.
        Kind::FunctionOf => {
            let outside = node.ancestors().take(super::typing::DEEPEST_TYPE).find(|outer| !outer.is_declarator());
            outside.is_none_or(|declaration| declaration.kind() != Kind::Function)
        }
        _ => false,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Ordinary,
    Tag,
    /// The members of the record with this index.
    Members(usize),
    /// The labels of the function with this id.
    Labels(usize),
}

type Key<'a> = (Namespace, &'a str);

/// What lies around a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Enclosing {
    pub in_loop: bool,
    /// The id of the innermost switch.
    pub switch: Option<usize>,
    /// Whether a constant is needed, so that compilers take a `const` variable for its value.
    pub folds_variables: bool,
    /// The id of the function's definition.
    pub function: Option<usize>,
    /// The index of the record through which a field that is declared here is named.
    record: Option<usize>,
}

/// One walk in source order that binds names and, on leaving a node, types it.
pub(super) struct Resolver<'a> {
    pub facts: Facts,
    pub around: Enclosing,
    /// What the function being read returns.
    pub result: Type,
    pub next_enumerator: Option<i128>,
    pub packings: Vec<(usize, Option<usize>)>,
    /// The labels of each switch so far; `None` is `default`.
    pub cases: rustc_hash::FxHashSet<(usize, Option<i128>)>,
    /// For each name, its meanings from the outermost scope in.
    visible: FxHashMap<Key<'a>, Vec<usize>>,
    scopes: Vec<Vec<Key<'a>>>,
}

pub(super) fn analyse(program: &Program) -> Facts {
    let mut resolver = Resolver {
        facts: Facts::for_nodes(program.entries.len()),
        around: Enclosing::default(),
        result: Type::Unknown,
        next_enumerator: None,
        packings: program.packings(),
        cases: Default::default(),
        visible: FxHashMap::default(),
        scopes: vec![Vec::new()],
    };
    let mut open: Vec<(Node, Enclosing)> = Vec::new();
    for node in program.nodes() {
        while let Some((finished, outside)) = open.pop_if(|(outer, _)| !outer.contains(node)) {
            resolver.leave(finished, outside);
        }
        open.push((node, resolver.around));
        resolver.enter(node);
    }
    while let Some((finished, outside)) = open.pop() {
        resolver.leave(finished, outside);
    }
    resolver.check_labels(program);
    resolver.facts.flaws.sort_by_key(|flaw| flaw.node);
    resolver.facts
}

impl<'a> Resolver<'a> {
    fn enter(&mut self, node: Node<'a>) {
        self.around.folds_variables |= node.role() == Role::Size;
        match node.kind() {
            Kind::Function => self.around.function = Some(node.id()),
            Kind::Record | Kind::Enum => self.enter_tagged(node),
            Kind::Name => self.enter_name(node),
            Kind::While | Kind::Do | Kind::For => self.around.in_loop = true,
            Kind::Switch => self.around.switch = Some(node.id()),
            Kind::Case | Kind::Enumerator | Kind::Attribute => self.around.folds_variables = true,
            Kind::Block => self.around.folds_variables = false,
            _ => {}
        }
        if node.role() == Role::Value && node.parent().kind() == Kind::Initialised {
            self.around.folds_variables = self.initialised(node.parent()).is_some_and(|index| {
                let variable = &self.facts.symbols[index];
                variable.is_static || (variable.qualifiers.is_const && variable.ty.is_integer())
            });
        }
        if opens_scope(node) {
            self.scopes.push(Vec::new());
        }
    }

    fn leave(&mut self, node: Node<'a>, outside: Enclosing) {
        if opens_scope(node) {
            for key in self.scopes.pop().unwrap_or_default() {
                self.visible.get_mut(&key).and_then(Vec::pop);
            }
        }
        self.check(node);
        self.around = outside;
    }

    /// Notes the flaw, if there is one.
    pub fn report<T>(&mut self, node: Node, checked: Checked<T>) -> Option<T> {
        match checked {
            Ok(value) => return Some(value),
            Err(CheckError::Consequence) => {}
            Err(problem) => self.facts.flaws.push(FlawEntry { node: node.id(), problem }),
        }
        None
    }

    /// The symbol that a declarator declares.
    pub fn initialised(&self, declarator: Node) -> Option<usize> {
        self.facts.symbol_at(declarator.declarator_chain().last()?)
    }

    fn check_labels(&mut self, program: &Program) {
        for index in 0..self.facts.symbols.len() {
            let label = &self.facts.symbols[index];
            if let (SymbolKind::Label, None, Some(&first)) = (label.kind, label.definition, label.uses.first()) {
                let name = program.node(first);
                self.report::<()>(name, invalid(format!("there is no label `{}` in this function", name.text())));
            }
        }
    }

    fn enter_tagged(&mut self, node: Node<'a>) {
        let name = node.child(Role::Tag);
        let defines = node.child(Role::Body).is_some();
        let key = name.map(|name| (Namespace::Tag, name.text()));
        let depth = self.scopes.len() - 1;
        let known = key.and_then(|key| self.find(key));
        let completes = |tag: &SymbolEntry| tag.definition.is_none() && tag.depth == depth;
        let index = known.filter(|&index| !defines || completes(&self.facts.symbols[index])).unwrap_or_else(|| {
            let index = self.add(SymbolKind::Tag, key, depth);
            self.facts.symbols[index].ty =
                if node.kind() == Kind::Enum { Scalar::Uint.into() } else { Type::Record(index) };
            index
        });
        self.bind(name.unwrap_or(node), index, defines || known.is_none());
        if defines {
            self.facts.symbols[index].definition = Some(node.id());
            self.next_enumerator = Some(0);
        }
        // The fields of an anonymous member are found through the record around it.
        if !node.is_anonymous_member() {
            self.around.record = Some(index);
        }
        self.facts.types[node.id()] = self.facts.symbols[index].ty.clone();
    }

    fn enter_name(&mut self, name: Node<'a>) {
        let parent = name.parent();
        match name.role() {
            // A member is bound once the type that holds it is known.
            Role::Tag | Role::Member => {}
            Role::Item if parent.kind() == Kind::Attribute && name.program().language() == Language::OpenCl => {}
            Role::Declarator => self.declare(name),
            Role::Label => {
                let key = (Namespace::Labels(self.around.function.unwrap_or(0)), name.text());
                let index = self.find(key).unwrap_or_else(|| self.add(SymbolKind::Label, Some(key), 0));
                let defines = parent.kind() == Kind::Labelled;
                self.bind(name, index, defines);
                if defines && self.facts.symbols[index].definition.replace(parent.id()).is_some() {
                    self.report_redefinition(name);
                }
            }
            _ => {
                if let Some(index) = self.find((Namespace::Ordinary, name.text())) {
                    self.bind(name, index, false);
                }
            }
        }
    }

    fn declare(&mut self, name: Node<'a>) {
        let declaration = Declared::of(name).declaration;
        let mut namespace = Namespace::Ordinary;
        let mut depth = self.scopes.len() - 1;
        let nearest = name.ancestors().find(|outer| outer.kind() != Kind::Wrapped);
        let kind = match declaration.kind() {
            Kind::Typedef => SymbolKind::Typedef,
            Kind::Parameter => SymbolKind::Parameter,
            Kind::Enumerator => SymbolKind::Enumerator,
            Kind::Field => {
                if let Some(record) = self.around.record {
                    namespace = Namespace::Members(record);
                    depth = 0;
                }
                SymbolKind::Field
            }
            Kind::Function => SymbolKind::Function,
            _ if declaration.declares_labels() => {
                namespace = Namespace::Labels(self.around.function.unwrap_or(0));
                SymbolKind::Label
            }
            _ if nearest.is_some_and(|layer| layer.kind() == Kind::FunctionOf) => SymbolKind::Function,
            _ => SymbolKind::Variable,
        };
        if kind == SymbolKind::Function || (kind == SymbolKind::Variable && declaration.has_qualifier("extern")) {
            depth = 0;
        }
        let key = (namespace, name.text());
        let meanings = self.visible.get(&key).map_or(&[][..], Vec::as_slice);
        let earlier = if depth == 0 { meanings.first() } else { meanings.last() };
        let earlier = earlier.copied().filter(|&index| self.facts.symbols[index].depth == depth);
        let repeated = earlier.filter(|&index| depth == 0 && self.facts.symbols[index].kind == kind);
        let may_repeat = repeated.is_some() && !matches!(kind, SymbolKind::Field | SymbolKind::Enumerator);
        if earlier.is_some() && !may_repeat && kind != SymbolKind::Typedef {
            self.report_redefinition(name);
        }
        let index = repeated.filter(|_| may_repeat).unwrap_or_else(|| self.add(kind, Some(key), depth));
        self.bind(name, index, true);
        if declaration.kind() == Kind::Function {
            self.facts.symbols[index].definition = Some(declaration.id());
        }
    }

    pub fn report_redefinition(&mut self, name: Node) {
        self.report::<()>(name, invalid(format!("`{}` is defined twice", name.text())));
    }

    /// Binds the name of a member of this record.
    pub fn select(&mut self, record: usize, name: Node<'a>) -> Option<usize> {
        let field = self.find((Namespace::Members(record), name.text()))?;
        self.bind(name, field, false);
        self.facts.types[name.id()] = self.facts.symbols[field].ty.clone();
        Some(field)
    }

    pub fn find(&self, key: Key<'a>) -> Option<usize> {
        self.visible.get(&key)?.last().copied()
    }

    fn add(&mut self, kind: SymbolKind, key: Option<Key<'a>>, depth: usize) -> usize {
        let index = self.facts.symbols.len();
        self.facts.symbols.push(SymbolEntry::new(kind, depth));
        if let Some(key) = key {
            let meanings = self.visible.entry(key).or_default();
            let outer = meanings.partition_point(|&other| self.facts.symbols[other].depth <= depth);
            meanings.insert(outer, index);
            self.scopes[depth].push(key);
        }
        index
    }

    fn bind(&mut self, node: Node, index: usize, declares: bool) {
        self.facts.bindings[node.id()] = Some(index as u32);
        let symbol = &mut self.facts.symbols[index];
        if declares { symbol.declarations.push(node.id()) } else { symbol.uses.push(node.id()) }
    }
}

impl Node<'_> {
    /// Whether this is a struct or union with neither a tag nor a name, inside another.
    pub(super) fn is_anonymous_member(self) -> bool {
        self.kind() == Kind::Record
            && self.parent().kind() == Kind::Field
            && self.child(Role::Tag).is_none()
            && self.parent().child(Role::Declarator).is_none()
    }
}
