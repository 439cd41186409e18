//! Cases from applications: seen by clreduce's own loader layer, or dumped by Intel's Intercept Layer.

mod application;
mod convert;
mod ended;
mod folders;
mod headers;
mod intercept;
// It is built into a library of its own; this is only so that the formatter and the linter see it.
#[cfg(test)]
mod layer;
mod omissions;
mod program;
mod recorder;
mod server;
mod step;
mod wire;

pub(crate) use application::Application;
pub(crate) use convert::{Converter, Parsed, stem};
pub(crate) use ended::{ApplicationExit, Ended};
pub(crate) use headers::BuildHeaders;
pub(crate) use intercept::import;
pub(crate) use omissions::Omissions;
pub(crate) use recorder::{Filter, capture};
pub(crate) use server::{DataWanted, Observer};
pub(crate) use step::{Step, StepEnding, StepPosition};
