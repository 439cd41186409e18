//! The shape of a launch: which work-items there are, and what each is told about itself.

use crate::launch::Range;
use crate::syntax::builtins::WorkItemQuery;

#[derive(Clone, Copy)]
pub(super) struct Grid {
    dimensions: usize,
    global: [usize; 3],
    local: [usize; 3],
    offset: [usize; 3],
    pub sub_group_size: usize,
    /// Whether the device chooses the size of a group.
    pub is_local_open: bool,
    /// Whether it chooses which items share a sub-group, and whether it even chooses how many.
    pub is_sub_group_open: bool,
    pub is_sub_group_size_open: bool,
}

/// One work-group. The last along an axis may be smaller than the others.
#[derive(Clone, Copy, Default)]
pub(super) struct WorkGroup {
    id: [usize; 3],
    pub size: [usize; 3],
}

impl WorkGroup {
    pub fn items(&self) -> usize {
        self.size.iter().product()
    }
}

fn coordinates(index: usize, size: [usize; 3]) -> [usize; 3] {
    if size[1] * size[2] == 1 {
        [index, 0, 0]
    } else {
        [index % size[0], index / size[0] % size[1], index / size[0] / size[1]]
    }
}

impl Grid {
    /// `range` has no size of 0.
    pub fn new(range: &Range, open_group_items: usize, sub_group_size: usize, is_sub_group_open: bool) -> Grid {
        let axes = |sizes: Option<&Vec<usize>>, default| {
            std::array::from_fn(|axis| sizes.and_then(|sizes| sizes.get(axis).copied()).unwrap_or(default))
        };
        let local: [usize; 3] = axes(range.with_explicit_local(open_group_items).local.as_ref(), 1);
        // Devices agree only on sub-groups that are stretches of a row.
        let spans_rows = local[1].max(local[2]) > 1 && !local[0].is_multiple_of(sub_group_size);
        Grid {
            dimensions: range.global.len(),
            global: axes(Some(&range.global), 1),
            local,
            offset: axes(range.offset.as_ref(), 0),
            sub_group_size,
            is_local_open: range.local.is_none(),
            is_sub_group_open: is_sub_group_open || spans_rows,
            is_sub_group_size_open: is_sub_group_open,
        }
    }

    /// The same launch, with other sizes where those are open.
    pub fn resized(&self, range: &Range, group_items: usize, sub_group_size: usize) -> Grid {
        let other = Grid::new(range, group_items, sub_group_size, self.is_sub_group_open);
        Grid {
            local: if self.is_local_open { other.local } else { self.local },
            sub_group_size: if self.is_sub_group_open { sub_group_size } else { self.sub_group_size },
            ..*self
        }
    }

    pub fn local(&self) -> [usize; 3] {
        self.local
    }

    pub fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.global[axis].is_multiple_of(self.local[axis]))
    }

    pub fn group_items(&self) -> usize {
        self.local.iter().fold(1, |items, size| items.saturating_mul(*size))
    }

    pub fn group_counts(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn groups(&self) -> usize {
        self.group_counts().iter().product()
    }

    pub fn group(&self, index: usize) -> WorkGroup {
        let id = coordinates(index, self.group_counts());
        WorkGroup {
            id,
            size: std::array::from_fn(|axis| self.local[axis].min(self.global[axis] - id[axis] * self.local[axis])),
        }
    }

    pub fn global_id(&self, group: &WorkGroup, item: usize) -> [usize; 3] {
        let local = coordinates(item, group.size);
        std::array::from_fn(|axis| (group.id[axis] * self.local[axis] + local[axis]).wrapping_add(self.offset[axis]))
    }

    /// The answer, and whether another device might give another.
    #[inline]
    pub fn query(&self, query: WorkItemQuery, dimension: u64, group: &WorkGroup, item: usize) -> (usize, bool) {
        let along = |sizes: [usize; 3], default| sizes.get(dimension as usize).copied().unwrap_or(default);
        let sub_group = self.sub_group_size;
        let of_group = self.is_local_open;
        let of_sub_group = self.is_local_open || self.is_sub_group_open;
        match query {
            WorkItemQuery::WorkDim => (self.dimensions, false),
            WorkItemQuery::GlobalSize => (along(self.global, 1), false),
            WorkItemQuery::GlobalId => (along(self.global_id(group, item), 0), false),
            WorkItemQuery::GlobalOffset => (along(self.offset, 0), false),
            WorkItemQuery::GlobalLinearId => {
                let [x, y, z] = [0, 1, 2].map(|axis| self.global_id(group, item)[axis].wrapping_sub(self.offset[axis]));
                ((z * self.global[1] + y) * self.global[0] + x, false)
            }
            WorkItemQuery::LocalSize => (along(group.size, 1), of_group),
            WorkItemQuery::EnqueuedLocalSize => (along(self.local, 1), of_group),
            WorkItemQuery::LocalId => (along(coordinates(item, group.size), 0), of_group),
            WorkItemQuery::LocalLinearId => (item, of_group),
            WorkItemQuery::NumGroups => (along(self.group_counts(), 1), of_group),
            WorkItemQuery::GroupId => (along(group.id, 0), of_group),
            WorkItemQuery::SubGroupSize => (sub_group.min(group.items() - item / sub_group * sub_group), of_sub_group),
            WorkItemQuery::MaxSubGroupSize => (sub_group, of_sub_group),
            WorkItemQuery::NumSubGroups => (group.items().div_ceil(sub_group), of_sub_group),
            WorkItemQuery::EnqueuedNumSubGroups => (self.group_items().div_ceil(sub_group), of_sub_group),
            WorkItemQuery::SubGroupId => (item / sub_group, of_sub_group),
            WorkItemQuery::SubGroupLocalId => (item % sub_group, of_sub_group),
        }
    }
}
