//! The calls that the items of a group or sub-group make together.

use smallvec::SmallVec;

use super::atomics::{check_fence_flags, is_for_device};
use super::interleaving::Seat;
use super::taint::meaningless;
use super::{Machine, Result, WorkItem};
use crate::interpreter::arithmetic::{self, Operator};
use crate::interpreter::code::{BuiltinCall, Code, Reg};
use crate::interpreter::context::{Context, Misuse};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::show_item;
use crate::interpreter::value::{Cause, Mark, Site, Slot, extend};
use crate::syntax::Scalar;
use crate::syntax::builtins::{Collective, Fold, Semantics};

fn argument(item: &WorkItem, call: &BuiltinCall, index: usize) -> Slot {
    call.argument(index).map_or(Slot::default(), |register| item.registers[register as usize])
}

/// The counters of the rounds of every loop around an item, in callers too.
fn round_counters(code: &Code, item: &WorkItem) -> SmallVec<[Reg; 8]> {
    let round = |region: u32| code.regions[region as usize].round;
    let places = item.returns.iter().map(|&pc| pc as usize).chain([item.pc]);
    let loops = places.flat_map(|pc| std::iter::successors(round(code.region_at[pc - 1]), |(_, outer)| round(*outer)));
    loops.map(|(counter, _)| counter).collect()
}

/// The arguments that must be the same in all items.
fn agreed(call: &BuiltinCall) -> std::ops::Range<usize> {
    match call.overload.semantics {
        Semantics::Collective { operation: Collective::Broadcast, .. } => 1..call.arguments.len(),
        Semantics::Collective { .. } => 0..0,
        // Each item has its own list of events.
        Semantics::WaitEvents => 0..1,
        _ => 0..call.arguments.len(),
    }
}

