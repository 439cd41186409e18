//! The order in which work-groups run.
//!
//! Overruns and races live at the edges of a launch, so those groups go first, and the others follow in scattered
//! stretches. Then a run that is stopped early is a fair sample, and a whole run meets its fault soon.

use super::Interleaving;
use crate::interpreter::grid::Grid;

/// No more than this many groups simply run in order, if the first has taken no more than so many steps.
const FEW_GROUPS: usize = 32;
const FEW_STEPS: u64 = 1 << 16;
/// Neighbours run together, since they race with each other and share cache lines.
const STRETCH: usize = 16;

pub(super) struct GroupOrder {
    count: usize,
    schedule: Interleaving,
    edges: Vec<usize>,
    /// How many groups any sample must hold: the corners, which are the first of the edges.
    least: usize,
}

impl GroupOrder {
    /// Groups that may wait for one another keep their order, which such a kernel relies on.
    /// The first group is `schedule.nth(0, ..)` in every order, and has taken `group_steps`.
    pub fn new(grid: &Grid, schedule: Interleaving, may_wait: bool, group_steps: u64) -> GroupOrder {
        let count = grid.groups();
        let is_small = count <= FEW_GROUPS && group_steps <= FEW_STEPS;
        if is_small || may_wait || schedule != Interleaving::Forward {
            return GroupOrder { count, schedule, edges: Vec::new(), least: 1 };
        }
        let counts = grid.group_counts();
        let mut edges = Vec::new();
        let mut add_all = |places: fn(usize) -> Vec<usize>| {
            let [xs, ys, zs] = counts.map(|count| places(count - 1).into_iter().map(move |at| at.min(count - 1)));
            for (z, y) in zs.flat_map(|z| ys.clone().map(move |y| (z, y))) {
                for index in xs.clone().map(|x| (z * counts[1] + y) * counts[0] + x) {
                    if !edges.contains(&index) {
                        edges.push(index);
                    }
                }
            }
            edges.len()
        };
        let least = add_all(|last| vec![0, last]);
        add_all(|last| vec![0, last, last.saturating_sub(1), 1, last / 2]);
        GroupOrder { count, schedule, edges, least }
    }

    /// Whether the first groups, which have taken these steps, can stand as a sample.
    pub fn is_sample(&self, groups: usize, steps: u64) -> bool {
        // A small launch comes to its far edge by running to the end.
        let is_nearly_done =
            self.edges.is_empty() && self.count <= FEW_GROUPS && steps <= FEW_GROUPS as u64 * FEW_STEPS;
        groups >= self.least && !is_nearly_done
    }

    /// Each group's index, once.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        let (length, schedule) =
            if self.edges.is_empty() { (1, self.schedule) } else { (STRETCH, Interleaving::Interleaved) };
        let stretches = self.count.div_ceil(length);
        let starts = (0..stretches).map(move |turn| schedule.nth(turn, stretches) * length);
        let others = starts.flat_map(move |start| start..self.count.min(start + length));
        self.edges.iter().copied().chain(others.filter(|index| !self.edges.contains(index)))
    }
}

#[test]
fn every_group_runs_once_and_the_corners_first() {
    for global in [vec![1], vec![2], vec![17], vec![33], vec![1000], vec![7, 9], vec![1, 40], vec![2, 3, 50]] {
        let range = crate::launch::Range { local: Some(vec![1; global.len()]), global, offset: None };
        let order = GroupOrder::new(&Grid::new(&range, 1, 1, false), Interleaving::Forward, false, 1 << 20);
        let mut indices: Vec<usize> = order.indices().collect();
        assert!(indices[0] == 0 && indices[..order.least].contains(&(range.items() - 1)));
        indices.sort();
        assert_eq!(indices, Vec::from_iter(0..range.items()));
    }
}
