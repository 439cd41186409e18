//! The loops that run the sides and have `oracle` read the runs: to find a failure, to judge a variant of one, and to
//! glance at an application's launch.

mod baseline;
mod detect;
mod examine;
mod glance;
mod hidden;
mod judge;
mod lint;
mod machine;
mod mend;
mod once;
mod part;
mod query;
mod sampled;
mod script;
mod strict;
mod verdict;

#[cfg(test)]
mod tests;

pub(crate) use baseline::{Baseline, Runs, Sighting};
pub(crate) use detect::{Detection, detect, detect_in, detect_in_cut, detect_saved};
pub(crate) use glance::{Glance, Thoroughness, glance};
pub(crate) use hidden::hidden_faults;
pub(crate) use judge::{DriverJudge, LastRuns};
pub(crate) use lint::{Linted, Validity, lint};
pub(crate) use machine::empty_case;
pub(crate) use mend::with_flaws_cut;
pub(crate) use once::run_once;
pub(crate) use query::Query;
pub(crate) use script::{ScriptBaseline, ScriptJudge};
pub(crate) use strict::Strictness;
pub(crate) use verdict::Verdict;
