//! One whole reduction, from a detection to the saved result. `stages` has the list of its stages. It prints nothing.

mod anonymize;
mod by_driver;
mod by_script;
mod job;
mod persistence;
mod private_files;
mod publish;
mod search;
mod settings;
mod stages;
mod tester;
mod trim;
mod verify;
mod without_kernel;

#[cfg(test)]
mod tests;

pub(crate) use by_driver::{Loaded, reduce, saved_case};
pub(crate) use by_script::reduce_by_script;
pub(crate) use publish::{Finished, ReductionEnding};
pub(crate) use settings::{Settings, default_jobs};
