//! Finds the stretches of a trace in which its threads need nothing of each other.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::footprint::{Footprint, Footprints, Resource};
use super::queues::Queues;
use crate::trace::{Id, Maker, Trace, TraceCall, Value, unused_ids};

const MAX_THREADS: usize = 32;
/// These two keep the search linear. A stretch ends after so many calls in which some thread always has commands in a
/// shared queue, and none starts while the running commands touch so much.
const MAX_UNSETTLED: usize = 512;
const MAX_BACKLOG: usize = 2048;

/// Each thread's calls, for as many of the first `calls` as can be made at the same time. That is at least one.
pub(super) fn first_stretch<'a>(
    calls: &[&'a TraceCall],
    footprints: &Footprints,
    queues: &Queues,
    may_share_queues: bool,
) -> Vec<Vec<&'a TraceCall>> {
    let length = |shares_queues: bool| Stretch::new(queues, shares_queues).map(|own| own.length(calls, footprints));
    let longest = length(false).max(may_share_queues.then(|| length(true)).flatten()).unwrap_or(0).max(1);
    let mut threads: Vec<Vec<&TraceCall>> = Vec::new();
    for &call in &calls[..longest] {
        match threads.iter_mut().find(|thread| thread[0].maker == call.maker) {
            Some(thread) => thread.push(call),
            None => threads.push(vec![call]),
        }
    }
    threads
}

/// Threads that have died in a shared queue have not waited for their commands, and may share it only if they do.
pub(super) fn last_waits(trace: &Trace) -> Vec<TraceCall> {
    let last_commands =
        trace.calls.iter().rev().take_while(|call| trace.turns == 0 && !call.releases() && !call.blocks());
    let commands = last_commands.filter(|call| call.is_command() && !matches!(call.maker, Maker::Callback(_)));
    let users: BTreeSet<(Id, Maker)> = commands.filter_map(|call| Some((call.id_at(0)?, call.maker))).collect();
    let shared = users.iter().filter(|(queue, _)| users.iter().filter(|(own, _)| own == queue).count() > 1);
    let finish =
        |(&(queue, maker), id)| TraceCall { maker, ..TraceCall::new(id, "clFinish", vec![Value::Object(queue)]) };
    shared.zip(unused_ids(&trace.calls)).map(finish).collect()
}

struct Stretch<'a> {
    /// At its start.
    queues: &'a Queues,
    shares_queues: bool,
    threads: HashMap<Maker, Thread>,
}

struct Thread {
    footprint: Footprint,
    /// With its own commands alone.
    queues: Queues,
    shared_queues: HashSet<Id>,
    /// The references that it has taken, and so may give up whatever the others do.
    retained: Vec<Id>,
}

impl Stretch<'_> {
    fn new(queues: &Queues, shares_queues: bool) -> Option<Stretch<'_>> {
        let backlog: usize = queues.busy.values().map(|backlog| backlog.touched.len()).sum();
        (backlog <= MAX_BACKLOG).then(|| Stretch { queues, shares_queues, threads: HashMap::new() })
    }

    fn length(mut self, calls: &[&TraceCall], footprints: &Footprints) -> usize {
        let mut length = 0;
        for (place, call) in calls.iter().enumerate() {
            if place - length > MAX_UNSETTLED || !self.admits(call, &footprints[&call.id]) {
                break;
            }
            if self.is_settled() {
                length = place + 1;
            }
        }
        length
    }

    /// A thread must itself wait for its commands in a shared queue. Another's wait may come before them in a replay.
    fn is_settled(&self) -> bool {
        let users = |queue: &Id| self.threads.values().filter(|thread| thread.shared_queues.contains(queue)).count();
        self.threads.values().flat_map(|thread| thread.queues.busy.keys()).all(|queue| users(queue) < 2)
    }

    fn admits(&mut self, call: &TraceCall, footprint: &Footprint) -> bool {
        let mut touched = footprint.clone();
        // Whoever waits for a gate waits for this call, so it need not come before them.
        if !call.sets_gate() {
            touched.writes.extend(self.backlogs(footprint));
        }
        let object = call.id_at(0).unwrap_or(0);
        let thread = self.threads.entry(call.maker).or_insert_with(|| Thread {
            footprint: Footprint::default(),
            queues: self.queues.emptied(),
            shared_queues: HashSet::new(),
            retained: Vec::new(),
        });
        thread.queues.follow(call, footprint);
        let uses_queue = call.is_command() || matches!(call.name(), "clFlush" | "clFinish");
        // A command that waits for another queue would hold back the other threads' too.
        let may_share = self.shares_queues && uses_queue && call.wait_list().is_empty();
        if may_share && !self.queues.busy.contains_key(&object) {
            touched.writes.remove(&Resource::State(object));
            touched.reads.insert(Resource::State(object));
            thread.shared_queues.insert(object);
        }
        match thread.retained.iter().position(|&own| own == object) {
            Some(place) if call.releases() => {
                thread.retained.swap_remove(place);
                touched.writes.remove(&Resource::Life(object));
            }
            _ if call.retains() => thread.retained.push(object),
            _ => {}
        }
        thread.footprint.add(&touched);
        // A gate may hold commands back until the other threads have come this far.
        let is_in_the_way = |other: &Thread| call.sets_gate() || touched.conflicts_with(&other.footprint);
        let mut others = self.threads.iter().filter(|(maker, _)| **maker != call.maker);
        self.threads.len() <= MAX_THREADS && !others.any(|(_, other)| is_in_the_way(other))
    }

    /// One thread must not count on another's wait for the commands from before the stretch.
    fn backlogs(&self, footprint: &Footprint) -> Vec<Resource> {
        let mut busy = self.queues.busy.iter();
        let meets = |touched: &HashSet<Resource>| footprint.all().any(|resource| touched.contains(&resource));
        // A wait for a queue that is held tells of the others too.
        if self.queues.is_any_held() {
            return Vec::from_iter(busy.any(|(_, own)| meets(&own.touched)).then_some(Resource::Backlog(0)));
        }
        busy.filter(|(_, own)| meets(&own.touched)).map(|(&queue, _)| Resource::Backlog(queue)).collect()
    }
}
