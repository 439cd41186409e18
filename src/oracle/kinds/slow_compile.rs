//! A side takes ten times as long to compile as the other.

use crate::oracle::Timeouts;
use crate::oracle::kind::{FailureKind, Symptom, Wait, Witnesses};
use crate::worker::{Fate, Limits, Outcome};

pub(super) const KIND: FailureKind = FailureKind {
    name: "slow-compile",
    help: "A side takes ten times as long to compile as the other",
    symptom,
    title: |_| "Very slow compile".into(),
    // From outside, it looks like one.
    also_under: Some("hang"),
    witness: Some(is_witnessed),
    limits,
    is_relative: true,
    is_waited_out: true,
    longest_search: Some(Timeouts::SLOW_COMPILE_SEARCH),
    must_stay_steady: true,
    // The phase in which the time runs out depends on the machine.
    has_lasting_signature: false,
    remark,
    ..FailureKind::PLAIN
};

fn symptom(outcome: &Outcome) -> Option<Symptom> {
    // A compiler that sleeps for all but a twentieth of the time is stuck, not slow.
    let is_working = outcome.is_compiling && outcome.compile_cpu * 20 > outcome.build_time;
    (outcome.fate == Fate::TimedOut && is_working).then(Symptom::default)
}

fn is_witnessed(witnesses: &Witnesses) -> bool {
    witnesses.other.is_some_and(|other| Timeouts::slow_compile(other) <= witnesses.limits.build)
}

fn limits(wait: &Wait) -> Limits {
    let usual = wait.timeouts.paced(wait.pace, wait.patience);
    Limits { build: wait.other.map_or(usual.build, |other| Timeouts::awaited_compile(other, wait.patience)), ..usual }
}

fn remark(own: &Outcome, other: &Outcome) -> Option<String> {
    Some(format!(
        "It was still compiling after {:.1} seconds of CPU time; the other side compiles it in {:.2}.",
        own.compile_cpu.as_secs_f64(),
        other.compile_cpu.as_secs_f64()
    ))
}
