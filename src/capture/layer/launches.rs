//! Offers each launch to clreduce, and gives it what it asks for.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::driver::{About, Word, call_at, describe, device_of_queue, next, program_of_kernel};
use super::link::tell;
use super::memories::MemoryPlace;
use super::objects::{Kernel, Setting, known};
use super::programs::{Source, source_of};
use super::tables::entry;
use super::wire::{Message, WireArgument, WireLaunch, WireReply};

/// Why a launch cannot be recorded.
pub(super) type Obstacle = &'static str;

/// A kernel with the arguments that it had when it was enqueued, or put into a command buffer.
#[derive(Clone)]
pub(super) struct Pending {
    name: String,
    source: Result<Source, Obstacle>,
    kernel: Kernel,
    count: u32,
    sizes: Vec<Vec<usize>>,
}

impl Pending {
    /// `None` if the driver would refuse the handle.
    pub unsafe fn of(kernel: Word, sizes: [&[usize]; 3]) -> Option<Pending> {
        let state = known().kernels.get(&kernel)?.clone();
        Some(Pending {
            name: About::Kernel.text(kernel, 0x1190),
            source: source_of(program_of_kernel(kernel)),
            count: About::Kernel.get(kernel, 0x1191),
            kernel: state,
            sizes: sizes.map(<[usize]>::to_vec).into(),
        })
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

/// A launch that clreduce has been given. No other thread launches until it is dropped.
struct Told {
    /// By argument, each with its content before the launch.
    memories: Vec<Option<(MemoryPlace, Vec<u8>)>>,
    wants_outputs: bool,
    _turn: MutexGuard<'static, ()>,
}

pub(super) unsafe fn launch(pending: Option<Pending>, queue: Word, events: &[Word], call: impl FnOnce() -> i32) -> i32 {
    let told = pending.and_then(|pending| offer(&pending, queue, events, None));
    let status = call();
    if let Some(Told { memories, wants_outputs, _turn }) = told {
        // clFinish
        let ended = if status == 0 && wants_outputs { next!(47, queue => Word; i32) } else { status };
        let output = |memory: Option<(MemoryPlace, Vec<u8>)>| match memory {
            Some((place, before)) => place.read(queue).ok().map(|after| Some(after).filter(|after| *after != before)),
            None => Some(None),
        };
        let outputs = (ended == 0 && wants_outputs).then(|| memories.into_iter().map(output).collect()).flatten();
        tell(&Message::Launched { status: ended, outputs });
    }
    status
}

/// Nothing can be read between the commands of a buffer, so each launch is given the data from before the first.
pub(super) unsafe fn offer_command_buffer(launches: &[Pending], queue: Word, events: &[Word]) {
    for pending in launches {
        if let Some(_told) = offer(pending, queue, events, Some("its data is from before its whole command buffer")) {
            tell(&Message::Launched { status: 0, outputs: None });
        }
    }
}

unsafe fn offer(pending: &Pending, queue: Word, events: &[Word], caveat: Option<&str>) -> Option<Told> {
    static TURN: Mutex<()> = Mutex::new(());
    let obstacle = if pending.source.is_err() {
        pending.source.as_ref().err().copied()
    } else if pending.kernel.reaches_further {
        Some("it reaches memory that no argument points to")
    } else if IS_IN_CALLBACK.get() {
        Some("it was made in an event's callback, where no data may be read")
    } else if !known().unset_user_events.is_empty() {
        Some("a user event was pending, so reading its data could deadlock")
    } else {
        None
    };
    // The thread whose turn it is may be waiting for this one.
    let turn = obstacle.is_none().then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner));
    let kernel = pending.name.clone();
    let program = pending.source.as_ref().map_or(0, |source| source.digest);
    let reply = tell(&Message::Offer { kernel, program, obstacle: obstacle.map(Into::into) });
    let (turn, source) = turn.zip(pending.source.as_ref().ok()).filter(|_| reply.wants_inputs)?;
    let (places, mut launch) = inputs(pending, queue, events, &reply)
        .inspect_err(|why| _ = tell(&Message::Passed { why: why.to_string() }))
        .ok()?;
    launch.caveat = caveat.map(Into::into).or(launch.caveat);
    let program = (!reply.knows_program).then(|| source.program.clone());
    let message = Message::Launching { device: describe(device_of_queue(queue)), program, launch };
    tell(&message);
    let Message::Launching { launch, .. } = message else { return None };
    let before = |argument| if let WireArgument::Memory { memory } = argument { Some(memory.content) } else { None };
    let memories =
        places.into_iter().zip(launch.arguments).map(|(place, argument)| place.zip(before(argument))).collect();
    Some(Told { memories, wants_outputs: reply.wants_outputs, _turn: turn })
}

unsafe fn inputs(
    pending: &Pending,
    queue: Word,
    events: &[Word],
    reply: &WireReply,
) -> Result<(Vec<Option<MemoryPlace>>, WireLaunch), Obstacle> {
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
    if let Some(&first) = events.first() {
        // clWaitForEvents
        call_at!(entry(41, first), events.len() as u32 => u32, events.as_ptr() => *const Word; i32);
    }
    let argument = |index: usize| match (owner(index), places[index], settings[index]) {
        (Some(owner), ..) => Ok(WireArgument::SameAs { owner }),
        (_, Some(place), _) => place.memory(queue).map(|memory| WireArgument::Memory { memory }),
        (.., Setting::Bytes(bytes)) => Ok(sampler(bytes).unwrap_or(WireArgument::Value { bytes: bytes.clone() })),
        (.., Setting::Size(bytes)) => Ok(WireArgument::Size { bytes: *bytes }),
        (.., Setting::Pointer(_)) => Ok(WireArgument::Size { bytes: 0 }),
    };
    let arguments = (0..places.len()).map(argument).collect::<Result<_, _>>()?;
    let overlaps = distinct().enumerate().any(|(index, a)| distinct().take(index).any(|b| a.overlaps(b)));
    let caveat = if overlaps {
        Some("its arguments overlap in memory, and are recorded apart")
    } else if distinct().any(MemoryPlace::is_inside_allocation) {
        Some("what lies before a pointer in its allocation is left out")
    } else {
        None
    };
    let launch = WireLaunch { sizes: pending.sizes.clone(), arguments, caveat: caveat.map(Into::into) };
    Ok((places, launch))
}

unsafe fn sampler(bytes: &[u8]) -> Option<WireArgument> {
    let handle = bytes.try_into().ok().map(Word::from_ne_bytes).filter(|handle| known().samplers.contains(handle))?;
    let [normalized, addressing, filter] = [0x1152, 0x1153, 0x1154].map(|name| About::Sampler.get::<u32>(handle, name));
    Some(WireArgument::Sampler { normalized: normalized != 0, addressing, filter })
}
