//! Finds an application's loop in its calls, and makes that the trace's loop.
//!
//! A race that takes thousands of calls to meet would be lost with every call that is dropped. As a loop it takes a few
//! calls to write down, and with more turns it shows more often.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::schedule::{Schedule, hoisted};
use crate::trace::{Function, Gives, Id, Maker, Step, Trace, TraceCall};

const MAX_BODY: usize = 24;
const TIMES_MORE_TURNS: usize = 32;
/// An application that has died in its loop may have made only a few turns.
const TURNS: std::ops::RangeInclusive<usize> = 2_000..=20_000;
/// Of the sequences that repeat most. Each rotation of a loop's body is one.
const MAX_FOLDS: usize = 8;
/// Of calls in all its turns. Half of a thread's calls will do too.
const MIN_THREAD_LOOP: usize = 64;

/// A sequence of functions that follows itself.
struct Repeat {
    length: usize,
    count: usize,
    first_start: usize,
    last_start: usize,
}

impl Repeat {
    fn calls(&self) -> usize {
        self.count * self.length
    }

    fn turns(&self) -> u32 {
        (self.count * TIMES_MORE_TURNS).clamp(*TURNS.start(), *TURNS.end()) as u32
    }
}

/// The likeliest comes first. Each ends with its loop.
pub(super) fn folds(trace: &Trace) -> Vec<Trace> {
    if trace.turns > 0 {
        return Vec::new();
    }
    // A callback comes at another place in each turn.
    let calls = hoisted(&trace.calls, &HashSet::new());
    let mut found = repeats(&Vec::from_iter(&calls));
    // The loop that the application was in at its end comes first, and then the one with the most calls.
    found.sort_by_key(|repeat| {
        let is_at_end = repeat.last_start + 3 * repeat.length >= calls.len();
        (Reverse((is_at_end, repeat.calls())), repeat.last_start, repeat.length)
    });
    let fold = |repeat: Repeat| {
        let mut calls = calls[..repeat.last_start + repeat.length].to_vec();
        calls[repeat.last_start..].iter_mut().for_each(|call| call.is_repeated = true);
        Trace { calls, turns: repeat.turns() }
    };
    let of_threads = fold_threads(&calls).into_iter().chain(repeat_last_threads(trace));
    of_threads.chain(found.into_iter().take(MAX_FOLDS).map(fold)).collect()
}

/// The first turn of each thread's loop, if several have one.
fn fold_threads(calls: &[TraceCall]) -> Option<Trace> {
    // A callback's calls go with the one that sets it, which they follow.
    let groups = || calls.chunk_by(|_, next| matches!(next.maker, Maker::Callback(_)));
    let mut threads: BTreeMap<Maker, Vec<&TraceCall>> = BTreeMap::new();
    groups().for_each(|group| threads.entry(group[0].maker).or_default().extend(group));
    let mut bodies = Vec::new();
    let mut turns = 0;
    for own in threads.values() {
        let found = repeats(own);
        let most = found.iter().map(Repeat::calls).max().unwrap_or(0);
        // A few calls that make or release objects of one kind are no loop.
        if most < MIN_THREAD_LOOP.min(own.len() / 2) {
            continue;
        }
        // The rotations of a loop repeat about as often as it does. The one that starts first is the application's.
        let rotations = found.iter().filter(|repeat| repeat.calls() + repeat.length >= most);
        let rotations = rotations.filter(|repeat| !matches!(own[repeat.first_start].maker, Maker::Callback(_)));
        if let Some(repeat) = rotations.min_by_key(|repeat| (repeat.first_start, repeat.length)) {
            bodies.push(&own[repeat.first_start..][..repeat.length]);
            turns = turns.max(repeat.turns());
        }
    }
    // What the threads need is made before the last of them starts its loop.
    let starts: HashMap<Maker, Id> = bodies.iter().map(|body| (body[0].maker, body[0].id)).collect();
    let last_start = *starts.values().max()?;
    let before = groups().filter(|group| group[0].id < *starts.get(&group[0].maker).unwrap_or(&last_start));
    let before = before.flatten().map(as_setup);
    let repeated = bodies.iter().copied().flatten().map(|&call| TraceCall { is_repeated: true, ..call.clone() });
    (bodies.len() > 1).then(|| Trace { calls: before.chain(repeated).collect(), turns })
}

