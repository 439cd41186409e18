//! Functions that pick lanes or bits. What is not picked leaves no mark on the result.

use super::Lane;
use super::interval::{Interval, truth};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Mark, Slot};
use crate::syntax::Scalar;

/// A scalar picks by being non-zero, and a vector's lane by its top bit.
pub(super) fn select(lane: &Lane, is_vector: bool, context: Context) -> Slot {
    let [if_clear, if_set, condition] = lane.slots;
    let scalar = lane.types[2];
    let (is_set, taint) = if is_vector { top_bit(scalar, condition) } else { is_non_zero(scalar, condition) };
    let picked = if truth(is_set, taint, context).bits == 1 { if_set } else { if_clear };
    let mark = taint.max(if_clear.mark).max(if_set.mark);
    let distance = match lane.types[0] {
        _ if taint.is_exact() => return copy(picked),
        _ if if_clear.bits == if_set.bits && if_clear.mark.max(if_set.mark).is_exact() => return copy(picked),
        scalar if scalar.is_float() => if_set.float(scalar) - if_clear.float(scalar),
        scalar => ((if_set.integer(scalar) - if_clear.integer(scalar)).abs() as f64).next_up(),
    };
    // A lane that only another execution would pick is no reason to call this one's unspecified.
    let mark = if mark.is_meaningless() { taint.max(picked.mark) } else { mark };
    Slot::within(picked.bits, distance.abs() + if_clear.error().max(if_set.error()), mark)
}

pub(super) fn bitselect(lane: &Lane) -> Slot {
    let [if_clear, if_set, mask] = lane.slots;
    let scalar = lane.types[0];
    let bits = if_clear.bits & !mask.bits | if_set.bits & mask.bits;
    let all = u64::MAX >> (64 - scalar.bits());
    match mask.bits & all {
        _ if lane.is_exact() => Slot::exact(bits),
        0 if mask.mark.is_exact() => copy(if_clear),
        taken if mask.mark.is_exact() && taken == all => copy(if_set),
        taken if mask.mark.is_exact() => {
            Slot::derived(bits, mark_of_bits(if_clear, !taken & all).max(mark_of_bits(if_set, taken)))
        }
        _ => Slot::derived(bits, mask.mark.max(if_clear.mark).max(if_set.mark)),
    }
}

/// `arguments` holds one vector or two, and then the mask.
pub(super) fn shuffle(arguments: &[Slot], results: &mut [Slot]) {
    let (lanes, mask) = arguments.split_at(arguments.len() - results.len());
    for (result, index) in results.iter_mut().zip(mask) {
        let picked = lanes[index.bits as usize % lanes.len()];
        *result = match mark_of_bits(*index, lanes.len() as u64 - 1) {
            Mark::EXACT => copy(picked),
            taint => Slot::derived(picked.bits, taint.max(picked.mark)),
        };
    }
}

/// Whether the top bit of any lane is `wanted`. One lane that surely is settles it.
pub(super) fn any_sign_is(wanted: bool, scalar: Scalar, lanes: &[Slot], context: Context) -> Slot {
    let mut holds = false;
    let mut taint = Mark::EXACT;
    for (is_set, mark) in lanes.iter().map(|lane| top_bit(scalar, *lane)) {
        if is_set == wanted && mark.is_exact() {
            return Slot::exact(1);
        }
        holds = holds || is_set == wanted;
        taint = taint.max(mark);
    }
    truth(holds, taint, context)
}

/// A product that has passed through a function can no longer be fused with a sum.
fn copy(slot: Slot) -> Slot {
    if slot.mark.is_exact() { Slot::exact(slot.bits) } else { slot }
}

/// The mark on some of a slot's bits: none if they lie in bytes that are specified.
fn mark_of_bits(slot: Slot, bits: u64) -> Mark {
    let is_specified = |byte: usize| slot.mark.is_meaningless() && slot.extra >> byte & 1 == 1;
    let is_known = bits.to_le_bytes().iter().enumerate().all(|(byte, used)| *used == 0 || is_specified(byte));
    if is_known { Mark::EXACT } else { slot.mark }
}

/// With the mark, if other executions may find otherwise.
fn top_bit(scalar: Scalar, slot: Slot) -> (bool, Mark) {
    let is_set = |value: i128| value >> (scalar.bits() - 1) != 0;
    let all = Interval::of_integer(scalar, slot).map(is_set);
    (all.value, if all.low == all.high { Mark::EXACT } else { mark_of_bits(slot, 1 << (scalar.bits() - 1)) })
}

fn is_non_zero(scalar: Scalar, slot: Slot) -> (bool, Mark) {
    let all = Interval::of_integer(scalar, slot);
    (all.value != 0, if all.low == all.high || all.low > 0 || all.high < 0 { Mark::EXACT } else { slot.mark })
}
