//! Which code can be reached, and which variables have been set there.
//!
//! One pass in source order is enough: going round a loop again can only set more variables.

use rustc_hash::FxHashMap;

use super::{Warning, Warnings, constant, grow_stack, of_evaluation, overflows};
use crate::syntax::{Kind, Node, Role, Space, Symbol, Type, VariableUse};

/// What holds on the paths to one place, with a bit for each of `Flow::tracked`.
#[derive(Clone, Copy, Default)]
struct Paths {
    exist: bool,
    unset_on_some: u128,
    set_on_some: u128,
}

impl Paths {
    fn add(&mut self, other: Paths) {
        self.exist |= other.exist;
        self.unset_on_some |= other.unset_on_some;
        self.set_on_some |= other.set_on_some;
    }
}

struct Flow<'a, 'w> {
    here: Paths,
    /// The variables in scope that were declared without a value, or that a jump may pass.
    tracked: Vec<Symbol<'a>>,
    breaks: Paths,
    continues: Paths,
    /// The paths to the innermost switch, and whether it has a `default`.
    switch: (Paths, bool),
    /// By label.
    gotos: FxHashMap<usize, Paths>,
    found: &'w mut Warnings<'a>,
}

/// Gives whether the end of `item` can be reached.
pub(super) fn walk<'a>(item: Node<'a>, found: &mut Warnings<'a>) -> bool {
    let here = Paths { exist: true, ..Paths::default() };
    let mut flow = Flow {
        here,
        tracked: Default::default(),
        breaks: Default::default(),
        continues: Default::default(),
        switch: Default::default(),
        gotos: Default::default(),
        found,
    };
    flow.visit(item);
    flow.here.exist
}

