//! Drops all the calls after the one in which the failure shows.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Id, Trace};

pub(super) fn propose(trace: &Trace, failing: Option<Id>) -> Vec<TraceEdit> {
    let later = trace.calls.iter().skip_while(|call| Some(call.id) != failing).skip(1);
    let edit: TraceEdit = later.filter(|call| !call.is_repeated).map(|call| TraceChange::Drop(call.id)).collect();
    Vec::from_iter((!edit.is_empty()).then_some(edit))
}

#[test]
fn keeps_the_failing_call() {
    use super::testing::*;
    offers(|trace| propose(trace, Some(8)), "Fill(4, 6); Flush(4); Finish(4)", "Fill(4, 6)");
    assert!(propose(&trace("Flush(4)"), None).is_empty());
}
