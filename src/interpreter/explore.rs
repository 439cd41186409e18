//! Further runs, with other legal choices.
//!
//! Marks cover all that a run computed. They cannot cover a store that it did not make, or a fault that it did not meet,
//! because a branch or an address that rested on a freedom led elsewhere. So each such freedom is taken in other ways.
//! The outputs are widened to cover those runs, and what the runs leave open is a hazard.

use std::collections::BTreeSet;

use super::context::Choices;
use super::finding::{Finding, FindingKind};
use super::lower::{Style, lower};
use super::machine::{Detours, Execution, ExecutionPlan, Interleaving, execute};
use super::value::Mark;
use super::{OPEN_GROUP_ITEMS, StepBudget, Target};
use crate::syntax::Node;

/// Gaps that concern one sort of failure each. A kernel that does not fail in that way is none the worse for them.
#[derive(Clone, Default)]
pub(crate) struct Hazards {
    /// Why a correct driver might crash or hang as it runs the kernel.
    pub of_stop: Option<Finding>,
    /// Why it might leave values that the outputs do not allow.
    pub of_values: Option<Finding>,
}

/// Every way through so many tainted branches in a row is tried, which takes 7 runs.
const FULL_DEPTH: u32 = 3;

/// A CPU driver keeps the private memory of a whole group on one stack, which may be no larger than this.
const SMALLEST_STACK: usize = 2 << 20;

/// Another run may take a longer path, but a forced branch can also make a loop endless.
fn rerun(first: &Execution, plan: ExecutionPlan) -> Execution {
    let steps = plan.budget.steps.min(first.steps.saturating_mul(8).saturating_add(1 << 16));
    execute(&ExecutionPlan { budget: StepBudget { steps, is_enough: &|_| false, ..plan.budget }, ..plan })
}

fn with_sizes<'a>(plan: &ExecutionPlan<'a>, group_items: usize, sub_group_size: usize) -> ExecutionPlan<'a> {
    ExecutionPlan { grid: plan.grid.resized(&plan.call.range, group_items, sub_group_size), ..plan.clone() }
}

/// Another schedule is as legal as the first, so a fault in it is the kernel's.
fn other_schedule(first: &mut Execution, plan: &ExecutionPlan, schedule: Interleaving) {
    let other = rerun(first, ExecutionPlan { schedule, ..plan.clone() });
    match (&mut first.ending, other.ending) {
        (Ok(outputs), Ok(theirs)) => outputs.widen(&theirs, first.steering.by_atomics.unwrap_or(Mark::EXACT)),
        (Ok(_), Err(fault)) if !fault.kind.is_gap() => first.ending = Err(fault),
        (Ok(outputs), Err(gap)) => {
            outputs.memories.iter_mut().flatten().for_each(|output| output.is_permuted = false);
            first.hazards.of_stop.get_or_insert(gap.possible("if the work-items run in another order"));
        }
        (Err(_), _) => {}
    }
}

/// A run as another device or compiler would make it. Gives the fault or the gap that ends it. The user's device may
/// not be that one, so a fault is not held against the kernel, but then no output is held against a driver.
fn other_device(first: &mut Execution, plan: ExecutionPlan, mark: Mark) -> Option<Finding> {
    let other = rerun(first, plan);
    let outputs = first.ending.as_mut().ok()?;
    match &other.ending {
        Ok(theirs) => outputs.widen(theirs, mark),
        Err(_) => outputs.distrust(mark),
    }
    other.ending.err()
}

fn other_group_sizes(first: &mut Execution, plan: &ExecutionPlan, target: &Target) {
    let Some(mark) = first.steering.by_device.filter(|_| plan.grid.is_local_open) else { return };
    for items in [target.max_group_items.min(super::MAX_GROUP_ITEMS), 16, 1] {
        let other = with_sizes(plan, items, plan.grid.sub_group_size);
        let condition = format!("with groups of {}, which the driver may choose", other.grid.group_items());
        match other_device(first, other, mark) {
            Some(fault) if !fault.kind.is_gap() => return first.findings.push(fault.possible(&condition)),
            Some(gap) => drop(first.hazards.of_stop.get_or_insert(gap.possible(&condition))),
            None => {}
        }
    }
}

fn other_sub_group_sizes(first: &mut Execution, plan: &ExecutionPlan, target: &Target) {
    let is_open = plan.grid.is_sub_group_open && plan.code.uses_sub_groups;
    let Some(mark) = first.steering.by_device.filter(|_| is_open) else { return };
    // PoCL makes a sub-group of a whole row. Other sizes also stand in for other ways to deal items out.
    let any = [plan.grid.local()[0], 128, 64, 32, 16, 8, 4, 1];
    let is_listed = plan.grid.is_sub_group_size_open && !target.sub_group_sizes.is_empty();
    let listed = target.sub_group_sizes.iter().copied().chain([any[0]]);
    let sizes: BTreeSet<usize> = if is_listed { listed.collect() } else { any.into() };
    for size in sizes.into_iter().rev().filter(|size| ![0, plan.grid.sub_group_size].contains(size)) {
        let fault = other_device(first, with_sizes(plan, OPEN_GROUP_ITEMS, size), mark);
        let hazard = fault.map(|fault| fault.possible(&format!("on a device whose sub-groups hold {size}")));
        first.hazards.of_stop = first.hazards.of_stop.take().or(hazard);
    }
}

