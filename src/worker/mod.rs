//! The processes that talk to a driver. The parent never loads one.
//!
//! A [`Pool`] in the parent speaks to supervisors (`clreduce worker`) on their standard input and output, here or
//! through a runner. A supervisor starts the child that loads the driver, and reports that child's fate as a
//! value. So a lost link is never taken for a crash.

mod budget;
mod child;
mod confinement;
mod crash_handler;
mod crash_rate;
mod device;
mod driver;
mod fork;
mod header;
mod host_problem;
mod icd;
mod late_compile;
mod link;
mod linker;
mod llvm;
mod meter;
mod pool;
mod process;
mod progress;
mod protocol;
mod replay;
mod runner;
mod supervisor;
mod warm;

pub(crate) use budget::{allow as allow_processes, allow_at_most as allow_processes_at_most};
pub(crate) use child::run as run_child;
pub(crate) use confinement::{ADVICE as CONFINEMENT_ADVICE, UNCONFINED, run as run_confined};
pub(crate) use device::{Device, DeviceKind, single_spaced};
pub(crate) use driver::{error_name, is_misuse, is_shortage};
pub(crate) use host_problem::HostProblem;
pub(crate) use icd::{find_oclgrind, select as select_driver};
pub(crate) use pool::Pool;
pub(crate) use protocol::{
    BINARY_FILE, Driver, DriverOutputs, Fate, Inquiry, Limits, Outcome, Phase, Replay, Request, Script, Start,
};
pub(crate) use runner::Runner;
pub(crate) use supervisor::run as run_supervisor;
