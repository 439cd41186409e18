//! `--anonymize`: all that is the author's is replaced, but for what the failure is shown to need.

use std::collections::BTreeSet;

use super::persistence::persistently;
use super::tester::Tester;
use crate::engine::{Confirmed, fewest};
use crate::passes::{self, Anonymous, Private};
use crate::problem::Problem;

pub(super) struct Anonymized<Baseline> {
    pub confirmed: Confirmed<Baseline>,
    /// The author's names and texts that stay.
    pub kept: Vec<String>,
}

/// `None` if the case does not fail even as it is.
pub(super) fn anonymize<T: Tester>(
    tester: &T,
    start: &Confirmed<T::Baseline>,
) -> Result<Option<Anonymized<T::Baseline>>, Problem> {
    let all: Vec<Private> = passes::anonymous(&start.case, &BTreeSet::new()).replaced.into_iter().collect();
    let attempt =
        |kept: &BTreeSet<Private>| confirm_renamed(tester, &start.baseline, passes::anonymous(&start.case, kept));
    let kinds = all.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)).collect();
    let (kept, found) = fewest(&all, kinds, attempt)?;
    let Some(confirmed) = found.map_or_else(|| attempt(&kept), |found| Ok(Some(found)))? else { return Ok(None) };
    Ok(Some(Anonymized { confirmed, kept: kept.iter().filter_map(Private::spelling).map(Into::into).collect() }))
}

/// A failure's message may hold the names that were replaced.
pub(super) fn confirm_renamed<T: Tester>(
    tester: &T,
    baseline: &T::Baseline,
    hidden: Anonymous,
) -> Result<Option<Confirmed<T::Baseline>>, Problem> {
    for baseline in [baseline.clone()].into_iter().chain(T::renamed(baseline, &hidden.names)) {
        if let Some(baseline) = persistently(tester, &baseline, &hidden.case)? {
            return Ok(Some(Confirmed { case: hidden.case, baseline }));
        }
    }
    Ok(None)
}
