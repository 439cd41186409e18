//! What the user wants to know of a case.

use std::time::{Duration, Instant};

use regex::Regex;

use crate::oracle::{Oracle, Signature};
use crate::sides::Purpose;
use crate::worker::Outcome;

/// A failure that shows in one run of four slips through so many 3% of the time.
const RUNS_BEFORE_GIVING_UP: u32 = 12;

#[derive(Clone)]
pub(crate) struct Query {
    /// `None` means whichever applies.
    pub oracle: Option<Oracle>,
    pub pattern: Option<Regex>,
    pub runs: u32,
    /// How many processes the runs may keep busy.
    pub jobs: usize,
    /// From then on, only what a verdict cannot do without is begun.
    pub end: Option<Instant>,
    pub purpose: Purpose,
    pub allows_faults: bool,
    /// Whether a faulty kernel is tried again with its faults cut away.
    pub cuts_faults: bool,
    /// Whether the output that the launch file expects has a say.
    pub uses_expected: bool,
    /// Whether this is one of many kernels, so that each gets less of the interpreter.
    pub is_hurried: bool,
    /// Whether the kernel is not the one that the user runs, so that a sample of it will not do for a GPU.
    pub is_edited: bool,
    /// Whether a difference that no bound decides may be tried again in a stricter variant.
    pub may_make_strict: bool,
}

impl Default for Query {
    /// One run, for any failure.
    fn default() -> Query {
        Query {
            oracle: None,
            pattern: None,
            runs: 1,
            jobs: 1,
            end: None,
            purpose: Purpose::Proof,
            allows_faults: false,
            cuts_faults: false,
            uses_expected: true,
            is_hurried: false,
            is_edited: false,
            may_make_strict: true,
        }
    }
}

impl Query {
    /// The same, before a reduction. An expected output cannot drive one, since an empty kernel differs from it too.
    pub fn for_reduction(&self, runs: Option<u32>) -> Query {
        Query { runs: runs.unwrap_or(RUNS_BEFORE_GIVING_UP), uses_expected: false, cuts_faults: true, ..self.clone() }
    }

    /// Whether something that takes this long would pass the end.
    pub(super) fn lacks_time_for(&self, time: Duration) -> bool {
        self.end.is_some_and(|end| end.saturating_duration_since(Instant::now()) <= time)
    }

    pub fn is_late(&self) -> bool {
        self.lacks_time_for(Duration::ZERO)
    }

    /// The earlier of `latest` and the query's own end.
    pub fn end_by(&self, latest: Instant) -> Instant {
        self.end.map_or(latest, |end| end.min(latest))
    }

    pub(super) fn admits(&self, oracle: Oracle) -> bool {
        self.oracle.is_none_or(|asked| asked.covers(oracle))
    }

    pub(super) fn wants(&self, signature: &Signature, outcome: &Outcome) -> bool {
        self.admits(signature.oracle)
            && self.pattern.as_ref().is_none_or(|pattern| signature.is_described_by(pattern, outcome))
    }
}
