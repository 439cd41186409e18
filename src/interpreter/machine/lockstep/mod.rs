//! Running the work-items of a group together, an op at a time.
//!
//! # Algorithm
//!
//! A *gang* is up to 64 work-items. Each op is done for all its members in one loop, which the compiler vectorises, or
//! only once where they all have the same operands. The loops apply the same shortcuts as a single item takes. A member
//! for which the shortcut gives up does that op *alone*, by `Machine::step`.
//!
//! Where a branch parts the members, the path that is furthest behind in the code goes first, and paths that reach
//! the same place join. A gang runs until it ends or reaches a barrier, and then the group's next gang has its turn.
//!
//! The items' accesses thus come in another order than when each runs in turn. Only a draft runs in lockstep, and it
//! gives up at a fault and at all else that the order could change. It also gives up if it is slower than running in turn.

mod columns;
mod functions;
mod gang;
mod members;
mod operands;
mod transfers;

use multiversion::multiversion;

use super::collective::round_counters;
use super::execute::Pause;
use super::shortcuts::by_size;
use super::{ExecutionPlan, Interleaving, Machine, plain};
use crate::interpreter::code::{BuiltinCall, Instruction, Op, Purity, Reg, Relation};
use crate::interpreter::value::{Mark, Site, Slot};
use crate::interpreter::{LockstepUse, arithmetic};
use crate::syntax::builtins::{Semantics, WorkItemQuery};
use columns::Columns;
use gang::{Gang, Place};
use members::{Members, WIDTH};

/// What an op costs a gang, and what it costs for a member to do one alone. The unit is an item's step in turn.
const OP_COST: i64 = 8;
/// The loop works out every case of an error bound, where one item takes only its own.
const FLOAT_OP_COST: i64 = 36;
const ALONE_COST: i64 = 4;
/// A draft gives up when lockstep has lost it this much.
const MAX_LOSS: i64 = 1 << 16;
/// For the gangs of one thread.
const MAX_BYTES: usize = 32 << 20;

/// The gangs of a draft.
pub(super) struct Lockstep<'a> {
    gangs: Vec<Gang<'a>>,
    /// For the member that does an op alone. Only that op's registers are filled in.
    registers: Vec<Slot>,
    /// How much was saved so far, in the unit of the costs.
    pub gain: i64,
}

impl ExecutionPlan<'_> {
    pub(super) fn suits_lockstep(&self) -> bool {
        let depends_on_order = |call: &BuiltinCall| match call.overload.semantics {
            Semantics::Barrier => false,
            Semantics::Atomic { .. } | Semantics::Printf => true,
            other => other.collective_scope().is_some(),
        };
        let items = self.grid.group_items();
        let held = if self.code.has_barriers { items.next_multiple_of(WIDTH) } else { WIDTH };
        let may_pay = match self.speedups.lockstep {
            LockstepUse::Never => false,
            LockstepUse::WhereFaster => items as i64 > OP_COST,
            LockstepUse::Always => true,
        };
        may_pay
            && self.schedule == Interleaving::Forward
            && held * self.code.item_bytes() <= MAX_BYTES
            && !self.code.synchronises_finely
            && !self.code.builtins.iter().any(depends_on_order)
    }
}

