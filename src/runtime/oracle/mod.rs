//! Says whether a trace is valid, and what each of its calls must give.
//!
//! It takes the calls past the model of the API, and makes their commands itself: copies and fills on its own copy of
//! all memory, and launches in the interpreter. The model finds no race, so any order that the commands may take gives
//! the same contents, and the order of the calls will do.
//!
//! A byte is checked only if it has one right value. What cannot be checked is a [`Doubt`].

mod calls;
mod commands;
mod contents;
mod launches;
mod rules;
mod state;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use calls::Builds;
pub(super) use calls::is_excusable;

use launches::Launches;
pub(super) use state::Doubt;
use state::State;

use super::schedule::Schedule;
use crate::api::ObjectKind;
use crate::case::Digest;
use crate::oracle::Which;
use crate::sides::Sides;
use crate::trace::{Id, Plan, PlannedCall, Step, Trace, TraceCall, Value, split_at_loop, unused_ids};

/// For all the launches of one trace that have not been met before.
const INTERPRETER_TIME: Duration = Duration::from_secs(10);
/// The second turn of a loop meets what the first has left, and the third shows whether that still changes.
const TURNS_CHECKED: u32 = 3;

#[derive(Default)]
pub(super) struct Expectation {
    pub plan: Arc<Plan>,
    /// The calls for which any error but an excusable one is the driver's fault.
    pub must_succeed: HashSet<Id>,
    pub doubts: BTreeSet<Doubt>,
    /// Calls that only probe. A driver need not survive them.
    pub invalid: HashSet<Id>,
}

/// The first call that is not known to be valid.
#[derive(Debug)]
pub(super) struct Mistake {
    pub call: Id,
    pub why: String,
}

pub(super) struct CallOracle {
    launches: Launches,
    may_risk_launch: bool,
}

struct Walk<'a> {
    state: State<'a>,
    builds: Builds<'a>,
    must_succeed: HashSet<Id>,
}

impl CallOracle {
    pub fn new(sides: &Sides, which: Which) -> CallOracle {
        let may_risk_launch = sides.may_hang_gpu || !sides.side(which).device().may_freeze();
        CallOracle { launches: Launches::new(sides.clone()), may_risk_launch }
    }

    /// With threads and callbacks as far as the calls are valid in that order, or else all from one thread.
    pub fn expect(&self, trace: &Trace, builds: Builds) -> Result<Expectation, Mistake> {
        let concurrent = Schedule::concurrent(trace).and_then(|own| self.expect_of(&own, builds).ok());
        concurrent.map_or_else(|| self.expect_of(&Schedule::in_order(trace), builds), Ok)
    }

    /// A write that blocks may wait until it has ended, as PoCL's does. Or it may only take a copy of its data, as
    /// Intel's does and OpenCL 1.2 allows. The calls must be valid for the first kind, and are checked for the second.
    fn expect_of(&self, schedule: &Schedule, builds: Builds) -> Result<Expectation, Mistake> {
        let mut if_writes_wait = self.walk(schedule, builds, true)?;
        if !schedule.trace.calls.iter().any(|call| call.is_write() && call.blocks()) {
            return Ok(if_writes_wait);
        }
        Ok(self.walk(schedule, builds, false).unwrap_or_else(|_| {
            let why =
                "it counts on a blocking write to have ended, though a driver may only have copied the data".into();
            if_writes_wait.doubts.insert(Doubt { call: 0, why, circumstances: 0 });
            if_writes_wait
        }))
    }

    fn walk(
        &self,
        Schedule { trace, steps }: &Schedule,
        builds: Builds,
        writes_wait: bool,
    ) -> Result<Expectation, Mistake> {
        let state = State::new(&self.launches, INTERPRETER_TIME, self.may_risk_launch, writes_wait);
        let mut walk = Walk { state, builds, must_succeed: HashSet::new() };
        let (once, repeated) = split_at_loop(&trace.calls);
        let mut calls = walk.through(once)?;
        calls.extend(walk.through_loop(repeated, &calls)?);
        let closing = walk.close(trace)?;
        let steps = steps.iter().cloned().chain(closing.iter().map(|planned| Step::Call(planned.call.id))).collect();
        calls.extend(closing);
        let is_due = |call: &&TraceCall| call.name() == "clSetEventCallback" && walk.will_call_back(call);
        let callbacks =
            trace.calls.iter().filter(is_due).map(|call| if call.is_repeated { trace.turns } else { 1 }).sum();
        let plan = Plan { calls, steps, turns: trace.turns, callbacks }.into();
        Ok(Expectation {
            plan,
            must_succeed: walk.must_succeed,
            doubts: walk.state.doubts,
            invalid: walk.state.invalid,
        })
    }
}

