//! Ops, registers, labels and regions.

use rustc_hash::FxHashMap;

use super::{Label, Lanes, LoweredValue, Lowering, site};
use crate::interpreter::code::{Code, Instruction, Op, Reg, Region, RegionId, ZERO};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::value::{Mark, Slot};
use crate::syntax::Node;

/// Ops emitted and nodes visited. It bounds the time and the memory that lowering takes.
const MAX_WORK: usize = 1 << 23;

/// Temporaries are reused within a function, and never between two, since a caller's are live during the call.
#[derive(Default)]
pub(super) struct RegisterAllocator {
    constants: FxHashMap<(u64, Mark), Reg>,
    /// Each with its width.
    in_use: Vec<(Reg, usize)>,
    /// By width.
    free: FxHashMap<usize, Vec<Reg>>,
    is_temporary: Vec<bool>,
}

impl RegisterAllocator {
    pub fn forget_temporaries(&mut self) {
        self.in_use.clear();
        self.free.clear();
    }
}

impl Op {
    /// The one register that it writes, and three that cover what it reads.
    fn registers_mut(&mut self) -> Option<(&mut Reg, [Reg; 3])> {
        use Op::*;
        match self {
            Wrap { to, from, .. } | Convert { to, from, .. } | FloatNegate { to, from, .. } => Some((to, [*from; 3])),
            IntegerCall { to, arguments, .. } => Some((to, *arguments)),
            Load { to, at, access } if access.lanes == 1 => Some((to, [at.pointer, at.index, at.index])),
            Add(operands)
            | Subtract(operands)
            | Multiply(operands)
            | Divide(operands)
            | Remainder(operands)
            | And(operands)
            | Or(operands)
            | Xor(operands)
            | ShiftLeft(operands)
            | ShiftRight(operands)
            | FloatAdd(operands)
            | FloatSubtract(operands)
            | FloatDivide(operands)
            | FloatMultiply { operands, .. }
            | Compare { operands, .. }
            | FloatCompare { operands, .. } => {
                Some((&mut operands.to, [operands.left, operands.right, operands.right]))
            }
            _ => None,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn emit(&mut self, op: Op) {
        self.work += 1;
        self.code.instructions.push(Instruction { op, site: self.site });
        self.code.region_at.push(self.region);
    }

    /// Emits an op that writes one new register.
    pub(super) fn compute(&mut self, op: impl FnOnce(Reg) -> Op) -> Reg {
        let to = self.temporary(1);
        self.emit(op(to));
        to
    }

    pub(super) fn compute_pointer(&mut self, op: impl FnOnce(Reg) -> Op) -> Reg {
        let to = self.temporary(2);
        self.emit(op(to));
        to
    }

    /// Blames the ops that `work` emits on `node`.
    pub(super) fn at<T>(&mut self, node: Node, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.site, site(node));
        let result = crate::interpreter::grow_stack(|| work(self));
        self.site = outer;
        result
    }

    pub(super) fn permanent(&mut self, width: usize) -> Reg {
        let first = self.code.registers.len();
        self.code.registers.resize(first + width, Slot::default());
        self.registers.is_temporary.resize(first + width, false);
        first as Reg
    }

    pub(super) fn temporary(&mut self, width: usize) -> Reg {
        let first = self.registers.free.get_mut(&width).and_then(Vec::pop).unwrap_or_else(|| self.permanent(width));
        self.registers.is_temporary[first as usize..][..width].fill(true);
        self.registers.in_use.push((first, width));
        first
    }

    /// Frees the temporaries of `work` after it.
    pub(super) fn briefly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let in_use = self.registers.in_use.len();
        let result = work(self);
        for (first, width) in self.registers.in_use.drain(in_use..) {
            self.registers.free.entry(width).or_default().push(first);
        }
        result
    }

    pub(super) fn constant(&mut self, bits: u64) -> Reg {
        self.marked_constant(bits, Mark::EXACT)
    }