impl<'a> Machine<'a> {
    /// After this the machine runs no item in turn.
    pub(super) fn begin_lockstep(&mut self) -> Lockstep<'a> {
        self.clock.is_in_lockstep = true;
        let gain = if self.plan.speedups.lockstep == LockstepUse::Always { i64::MAX / 2 } else { 0 };
        Lockstep { gangs: Vec::new(), registers: std::mem::take(&mut self.registers), gain }
    }

    /// `None` if it gave up.
    pub(super) fn run_in_lockstep(&mut self, index: usize, lockstep: &mut Lockstep<'a>) -> Option<()> {
        self.begin_group(index).ok()?;
        let items = self.group.items();
        let count = items.div_ceil(WIDTH);
        let mut has_begun = false;
        loop {
            let mut barriers = Vec::new();
            for turn in 0..count {
                // Without barriers, one gang's state serves them all.
                let gang = if self.code.has_barriers { turn } else { 0 };
                if !has_begun {
                    self.start_gang(lockstep, gang, turn * WIDTH..items.min((turn + 1) * WIDTH))?;
                }
                if let Pause::Meets(call) = run_gang(self, lockstep, gang)? {
                    barriers.push(call);
                }
            }
            has_begun = true;
            let Some(&call) = barriers.first() else { break };
            (barriers.len() == count).then_some(())?;
            self.charge(items as u64).ok()?;
            self.pass_barrier(lockstep, count, call)?;
        }
        self.end_group();
        Some(())
    }

    fn start_gang(&mut self, lockstep: &mut Lockstep<'a>, gang: usize, indices: std::ops::Range<usize>) -> Option<()> {
        if gang == lockstep.gangs.len() {
            lockstep.gangs.push(Gang::new(Columns::new(&lockstep.registers)));
        }
        let gang = &mut lockstep.gangs[gang];
        for (member, index) in indices.clone().enumerate() {
            match gang.items.get_mut(member) {
                Some(item) => item.restart(index, self.code),
                None => gang.items.push(self.new_item(index, index).ok()?),
            }
        }
        gang.start(indices.len(), self.code.entry as usize);
        Some(())
    }

    /// The first `count` gangs wait at barriers. Gives up unless that is plainly one and the same.
    fn pass_barrier(&mut self, lockstep: &mut Lockstep<'a>, count: usize, call: u32) -> Option<()> {
        let gangs = &mut lockstep.gangs[..count];
        let place = gangs[0].place.clone();
        gangs.iter().all(|gang| gang.place == place).then_some(())?;
        let call = &self.code.builtins[call as usize];
        let arguments = call.arguments.iter().flat_map(|(lanes, _)| lanes.iter().copied());
        for register in round_counters(self.code, &place.returns, place.pc).into_iter().chain(arguments) {
            let value = Slot::exact(gangs[0].columns[register].bits[0]);
            gangs.iter().all(|gang| gang.columns.all_hold(register, value)).then_some(())?;
            lockstep.registers[register as usize] = value;
        }
        let site = self.code.instructions[place.pc - 1].site;
        let mut items = Vec::from_iter(gangs.iter_mut().flat_map(|gang| &mut gang.items));
        std::mem::swap(&mut items[0].registers, &mut lockstep.registers);
        self.call_together(&mut items, call, None, Mark::EXACT, site).ok()?;
        std::mem::swap(&mut items[0].registers, &mut lockstep.registers);
        Some(())
    }

    /// Does an op for as many of the active members as have a shortcut, and gives those.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shortcut_together(
        &mut self,
        gang: &mut Gang<'a>,
        &Instruction { ref op, site }: &Instruction,
    ) -> Option<Members> {
        let active = gang.columns.active;
        let code = self.code;
        Some(match *op {
            Op::Load { to, ref at, ref access } => {
                let targets = self.admit_together(gang, at, access, false, site)?;
                by_size!(access.scalar, self.load_together(gang, to, &targets, access))
            }
            Op::Store { from, ref at, ref access } if access.vector_size == 0 => {
                let targets = self.admit_together(gang, at, access, true, site)?;
                by_size!(access.scalar, self.store_together(gang, from, &targets, access))
            }
            Op::Query { to, query, dimension } => self.query_together(gang, to, query, dimension, site),
            Op::IntegerCall { to, call, .. } => {
                functions::call(&mut gang.columns, &code.builtins[call as usize], to, self.context(site))?
            }
            Op::Numeric(call) => {
                let call = &code.builtins[call as usize];
                functions::call(&mut gang.columns, call, call.to, self.context(site))?
            }

            Op::Jump { target } => {
                gang.place.pc = target as usize;
                active
            }
            Op::Branch { left, right, relation, is_ulong, target } => {
                branch(gang, [left, right], relation, is_ulong, target as usize)
            }
            Op::Join(_) => active - gang.tainted,
            Op::Call { target, function, .. } if code.functions.get(function as usize)?.purity == Purity::Impure => {
                gang.place.returns.push(std::mem::replace(&mut gang.place.pc, target as usize) as u32);
                gang.end_turn();
                active
            }
            Op::Return if active & gang.watched == Members::NONE => {
                gang.place.pc = gang.place.returns.pop()? as usize;
                gang.end_turn();
                active
            }
            Op::Finish => {
                gang.retire(active);
                active
            }
            _ => plain::compute(&mut gang.columns, op, self.context(site)),
        })
    }

    fn query_together(&self, gang: &mut Gang, to: Reg, query: WorkItemQuery, dimension: Reg, site: Site) -> Members {
        if !gang.columns.are_uniform([dimension]) {
            return Members::NONE;
        }
        let active = gang.columns.active;
        let dimension = gang.columns[dimension].get(0);
        let first = gang.items[0].index as usize;
        gang.columns[to].set_each(active, |member| Some(self.query(query, dimension, first + member, site)));
        let value = gang.columns[to].get(0);
        if active == gang.columns.everyone && gang.columns.all_hold(to, value) {
            gang.columns.fill(to, active, Some(value));
        }
        active
    }

    /// Each of `members` does the op by itself. `None` if one meets a fault.
    #[inline(never)]
    fn step_alone(
        &mut self,
        gang: &mut Gang<'a>,
        members: Members,
        instruction: &Instruction,
        registers: &mut [Slot],
    ) -> Option<()> {
        let operands = operands::registers_of(instruction.op, self.code);
        for member in members {
            operands.iter().for_each(|&register| registers[register as usize] = gang.columns[register].get(member));
            let item = &mut gang.items[member];
            item.returns.clear();
            item.returns.extend(gang.place.returns.iter().copied());
            let mut pc = gang.place.pc;
            let pause = self.as_item(item, |this| this.step(registers, instruction, &mut pc)).ok()?;
            let only = Members::one(member);
            gang.watched = (gang.watched - only) | Members::one_if(member, item.is_watched);
            gang.tainted = (gang.tainted - only) | Members::one_if(member, !item.taint.is_exact());
            if pause.is_some() {
                gang.retire(only);
            } else if pc != gang.place.pc || item.returns.len() != gang.place.returns.len() {
                let returns = item.returns[..].into();
                gang.send(only, Place { returns, pc });
            }
            operands.iter().for_each(|&register| gang.columns[register].update(member, registers[register as usize]));
        }
        Some(())
    }
}

