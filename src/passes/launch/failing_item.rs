//! Launches only the work-item that goes wrong, or only its group. Its ids then have one value, which others write in.
//!
//! `global = [2048]`, `local = [64]`, wrong in item 777 → `global = [1]`, `local = [1]`, `offset = [777]`

use crate::case::{Change, Edit};
use crate::launch::{Range, infer};
use crate::passes::Subject;

/// A group this small is plainer as it is than with an offset.
const FEW_ITEMS: usize = 16;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let range = subject
        .launch
        .call
        .as_ref()
        .map(|call| &call.range)
        .filter(|range| range.items() > FEW_ITEMS || (range.items() > 1 && range.local == Some(vec![1])));
    let Some((range, item)) = range.zip(subject.seen.value_trace.as_ref().map(|value_trace| value_trace.item)) else {
        return Vec::new();
    };
    let start = |axis: usize| range.offset.as_ref().map_or(0, |offset| offset[axis]);
    let around = |group: Vec<usize>| {
        let offset = group
            .iter()
            .enumerate()
            .map(|(axis, size)| item[axis] - item[axis].saturating_sub(start(axis)) % size)
            .collect();
        Range { global: group.clone(), local: Some(group), offset: Some(offset) }
    };
    let alone = subject.kernel.and_then(infer::required_group).is_none().then(|| vec![1; range.global.len()]);
    alone
        .into_iter()
        .chain(range.local.clone())
        .map(|group| Edit::new().change(Change::SetRange(around(group))))
        .collect()
}

#[test]
fn keeps_the_item_s_ids() {
    use crate::passes::testing::*;
    let before = case("kernel void k() {}", "kernel = 'k'\nglobal = [2048]\nlocal = [64]\noffset = [1]");
    let seen = crate::case::Observations {
        value_trace: Some(crate::case::ValueTrace { item: [777, 0, 0], ..Default::default() }),
        ..Default::default()
    };
    let ranges = results(propose, &before, &seen).into_iter().map(|case| case.launch.call.unwrap().range);
    assert_eq!(
        ranges.map(|range| (range.global[0], range.offset.unwrap()[0])).collect::<Vec<_>>(),
        [(1, 777), (64, 769)]
    );
    assert!(results(propose, &before, &Default::default()).is_empty());
}
