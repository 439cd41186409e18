//! What the work-group and sub-group functions compute, once their work-items have met.

use super::collective::argument;
use super::taint::marked;
use super::{Machine, Result, WorkItem};
use crate::interpreter::code::{BuiltinCall, Reg, ZERO};
use crate::interpreter::context::Misuse;
use crate::interpreter::library::running_totals;
use crate::interpreter::show_item;
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::syntax::Scalar;
use crate::syntax::builtins::{Collective, CollectiveScope, Fold};

/// One lane of a call, as its work-items make it.
struct Meeting<'m, 'a> {
    items: &'m [&'m mut Box<WorkItem<'a>>],
    /// Each item's place in its group or sub-group, in order.
    ids: &'m [usize],
    call: &'m BuiltinCall,
    lane: usize,
    site: Site,
}

impl Meeting<'_, '_> {
    fn register(&self, argument: usize) -> Reg {
        self.call.arguments.get(argument).map_or(ZERO, |(lanes, _)| lanes[self.lane])
    }

    fn values(&self) -> Vec<Slot> {
        self.items.iter().map(|item| item.registers[self.register(0) as usize]).collect()
    }

    /// An argument of the item with this id. It has no value if that item takes no part.
    fn value_of(&self, id: i64, argument: usize) -> Slot {
        match self.ids.binary_search_by_key(&id, |own| *own as i64) {
            Ok(position) => self.items[position].registers[self.register(argument) as usize],
            Err(_) => Slot::derived(0, Mark::new(Cause::Domain, self.site)),
        }
    }

    /// `source` is given an item's id and its argument at `operand`, and says whose value that item gets.
    fn shuffled(&self, operand: usize, source: impl Fn(i64, i64) -> Slot) -> Vec<Slot> {
        let result = |(item, id): (&&mut Box<WorkItem>, &usize)| {
            let operand = argument(item, self.call, operand);
            marked(source(*id as i64, operand.bits as i64), operand.mark)
        };
        self.items.iter().zip(self.ids).map(result).collect()
    }

    /// The argument at `index`, if the call has that many; else the whole `width`.
    fn cluster_size(&self, index: usize, width: usize) -> Result<usize, Misuse> {
        match self.call.argument(index).map(|_| argument(self.items[0], self.call, index).bits as usize) {
            None => Ok(width),
            Some(size) if size.is_power_of_two() && size <= width => Ok(size),
            Some(size) => Err(Misuse {
                message: format!("a cluster of {size} does not suit a sub-group of {width}"),
                rule: "the size of a cluster is a power of two, and no more than that of a sub-group",
            }),
        }
    }
}

