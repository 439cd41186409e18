//! One execution of a launch.

mod access;
mod atomics;
mod ballots;
mod builtins;
mod collective;
mod copies;
mod drafts;
mod execute;
mod faults;
mod group_functions;
mod interleaving;
mod lockstep;
mod memory;
mod noise;
mod order;
mod overlay;
mod plain;
mod pointers;
mod probing;
mod sharing;
mod shortcuts;
mod taint;
mod watch;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::checks::clock::{Clock, Exhausted};
use super::checks::restrict::Restricts;
use super::checks::sequencing::Sequencing;
use super::code::{Code, ObjectId, RegionId};
use super::context::{Choices, Context, Math, Misuse};
use super::finding::{Finding, FindingKind};
use super::grid::{Grid, WorkGroup};
use super::outputs::{Outputs, Printed};
use super::pointer::Pointer;
use super::probes::Probes;
use super::storage::{Excerpt, Storage};
use super::trace::Trace;
use super::value::{Mark, Site, Slot};
use super::{Groups, Hazards, Speedups, StepBudget};
use crate::api::Bytes;
use crate::launch::{Call, Component};
use crate::syntax::Program;
use drafts::Backoff;
pub(super) use interleaving::Interleaving;
use memory::Memory;
pub(super) use taint::{Detours, Steering};

/// Which of the legal executions to make.
#[derive(Clone)]
pub(super) struct ExecutionPlan<'a> {
    pub program: &'a Program,
    pub code: &'a Code,
    pub call: &'a Call,
    pub grid: Grid,
    pub math: Math,
    /// Before OpenCL C 2.0, the global fence was the only one for images.
    pub has_image_fence: bool,
    pub schedule: Interleaving,
    /// The seed of random errors, if the run is to make any.
    pub noise: Option<u64>,
    pub choices: Choices,
    pub detours: Option<Detours>,
    /// The component of an argument whose value trace is wanted.
    pub traced: Option<(usize, Component)>,
    pub budget: StepBudget<'a>,
    pub lists_faults: bool,
    pub speedups: Speedups,
    /// As in the settings.
    pub unset: Option<&'a [Bytes]>,
}

pub(super) struct Execution {
    /// The fault or the gap that stopped it. A run with forced choices gives its outputs as far as it got.
    pub ending: Result<Outputs, Finding>,
    /// The fault or the gap that ended a run with forced choices.
    pub cut_short_by: Option<Finding>,
    pub hazards: Hazards,
    /// Harmless faults, and gaps that it went past.
    pub findings: Vec<Finding>,
    /// Those that it went past, if it was to list them.
    pub faults: Vec<Finding>,
    pub steps: u64,
    pub steering: Steering,
    pub relied_on_atomics: bool,
    pub groups: Groups,
    pub probes: Probes,
    pub trace: Option<Trace>,
    /// The sites that loaded a scalar that was never set, or computed an unspecified value, and from what.
    pub warnings: FxHashMap<Site, Option<String>>,
}

/// Reads are not recorded in a buffer until it is first written. If there were some, the run starts again.
pub(super) fn execute(plan: &ExecutionPlan) -> Execution {
    /// A late write suggests that more may follow, each at the cost of a run.
    const LATE: u64 = 1 << 20;
    let mut tracked = Vec::new();
    let mut tracks_all = plan.unset.is_some();
    loop {
        let mut machine = Machine::new(plan);
        let mut cut_short_by = None;
        let ending = match machine.set_up(&|block| tracks_all || tracked.contains(&block)).and_then(|()| machine.run())
        {
            Ok(()) => Ok(machine.outputs()),
            Err(halt) => match *halt {
                Halt::Found(finding) if plan.choices.takes_other() || plan.detours.is_some() => {
                    cut_short_by = Some(finding);
                    Ok(machine.outputs())
                }
                Halt::Found(finding) => Err(finding),
                Halt::NotInDraft => unreachable!("this is the launch's own machine"),
                Halt::Untracked(block) => {
                    tracked.push(block);
                    tracks_all = machine.steps > LATE || tracked.len() > 16;
                    continue;
                }
            },
        };
        let Machine { groups, faults, findings, steps, steering, clock, probes, trace, warnings, .. } = machine;
        let relied_on_atomics = clock.relied_on_atomics;

        return Execution {
            ending,
            cut_short_by,
            hazards: Hazards::default(),
            findings,
            faults,
            steps,
            steering,
            relied_on_atomics,
            groups,
            probes,
            trace,
            warnings,
        };
    }
}

