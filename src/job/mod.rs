//! One whole reduction: detect, measure, reduce, confirm, gather evidence, save. It prints nothing.

mod best_guess;
mod clues;
mod conclusion;
mod detect;
mod folder;
mod input;
mod keeper;
mod lint;
mod publish;
mod reduce;
mod remedies;
mod repro_run;
mod script;
mod scrutiny;

use std::path::PathBuf;
use std::time::Duration;

pub(crate) use best_guess::best_guess;
pub(crate) use conclusion::{Answer, Conclusion};
pub(crate) use detect::{Detection, detect};
pub(crate) use folder::{Destination, Existing};
pub(crate) use input::{Candidate, Input, LaunchRequest, expand};
pub(crate) use lint::{Linted, Validity, lint};
pub(crate) use reduce::{Ending, Finished, reduce};
pub(crate) use script::reduce_by_script;

use crate::oracle::guard::Guard;
use crate::oracle::{Oracle, Question, Rig, Side, SideSpec, patient_limits};

/// All that the user can ask of a job, but for its files.
#[derive(Clone)]
pub(crate) struct Settings {
    pub tested: SideSpec,
    pub reference: SideSpec,
    pub launch: LaunchRequest,
    pub question: Question,
    pub timeout: Option<Duration>,
    pub time_limit: Option<Duration>,
    pub jobs: usize,
    pub no_guard: bool,
    pub may_hang_gpu: bool,
    pub anonymize: bool,
    pub also_drivers: Vec<PathBuf>,
}

/// Hears what a job is doing.
pub(crate) trait Narrator: Sync {
    fn say(&self, text: &str);
    fn progress(&self, pass: &str, tokens: usize, variants: u64, elapsed: Duration);
}

impl Settings {
    pub fn connect(&self, narrator: &dyn Narrator) -> anyhow::Result<Rig> {
        let limit = patient_limits(self.timeout).other;
        let tested = Side::connect(self.tested.clone(), None, limit)?;
        let reference = Side::connect(self.reference.clone(), Some(&tested), limit)?;
        narrator.say(&format!("tested:    {tested}\nreference: {reference}"));
        if self.question.oracle == Some(Oracle::Hang) {
            check_hang_is_allowed(&tested, self.may_hang_gpu)?;
        }
        // Better to hear of a wrong name now than to miss it in the report.
        for library in &self.also_drivers {
            let spec = SideSpec { driver: Some(library.display().to_string()), device: None, ..self.tested.clone() };
            Side::connect(spec, Some(&tested), limit)?;
        }
        let guard = Guard::new(Some(&reference), self.no_guard, self.timeout);
        Ok(Rig { tested, reference, guard, timeout: self.timeout, may_hang_gpu: self.may_hang_gpu })
    }
}

/// Going after a hang means running it again and again.
fn check_hang_is_allowed(side: &Side, may_hang_gpu: bool) -> anyhow::Result<()> {
    anyhow::ensure!(
        may_hang_gpu || !side.device.may_freeze(),
        "a hang on {} can freeze the machine's screen\n--allow-gpu-hang takes that risk.",
        side.device.name
    );
    Ok(())
}
