//! Further runs, with other legal choices.
//!
//! Marks cover all that a run computed. They cannot cover a store that it did not make, because a branch or an
//! address that rested on a freedom led elsewhere. So each such freedom is taken in a few other ways, and the outputs
//! are widened to cover those runs too.

use std::cell::Cell;

use super::Budget;
use super::context::Choices;
use super::finding::{Finding, FindingKind};
use super::grid::Grid;
use super::lower::{Style, lower};
use super::machine::{Execution, Plan, Schedule, execute};
use super::value::Mark;
use crate::syntax::Node;

/// Another run may take a longer path, but a forced branch can also make a loop endless.
fn budget_after<'a>(first: &Execution, budget: Budget<'a>) -> Budget<'a> {
    Budget { steps: budget.steps.min(first.steps.saturating_mul(8).saturating_add(1 << 20)), ..budget }
}

/// Another schedule is as legal as the first, so a fault in it is the kernel's.
fn other_schedule(first: &mut Execution, plan: &Plan, schedule: Schedule) {
    let other = execute(&Plan { schedule, budget: budget_after(first, plan.budget), ..plan.clone() });
    match (&mut first.ending, other.ending) {
        (Ok(outputs), Ok(theirs)) => outputs.widen(&theirs, first.steering.by_atomics.unwrap_or(Mark::EXACT)),
        (Ok(_), Err(fault)) if !fault.kind.is_gap() => first.ending = Err(fault),
        (Ok(outputs), Err(_)) => outputs.memories.iter_mut().flatten().for_each(|output| output.is_permuted = false),
        (Err(_), _) => {}
    }
}

/// An access that only a release and an acquire ordered may be a race when the items come in another order.
pub(super) fn find_races(first: &mut Execution, plan: &Plan) {
    if first.relied_on_atomics && first.ending.is_ok() {
        other_schedule(first, plan, Schedule::Backward);
    }
}

pub(super) fn widen(first: &mut Execution, plan: &Plan, kernel: Node, style: Style) {
    if first.ending.is_err() {
        return;
    }
    let (steering, budget) = (first.steering, budget_after(first, plan.budget));
    if steering.by_atomics.is_some() {
        [Schedule::Backward, Schedule::Interleaved]
            .into_iter()
            .for_each(|schedule| other_schedule(first, plan, schedule));
    }
    let Ok(outputs) = &mut first.ending else { return };
    // These runs force choices that may not fit together, so their faults prove nothing.
    let mut cover = |plan: Plan, mark| {
        if let Ok(theirs) = execute(&Plan { budget, ..plan }).ending {
            outputs.widen(&theirs, mark);
        }
    };
    if let Some(mark) = steering.by_floats {
        for choices in [Choices::Opposite, Choices::Random(Cell::new(1)), Choices::Random(Cell::new(2))] {
            cover(Plan { choices, ..plan.clone() }, mark);
        }
    }
    if let Some(mark) = steering.by_device {
        let range = &plan.call.range;
        for size in [1, 4, 32].into_iter().filter(|_| plan.grid.is_local_open || plan.grid.is_sub_group_open) {
            let sub_group_size = if plan.grid.is_sub_group_open { size } else { plan.grid.sub_group_size };
            cover(
                Plan {
                    grid: Grid::new(range, size * size, sub_group_size, plan.grid.is_sub_group_open),
                    ..plan.clone()
                },
                mark,
            );
        }
    }
    if let Some(mark) = steering.by_evaluation_order {
        cover(Plan { code: &lower(kernel, Style { reverses_operands: true, ..style }), ..plan.clone() }, mark);
    }
    if (plan.budget.is_over)() {
        first.findings.push(Finding::new(FindingKind::Unfinished, "there was no time to try other legal executions"));
    }
}