/// A fault is not the kernel's for sure if it goes away with another size of sub-group.
fn excuse_by_sub_group_size(first: &mut Execution, plan: &ExecutionPlan, target: &Target) {
    let is_open = plan.grid.is_sub_group_size_open && plan.code.uses_sub_groups;
    let Some(fault) = first.ending.as_mut().err().filter(|fault| is_open && !fault.kind.is_gap()) else { return };
    let is_clean = |size: &usize| {
        *size != plan.grid.sub_group_size && execute(&with_sizes(plan, OPEN_GROUP_ITEMS, *size)).ending.is_ok()
    };
    if let Some(size) = target.likely_sub_group_sizes().into_iter().find(is_clean) {
        let condition = format!("if sub-groups hold {}, though not if they hold {size}", plan.grid.sub_group_size);
        *fault = fault.clone().possible(&condition);
    }
}

/// Forced choices may not fit together, so such a run proves nothing. It shows where else the kernel may go.
fn forced(first: &mut Execution, plan: ExecutionPlan) {
    let other = rerun(first, plan);
    first.steering.depth = first.steering.depth.max(other.steering.depth);
    if let (Ok(outputs), Ok(theirs)) = (&mut first.ending, other.ending) {
        outputs.add_marks(&theirs);
    }
    // The other freedoms have runs of their own, which are legal ones.
    if let Some(fault) = other.cut_short_by.filter(|_| first.steering.by_floats.is_some()) {
        let hazard = fault.possible("if a test or an index that may vary comes out otherwise");
        // The work-items after the fault have not had their turn.
        if first.steering.before_store.is_some() {
            first.hazards.of_values.get_or_insert(hazard.clone());
        }
        first.hazards.of_stop.get_or_insert(hazard);
    }
}

fn force_branches(first: &mut Execution, plan: &ExecutionPlan) {
    let detour = |first: &mut Execution, detours, schedule| {
        forced(first, ExecutionPlan { detours: Some(detours), schedule, ..plan.clone() })
    };
    let depth = |first: &Execution| first.steering.before_store.map_or(1, |_| first.steering.depth.min(FULL_DEPTH));
    let mut pattern = 1;
    while pattern < 1 << depth(first) {
        detour(first, Detours::Pattern(pattern), Interleaving::Forward);
        pattern += 1;
    }
    if first.steering.depth > depth(first) {
        detour(first, Detours::All, Interleaving::Forward);
        detour(first, Detours::Half, Interleaving::Backward);
    }
    if let Some(site) = first.steering.before_store.filter(|_| first.steering.depth > FULL_DEPTH) {
        let message =
            "a store lies behind more tests that rounding may decide than the interpreter can try in every way";
        first.hazards.of_values.get_or_insert(Finding::new(FindingKind::Unsupported, message).at(site));
    }
}

/// The runs that can change whether the kernel is called clean.
pub(super) fn check_legal_runs(first: &mut Execution, plan: &ExecutionPlan, target: &Target) {
    excuse_by_sub_group_size(first, plan, target);
    if first.ending.is_ok() && (first.relied_on_atomics || first.steering.by_atomics.is_some()) {
        other_schedule(first, plan, Interleaving::Backward);
    }
    if first.ending.is_ok() && first.steering.by_atomics.is_some() {
        other_schedule(first, plan, Interleaving::Interleaved);
    }
    if first.ending.is_ok() {
        other_group_sizes(first, plan, target);
    }
}

/// The first fault is the answer, so the others get little time: about two seconds more than it took.
pub(super) fn add_other_faults(first: &mut Execution, plan: &ExecutionPlan) {
    const EXTRA_STEPS: u64 = 1 << 27;
    let Some(fault) = first.ending.as_ref().err().filter(|fault| !fault.kind.is_gap()) else { return };
    let budget = StepBudget { steps: first.steps + EXTRA_STEPS, is_enough: &|_| false, ..plan.budget };
    let others = execute(&ExecutionPlan { budget, lists_faults: true, ..plan.clone() }).faults;
    first.findings.splice(..0, others.into_iter().filter(|other| !other.is_same_fault(fault)));
}

/// The further runs that an accusation needs.
pub(super) fn widen(first: &mut Execution, plan: &ExecutionPlan, target: &Target, kernel: Node, style: Style) {
    if first.ending.is_err() {
        return;
    }
    let steering = first.steering;
    if steering.by_floats.is_some() {
        forced(first, ExecutionPlan { choices: Choices::Opposite, ..plan.clone() });
    }
    if steering.branches > 0 {
        force_branches(first, plan);
    }
    other_sub_group_sizes(first, plan, target);
    if let Some(mark) = steering.by_evaluation_order {
        let code = &lower(kernel, Style { reverses_operands: true, ..style });
        let fault = other_device(first, ExecutionPlan { code, ..plan.clone() }, mark);
        let hazard = fault.map(|fault| fault.possible("if operands are evaluated from right to left"));
        first.hazards.of_stop = first.hazards.of_stop.take().or(hazard);
    }
    let group_bytes = plan.code.private_bytes as usize * plan.grid.group_items();
    if plan.code.has_barriers && group_bytes >= SMALLEST_STACK {
        let message =
            format!("a work-group needs {} MB of private memory, which a device may not have", group_bytes >> 20);
        first.hazards.of_stop.get_or_insert(Finding::new(FindingKind::PossibleFault, message));
    }
    if (plan.budget.is_over)() {
        first.findings.push(Finding::new(FindingKind::Unfinished, "there was no time to try other legal executions"));
    }
}
