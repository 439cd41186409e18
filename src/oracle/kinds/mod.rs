//! The kinds of failure. A new one is a file here, and a name in the list.

mod build_error;
mod crash;
mod error;
mod hang;
mod mismatch;
mod slow_compile;
#[cfg(test)]
mod spill;

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::kind::FailureKind;

/// An outcome is of the first kind that recognises it.
const ALL: &[Oracle] = &[
    Oracle(&mismatch::KIND),
    Oracle(&crash::KIND),
    Oracle(&slow_compile::KIND),
    Oracle(&hang::KIND),
    Oracle(&build_error::KIND),
    Oracle(&error::KIND),
    #[cfg(test)]
    Oracle(&spill::KIND),
];

/// A kind of failure, under the name that the manual gives it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Oracle(&'static FailureKind);

impl Oracle {
    /// The one kind that is found by comparing values, and not in one side's outcome.
    pub const MISMATCH: Oracle = Oracle(&mismatch::KIND);

    pub fn all() -> impl Iterator<Item = Oracle> {
        ALL.iter().copied()
    }

    /// Whether asking for this oracle asks for `found`.
    pub fn covers(self, found: Oracle) -> bool {
        self == found || found.also_under == Some(self.name)
    }

    pub fn compares_values(self) -> bool {
        self == Oracle::MISMATCH
    }
}

impl Deref for Oracle {
    type Target = FailureKind;

    fn deref(&self) -> &FailureKind {
        self.0
    }
}

impl PartialEq for Oracle {
    fn eq(&self, other: &Oracle) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl TryFrom<String> for Oracle {
    type Error = String;

    fn try_from(name: String) -> Result<Oracle, String> {
        Oracle::all().find(|oracle| oracle.name == name).ok_or(format!("there is no oracle `{name}`"))
    }
}

impl From<Oracle> for String {
    fn from(oracle: Oracle) -> String {
        oracle.name.into()
    }
}

impl clap::ValueEnum for Oracle {
    fn value_variants<'a>() -> &'a [Oracle] {
        ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(clap::builder::PossibleValue::new(self.0.name).help(self.0.help))
    }
}
