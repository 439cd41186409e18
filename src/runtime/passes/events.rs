//! Drops a command's event, or an event from a wait list.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Trace, Value};

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let mut edits = Vec::new();
    for call in &trace.calls {
        for (index, _, value) in call.described() {
            let set = |value| vec![TraceChange::Set(call.id, index, value)];
            match value {
                // This function has no other purpose than its event.
                Value::NewEvent if call.name() != "clEnqueueMarker" => edits.push(set(Value::Null)),
                Value::Events(events) => edits.extend(
                    (0..events.len())
                        .map(|place| set(Value::Events([&events[..place], &events[place + 1..]].concat()))),
                ),
                _ => {}
            }
        }
    }
    edits
}

#[test]
fn shortens_a_wait_list() {
    use super::testing::*;
    offers(propose, "Marker(4); Marker(4); Marker(4, 9, 11)", "Marker(4); Marker(4); Marker(4, 11)");
}
