//! Failures that show only in some runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::plural::counted;

/// In JSON it is `[hits, runs]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u32; 2]", into = "[u32; 2]")]
pub(crate) struct Rate {
    pub hits: u32,
    pub runs: u32,
}

impl From<[u32; 2]> for Rate {
    fn from([hits, runs]: [u32; 2]) -> Rate {
        Rate { hits, runs }
    }
}

impl From<Rate> for [u32; 2] {
    fn from(rate: Rate) -> [u32; 2] {
        [rate.hits, rate.runs]
    }
}

impl std::ops::Add for Rate {
    type Output = Rate;

    fn add(self, more: Rate) -> Rate {
        Rate { hits: self.hits + more.hits, runs: self.runs + more.runs }
    }
}

/// Enough to tell one run in four from one in forty.
pub(crate) const MEASURING_RUNS: u32 = 20;
/// For one hit. A failure that is rarer than this cannot be reduced in any useful time.
const MAX_TRIES: f64 = 60.0;

impl Rate {
    pub const ALWAYS: Rate = Rate { hits: 1, runs: 1 };

    pub fn count(&mut self, is_hit: bool) {
        *self = *self + Rate { hits: is_hit.into(), runs: 1 };
    }

    pub fn is_flaky(self) -> bool {
        self.hits < self.runs
    }

    /// The lower end of Wilson's interval, one standard error wide.
    fn lower_bound(self) -> f64 {
        let hits = f64::from(self.hits);
        let runs = f64::from(self.runs.max(1));
        (hits + 0.5 - (hits * (runs - hits) / runs + 0.25).sqrt()) / (runs + 1.0)
    }

    /// Whether `run` hits about as often as this rate says. It gives up early on a case that never hits, since most
    /// never do; and it is always held to the first rate, so that the rate cannot sink step by step.
    pub fn is_kept_by<E>(self, hits_wanted: u32, mut run: impl FnMut() -> Result<bool, E>) -> Result<bool, E> {
        if !self.is_flaky() {
            return run();
        }
        let tries_a_hit = (1.5 / self.lower_bound()).min(MAX_TRIES);
        let mut seen = Rate::default();
        // Where a miss costs much work, it waits twice as long for the first hit.
        let head_start = if hits_wanted > 2 { 2 } else { 1 };
        while seen.hits < hits_wanted && f64::from(seen.runs) < tries_a_hit * f64::from(seen.hits + head_start) {
            seen.count(run()?);
        }
        Ok(seen.hits == hits_wanted)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {}", self.hits, counted(self.runs as usize, "fresh run"))
    }
}

#[test]
fn keeps_the_rate_and_refuses_a_much_lower_one() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let mut accepted = |chance: f64| {
        (0..1000)
            .filter(|_| {
                Rate { hits: 5, runs: 20 }.is_kept_by(3, || Ok::<_, ()>(random.random_bool(chance))) == Ok(true)
            })
            .count()
    };
    assert!(accepted(0.25) > 950);
    assert!(accepted(0.02) < 100);
    assert_eq!(accepted(0.0), 0);
}
