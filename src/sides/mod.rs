//! Runs a case on a side, and on the interpreter that guards it.
//!
//! A caller says what a run is for. Which process serves it, and how long that process is kept, is decided here and
//! in `worker`.

mod both;
mod connect;
mod driver;
#[cfg(test)]
pub(crate) mod fake;
mod guard;
mod interpreter;
mod purpose;
mod script;
mod side;
mod spec;
mod target;

pub(crate) use both::{Builds, Sides};
pub(crate) use connect::{Connections, RecordedDevice, SideSettings, connect, connect_optional, connect_tested};
pub(crate) use driver::{DriverSide, list_devices};
pub(crate) use guard::{Sampling, interpret};
pub(crate) use interpreter::as_outputs;
pub(crate) use purpose::Purpose;
pub(crate) use script::{ScriptSide, run_reproducer};
pub(crate) use side::Side;
pub(crate) use spec::{ReferenceChoice, SideSpec, UNOPTIMISED};
pub(crate) use target::target_of;