enum Halt {
    Found(Finding),
    /// This block was written after reads that were not recorded.
    Untracked(u32),
    /// A draft cannot do this.
    NotInDraft,
}

type Result<T, E = Box<Halt>> = std::result::Result<T, E>;

impl From<Finding> for Box<Halt> {
    #[cold]
    fn from(finding: Finding) -> Box<Halt> {
        Box::new(Halt::Found(finding))
    }
}

impl From<Misuse> for Finding {
    fn from(Misuse { message, rule }: Misuse) -> Finding {
        Finding { rule, ..Finding::new(FindingKind::BuiltinMisuse, message) }
    }
}

impl From<Misuse> for Box<Halt> {
    fn from(misuse: Misuse) -> Box<Halt> {
        Finding::from(misuse).into()
    }
}

impl From<Exhausted> for Box<Halt> {
    fn from(_: Exhausted) -> Box<Halt> {
        Finding::new(
            FindingKind::TooLarge,
            "the work-items synchronise more often than the interpreter's limit of 2^32",
        )
        .into()
    }
}

struct Machine<'a> {
    plan: &'a ExecutionPlan<'a>,
    code: &'a Code,
    memory: Memory<'a>,
    clock: Clock,
    group: WorkGroup,
    groups: Groups,
    /// The index of each group that has begun, in that order.
    begun: Vec<u32>,
    /// The work-item that is running. Its registers are lent to the loop in `execute`.
    item: Box<WorkItem<'a>>,
    /// What every item's registers start as, with the arguments in them.
    registers: Vec<Slot>,
    /// The state of finished items, to be used again. Without barriers there is only one.
    spare: SmallVec<[Box<WorkItem<'a>>; 1]>,
    /// Async copies that have not been waited for: the event, the stamp and the call.
    copies: Vec<(u64, u32, Site)>,
    printed: Vec<Printed>,
    printed_bytes: usize,
    findings: Vec<Finding>,
    faults: Vec<Finding>,
    reported: FxHashSet<(FindingKind, Option<Site>)>,
    /// For each racing read so far, whether it starts a compare-and-swap loop.
    swap_reads: FxHashMap<usize, bool>,
    steering: Steering,
    /// The promises of the kernel's own `restrict` parameters, with the accesses of all work-items so far.
    launch_restricts: Restricts,
    noise: Option<ChaCha8Rng>,
    probes: Probes,
    trace: Option<Trace>,
    warnings: FxHashMap<Site, Option<String>>,
    steps: u64,
    /// The count of steps at which the budget is next looked at, and at which this group began.
    next_poll: u64,
    group_began: u64,
    /// The most steps that a group has taken.
    longest_group: u64,
    is_draft: bool,
    /// Whether groups have affected each other in a way that drafts do not follow.
    needs_sequence: bool,
    backoff: Backoff,
    lockstep_backoff: Backoff,
    /// Buffers that are kept so that no op allocates.
    excerpt: Excerpt,
    operands: Vec<Slot>,
}

#[derive(Default)]
struct WorkItem<'a> {
    /// In its group.
    index: u32,
    pc: usize,
    /// The instruction after each call in progress.
    returns: Vec<u32>,
    registers: Vec<Slot>,
    private: Storage<'a>,
    /// The current life of each object.
    lives: Vec<u16>,
    /// The open regions in which a branch might have gone the other way.
    taints: Vec<(RegionId, Mark)>,
    /// All of those together. Whatever is stored meanwhile gets this mark.
    taint: Mark,
    /// How many tainted branches it has met since it was last free of taint.
    taint_depth: u32,
    tainted_branches: u64,
    /// The pixels that it has written since its last image fence.
    unfenced_pixels: FxHashSet<(ObjectId, usize)>,
    /// Whether any of the next three needs to see accesses.
    is_watched: bool,
    restricts: Restricts,
    sequencing: Sequencing,
    /// The depth of the outermost call to a `pure` or `const` function.
    pure_from: Option<usize>,
    /// How many atomics it has done, and how many of their results it has used.
    atomics: u32,
    draws: u32,
    /// The last such result.
    drawn: u64,
}

