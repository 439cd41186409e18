//! Drops all the retains and releases of an object.

use std::collections::BTreeMap;

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::Trace;

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let mut by_object: BTreeMap<_, TraceEdit> = BTreeMap::new();
    for call in trace.calls.iter().filter(|call| call.counts_references()) {
        by_object.entry(call.id_at(0)).or_default().push(TraceChange::Drop(call.id));
    }
    by_object.into_values().collect()
}

#[test]
fn drops_them_together() {
    use super::testing::*;
    offers(propose, "Retain(6); Release(6); Fill(4, 6); Release(6)", "Fill(4, 6)");
}
