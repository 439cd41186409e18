//! Makes a loop's calls only once.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::Trace;

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    Vec::from_iter((trace.turns > 0).then(|| vec![TraceChange::Unloop]))
}

#[test]
fn leaves_the_calls() {
    use super::testing::*;
    let mut looped = trace("Flush(4)");
    looped.calls[3].is_repeated = true;
    looped.turns = 9;
    assert_eq!(variants(propose, &looped), [trace("Flush(4)")]);
}
