//! Finds an application's loop in its calls, and makes that the trace's loop.
//!
//! A race that takes thousands of calls to meet would be lost with every call that is dropped. As a loop it takes a few
//! calls to write down, and with more turns it shows more often.

use std::collections::HashMap;

use crate::trace::{Function, Trace};

const MAX_BODY: usize = 24;
/// Fewer turns are short enough as they are.
const FEWEST_TURNS: usize = 8;
const TIMES_MORE_TURNS: usize = 32;
const MAX_TURNS: usize = 50_000;
/// Of the sequences that repeat most. Each rotation of a loop's body is one.
const MAX_FOLDS: usize = 8;

/// The likeliest comes first. Each ends with its loop.
pub(super) fn folds(trace: &Trace) -> Vec<Trace> {
    let functions: Vec<Function> = trace.calls.iter().map(|call| call.function).collect();
    // For each sequence that follows itself: how often it does, and where it first starts.
    let mut repeats: HashMap<&[Function], (usize, usize)> = HashMap::new();
    for length in (1..=MAX_BODY).filter(|_| trace.turns == 0) {
        for (start, pair) in functions.windows(2 * length).enumerate() {
            let (body, next) = pair.split_at(length);
            let is_shortest =
                || (1..length).all(|period| body[period..] != body[..length - period] || length % period != 0);
            if body == next && is_shortest() {
                repeats.entry(body).or_insert((0, start)).0 += 1;
            }
        }
    }
    let mut found: Vec<_> = repeats.into_iter().filter(|(_, (count, _))| *count >= FEWEST_TURNS).collect();
    found.sort_by_key(|&(body, (count, start))| (std::cmp::Reverse(count * body.len()), start, body.len()));
    let fold = |(body, (count, start)): (&[Function], (usize, usize))| {
        let mut calls = trace.calls[..start + body.len()].to_vec();
        calls[start..].iter_mut().for_each(|call| call.is_repeated = true);
        Trace { calls, turns: (count * TIMES_MORE_TURNS).min(MAX_TURNS) as u32 }
    };
    found.into_iter().take(MAX_FOLDS).map(fold).collect()
}

#[test]
fn the_commonest_sequence_becomes_the_loop() {
    let with_turns =
        |turns| super::passes::testing::trace(&format!("Marker(4); {}", "Fill(4, 6); Finish(4); ".repeat(turns)));
    let folded = &folds(&with_turns(10))[0];
    let body: Vec<&str> = folded.calls.iter().filter(|call| call.is_repeated).map(|call| call.name()).collect();
    assert_eq!((body, folded.calls.len(), folded.turns), (vec!["clEnqueueFillBuffer", "clFinish"], 6, 288));
    assert!(folds(&with_turns(5)).is_empty());
}
