//! One whole reduction: detect, cut what cannot be checked, search, check the result, save. It prints nothing.

mod anonymize;
mod best_guess;
mod by_driver;
mod by_script;
mod checkpoints;
mod conclusion;
mod cut;
mod detect;
mod final_check;
mod folder;
mod given;
mod input;
mod lint;
mod narrator;
mod private_files;
mod reads;
mod reduce;
mod repro_run;
mod setups;
mod state;
mod trim;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use best_guess::best_guess;
pub(crate) use by_driver::reduce;
pub(crate) use by_script::reduce_by_script;
pub(crate) use conclusion::{Answer, Conclusion};
pub(crate) use detect::{Detection, detect};
pub(crate) use folder::{Destination, Existing};
pub(crate) use given::{Given, LaunchRequest, SeveralKernels};
pub(crate) use input::{Candidate, Input, expand};
pub(crate) use lint::{Linted, Validity, lint};
pub(crate) use narrator::{Event, Narrator, Silence, timed};
pub(crate) use reads::Reads;
pub(crate) use reduce::Ending;
pub(crate) use setups::{RecordedDevice, Setups, connect_tested};

use crate::oracle::{Query, SideSpec, Timeouts};

/// All that the user can ask of a job, but for its files.
#[derive(Clone)]
pub(crate) struct Settings {
    pub tested: SideSpec,
    pub reference: SideSpec,
    pub launch: LaunchRequest,
    pub query: Query,
    pub timeouts: Timeouts,
    pub time_limit: Option<std::time::Duration>,
    pub jobs: usize,
    /// What to do with results that the output folder holds.
    pub existing: Existing,
    pub no_guard: bool,
    pub may_hang_gpu: bool,
    pub anonymize: bool,
    pub seeks_cause: bool,
    pub also_drivers: Vec<PathBuf>,
}
