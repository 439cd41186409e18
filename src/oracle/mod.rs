//! What a round of runs means. Nothing here runs anything.
//!
//! [`classify`] is the one function that reads outcomes. What is particular to a kind of failure is in `kinds`.

mod call_failure;
mod classify;
mod compare;
mod failure;
mod kind;
mod kinds;
mod message;
mod pair;
mod prediction;
mod rate;
mod reason;
mod sample;
mod signature;
mod support;
mod timeouts;

pub(crate) use call_failure::CallFailure;
pub(crate) use classify::{Classification, Round, Stop, classify};
pub(crate) use compare::{
    Blame, Difference, Differences, Distance, distance_from_rounding, fits_prediction, unexpected, wrong_values,
};
pub(crate) use failure::Failure;
pub(crate) use kind::{Headline, Unwitnessed, Wait};
pub(crate) use kinds::Oracle;
pub(crate) use message::without_folders;
pub(crate) use pair::{Pair, Which};
pub(crate) use prediction::{Allowance, Prediction, Status};
pub(crate) use rate::{MEASURING_RUNS, Rate};
pub(crate) use reason::Reason;
pub(crate) use sample::{largest_differences, some_changes, wrong_in_sample};
pub(crate) use signature::Signature;
pub(crate) use support::{Party, beyond_limits};
pub(crate) use timeouts::{Pace, Patience, Timeouts};
