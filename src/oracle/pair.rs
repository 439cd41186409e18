//! The two sides, and what each did with one case.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::worker::{DriverOutputs, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Which {
    Tested,
    Reference,
}

impl Which {
    pub const BOTH: [Which; 2] = [Which::Tested, Which::Reference];

    pub fn other(self) -> Which {
        if self == Which::Tested { Which::Reference } else { Which::Tested }
    }
}

impl fmt::Display for Which {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Which::Tested { "tested" } else { "reference" })
    }
}

#[derive(Clone)]
pub(crate) struct Pair {
    pub tested: Outcome,
    pub reference: Outcome,
}

impl Pair {
    /// From the outcome of `which`, and then the other's.
    pub fn new(which: Which, own: Outcome, other: Outcome) -> Pair {
        if which == Which::Tested {
            Pair { tested: own, reference: other }
        } else {
            Pair { tested: other, reference: own }
        }
    }

    /// With the other side skipped.
    pub fn alone(which: Which, own: Outcome) -> Pair {
        Pair::new(which, own, Outcome::skipped())
    }

    /// The tested side's, then the reference's, if both have finished.
    pub fn outputs(&self) -> Option<[&DriverOutputs; 2]> {
        Some([self.tested.outputs()?, self.reference.outputs()?])
    }

    /// The outputs, if both sides give the very same.
    pub fn agreed(&self) -> Option<&DriverOutputs> {
        self.tested.outputs().filter(|outputs| self.reference.outputs() == Some(outputs))
    }

    pub fn of(&self, which: Which) -> &Outcome {
        if which == Which::Tested { &self.tested } else { &self.reference }
    }
}
