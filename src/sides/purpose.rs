//! What a run is for.

use crate::worker::Start;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Evidence. The driver does just what it would for an application, from its start to its exit.
    Proof,
    /// The same as far as the outputs, where many trials are to follow.
    ProofOfOutputs,
    /// A quick answer, which may mislead. The program may have been built earlier.
    Trial,
    /// The same, but the program is built again.
    TrialOfBuild,
    /// A trial of one of many launches, which share a few programs.
    Replay,
}

impl Purpose {
    pub fn is_proof(self) -> bool {
        self.start().is_new()
    }

    pub(super) fn start(self) -> Start {
        match self {
            Purpose::Proof => Start::Fresh,
            Purpose::ProofOfOutputs => Start::First,
            Purpose::Trial => Start::Built,
            Purpose::TrialOfBuild => Start::Warm,
            Purpose::Replay => Start::Kept,
        }
    }
}
