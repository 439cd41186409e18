//! What code reads and changes.

use std::collections::HashSet;

use super::{Kind, Node, Program, Role, Space, Symbol, SymbolKind, Type, builtins};

/// What happens to a variable where its name is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariableUse {
    Read,
    /// It, or a part of it, is assigned or stepped.
    Write,
    /// Its address is taken, so anything may happen.
    Address,
}

impl<'a> Node<'a> {
    /// The largest lvalue around this one that lies in the same object: `a` gives `a[i].x`.
    pub fn place(self) -> Node<'a> {
        let wider = |inner: &Node<'a>| {
            let outer = inner.parent();
            let stays_inside = match outer.kind() {
                Kind::Parentheses => true,
                Kind::Member | Kind::Index => inner.role() == Role::Operand && !inner.ty().is_pointer(),
                Kind::Unary => outer.operator() == "*" && matches!(inner.ty(), Type::Array(..)),
                _ => false,
            };
            stays_inside.then_some(outer)
        };
        std::iter::successors(Some(self), wider).last().unwrap_or(self)
    }

    pub fn access(self) -> VariableUse {
        let place = self.place();
        match place.parent().kind() {
            Kind::Assign if place.role() == Role::Left => VariableUse::Write,
            Kind::Step => VariableUse::Write,
            Kind::Unary if place.parent().operator() == "&" => VariableUse::Address,
            _ if place.parent().is_opaque() => VariableUse::Address,
            _ if matches!(place.ty(), Type::Array(..)) => VariableUse::Address,
            _ => VariableUse::Read,
        }
    }

    /// The lvalue that an assignment or a step changes.
    pub fn target(self) -> Option<Node<'a>> {
        match self.kind() {
            Kind::Assign => self.child(Role::Left),
            Kind::Step => self.child(Role::Operand),
            _ => None,
        }
    }

    /// The name from which an lvalue or a pointer is reached: `p` in `(p + 1)->a[i]`.
    pub fn base(self) -> Option<Node<'a>> {
        let inner = |node: &Node<'a>| match node.kind() {
            Kind::Parentheses => node.children().next(),
            Kind::Member | Kind::Index | Kind::Cast | Kind::Unary | Kind::Step => node.child(Role::Operand),
            Kind::Binary => node.children().find(|operand| operand.ty().element().is_some()),
            _ => None,
        };
        std::iter::successors(Some(self), inner).last().filter(|last| last.kind() == Kind::Name)
    }

    /// The variable that holds this lvalue, unless a pointer leads to it.
    pub fn variable(self) -> Option<Symbol<'a>> {
        self.base().filter(|name| name.place().contains(self))?.symbol().filter(|symbol| symbol.is_variable())
    }

    /// This function, and all that it calls.
    pub fn reachable_functions(self) -> Vec<Node<'a>> {
        let mut functions = vec![self];
        let mut seen = HashSet::from([self.id()]);
        let mut next = 0;
        while let Some(&function) = functions.get(next) {
            let called = function
                .mentions()
                .filter(|symbol| symbol.kind() == SymbolKind::Function)
                .flat_map(Symbol::declarations);
            let bodies = called.map(|declared| declared.declaration).filter(|callee| callee.kind() == Kind::Function);
            functions.extend(bodies.filter(|callee| seen.insert(callee.id())));
            next += 1;
        }
        functions
    }

    /// Whether this kernel has an atomic or a `volatile` global access, by which groups can hear of each other.
    pub fn may_hear_other_groups(self) -> bool {
        let hears = |node: Node| {
            node.builtin().is_some_and(builtins::is_atomic)
                || (node.is_expression() && node.qualifiers().is_volatile && node.qualifiers().space == Space::Global)
        };
        self.reachable_functions().into_iter().flat_map(Node::subtree).any(hears)
    }

    /// Whether it also has a `goto`, or a loop that does more than count.
    pub fn may_wait_for_other_groups(self) -> bool {
        let counts = |round: Node| {
            round.child(Role::Update).is_some() && round.child(Role::Condition).is_some_and(Node::is_inert)
        };
        let may_spin = |node: Node| node.kind() == Kind::Goto || (node.is_loop() && !counts(node));
        self.may_hear_other_groups() && self.reachable_functions().into_iter().flat_map(Node::subtree).any(may_spin)
    }

    /// Whether evaluating this changes nothing.
    pub fn is_pure(self) -> bool {
        let impure = self.program.facts.impure_functions.get_or_init(|| impure_functions(self.program));
        !self.subtree().any(|node| {
            node.target().is_some() || is_impure_call(node, impure) || jumps_or_hides(node) || is_volatile_access(node)
        })
    }

    /// Whether a statement changes nothing but its own variables, surely ends, and is entered and left in the ordinary way.
    pub fn is_inert(self) -> bool {
        let impure = self.program.facts.impure_functions.get_or_init(|| impure_functions(self.program));
        self.subtree().all(|node| match node.kind() {
            _ if is_volatile_access(node) || may_not_end(node) => false,
            Kind::Break | Kind::Continue | Kind::Case => node.jump_target().is_some_and(|target| self.contains(target)),
            Kind::Assign | Kind::Step => {
                node.target().and_then(Node::variable).is_some_and(|own| self.contains(own.declared().name))
            }
            kind => kind != Kind::Labelled && !jumps_or_hides(node) && !is_impure_call(node, impure),
        })
    }

    /// Whether this is an expression that is evaluated at run time, and so need not be a constant.
    pub fn is_evaluated(self) -> bool {
        let needs_constant = |outer: Node| match outer.kind() {
            Kind::Sizeof | Kind::Typeof | Kind::Attribute | Kind::Enumerator | Kind::Case | Kind::Unit => true,
            Kind::Declaration => {
                outer.has_qualifier("static")
                    || (outer.has_qualifier("constant")
                        && !outer.declared().all(|declared| declared.name.ty().is_pointer()))
            }
            _ => outer.role() == Role::Size,
        };
        let mut around = std::iter::once(self).chain(self.ancestors()).take_while(|outer| outer.kind() != Kind::Block);
        self.is_expression() && !around.any(needs_constant)
    }

    /// Whether this is an expression whose value is read.
    pub fn is_read_expression(self) -> bool {
        let is_callee = self.role() == Role::Operand && self.parent().kind() == Kind::Call;
        self.is_expression()
            && !is_callee
            && (self.ty().is_pointer() && self.place() != self || self.access() == VariableUse::Read)
    }

    /// Whether nothing uses the value of this expression.
    pub fn is_discarded(self) -> bool {
        let whole = self.with_parentheses();
        match whole.parent().kind() {
            Kind::Evaluate => {
                let labels = whole.ancestors().skip(1).take_while(|outer| outer.kind() == Kind::Labelled);
                let statement = labels.last().unwrap_or(whole.parent());
                statement.parent().parent().kind() != Kind::StatementExpression || statement.next_sibling().is_some()
            }
            Kind::For => whole.role() != Role::Condition,
            Kind::Comma => whole.role() == Role::Left || whole.parent().parent().kind() == Kind::For,
            _ => false,
        }
    }

    /// The type to which this expression is converted where it stands.
    pub fn expected_type(self) -> Option<&'a Type> {
        let parent = self.parent();
        match parent.kind() {
            Kind::Cast => Some(parent.ty()),
            Kind::Assign if self.role() == Role::Right && parent.operator() == "=" => Some(parent.ty()),
            Kind::Initialised => Some(parent.declarator_chain().last()?.ty()),
            Kind::CompoundLiteral => Some(parent.ty()),
            Kind::Designated => parent.children_as(Role::Member).last().map(Node::ty),
            Kind::List if self.ancestors().take_while(|outer| outer.kind() == Kind::List).count() < 64 => {
                match parent.expected_type()? {
                    Type::Array(element, _) => Some(element),
                    Type::Record(tag) => {
                        let position = parent.children().position(|item| item == self)?;
                        self.program.symbol(*tag).fields().nth(position).map(Symbol::ty)
                    }
                    _ => None,
                }
            }
            Kind::Return => match self.enclosing(Kind::Function)?.declared().next()?.name.ty() {
                Type::Function(result) => Some(result),
                _ => None,
            },
            Kind::Call => {
                let function = parent.callee()?.symbol().filter(|function| !function.is_overloaded())?.definition()?;
                Some(function.parameters().get(parent.arguments().position(|argument| argument == self)?)?.ty())
            }
            _ => None,
        }
    }
}

