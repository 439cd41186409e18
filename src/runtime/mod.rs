//! Failures of a driver's runtime, which are in no kernel: from an application's recorded calls to a short C program.
//!
//! The `oracle` says whether a trace is valid, and what it must give. A worker replays it. The engine reduces it, with
//! the `passes` here and the oracle as its guard.

mod anonymize;
mod detect;
mod edit;
mod fold;
mod investigate;
mod judge;
mod oracle;
mod passes;
mod replayer;
mod search;
mod subject;
mod verify;

pub(crate) use detect::ApplicationEnding;
pub(crate) use investigate::{Investigation, Investigator, RuntimeFinding};
