//! An executable semantics of OpenCL C: what a kernel may compute, or why that is undefined.
//!
//! A case is lowered to bytecode and run with every check on. The answer is one of three, never mixed: outputs, each
//! part with how far it can be trusted; a fault; or a gap, where something could not be run. Nothing here does I/O.

mod arithmetic;
mod checks;
mod code;
mod context;
mod explore;
mod finding;
mod grid;
mod library;
mod lower;
mod machine;
mod outputs;
mod pointer;
mod probes;
mod state;
mod storage;
mod target;
mod trace;
mod unmodelled;
mod value;

#[cfg(test)]
mod tests;

use context::{Choices, Math};
pub(crate) use explore::Hazards;
pub(crate) use finding::{Finding, FindingKind};
use grid::Grid;
use lower::Style;
use machine::{Execution, ExecutionPlan, Interleaving};
pub(crate) use outputs::{Certainty, OutputMemory, Outputs, Touched, Variation};
pub(crate) use target::Target;
pub(crate) use value::{Cause, Mark, Site};

use crate::api::Bytes;
use crate::case::{Case, Observations, ValueTrace};
use crate::launch::Licence;
use crate::launch::{Arg, BuildOptions, Call, Component};
use crate::plural::grouped;
use crate::syntax::{Flaw, Kind, Language, Node, Program};

#[derive(Clone, Copy)]
pub(crate) struct StepBudget<'a> {
    /// A step is about one operator on one lane.
    pub steps: u64,
    /// For each work-group, so that an endless loop is soon met in a launch of any size.
    pub group_steps: u64,
    /// Asked every few microseconds.
    pub is_over: &'a (dyn Fn() -> bool + Sync),
    /// Asked between work-groups: whether those that have run will do as a sample.
    pub is_enough: &'a (dyn Fn(Groups) -> bool + Sync),
}

/// How many of a launch's work-groups have run to their end.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Groups {
    pub interpreted: usize,
    pub total: usize,
}

impl Groups {
    pub fn is_whole(self) -> bool {
        self.interpreted == self.total
    }
}

impl std::fmt::Display for Groups {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} of {} work-groups", grouped(self.interpreted as u64), grouped(self.total as u64))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InterpreterSettings<'a> {
    /// Build options, after the case's own.
    pub options: &'a BuildOptions,
    pub target: &'a Target,
    pub budget: StepBudget<'a>,
    pub wanted: Wanted,
    pub speedups: Speedups,
    /// By argument, the bytes that the host has not set. With this, the outputs also say which bytes were touched.
    pub unset: Option<&'a [Bytes]>,
}

/// What a run is to find out, besides the first fault.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    OneRun,
    /// Outputs that cover every legal execution, which may take more runs.
    AllOutputs,
    AllFaults,
}

/// None of these changes an answer.
#[derive(Clone, Copy)]
pub(crate) struct Speedups {
    threads: usize,
    /// About how much work a thread takes on at a time. A launch of less has only one thread.
    draft_steps: u64,
    takes_shortcuts: bool,
    lockstep: LockstepUse,
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(test), expect(dead_code, reason = "the tests compare all three"))]
enum LockstepUse {
    Never,
    WhereFaster,
    Always,
}

impl Speedups {
    pub fn with_threads(threads: usize) -> Speedups {
        Speedups { threads, draft_steps: 1 << 21, takes_shortcuts: true, lockstep: LockstepUse::WhereFaster }
    }
}

#[derive(Clone)]
pub(crate) struct Interpretation {
    /// The outputs, unless a fault or a gap ended the run. A case with no launch has empty ones.
    pub ending: Result<Outputs, Finding>,
    /// What did not end it: harmless faults, unspecified outputs, and gaps that it went past.
    pub findings: Vec<Finding>,
    pub steps: u64,
    /// How many places are no fault in this run, but would be frowned at in a reproducer: what compilers warn of,
    /// and what loads or computes an unspecified scalar.
    pub warnings: usize,
    pub hazards: Hazards,
    pub groups: Groups,
}