impl WorkItem<'_> {
    /// Makes this the state of an item that has not begun.
    fn restart(&mut self, index: usize, code: &Code) {
        self.index = index as u32;
        self.pc = code.entry as usize;
        self.taint = Mark::EXACT;
        self.atomics = 0;
        self.draws = 0;
        self.tainted_branches = 0;
        self.taints.clear();
        self.unfenced_pixels.clear();
    }

    #[inline(always)]
    fn sees_alive(&self, pointer: Pointer) -> bool {
        pointer.life() == 0 || self.lives.get(pointer.object() as usize) == Some(&pointer.life())
    }
}

impl<'a> Machine<'a> {
    fn new(plan: &'a ExecutionPlan<'a>) -> Machine<'a> {
        Machine {
            plan,
            code: plan.code,
            memory: Memory::default(),
            clock: Clock::new(plan.grid.group_items(), plan.grid.sub_group_size, plan.code.synchronises_finely),
            group: plan.grid.group(0),
            groups: Groups { interpreted: 0, total: plan.grid.groups() },
            begun: Vec::new(),
            item: Box::default(),
            registers: plan.code.registers.clone(),
            spare: SmallVec::new(),
            copies: Vec::new(),
            printed: Vec::new(),
            printed_bytes: 0,
            findings: Vec::new(),
            faults: Vec::new(),
            reported: FxHashSet::default(),
            swap_reads: FxHashMap::default(),
            steering: Steering::default(),
            launch_restricts: Restricts::default(),
            noise: plan.noise.map(ChaCha8Rng::seed_from_u64),
            probes: Probes::default(),
            trace: plan.traced.map(|(arg, component)| Trace::new(arg, component)),
            warnings: FxHashMap::default(),
            steps: 0,
            next_poll: 0,
            group_began: 0,
            longest_group: 0,
            is_draft: false,
            needs_sequence: false,
            backoff: Backoff::default(),
            lockstep_backoff: Backoff::default(),
            excerpt: Excerpt::default(),
            operands: Vec::new(),
        }
    }

    #[inline(always)]
    fn context(&self, site: Site) -> Context {
        Context { site, math: self.plan.math, choices: self.plan.choices }
    }

    /// Counts a warning, and keeps the `operation` with its values for a message.
    #[cold]
    fn warn(&mut self, site: Site, operation: impl FnOnce(&Self) -> Option<String>) {
        if !self.warnings.contains_key(&site) {
            self.warnings.insert(site, operation(self));
        }
    }

    /// Counts work, and now and then asks whether to go on.
    #[inline(always)]
    fn charge(&mut self, steps: u64) -> Result<()> {
        self.steps += steps;
        if self.steps >= self.next_poll { self.poll() } else { Ok(()) }
    }

    #[cold]
    fn poll(&mut self) -> Result<()> {
        self.steps += std::mem::take(&mut self.clock.work);
        self.next_poll = self.steps + execute::SLICE;
        let StepBudget { steps, group_steps, is_over, .. } = self.plan.budget;
        let message = if self.steps > steps {
            format!("the kernel did not finish in {steps} steps")
        } else if self.steps - self.group_began > group_steps {
            format!("a work-group did not finish in {group_steps} steps")
        } else if is_over() {
            "the kernel did not finish in time".into()
        } else {
            return self.memory.check_growth(self.clock.entries);
        };
        Err(Finding::new(FindingKind::Unfinished, message).into())
    }

    /// Adds the place, the work-item and the calls that led there.
    fn placed(&self, finding: Finding, item: &WorkItem, site: Site) -> Finding {
        let calls = item.returns.iter().skip(1).rev().map(|&pc| self.code.instructions[pc as usize - 1].site).collect();
        let id = self.plan.grid.global_id(&self.group, item.index as usize);
        Finding { site: finding.site.or(Some(site)), item: Some(id), calls, ..finding }
    }

    #[cold]
    fn halted(&self, mut halt: Box<Halt>, item: &WorkItem, site: Site) -> Box<Halt> {
        if let Halt::Found(finding) = &mut *halt {
            *finding = self.placed(finding.clone(), item, site);
        }
        halt
    }

    /// Reports something that does not stop the run, once for each place.
    fn note(&mut self, kind: FindingKind, site: Site, finding: impl FnOnce(&Self) -> Finding) {
        /// More of one kind would tell a reader nothing new.
        const MAX_FINDINGS: usize = 32;
        if (self.findings.len() < MAX_FINDINGS || !self.findings.iter().any(|known| known.kind == kind))
            && self.reported.insert((kind, Some(site)))
        {
            self.findings.push(self.placed(finding(self), &self.item, site));
        }
    }
}
