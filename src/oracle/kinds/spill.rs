//! A toy, for the test that a kind of failure is one file and one list: a compiler warns that it has spilled registers.

use crate::oracle::kind::{FailureKind, Symptom};

pub(super) const KIND: FailureKind = FailureKind {
    name: "spill",
    help: "A side's compiler spills registers",
    symptom: |outcome| outcome.build_log.contains("spilled").then(Symptom::default),
    title: |_| "Registers are spilled".into(),
    ..FailureKind::PLAIN
};
