//! Drops a call. The last come first, since nothing depends on those.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::Trace;

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    trace.calls.iter().rev().map(|call| vec![TraceChange::Drop(call.id)]).collect()
}

#[test]
fn a_wait_goes_with_its_last_event() {
    use super::testing::*;
    offers(propose, "Fill(4, 6); Wait(9); Flush(4)", "Flush(4)");
}
