//! The order in which groups and work-items run, and their meeting at barriers.
//!
//! # Algorithm
//!
//! Groups run one after another, or in `drafts` to the same effect. Within a group, each work-item runs until it finishes, reaches a barrier or another
//! collective call, or gives way after some atomics. When no item is ready, the items that wait make their call
//! together and become ready again. Items that wait at different calls, or for one that has finished, have diverged.
//!
//! One order is enough to find the races that barriers leave. `explore` asks for the other orders only where atomics
//! have ordered an access, or a freedom has decided a branch or an address.

use std::collections::VecDeque;

use super::drafts::Wave;
use super::execute::Pause;
use super::memory::{MAX_STATE_BYTES, too_large};
use super::order::GroupOrder;
use super::{Halt, Machine, Result, WorkItem};
use crate::interpreter::context::Misuse;
use crate::interpreter::finding::Finding;
use crate::interpreter::pointer::LAST_LIFE;
use crate::interpreter::storage::Storage;

use crate::syntax::builtins::CollectiveScope;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::interpreter) enum Interleaving {
    Forward,
    Backward,
    /// Strides through groups and items, and switches item at every atomic.
    Interleaved,
}

impl Interleaving {
    pub fn of_seed(seed: u64) -> Interleaving {
        [Interleaving::Forward, Interleaving::Backward, Interleaving::Interleaved][seed as usize % 3]
    }

    /// Which of `count` things runs in this turn.
    pub(super) fn nth(self, turn: usize, count: usize) -> usize {
        /// A prime above any count, so that its multiples visit each once.
        const STRIDE: u128 = 4_294_967_311;
        match self {
            Interleaving::Forward => turn,
            Interleaving::Backward => count - 1 - turn,
            Interleaving::Interleaved => ((turn as u128 * STRIDE + count as u128 / 2) % count as u128) as usize,
        }
    }

    /// An item gives way after this many atomics, so that one that spins on another lets it run.
    pub(super) fn atomics_per_turn(self) -> u32 {
        if self == Interleaving::Interleaved { 1 } else { 64 }
    }
}

