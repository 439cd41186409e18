//! Takes out of a case what a search would, where the search has not begun or was cut short.
//!
//! Each of these takes only a few runs. So even under the shortest time limit, a result has no option, no data and no
//! unreachable code that the failure can do without.

use std::collections::BTreeSet;

use super::persistence::persistently;
use super::tester::Tester;
use crate::case::{Case, Patch};
use crate::engine::{Confirmed, fewest};
use crate::launch::{Data, Element, Launch, Value, random_data};
use crate::passes;
use crate::problem::Problem;

type Fill = fn(Element, usize) -> Data;

const ZEROS: Fill = |element, count| Data::filled(element, count, Value::Integer(0));
const RANDOM: Fill = |element, count| random_data(element, count, 0);
/// Data that is nobody's, the plainest first.
pub(super) const STAND_INS: [Fill; 7] = [
    ZEROS,
    |element, count| Data::filled(element, count, Value::Integer(1)),
    Data::iota,
    RANDOM,
    |element, count| Data::filled(element, count, Value::Integer(-1)),
    |element, count| random_data(element, count, 1),
    |element, count| random_data(element, count, 2),
];

fn confirmed<T: Tester>(
    tester: &T,
    baseline: &T::Baseline,
    case: Case,
) -> Result<Option<Confirmed<T::Baseline>>, Problem> {
    Ok(persistently(tester, baseline, &case)?.map(|baseline| Confirmed { case, baseline }))
}

/// Those that OpenCL spells are left to the search: they say nothing of the user.
pub(super) fn options<T: Tester>(tester: &T, start: Confirmed<T::Baseline>) -> Result<Confirmed<T::Baseline>, Problem> {
    let launch = &start.case.launch;
    let own: Vec<String> =
        launch.options.each().filter(|option| !option.is_standard()).map(|option| option.to_string()).collect();
    let attempt = |kept: &BTreeSet<String>| {
        let options = launch.options.retaining(|option| option.is_standard() || kept.contains(&option.to_string()));
        confirmed(tester, &start.baseline, start.case.with_launch(Launch { options, ..launch.clone() }))
    };
    Ok(fewest(&own, Vec::new(), attempt)?.1.unwrap_or(start))
}

pub(super) fn code_and_data<T: Tester>(
    tester: &T,
    start: Confirmed<T::Baseline>,
) -> Result<Confirmed<T::Baseline>, Problem> {
    let mut best = start;
    let unreachable = passes::UNREACHABLE.edits(&best.case, &Default::default());
    if !unreachable.is_empty() {
        best = confirmed(tester, &best.baseline, Patch::of(&unreachable).apply(&best.case))?.unwrap_or(best);
    }
    let memories = best.case.launch.memories();
    let args: Vec<usize> = memories.filter(|(_, memory)| !memory.data.is_plain()).map(|(index, _)| index).collect();
    if args.len() > 1
        && let Some(plain) = with_other_data(tester, &best, &args, &[ZEROS])?
    {
        return Ok(plain);
    }
    for index in args {
        best = with_other_data(tester, &best, &[index], &[ZEROS, RANDOM])?.unwrap_or(best);
    }
    Ok(best)
}

/// With the first of `fills` in these arguments that keeps the failure.
pub(super) fn with_other_data<T: Tester>(
    tester: &T,
    Confirmed { case, baseline }: &Confirmed<T::Baseline>,
    args: &[usize],
    fills: &[Fill],
) -> Result<Option<Confirmed<T::Baseline>>, Problem> {
    for fill in fills {
        let filled = |&index: &usize| {
            let data = case.launch.args()[index].data()?;
            Some((index, fill(data.element.clone(), data.count())))
        };
        if let Some(found) = confirmed(tester, baseline, with_data(case, args.iter().filter_map(filled)))? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// These arguments lose their expected output.
pub(super) fn with_data(case: &Case, changes: impl IntoIterator<Item = (usize, Data)>) -> Case {
    let mut case = case.clone();
    if let Some(call) = &mut case.launch.call {
        changes.into_iter().for_each(|(index, data)| call.args[index] = call.args[index].with_data(data));
    }
    case
}
