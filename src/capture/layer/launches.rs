//! Offers each launch to clreduce, and gives it what it asks for.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use super::driver::{About, Word, call_at, describe, device_of_queue, next, program_of_kernel};
use super::kernels::Kernel;
use super::link::tell;
use super::memories::MemoryPlace;
use super::objects::{Setting, known};
use super::programs::{self, Program, Source};
use super::tables::entry;
use super::wire::{Message, WireArgument, WireLaunch, WireReply};
use super::writes::{self, Quiet};
use super::{queues, system};

/// Why a launch cannot be recorded.
pub(super) type Obstacle = &'static str;

const REACHES_FURTHER: Obstacle = "it reaches memory that no argument points to";
const HOLDS_ADDRESS: Obstacle = "an argument that is passed by value is an address, which a replay could not follow";

/// A kernel with the arguments that it had when it was enqueued, or put into a command buffer.
#[derive(Clone)]
pub(super) struct Pending {
    name: String,
    program: Option<Program>,
    kernel: Kernel,
    count: u32,
    sizes: Vec<Vec<usize>>,
}

impl Pending {
    /// `None` if the driver would refuse the handle.
    pub unsafe fn of(kernel: Word, sizes: [&[usize]; 3]) -> Option<Pending> {
        let mut state = known().kernels.get(kernel)?.clone();
        // A kernel that is made in a link's callback is known before its program.
        let program = state.program.take().map(|(_, program)| program).or_else(|| {
            let program = program_of_kernel(kernel);
            known().programs.get(program).cloned()
        });
        Some(Pending {
            name: About::Kernel.text(kernel, 0x1190),
            program,
            count: About::Kernel.get(kernel, 0x1191),
            kernel: state,
            sizes: sizes.map(<[usize]>::to_vec).into(),
        })
    }

    fn source_on(&self, device: Word) -> Result<Source, Obstacle> {
        self.program.as_ref().ok_or(programs::UNKNOWN)?.source_on(device)
    }

    /// The roots of all that it may write to.
    unsafe fn targets(&self, queue: Word) -> Vec<Word> {
        let of_arguments =
            self.kernel.arguments.values().filter_map(|setting| writes::root_of_argument(setting, queue));
        of_arguments.chain(self.kernel.reaches_further().then_some(writes::ANY_ROOT)).collect()
    }
}

pub(super) type Callback = unsafe extern "system" fn(Word, i32, Word);

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// A callback may enqueue a kernel, but must not wait for anything.
pub(super) unsafe fn set_callback(event: Word, kind: i32, callback: Callback, data: Word) -> i32 {
    unsafe extern "system" fn marked(event: Word, status: i32, boxed: Word) {
        let (callback, data) = *Box::from_raw(boxed as *mut (Callback, Word));
        let outer = IS_IN_CALLBACK.replace(true);
        callback(event, status, data);
        IS_IN_CALLBACK.set(outer);
    }
    next!(81, event => Word, kind => i32, marked => Callback, Box::into_raw(Box::new((callback, data))) as Word => Word; i32)
}

pub(super) fn obstacle_to_waiting() -> Option<Obstacle> {
    if IS_IN_CALLBACK.get() {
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
    unsafe fn outputs(&self, queue: Word) -> Option<Vec<Option<Vec<u8>>>> {
        let quiet = self.quiet.as_ref()?;
        let output = |memory: &Option<(MemoryPlace, Vec<u8>)>| match memory {
            Some((place, before)) => place.read(queue).ok().map(|after| Some(after).filter(|after| after != before)),
            None => Some(None),
        };
        self.memories.iter().map(output).collect::<Option<_>>().filter(|_| quiet.has_lasted())
    }
}

pub(super) unsafe fn launch(pending: Option<Pending>, queue: Word, events: &[Word], call: impl FnOnce() -> i32) -> i32 {
    let Some(pending) = pending else { return writes::to_roots(queue, &[writes::ANY_ROOT], call) };
    match offer(&pending, queue, events, None) {
        Some(told) if told.wants_outputs => {
            let status = call();
            let ended = if status == 0 { finish(queue) } else { status };
            let outputs = if ended == 0 { told.outputs(queue) } else { None };
            tell(&Message::Launched { status: ended, outputs });
            status
        }
        // Nothing waits for this launch, so it may write while a later one is recorded.
        told => {
            let status = writes::to_roots(queue, &pending.targets(queue), call);
            if let Some(_told) = told {
                tell(&Message::Launched { status, outputs: None });
            }
            status
        }
    }
}

unsafe fn finish(queue: Word) -> i32 {
    next!(47, queue => Word; i32)
}

/// Nothing can be read between the commands of a buffer, so each launch is given the data from before the first.
pub(super) unsafe fn offer_command_buffer(launches: &[Pending], queue: Word, events: &[Word]) {
    for pending in launches {
        if let Some(_told) = offer(pending, queue, events, Some("its data is from before its whole command buffer")) {
            tell(&Message::Launched { status: 0, outputs: None });
        }
    }
}

unsafe fn take_turn(queue: Word) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    match TURN.try_lock() {
        Ok(turn) => turn,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => {
            // The thread whose turn it is may be waiting for a command that this one has yet to flush.
            queues::flush_context(queue);
            TURN.lock().unwrap_or_else(PoisonError::into_inner)
        }
    }
}

