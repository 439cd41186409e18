//! Puts a marker in the place of a command that is there only for its wait list or its event.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Gives, Trace, TraceCall, Value};

const MARKER: &str = "clEnqueueMarkerWithWaitList";

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let is_worth_it = |call: &&TraceCall| {
        let has_events = call.event().is_some() || !call.wait_list().is_empty();
        call.is_command()
            && has_events
            && call.name() != MARKER
            && call.function.gives() == Gives::Status
            && call.refused.is_none()
    };
    let marker = |call: &TraceCall| {
        let event = call.event().map_or(Value::Null, |_| Value::NewEvent);
        let arguments = vec![call.arguments[0].clone(), Value::Count, Value::Events(call.wait_list().into()), event];
        vec![TraceChange::Replace(TraceCall::new(call.id, MARKER, arguments))]
    };
    trace.calls.iter().filter(is_worth_it).map(marker).collect()
}

#[test]
fn keeps_the_event() {
    use super::testing::*;
    offers(propose, "Fill(4, 6); Wait(9)", "Marker(4); Wait(9)");
}
