//! All that the user can ask of a reduction, but for its files.

use std::time::Duration;

use crate::check::Query;
use crate::input::LaunchRequest;
use crate::output::Existing;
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

pub(crate) fn default_jobs() -> usize {
    crate::os::cores().min(MAX_DEFAULT_JOBS)
}