impl Interpretation {
    /// Whether the run was stopped after some groups. Then only what those have changed is known.
    pub fn is_sample(&self) -> bool {
        self.ending.is_ok() && !self.groups.is_whole()
    }

    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.ending.as_ref().err().into_iter().chain(&self.findings)
    }
}

/// Where a launch leaves the size of a group open.
pub(crate) const OPEN_GROUP_ITEMS: usize = 64;
const MAX_ITEMS: usize = 1 << 30;
const MAX_GROUP_ITEMS: usize = 1 << 16;
const MAX_FLAWS: usize = 10;

pub(crate) fn interpret(case: &Case, settings: &InterpreterSettings) -> Interpretation {
    let program = case.program();
    let warnings = program.warnings().len();
    let without_run = |ending, findings| Interpretation {
        ending,
        findings,
        steps: 0,
        warnings,
        hazards: Hazards::default(),
        groups: Groups::default(),
    };
    let flaws: Vec<Flaw> = program.flaws().collect();
    let options = case.launch.options.with(settings.options);
    // A lax driver runs code that breaks the language's rules, and so does the interpreter.
    let is_held_to_rules = program.errors() == 0 && program.language() == Language::OpenCl && !options.asks_for_cpp();
    let violations = if is_held_to_rules { program.violations(settings.target.dialect(&options)) } else { Vec::new() };
    let violations = violations.iter().map(gap_for);
    // Code that is merely not understood matters only where the launch reaches it.
    let mut blocking =
        flaws.iter().filter(|flaw| flaw.is_invalid || case.launch.call.is_none()).take(MAX_FLAWS).map(gap_for);
    if let Some(first) = blocking.next() {
        return without_run(Err(first), blocking.chain(violations).collect());
    }
    let Some(call) = &case.launch.call else {
        let outputs = Outputs { memories: Vec::new(), printed: Vec::new(), printing_taint: Mark::EXACT };
        return without_run(Ok(outputs), violations.collect());
    };
    let mut answer = match launch(case, call, settings, RunMode::Check) {
        Err(finding) => without_run(Err(*finding), Vec::new()),
        Ok(run) => Interpretation {
            ending: run.ending,
            findings: run.findings,
            steps: run.steps,
            groups: run.groups,
            hazards: run.hazards,
            warnings: warnings + run.warnings.len(),
        },
    };
    for gap in answer.ending.as_mut().err().into_iter().chain(&mut answer.findings) {
        explain(gap, program, &flaws);
    }
    match (&mut answer.ending, case.kernel()) {
        (Ok(_), Some(kernel)) => answer.findings.extend(unmodelled::gaps(kernel, call, &options, settings.target)),
        (Err(fault), _) => fault.may_come_from_launch &= !reads_what_is_never_set(fault, program),
        _ => {}
    }
    answer.findings.splice(..0, violations);
    answer
}

fn reads_what_is_never_set(fault: &Finding, program: &Program) -> bool {
    let (FindingKind::UnspecifiedValue, Some(site), Some((origin, _))) = (fault.kind, fault.site, &fault.related)
    else {
        return false;
    };
    let [place, origin] = [site, *origin].map(|site| program.node(site.0 as usize));
    program.uses_of_unset().any(|name| place.contains(name) && name.symbol() == origin.symbol())
}

/// The outputs of a run in which each inexact operation errs at random. Such runs show how far rounding usually moves
/// a result, where a bound shows how far it may.
pub(crate) fn perturbed(case: &Case, settings: &InterpreterSettings, seed: u64) -> Option<Outputs> {
    launch(case, case.launch.call.as_ref()?, settings, RunMode::Perturb(seed)).ok()?.ending.ok()
}

/// Which statements never ran, which expressions had one value, and what functions were given.
/// Empty unless the run finishes.
pub(crate) fn observe(case: &Case, settings: &InterpreterSettings) -> Observations {
    let call = case.launch.call.as_ref().filter(|_| !case.program().flaws().any(|flaw| flaw.is_invalid));
    let run =
        call.and_then(|call| launch(case, call, settings, RunMode::Observe).ok()).filter(|run| run.ending.is_ok());
    run.map(|run| run.probes.observations(case.program())).unwrap_or_default()
}