    pub(super) fn marked_constant(&mut self, bits: u64, mark: Mark) -> Reg {
        if (bits, mark) == (0, Mark::EXACT) {
            return ZERO;
        }
        self.registers.constants.get(&(bits, mark)).copied().unwrap_or_else(|| {
            let register = self.permanent(1);
            self.code.registers[register as usize] = Slot::derived(bits, mark);
            self.registers.constants.insert((bits, mark), register);
            register
        })
    }

    /// The bits in a register, if it holds an exact constant.
    pub(super) fn known(&self, register: Reg) -> Option<u64> {
        let bits = self.code.registers[register as usize].bits;
        (register == ZERO || self.registers.constants.get(&(bits, Mark::EXACT)) == Some(&register)).then_some(bits)
    }

    /// Moves all lanes as if at once, and notes that the enclosing regions change them.
    pub(super) fn assign(&mut self, to: &[Reg], from: &[Reg]) {
        self.code.assigned.extend(to);
        if self.retarget(to, from) {
            return;
        }
        let overlaps = from.iter().enumerate().any(|(lane, source)| to[..lane.min(to.len())].contains(source));
        let from = if overlaps { self.copied(from) } else { from.into() };
        for (&to, from) in to.iter().zip(from).filter(|(to, from)| *to != from) {
            self.emit(Op::Move { to, from });
        }
    }

    /// Has the ops that have just computed `from` write to `to` in the first place, if none then reads a new value.
    fn retarget(&mut self, to: &[Reg], from: &[Reg]) -> bool {
        let Some(start) =
            self.code.instructions.len().checked_sub(from.len()).filter(|&start| start >= self.retargetable)
        else {
            return false;
        };
        let ops = &mut self.code.instructions[start..];
        let is_possible = to.len() == from.len()
            && (1..from.len()).all(|lane| !from[..lane].contains(&from[lane]))
            && ops.iter_mut().enumerate().all(|(lane, Instruction { op, .. })| {
                op.registers_mut().is_some_and(|(result, operands)| {
                    *result == from[lane]
                        && self.registers.is_temporary[from[lane] as usize]
                        && operands
                            .iter()
                            .all(|operand| !to[..lane].contains(operand) && !from[..lane].contains(operand))
                })
            });
        if is_possible {
            ops.iter_mut()
                .filter_map(|instruction| instruction.op.registers_mut())
                .zip(to)
                .for_each(|((result, _), to)| *result = *to);
            self.retargetable = self.code.instructions.len();
        }
        is_possible
    }

    /// A copy in new, consecutive registers.
    pub(super) fn copied(&mut self, lanes: &[Reg]) -> Lanes {
        let first = self.temporary(lanes.len());
        (first..).zip(lanes).for_each(|(to, &from)| self.emit(Op::Move { to, from }));
        (first..first + lanes.len() as Reg).collect()
    }

    /// The first of consecutive registers that hold these lanes.
    pub(super) fn gathered(&mut self, lanes: &[Reg]) -> Reg {
        if lanes.windows(2).all(|pair| pair[0] + 1 == pair[1]) { lanes[0] } else { self.copied(lanes)[0] }
    }

    /// Something that later changes to a variable leave alone.
    pub(super) fn snapshot(&mut self, value: LoweredValue) -> LoweredValue {
        match value {
            LoweredValue::Lanes(lanes) => LoweredValue::Lanes(self.copied(&lanes)),
            LoweredValue::Pointer(pointer) => LoweredValue::Pointer(self.copied(&[pointer, pointer + 1])[0]),
            other => other,
        }
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(u32::MAX);
        Label(self.labels.len() as u32 - 1)
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.retargetable = self.code.instructions.len();
        self.labels[label.0 as usize] = self.code.instructions.len() as u32;
    }

    pub(super) fn jump(&mut self, label: Label) {
        self.emit(Op::Jump { target: label.0 });
    }