impl<'a> Symbol<'a> {
    /// Whether a variable keeps the value that it starts with.
    pub fn is_unchanging(self) -> bool {
        self.uses().all(|name| name.access() == VariableUse::Read)
    }

    /// Whether this use of a pointer assigns it a value that is not based on its own.
    pub fn is_reseated_by(self, name: Node) -> bool {
        let source = || name.next_sibling()?.base()?.symbol();
        name.parent().is(Kind::Assign, "=") && name.role() == Role::Left && source() != Some(self)
    }

    /// The calls of a function.
    pub fn calls(self) -> impl Iterator<Item = Node<'a>> {
        self.uses().map(Node::parent).filter(move |call| call.callee().and_then(Node::symbol) == Some(self))
    }
}

/// C counts even a read as an effect.
fn is_volatile_access(node: Node) -> bool {
    matches!(node.kind(), Kind::Name | Kind::Member | Kind::Index | Kind::Unary)
        && node.is_expression()
        && node.qualifiers().is_volatile
        && node.place() == node
        && node.access() != VariableUse::Address
}

/// Whether this is a loop that is not known to end. A loop ends if its condition is always false, or if it counts.
/// A signed counter must stop before it overflows, since that is undefined.
fn may_not_end(node: Node) -> bool {
    let counts = || {
        let condition = node.child(Role::Condition)?;
        let update = node.child(Role::Update)?;
        let counter = update.target()?.symbol()?;
        let is_stepped = update.kind() == Kind::Step
            || (matches!(update.operator(), "+=" | "-=") && update.child(Role::Right)?.value()? != 0);
        let only_reads = |name: Node| {
            name.access() == VariableUse::Read
                || (name.access() == VariableUse::Write && (update.contains(name) || !repeats(node, name)))
        };
        let scalar = counter.ty().scalar()?;
        // An unsigned counter wraps, but `<` stops it first if the bound is no wider.
        let is_narrow =
            |bound: Node| bound.ty().scalar().is_some_and(|own| !own.is_float() && own.size() <= scalar.size());
        let is_below = condition.is(Kind::Binary, "<")
            && condition.child(Role::Left)?.symbol() == Some(counter)
            && is_narrow(condition.child(Role::Right)?);
        let is_bounded = scalar.is_signed_integer() || (is_below && update.is(Kind::Step, "++"));
        Some(
            is_stepped
                && is_bounded
                && counter.ty().is_integer()
                && scalar.size() >= 4
                && counter.uses().all(only_reads),
        )
    };
    node.is_loop() && !node.child(Role::Condition).is_some_and(is_always_zero) && counts() != Some(true)
}

