//! Telling a child that hangs from one that a busy machine keeps waiting.

use std::time::{Duration, Instant};

use super::Fate;
use crate::os::Activity;

/// A starved child is given this many times its limit.
const PATIENCE: u32 = 10;
/// The share of its limit that a child must have had to itself. Even an idle machine takes some.
const FAIR_SHARE: f64 = 0.8;

/// The time that went on one thing, such as compiling.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spent {
    pub clock: Duration,
    pub cpu: Duration,
    /// While it did not want a processor: in a deadlock, or waiting for a GPU.
    asleep: Duration,
}

impl Spent {
    /// `None` while the child may go on.
    pub fn overrun(&self, limit: Duration) -> Option<Fate> {
        match self.clock > limit {
            true if (self.cpu + self.asleep).div_duration_f64(limit) >= FAIR_SHARE => Some(Fate::TimedOut),
            true if self.clock > limit.saturating_mul(PATIENCE) => Some(Fate::Starved),
            _ => None,
        }
    }
}

/// Hands out the time since its last reading.
pub(super) struct Meter {
    read_at: Instant,
    /// All that the child had used by then.
    cpu: Duration,
}

impl Meter {
    pub fn new() -> Meter {
        Meter { read_at: Instant::now(), cpu: Duration::ZERO }
    }

    pub fn charge(&mut self, spent: &mut Spent, Activity { cpu, is_asleep }: Activity) {
        let clock = std::mem::replace(&mut self.read_at, Instant::now()).elapsed();
        spent.clock += clock;
        spent.cpu += cpu.saturating_sub(self.cpu);
        // If this process was kept waiting too, one look says little about all that time.
        spent.asleep += if is_asleep { clock.min(super::protocol::TICK * 4) } else { Duration::ZERO };
        self.cpu = self.cpu.max(cpu);
    }

    /// Charges nobody for the clock's time since the last reading.
    pub fn resume(&mut self) {
        self.read_at = Instant::now();
    }
}

#[test]
fn only_time_that_the_child_had_to_itself_makes_a_hang() {
    let fate = |seconds: [u64; 3]| {
        let [clock, cpu, asleep] = seconds.map(Duration::from_secs);
        Spent { clock, cpu, asleep }.overrun(Duration::from_secs(10))
    };
    assert_eq!([[11, 10, 0], [11, 1, 9], [60, 9, 0]].map(fate), [const { Some(Fate::TimedOut) }; 3]);
    assert_eq!([[9, 36, 0], [11, 2, 1], [99, 7, 0]].map(fate), [const { None }; 3]);
    assert_eq!(fate([101, 7, 0]), Some(Fate::Starved));
}
