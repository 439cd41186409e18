//! Whether a pool's runs are so often fatal that each had better have a copy of a warm process.

use super::{Fate, Start};

/// A copy makes a small build half again as dear, and a new process costs as much as dozens.
const RUNS_A_DEATH: u32 = 20;
const MIN_DEATHS: u32 = 3;

#[derive(Default)]
pub(super) struct CrashRate {
    runs: u32,
    deaths: u32,
    /// It stays so: going back would cost each worker a new process.
    is_high: bool,
}

impl CrashRate {
    pub fn note(&mut self, start: Start, fate: &Fate) {
        let is_fatal = matches!(fate, Fate::Crashed { .. } | Fate::TimedOut | Fate::Exhausted) && start != Start::Kept;
        self.runs = self.runs.saturating_add(1);
        self.deaths = self.deaths.saturating_add(is_fatal.into());
        let is_common = self.deaths >= MIN_DEATHS && self.deaths > self.runs / RUNS_A_DEATH;
        // What kills a new process is the very failure that is being looked into.
        self.is_high |= is_fatal && (start.is_new() || is_common);
    }

    /// How to serve a run that asks for `start`.
    pub fn start(&self, start: Start) -> Start {
        match start {
            Start::Warm | Start::Built if self.is_high => Start::Copy,
            // It could not be copied, and so is no worker to put in the place of one that can.
            Start::First if self.is_high => Start::Fresh,
            start => start,
        }
    }
}

#[test]
fn a_stray_death_is_no_reason_for_copies() {
    let after = |start, runs, deaths| {
        let mut crash_rate = CrashRate::default();
        (0..runs).for_each(|_| crash_rate.note(start, &Fate::Rejected));
        (0..deaths).for_each(|_| crash_rate.note(start, &Fate::TimedOut));
        crash_rate.start(Start::Built)
    };
    assert_eq!([after(Start::Built, 0, 2), after(Start::Built, 200, 5), after(Start::Kept, 0, 9)], [Start::Built; 3]);
    assert_eq!([after(Start::Built, 20, 3), after(Start::First, 0, 1)], [Start::Copy; 2]);
}
