//! Offers each launch to clreduce, and gives it what it asks for.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use opencl_sys::{CL_KERNEL_FUNCTION_NAME, CL_KERNEL_NUM_ARGS, CL_SUCCESS};
use serde_bytes::ByteBuf;

use super::commands::{Issue, WaitList, outcome};
use super::driver::{About, describe, device_of_queue, next, program_of_kernel};
use super::follow::checking;
use super::inputs::Inputs;
use super::kernels::{self, Kernel};
use super::link::{self, tell};
use super::memories::MemoryPlace;
use super::objects::known;
use super::programs::{self, Program, Source};
use super::wire::{HostChecks, Message, WireArgument, WireDevice, WireLaunch, WireReply};
use super::writes::{self, Quiet};
use super::{Handle, callbacks, deferred, queues};
use crate::api::{CallId, Outcome};

/// Why a launch cannot be recorded.
pub(super) type Obstacle = &'static str;

const REACHES_FURTHER: Obstacle = "it reaches memory that no argument points to";

/// A kernel with the arguments that it had when it was enqueued, or put into a command buffer.
#[derive(Clone)]
pub(super) struct Pending {
    handle: Handle,
    name: String,
    program: Option<Program>,
    pub kernel: Kernel,
    pub count: u32,
    pub sizes: Vec<Vec<usize>>,
    pub call: Option<CallId>,
    pub calls_behind: BTreeMap<u32, (CallId, Option<CallId>)>,
}

impl Pending {
    /// `None` if the driver would refuse the handle.
    pub unsafe fn of(kernel: Handle, sizes: [&[usize]; 3], call: Option<CallId>) -> Option<Pending> {
        let mut state = known().kernels.get(kernel)?.clone();
        // A kernel that is made in a link's callback is known before its program.
        let program = state.program.take().map(|(_, program)| program).or_else(|| {
            let program = program_of_kernel(kernel);
            known().programs.get(program).cloned()
        });
        let calls_behind = checking().model.calls_behind(kernel);
        Some(Pending {
            handle: kernel,
            name: About::Kernel.text(kernel, CL_KERNEL_FUNCTION_NAME),
            program,
            count: About::Kernel.get(kernel, CL_KERNEL_NUM_ARGS),
            kernel: state,
            sizes: sizes.map(<[usize]>::to_vec).into(),
            call,
            calls_behind,
        })
    }

    /// An error is an obstacle that no waiting removes.
    pub fn source_on(&self, device: Handle) -> Result<Source, Obstacle> {
        let source = self.program.as_ref().ok_or(programs::UNKNOWN)?.source_on(device)?;
        if self.kernel.reaches_further() { Err(REACHES_FURTHER) } else { Ok(source) }
    }

    /// The roots of all that it may write to.
    unsafe fn targets(&self, queue: Handle) -> Vec<Handle> {
        let of_arguments =
            self.kernel.arguments.values().filter_map(|setting| writes::root_of_argument(setting, queue));
        of_arguments.chain(self.kernel.reaches_further().then_some(writes::ANY_ROOT)).collect()
    }

    pub fn offer(&self, program: u64, obstacle: Option<Obstacle>) -> WireReply {
        let skipped = self.kernel.skipped;
        let reply =
            tell(&Message::Offer { kernel: self.name.clone(), skipped, program, obstacle: obstacle.map(Into::into) });
        kernels::skip_next(self.handle, reply.skip);
        reply
    }
}

pub(super) fn obstacle_to_waiting() -> Option<Obstacle> {
    if callbacks::is_inside() {
        Some("it was made in an event's callback, where no data may be read")
    } else if !known().unset_user_events.is_empty() {
        Some("a user event was pending, so reading its data could deadlock")
    } else {
        None
    }
}

/// A launch that clreduce has been given. No other thread launches until it is dropped.
struct Told {
    /// By argument, each with its content before the launch.
    memories: Vec<Option<(MemoryPlace, Vec<u8>)>>,
    wants_outputs: bool,
    /// `None` if other commands may write to its memory.
    quiet: Option<Quiet>,
    _turn: MutexGuard<'static, ()>,
}

impl Told {
    /// The content of each argument that the launch has changed, unless that cannot be told.
    unsafe fn outputs(&self, queue: Handle) -> Option<Vec<Option<ByteBuf>>> {
        let quiet = self.quiet.as_ref()?;
        let output = |memory: &Option<(MemoryPlace, Vec<u8>)>| match memory {
            Some((place, before)) => place.read(queue).ok().map(|after| (after != *before).then(|| after.into())),
            None => Some(None),
        };
        self.memories.iter().map(output).collect::<Option<_>>().filter(|_| quiet.has_lasted())
    }
}