/// A work-item that is not running. It has state only from its first turn to its last.
pub(super) enum Seat<'a> {
    Unstarted,
    Ready(Box<WorkItem<'a>>),
    /// At the call with this index.
    Waiting(Box<WorkItem<'a>>, u32),
    Finished,
}

impl<'a> Machine<'a> {
    pub(super) fn run(&mut self) -> Result<()> {
        self.item = self.new_item(0, 0)?;
        self.item.pc = self.code.startup as usize;
        self.resume().map_err(|mut halt| {
            if let Halt::Found(finding) = &mut *halt {
                finding.item = None;
            }
            halt
        })?;
        self.memory.blocks.iter_mut().for_each(|block| block.usage.was_read = false);
        self.spare.push(std::mem::take(&mut self.item));
        self.run_group(self.plan.schedule.nth(0, self.groups.total))?;
        let order = GroupOrder::new(
            &self.plan.grid,
            self.plan.schedule,
            self.code.may_wait_for_other_groups,
            self.longest_group,
        );
        let mut indices = order.indices().skip(1);
        let mut upcoming = VecDeque::new();
        while !self.groups.is_whole() {
            if order.is_sample(self.groups.interpreted, self.steps) && (self.plan.budget.is_enough)(self.groups) {
                return Ok(());
            }
            let wave = self.next_wave();
            let missing = wave.map_or(1, Wave::groups).saturating_sub(upcoming.len());
            upcoming.extend(indices.by_ref().take(missing));
            let done = match wave {
                Some(wave) => self.run_wave(wave, upcoming.make_contiguous())?,
                None => self.run_group(upcoming[0]).map(|()| 1)?,
            };
            upcoming.drain(..done);
        }
        self.end_launch_restricts()
    }

    pub(super) fn begin_group(&mut self, index: usize) -> Result<()> {
        self.group = self.plan.grid.group(index);
        self.begun.push(index as u32);
        self.group_began = self.steps;
        self.clock.begin_group(self.group.items())?;
        self.clear_local_memory()
    }

    pub(super) fn end_group(&mut self) {
        self.groups.interpreted += 1;
        self.longest_group = self.longest_group.max(self.steps - self.group_began);
    }

    pub(super) fn run_group(&mut self, index: usize) -> Result<()> {
        self.begin_group(index)?;
        let mut seats: Vec<Seat> = (0..self.group.items()).map(|_| Seat::Unstarted).collect();
        let ran = self.run_items(&mut seats).and_then(|()| self.check_copies_are_over());
        if !self.go_past(ran)? {
            self.copies.clear();
        }
        self.end_group();
        Ok(())
    }

    fn check_copies_are_over(&self) -> Result<()> {
        let Some(&(.., site)) = self.copies.first() else { return Ok(()) };
        let rule = "a kernel must call wait_group_events for every async copy before it ends";
        Err(Finding::from(Misuse { message: "this async copy is never waited for".into(), rule }).at(site).into())
    }

    /// `paused` is how many others hold state.
    pub(super) fn new_item(&mut self, index: usize, paused: usize) -> Result<Box<WorkItem<'a>>> {
        let mut item = match self.spare.pop() {
            Some(item) => item,
            None => {
                let bytes = self.code.item_bytes();
                if bytes.saturating_mul(paused + 1) > MAX_STATE_BYTES {
                    return Err(too_large("the private memory of a work-group", MAX_STATE_BYTES).into());
                }
                // The launch's own machine has paid for the items that a draft makes again.
                self.steps += if self.is_draft { 0 } else { bytes as u64 / 256 };
                // Lives differ between items, so that one's pointer is not taken for another's.
                let life = (paused % usize::from(LAST_LIFE) * 61 % usize::from(LAST_LIFE)) as u16 + 1;
                let registers = self.registers.clone();
                let private = Storage::zeroed(self.code.private_bytes as usize);
                Box::new(WorkItem {
                    registers,
                    private,
                    lives: vec![life; self.code.objects.len()],
                    ..WorkItem::default()
                })
            }
        };
        item.restart(index, self.code);
        Ok(item)
    }

    fn run_items(&mut self, seats: &mut [Seat<'a>]) -> Result<()> {
        let mut paused = 0;
        loop {
            let mut is_anyone_ready = false;
            for turn in 0..seats.len() {
                let index = self.plan.schedule.nth(turn, seats.len());
                let mut item = match std::mem::replace(&mut seats[index], Seat::Finished) {
                    Seat::Unstarted => {
                        paused += 1;
                        self.new_item(index, paused - 1)?
                    }
                    Seat::Ready(item) => item,
                    other => {
                        seats[index] = other;
                        continue;
                    }
                };
                let pause = match self.as_item(&mut item, Self::resume) {
                    Ok(pause) => pause,
                    // The others would wait for this item.
                    Err(halt) if self.code.has_barriers || self.code.uses_sub_groups => return Err(halt),
                    Err(halt) => {
                        self.go_past(Err(halt))?;
                        paused -= 1;
                        continue;
                    }
                };
                match pause {
                    Pause::Finished => {
                        paused -= 1;
                        self.spare.push(item);
                    }
                    Pause::GaveWay => {
                        seats[index] = Seat::Ready(item);
                        is_anyone_ready = true;
                    }
                    Pause::Meets(call) => seats[index] = Seat::Waiting(item, call),
                }
            }
            if paused == 0 {
                return Ok(());
            }
            self.charge(seats.len() as u64)?;
            if !self.meet_in_sub_groups(seats)? && !is_anyone_ready {
                self.meet(seats, None)?;
            }
        }
    }

    /// Makes `item` the running one for the time of `work`.
    #[inline(always)]
    pub(super) fn as_item<T>(
        &mut self,
        item: &mut Box<WorkItem<'a>>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        std::mem::swap(&mut self.item, item);
        self.clock.resume(self.item.index);
        let result = work(self);
        std::mem::swap(&mut self.item, item);
        result
    }

    /// Says whether any sub-group went on.
    fn meet_in_sub_groups(&mut self, seats: &mut [Seat<'a>]) -> Result<bool> {
        let code = self.code;
        let mut has_met = false;
        let waits_for_sub_group = |seat: &Seat| match seat {
            Seat::Waiting(_, call) => code.builtins[*call as usize].scope() != CollectiveScope::WorkGroup,
            _ => false,
        };
        for (index, members) in (0..).zip(seats.chunks_mut(self.plan.grid.sub_group_size)) {
            if members.iter().any(waits_for_sub_group) && !members.iter().any(|seat| matches!(seat, Seat::Ready(_))) {
                self.meet(members, Some(index))?;
                has_met = true;
            }
        }
        Ok(has_met)
    }
}
