//! Further runs, with other legal choices.
//!
//! Marks cover all that a run computed. They cannot cover a store that it did not make, because a branch or an
//! address that rested on a freedom led elsewhere. So each such freedom is taken in a few other ways, and the outputs
//! are widened to cover those runs too.

use super::StepBudget;
use super::context::Choices;
use super::finding::{Finding, FindingKind};
use super::lower::{Style, lower};
use super::machine::{Detours, Execution, ExecutionPlan, Interleaving, execute};
use super::value::Mark;
use crate::syntax::Node;

/// Another run may take a longer path, but a forced branch can also make a loop endless.
fn rerun(first: &Execution, plan: ExecutionPlan) -> Execution {
    let steps = plan.budget.steps.min(first.steps.saturating_mul(8).saturating_add(1 << 16));
    execute(&ExecutionPlan { budget: StepBudget { steps, is_enough: &|| false, ..plan.budget }, ..plan })
}

/// Another schedule is as legal as the first, so a fault in it is the kernel's.
fn other_schedule(first: &mut Execution, plan: &ExecutionPlan, schedule: Interleaving) {
    let other = rerun(first, ExecutionPlan { schedule, ..plan.clone() });
    match (&mut first.ending, other.ending) {
        (Ok(outputs), Ok(theirs)) => outputs.widen(&theirs, first.steering.by_atomics.unwrap_or(Mark::EXACT)),
        (Ok(_), Err(fault)) if !fault.kind.is_gap() => first.ending = Err(fault),
        (Ok(outputs), Err(_)) => outputs.memories.iter_mut().flatten().for_each(|output| output.is_permuted = false),
        (Err(_), _) => {}
    }
}

/// A run as another device or compiler would make it. The user's may not be that one, so a fault in it is not held
/// against the kernel, but then no output is held against a driver.
fn other_device(first: &mut Execution, plan: ExecutionPlan, mark: Mark) {
    let other = rerun(first, plan);
    match (&mut first.ending, other.ending) {
        (Ok(outputs), Ok(theirs)) => outputs.widen(&theirs, mark),
        (Ok(outputs), Err(fault)) if !fault.kind.is_gap() => outputs.distrust(mark),
        _ => {}
    }
}

fn other_group_sizes(first: &mut Execution, plan: &ExecutionPlan) {
    let is_open = plan.grid.is_local_open || plan.grid.is_sub_group_open;
    let Some(mark) = first.steering.by_device.filter(|_| is_open) else { return };
    for size in [1, 4, 32] {
        other_device(
            first,
            ExecutionPlan { grid: plan.grid.resized(&plan.call.range, size * size, size), ..plan.clone() },
            mark,
        );
    }
}

/// Forced choices may not fit together, so such a run proves nothing. It only shows where else stores may go.
fn forced(first: &mut Execution, plan: ExecutionPlan) {
    let other = rerun(first, plan);
    if let (Ok(outputs), Ok(theirs)) = (&mut first.ending, other.ending) {
        outputs.add_marks(&theirs);
    }
}

/// The runs that a check for faults needs. An access that only a release and an acquire ordered, or only a large
/// group's barrier, may be a race in another execution.
pub(super) fn find_races(first: &mut Execution, plan: &ExecutionPlan) {
    if first.relied_on_atomics && first.ending.is_ok() {
        other_schedule(first, plan, Interleaving::Backward);
    }
    if plan.grid.is_local_open && first.ending.is_ok() {
        other_group_sizes(first, plan);
    }
}

pub(super) fn widen(first: &mut Execution, plan: &ExecutionPlan, kernel: Node, style: Style) {
    if first.ending.is_err() {
        return;
    }
    let steering = first.steering;
    if steering.by_floats.is_some() {
        forced(first, ExecutionPlan { choices: Choices::Opposite, ..plan.clone() });
    }
    let detour = |first: &mut Execution, detours, schedule| {
        if steering.branches > 0 {
            forced(first, ExecutionPlan { detours: Some(detours), schedule, ..plan.clone() });
        }
    };
    detour(first, Detours::Outermost, Interleaving::Forward);
    detour(first, Detours::All, Interleaving::Forward);
    if steering.by_atomics.is_some() {
        other_schedule(first, plan, Interleaving::Backward);
        other_schedule(first, plan, Interleaving::Interleaved);
    }
    other_group_sizes(first, plan);
    // Those detours may have ended early, before the later work-items had their turn.
    detour(first, Detours::Half, Interleaving::Backward);
    if let Some(mark) = steering.by_evaluation_order {
        let code = &lower(kernel, Style { reverses_operands: true, ..style });
        other_device(first, ExecutionPlan { code, ..plan.clone() }, mark);
    }
    if (plan.budget.is_over)() {
        first.findings.push(Finding::new(FindingKind::Unfinished, "there was no time to try other legal executions"));
    }
}
