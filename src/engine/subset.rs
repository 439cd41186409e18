//! Finds the least that a failure needs of some parts.

use std::collections::BTreeSet;

use crate::problem::Problem;

/// The items that `attempt` cannot do without, and what it gave with only those. It tries to leave out all, then each
/// of `groups`, and then their halves.
pub(crate) fn fewest<'a, T: Clone + Ord, R>(
    all: &'a [T],
    groups: Vec<&'a [T]>,
    attempt: impl Fn(&BTreeSet<T>) -> Result<Option<R>, Problem>,
) -> Result<(BTreeSet<T>, Option<R>), Problem> {
    let mut kept = BTreeSet::from_iter(all.iter().cloned());
    let mut found = None;
    let mut pending = vec![all];
    let mut groups = Some(groups).filter(|groups| groups.len() > 1);
    while let Some(part) = pending.pop().filter(|part| !part.is_empty()) {
        let fewer = &kept - &part.iter().cloned().collect();
        match (attempt(&fewer)?, groups.take()) {
            (Some(result), _) => {
                kept = fewer;
                found = Some(result);
            }
            (None, Some(groups)) => pending.extend(groups),
            (None, None) if part.len() > 1 => pending.extend(part.chunks(part.len().div_ceil(2))),
            (None, None) => {}
        }
    }
    Ok((kept, found))
}

#[test]
fn only_what_is_needed_is_kept() {
    let all = Vec::from_iter(0..1000);
    let tries = std::cell::Cell::new(0);
    let attempt = |kept: &BTreeSet<i32>| {
        tries.set(tries.get() + 1);
        Ok((kept.contains(&7) && kept.contains(&900)).then_some(kept.len()))
    };
    assert_eq!(fewest(&all, Vec::new(), attempt).unwrap(), ([7, 900].into(), Some(2)));
    assert!(tries.get() < 42);
}
