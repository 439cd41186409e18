//! All that the user can ask of a reduction, but for its files.

use std::time::{Duration, Instant};

use crate::check::Query;
use crate::input::LaunchRequest;
use crate::output::Existing;
use crate::runtime::CallSettings;
use crate::sides::SideSettings;

/// Past this many, the variants in flight mostly go stale with each success.
const MAX_DEFAULT_JOBS: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub sides: SideSettings,
    pub launch: LaunchRequest,
    pub query: Query,
    pub time_limit: Option<Duration>,
    pub existing: Existing,
    pub anonymize: bool,
    pub seeks_cause: bool,
}

impl Settings {
    /// The time limit counts from `started`.
    pub fn for_calls(&self, started: Instant) -> CallSettings<'_> {
        let end = self.time_limit.and_then(|limit| started.checked_add(limit));
        CallSettings { sides: &self.sides, end, anonymize: self.anonymize, may_publish_binaries: false }
    }
}

pub(crate) fn default_jobs() -> usize {
    crate::os::cores().min(MAX_DEFAULT_JOBS)
}
