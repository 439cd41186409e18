//! What the guard finds: faults, doubts that it cannot settle, and gaps in what it could check.

use std::mem::discriminant;
use std::time::Duration;

use serde::Serialize;

use crate::case::Case;
use crate::instrument::Check;
use crate::launch::Memory;
use crate::oracle::explain::prints;
use crate::oracle::{Differences, Oracle, Signature, Which};
use crate::source::LineMap;
use crate::worker::Outputs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FaultKind {
    /// Seen in the source, whatever the launch.
    Warning,
    Bounds,
    Index,
    Alignment,
    Race,
    Uninitialised,
    Divergence,
    Overflow,
    DivisionByZero,
    Range,
    UnrelatedPointers,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub what: String,
    pub line: Option<usize>,
    /// The work-item's global id.
    pub item: Option<[u32; 3]>,
}

impl From<(Check, usize, [u32; 3])> for Fault {
    fn from((check, line, item): (Check, usize, [u32; 3])) -> Fault {
        let (kind, what) = match check {
            Check::Overflow => (FaultKind::Overflow, "signed integer overflow"),
            Check::DivisionByZero => (FaultKind::DivisionByZero, "integer division by zero"),
            Check::FloatRange => (FaultKind::Range, "conversion of a float to an integer type, out of range"),
            Check::Index => (FaultKind::Index, "array or vector index out of bounds"),
            Check::ClampRange => (FaultKind::Range, "clamp with its minimum above its maximum"),
            Check::Beyond24Bits => {
                (FaultKind::Range, "mul24 or mad24 with an operand out of range: it needs more than 24 bits")
            }
            Check::UnrelatedPointers => {
                (FaultKind::UnrelatedPointers, "ordering or subtracting pointers to different objects")
            }
        };
        Fault { kind, what: what.into(), line: Some(line), item: Some(item) }
    }
}

impl Fault {
    /// Whether other sizes or data might avoid it.
    pub fn may_come_from_launch(&self) -> bool {
        match self.kind {
            FaultKind::Warning | FaultKind::UnrelatedPointers => false,
            FaultKind::Uninitialised => !self.what.contains("private"),
            _ => true,
        }
    }

    pub fn is_stray_access(&self) -> bool {
        matches!(self.kind, FaultKind::Bounds | FaultKind::Index)
    }

    pub fn describe(&self, map: &LineMap) -> String {
        let item = self.item.map(|[x, y, z]| format!(", in work-item ({x}, {y}, {z})")).unwrap_or_default();
        format!("{}{}{item}", self.line.map(|line| map.place(line) + ": ").unwrap_or_default(), self.what)
    }
}

/// Code that is often undefined, in a way that no check here can see.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Doubt {
    pub what: &'static str,
    pub line: usize,
}

impl Doubt {
    pub fn describe(&self, map: &LineMap) -> String {
        format!("{}: {}", map.place(self.line), self.what)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Gap {
    NoOclgrind,
    OclgrindRejects(String),
    OclgrindFails(String),
    /// On the device that stands in for Oclgrind.
    DoesNotBuild(String),
    Unfinished,
    Sampled,
    NotInstrumented,
    Unexpanded,
    UnsetUnseen,
    UncheckedOperation(usize),
}

impl Gap {
    pub(super) fn rules_out_oclgrind(&self) -> bool {
        matches!(self, Gap::NoOclgrind | Gap::OclgrindRejects(_) | Gap::OclgrindFails(_))
    }

    pub fn describe(&self, map: &LineMap) -> String {
        let unseen = "so memory accesses, races and uninitialised values were not checked";
        match self {
            Gap::NoOclgrind => format!("Oclgrind was not found, {unseen}; {}", crate::worker::OCLGRIND_ADVICE),
            Gap::OclgrindRejects(why) => format!("Oclgrind does not build the kernel ({why}), {unseen}"),
            Gap::OclgrindFails(why) => format!("Oclgrind cannot run the kernel ({why}), {unseen}"),
            Gap::DoesNotBuild(why) => format!("the kernel does not build with checks added ({why})"),
            Gap::Unfinished => {
                "the checked run did not finish: the kernel may never end, or the launch is too large to simulate"
                    .into()
            }
            Gap::Sampled => "the launch is large, so only its first and last work-groups were checked".into(),
            Gap::NotInstrumented => {
                "checks for overflow, division and conversions could not be added to this source".into()
            }
            Gap::Unexpanded => {
                "macros and included files were not expanded, so the code in them was checked only in part".into()
            }
            Gap::UnsetUnseen => "the kernel uses images, and could not be checked for uninitialised values".into(),
            Gap::UncheckedOperation(line) => {
                format!("{}: an operation here could not be checked for overflow", map.place(*line))
            }
        }
    }
}

/// The guard's own run of a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub steps: u32,
    pub time: Duration,
    /// `None` if only some groups ran.
    pub outputs: Option<Outputs>,
    /// Whether it ran on neither side's driver.
    pub is_independent: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Inspection {
    pub faults: Vec<Fault>,
    pub doubts: Vec<Doubt>,
    pub gaps: Vec<Gap>,
    /// Warnings about paths that did not run. They are no fault, but a reproducer reads better without them.
    pub blemishes: usize,
    /// `None` if the kernel did not run to its end.
    pub run: Option<Run>,
    pub checks_memory: bool,
    pub is_off: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Clean,
    Partial,
    Faulty,
    Off,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["clean", "partial", "faulty", "off"][*self as usize])
    }
}

