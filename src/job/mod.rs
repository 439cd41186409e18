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
mod reads;
mod reduce;
mod repro_run;
mod state;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use best_guess::best_guess;
pub(crate) use by_driver::reduce;
pub(crate) use by_script::reduce_by_script;
pub(crate) use conclusion::{Answer, Conclusion};
pub(crate) use detect::{Detection, detect};
pub(crate) use folder::{Destination, Existing};
pub(crate) use given::{Given, LaunchRequest};
pub(crate) use input::{Candidate, Input, expand};
pub(crate) use lint::{Linted, Validity, lint};
pub(crate) use narrator::{Event, Narrator, Silence, timed};
pub(crate) use reads::Reads;
pub(crate) use reduce::Ending;

use crate::oracle::{self, Oracle, Query, Setup, Side, SideSpec, Timeouts};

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
    pub no_guard: bool,
    pub may_hang_gpu: bool,
    pub anonymize: bool,
    pub also_drivers: Vec<PathBuf>,
}

impl Settings {
    pub fn connect(&self, narrator: &dyn Narrator) -> anyhow::Result<Setup> {
        let limit = self.timeouts.patient().other;
        let tested = oracle::connect(self.tested.clone(), None, limit)?;
        let reference = oracle::connect(self.reference.clone(), Some(&*tested), limit)?;
        narrator.say(&format!("tested:    {tested}\nreference: {reference}"));
        if self.query.oracle == Some(Oracle::Hang) {
            check_hang_is_allowed(&*tested, self.may_hang_gpu)?;
        }
        // Better to hear of a wrong name now than to miss it in the report.
        for library in &self.also_drivers {
            let spec = SideSpec { driver: Some(library.display().to_string()), device: None, ..self.tested.clone() };
            oracle::connect(spec, Some(&*tested), limit)?;
        }
        Ok(Setup::new([tested, reference], !self.no_guard, self.may_hang_gpu, self.timeouts))
    }
}

/// Going after a hang means running it again and again.
fn check_hang_is_allowed(side: &dyn Side, may_hang_gpu: bool) -> anyhow::Result<()> {
    anyhow::ensure!(
        may_hang_gpu || !side.device().may_freeze(),
        "a hang on {} can freeze the machine's screen\n--allow-gpu-hang takes that risk.",
        side.device().name
    );
    Ok(())
}
