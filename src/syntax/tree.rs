//! The syntax tree: nodes in one array, each followed by its descendants.

use std::ops::Range;

use super::facts::Facts;
use super::{Language, Span, Symbol, SymbolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Unit,
    /// Text that did not parse. Its children are the names in it.
    Unparsed,
    /// A construct that is kept whole, such as a block literal. Its children are the names in it.
    Opaque,
    /// Inline assembly, as the value of an `Evaluate`. Its outputs are `Left` and its inputs `Argument`.
    Asm,

    Function,
    /// Also `_Static_assert`, which declares nothing.
    Declaration,
    Typedef,
    Field,
    Parameter,
    Enumerator,

    Qualifier,
    /// Its children are the attributes' names, each followed by its `Argument`s.
    Attribute,
    Builtin,
    Typeof,
    Record,
    Enum,
    /// The braces of a struct, union or enum.
    Members,
    /// A type on its own, as in a cast.
    TypeName,

    /// A declarator with its initial value.
    Initialised,
    PointerTo,
    ArrayOf,
    FunctionOf,
    /// A declarator in parentheses or with attributes.
    Wrapped,

    Block,
    Evaluate,
    If,
    Switch,
    /// A range of cases ends with its `Right`.
    Case,
    While,
    Do,
    For,
    Return,
    Break,
    Continue,
    Goto,
    Labelled,
    /// A statement with attributes before it.
    Attributed,

    Name,
    Literal,
    Parentheses,
    Unary,
    /// `++` or `--`.
    Step,
    Binary,
    Assign,
    Comma,
    Conditional,
    Cast,
    /// `sizeof`, or another question about a type: `_Alignof`, `vec_step`, `__builtin_offsetof`.
    Sizeof,
    Call,
    Index,
    Member,
    Vector,
    /// `({ ... })`.
    StatementExpression,
    /// `__builtin_astype`.
    Reinterpret,
    /// `__builtin_convertvector`.
    ConvertVector,
    /// `_Generic`. Its children are the controlling expression, and then each type with its expression.
    Generic,
    CompoundLiteral,

    /// An initialiser in braces.
    List,
    /// An index is a `Size`, and the two ends of a range are each an `Index`.
    Designated,
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Item,
    Type,
    Declarator,
    Parameter,
    Size,
    Value,
    Body,
    Start,
    Condition,
    Update,
    Then,
    Else,
    Left,
    Right,
    /// The only operand, or what is called, indexed or selected from.
    Operand,
    Argument,
    Index,
    Member,
    Tag,
    Label,
}

pub(super) struct NodeEntry {
    pub kind: Kind,
    pub role: Role,
    pub parent: u32,
    /// One past the last descendant.
    pub end: u32,
    pub tokens: Range<u32>,
}

/// A source text with its tree, names and types.
pub(crate) struct Program {
    pub(super) source: String,
    pub(super) language: Language,
    /// Every token but the directives.
    pub(super) tokens: Vec<Span>,
    pub(super) directives: Vec<Span>,
    pub(super) entries: Vec<NodeEntry>,
    /// Each place that did not parse: its node, and the token that is missing there, if that is all.
    pub(super) errors: Vec<(usize, Option<&'static str>)>,
    pub(super) facts: Facts,
}

impl Program {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn language(&self) -> Language {
        self.language
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { program: self, id }
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node<'_>> + Clone {
        self.root().subtree()
    }

    pub fn all(&self, kind: Kind) -> impl DoubleEndedIterator<Item = Node<'_>> + Clone {
        self.root().all(kind)
    }

    pub fn tokens(&self) -> &[Span] {
        &self.tokens
    }

    pub fn directives(&self) -> &[Span] {
        &self.directives
    }

    /// Whether any directive is left for a preprocessor, so that the tree may not be what the compiler sees.
    pub fn has_macros(&self) -> bool {
        self.directives.iter().any(|span| !self.source[span.clone()].contains("pragma"))
    }

    /// How many places did not parse.
    pub fn errors(&self) -> usize {
        self.errors.len()
    }

    pub fn kernels(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().children().filter(|item| item.kind() == Kind::Function && item.has_qualifier("kernel"))
    }