pub(super) unsafe fn launch(
    kernel: Handle,
    sizes: [&[usize]; 3],
    queue: Handle,
    waits: WaitList,
    issue: &Issue,
    call: impl FnOnce(WaitList) -> i32,
) -> Outcome {
    let is_offered = issue.are_alive && !kernels::skips(kernel);
    let Some(pending) = is_offered.then(|| Pending::of(kernel, sizes, issue.call)).flatten() else {
        return outcome(writes::to_roots(queue, &[writes::ANY_ROOT], || call(waits)));
    };
    if link::checks() == HostChecks::Provoke
        && obstacle_to_waiting().is_some()
        && let Some(copies) = deferred::copy_inputs(&pending, queue, waits)
    {
        return outcome(copies.launch(pending, call));
    }
    let ended = |status, outputs| tell(&Message::Launched { status, outputs }).footprints;
    match offer(&pending, queue, waits, None) {
        Some(told) if told.wants_outputs => {
            let status = call(waits);
            let finished = if status == CL_SUCCESS { next!(clFinish(queue)) } else { status };
            let outputs = if finished == CL_SUCCESS { told.outputs(queue) } else { None };
            Outcome { footprints: ended(finished, outputs), ..outcome(status) }
        }
        // Nothing waits for this launch, so it may write while a later one is recorded.
        told => {
            let status = writes::to_roots(queue, &pending.targets(queue), || call(waits));
            Outcome { footprints: told.map(|_told| ended(status, None)).unwrap_or_default(), ..outcome(status) }
        }
    }
}

/// Nothing can be read between the commands of a buffer, so each launch is given the data from before the first.
pub(super) unsafe fn offer_command_buffer(launches: &[Pending], queue: Handle, waits: WaitList) {
    for pending in launches {
        if let Some(_told) = offer(pending, queue, waits, Some("its data is from before its whole command buffer")) {
            tell(&Message::Launched { status: CL_SUCCESS, outputs: None });
        }
    }
}

/// `None` if it is another thread's turn.
pub(super) fn try_turn() -> Option<MutexGuard<'static, ()>> {
    match TURN.try_lock() {
        Ok(turn) => Some(turn),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

static TURN: Mutex<()> = Mutex::new(());

unsafe fn take_turn(queue: Handle) -> MutexGuard<'static, ()> {
    try_turn().unwrap_or_else(|| {
        // The thread whose turn it is may be waiting for a command that this one has yet to flush.
        queues::flush_context(queue);
        TURN.lock().unwrap_or_else(PoisonError::into_inner)
    })
}

unsafe fn offer(pending: &Pending, queue: Handle, waits: WaitList, caveat: Option<&str>) -> Option<Told> {
    let device = device_of_queue(queue);
    let source = pending.source_on(device);
    let obstacle = source.as_ref().err().copied().or_else(obstacle_to_waiting);
    // The thread whose turn it is may be waiting for this one.
    let turn = obstacle.is_none().then(|| take_turn(queue));
    let reply = pending.offer(source.as_ref().map_or(0, |source| source.digest), obstacle);
    let (turn, source) = turn.zip(source.ok()).filter(|_| reply.wants_inputs)?;
    let pass = |why: &Obstacle| _ = tell(&Message::Passed { why: why.to_string() });
    let inputs = Inputs::of(pending, queue, reply.max_bytes).inspect_err(pass).ok()?;
    queues::flush_context(queue);
    if let Some(&first) = waits.handles().first() {
        next!(on first, clWaitForEvents(waits.count, waits.events));
    }
    let quiet = reply.wants_outputs.then(|| Quiet::begin(queue, inputs.distinct().map(|place| place.root))).flatten();
    let mut launch = inputs.launch(|place| place.memory(queue)).inspect_err(pass).ok()?;
    launch.caveat = caveat.map(Into::into).or(launch.caveat);
    let launch = announce(describe(device), source, &reply, launch)?;
    let before = |argument| if let WireArgument::Memory { memory } = argument { Some(memory.content) } else { None };
    let memories =
        inputs.places.into_iter().zip(launch.arguments).map(|(place, argument)| place.zip(before(argument))).collect();
    Some(Told { memories, wants_outputs: reply.wants_outputs, quiet, _turn: turn })
}

/// Gives the launch back, since its data may be large.
pub(super) fn announce(
    device: WireDevice,
    source: Source,
    reply: &WireReply,
    launch: WireLaunch,
) -> Option<WireLaunch> {
    let message = Message::Launching { device, program: (!reply.knows_program).then_some(source.program), launch };
    tell(&message);
    if let Message::Launching { launch, .. } = message { Some(launch) } else { None }
}
