//! Changes to a trace. A call that is dropped takes along all that depends on it.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::case::{self, Case};
use crate::launch::Launch;
use crate::syntax::Language;
use crate::trace::{Id, Maker, Trace, TraceCall, Value};

#[derive(Clone)]
pub(crate) enum TraceChange {
    Drop(Id),
    /// A call's argument, by its index.
    Set(Id, usize, Value),
    /// By the call with the same id.
    Replace(TraceCall),
    /// Every use of the first object becomes one of the second. Neither is retained or released any more.
    Merge(Id, Id),
    /// The calls of the first become the second's.
    Hand(Maker, Maker),
    /// The source of this program.
    Rewrite(Id, case::Edit),
    /// The loop's calls are made once.
    Unloop,
}

pub(super) type TraceEdit = Vec<TraceChange>;

#[derive(Default)]
pub(crate) struct TracePatch {
    dropped: HashSet<Id>,
    values: HashMap<(Id, usize), Value>,
    replaced: HashMap<Id, TraceCall>,
    merged: HashMap<Id, Id>,
    handed: HashMap<Maker, Maker>,
    rewrites: HashMap<Id, case::Patch>,
    unloops: bool,
}

/// A program's source, as the passes for kernels take it.
pub(super) fn source_of(creation: &TraceCall) -> Case {
    Case::new(creation.text(2).into(), Language::OpenCl, Launch::default())
}

impl TracePatch {
    /// Says whether the edit goes with those before it, and has been added.
    pub fn add(&mut self, edit: &TraceEdit) -> bool {
        let is_free = |change: &TraceChange| match change {
            TraceChange::Set(call, index, _) => !self.values.contains_key(&(*call, *index)),
            TraceChange::Replace(call) => !self.replaced.contains_key(&call.id),
            TraceChange::Merge(from, to) => {
                !self.merged.contains_key(from)
                    && !self.merged.contains_key(to)
                    && !self.merged.values().any(|kept| kept == from)
            }
            TraceChange::Hand(from, _) => !self.handed.contains_key(from),
            TraceChange::Drop(_) | TraceChange::Rewrite(..) | TraceChange::Unloop => true,
        };
        edit.iter().all(is_free) && edit.iter().all(|change| self.add_change(change.clone()))
    }

    fn add_change(&mut self, change: TraceChange) -> bool {
        match change {
            TraceChange::Drop(call) => _ = self.dropped.insert(call),
            TraceChange::Set(call, index, value) => _ = self.values.insert((call, index), value),
            TraceChange::Replace(call) => _ = self.replaced.insert(call.id, call),
            TraceChange::Merge(from, to) => _ = self.merged.insert(from, to),
            TraceChange::Hand(from, to) => _ = self.handed.insert(from, to),
            TraceChange::Rewrite(program, edit) => {
                return self.rewrites.entry(program).or_default().add(&edit) == case::Addition::Added;
            }
            TraceChange::Unloop => self.unloops = true,
        }
        true
    }

    /// `None` if a program is sure not to build any more, or the loop has a new leak.
    pub fn apply(&self, trace: &Trace) -> Option<Trace> {
        let shared: HashSet<Id> = self.merged.iter().flat_map(|(from, to)| [*from, *to]).collect();
        let mut gone = Gone::default();
        let mut calls = Vec::new();
        for original in &trace.calls {
            let mut call = self.changed(original)?;
            let is_dropped = self.dropped.contains(&call.id)
                || self.merged.contains_key(&call.id)
                || (call.counts_references() && call.ids().any(|id| shared.contains(&id)));
            let is_kept = gone.admits(&mut call, is_dropped);
            gone.ids.extend(original.event().filter(|_| !is_kept || call.event().is_none()));
            calls.extend(is_kept.then_some(call));
        }
        let turns = if calls.iter().any(|call| call.is_repeated) { trace.turns } else { 0 };
        Some(Trace { calls, turns }).filter(|variant| leaks(variant) <= leaks(trace))
    }

