//! The rewrites of a trace. The contract is that of the passes for kernels: a pass only proposes, and the oracle
//! refuses what is not valid before a driver gets it.

mod calls;
mod data;
mod events;
mod flags;
mod markers;
mod merge;
mod objects;
mod options;
mod references;
mod sizes;
mod sources;
mod tail;
#[cfg(test)]
pub(super) mod testing;
mod threads;
mod unloop;

pub(super) use data::plainness;

use super::edit::TraceEdit;
use crate::case::{ObservationLevel, Observations};
use crate::engine::Rewrite;
use crate::passes::Nature::{self, AllAtOnce, OneByOne};
use crate::passes::Pass;
use crate::trace::{Id, Trace};

#[derive(Clone, Copy)]
pub(crate) enum TracePass {
    /// It is told in which call the failure shows.
    Tail,
    Calls(&'static str, Nature, fn(&Trace) -> Vec<TraceEdit>),
    /// A pass for kernels, on each program.
    Sources(Pass),
}

/// In the order in which they are tried. A changed source costs a build, so those come last.
pub(super) fn all() -> Vec<TracePass> {
    use TracePass::Calls;
    let own = [
        Calls("one-thread", AllAtOnce, threads::to_main),
        TracePass::Tail,
        Calls("threads", OneByOne, threads::propose),
        Calls("objects", OneByOne, objects::propose),
        Calls("references", AllAtOnce, references::propose),
        Calls("calls", AllAtOnce, calls::propose),
        Calls("events", AllAtOnce, events::propose),
        Calls("merge", OneByOne, merge::propose),
        Calls("markers", OneByOne, markers::propose),
        Calls("unloop", OneByOne, unloop::propose),
        Calls("flags", AllAtOnce, flags::propose),
        Calls("sizes", AllAtOnce, sizes::propose),
        Calls("data", AllAtOnce, data::propose),
        Calls("options", AllAtOnce, options::propose),
        Calls("kernels", AllAtOnce, sources::unused_kernels),
    ];
    own.into_iter().chain(sources::passes().map(TracePass::Sources)).collect()
}

impl TracePass {
    pub fn edits(&self, trace: &Trace, seen: &Observations) -> Vec<TraceEdit> {
        match self {
            TracePass::Tail => tail::propose(trace, seen.suspects.first().map(|&call| call as Id)),
            TracePass::Calls(.., propose) => propose(trace),
            TracePass::Sources(pass) => sources::propose(trace, pass),
        }
    }
}

impl Rewrite for TracePass {
    fn name(&self) -> &'static str {
        match self {
            TracePass::Tail => "tail",
            TracePass::Calls(name, ..) => name,
            TracePass::Sources(pass) => pass.name,
        }
    }

    fn nature(&self) -> Nature {
        match self {
            TracePass::Tail => OneByOne,
            TracePass::Calls(_, nature, _) => *nature,
            TracePass::Sources(_) => AllAtOnce,
        }
    }

    fn watches(&self) -> Option<ObservationLevel> {
        matches!(self, TracePass::Tail).then_some(ObservationLevel::Verdict)
    }
}
