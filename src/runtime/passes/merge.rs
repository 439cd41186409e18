//! Uses an earlier object in the place of a later one: one queue for two, or one buffer.

use crate::api::ObjectKind;
use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Gives, Trace, TraceCall};

/// Each pair is an edit. Before a trace is down to this many objects, other passes win more.
const MAX_OBJECTS: usize = 24;

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let is_mergeable =
        |call: &&TraceCall| matches!(call.function.gives(), Gives::New(kind) if kind != ObjectKind::Event);
    let creations: Vec<&TraceCall> = trace.calls.iter().filter(is_mergeable).take(MAX_OBJECTS).collect();
    let mut edits = Vec::new();
    for (place, later) in creations.iter().enumerate().rev() {
        for earlier in creations[..place].iter().filter(|earlier| earlier.function.gives() == later.function.gives()) {
            edits.push(vec![TraceChange::Merge(later.id, earlier.id)]);
            // The failure may need the later one's flags or size.
            if later.arguments != earlier.arguments && later.ids().all(|id| id < earlier.id) {
                let moved = TraceCall { id: earlier.id, ..(*later).clone() };
                edits.push(vec![TraceChange::Replace(moved), TraceChange::Merge(later.id, earlier.id)]);
            }
        }
    }
    edits
}

#[test]
fn neither_object_is_released() {
    use super::testing::*;
    offers(propose, "Buffer(); Release(6); Fill(4, 8); Release(8)", "Fill(4, 6)");
}