/// How the kernel arrives at one component of an argument.
pub(crate) fn value_trace(
    case: &Case,
    settings: &InterpreterSettings,
    arg: usize,
    component: Component,
) -> Option<ValueTrace> {
    let mut run = launch(case, case.launch.call.as_ref()?, settings, RunMode::Trace(arg, component)).ok()?;
    let trace = run.trace.as_mut()?;
    trace.see(run.ending.as_ref().ok()?.memories.get(arg)?.as_ref()?.bytes());
    trace.value_trace(case.program())
}

fn gap_for(flaw: &Flaw) -> Finding {
    let kind = if flaw.is_invalid { FindingKind::Invalid } else { FindingKind::Unsupported };
    Finding::new(kind, &flaw.message).at(Site(flaw.node.id() as u32))
}

/// The type checker knows better than the lowering what it did not understand.
fn explain(gap: &mut Finding, program: &Program, flaws: &[Flaw]) {
    let Some(site) = gap.site.filter(|_| gap.kind == FindingKind::Unsupported && gap.related.is_none()) else { return };
    let node = program.node(site.0 as usize);
    let around = [node, node.ancestors().find(|outer| outer.is_statement()).unwrap_or(node)];
    if let Some(flaw) = around.iter().find_map(|outer| flaws.iter().find(|flaw| outer.contains(flaw.node))) {
        gap.message = flaw.message.clone();
        gap.site = gap_for(flaw).site;
    }
}

#[derive(Clone, Copy)]
enum RunMode {
    Check,
    Observe,
    /// A component of an argument.
    Trace(usize, Component),
    /// With a seed.
    Perturb(u64),
}

fn launch(
    case: &Case,
    call: &Call,
    settings: &InterpreterSettings,
    purpose: RunMode,
) -> Result<Execution, Box<Finding>> {
    let program = case.program();
    let probes = matches!(purpose, RunMode::Observe | RunMode::Trace(..));
    let noise = if let RunMode::Perturb(seed) = purpose { Some(seed) } else { None };
    if program.nodes().nth(1 << Site::BITS).is_some() {
        let message = "the source passes the interpreter's limit of 16 million nodes";
        return Err(Finding::new(FindingKind::TooLarge, message).into());
    }
    let kernel = case
        .kernel()
        .ok_or_else(|| Finding::new(FindingKind::Invalid, format!("there is no kernel `{}`", call.kernel)))?;
    let given = case.launch.options.with(settings.options);
    let dialect = settings.target.dialect(&given);
    let math = Math {
        is_unsafe: given.grants(Licence::Unsafe) || unmodelled::pragma_allows(program, &["reassociate", "reciprocal"]),
        is_finite_only: given.grants(Licence::AssumeFinite),
        ignores_zero_sign: given.grants(Licence::IgnoreZeroSign),
        divides_exactly: given.has("-cl-fp32-correctly-rounded-divide-sqrt"),
        may_flush_double: given.grants(Licence::FlushDenormals),
        has_noise: noise.is_some(),
    };
    let style = Style {
        reverses_operands: false,
        shares_buffers: call.args.iter().any(|arg| matches!(arg, Arg::SameAs(_))),
        always_fuses: given.has("-cl-mad-enable") || unmodelled::pragma_allows(program, &["contract"]),
        has_single_precision_constants: !dialect.has_double_literals,
        probes,
    };
    let allows_ragged_groups = dialect.version >= (2, 0) && !given.has("-cl-uniform-work-group-size");
    let grid = grid(kernel, call, settings.target, allows_ragged_groups)?;
    let code = lower::lower(kernel, style);
    let plan = ExecutionPlan {
        program,
        code: &code,
        call,
        grid,
        math,
        has_image_fence: dialect.version >= (2, 0),
        schedule: noise.map_or(Interleaving::Forward, Interleaving::of_seed),
        noise,
        choices: Choices::Computed,
        detours: None,
        traced: if let RunMode::Trace(arg, component) = purpose { Some((arg, component)) } else { None },
        budget: settings.budget,
        lists_faults: false,
        speedups: settings.speedups,
        unset: settings.unset,
    };
    let mut run = machine::execute(&plan);
    if !matches!(purpose, RunMode::Check) || (run.ending.is_ok() && !run.groups.is_whole()) {
        return Ok(run);
    }
    explore::check_legal_runs(&mut run, &plan, settings.target);
    if settings.wanted == Wanted::AllFaults {
        explore::add_other_faults(&mut run, &plan);
    }
    if settings.wanted == Wanted::AllOutputs {
        explore::widen(&mut run, &plan, settings.target, kernel, style);
    }
    let parameters = kernel.parameters();
    let name = |arg: usize| {
        parameters
            .get(arg)
            .and_then(|parameter| parameter.declared().next())
            .map_or("", |declared| declared.name.text())
    };
    let unspecified = run.ending.iter().flat_map(|outputs| outputs.unspecified(name));
    run.findings.extend(unspecified.take(MAX_FLAWS));
    let is_unspecified = |kind| matches!(kind, FindingKind::UnspecifiedValue | FindingKind::UnspecifiedOutput);
    let findings = run.ending.as_mut().err().into_iter().chain(&mut run.findings);
    for (origin, label) in
        findings.filter(|finding| is_unspecified(finding.kind)).flat_map(|finding| &mut finding.related)
    {
        if let Some(Some(operation)) = run.warnings.get(origin) {
            label.clone_from(operation);
        }
    }
    Ok(run)
}

