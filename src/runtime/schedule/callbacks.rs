//! Leaves a callback's calls in their callback, where they are valid whenever it comes.
//!
//! The oracle checks the earliest case, with the calls right after the one that sets the callback. For any later case,
//! the main thread waits for the callback before the first call that could not change places with its calls.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::footprint::{Footprint, Footprints, Resource, footprints};
use super::queues::Queues;
use crate::api::ObjectKind;
use crate::trace::{Gives, Id, Maker, Step, TraceCall, Value, split_at_loop, unused_ids};

/// Each round leaves out the callbacks that the last has found unsafe.
const MAX_ROUNDS: usize = 4;

/// The steps before the loop, and those in it.
pub(super) struct WithCallbacks {
    pub parts: [Vec<Step>; 2],
    /// The calls that are made while a callback's may be. No thread is added to that.
    pub beside_callback: HashSet<Id>,
    pub footprints: Footprints,
}

/// A callback that is set, and may not have returned.
struct Outstanding {
    registration: Id,
    event: Id,
    footprint: Footprint,
    /// Whether it sets a gate or flushes a queue.
    frees_commands: bool,
}

/// The specification leaves blocking and costly calls in a callback undefined.
fn may_be_in_callback(call: &TraceCall) -> bool {
    let is_costly = matches!(call.function.gives(), Gives::New(ObjectKind::Context | ObjectKind::Queue))
        || matches!(call.name(), "clReleaseContext" | "clReleaseCommandQueue" | "clSetEventCallback");
    !(call.blocks() || call.builds() || is_costly || call.refused.is_some())
}

/// Each callback's calls follow the one that sets it. Those of a callback that is `left_out`, or that cannot be
/// replayed, stay where they are and become the main thread's.
pub(in crate::runtime) fn hoisted(calls: &[TraceCall], left_out: &HashSet<Id>) -> Vec<TraceCall> {
    let is_registration = |call: &&TraceCall| call.name() == "clSetEventCallback" && call.refused.is_none();
    let registrations = calls.iter().filter(is_registration).filter(|call| !left_out.contains(&call.id));
    let mut bodies: HashMap<Maker, Vec<&TraceCall>> =
        registrations.map(|call| (Maker::Callback(call.id), Vec::new())).collect();
    for call in calls {
        bodies.get_mut(&call.maker).into_iter().for_each(|body| body.push(call));
    }
    bodies.retain(|_, body| body.iter().all(|call| may_be_in_callback(call)));
    let mut hoisted = Vec::new();
    for call in calls.iter().filter(|call| !bodies.contains_key(&call.maker)) {
        let maker = if matches!(call.maker, Maker::Callback(_)) { Maker::Main } else { call.maker };
        hoisted.push(TraceCall { maker, ..call.clone() });
        let body = bodies.get(&Maker::Callback(call.id)).into_iter().flatten();
        hoisted.extend(body.map(|&own| TraceCall { is_repeated: call.is_repeated, ..own.clone() }));
    }
    hoisted
}

/// Gives the calls in their new order too.
pub(super) fn arrange(calls: &[TraceCall]) -> (Vec<TraceCall>, WithCallbacks) {
    // After a user event has failed, no callback is sure to come, and no call is sure to work.
    let cancels = calls.iter().any(TraceCall::cancels);
    let mut left_out: HashSet<Id> = calls.iter().filter(|_| cancels).map(|call| call.id).collect();
    for round in 1.. {
        let mut hoisted = hoisted(calls, &left_out);
        hoisted.extend(last_flushes(&hoisted));
        match with_waits(&hoisted) {
            Ok(arranged) => return (hoisted, arranged),
            Err(unsafe_ones) if round < MAX_ROUNDS => left_out.extend(unsafe_ones),
            Err(_) => left_out.extend(calls.iter().map(|call| call.id)),
        }
    }
    unreachable!("without callbacks, none is unsafe")
}

/// An application that has died in a callback may not have flushed its event yet.
fn last_flushes(calls: &[TraceCall]) -> Vec<TraceCall> {
    let mut queues = Queues::default();
    calls.iter().for_each(|call| queues.follow(call, &Footprint::default()));
    let makers: HashSet<Maker> = calls.iter().map(|call| call.maker).collect();
    let registrations = calls.iter().filter(|call| makers.contains(&Maker::Callback(call.id)));
    let unflushed: BTreeSet<Id> = registrations.filter_map(|call| queues.to_flush_for(call.id_at(0)?)).collect();
    let is_repeated = calls.last().is_some_and(|call| call.is_repeated);
    let flush = |(queue, id)| TraceCall { is_repeated, ..TraceCall::new(id, "clFlush", vec![Value::Object(queue)]) };
    unflushed.into_iter().zip(unused_ids(calls)).map(flush).collect()
}

