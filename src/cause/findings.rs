//! What is found of a failure's cause.

use crate::launch::Bytes;
use crate::oracle::Difference;
use crate::sides::DriverSide;
use crate::worker::Device;

#[derive(Default)]
pub(crate) struct Findings {
    /// The failing side's device comes first.
    pub elsewhere: Vec<Elsewhere>,
    pub cures: Vec<Cure>,
    /// The pass, or why none is named. `None` if that was not looked into.
    pub bisection: Option<Result<Culprit, String>>,
    /// The compiler's own.
    pub files: Vec<(String, Bytes)>,
    /// What Oclgrind says, if it is installed. It decides nothing.
    pub second_opinion: Option<String>,
}

impl Findings {
    /// A switch that cures the original, though not the result.
    pub fn lost_cure(&self) -> Option<(&str, &DriverSide)> {
        let mut lost = self.cures.iter().filter(|cure| !cure.helps && cure.cures_original == Some(true));
        lost.find_map(|cure| Some((cure.what.as_str(), cure.switch.as_ref()?)))
    }

    pub fn culprit(&self) -> Option<&Culprit> {
        self.bisection.as_ref()?.as_ref().ok()
    }
}

/// What a failing case does with one thing changed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Behaviour {
    Fine,
    Same,
    Other(String),
    NotRun(String),
}

pub(crate) struct Elsewhere {
    pub device: Device,
    pub optimised: Behaviour,
    pub unoptimised: Behaviour,
    /// The unreduced kernel, optimised, if it was tried.
    pub original: Option<Behaviour>,
}

pub(crate) struct Cure {
    /// Markdown, and never the user's text.
    pub what: String,
    pub helps: bool,
    /// `None` if it was not tried.
    pub cures_original: Option<bool>,
    /// The failing side with this setting, if it is one of the driver's.
    pub switch: Option<DriverSide>,
}

pub(crate) struct Culprit {
    pub pass: String,
    /// Its place among the passes that ran, from 1.
    pub number: u32,
    /// What makes `repro.c` stop after a pass, less the number.
    pub setting: String,
    /// Where `repro.c` must hand the option to LLVM itself.
    pub library: Option<&'static str>,
    /// The values that are wrong with the optimiser stopped there, which `repro.c` must look at too.
    pub wrong: Vec<Difference>,
}