/// Runs a gang until it ends or all its members reach a barrier. `None` if it gave up.
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+fma+lzcnt+popcnt",
))]
fn run_gang<'a>(machine: &mut Machine<'a>, lockstep: &mut Lockstep<'a>, gang: usize) -> Option<Pause> {
    let gang = &mut lockstep.gangs[gang];
    let instructions = &machine.code.instructions[..];
    while gang.choose_path() {
        let instruction = &instructions[gang.place.pc];
        let active = gang.columns.active;
        gang.place.pc += 1;
        machine.charge(active.size().into()).ok()?;
        if let Op::Meet(call) = instruction.op {
            return (active - gang.watched == gang.columns.everyone).then_some(Pause::Meets(call));
        }
        let done = machine.shortcut_together(gang, instruction).unwrap_or_default();
        if done != active {
            machine.step_alone(gang, active - done, instruction, &mut lockstep.registers)?;
        }
        lockstep.gain +=
            i64::from(done.size()) - cost_of(&instruction.op) - ALONE_COST * i64::from((active - done).size());
        (lockstep.gain > -MAX_LOSS).then_some(())?;
    }
    Some(Pause::Finished)
}

#[inline(always)]
fn cost_of(op: &Op) -> i64 {
    match op {
        Op::FloatAdd(_) | Op::FloatSubtract(_) | Op::FloatMultiply { .. } | Op::FloatDivide(_) => FLOAT_OP_COST,
        _ => OP_COST,
    }
}

/// Gives the members whose operands are exact, which have now gone their way.
#[cfg_attr(not(debug_assertions), inline(always))]
fn branch(gang: &mut Gang, operands: [Reg; 2], relation: Relation, is_ulong: bool, target: usize) -> Members {
    let exact = gang.columns.exact_in(operands);
    let [left, right] = gang.columns.operands(operands);
    let holds = |member: usize| relation.holds(arithmetic::order(is_ulong, left.bits[member], right.bits[member]));
    let taken = exact
        & match gang.columns.are_uniform(operands) {
            true if holds(0) => Members::ALL,
            true => Members::NONE,
            false => Members::of(holds),
        };
    if taken == gang.columns.active {
        gang.place.pc = target;
    } else if taken != Members::NONE {
        gang.send(taken, Place { pc: target, ..gang.place.clone() });
    }
    exact
}