/// All of a loop's threads start together, so what they do before it is the main thread's.
fn as_setup(call: &TraceCall) -> TraceCall {
    let maker = if matches!(call.maker, Maker::Thread(_)) { Maker::Main } else { call.maker };
    TraceCall { maker, ..call.clone() }
}

/// Threads that have met in their first calls have no loop yet. They get one, which uses the same objects in each turn.
fn repeat_last_threads(trace: &Trace) -> Option<Trace> {
    let Schedule { trace, steps } = Schedule::concurrent(trace)?;
    let last = steps.iter().rfind(|step| matches!(step, Step::Threads(_)))?.nested();
    let ids: HashSet<Id> =
        last.iter().filter_map(|step| if let Step::Call(id) = step { Some(*id) } else { None }).collect();
    let (before, rest) = trace.calls.split_at(trace.calls.iter().position(|call| ids.contains(&call.id))?);
    // Only a command's event is new in each turn.
    let is_new = |object: Id| object % 2 == 1 && ids.contains(&(object - 1));
    let stretch = rest[..ids.len()].iter().filter(|call| !call.counts_references() || call.ids().all(is_new));
    let is_setup = |call: &&TraceCall| call.builds() || matches!(call.function.gives(), Gives::New(_));
    let (setup, body): (Vec<&TraceCall>, Vec<&TraceCall>) = stretch.partition(is_setup);
    let before = before.iter().chain(setup).map(as_setup);
    let repeated = body.iter().map(|&call| TraceCall { is_repeated: true, ..call.clone() });
    let has_threads = body.iter().any(|call| call.maker != body[0].maker);
    (has_threads && body.len() <= 4 * MAX_BODY)
        .then(|| Trace { calls: before.chain(repeated).collect(), turns: *TURNS.start() as u32 })
}

#[test]
fn threads_without_a_loop_get_one() {
    let calls = "Queue(0); T1 Buffer(); T2 Fill(4, 6); T1 Fill(8, 10); T2 Release(6); Finish(8)";
    let folded = repeat_last_threads(&super::passes::testing::trace(calls)).unwrap();
    let repeated = folded.calls.iter().filter(|call| call.is_repeated).map(|call| call.id);
    assert_eq!((folded.calls.len(), Vec::from_iter(repeated)), (7, vec![14, 12]));
}

fn repeats(calls: &[&TraceCall]) -> Vec<Repeat> {
    let functions: Vec<Function> = calls.iter().map(|call| call.function).collect();
    let mut repeats: HashMap<&[Function], Repeat> = HashMap::new();
    for length in 1..=MAX_BODY {
        for (start, pair) in functions.windows(2 * length).enumerate() {
            let (body, next) = pair.split_at(length);
            let is_shortest =
                || (1..length).all(|period| body[period..] != body[..length - period] || length % period != 0);
            if body == next && is_shortest() && !calls[start..][..length].iter().any(|call| call.builds()) {
                let repeat =
                    repeats.entry(body).or_insert(Repeat { length, count: 0, first_start: start, last_start: 0 });
                repeat.count += 1;
                repeat.last_start = start;
            }
        }
    }
    repeats.into_values().collect()
}

#[test]
fn each_thread_keeps_its_first_turn() {
    let turn = "T1 Fill(4, 6); T2 Marker(4); T2 Flush(4); T1 Finish(4); T2 Finish(4); ";
    let folded = folds(&super::passes::testing::trace(&format!("{} Release(6)", turn.repeat(5)))).remove(0);
    let ids = |is_repeated| folded.calls.iter().filter(move |call| call.is_repeated == is_repeated).map(|call| call.id);
    assert_eq!((Vec::from_iter(ids(false)), Vec::from_iter(ids(true))), (vec![2, 4, 6], vec![8, 14, 10, 12, 16]));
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
