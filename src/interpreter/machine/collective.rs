//! The calls that the items of a group or sub-group make together.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::atomics::{SUB_GROUP, WORK_GROUP, check_fence_flags, is_for_device};
use super::interleaving::Seat;
use super::taint::meaningless;
use super::{Machine, Result, WorkItem};
use crate::interpreter::checks::clock::Fence;
use crate::interpreter::code::{BuiltinCall, Code, Reg};
use crate::interpreter::context::Misuse;
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::show_item;
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::syntax::builtins::{Collective, CollectiveScope, Semantics};

pub(super) fn argument(item: &WorkItem, call: &BuiltinCall, index: usize) -> Slot {
    call.argument(index).map_or(Slot::default(), |register| item.registers[register as usize])
}

/// The counters of the rounds of every loop around an item, in callers too. The outermost comes first.
pub(super) fn round_counters(code: &Code, returns: &[u32], pc: usize) -> SmallVec<[Reg; 8]> {
    let round = |region: u32| code.regions[region as usize].round;
    let places = returns.iter().map(|&pc| pc as usize).chain([pc]).rev();
    let loops = places.flat_map(|pc| std::iter::successors(round(code.region_at[pc - 1]), |(_, outer)| round(*outer)));
    let mut counters: SmallVec<[Reg; 8]> = loops.map(|(counter, _)| counter).collect();
    counters.reverse();
    counters
}

/// Which of two waiting items is further behind in the code: by the rounds of the loops that both are in, then by place.
fn progress(code: &Code, one: &WorkItem, other: &WorkItem) -> Ordering {
    let theirs = round_counters(code, &other.returns, other.pc);
    let mut shared = round_counters(code, &one.returns, one.pc);
    shared.retain(|counter| theirs.contains(counter));
    let key = |item: &WorkItem| -> Vec<u64> {
        let rounds = shared.iter().map(|&counter| item.registers[counter as usize].bits);
        rounds.chain(item.returns.iter().map(|&pc| pc.into())).chain([item.pc as u64]).collect()
    };
    key(one).cmp(&key(other))
}

/// The arguments that must be the same in all items.
fn agreed(call: &BuiltinCall) -> std::ops::Range<usize> {
    match call.overload.semantics {
        Semantics::Collective {
            operation: Collective::Broadcast | Collective::Reduce(_) | Collective::Rotate, ..
        } => 1..call.arguments.len(),
        Semantics::Collective { .. } => 0..0,
        // Each item has its own list of events, or its own values to write.
        Semantics::WaitEvents | Semantics::BlockAccess { .. } => 0..1,
        _ => 0..call.arguments.len(),
    }
}

