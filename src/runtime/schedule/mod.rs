//! Decides which calls a replay makes at the same time, and which in a callback.
//!
//! The oracle checks one order of the calls. So calls may overlap only where every order is as valid as that one, and
//! gives the same data. The main thread makes all other calls, whoever made them in the application.

mod callbacks;
mod footprint;
mod queues;
#[cfg(test)]
mod tests;
mod threads;

use std::collections::HashMap;

use callbacks::WithCallbacks;
pub(super) use callbacks::hoisted;
use queues::Queues;

use crate::trace::{Id, Maker, Step, Trace, TraceCall, split_at_loop};

pub(super) struct Schedule {
    /// In the order that the oracle is to check.
    pub trace: Trace,
    pub steps: Vec<Step>,
}

impl Schedule {
    pub fn in_order(trace: &Trace) -> Schedule {
        let (once, repeated) = split_at_loop(&trace.calls);
        let [mut steps, body] =
            [once, repeated].map(|part| Vec::from_iter(part.iter().map(|call| Step::Call(call.id))));
        steps.extend((!body.is_empty()).then_some(Step::Loop(body)));
        Schedule { trace: trace.clone(), steps }
    }

    /// `None` if the main thread makes all the calls.
    pub fn concurrent(trace: &Trace) -> Option<Schedule> {
        trace.calls.iter().find(|call| call.maker != Maker::Main)?;
        let (calls, arranged) = callbacks::arrange(&[trace.calls.clone(), threads::last_waits(trace)].concat());
        let mut weaver = Weaver {
            calls: calls.iter().map(|call| (call.id, call)).collect(),
            arranged: &arranged,
            queues: Queues::default(),
            // A command that a gate holds back would hold back the other threads' too.
            may_share_queues: calls.iter().all(|call| call.name() != "clCreateUserEvent"),
        };
        let [once, repeated] = &arranged.parts;
        let mut steps = weaver.weave(once);
        match &weaver.weave(repeated)[..] {
            [] => {}
            [Step::Threads(threads)] => {
                steps.push(Step::Threads(threads.iter().map(|own| vec![Step::Loop(own.clone())]).collect()));
            }
            // Shorter stretches were found for the first turn, and might not hold in a later one.
            _ => steps.push(Step::Loop(repeated.clone())),
        }
        let calls =
            steps.iter().flat_map(Step::nested).flat_map(calls_of).map(|id| weaver.calls[&id].clone()).collect();
        Some(Schedule { trace: Trace { calls, turns: trace.turns }, steps })
    }
}

/// Without those of the steps in it.
fn calls_of(step: &Step) -> Vec<Id> {
    match step {
        Step::Call(call) => vec![*call],
        Step::SetCallback(call, body) => [*call].into_iter().chain(body.iter().copied()).collect(),
        Step::Loop(_) | Step::Threads(_) | Step::AwaitCallback(_) => Vec::new(),
    }
}

/// Puts threads in the place of steps that follow each other.
struct Weaver<'a> {
    calls: HashMap<Id, &'a TraceCall>,
    arranged: &'a WithCallbacks,
    queues: Queues,
    may_share_queues: bool,
}

impl<'a> Weaver<'a> {
    fn weave(&mut self, steps: &[Step]) -> Vec<Step> {
        let mut woven = Vec::new();
        let movable: Vec<Option<&TraceCall>> = steps.iter().map(|step| self.movable(step)).collect();
        let mut place = 0;
        for run in movable.chunk_by(|one, next| one.is_some() && next.is_some()) {
            let calls: Vec<&TraceCall> = run.iter().flatten().copied().collect();
            if calls.is_empty() {
                self.follow(calls_of(&steps[place]));
                woven.push(steps[place].clone());
            }
            woven.extend(self.stretches(&calls));
            place += run.len();
        }
        woven
    }

    /// The step's call, if any thread may make it.
    fn movable(&self, step: &Step) -> Option<&'a TraceCall> {
        let Step::Call(id) = step else { return None };
        let call = self.calls[id];
        (call.refused.is_none() && !call.cancels() && !self.arranged.beside_callback.contains(id)).then_some(call)
    }

    fn stretches(&mut self, mut calls: &[&TraceCall]) -> Vec<Step> {
        let mut steps = Vec::new();
        while !calls.is_empty() {
            let threads = threads::first_stretch(calls, &self.arranged.footprints, &self.queues, self.may_share_queues);
            self.follow(threads.iter().flatten().map(|call| call.id));
            calls = &calls[threads.iter().map(Vec::len).sum::<usize>()..];
            let mut threads: Vec<Vec<Step>> =
                threads.iter().map(|thread| thread.iter().map(|call| Step::Call(call.id)).collect()).collect();
            match &mut threads[..] {
                [only] => steps.append(only),
                _ => steps.push(Step::Threads(threads)),
            }
        }
        steps
    }

    fn follow(&mut self, calls: impl IntoIterator<Item = Id>) {
        calls.into_iter().for_each(|id| self.queues.follow(self.calls[&id], &self.arranged.footprints[&id]));
    }
}
