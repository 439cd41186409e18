//! The loop that runs one work-item until it ends or must wait.

use super::access::pointer_in;
use super::memory::show;
use super::pointers::{exposed, set_pointer};
use super::taint::{marked, meaningless};
use super::{Machine, Result};
use crate::interpreter::arithmetic::{self, Operator};
use crate::interpreter::checks::sequencing::Cell;
use crate::interpreter::code::{Binary, Instruction, Op, Purity, Reg};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::library;
use crate::interpreter::pointer::Pointer;
use crate::interpreter::value::{Cause, Mark, Site, Slot, extend};
use crate::plural::counted;
use crate::syntax::builtins::{Semantics, WorkItemQuery};
use crate::syntax::{Kind, Scalar};

/// How many steps pass between looks at the budget.
pub(super) const SLICE: u64 = 1 << 14;

pub(super) enum Pause {
    Finished,
    GaveWay,
    /// At the call with this index.
    Meets(u32),
}

impl Machine<'_> {
    pub(super) fn resume(&mut self) -> Result<Pause> {
        let mut registers = std::mem::take(&mut self.item.registers);
        let instructions = &self.code.instructions[..];
        let mut pc = self.item.pc;
        let most = if self.plan.speedups.takes_shortcuts { SLICE } else { 0 };
        let result = loop {
            let (next, steps) = self.take_shortcuts(&mut registers, pc, most);
            let instruction = &instructions[next];
            pc = next + 1;
            match self.charge(steps + 1).and_then(|()| self.step(&mut registers, instruction, &mut pc)) {
                Ok(None) => {}
                Ok(Some(pause)) => break Ok(pause),
                Err(halt) => break Err(self.halted(halt, &self.item, instruction.site)),
            }
        };
        self.item.registers = registers;
        self.item.pc = pc;
        result
    }

    #[inline(never)]
    pub(super) fn step(
        &mut self,
        registers: &mut [Slot],
        instruction: &Instruction,
        pc: &mut usize,
    ) -> Result<Option<Pause>> {
        let site = instruction.site;
        let code = self.code;
        macro_rules! register {
            ($index:expr) => {
                registers[$index as usize]
            };
        }
        match instruction.op {
            Op::Move { to, from } => register!(to) = register!(from),
            Op::Pass { to, from } => {
                let value = register!(from);
                if value.mark.is_meaningless() && value.mark.cause() != Some(Cause::Unknown) {
                    return Err(meaningless(value.mark, "a value that is passed or returned").into());
                }
                register!(to) = value;
            }
            Op::Unset { to, count } => {
                registers[to as usize..][..count as usize].fill(Slot::derived(0, Mark::new(Cause::Unset, site)))
            }

            Op::Add(operands) => self.integer(registers, Operator::Add, operands, site)?,
            Op::Subtract(operands) => self.integer(registers, Operator::Subtract, operands, site)?,
            Op::Multiply(operands) => self.integer(registers, Operator::Multiply, operands, site)?,
            Op::Divide(operands) => self.integer(registers, Operator::Divide, operands, site)?,
            Op::Remainder(operands) => self.integer(registers, Operator::Remainder, operands, site)?,
            Op::And(operands) => self.integer(registers, Operator::And, operands, site)?,
            Op::Or(operands) => self.integer(registers, Operator::Or, operands, site)?,
            Op::Xor(operands) => self.integer(registers, Operator::Xor, operands, site)?,
            Op::ShiftLeft(operands) => self.integer(registers, Operator::ShiftLeft, operands, site)?,
            Op::ShiftRight(operands) => self.integer(registers, Operator::ShiftRight, operands, site)?,
            Op::FloatAdd(operands) => self.float(registers, Operator::Add, false, operands, site)?,
            Op::FloatSubtract(operands) => self.float(registers, Operator::Subtract, false, operands, site)?,
            Op::FloatMultiply { operands, may_fuse } => {
                self.float(registers, Operator::Multiply, may_fuse, operands, site)?
            }
            Op::FloatDivide(operands) => self.float(registers, Operator::Divide, false, operands, site)?,
            Op::FloatNegate { to, from, scalar } => {
                register!(to) = Slot { bits: register!(from).bits ^ 1 << (scalar.bits() - 1), ..register!(from) }
            }
            Op::Compare { operands: Binary { to, left, right, scalar }, relation, truth } => {
                let a = register!(left);
                let b = register!(right);
                let (holds, mark) = match a.mark.0 | b.mark.0 {
                    0 => (relation.holds(arithmetic::order(scalar == Scalar::Ulong, a.bits, b.bits)), Mark::EXACT),
                    _ => arithmetic::compare_integers(relation, scalar, a, b),
                };
                register!(to) = Slot::derived(if holds { truth as u64 } else { 0 }, mark);
            }
            Op::FloatCompare { operands: Binary { to, left, right, scalar }, relation, truth } => {
                let a = register!(left);
                let b = register!(right);
                if self.plan.math.is_finite_only {
                    self.check_finite(scalar, &[a, b])?;
                }
                let (holds, mark) = arithmetic::compare_floats(relation, scalar, a, b, self.context(site));
                register!(to) = Slot::derived(if holds { truth as u64 } else { 0 }, mark);
            }
            Op::Select { operands: Binary { to, left, right, scalar }, condition } => {
                let condition = register!(condition);
                let chosen = register!(if condition.bits >> (scalar.bits() - 1) & 1 == 1 { left } else { right });
                register!(to) = marked(chosen, condition.mark);
            }
            Op::Wrap { to, from, target } => {
                let value = register!(from);
                register!(to) = if value.mark.is_exact() {
                    Slot::exact(extend(target, value.bits))
                } else {
                    arithmetic::wrap(target, value)
                };
            }
            Op::Convert { to, from, source, target, rounding, saturates } => {
                let value = library::convert(source, target, rounding, saturates, register!(from), self.context(site));
                if value.mark == Mark::new(Cause::Conversion, site) {
                    self.warn(site, |_| {
                        Some(format!("{} does not fit `{}`", show(register!(from), source), target.name()))
                    });
                }
                register!(to) = value;
                if self.plan.math.is_finite_only {
                    self.check_finite(target, &[value])?;
                }
            }
            Op::Flush { to, from } => {
                register!(to) = arithmetic::flushable(Scalar::Half, register!(from), self.context(site))
            }
            Op::Reinterpret { to, from, source, target } => {
                self.operands.clear();
                self.operands.extend(&registers[from as usize..][..source.1.into()]);
                let to = &mut registers[to as usize..][..target.1.into()];
                arithmetic::reinterpret(source.0, &self.operands, target.0, to, self.context(site));
            }
            Op::ExtractLane { to, vector, index, lanes } => {
                let lane = self.index(register!(index), lanes.into(), "the vector")?;
                register!(to) = marked(register!(vector + lane as Reg), register!(index).mark);
            }
            Op::InsertLane { from, vector, index, lanes } => {
                let lane = self.index(register!(index), lanes.into(), "the vector")?;
                let mark = register!(index).mark;
                register!(vector + lane as Reg) = register!(from);
                registers[vector as usize..][..lanes.into()].iter_mut().for_each(|slot| *slot = marked(*slot, mark));
            }
            Op::Query { to, query, dimension } => {
                register!(to) = self.query(query, register!(dimension), self.item.index as usize, site)
            }

            Op::Index { to, index, length, scale, outer, outer_scale } => {
                let index = register!(index);
                let outer = register!(outer);
                let inner = self.index(index, length, "the array")? * i64::from(scale);
                let offset = (outer.bits as i64).saturating_mul(outer_scale.into()).saturating_add(inner);
                register!(to) = Slot::derived(offset as u64, index.mark.max(outer.mark));
            }
            Op::Load { to, at, access } => self.load(registers, to, at, access, site)?,
            Op::Store { from, at, access } => self.store(registers, from, at, access, site)?,
            Op::LoadPointer { to, at, access } => {
                let pointer = self.load_pointer(registers, at, access, site)?;
                set_pointer(registers, to, pointer);
            }
            Op::StorePointer { from, at, access } => self.store_pointer(registers, from, at, access, site)?,
            Op::CheckBool(value) if register!(value).bits > 1 && !register!(value).mark.is_meaningless() => {
                return Err(Finding::new(
                    FindingKind::InvalidBool,
                    format!("this bool holds {}", register!(value).bits),
                )
                .into());
            }
            Op::CheckBool(_) => {}
            Op::CheckRecord { at, record, writes } => self.check_record(registers, at, record, writes, site)?,
            Op::Copy(copy) => self.copy_record(registers, &code.copies[copy as usize], site)?,
            Op::Declare { object, image } => self.declare(object, image)?,
            Op::Kill { from, until } => self.kill(from, until)?,
            Op::AddressOf { to, object } => set_pointer(
                registers,
                to,
                Pointer::to(object, self.item.lives[object as usize], self.memory.objects[object as usize].size),
            ),
            Op::Offset { to, at } => {
                let pointer = self.offset(registers, at, site)?;
                set_pointer(registers, to, pointer);
            }
            Op::Narrow { to, from, size } => set_pointer(registers, to, pointer_in(registers, from).narrowed(size)),
            Op::CastPointer { to, from, space, widens } => {
                set_pointer(registers, to, self.cast(pointer_in(registers, from), space, widens)?)
            }
            Op::FromInteger { to, from } => set_pointer(registers, to, self.decoded(register!(from))),
            Op::ToInteger { to, from } => register!(to) = exposed(pointer_in(registers, from), site),
            Op::CheckRelated { left, right, stride } => {
                self.check_related([left, right].map(|first| pointer_in(registers, first)), stride)?
            }
            Op::CheckPromise { pointer, bytes } => self.check_promise(pointer_in(registers, pointer), bytes)?,
            Op::NoteIfWider { value, bits, gap } if register!(value).bits >> bits != 0 => self.note_gap(gap, site),
            Op::NoteIfWider { .. } => {}
            Op::Comparable { to, from, other } => {
                register!(to) = self.comparable(register!(from), register!(other), site)
            }
            Op::Restrict { pointer, scope, is_for_launch } => {
                self.begin_restrict(registers, pointer, scope, is_for_launch)
            }

            Op::Jump { target } => *pc = target as usize,
            Op::Branch { left, right, relation, is_ulong, target } => {
                let a = register!(left);
                let b = register!(right);
                let mut is_taken = relation.holds(arithmetic::order(is_ulong, a.bits, b.bits));
                if a.mark.0 | b.mark.0 != 0 {
                    let scalar = if is_ulong { Scalar::Ulong } else { Scalar::Long };
                    let mark = arithmetic::compare_integers(relation, scalar, a, b).1;
                    is_taken ^= self.taint_branch(mark, *pc - 1)?;
                }
                if is_taken {
                    *pc = target as usize;
                }
            }
            Op::Switch { value, table } => {
                let table = &code.switches[table as usize];
                let is_forced = self.taint_branch(register!(value).mark, *pc - 1)?;
                let value = register!(value).integer(table.scalar);
                let case = table.cases[..table.cases.partition_point(|case| case.0 <= value)].last();
                *pc = case.filter(|case| value <= case.1).map_or(table.default, |case| case.2) as usize;
                if is_forced {
                    *pc = table.other_than(*pc as u32, self.coin() as u16 as usize) as usize;
                }
            }
            Op::Join(_) if self.item.taint.is_exact() => {}
            Op::Join(region) => self.join(region, registers)?,
            Op::Call { target, function, .. } => {
                if code.functions.get(function as usize).is_some_and(|function| function.purity != Purity::Impure) {
                    self.item.pure_from.get_or_insert(self.item.returns.len());
                    self.update_watch();
                }
                self.item.returns.push(std::mem::replace(pc, target as usize) as u32);
            }
            Op::FallOff => self.fall_off()?,
            Op::Return => {
                let Some(back) = self.item.returns.pop() else { return Ok(Some(Pause::Finished)) };
                *pc = back as usize;
                if self.item.pure_from == Some(self.item.returns.len()) {
                    self.item.pure_from = None;
                    self.update_watch();
                }
            }
            Op::Finish => return Ok(Some(Pause::Finished)),

            Op::IntegerCall { to, call, .. } => self.numeric(registers, &code.builtins[call as usize], to, site)?,
            Op::Numeric(call) => {
                let call = &code.builtins[call as usize];
                self.numeric(registers, call, call.to, site)?
            }
            Op::Builtin(call) => {
                let call = &code.builtins[call as usize];
                self.builtin(registers, call, site)?;
                if let Semantics::Atomic { .. } = call.overload.semantics {
                    self.item.atomics = (self.item.atomics + 1) % self.plan.schedule.atomics_per_turn();
                    return Ok((self.item.atomics == 0).then_some(Pause::GaveWay));
                }
            }
            Op::Meet(call) => {
                if self.item.is_watched && matches!(code.builtins[call as usize].overload.semantics, Semantics::Barrier)
                {
                    self.check_effect("a barrier is met")?;
                }
                return Ok(Some(Pause::Meets(call)));
            }

            Op::BeginOperands { watches_shared, may_overlap } => {
                self.item.sequencing.begin(site, self.item.returns.len(), may_overlap, watches_shared);
                self.item.is_watched = true;
            }
            Op::NextOperand => self.item.sequencing.next_operand(),
            Op::EndOperands => {
                self.item.sequencing.end();
                self.update_watch();
            }
            Op::InBuiltin(is_inside) => self.item.sequencing.is_in_builtin = is_inside,
            Op::Touch { register, writes } => self.touch(Cell::Register(register as usize), writes)?,
            Op::CheckDistinct { left, right, sizes }
                if overlap([register!(left).bits, register!(right).bits], sizes) =>
            {
                let message = "this change is unsequenced with another change to the same object, in its own operands";
                return Err(Finding::new(FindingKind::Unsequenced, message).into());
            }
            Op::CheckDistinct { .. } => {}

            Op::Probe(value) => self.probe(site, register!(value)),
            Op::ProbeArgument(first) => self.probe_argument(site, &registers[first as usize..]),
            Op::Skip(gap) => self.note_gap(gap, site),
            Op::Stop(gap) => return Err(code.gaps[gap as usize].clone().into()),
        }
        Ok(None)
    }

    #[inline]
    pub(super) fn query(&self, query: WorkItemQuery, dimension: Slot, item: usize, site: Site) -> Slot {
        let (answer, is_open) = self.plan.grid.query(query, dimension.bits, &self.group, item);
        let own = if is_open { Mark::new(Cause::Device, site) } else { Mark::EXACT };
        Slot::derived(answer as u64, dimension.mark.max(own))
    }

    fn note_gap(&mut self, gap: u32, site: Site) {
        let finding = &self.code.gaps[gap as usize];
        self.note(finding.kind, site, |_| finding.clone());
    }

    fn integer(&mut self, registers: &mut [Slot], operator: Operator, operands: Binary, site: Site) -> Result<()> {
        let a = registers[operands.left as usize];
        let b = registers[operands.right as usize];
        registers[operands.to as usize] = self.any_integer(operator, operands.scalar, a, b, site)?;
        Ok(())
    }

    fn any_integer(&mut self, operator: Operator, scalar: Scalar, a: Slot, b: Slot, site: Site) -> Result<Slot> {
        let result = arithmetic::integer(operator, scalar, a, b, self.context(site));
        let spelled = || format!("{} {} {}", show(a, scalar), operator.spelling(), show(b, scalar));
        if result.is_some_and(|value| value.mark == Mark::new(Cause::Division, site)) {
            self.warn(site, |_| Some(format!("this is {}", spelled())));
        }
        result.ok_or_else(|| {
            let sum = match self.plan.program.node(site.0 as usize).kind() {
                Kind::Unary => format!("-({})", show(b, scalar)),
                _ => spelled(),
            };
            Finding::new(
                FindingKind::Overflow,
                format!("signed integer overflow: {sum} does not fit `{}`", scalar.name()),
            )
            .into()
        })
    }

    fn float(
        &mut self,
        registers: &mut [Slot],
        operator: Operator,
        may_fuse: bool,
        operands: Binary,
        site: Site,
    ) -> Result<()> {
        let a = registers[operands.left as usize];
        let b = registers[operands.right as usize];
        let result = arithmetic::float(operator, may_fuse, operands.scalar, a, b, self.context(site));
        registers[operands.to as usize] = result;
        if self.noise.is_some() {
            self.perturb(&mut registers[operands.to as usize], operands.scalar, Some(1.0));
        }
        if self.plan.math.is_finite_only { self.check_finite(operands.scalar, &[a, b, result]) } else { Ok(()) }
    }

    /// An index into `what`, which has `length` elements.
    #[inline(always)]
    fn index(&mut self, index: Slot, length: u32, what: &str) -> Result<i64> {
        if !index.mark.is_exact() {
            self.steer(index.mark, "an index")?;
        }
        if index.bits < length.into() { Ok(index.bits as i64) } else { Err(stray_index(index, length, what).into()) }
    }

    /// Falling off the end of a function is a fault only if its value is used.
    fn fall_off(&self) -> Result<()> {
        match self.item.returns.last().map(|&pc| self.code.instructions[pc as usize - 1]) {
            Some(Instruction { op: Op::Call { is_used: true, function, .. }, site }) => {
                let finding = Finding::new(
                    FindingKind::MissingReturn,
                    "this value is used, but the function does not return one",
                );
                Err(finding
                    .at(site)
                    .with(self.code.functions[function as usize].site, "it ends without `return`")
                    .into())
            }
            _ => Ok(()),
        }
    }
}

/// A first place of 0 is that of a change which was not made.
fn overlap([first, second]: [u64; 2], [first_size, second_size]: [u32; 2]) -> bool {
    first != 0 && (second.wrapping_sub(first) < first_size.into() || first.wrapping_sub(second) < second_size.into())
}

#[cold]
fn stray_index(index: Slot, length: u32, what: &str) -> Finding {
    let message =
        format!("index {} is out of bounds: {what} has {}", index.bits as i64, counted(length as usize, "element"));
    Finding::new(FindingKind::OutOfBounds, message)
}
