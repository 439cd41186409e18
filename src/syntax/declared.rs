//! Reading declarations.

use super::{Kind, Node, Role, Space, Symbol, Type};

/// They are read again for each name of a declaration. The type checker refuses more.
pub(super) const MAX_SPECIFIERS: usize = 64;

/// One name that a declaration introduces, such as `b` in `int a, *b = 0;`.
#[derive(Clone, Copy)]
pub(crate) struct Declared<'a> {
    pub name: Node<'a>,
    /// All that belongs to this name alone: `*b = 0`.
    pub declarator: Node<'a>,
    /// The declaration, typedef, field, parameter, enumerator or function.
    pub declaration: Node<'a>,
}

impl<'a> Declared<'a> {
    pub(super) fn of(name: Node<'a>) -> Declared<'a> {
        let outer = |node: &Node<'a>| node.parent().is_declarator().then(|| node.parent());
        let declarator = std::iter::successors(Some(name), outer).last().unwrap_or(name);
        Declared { name, declarator, declaration: declarator.parent() }
    }

    pub fn value(self) -> Option<Node<'a>> {
        self.declarator.child(Role::Value)
    }

    /// The declarator without its initial value.
    pub fn shape(self) -> Node<'a> {
        self.value().and(self.declarator.child(Role::Declarator)).unwrap_or(self.declarator)
    }

    pub fn is_alone(self) -> bool {
        self.declaration.children_as(Role::Declarator).nth(1).is_none()
    }

    /// The qualifiers and the type that all names of the declaration share.
    pub fn specifiers(self) -> &'a str {
        let first = self.declaration.child(Role::Declarator).unwrap_or(self.declarator);
        self.name.program().source()[self.declaration.span().start..first.span().start].trim_end()
    }
}

impl<'a> Node<'a> {
    pub(super) fn is_declarator(self) -> bool {
        matches!(self.kind(), Kind::Initialised | Kind::PointerTo | Kind::ArrayOf | Kind::FunctionOf | Kind::Wrapped)
    }

    /// Whether this is a keyword that the grammar reads as the name of a type.
    pub(super) fn is_type_keyword(self) -> bool {
        self.role() == Role::Type && matches!(self.text(), "__auto_type" | "__label__" | "default")
    }

    /// Whether this is `__label__ a, b;`, which makes labels local to a block.
    pub(super) fn declares_labels(self) -> bool {
        self.kind() == Kind::Declaration && self.tokens().next() == Some("__label__")
    }

    /// A declarator and those nested in it, down to the name.
    pub(super) fn declarator_chain(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(Some(self), |outer| outer.is_declarator().then(|| outer.child(Role::Declarator))?)
    }

    /// The names that a declaration, typedef, field, parameter or function introduces.
    pub fn declared(self) -> impl Iterator<Item = Declared<'a>> {
        self.children_as(Role::Declarator).filter_map(move |declarator| {
            let name = declarator.declarator_chain().find(|inner| inner.kind() == Kind::Name)?;
            Some(Declared { name, declarator, declaration: self })
        })
    }

    /// The first symbol that a declaration introduces.
    pub fn declared_symbol(self) -> Option<Symbol<'a>> {
        self.declared().next()?.name.symbol()
    }

    /// The part of a function or prototype that holds its name and parameter list.
    pub fn signature(self) -> Option<Node<'a>> {
        self.child(Role::Declarator)?.declarator_chain().filter(|inner| inner.kind() == Kind::FunctionOf).last()
    }

    /// What a function returns. For anything else it is `Unknown`.
    pub fn result_type(self) -> &'a Type {
        match self.declared().next().map(|declared| declared.name.ty()) {
            Some(Type::Function(result)) if self.kind() == Kind::Function => result,
            _ => &Type::Unknown,
        }
    }

    /// The parameters of a function or prototype. `(void)` has none.
    pub fn parameters(self) -> Vec<Node<'a>> {
        let listed = self.signature().into_iter().flat_map(|signature| signature.children_as(Role::Parameter));
        listed.filter(|parameter| parameter.text() != "void").collect()
    }

    /// A declaration's qualifier, with or without underscores.
    pub fn qualifier(self, word: &str) -> Option<Node<'a>> {
        self.specifiers().find(|child| child.kind() == Kind::Qualifier && child.qualifier_word() == word)
    }

    /// A qualifier without its underscores.
    pub(super) fn qualifier_word(self) -> &'a str {
        match self.tokens().next().unwrap_or_default().trim_matches('_') {
            "kernel_exec" => "kernel",
            word => word,
        }
    }

    /// The children of a declaration that come before its declarators.
    pub(super) fn specifiers(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children().take(MAX_SPECIFIERS + 1).take_while(|child| child.role() != Role::Declarator)
    }

    pub fn has_qualifier(self, word: &str) -> bool {
        self.qualifier(word).is_some()
    }

    /// The address space among a declaration's qualifiers.
    pub fn space(self) -> Space {
        let spaces = [("global", Space::Global), ("local", Space::Local), ("constant", Space::Constant)];
        spaces.into_iter().find(|(word, _)| self.has_qualifier(word)).map_or(Space::Private, |(_, space)| space)
    }
}