impl<'a> Machine<'a> {
    /// None of `seats` can go on by itself, so all must be at one call. Makes that call.
    pub(super) fn meet(&mut self, seats: &mut [Seat<'a>], sub_group: Option<u32>) -> Result<()> {
        let Some((call, site)) = self.check_convergence(seats, sub_group)? else { return Ok(()) };
        let mut items: Vec<&mut Box<WorkItem<'a>>> = Vec::with_capacity(seats.len());
        for seat in seats {
            if let Seat::Waiting(item, _) = std::mem::replace(seat, Seat::Finished) {
                *seat = Seat::Ready(item);
            }
            if let Seat::Ready(item) = seat {
                items.push(item);
            }
        }
        self.call_together(&mut items, call, sub_group, site).map_err(|halt| self.halted(halt, items[0], site))
    }

    fn check_convergence(&self, seats: &[Seat], sub_group: Option<u32>) -> Result<Option<(&'a BuiltinCall, Site)>> {
        let is_theirs = |call: u32| {
            let semantics = self.code.builtins[call as usize].overload.semantics;
            matches!(semantics, Semantics::SubGroupBarrier | Semantics::Collective { is_sub_group: true, .. })
                == sub_group.is_some()
        };
        let found = seats.iter().find_map(|seat| {
            if let Seat::Waiting(item, call) = seat { is_theirs(*call).then_some((item, *call)) } else { None }
        });
        let Some((first, call)) = found else { return Ok(None) };
        let site_of = |pc: usize| self.code.instructions[pc - 1].site;
        let call = &self.code.builtins[call as usize];
        let site = site_of(first.pc);
        let counters = round_counters(self.code, first);
        let arguments: SmallVec<[Reg; 4]> =
            (0..call.arguments.len()).filter_map(|index| call.argument(index)).collect();
        let agree = |other: &WorkItem, register: Reg| {
            other.registers[register as usize].bits == first.registers[register as usize].bits
        };
        for (index, seat) in (sub_group.unwrap_or(0) as usize * self.plan.grid.sub_group_size..).zip(seats) {
            let divergence = |what: String| {
                let who = show_item(self.plan.grid.global_id(&self.group, index));
                Finding::new(FindingKind::Divergence, format!("barrier divergence: work-item {who} {what}"))
            };
            let finding = match seat {
                Seat::Waiting(other, _) if other.pc != first.pc => {
                    divergence("waits at another call".into()).with(site_of(other.pc), "it waits here")
                }
                Seat::Waiting(other, _) if !other.returns.iter().eq(&first.returns) => {
                    let parting = other.returns.iter().zip(&first.returns).find(|(one, other)| one != other);
                    divergence("gets here by another call".into())
                        .with(parting.map_or(site, |(pc, _)| site_of(*pc as usize)), "by this one")
                }
                Seat::Waiting(other, _) if !counters.iter().all(|&counter| agree(other, counter)) => {
                    divergence("gets here in another round of a loop".into())
                }
                Seat::Waiting(other, _)
                    if arguments
                        .iter()
                        .all(|&lane| agree(other, lane) && other.registers[lane as usize].mark.is_exact()) =>
                {
                    continue;
                }
                Seat::Waiting(other, _) => {
                    let differs =
                        |&index: &usize| argument(other, call, index).bits != argument(first, call, index).bits;
                    let mut scalars =
                        (0..call.arguments.len()).filter(|&index| call.arguments[index].1.vector().is_none());
                    let is_unspecified = |mark: &Mark| mark.is_meaningless() && mark.cause() != Some(Cause::Unknown);
                    if let Some(mark) =
                        scalars.find_map(|index| Some(argument(other, call, index).mark).filter(is_unspecified))
                    {
                        return Err(self.placed(meaningless(mark, "an argument"), other, site).into());
                    }
                    match agreed(call).find(differs) {
                        Some(index) => divergence(format!("passes another value as argument {}", index + 1)),
                        None => continue,
                    }
                }
                _ => divergence("ends without getting here".into()),
            };
            return Err(self.placed(finding, first, site).into());
        }
        Ok(Some((call, site)))
    }

    fn call_together(
        &mut self,
        items: &mut [&mut Box<WorkItem<'a>>],
        call: &BuiltinCall,
        sub_group: Option<u32>,
        site: Site,
    ) -> Result<()> {
        let agreed_mark = agreed(call).map(|index| argument(items[0], call, index).mark).max().unwrap_or_default();
        self.steer(agreed_mark, "a call that work-items make together")?;
        match call.overload.semantics {
            Semantics::Collective { operation, .. } => {
                self.combine(items, call, operation, sub_group.is_some(), agreed_mark, site)?
            }
            Semantics::AsyncCopy => {
                let registers = std::mem::take(&mut items[0].registers);
                let event = self.as_item(items[0], |this| this.async_copy(&registers, call, site))?;
                items[0].registers = registers;
                items.iter_mut().for_each(|item| item.registers[call.to as usize] = Slot::exact(event));
            }
            Semantics::WaitEvents => {
                let registers = std::mem::take(&mut items[0].registers);
                self.as_item(items[0], |this| this.wait_for_events(&registers, call, site))?;
                items[0].registers = registers;
            }
            _ => {
                let flags = argument(items[0], call, 0).bits;
                check_fence_flags(flags)?;
                // Which items it orders is then the device's choice.
                if self.plan.grid.is_local_open || (sub_group.is_some() && self.plan.grid.is_sub_group_open) {
                    self.steer(Mark::new(Cause::Device, site), "")?;
                }
                self.clock.barrier(flags, sub_group)?;
                // A barrier is also a fence for each item, with the barrier's scope.
                let is_for_device = is_for_device(argument(items[0], call, 1).bits);
                for item in items.iter().take(if is_for_device && self.clock.is_fine { usize::MAX } else { 0 }) {
                    self.clock.resume(item.index);
                    self.clock.fence(true, true, true)?;
                }
            }
        }
        Ok(())
    }

    /// A work-group or sub-group function.
    fn combine(
        &mut self,
        items: &mut [&mut Box<WorkItem<'a>>],
        call: &BuiltinCall,
        operation: Collective,
        is_sub_group: bool,
        mut mark: Mark,
        site: Site,
    ) -> Result<()> {
        let grid = &self.plan.grid;
        let context = self.context(site);
        if grid.is_local_open || (is_sub_group && grid.is_sub_group_open) {
            mark = mark.max(context.mark(Cause::Device));
            self.steer(mark, "")?;
        }
        let scalar = call.overload.result.number().map_or(Scalar::Int, |number| number.scalar);
        for (lane, &register) in call.arguments[0].0.iter().enumerate() {
            let values: Vec<Slot> = items.iter().map(|item| item.registers[register as usize]).collect();
            let running = |fold| running_totals(fold, scalar, &values, context);
            let results: Vec<Slot> = match operation {
                Collective::All | Collective::Any => {
                    let count = values.iter().filter(|value| value.bits != 0).count();
                    let holds = if operation == Collective::All { count == values.len() } else { count > 0 };
                    vec![
                        Slot::derived(holds.into(), values.iter().map(|value| value.mark).max().unwrap_or_default());
                        values.len()
                    ]
                }
                Collective::Reduce(fold) => vec![running(fold)[values.len()]; values.len()],
                Collective::ScanInclusive(fold) => running(fold)[1..].to_vec(),
                Collective::ScanExclusive(fold) => running(fold),
                Collective::Broadcast => {
                    let sizes = if call.arguments.len() == 2 { [values.len(), 1, 1] } else { self.group.size };
                    let id = [1, 2, 3].map(|index| argument(items[0], call, index).bits as usize);
                    if (0..3).any(|axis| id[axis] >= sizes[axis]) {
                        let rule = "a broadcast names a work-item of its group";
                        return Err(Misuse {
                            message: format!("there is no work-item {} to broadcast from", show_item(id)),
                            rule,
                        }
                        .into());
                    }
                    vec![values[(id[2] * sizes[1] + id[1]) * sizes[0] + id[0]]; values.len()]
                }
                Collective::Shuffle | Collective::ShuffleXor => {
                    let pick = |(own, item): (usize, &&mut Box<WorkItem>)| {
                        let index = argument(item, call, 1);
                        match values
                            .get(index.bits as usize ^ if operation == Collective::ShuffleXor { own } else { 0 })
                        {
                            Some(value) if index.mark.is_exact() => *value,
                            Some(value) => Slot::derived(value.bits, value.mark.max(index.mark)),
                            None => Slot::derived(0, context.mark(Cause::Domain)),
                        }
                    };
                    items.iter().enumerate().map(pick).collect()
                }
            };
            for (item, result) in items.iter_mut().zip(results) {
                item.registers[call.to as usize + lane] =
                    if mark.is_exact() { result } else { Slot::derived(result.bits, result.mark.max(mark)) };
            }
        }
        Ok(())
    }
}

/// The identity, and then the total after each value. The order in which a device adds them is open.
fn running_totals(fold: Fold, scalar: Scalar, values: &[Slot], context: Context) -> Vec<Slot> {
    let bound = |float: f64, integer: fn((i128, i128)) -> i128| match scalar.is_float() {
        true => arithmetic::float_bits(scalar, float),
        false => extend(scalar, integer(scalar.range()) as u64),
    };
    let mut total = Slot::exact(match fold {
        Fold::Add => 0,
        Fold::Min => bound(f64::INFINITY, |range| range.1),
        Fold::Max => bound(f64::NEG_INFINITY, |range| range.0),
    });
    let epsilon = [2f64.powi(-10), f32::EPSILON.into(), f64::EPSILON][scalar.size().ilog2().max(1) as usize - 1];
    let mut totals = vec![total];
    let mut magnitude = 0.0;
    let mut inherited = 0.0;
    let mut are_whole = true;
    for (count, &value) in (0..).zip(values) {
        let mut mark = total.mark.max(value.mark);
        total = match (fold, scalar.is_float()) {
            (Fold::Add, false) => Slot::derived(extend(scalar, total.bits.wrapping_add(value.bits)), mark),
            (_, false) => {
                let is_less = value.integer(scalar) < total.integer(scalar);
                Slot::derived(if is_less == (fold == Fold::Min) { value.bits } else { total.bits }, mark)
            }
            (Fold::Add, true) => {
                let bits = arithmetic::float(
                    Operator::Add,
                    false,
                    scalar,
                    Slot::exact(total.bits),
                    Slot::exact(value.bits),
                    context,
                )
                .bits;
                magnitude += value.float(scalar).abs();
                inherited += value.error();
                are_whole &= value.float(scalar).fract() == 0.0 && magnitude * epsilon <= 1.0 && value.mark.is_exact();
                mark = mark.max(if are_whole { Mark::EXACT } else { context.mark(Cause::Rounding) });
                if are_whole {
                    Slot::exact(bits)
                } else {
                    Slot::within(bits, inherited + f64::from(count + 1) * epsilon * (magnitude + inherited), mark)
                }
            }
            (_, true) => {
                let x = total.float(scalar);
                let y = value.float(scalar);
                let bits = arithmetic::float_bits(scalar, if fold == Fold::Min { x.min(y) } else { x.max(y) });
                if y.is_nan() {
                    Slot::derived(bits, mark.max(context.mark(Cause::Device)))
                } else if x == 0.0 && y == 0.0 && mark.is_exact() {
                    Slot::within(bits, 0.0, context.mark(Cause::ZeroSign))
                } else if mark.is_exact() {
                    Slot::exact(bits)
                } else {
                    Slot::within(bits, total.error().max(value.error()), mark)
                }
            }
        };
        totals.push(total);
    }
    totals
}