/// The error has the calls that set a callback which might not come when it is needed.
fn with_waits(calls: &[TraceCall]) -> Result<WithCallbacks, Vec<Id>> {
    let mut walk = Walk { footprints: footprints(calls), ..Walk::default() };
    let (once, repeated) = split_at_loop(calls);
    let parts = [once, repeated].map(|part| walk.through(part));
    // The next turn would find a queue held where this one has not.
    if walk.queues.is_any_held() {
        let registration = |call: &TraceCall| if let Maker::Callback(id) = call.maker { Some(id) } else { None };
        walk.unsafe_ones.extend(repeated.iter().filter_map(registration));
    }
    let Walk { footprints, beside_callback, unsafe_ones, .. } = walk;
    if unsafe_ones.is_empty() { Ok(WithCallbacks { parts, beside_callback, footprints }) } else { Err(unsafe_ones) }
}

#[derive(Default)]
struct Walk {
    footprints: Footprints,
    queues: Queues,
    /// Those that a later call may have to wait for.
    outstanding: Vec<Outstanding>,
    beside_callback: HashSet<Id>,
    unsafe_ones: Vec<Id>,
}

impl Walk {
    fn through(&mut self, calls: &[TraceCall]) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut only_releasing = Vec::new();
        for group in calls.chunk_by(|_, next| matches!(next.maker, Maker::Callback(_))) {
            let (call, body) = (&group[0], &group[1..]);
            let callback = (!body.is_empty()).then(|| self.callback(call, body));
            // Its calls come at some time after this one, so what the earlier callbacks share with them counts too.
            let mut footprint = Footprint::default();
            group.iter().for_each(|own| footprint.add(&self.footprints[&own.id]));
            footprint.writes.remove(&Resource::Callbacks);
            let is_in_the_way =
                |other: &mut Outstanding| call.refused.is_some() || other.footprint.conflicts_with(&footprint);
            let awaited = self.outstanding.extract_if(.., is_in_the_way).collect();
            steps.extend(self.wait_for(awaited));
            self.beside_callback.extend((!self.outstanding.is_empty()).then_some(call.id));

            group.iter().for_each(|own| self.queues.follow(own, &self.footprints[&own.id]));
            if call.blocks() {
                self.check_any_wait();
            }
            steps.push(match callback {
                Some(callback) => {
                    let is_harmless = callback.footprint.all().next().is_none();
                    if is_harmless { &mut only_releasing } else { &mut self.outstanding }.push(callback);
                    Step::SetCallback(call.id, body.iter().map(|own| own.id).collect())
                }
                None => Step::Call(call.id),
            });
        }
        only_releasing.append(&mut self.outstanding);
        steps.extend(self.wait_for(only_releasing));
        steps
    }

    fn callback(&mut self, registration: &TraceCall, body: &[TraceCall]) -> Outstanding {
        let event = registration.id_at(0).unwrap_or(0);
        let mut footprint = Footprint::default();
        let mut retained = Vec::new();
        for call in body {
            let object = call.id_at(0).unwrap_or(0);
            let balanced = retained.iter().position(|&own| own == object).filter(|_| call.releases());
            match (call.name(), balanced) {
                (_, Some(place)) => _ = retained.swap_remove(place),
                // Until then the callback holds a reference, so the object lives however late it comes.
                ("clReleaseEvent" | "clReleaseMemObject", None) => _ = footprint.reads.remove(&Resource::Life(object)),
                _ => {
                    retained.extend(call.retains().then_some(object));
                    footprint.add(&self.footprints[&call.id]);
                }
            }
        }
        let frees_commands = body.iter().any(|call| call.sets_gate() || call.name() == "clFlush");
        // Its event might wait for one of those commands.
        self.unsafe_ones.extend((frees_commands && !self.queues.is_free(event)).then_some(registration.id));
        Outstanding { registration: registration.id, event, footprint, frees_commands }
    }

    /// Any wait may be for a command that a callback frees, so each such callback must be sure to come.
    fn check_any_wait(&mut self) {
        let stuck = self.outstanding.iter().filter(|own| own.frees_commands && !self.queues.will_end(own.event));
        self.unsafe_ones.extend(stuck.map(|own| own.registration));
    }

    fn wait_for(&mut self, callbacks: Vec<Outstanding>) -> Vec<Step> {
        if !callbacks.is_empty() {
            self.check_any_wait();
        }
        let stuck = callbacks.iter().filter(|own| !self.queues.will_end(own.event));
        self.unsafe_ones.extend(stuck.map(|own| own.registration));
        callbacks.iter().map(|own| Step::AwaitCallback(own.registration)).collect()
    }
}
