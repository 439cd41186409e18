//! Cases from applications: seen by clreduce's own loader layer, or dumped by Intel's Intercept Layer.

mod application;
#[cfg_attr(not(test), allow(dead_code))]
mod call_log;
mod convert;
mod ended;
mod exit;
mod folders;
mod headers;
mod intercept;
// It is built into a library of its own; this is only so that the formatter and the linter see it.
#[cfg(test)]
mod layer;
mod omissions;
mod process;
mod program;
mod recorder;
mod recording;
mod server;
mod step;
#[cfg_attr(not(test), allow(dead_code))]
mod tape;
mod wire;

pub(crate) use application::Application;
pub(crate) use convert::{Converter, Parsed, stem};
pub(crate) use ended::Ended;
pub(crate) use exit::ApplicationExit;
pub(crate) use headers::BuildHeaders;
pub(crate) use intercept::import;
pub(crate) use omissions::Omissions;
pub(crate) use process::{HostCall, HostFault};
pub(crate) use recorder::{Filter, capture};
pub(crate) use recording::Recording;
pub(crate) use server::{DataWanted, Observer};
pub(crate) use step::{Step, StepEnding, StepPosition};
pub(crate) use wire::{HostChecks, WireArgument, WireImage, WireLaunch, WireMemory};
