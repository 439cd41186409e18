//! The questions that a work-item asks about a sub-group's ballot, which has a bit for each of up to 128 items.

use super::Machine;
use super::builtins::slots;
use super::group_functions::some_truth;
use crate::interpreter::code::BuiltinCall;
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::syntax::builtins::{BallotQuery, WorkItemQuery};

/// The bits of the items below `id`.
fn below(id: usize) -> u128 {
    !u128::MAX.unbounded_shl(id as u32)
}

impl Machine<'_> {
    pub(super) fn ballot(&self, registers: &mut [Slot], call: &BuiltinCall, query: BallotQuery, site: Site) {
        let ask = |query| self.plan.grid.query(query, 0, &self.group, self.item.index as usize);
        let (id, is_open) = ask(WorkItemQuery::SubGroupLocalId);
        let (size, _) = ask(WorkItemQuery::SubGroupSize);
        let all = below(ask(WorkItemQuery::MaxSubGroupSize).0);
        let words = slots(registers, call, 0);
        let index = slots(registers, call, 1).first().copied().unwrap_or(Slot::exact(id as u64));
        let ballot = words.iter().rev().fold(0, |bits, word| bits << 32 | u128::from(word.bits)) & all;
        let answer = match query {
            BallotQuery::Bit => (index.bits < size as u64).then(|| ballot.unbounded_shr(index.bits as u32) & 1),
            BallotQuery::Count => Some(ballot.count_ones().into()),
            BallotQuery::InclusiveScan => Some((ballot & below(id + 1)).count_ones().into()),
            BallotQuery::ExclusiveScan => Some((ballot & below(id)).count_ones().into()),
            BallotQuery::Lowest => (ballot != 0).then(|| ballot.trailing_zeros().into()),
            BallotQuery::Highest => ballot.checked_ilog2().map(Into::into),
            BallotQuery::Mask { below: has_below, own, above } => {
                let parts = [(has_below, below(id)), (own, below(id + 1) ^ below(id)), (above, all & !below(id + 1))];
                Some(parts.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, bits)| bits).sum())
            }
        };
        let own = match answer {
            None => Mark::new(Cause::Domain, site),
            Some(_) if is_open => Mark::new(Cause::Device, site),
            Some(_) => Mark::EXACT,
        };
        let mark = words.iter().map(|word| word.mark).fold(own.max(index.mark), Mark::max);
        for (lane, result) in registers[call.to as usize..][..call.results as usize].iter_mut().enumerate() {
            let word = Slot::derived(((answer.unwrap_or(0) >> (32 * lane)) as u32).into(), mark);
            *result = if query == BallotQuery::Bit { some_truth(word, call, site) } else { word };
        }
    }
}
