//! How the interpreter's CPU time for a whole run is shared among its launches.

use std::time::Duration;

pub(crate) struct Budget {
    total: Duration,
    left: Duration,
}

impl Budget {
    pub fn new(total: Duration) -> Budget {
        Budget { total, left: total }
    }

    /// For a kernel's launch with this number, from 1. Every launch gets a share until half is spent. After that only
    /// ever rarer ones do, so that late kernels and last launches find some left.
    pub fn for_launch(&self, number: u64) -> Option<Duration> {
        (number == 1 || self.left > self.total / 2 || (number.is_power_of_two() && !self.left.is_zero()))
            .then(|| self.share())
    }

    /// For all cores at once. It shrinks with what is left. A sample holds the corners of a launch, however short it is.
    pub fn share(&self) -> Duration {
        self.left / 16 / crate::os::cores() as u32
    }

    pub fn left(&self) -> Duration {
        self.left
    }

    /// How many launches after this one will get no share.
    pub fn launches_without(&self, number: u64) -> u64 {
        if self.left > self.total / 2 { 0 } else { (number + 1).next_power_of_two() - number - 1 }
    }

    pub fn charge(&mut self, time: Duration) {
        self.left = self.left.saturating_sub(time);
    }
}

#[test]
fn a_first_launch_is_sampled_however_much_is_spent() {
    let mut budget = Budget::new(Duration::from_secs(16));
    let mut sampled_after = |seconds| {
        budget.charge(Duration::from_secs(seconds));
        [1, 3, 4].map(|number| budget.for_launch(number).is_some())
    };
    assert_eq!([0, 9, 9].map(&mut sampled_after), [[true; 3], [true, false, true], [true, false, false]]);
}
