//! How long a run of a variant may take.

use std::time::Duration;

use super::Pursuit;
use crate::oracle::{HANG, Oracle};
use crate::worker::{Limits, Phase};

impl Pursuit<'_> {
    /// The limits that a verdict deserves.
    pub(super) fn full_limits(&self) -> Limits {
        let awaits_build = self.signature.oracle == Oracle::Hang && self.signature.phase == Phase::Build;
        let limits = self.rig.limits();
        Limits { build: if awaits_build { self.rig.timeout.unwrap_or(HANG) } else { limits.build }, ..limits }
    }

    /// A variant gets a few times what the latest hit took. Under `hang` every hit waits the limit out, so that one is tight.
    pub fn limits(&self, patience: u32) -> Limits {
        let (build, launch) = self.state().pace;
        let limit = |time: Duration, phase: Phase| {
            let is_awaited = self.signature.oracle == Oracle::Hang && self.signature.phase == phase;
            let paced = match phase {
                _ if is_awaited => time * 2 + Duration::from_millis(300),
                // A worker that has just started loads its compiler first.
                Phase::Build => time * 4 + Duration::from_secs(8),
                // A crash cuts short the time that a variant without it needs.
                _ if self.signature.oracle == Oracle::Crash => (time + build) * 4 + Duration::from_secs(1),
                _ => time * 4 + Duration::from_secs(2),
            } * patience;
            self.rig.timeout.map_or(paced, |timeout| if is_awaited { timeout.min(paced) } else { timeout })
        };
        Limits { build: limit(build, Phase::Build), launch: limit(launch, Phase::Launch), ..self.rig.limits() }
    }
}
