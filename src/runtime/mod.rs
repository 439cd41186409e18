//! Failures of a driver's runtime, which are in no kernel: from an application's recorded calls to a short C program.
//!
//! The `oracle` says whether a trace is valid, and what it must give. A worker replays it. The engine reduces it, with
//! the `passes` here and the oracle as its guard.

mod anonymize;
mod bare;
mod checkpoint;
mod detect;
mod edit;
mod fold;
mod headers;
mod investigate;
mod judge;
mod oracle;
mod passes;
mod replayer;
mod schedule;
mod search;
mod settings;
mod stages;
mod subject;
mod verify;

pub(crate) use bare::reduce_calls_around;
pub(crate) use detect::ApplicationEnding;
pub(crate) use investigate::{Investigation, Investigator, RuntimeFinding};
pub(crate) use settings::CallSettings;
pub(crate) use stages::ReducedCalls;
