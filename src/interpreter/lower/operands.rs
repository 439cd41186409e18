//! Operands that C leaves unsequenced. Where the tree shows that they may conflict, the run watches whether they do.

use smallvec::SmallVec;

use super::effects::{SHARED, variable_bit};
use super::places::Place;
use super::{Effects, LoweredValue, Lowering};
use crate::interpreter::code::{Op, Reg, ZERO};
use crate::interpreter::finding::FindingKind;
use crate::syntax::{Kind, Node, Role, Symbol};

/// How far below an assignment to look for a change that it may clash with.
const MAX_SEARCHED: usize = 64;

impl<'a> Lowering<'a> {
    pub(super) fn effects_of(&self, node: Node) -> Effects {
        self.body.function.map_or(Effects::default(), |function| self.effects.of(function, node))
    }

    /// Lowers each operand by `work`, which gets its index.
    pub(super) fn unsequenced<T>(
        &mut self,
        operands: &[Node<'a>],
        work: impl FnMut(&mut Self, usize) -> T,
    ) -> SmallVec<[T; 2]> {
        self.in_any_order(operands, true, work)
    }

    /// The parts of an initialiser do not overlap, so a conflict between them is a freedom and not a fault.
    pub(super) fn indeterminately_sequenced<T>(
        &mut self,
        operands: &[Node<'a>],
        work: impl FnMut(&mut Self, usize) -> T,
    ) -> SmallVec<[T; 2]> {
        self.in_any_order(operands, false, work)
    }

    fn in_any_order<T>(
        &mut self,
        operands: &[Node<'a>],
        may_overlap: bool,
        mut work: impl FnMut(&mut Self, usize) -> T,
    ) -> SmallVec<[T; 2]> {
        let mut earlier = Effects::default();
        let mut conflicts = 0;
        for &operand in operands {
            conflicts |= earlier.conflicts(self.effects_of(operand));
            earlier.add(self.effects_of(operand));
        }
        // A jump out of a statement expression would leave the watch open.
        if conflicts != 0 && earlier.jumps {
            let gap = self.gap(
                FindingKind::Unsupported,
                "the sequencing of operands is not checked beside a statement expression that jumps",
            );
            self.emit(Op::Skip(gap));
        }
        if conflicts == 0 || earlier.jumps {
            return (0..operands.len()).map(|index| work(self, index)).collect();
        }
        let outer = self.watched;
        self.watched |= conflicts;
        self.emit(Op::BeginOperands { watches_shared: conflicts & SHARED != 0, may_overlap });
        let reverses = self.style.reverses_operands;
        let mut results = SmallVec::<[T; 2]>::new();
        for turn in 0..operands.len() {
            if turn > 0 {
                self.emit(Op::NextOperand);
            }
            results.push(work(self, if reverses { operands.len() - 1 - turn } else { turn }));
        }
        self.emit(Op::EndOperands);
        self.watched = outer;
        if reverses {
            results.reverse();
        }
        results
    }

    /// A built-in's accesses are sequenced as those of any called function are.
    pub(super) fn as_call<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.watched == 0 {
            return work(self);
        }
        self.emit(Op::InBuiltin(true));
        let result = work(self);
        self.emit(Op::InBuiltin(false));
        result
    }

    /// A struct is read where it is evaluated, if another operand may change it.
    pub(super) fn settled(&mut self, value: LoweredValue, node: Node<'a>) -> Option<LoweredValue> {
        let LoweredValue::Record(_) = value else { return Some(value) };
        if self.watched == 0 {
            return Some(value);
        }
        let copy = self.scratch(node)?;
        self.initialise(Place::Memory(copy), node.ty(), value)
    }

    pub(super) fn touch(&mut self, variable: Symbol, lanes: &[Reg], writes: bool) {
        if self.watched & variable_bit(variable) != 0 {
            lanes.iter().for_each(|&register| self.emit(Op::Touch { register, writes }));
        }
    }

    /// Finds the changes below an assignment that no sequence point parts from its own store, as in `i = i++`.
    /// Each will leave its place in one of the registers returned, and comes with its size.
    pub(super) fn expect_changes(&mut self, assignment: Node<'a>, target: Node<'a>) -> Vec<(Reg, u32)> {
        let stored = Effects { writes: self.effects.place_bits(target), ..Effects::default() };
        let mut pending: Vec<Node> = assignment.children().collect();
        let mut found = Vec::new();
        for _ in 0..MAX_SEARCHED {
            let Some(node) = pending.pop() else { break };
            let changes = |writes| Effects { writes, ..Effects::default() }.conflicts(stored) != 0;
            if !changes(self.effects_of(node).writes) || matches!(node.kind(), Kind::Call | Kind::StatementExpression) {
                continue;
            }
            if let Some(changed) = node.target().filter(|changed| changes(self.effects.place_bits(*changed)))
                && changed.variable().zip(target.variable()).is_none_or(|(one, other)| one == other)
            {
                let register = self.compute(|to| Op::Move { to, from: ZERO });
                self.pending_changes.entry(node.id()).or_default().push(register);
                found.push((register, self.changed_size(changed)));
            }
            let is_sequenced = node.kind() == Kind::Comma || node.is(Kind::Binary, "&&") || node.is(Kind::Binary, "||");
            let is_finished =
                |child: &Node| child.role() == Role::Condition || (is_sequenced && child.role() == Role::Left);
            pending.extend(node.children().filter(|child| !is_finished(child)));
        }
        found
    }

    /// In bytes, or in lanes for a variable in registers.
    fn changed_size(&mut self, target: Node<'a>) -> u32 {
        let size = match target.variable() {
            Some(variable) if self.effects.is_in_registers(variable) => {
                target.symbol().and(variable.ty().number()).map(|number| number.lanes)
            }
            _ => self.program.size_of(target.ty()),
        };
        size.unwrap_or(1) as u32
    }

    /// Emits both halves of that check for a change that is about to store to `place`.
    pub(super) fn check_changes(&mut self, change: Node<'a>, place: &Place<'a>, below: &[(Reg, u32)]) {
        let above = self.pending_changes.remove(&change.id()).unwrap_or_default();
        if above.is_empty() && below.is_empty() {
            return;
        }
        let identity = match place {
            Place::Registers { lanes, .. } => self.constant(lanes[0].into()),
            Place::Memory(address) => self.pointer_to(*address),
            _ => return,
        };
        let size = change.target().map_or(1, |target| self.changed_size(target));
        below
            .iter()
            .for_each(|&(left, own)| self.emit(Op::CheckDistinct { left, right: identity, sizes: [own, size] }));
        above.into_iter().for_each(|to| self.emit(Op::Move { to, from: identity }));
    }
}
