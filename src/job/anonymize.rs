//! `--anonymize`: all that is the author's is replaced, but for what the failure is shown to need.

use std::collections::BTreeSet;

use super::reduce::Test;
use crate::engine::{Confirmed, Decision, Judge};
use crate::passes::{self, Anonymous, Private};
use crate::problem::Problem;

/// What is kept because of a miss by chance would be published for nothing.
const TRIES: usize = 3;

pub(super) struct Anonymized<Baseline> {
    pub confirmed: Confirmed<Baseline>,
    /// The author's names and texts that stay.
    pub kept: Vec<String>,
}

/// `None` if the case does not fail even as it is.
pub(super) fn anonymize<T: Test>(
    test: &T,
    start: &Confirmed<T::Baseline>,
) -> Result<Option<Anonymized<T::Baseline>>, Problem> {
    let all: Vec<Private> = passes::anonymous(&start.case, &BTreeSet::new()).replaced.into_iter().collect();
    let attempt =
        |kept: &BTreeSet<Private>| confirm_renamed(test, &start.baseline, passes::anonymous(&start.case, kept));
    let kinds = all.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)).collect();
    let (kept, found) = fewest(&all, kinds, attempt)?;
    let Some(confirmed) = found.map_or_else(|| attempt(&kept), |found| Ok(Some(found)))? else { return Ok(None) };
    Ok(Some(Anonymized { confirmed, kept: kept.iter().filter_map(Private::spelling).map(Into::into).collect() }))
}

/// A failure's message may hold the names that were replaced.
pub(super) fn confirm_renamed<T: Test>(
    test: &T,
    baseline: &T::Baseline,
    hidden: Anonymous,
) -> Result<Option<Confirmed<T::Baseline>>, Problem> {
    for baseline in [baseline.clone()].into_iter().chain(T::renamed(baseline, &hidden.names)) {
        if let Some(baseline) = persistently(test, &baseline, &hidden.case)? {
            return Ok(Some(Confirmed { case: hidden.case, baseline }));
        }
    }
    Ok(None)
}

pub(super) fn persistently<J: Judge>(
    judge: &J,
    baseline: &J::Baseline,
    case: &crate::case::Case,
) -> Result<Option<J::Baseline>, Problem> {
    for _ in 0..TRIES {
        match judge.confirm(baseline, case)? {
            Decision::Inconclusive(_) => {}
            decision => return Ok(decision.accepted()),
        }
    }
    Ok(None)
}

/// The items that `attempt` cannot do without, and what it gave with only those. It tries to leave out all, then each
/// of `groups`, and then their halves.
pub(super) fn fewest<'a, T: Clone + Ord, R>(
    all: &'a [T],
    groups: Vec<&'a [T]>,
    attempt: impl Fn(&BTreeSet<T>) -> Result<Option<R>, Problem>,
) -> Result<(BTreeSet<T>, Option<R>), Problem> {
    let (mut kept, mut found) = (BTreeSet::from_iter(all.iter().cloned()), None);
    let (mut pending, mut groups) = (vec![all], Some(groups).filter(|groups| groups.len() > 1));
    while let Some(part) = pending.pop().filter(|part| !part.is_empty()) {
        let fewer = &kept - &part.iter().cloned().collect();
        match (attempt(&fewer)?, groups.take()) {
            (Some(result), _) => (kept, found) = (fewer, Some(result)),
            (None, Some(groups)) => pending.extend(groups),
            (None, None) if part.len() > 1 => pending.extend(part.chunks(part.len().div_ceil(2))),
            (None, None) => {}
        }
    }
    Ok((kept, found))
}

#[test]
fn only_what_is_needed_is_kept() {
    let (all, tries) = (Vec::from_iter(0..1000), std::cell::Cell::new(0));
    let attempt = |kept: &BTreeSet<i32>| {
        tries.set(tries.get() + 1);
        Ok((kept.contains(&7) && kept.contains(&900)).then_some(kept.len()))
    };
    assert_eq!(fewest(&all, Vec::new(), attempt).unwrap(), ([7, 900].into(), Some(2)));
    assert!(tries.get() < 42);
}
