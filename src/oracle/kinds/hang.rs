//! A side does not finish a kernel that ends.

use crate::oracle::Timeouts;
use crate::oracle::kind::{FailureKind, Symptom, Unwitnessed, Wait, Witnesses};
use crate::worker::{Fate, Limits};

pub(super) const KIND: FailureKind = FailureKind {
    name: "hang",
    help: "A side does not finish a kernel that ends",
    symptom: |outcome| (outcome.fate == Fate::TimedOut).then(Symptom::default),
    title: |headline| format!("Hang in the {} phase", headline.phase),
    witness: Some(is_witnessed),
    unwitnessed: Unwitnessed::Endless,
    limits,
    is_waited_out: true,
    may_freeze: true,
    // A kernel that hangs in some runs only is merely slow.
    must_stay_steady: true,
    ..FailureKind::PLAIN
};

fn is_witnessed(&Witnesses { other, prediction, limits, is_in_compiler }: &Witnesses) -> bool {
    other.is_some() || (!is_in_compiler && Timeouts::is_witness(prediction, limits))
}

fn limits(&Wait { timeouts, patience, pace, prediction, is_in_compiler, .. }: &Wait) -> Limits {
    let usual = timeouts.paced(pace, patience);
    match is_in_compiler {
        true => Limits { build: timeouts.awaited_build(pace, patience), ..usual },
        false => Limits { launch: timeouts.awaited_launch(pace, prediction, patience), ..usual },
    }
}