impl<'a> Machine<'a> {
    /// Every result gets `mark`.
    pub(super) fn combine(
        &mut self,
        items: &mut [&mut Box<WorkItem<'a>>],
        call: &BuiltinCall,
        operation: Collective,
        mut mark: Mark,
        site: Site,
    ) -> Result<()> {
        let grid = &self.plan.grid;
        let is_sub_group = call.scope() != CollectiveScope::WorkGroup;
        if grid.is_local_open || (is_sub_group && grid.is_sub_group_open) {
            mark = mark.max(Mark::new(Cause::Device, site));
            self.steer(mark, "")?;
        }
        let width = if is_sub_group { grid.sub_group_size } else { items.len() };
        let ids: Vec<usize> = items.iter().map(|item| item.index as usize % width).collect();
        for lane in 0..call.results as usize {
            let results = self.results(&Meeting { items, ids: &ids, call, lane, site }, operation, width)?;
            for (item, result) in items.iter_mut().zip(results) {
                let result = if operation.gives_truth() { some_truth(result, call, site) } else { result };
                item.registers[call.to as usize + lane] = marked(result, mark);
            }
        }
        Ok(())
    }

    /// One for each item. A full group or sub-group has `width` items.
    fn results(&self, meeting: &Meeting, operation: Collective, width: usize) -> Result<Vec<Slot>, Misuse> {
        let Meeting { items, ids, call, lane, site } = *meeting;
        let scalar = call.overload.parameters.first().and_then(|ty| ty.number()).map_or(Scalar::Int, |ty| ty.scalar);
        let totals = |fold, values: &[Slot]| running_totals(fold, scalar, values, self.context(site));
        let for_all = |value: Slot| vec![value; items.len()];
        let has_window = call.arguments.len() == 3;
        let last = call.arguments.len().saturating_sub(1);
        let full = width as i64;
        Ok(match operation {
            Collective::Elect => (0..items.len()).map(|position| Slot::exact((position == 0).into())).collect(),
            Collective::BroadcastFirst => for_all(meeting.values()[0]),
            Collective::AllEqual => {
                let values = meeting.values();
                let is_equal = |value: &Slot| match scalar.is_float() {
                    true => value.float(scalar) == values[0].float(scalar),
                    false => value.bits == values[0].bits,
                };
                let [least, most] = [Fold::Min, Fold::Max].map(|fold| totals(fold, &values)[values.len()]);
                for_all(Slot::derived(values.iter().all(is_equal).into(), least.mark.max(most.mark)))
            }
            Collective::Ballot => {
                let votes = items.iter().zip(ids).filter(|(_, id)| **id / 32 == lane);
                for_all(votes.fold(Slot::exact(0), |word, (item, id)| {
                    let vote = argument(item, call, 0);
                    Slot::derived(word.bits | u64::from(vote.bits != 0) << (id % 32), word.mark.max(vote.mark))
                }))
            }
            Collective::Reduce(fold) => {
                let size = meeting.cluster_size(1, width)?;
                let members: Vec<(usize, Slot)> = ids.iter().copied().zip(meeting.values()).collect();
                let total = |cluster: &[(usize, Slot)]| {
                    let values: Vec<Slot> = cluster.iter().map(|(_, value)| *value).collect();
                    vec![totals(fold, &values)[values.len()]; values.len()]
                };
                members.chunk_by(|one, next| one.0 / size == next.0 / size).flat_map(total).collect()
            }
            Collective::ScanInclusive(fold) => totals(fold, &meeting.values())[1..].to_vec(),
            Collective::ScanExclusive(fold) => totals(fold, &meeting.values()),
            Collective::Broadcast if call.scope() == CollectiveScope::ActiveItems => {
                meeting.shuffled(1, |_, id| meeting.value_of(id, 0))
            }
            Collective::Broadcast => {
                let is_linear = call.arguments.len() == 2 && call.scope() == CollectiveScope::SubGroup;
                let sizes = if is_linear { [items.len(), 1, 1] } else { self.group.size };
                let id = [1, 2, 3].map(|index| argument(items[0], call, index).bits as usize);
                if (0..3).any(|axis| id[axis] >= sizes[axis]) {
                    let rule = "a broadcast names a work-item of its group";
                    return Err(Misuse {
                        message: format!("there is no work-item {} to broadcast from", show_item(id)),
                        rule,
                    });
                }
                for_all(meeting.values()[(id[2] * sizes[1] + id[1]) * sizes[0] + id[0]])
            }
            Collective::Shuffle => meeting.shuffled(1, |_, id| meeting.value_of(id, 0)),
            Collective::ShuffleXor => meeting.shuffled(1, |own, mask| meeting.value_of(own ^ mask, 0)),
            Collective::ShuffleUp => meeting.shuffled(last, |own, delta| match own - delta {
                id if has_window && id < 0 => meeting.value_of(id + full, 0),
                id => meeting.value_of(id, last - 1),
            }),
            Collective::ShuffleDown => meeting.shuffled(last, |own, delta| match own + delta {
                id if has_window && id >= full => meeting.value_of(id - full, 1),
                id => meeting.value_of(id, 0),
            }),
            Collective::Rotate => {
                let size = meeting.cluster_size(2, width)? as i64;
                meeting
                    .shuffled(1, |own, delta| meeting.value_of(own / size * size + (own + delta).rem_euclid(size), 0))
            }
        })
    }
}

/// The specification promises only "a non-zero value" for true.
pub(super) fn some_truth(truth: Slot, call: &BuiltinCall, site: Site) -> Slot {
    if truth.bits == 0 || call.is_only_tested { truth } else { marked(truth, Mark::new(Cause::Device, site)) }
}
