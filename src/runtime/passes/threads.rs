//! Does without a thread or a callback: its calls go, or another thread makes them.

use crate::runtime::edit::{TraceChange, TraceEdit};
use crate::trace::{Maker, Trace};

pub(super) fn to_main(trace: &Trace) -> Vec<TraceEdit> {
    trace.makers().into_iter().map(|maker| vec![TraceChange::Hand(maker, Maker::Main)]).collect()
}

pub(super) fn propose(trace: &Trace) -> Vec<TraceEdit> {
    let threads: Vec<Maker> = trace.makers().into_iter().filter(|maker| matches!(maker, Maker::Thread(_))).collect();
    let calls_of = |thread: Maker| trace.calls.iter().filter(move |call| call.maker == thread);
    let drops = threads.iter().rev().map(|&thread| calls_of(thread).map(|call| TraceChange::Drop(call.id)).collect());
    drops.chain(threads.windows(2).map(|pair| vec![TraceChange::Hand(pair[1], pair[0])])).collect()
}

#[test]
fn a_thread_goes_or_joins_another() {
    use super::testing::*;
    let two = "T1 Flush(4); T2 Finish(4)";
    offers(propose, two, "Flush(4)");
    let makers = |variants: Vec<Trace>| variants.iter().map(|own| Vec::from_iter(own.makers())).collect::<Vec<_>>();
    assert_eq!(makers(variants(propose, &trace(two)))[2], [Maker::Thread(1)]);
    assert_eq!(makers(variants(to_main, &trace(two))), [[Maker::Thread(2)], [Maker::Thread(1)]]);
}