fn grid(kernel: Node, call: &Call, target: &Target, allows_ragged_groups: bool) -> Result<Grid, Box<Finding>> {
    if let Some(problem) = call.range.problem() {
        return Err(Finding::new(FindingKind::Invalid, problem).into());
    }
    let required = kernel.attribute_values("reqd_work_group_size");
    let mut range = call.range.clone();
    let sizes =
        |values: &[i128]| values.iter().map(|&size| size.clamp(1, MAX_ITEMS as i128) as usize).collect::<Vec<_>>();
    range.local = range.local.or(required.as_deref().map(sizes));
    let required_size = kernel.attribute_values("intel_reqd_sub_group_size").and_then(|size| sizes(&size).pop());
    let fixed_size = required_size.filter(|_| target.obeys_required_sub_group_size);
    let sub_group_size = required_size.unwrap_or(target.likely_sub_group_sizes()[0]);
    let grid = Grid::new(&range, OPEN_GROUP_ITEMS, sub_group_size, fixed_size.is_none());
    let name = Site(
        kernel.all(Kind::Name).find(|name| name.symbol() == kernel.declared_symbol()).unwrap_or(kernel).id() as u32,
    );
    let local = show_item(grid.local());
    Err(Box::new(match required.as_deref().map(sizes) {
        _ if range.items() > MAX_ITEMS || grid.group_items() > MAX_GROUP_ITEMS => {
            let message = format!(
                "the launch passes the interpreter's limit of {MAX_ITEMS} work-items, or of {MAX_GROUP_ITEMS} a group"
            );
            Finding::new(FindingKind::TooLarge, message)
        }
        Some(required) if required != grid.local() => Finding::new(
            FindingKind::GroupSize,
            format!("the group size is {local}, but reqd_work_group_size asks for {required:?}"),
        )
        .at(name),
        _ if !grid.is_uniform() && !allows_ragged_groups => {
            let rule = "before OpenCL C 2.0, all work-groups have one size";
            Finding {
                rule,
                ..Finding::new(
                    FindingKind::GroupSize,
                    format!("the group size {local} does not divide the global size"),
                )
                .at(name)
            }
        }
        _ => return Ok(grid),
    }))
}

pub(crate) fn show_item([x, y, z]: [usize; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// Lowering follows the tree, which may be as deep as the source is long.
fn grow_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, work)
}
