//! The answer for one case.

use super::Strictness;
use crate::case::Case;
use crate::interpreter::Mark;
use crate::oracle::{Differences, Failure, Prediction, Signature};
use crate::sides::Sides;

#[derive(Clone)]
pub(crate) enum Verdict {
    Failure(Box<Failure>),
    /// The failure shows once the freedoms that hid it are taken away, which gives these sides and this case.
    StrictFailure(Strictness, Box<(Sides, Case, Failure)>),
    /// With a failure that was seen, but not asked about.
    NoFailure {
        runs: u32,
        other: Option<Signature>,
        /// If the interpreter could not check it in full.
        gap: Option<Prediction>,
    },
    /// Both sides agree with each other, but not with the launch file.
    Unexpected(Differences, Prediction),
    /// With what sets the sides apart, if they were run: a failure, or nothing.
    KernelFault {
        prediction: Prediction,
        seen: Option<Option<Signature>>,
    },
    /// With the freedom that allows it, and the prediction if that has a gap.
    Allowed(Differences, Mark, Option<Prediction>),
    /// The sides differ far more than rounding explains, but no bound rules that out.
    BeyondRounding(Differences),
    /// It was not seen to end, in the interpreter or on a side.
    Endless(Prediction),
    /// Two vendors agree with each other, against the interpreter.
    Outvoted(Differences),
    Unsure(String),
}