impl<'a> Machine<'a> {
    /// None of `seats` can go on by itself. Makes the call that they wait at.
    pub(super) fn meet(&mut self, seats: &mut [Seat<'a>], sub_group: Option<u32>) -> Result<()> {
        let active = self.active_items(seats, sub_group);
        let Some((call, site)) = self.check_convergence(seats, &active, sub_group)? else { return Ok(()) };
        // Where only some items make a call, the compiler decides which others have caught up with them by then.
        let mark = if active.contains(&false) { Mark::new(Cause::Device, site) } else { Mark::EXACT };
        let mut items: Vec<&mut Box<WorkItem<'a>>> = Vec::with_capacity(seats.len());
        for (seat, _) in seats.iter_mut().zip(active).filter(|(_, is_active)| *is_active) {
            if let Seat::Waiting(item, _) = std::mem::replace(seat, Seat::Finished) {
                *seat = Seat::Ready(item);
            }
            if let Seat::Ready(item) = seat {
                items.push(item);
            }
        }
        self.call_together(&mut items, call, sub_group, mark, site).map_err(|halt| self.halted(halt, items[0], site))
    }

    /// Which seats take part: those furthest behind at a call that needs only some items, or else all.
    fn active_items(&self, seats: &[Seat<'a>], sub_group: Option<u32>) -> Vec<bool> {
        let waiting = || {
            seats.iter().map(|seat| match seat {
                Seat::Waiting(item, call)
                    if self.code.builtins[*call as usize].scope() == CollectiveScope::ActiveItems =>
                {
                    Some(item)
                }
                _ => None,
            })
        };
        match sub_group.and_then(|_| waiting().flatten().min_by(|one, other| progress(self.code, one, other))) {
            Some(last) => {
                waiting().map(|item| item.is_some_and(|item| progress(self.code, item, last).is_eq())).collect()
            }
            None => vec![true; seats.len()],
        }
    }

    fn check_convergence(
        &self,
        seats: &[Seat],
        active: &[bool],
        sub_group: Option<u32>,
    ) -> Result<Option<(&'a BuiltinCall, Site)>> {
        let is_theirs = |call: u32| {
            (self.code.builtins[call as usize].scope() == CollectiveScope::WorkGroup) == sub_group.is_none()
        };
        let numbered = (sub_group.unwrap_or(0) as usize * self.plan.grid.sub_group_size..).zip(seats);
        let seats = numbered.zip(active).filter_map(|(seat, is_active)| is_active.then_some(seat));
        let found = seats.clone().find_map(|(_, seat)| {
            if let Seat::Waiting(item, call) = seat { is_theirs(*call).then_some((item, *call)) } else { None }
        });
        let Some((first, call)) = found else { return Ok(None) };
        let site_of = |pc: usize| self.code.instructions[pc - 1].site;
        let call = &self.code.builtins[call as usize];
        let site = site_of(first.pc);
        let counters = round_counters(self.code, &first.returns, first.pc);
        let arguments: SmallVec<[Reg; 4]> =
            (0..call.arguments.len()).filter_map(|index| call.argument(index)).collect();
        let agree = |other: &WorkItem, register: Reg| {
            other.registers[register as usize].bits == first.registers[register as usize].bits
        };
        for (index, seat) in seats {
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

    pub(super) fn call_together(
        &mut self,
        items: &mut [&mut Box<WorkItem<'a>>],
        call: &BuiltinCall,
        sub_group: Option<u32>,
        mark: Mark,
        site: Site,
    ) -> Result<()> {
        let agreed_mark = agreed(call).map(|index| argument(items[0], call, index).mark).max().unwrap_or_default();
        self.steer(agreed_mark, "a call that work-items make together")?;
        match call.overload.semantics {
            Semantics::Collective { operation, .. } => {
                self.combine(items, call, operation, agreed_mark.max(mark), site)?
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
            Semantics::BlockAccess { .. } if items.len() < self.plan.grid.sub_group_size => {
                let rule = "a block read or write needs a sub-group of the full size";
                return Err(
                    Misuse { message: format!("this sub-group has only {} work-items", items.len()), rule }.into()
                );
            }
            Semantics::BlockAccess { .. } => {}
            _ => self.barrier(items, call, sub_group, site)?,
        }
        Ok(())
    }

    fn barrier(
        &mut self,
        items: &mut [&mut Box<WorkItem<'a>>],
        call: &BuiltinCall,
        sub_group: Option<u32>,
        site: Site,
    ) -> Result<()> {
        let mut flags = argument(items[0], call, 0).bits;
        check_fence_flags(flags)?;
        if !self.plan.has_image_fence && flags & Fence::Global.flag() != 0 {
            flags |= Fence::Image.flag();
        }
        if flags & Fence::Image.flag() != 0 {
            items.iter_mut().for_each(|item| item.unfenced_pixels.clear());
        }
        let scope = call.argument(1).map_or(WORK_GROUP, |_| argument(items[0], call, 1).bits);
        let is_narrow = sub_group.is_none() && scope != WORK_GROUP && !is_for_device(scope);
        // Which items it orders is then the device's choice.
        if self.plan.grid.is_local_open || ((sub_group.is_some() || is_narrow) && self.plan.grid.is_sub_group_open) {
            self.steer(Mark::new(Cause::Device, site), "")?;
        }
        // Local memory is fenced for the whole group, whatever the scope.
        self.clock.barrier(if is_narrow { flags & Fence::Local.flag() } else { flags }, sub_group)?;
        if is_narrow && scope == SUB_GROUP {
            let sub_groups = items.len().div_ceil(self.plan.grid.sub_group_size) as u32;
            (0..sub_groups).try_for_each(|index| self.clock.barrier(flags, Some(index)))?;
        }
        // A barrier is also a fence for each item, with the barrier's scope.
        if is_for_device(scope) && self.clock.is_fine {
            for item in items {
                self.clock.resume(item.index);
                self.clock.fence(flags, true, true, true)?;
            }
        }
        Ok(())
    }
}
