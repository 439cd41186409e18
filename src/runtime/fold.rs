//! Finds an application's loop in its calls, and makes that the trace's loop.
//!
//! A race that takes thousands of calls to meet would be lost with every call that is dropped. As a loop it takes a few
//! calls to write down, and with more turns it shows more often.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::trace::{Function, Trace, TraceCall};

const MAX_BODY: usize = 24;
const TIMES_MORE_TURNS: usize = 32;
/// An application that has died in its loop may have made only a few turns.
const TURNS: std::ops::RangeInclusive<usize> = 2_000..=20_000;
/// Of the sequences that repeat most. Each rotation of a loop's body is one.
const MAX_FOLDS: usize = 8;

/// The likeliest comes first. Each ends with its loop.
pub(super) fn folds(trace: &Trace) -> Vec<Trace> {
    let functions: Vec<Function> = trace.calls.iter().map(|call| call.function).collect();
    // For each sequence that follows itself: how often it does, and where it last starts.
    let mut repeats: HashMap<&[Function], (usize, usize)> = HashMap::new();
    for length in (1..=MAX_BODY).filter(|_| trace.turns == 0) {
        for (start, pair) in functions.windows(2 * length).enumerate() {
            let (body, next) = pair.split_at(length);
            let is_shortest =
                || (1..length).all(|period| body[period..] != body[..length - period] || length % period != 0);
            if body == next && is_shortest() && !trace.calls[start..][..length].iter().any(TraceCall::builds) {
                let (count, last_start) = repeats.entry(body).or_default();
                *count += 1;
                *last_start = start;
            }
        }
    }
    let mut found = Vec::from_iter(repeats);
    // The loop that the application was in at its end comes first, and then the one with the most calls.
    found.sort_by_key(|&(body, (count, start))| {
        let is_at_end = start + 3 * body.len() >= functions.len();
        (Reverse((is_at_end, count * body.len())), start, body.len())
    });
    let fold = |(body, (count, start)): (&[Function], (usize, usize))| {
        let mut calls = trace.calls[..start + body.len()].to_vec();
        calls[start..].iter_mut().for_each(|call| call.is_repeated = true);
        Trace { calls, turns: (count * TIMES_MORE_TURNS).clamp(*TURNS.start(), *TURNS.end()) as u32 }
    };
    found.into_iter().take(MAX_FOLDS).map(fold).collect()
}

#[test]
fn the_last_or_the_commonest_sequence_becomes_the_loop() {
    use std::collections::BTreeSet;
    let body_of = |calls: &str| {
        let folded = folds(&super::passes::testing::trace(calls)).into_iter().next()?;
        Some(folded.calls.iter().filter(|call| call.is_repeated).map(|call| call.name()).collect::<BTreeSet<_>>())
    };
    let filling = "Fill(4, 6); Finish(4); ".repeat(10);
    assert_eq!(
        body_of(&format!("{filling} Marker(4); Read(4, 6); Flush(4); Marker(4)")),
        Some(["clEnqueueFillBuffer", "clFinish"].into())
    );
    assert_eq!(
        body_of(&format!("{filling} Read(4, 6); Flush(4); Read(4, 6); Flush(4)")),
        Some(["clEnqueueReadBuffer", "clFlush"].into())
    );
    assert_eq!(body_of("Fill(4, 6); Finish(4)"), None);
}