    fn changed(&self, original: &TraceCall) -> Option<TraceCall> {
        let mut call = self.replaced.get(&original.id).unwrap_or(original).clone();
        call.is_repeated = original.is_repeated && !self.unloops;
        call.maker = self.handed.get(&original.maker).copied().unwrap_or(original.maker);
        for (index, value) in call.arguments.iter_mut().enumerate() {
            if let Some(new) = self.values.get(&(original.id, index)) {
                value.clone_from(new);
            }
            value.ids_mut().iter_mut().for_each(|id| *id = self.merged.get(id).copied().unwrap_or(*id));
        }
        if let Some(patch) = self.rewrites.get(&call.id) {
            let before = source_of(&call);
            let after = Some(patch.apply(&before)).filter(|after| after.may_build_like(&before))?;
            call.arguments[2] = Value::Text(after.source().into());
        }
        Some(call)
    }
}

/// The objects that each turn of the loop leaves behind. Thousands of them slow a driver down, or use it up.
fn leaks(trace: &Trace) -> usize {
    let body = || trace.calls.iter().filter(|call| call.is_repeated);
    let released: HashSet<Id> = body().filter(|call| call.releases()).flat_map(TraceCall::ids).collect();
    body().filter(|call| call.name().starts_with("clCreate") && !released.contains(&call.id)).count()
}

/// What the calls that were dropped so far would have given.
#[derive(Default)]
struct Gone {
    ids: HashSet<Id>,
    /// By kernel: the arguments whose objects are gone.
    arguments: HashMap<Id, BTreeSet<usize>>,
    /// Allocations of shared memory whose last map is gone.
    unmapped: HashSet<Id>,
}

impl Gone {
    /// Says whether the call stays. Its wait list loses the events that are gone.
    fn admits(&mut self, call: &mut TraceCall, is_dropped: bool) -> bool {
        for value in &mut call.arguments {
            if let Value::Events(events) = value {
                events.retain(|event| !self.ids.contains(event));
                if events.is_empty() {
                    *value = Value::Null;
                }
            }
        }
        let names_gone = call.ids().any(|id| self.ids.contains(&id));
        let [first, second] = [0, 1].map(|index| call.id_at(index).unwrap_or(0));
        let is_orphan = match call.name() {
            "clWaitForEvents" | "clEnqueueWaitForEvents" => call.wait_list().is_empty(),
            "clEnqueueNDRangeKernel" | "clEnqueueTask" => {
                self.arguments.get(&second).is_some_and(|missing| !missing.is_empty())
            }
            "load" | "store" => self.unmapped.contains(&first),
            "clEnqueueSVMUnmap" => self.unmapped.contains(&second),
            _ => false,
        };
        let is_kept = !(is_dropped || names_gone || is_orphan);
        match call.name() {
            "clSetKernelArg" | "clSetKernelArgSVMPointer" if names_gone => {
                _ = self.arguments.entry(first).or_default().insert(call.number(1))
            }
            "clSetKernelArg" | "clSetKernelArgSVMPointer" if is_kept => {
                _ = self.arguments.entry(first).or_default().remove(&call.number(1))
            }
            "clCloneKernel" => {
                _ = self.arguments.insert(call.id, self.arguments.get(&first).cloned().unwrap_or_default())
            }
            "clEnqueueSVMMap" if is_kept => _ = self.unmapped.remove(&call.id_at(3).unwrap_or(0)),
            "clEnqueueSVMMap" => self.unmapped.extend(call.id_at(3)),
            _ => {}
        }
        self.ids.extend((!is_kept).then_some(call.id));
        is_kept
    }
}

#[test]
fn a_loop_keeps_its_releases() {
    let mut looped = super::passes::testing::trace("View(6, 0); Fill(4, 8); Release(8)");
    looped.calls[3..].iter_mut().for_each(|call| call.is_repeated = true);
    looped.turns = 100;
    let without = |call: Id| TracePatch { dropped: [call].into(), ..TracePatch::default() }.apply(&looped);
    assert_eq!([8, 10, 12].map(|call| without(call).map(|variant| variant.calls.len())), [Some(3), Some(5), None]);
}
