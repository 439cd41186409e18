//! Failures that show only in some runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::plural::counted;

/// Hits, then runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rate(pub u32, pub u32);

/// Enough to tell one run in four from one in forty.
pub(super) const MEASURING_RUNS: u32 = 20;
const MOST_TRIES: f64 = 60.0;

impl Rate {
    pub fn count(&mut self, is_hit: bool) {
        *self = Rate(self.0 + u32::from(is_hit), self.1 + 1);
    }

    pub fn is_flaky(self) -> bool {
        self.0 < self.1
    }

    /// The lower end of Wilson's interval, one standard error wide.
    fn lower_bound(self) -> f64 {
        let (hits, runs) = (f64::from(self.0), f64::from(self.1.max(1)));
        (hits + 0.5 - (hits * (runs - hits) / runs + 0.25).sqrt()) / (runs + 1.0)
    }

    /// Whether `run` hits about as often as this rate says. It gives up early on a case that never hits, since most
    /// never do; and it is always held to the first rate, so that the rate cannot sink step by step.
    pub(super) fn is_kept_by<E>(self, hits_wanted: u32, mut run: impl FnMut() -> Result<bool, E>) -> Result<bool, E> {
        if !self.is_flaky() {
            return run();
        }
        let (tries_a_hit, mut seen) = ((1.5 / self.lower_bound()).min(MOST_TRIES), Rate::default());
        // Where a miss costs much work, it waits twice as long for the first hit.
        let head_start = if hits_wanted > 2 { 2 } else { 1 };
        while seen.0 < hits_wanted && f64::from(seen.1) < tries_a_hit * f64::from(seen.0 + head_start) {
            seen.count(run()?);
        }
        Ok(seen.0 == hits_wanted)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {}", self.0, counted(self.1 as usize, "fresh run"))
    }
}

#[test]
fn keeps_the_rate_and_refuses_a_much_lower_one() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let mut accepted = |chance: f64| {
        (0..1000).filter(|_| Rate(5, 20).is_kept_by(3, || Ok::<_, ()>(random.random_bool(chance))) == Ok(true)).count()
    };
    assert!(accepted(0.25) > 950);
    assert!(accepted(0.02) < 100);
    assert_eq!(accepted(0.0), 0);
}
