//! A call fails on one side only.

use crate::case::Case;
use crate::oracle::Party;
use crate::oracle::kind::{FailureKind, Symptom};
use crate::worker::{self, Fate, Outcome, Phase};

pub(super) const KIND: FailureKind = FailureKind {
    name: "error",
    help: "A call fails on one side only",
    symptom: |outcome| Some(Symptom { cause: cause(outcome)?, ..Symptom::default() }),
    title: |headline| format!("`{}`", headline.cause),
    excuse,
    may_be_refusal: true,
    has_telling_cause: true,
    ..FailureKind::PLAIN
};

fn cause(outcome: &Outcome) -> Option<String> {
    match &outcome.fate {
        // This is how PoCL marks an event as failed; it has nothing to do with finding a device.
        Fate::Failed { call, code: -1 } if outcome.phase == Phase::Launch => Some(format!("{call} returned -1")),
        Fate::Failed { call, code } => Some(format!("{call} returned {}", worker::error_name(*code))),
        _ => None,
    }
}

fn excuse(_: &Case, _: Party, outcome: &Outcome) -> Option<String> {
    let is_misuse = matches!(outcome.fate, Fate::Failed { code, .. } if worker::is_misuse(code));
    cause(outcome)
        .filter(|_| is_misuse)
        .map(|cause| format!("{cause}: the launch does not suit the kernel or the device"))
}
