//! Shrinks the range: fewer groups, smaller groups, fewer dimensions, no offset.
//!
//! `global = [64, 8]`, `local = [16, 2]` → `global = [1]`, `local = [1]`

use crate::case::{Change, Edit};
use crate::launch::{Range, infer};
use crate::passes::Subject;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let Some(range) = subject.launch.call.as_ref().map(|call| &call.range) else { return Vec::new() };
    let local = range.local.as_ref().unwrap_or(&range.global);
    let sized = |groups: Vec<usize>, group: Vec<usize>| Range {
        global: groups.iter().zip(&group).map(|(groups, group)| groups * group).collect(),
        local: range.local.as_ref().map(|_| group),
        offset: range.offset.clone(),
    };
    let groups: Vec<usize> = range.global.iter().zip(local).map(|(global, local)| global.div_ceil(*local)).collect();
    let capped = |sizes: &[usize], most: usize| sizes.iter().map(|&size| size.min(most)).collect::<Vec<_>>();
    let with = |sizes: &[usize], axis: usize, size: usize| [&sizes[..axis], &[size], &sizes[axis + 1..]].concat();
    let group_may_change = subject.kernel.and_then(infer::required_group).is_none();

    let mut ranges = Vec::new();
    if group_may_change {
        ranges.extend([1, 2].map(|most| sized(capped(&groups, 1), capped(local, most))));
    }
    ranges.extend([1, 2].map(|most| sized(capped(&groups, most), local.clone())));
    for axis in (0..local.len()).rev() {
        ranges.extend([1, groups[axis].div_ceil(2)].map(|count| sized(with(&groups, axis, count), local.clone())));
        if group_may_change {
            ranges.extend(
                [1, 4, local[axis].div_ceil(2)]
                    .map(|size| sized(groups.clone(), with(local, axis, size.min(local[axis])))),
            );
        }
    }
    ranges.push(Range { offset: None, ..range.clone() });
    let mut distinct: Vec<Range> = Vec::new();
    for smaller in ranges.into_iter().map(without_trailing_ones) {
        if smaller != *range && !distinct.contains(&smaller) {
            distinct.push(smaller);
        }
    }
    distinct.into_iter().map(|range| Edit::new().change(Change::SetRange(range))).collect()
}

fn without_trailing_ones(mut range: Range) -> Range {
    let is_used =
        |axis: &usize| range.global[*axis] > 1 || range.offset.as_ref().is_some_and(|offset| offset[*axis] > 0);
    let dimensions = (0..range.global.len()).rfind(is_used).map_or(1, |axis| axis + 1);
    range.global.truncate(dimensions);
    range.local.iter_mut().chain(&mut range.offset).for_each(|sizes| sizes.truncate(dimensions));
    range
}

#[test]
fn shrinks_groups_unless_their_size_is_required() {
    use crate::passes::testing::*;
    let ranges = |source: &str| -> Vec<Range> {
        let results =
            results(propose, &case(source, "kernel = 'k'\nglobal = [8, 2]\nlocal = [4, 1]"), &Default::default());
        results.into_iter().map(|case| case.launch.call.unwrap().range).collect()
    };
    assert_eq!(ranges("kernel void k() {}")[0], Range::single());
    let required = ranges("kernel __attribute__((reqd_work_group_size(4, 1, 1))) void k() {}");
    assert_eq!(required[0].global, [4]);
    assert!(required.iter().all(|range| range.local.as_ref().unwrap()[0] == 4));
}
