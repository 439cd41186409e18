//! Some of a launch's work-groups, as a case of their own in which each work-item has the ids that it had.

use crate::case::{Case, Change, Edit, Patch};
use crate::interpreter::OPEN_GROUP_ITEMS;
use crate::launch::{Arg, Range, infer};
use crate::syntax::{Kind, Node};

/// A box of groups: those along each axis.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part(Vec<std::ops::Range<usize>>);

impl Part {
    /// The two halves along the slowest axis that has several groups.
    pub fn halves(&self) -> Option<[Part; 2]> {
        let axis = self.0.iter().rposition(|groups| groups.len() > 1)?;
        let std::ops::Range { start, end } = self.0[axis];
        let middle = start.midpoint(end);
        Some([start..middle, middle..end].map(|half| {
            let mut part = self.clone();
            part.0[axis] = half;
            part
        }))
    }

    /// The id of its first group.
    pub fn first(&self) -> Vec<usize> {
        self.0.iter().map(|groups| groups.start).collect()
    }
}

/// A launch that can be cut.
pub(super) struct Cutter {
    /// Its source no longer asks the driver anything that a cut changes.
    case: Case,
    range: Range,
    group: Vec<usize>,
}

impl Cutter {
    /// `None` if the items of a part might behave otherwise than in the whole.
    pub fn new(case: &Case) -> Option<Cutter> {
        let kernel = case.kernel().filter(|kernel| !kernel.may_wait_for_other_groups())?;
        let mut range = case.launch.call.as_ref()?.range.clone();
        let required = infer::required_group(kernel).map(|sizes| sizes.into_iter().take(range.global.len()).collect());
        range.local = range.local.or(required);
        let group = range.with_explicit_local(OPEN_GROUP_ITEMS).local?;
        let calls = kernel.reachable_functions().into_iter().flat_map(|function| function.all(Kind::Call));
        let edit: Edit = calls.map(|call| frozen(call, &range)).collect::<Option<_>>()?;
        let mut case = Patch::of([&edit]).apply(case);
        for arg in case.launch.call.iter_mut().flat_map(|call| &mut call.args) {
            if let Arg::Memory(memory) = arg {
                memory.expected = None;
            }
        }
        Some(Cutter { case, range, group })
    }

    fn counts(&self) -> impl Iterator<Item = usize> {
        self.range.global.iter().zip(&self.group).map(|(global, group)| global.div_ceil(*group))
    }

    pub fn whole(&self) -> Part {
        Part(self.counts().map(|count| 0..count).collect())
    }

    /// The group of the item that lies this far through the launch. `share` is below 1.
    pub fn group_at(&self, share: f64) -> Part {
        let mut item = (share * self.range.items() as f64) as usize;
        let along = |(global, group): (&usize, &usize)| {
            let at = item % global / group;
            item /= global;
            at..at + 1
        };
        Part(self.range.global.iter().zip(&self.group).map(along).collect())
    }

    pub fn case_of(&self, Part(groups): &Part) -> Case {
        let (global, offset) = (0..groups.len())
            .map(|axis| {
                let [start, end] = [groups[axis].start, groups[axis].end].map(|at| at * self.group[axis]);
                (end.min(self.range.global[axis]) - start, start + offset_along(&self.range, axis))
            })
            .unzip();
        let range = Range { global, local: self.range.local.clone(), offset: Some(offset) };
        Patch::of([&Edit::new().change(Change::SetRange(range))]).apply(&self.case)
    }
}

fn offset_along(range: &Range, axis: usize) -> usize {
    range.offset.as_ref().and_then(|offset| offset.get(axis).copied()).unwrap_or(0)
}

/// Makes a query give in any part what it gives in the whole `range`. Other calls need no edit.
fn frozen(call: Node, range: &Range) -> Option<Edit> {
    let name = call.builtin().unwrap_or_default();
    let along = |axis: usize| -> Option<String> {
        let global = range.global.get(axis).copied().unwrap_or(1);
        let local = || Some(range.local.as_ref()?.get(axis).copied().unwrap_or(1));
        let offset = offset_along(range, axis);
        Some(match name {
            "get_global_size" => format!("(size_t){global}"),
            "get_global_offset" => format!("(size_t){offset}"),
            "get_num_groups" => format!("(size_t){}", global.div_ceil(local()?)),
            _ => format!("(get_global_id({axis}) - {offset}) / {}", local()?),
        })
    };
    match name {
        "get_global_size" | "get_global_offset" | "get_num_groups" | "get_group_id" => {}
        "get_global_linear_id" => return None,
        _ => return Some(Edit::new()),
    }
    let axis = call.arguments().next()?;
    let text = match axis.value() {
        Some(axis) => along(axis.clamp(0, 3) as usize)?,
        None if axis.kind() == Kind::Name => {
            let name = axis.text();
            format!(
                "{name} == 0 ? {} : {name} == 1 ? {} : {name} == 2 ? {} : {}",
                along(0)?,
                along(1)?,
                along(2)?,
                along(3)?
            )
        }
        None => return None,
    };
    Some(Edit::new().replace(call.span(), format!("({text})")))
}