impl<'a> Flow<'a, '_> {
    fn visit(&mut self, node: Node<'a>) {
        grow_stack(|| self.step(node));
    }

    fn visit_child(&mut self, node: Node<'a>, role: Role) {
        node.children_as(role).for_each(|child| self.visit(child));
    }

    fn leave(&mut self) -> Paths {
        // The jump may pass declarations.
        let later = u128::MAX.checked_shl(self.tracked.len() as u32).filter(|_| self.here.exist).unwrap_or(0);
        self.here.unset_on_some |= later;
        self.here.set_on_some &= !later;
        std::mem::take(&mut self.here)
    }

    fn step(&mut self, node: Node<'a>) -> Option<()> {
        match node.kind() {
            Kind::Sizeof | Kind::Typeof => {}
            Kind::Name => self.name(node)?,
            Kind::Block => {
                let outer = self.tracked.len();
                node.children().for_each(|statement| self.visit(statement));
                self.tracked.truncate(outer);
            }
            Kind::Declaration => node.declared().for_each(|declared| self.declare(declared.name, declared.value())),
            Kind::If | Kind::Conditional => {
                let other = self.test(node.child(Role::Condition)?);
                self.arm(node, Role::Then);
                let then = std::mem::replace(&mut self.here, other);
                self.arm(node, Role::Else);
                self.here.add(then);
            }
            Kind::Binary if matches!(node.operator(), "&&" | "||") => {
                let other = self.test(node);
                self.here.add(other);
            }
            Kind::While | Kind::Do | Kind::For => self.repeat(node),
            Kind::Switch => {
                self.visit_child(node, Role::Condition);
                let entry = (self.leave(), false);
                let switch = std::mem::replace(&mut self.switch, entry);
                let breaks = std::mem::take(&mut self.breaks);
                self.visit_child(node, Role::Body);
                self.here.add(std::mem::replace(&mut self.breaks, breaks));
                if let (unmatched, false) = std::mem::replace(&mut self.switch, switch) {
                    self.here.add(unmatched);
                }
            }
            Kind::Case => {
                self.here.add(self.switch.0);
                self.switch.1 |= node.child(Role::Value).is_none();
            }
            Kind::Break | Kind::Continue | Kind::Goto => {
                let paths = self.leave();
                match node.kind() {
                    Kind::Break => self.breaks.add(paths),
                    Kind::Continue => self.continues.add(paths),
                    _ => self.gotos.entry(node.child(Role::Label)?.symbol()?.index()).or_default().add(paths),
                }
            }
            Kind::Labelled => {
                let label = node.child(Role::Label).and_then(Node::symbol);
                self.here.add(label.and_then(|label| self.gotos.remove(&label.index())).unwrap_or_default());
                self.here.exist |= label.is_some_and(|label| label.uses().any(|goto| goto.id() > node.id()));
                self.visit_child(node, Role::Body);
            }
            Kind::Assign if node.operator() == "=" => {
                self.visit_child(node, Role::Right);
                self.visit_child(node, Role::Left);
            }
            _ => node.children().for_each(|child| self.visit(child)),
        }
        let warning = of_evaluation(node).filter(|_| self.here.exist);
        self.found.extend(warning.or(overflows(node).then_some(Warning::IntegerOverflow)).map(|one| (one, node)));
        if node.kind() == Kind::Return || matches!(node.builtin(), Some("__builtin_unreachable" | "__builtin_trap")) {
            self.leave();
        }
        Some(())
    }

    /// A statement that no path leads to may still hold a label.
    fn arm(&mut self, node: Node<'a>, role: Role) {
        if self.here.exist || node.kind() == Kind::If {
            self.visit_child(node, role);
        }
    }

    /// Goes on where `condition` holds, and gives the paths on which it does not.
    fn test(&mut self, condition: Node<'a>) -> Paths {
        let node = condition.without_parentheses();
        if let Some(value) = constant(node) {
            return if value == 0 { self.leave() } else { Paths::default() };
        }
        grow_stack(|| match (node.operands(), node.child(Role::Operand)) {
            (Some((left, right)), _) if node.is(Kind::Binary, "&&") => {
                let mut other = self.test(left);
                other.add(self.test(right));
                other
            }
            (Some((left, right)), _) if node.is(Kind::Binary, "||") => {
                let other = self.test(left);
                let decided = std::mem::replace(&mut self.here, other);
                let other = self.test(right);
                self.here.add(decided);
                other
            }
            (_, Some(operand)) if node.is(Kind::Unary, "!") => {
                let other = self.test(operand);
                std::mem::replace(&mut self.here, other)
            }
            _ => {
                self.visit(node);
                self.here
            }
        })
    }

    fn repeat(&mut self, node: Node<'a>) {
        let outer = self.tracked.len();
        let is_do = node.kind() == Kind::Do;
        let test = |this: &mut Self| node.child(Role::Condition).map(|condition| this.test(condition));
        self.visit_child(node, Role::Start);
        let mut ends = if is_do { None } else { test(self) };
        let breaks = std::mem::take(&mut self.breaks);
        let continues = std::mem::take(&mut self.continues);
        self.visit_child(node, Role::Body);
        self.here.add(std::mem::replace(&mut self.continues, continues));
        self.visit_child(node, Role::Update);
        if is_do {
            ends = test(self);
        }
        let set_in_a_round = self.here.set_on_some;
        self.here = std::mem::replace(&mut self.breaks, breaks);
        self.here.add(ends.unwrap_or_default());
        self.here.set_on_some |= set_in_a_round;
        self.tracked.truncate(outer);
    }

    fn declare(&mut self, name: Node<'a>, value: Option<Node<'a>>) {
        let outer = self.tracked.len();
        let is_tracked = |variable: &Symbol| {
            variable.is_variable()
                && variable.qualifiers().space == Space::Private
                && !matches!(variable.ty(), Type::Array(..))
        };
        if let Some(variable) = name.symbol().filter(is_tracked).filter(|_| outer < u128::BITS as usize) {
            self.tracked.push(variable);
            self.here.unset_on_some |= u128::from(self.here.exist) << outer;
            self.here.set_on_some &= !(1 << outer);
        }
        if let Some(value) = value {
            self.visit(value);
            if self.here.exist && self.gotos.is_empty() {
                self.tracked.truncate(outer);
            } else if self.tracked.len() > outer {
                self.set(1 << outer);
            }
        }
    }

    /// As in clang, a variable counts as set once a part of it is, or its address is taken.
    fn name(&mut self, name: Node<'a>) -> Option<()> {
        let variable = name.symbol()?;
        let bit = 1 << self.tracked.iter().rposition(|tracked| *tracked == variable)?;
        let change = name.place().parent();
        let reads = match name.access() {
            VariableUse::Read => !change.is(Kind::Cast, "(") || *change.ty() != Type::Void,
            VariableUse::Write => !change.is(Kind::Assign, "="),
            VariableUse::Address => false,
        };
        if reads && self.here.unset_on_some & bit != 0 {
            self.found.push((Warning::SometimesUninitialized, name));
            self.found.extend((self.here.set_on_some & bit == 0).then_some((Warning::Uninitialized, name)));
        }
        if name.access() != VariableUse::Read && is_lent_as_const(change) != Some(true) {
            self.set(bit);
        }
        Some(())
    }

    fn set(&mut self, bit: u128) {
        self.here.unset_on_some &= !bit;
        self.here.set_on_some |= if self.here.exist { bit } else { 0 };
    }
}

/// Whether `&x` is an argument for a pointer to `const`.
fn is_lent_as_const(address: Node) -> Option<bool> {
    let argument = address.with_parentheses();
    let is_address = address.kind() == Kind::Unary;
    let mut pairs = argument.parent().arguments().zip(argument.parent().callee_parameters().filter(|_| is_address)?);
    Some(matches!(pairs.find(|(given, _)| *given == argument)?.1.ty(), Type::Pointer(_, pointee) if pointee.is_const))
}
