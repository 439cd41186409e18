//! Why a variant was not accepted.

use super::Signature;
use crate::interpreter::FindingKind;

#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub(crate) enum Reason {
    #[error("{message}")]
    NewFlaw { kind: FindingKind, message: String },
    #[error("it has something new that a compiler would warn of")]
    NewWarning,
    #[error("it has no output that could be wrong")]
    NoOutput,
    #[error("it is not known to end, so a GPU may not run it")]
    UnsafeOnGpu,
    #[error("it does not build")]
    DoesNotBuild,
    #[error("the failure does not show")]
    NoFailure,
    #[error("the sides differ only as the specification allows")]
    AllowedDifference,
    #[error("another side is the wrong one")]
    OtherBlame,
    #[error("what cures the original does not cure it")]
    OtherCure,
    #[error("the other side may be right by chance")]
    MayBeChance,
    /// `is_valid` says that the variant has no fault of its own.
    #[error("it meets another failure: {signature}")]
    OtherFailure { signature: Box<Signature>, is_valid: bool },
    #[error("nothing vouches for the kernel")]
    NoWitness,
    #[error("it ran out of time or memory")]
    NoAnswer,
    #[error("the failure shows too seldom")]
    TooRare,
    #[error("the script does not accept it")]
    Script,
    #[error("it fails the final check")]
    FinalCheck,
}

impl Reason {
    /// Whether it is the interpreter's, and no driver has seen the variant.
    pub fn is_objection(&self) -> bool {
        matches!(self, Reason::NewFlaw { .. } | Reason::NewWarning | Reason::NoOutput | Reason::UnsafeOnGpu)
    }
}
