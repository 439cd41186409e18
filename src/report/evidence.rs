//! All that is known of a finished reduction.

use std::time::Duration;

use super::{Extent, SidesFacts};
use crate::case::{Case, ValueTrace};
use crate::cause::{Behaviour, Findings};
use crate::check::Strictness;
use crate::oracle::{Blame, Failure, Status};
use crate::worker::Device;

pub(crate) struct Evidence {
    pub case: Case,
    pub failure: Failure,
    /// How the original was changed before it showed the failure.
    pub strictness: Option<Strictness>,
    pub sides: SidesFacts,
    pub original: Extent,
    /// The failing side's.
    pub device: Device,
    pub findings: Findings,
    /// For the first of the wrong values.
    pub value_trace: Option<ValueTrace>,
    /// Whether the time limit ended the search.
    pub is_cut_short: bool,
    pub repro: ReproRun,
    /// How long a hang or a slow compile was waited for.
    pub waited: Option<Duration>,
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
    /// Where the failing driver's makers take reports.
    pub fn tracker(&self) -> Option<&'static str> {
        self.device.known_driver().map(|known| known.tracker)
    }

    pub fn status(&self) -> Status {
        self.failure.prediction.status()
    }

    /// Whether the interpreter is the only witness, and another vendor's device gives the same values against it.
    pub(super) fn is_contested(&self) -> bool {
        let own = self.sides.of(self.failure.side());
        let is_alone = self.failure.differences.blame == Blame::BothAlike
            || self.sides.of(self.failure.side().other()).is_interpreter();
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
}