    /// Lowers a construct that branches. If a branch in it is tainted, so is all that it changes.
    pub(super) fn in_region<T>(&mut self, round: Option<Reg>, work: impl FnOnce(&mut Self) -> T) -> T {
        let id = self.code.regions.len() as RegionId;
        let parent = self.region;
        let start = self.code.assigned.len();
        let outer_round = self.code.regions.get(parent as usize).and_then(|parent| parent.round);
        let round = round.map(|counter| (counter, parent)).or(outer_round);
        let may_store = self.effects_of(self.program.node(self.site.0 as usize)).writes_memory();
        self.code.regions.push(Region { parent, joins: true, may_store, assigned: start..start, round });
        self.region = id;
        self.reaches.push(id);
        let result = work(self);
        let reach = self.reaches.pop().unwrap_or(id);
        let region = &mut self.code.regions[id as usize];
        region.joins = reach == id;
        region.assigned.end = self.code.assigned.len();
        if reach == id {
            self.emit(Op::Join(id));
        }
        self.region = parent;
        self.leave_for(reach.min(parent));
        result
    }

    /// Notes a jump to somewhere in `region`. An outer region has a lower id.
    pub(super) fn leave_for(&mut self, region: RegionId) {
        if let Some(reach) = self.reaches.last_mut() {
            *reach = region.min(*reach);
        }
    }

    pub(super) fn gap(&mut self, kind: FindingKind, message: impl Into<String>) -> u32 {
        self.code.gaps.push(Finding::new(kind, message).at(self.site));
        self.code.gaps.len() as u32 - 1
    }

    /// Has the run report something here if `value` needs more than so many bits, and go on.
    pub(super) fn note_if_wider(&mut self, value: Reg, bits: u8, kind: FindingKind, message: &str) {
        if self.known(value).is_none_or(|value| value >> bits != 0) {
            let gap = self.gap(kind, message);
            self.emit(Op::NoteIfWider { value, bits, gap });
        }
    }

    pub(super) fn stop(&mut self, kind: FindingKind, message: impl Into<String>) {
        let gap = self.gap(kind, message);
        self.emit(Op::Stop(gap));
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.work > MAX_WORK
    }

    /// Runs `work`, and stops the run there if it gives up.
    pub(super) fn or_stop<T>(&mut self, node: Node, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.is_exhausted() {
            return None;
        }
        self.at(node, |this| {
            let result = work(this);
            if result.is_none() && !matches!(this.code.instructions.last(), Some(Instruction { op: Op::Stop(_), .. }) if this.retargetable < this.code.instructions.len()) {
                this.stop(FindingKind::Unsupported, "the interpreter cannot run this");
            }
            result
        })
    }

    /// Stops the run at a statement or a function in which the type checker met something unknown.
    pub(super) fn check_obstacle(&mut self, node: Node) {
        if let Some(&flaw) = self.obstacles.get(&node.id()) {
            self.at(flaw, |this| this.stop(FindingKind::Unsupported, "the interpreter cannot run this"));
        }
    }

    pub(super) fn finish(mut self) -> Code {
        if self.is_exhausted() {
            self.code.startup = self.code.instructions.len() as u32;
            self.stop(FindingKind::TooLarge, "the code passes the interpreter's limit of 8 million operations");
        }
        // A label that was never bound belongs to something that could not be lowered.
        let nowhere = self.code.instructions.len() as u32;
        self.stop(FindingKind::Unsupported, "a jump leads into code that the interpreter cannot run");
        let resolve = |target: &mut u32| *target = self.labels[*target as usize].min(nowhere);
        for Instruction { op, .. } in &mut self.code.instructions {
            if let Op::Jump { target } | Op::Branch { target, .. } | Op::Call { target, .. } = op {
                resolve(target);
            }
        }
        for table in &mut self.code.switches {
            table.cases.iter_mut().map(|case| &mut case.2).chain([&mut table.default]).for_each(resolve);
        }
        self.code
    }
}
