//! All that is known of a finished reduction.

use std::time::Duration;

use super::{Extent, SideFacts};
use crate::case::{Case, Working};
use crate::cause::{Behaviour, Findings, UNOPTIMISED};
use crate::launch::BuildOptions;
use crate::oracle::{Blame, Failure, Oracle, Status, Which};
use crate::os;
use crate::worker::Device;

pub(crate) struct Evidence {
    pub case: Case,
    pub failure: Failure,
    /// The tested side, then the reference.
    pub sides: [SideFacts; 2],
    pub original: Extent,
    pub system: String,
    pub processor: String,
    /// The failing side's.
    pub device: Device,
    pub findings: Findings,
    /// For the first of the wrong values.
    pub working: Option<Working>,
    /// Whether the time limit ended the search.
    pub is_cut_short: bool,
    pub repro: ReproRun,
    /// How long a hang or a slow compile was waited for.
    pub waited: Duration,
    /// Under `--anonymize`: the names, texts and settings that stay because the failure needs them.
    pub kept: Option<Vec<String>>,
}

/// What came of compiling and running `repro.c`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReproRun {
    Showed,
    DidNotShow,
    NotRun(&'static str),
}

impl ReproRun {
    /// Why it is not known to work.
    pub fn problem(self) -> Option<&'static str> {
        match self {
            ReproRun::Showed => None,
            ReproRun::DidNotShow => Some("it compiles, but did not show the failure when it was run"),
            ReproRun::NotRun(why) => Some(why),
        }
    }
}

impl Evidence {
    pub fn new(case: Case, failure: Failure, sides: [SideFacts; 2], original: Extent) -> Evidence {
        let (system, processor, repro) =
            (os::system_name(), os::processor_name(), ReproRun::NotRun("it has not been run"));
        Evidence {
            case,
            failure,
            sides,
            original,
            system,
            processor,
            device: Device::default(),
            findings: Findings::default(),
            working: None,
            is_cut_short: false,
            repro,
            waited: Duration::ZERO,
            kept: None,
        }
    }

    /// Where the failing driver's makers take reports.
    pub fn tracker(&self) -> Option<&'static str> {
        self.device.known_driver().map(|known| known.tracker)
    }

    pub fn status(&self) -> Status {
        self.failure.prediction.status()
    }

    /// A mismatch that only clreduce's own workers show most likely rests on garbage.
    pub fn stands_alone(&self) -> bool {
        self.failure.signature.oracle != Oracle::Mismatch || self.repro != ReproRun::DidNotShow
    }

    /// Whether the interpreter is the only witness, and another vendor's device gives the same values against it.
    pub(super) fn is_contested(&self) -> bool {
        let own = self.side(self.failure.side());
        let is_alone = self.failure.differences.blame == Blame::BothAlike
            || self.side(self.failure.side().other()).is_interpreter();
        // Oclgrind shares several of the drivers' own mistakes.
        let mut others = self
            .findings
            .elsewhere
            .iter()
            .filter(|row| row.device.platform != own.platform && !row.device.is_oclgrind());
        is_alone
            && !self.failure.differences.is_empty()
            && others.any(|row| row.optimised == Behaviour::Same && row.unoptimised == Behaviour::Same)
    }

    pub fn side(&self, which: Which) -> &SideFacts {
        &self.sides[which as usize]
    }

    /// All that a side's build is given.
    pub fn options(&self, which: Which) -> String {
        format!("{} {}", self.case.launch.options, self.side(which).options).trim().to_owned()
    }

    pub fn is_one_device(&self) -> bool {
        is_one_device(self.sides.each_ref())
    }
}

/// Whether the sides differ in their options alone, so that one process can run both.
fn is_one_device([tested, reference]: [&SideFacts; 2]) -> bool {
    *tested == SideFacts { options: tested.options.clone(), ..reference.clone() }
}

pub(super) fn is_about_optimisation(sides: [&SideFacts; 2]) -> bool {
    is_one_device(sides) && BuildOptions::parse(&sides[1].options).has(UNOPTIMISED)
}
