//! Drops an object, and so all that is done with it. Those that most calls use come first.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Gives, Id, Trace, TraceCall};

/// The pass for single calls gets to the rest, and takes many at a time.
const MAX_OFFERED: usize = 24;

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let mut uses: HashMap<Id, usize> = HashMap::new();
    trace.calls.iter().flat_map(TraceCall::ids).for_each(|id| *uses.entry(id).or_default() += 1);
    let is_creation = |call: &&TraceCall| matches!(call.function.gives(), Gives::New(_)) || call.name() == "clSVMAlloc";
    let mut creations: Vec<&TraceCall> = trace.calls.iter().filter(is_creation).collect();
    // Without its programs, a trace takes no builds.
    creations.sort_by_key(|call| (!call.name().starts_with("clCreateProgram"), Reverse(uses.get(&call.id))));
    creations.into_iter().take(MAX_OFFERED).map(|call| vec![TraceChange::Drop(call.id)]).collect()
}

#[test]
fn takes_along_what_depends_on_it() {
    use super::testing::*;
    offers(propose, "Buffer(); Fill(4, 8); Marker(4, 11); Fill(4, 6); Release(8)", "Marker(4); Fill(4, 6)");
}