/// Whether this is the constant 0, or a variable that starts as 0 and never changes.
fn is_always_zero(expression: Node) -> bool {
    let variable = expression.symbol().filter(|symbol| symbol.is_variable() && symbol.is_unchanging());
    let first_value = variable.and_then(|variable| variable.declared().value());
    first_value.unwrap_or(expression).value() == Some(0)
}

/// Whether `part` runs in each round of the loop.
fn repeats(repeated: Node, part: Node) -> bool {
    repeated.contains(part) && !repeated.child(Role::Start).is_some_and(|start| start.contains(part))
}

fn jumps_or_hides(node: Node) -> bool {
    node.is_opaque() || matches!(node.kind(), Kind::Return | Kind::Break | Kind::Continue | Kind::Goto)
}

fn is_impure_call(node: Node, impure_functions: &HashSet<usize>) -> bool {
    node.kind() == Kind::Call
        && match node.builtin() {
            Some(name) => !builtins::is_pure(name),
            None => {
                node.callee().and_then(Node::symbol).is_none_or(|function| impure_functions.contains(&function.index()))
            }
        }
}

/// The functions that may change something other than their own variables, or may not end.
fn impure_functions(program: &Program) -> HashSet<usize> {
    let none = HashSet::new();
    let has_effect = |function: Node| {
        function.subtree().any(|node| {
            let is_own = |variable: Symbol| function.contains(variable.declared().name);
            node.target().is_some_and(|target| !target.variable().is_some_and(is_own))
                || is_impure_call(node, &none)
                || node.is_opaque()
                || is_volatile_access(node)
                || may_not_end(node)
        })
    };
    let functions = program.symbols_of(SymbolKind::Function);
    let mut pending: Vec<Symbol> =
        functions.filter(|f| f.is_overloaded() || f.definition().is_some_and(has_effect)).collect();
    let mut impure = HashSet::new();
    while let Some(function) = pending.pop() {
        if impure.insert(function.index()) {
            pending.extend(function.uses().filter_map(|name| name.enclosing(Kind::Function)?.declared_symbol()));
        }
    }
    impure
}