unsafe fn offer(pending: &Pending, queue: Word, events: &[Word], caveat: Option<&str>) -> Option<Told> {
    let device = device_of_queue(queue);
    let source = pending.source_on(device);
    let obstacle = if let Err(why) = source {
        Some(why)
    } else if pending.kernel.reaches_further() {
        Some(REACHES_FURTHER)
    } else {
        obstacle_to_waiting()
    };
    // The thread whose turn it is may be waiting for this one.
    let turn = obstacle.is_none().then(|| take_turn(queue));
    let kernel = pending.name.clone();
    let program = source.as_ref().map_or(0, |source| source.digest);
    let reply = tell(&Message::Offer { kernel, program, obstacle: obstacle.map(Into::into) });
    let (turn, source) = turn.zip(source.ok()).filter(|_| reply.wants_inputs)?;
    let Inputs { places, mut launch, quiet } = inputs(pending, queue, events, &reply)
        .inspect_err(|why| _ = tell(&Message::Passed { why: why.to_string() }))
        .ok()?;
    launch.caveat = caveat.map(Into::into).or(launch.caveat);
    let program = (!reply.knows_program).then_some(source.program);
    let message = Message::Launching { device: describe(device), program, launch };
    tell(&message);
    let Message::Launching { launch, .. } = message else { return None };
    let before = |argument| if let WireArgument::Memory { memory } = argument { Some(memory.content) } else { None };
    let memories =
        places.into_iter().zip(launch.arguments).map(|(place, argument)| place.zip(before(argument))).collect();
    Some(Told { memories, wants_outputs: reply.wants_outputs, quiet, _turn: turn })
}

struct Inputs {
    /// By argument.
    places: Vec<Option<MemoryPlace>>,
    launch: WireLaunch,
    quiet: Option<Quiet>,
}

unsafe fn inputs(pending: &Pending, queue: Word, events: &[Word], reply: &WireReply) -> Result<Inputs, Obstacle> {
    let settings = (0..pending.count).map(|index| pending.kernel.arguments.get(&index));
    let settings: Vec<&Setting> =
        settings.collect::<Option<_>>().ok_or("an argument was not set by any call that clreduce knows")?;
    let places: Vec<Option<MemoryPlace>> =
        settings.iter().map(|setting| MemoryPlace::of(setting, queue)).collect::<Result<_, _>>()?;
    let owner = |index: usize| places[..index].iter().position(|other| other.is_some() && *other == places[index]);
    let distinct = || (0..places.len()).filter(|&index| owner(index).is_none()).filter_map(|index| places[index]);
    if distinct().map(|place| place.size as u64).sum::<u64>() > reply.max_bytes {
        return Err("its data is larger than --max-mb allows");
    }
    queues::flush_context(queue);
    if let Some(&first) = events.first() {
        // clWaitForEvents
        call_at!(entry(41, first), events.len() as u32 => u32, events.as_ptr() => *const Word; i32);
    }
    let quiet = reply.wants_outputs.then(|| Quiet::begin(queue, distinct().map(|place| place.root))).flatten();
    let argument = |index: usize| match (owner(index), places[index], settings[index]) {
        (Some(owner), ..) => Ok(WireArgument::SameAs { owner }),
        (_, Some(place), _) => place.memory(queue).map(|memory| WireArgument::Memory { memory }),
        (.., setting @ Setting::Bytes(bytes)) => match sampler(setting) {
            Some(sampler) => Ok(sampler),
            None if setting.word().is_some_and(|value| is_host_address(value, queue)) => Err(HOLDS_ADDRESS),
            None => Ok(WireArgument::Value { bytes: bytes.clone() }),
        },
        (.., Setting::Size(bytes)) => Ok(WireArgument::Size { bytes: *bytes }),
        (.., Setting::Pointer(_)) => Ok(WireArgument::Size { bytes: 0 }),
    };
    let arguments: Vec<WireArgument> = (0..places.len()).map(argument).collect::<Result<_, _>>()?;
    let holds_pointer = |argument: &WireArgument| match argument {
        WireArgument::Memory { memory } => distinct().any(|place| place.is_pointed_to_by(&memory.content)),
        WireArgument::Value { bytes } => distinct().any(|place| place.is_pointed_to_by(bytes)),
        _ => false,
    };
    if arguments.iter().any(holds_pointer) {
        return Err("its data holds pointers into shared memory");
    }
    let overlaps = distinct().enumerate().any(|(index, a)| distinct().take(index).any(|b| a.overlaps(b)));
    let caveat = if overlaps {
        Some("its arguments overlap in memory, and are recorded apart")
    } else if distinct().any(MemoryPlace::is_inside_allocation) {
        Some("what lies before a pointer in its allocation is left out")
    } else {
        None
    };
    let launch = WireLaunch { sizes: pending.sizes.clone(), arguments, caveat: caveat.map(Into::into) };
    Ok(Inputs { places, launch, quiet })
}

/// A device that shares all of the process's memory lets a kernel use any address, and needs no word of that.
unsafe fn is_host_address(value: Word, queue: Word) -> bool {
    const FINE_GRAIN_SYSTEM: u64 = 1 << 2;
    // Below this, an ordinary number could well be an address by chance.
    const LOWEST: u64 = 1 << 32;
    value as u64 >= LOWEST
        && system::is_mapped(value)
        && (About::Device.get::<u64>(device_of_queue(queue), 0x1053) & FINE_GRAIN_SYSTEM != 0
            || MemoryPlace::of_pointer(value, queue).is_some())
}

unsafe fn sampler(setting: &Setting) -> Option<WireArgument> {
    let handle = setting.word().filter(|handle| known().samplers.contains(handle))?;
    let [normalized, addressing, filter] = [0x1152, 0x1153, 0x1154].map(|name| About::Sampler.get::<u32>(handle, name));
    Some(WireArgument::Sampler { normalized: normalized != 0, addressing, filter })
}