impl Inspection {
    /// Doubts cannot excuse a failure that comes before the kernel runs.
    pub fn status(&self, signature: &Signature) -> Status {
        match () {
            () if self.is_off => Status::Off,
            () if !self.faults.is_empty() => Status::Faulty,
            () if !self.gaps.is_empty() || (!self.doubts.is_empty() && !signature.is_in_compiler()) => Status::Partial,
            () => Status::Clean,
        }
    }

    /// What stands between it and `clean`, in words. Gaps of one kind are told once.
    pub fn reservations(&self, map: &LineMap) -> Vec<String> {
        let gaps = self.gaps.chunk_by(|a, b| discriminant(a) == discriminant(b)).map(|alike| alike[0].describe(map));
        let mut doubts: Vec<&Doubt> = self.doubts.iter().collect();
        doubts.sort_by_key(|doubt| doubt.what);
        doubts.dedup_by_key(|doubt| doubt.what);
        gaps.chain(doubts.into_iter().map(|doubt| doubt.describe(map))).collect()
    }

    /// A third opinion on the values.
    pub fn outputs(&self) -> Option<&Outputs> {
        self.run.as_ref().filter(|run| run.is_independent)?.outputs.as_ref()
    }

    /// Whether `case`, which this is the inspection of, prints or changes a buffer. `None` if that is not known.
    pub fn has_output(&self, case: &Case) -> Option<bool> {
        let outputs = self.outputs()?;
        let is_changed = |(arg, memory): (usize, &Memory)| outputs.memories[arg].as_ref() != Some(&memory.data.bytes);
        Some(prints(case) || case.launch.memories().any(is_changed))
    }

    /// The side that has the third opinion's value wherever the two differ.
    pub fn agrees_with(&self, differences: &Differences) -> Option<Which> {
        let outputs = self.outputs().filter(|_| !differences.sample.is_empty())?;
        Which::BOTH.into_iter().find(|&which| {
            differences.sample.iter().all(|difference| {
                let third = outputs.memories.get(difference.arg).and_then(Option::as_ref);
                third.is_some_and(|bytes| difference.component.read(bytes) == difference.values[which as usize])
            })
        })
    }

    /// Whether a variant has no more flaws of any kind than the case that it came from.
    pub(in crate::oracle) fn is_no_worse_than(&self, earlier: &Inspection, signature: &Signature) -> bool {
        fn is_within<T, K: PartialEq>(now: &[T], then: &[T], kind: impl Fn(&T) -> K) -> bool {
            let count = |list: &[T], like: &T| list.iter().filter(|other| kind(other) == kind(like)).count();
            now.iter().all(|flaw| count(now, flaw) <= count(then, flaw))
        }
        let gaps = |inspection: &Inspection| -> Vec<Gap> {
            // Each variant is sampled where the original was not; the result is checked in full again.
            inspection.gaps.iter().filter(|gap| **gap != Gap::Sampled).cloned().collect()
        };
        // A compiler must not crash even on a faulty kernel, and one that never ran to its end has no known faults to keep to.
        let is_excused = signature.oracle == Oracle::Crash
            && signature.is_in_compiler()
            && earlier.run.is_none()
            && self.run.is_some();
        let is_as_sound =
            is_within(&self.faults, &earlier.faults, |fault| fault.kind) && self.blemishes <= earlier.blemishes;
        (is_excused || is_as_sound)
            && is_within(&self.doubts, &earlier.doubts, |doubt| doubt.what)
            && is_within(&gaps(self), &gaps(earlier), discriminant)
    }
}