    pub fn function(&self, name: &str) -> Option<Node<'_>> {
        self.symbols().find(|symbol| symbol.kind() == SymbolKind::Function && symbol.name() == name)?.definition()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(super) program: &'a Program,
    pub(super) id: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a NodeEntry {
        &self.program.entries[self.id]
    }

    /// Its place in source order, from 0 to the number of nodes.
    pub fn id(self) -> usize {
        self.id
    }

    pub fn program(self) -> &'a Program {
        self.program
    }

    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    pub fn role(self) -> Role {
        self.entry().role
    }

    pub fn token_range(self) -> Range<usize> {
        self.entry().tokens.start as usize..self.entry().tokens.end as usize
    }

    pub fn token_count(self) -> usize {
        self.token_range().len()
    }

    pub fn tokens(self) -> impl DoubleEndedIterator<Item = &'a str> + Clone {
        self.program.tokens[self.token_range()].iter().map(|span| &self.program.source[span.clone()])
    }

    pub fn span(self) -> Span {
        let tokens = &self.program.tokens[self.token_range()];
        tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    pub fn text(self) -> &'a str {
        &self.program.source[self.span()]
    }

    /// The root is its own parent.
    pub fn parent(self) -> Node<'a> {
        self.program.node(self.entry().parent as usize)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(Some(self), |node| (node.id != 0).then(|| node.parent())).skip(1)
    }

    pub fn enclosing(self, kind: Kind) -> Option<Node<'a>> {
        self.ancestors().find(|node| node.kind() == kind)
    }

    pub fn children(self) -> impl Iterator<Item = Node<'a>> + Clone {
        let inside = move |id: usize| (id < self.entry().end as usize).then(|| self.program.node(id));
        std::iter::successors(inside(self.id + 1), move |child| inside(child.entry().end as usize))
    }

    pub fn next_sibling(self) -> Option<Node<'a>> {
        let end = self.entry().end;
        (end < self.parent().entry().end).then(|| self.program.node(end as usize))
    }

    pub fn child(self, role: Role) -> Option<Node<'a>> {
        self.children_as(role).next()
    }

    pub fn children_as(self, role: Role) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children().filter(move |child| child.role() == role)
    }

    /// This node and all below it, in source order.
    pub fn subtree(self) -> impl DoubleEndedIterator<Item = Node<'a>> + Clone {
        (self.id..self.entry().end as usize).map(move |id| self.program.node(id))
    }

    pub fn all(self, kind: Kind) -> impl DoubleEndedIterator<Item = Node<'a>> + Clone {
        self.subtree().filter(move |node| node.kind() == kind)
    }

    pub fn contains(self, other: Node) -> bool {
        (self.id..self.entry().end as usize).contains(&other.id)
    }

    pub fn is(self, kind: Kind, operator: &str) -> bool {
        self.kind() == kind && self.operator() == operator
    }

    /// The span of the first token that belongs to no child: the operator, in an expression.
    pub fn operator_span(self) -> Span {
        let leading = self.children().next().filter(|first| first.token_range().start == self.token_range().start);
        let index = leading.map_or(self.token_range().start, |first| first.token_range().end);
        self.program.tokens.get(index).cloned().unwrap_or(0..0)
    }

    pub fn operator(self) -> &'a str {
        &self.program.source[self.operator_span()]
    }

    pub fn operands(self) -> Option<(Node<'a>, Node<'a>)> {
        self.child(Role::Left).zip(self.child(Role::Right))
    }

    pub fn arguments(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children_as(Role::Argument)
    }

    /// The name that a call calls.
    pub fn callee(self) -> Option<Node<'a>> {
        self.child(Role::Operand).filter(|name| self.kind() == Kind::Call && name.kind() == Kind::Name)
    }

    /// The name that a call calls, unless the source defines that function.
    pub fn builtin(self) -> Option<&'a str> {
        self.callee().filter(|name| name.symbol().and_then(Symbol::definition).is_none()).map(Node::text)
    }

    /// Whether it calls a built-in that asks about the launch or an object, as `get_global_id` does.
    pub fn is_query(self) -> bool {
        self.builtin().is_some_and(|name| name.starts_with("get_"))
    }

    pub fn without_parentheses(self) -> Node<'a> {
        let inner = |node: &Node<'a>| (node.kind() == Kind::Parentheses).then(|| node.children().next())?;
        std::iter::successors(Some(self), inner).last().unwrap_or(self)
    }

    pub fn with_parentheses(self) -> Node<'a> {
        self.ancestors().take_while(|node| node.kind() == Kind::Parentheses).last().unwrap_or(self)
    }

    pub fn is_expression(self) -> bool {
        match self.kind() {
            Kind::Name => {
                !matches!(self.role(), Role::Type | Role::Declarator | Role::Member | Role::Tag | Role::Label)
                    && !matches!(self.parent().kind(), Kind::Unparsed | Kind::Opaque | Kind::Attribute)
            }
            kind => (Kind::Literal as u8..=Kind::CompoundLiteral as u8).contains(&(kind as u8)),
        }
    }

    /// Statements proper, and the declarations among them.
    pub fn is_statement(self) -> bool {
        match self.kind() {
            Kind::Declaration | Kind::Typedef | Kind::Unparsed => self.parent().kind() == Kind::Block,
            Kind::Block => self.parent().kind() != Kind::Function,
            kind => (Kind::Evaluate as u8..=Kind::Attributed as u8).contains(&(kind as u8)),
        }
    }

    pub fn is_loop(self) -> bool {
        matches!(self.kind(), Kind::While | Kind::Do | Kind::For)
    }

    /// The loop or switch that a `break`, `continue` or `case` belongs to.
    pub fn jump_target(self) -> Option<Node<'a>> {
        self.ancestors().find(|outer| match self.kind() {
            Kind::Break => outer.is_loop() || outer.kind() == Kind::Switch,
            Kind::Continue => outer.is_loop(),
            _ => outer.kind() == Kind::Switch,
        })
    }

    /// How tightly an expression binds: 1 for a comma, up to 16 for a name.
    pub fn precedence(self) -> u8 {
        match self.kind() {
            Kind::Comma => 1,
            Kind::Assign => 2,
            Kind::Conditional => 3,
            Kind::Binary => match self.operator() {
                "||" => 4,
                "&&" => 5,
                "|" => 6,
                "^" => 7,
                "&" => 8,
                "==" | "!=" => 9,
                "<" | ">" | "<=" | ">=" => 10,
                "<<" | ">>" => 11,
                "+" | "-" => 12,
                _ => 13,
            },
            Kind::Step if self.operator_span().start > self.span().start => 15,
            Kind::Unary | Kind::Cast | Kind::Sizeof | Kind::Step => 14,
            Kind::Call | Kind::Index | Kind::Member | Kind::Vector | Kind::CompoundLiteral => 15,
            _ => 16,
        }
    }

    /// The least precedence that an expression in this node's place may have without parentheses.
    pub fn required_precedence(self) -> u8 {
        let parent = self.parent();
        match (parent.kind(), self.role()) {
            (Kind::Binary, Role::Left) => parent.precedence(),
            (Kind::Binary, _) => parent.precedence() + 1,
            (Kind::Assign, Role::Left) => 14,
            (Kind::Conditional, Role::Condition) => 4,
            (Kind::Conditional | Kind::Case | Kind::ArrayOf | Kind::Enumerator, _) => 3,
            (Kind::Unary | Kind::Cast | Kind::Sizeof | Kind::Step, _) => parent.precedence(),
            (Kind::Call | Kind::Index | Kind::Member, Role::Operand) => 15,
            (Kind::Call | Kind::Vector | Kind::Assign | Kind::Initialised | Kind::List | Kind::Designated, _) => 2,
            (Kind::Reinterpret | Kind::ConvertVector | Kind::Generic | Kind::Attribute, _) => 2,
            _ => 1,
        }
    }

    /// Whether the effects of this node cannot be read from its children.
    pub fn is_opaque(self) -> bool {
        matches!(self.kind(), Kind::Unparsed | Kind::Opaque | Kind::Asm)
    }
}