impl Walk<'_> {
    fn through(&mut self, calls: &[TraceCall]) -> Result<Vec<PlannedCall>, Mistake> {
        let step = |call: &TraceCall| {
            let (planned, must_succeed) =
                self.state.step(call, self.builds).map_err(|why| Mistake { call: call.id, why })?;
            self.must_succeed.extend(must_succeed.then_some(call.id));
            Ok(planned)
        };
        calls.iter().map(step).collect()
    }

    fn through_loop(&mut self, body: &[TraceCall], before: &[PlannedCall]) -> Result<Vec<PlannedCall>, Mistake> {
        let Some(first) = body.first() else { return Ok(Vec::new()) };
        can_repeat(body)?;
        let mut turns = Vec::new();
        for _ in 0..TURNS_CHECKED {
            turns.push((self.through(body)?, Digest::of(&self.state.contents.stores)));
        }
        let is_steady = turns[1].1 == turns[2].1;
        let has_kernels =
            before.iter().map(|planned| &planned.call).chain(body).any(|call| call.name() == "clCreateKernel");
        if !is_steady && has_kernels {
            self.state.doubt(first.id, "the data of its loop changes from turn to turn");
        }
        let (mut planned, _) = turns.remove(0);
        for (index, own) in planned.iter_mut().enumerate() {
            own.checks.retain(|check| is_steady && turns.iter().all(|(later, _)| later[index].checks.contains(check)));
        }
        self.state.reads.retain(|_| is_steady);
        Ok(planned)
    }

    /// The calls that let every command end. A driver need not survive a process that ends in the middle of one.
    fn close(&mut self, trace: &Trace) -> Result<Vec<PlannedCall>, Mistake> {
        let mut ids = unused_ids(&trace.calls);
        let mut new = |function, arguments| TraceCall::new(ids.next().unwrap_or(0), function, arguments);
        let awaited = self.state.held.iter().flat_map(|command| &command.gates).chain(&self.state.abandoned_gates);
        let gates = &awaited.copied().collect::<BTreeSet<Id>>() & &self.state.unset_user_events;
        let lift = |gate| new("clSetUserEventStatus", vec![Value::Object(gate), Value::Number(0)]);
        let mut calls = self.through(&gates.into_iter().map(lift).collect::<Vec<_>>())?;
        for id in Vec::from_iter(self.state.queues.keys().copied()) {
            let finish = new("clFinish", vec![Value::Object(id)]);
            let State { queues, model, cancelled, .. } = &self.state;
            let is_busy = queues[&id].running.iter().any(|&command| !model.has_ended(command));
            if is_busy
                && self.state.is_alive(ObjectKind::Queue, id)
                && !cancelled.contains(&self.state.context_of(&finish))
            {
                calls.extend(self.through(&[finish])?);
            }
        }
        if self.state.running.iter().any(|(command, _)| !self.state.model.has_ended(*command))
            || !self.state.reads.iter().all(|(command, ..)| self.state.model.has_ended(*command))
        {
            let is_busy = |id: Id| {
                self.state
                    .queues
                    .get(&id)
                    .is_some_and(|queue| queue.running.iter().any(|&command| !self.state.model.has_ended(command)))
            };
            let mut releases = trace.calls.iter().filter(|call| call.name() == "clReleaseCommandQueue");
            let release = releases.find(|call| call.id_at(0).is_some_and(is_busy)).or(trace.calls.last());
            return Err(Mistake {
                call: release.map_or(0, |call| call.id),
                why: "nothing waits for the last commands of its queue".into(),
            });
        }
        Ok(calls)
    }

    fn will_call_back(&self, registration: &TraceCall) -> bool {
        let event = registration.id_at(0).unwrap_or(0);
        let has_ended = match self.state.events.get(&event) {
            Some((command, _)) => self.state.model.has_ended(*command),
            None => !self.state.unset_user_events.contains(&event),
        };
        has_ended
            && self.must_succeed.contains(&registration.id)
            && !self.state.cancelled.contains(&self.state.context_of(registration))
    }
}

/// What a few turns of a loop would not show.
fn can_repeat(body: &[TraceCall]) -> Result<(), Mistake> {
    let mut references: HashMap<Id, i64> = HashMap::new();
    for call in body {
        let change = i64::from(call.retains()) - i64::from(call.releases());
        *references.entry(call.id_at(0).unwrap_or(0)).or_default() += change;
    }
    let is_made_here = |object: Id| body.iter().any(|call| call.id == object & !1);
    let drains =
        |call: &&TraceCall| call.id_at(0).is_some_and(|object| references[&object] < 0 && !is_made_here(object));
    // Each turn would start from what the last has left in the host's memory.
    let shares_memory = |call: &&TraceCall| {
        matches!(call.name(), "clCreateBuffer" | "clCreateImage")
            && call.number(1) as u64 & opencl_sys::CL_MEM_USE_HOST_PTR != 0
    };
    let culprit = body.iter().find(|call| drains(call) || shares_memory(call));
    culprit.map_or(Ok(()), |call| Err(Mistake { call: call.id, why: "it cannot be made again and again".into() }))
}
