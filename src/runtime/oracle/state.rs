//! All that is known at one point of a trace.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::contents::{Contents, Place};
use super::launches::{Built, Launches, Takes};
use super::translate::{self, OFFSET_BITS, RESULT, store_of};
use crate::api::{Access, Bytes, CallId, CommandId, HOST, Handle, Model, ObjectKind, Region, bytes_in};
use crate::capture::WireArgument;
use crate::case::Digest;
use crate::trace::{Check, Gives, Id, TraceCall, Value};

/// Why a call is not known to be valid.
pub(super) type Objection = String;

/// Something that could not be checked, and may be the cause of a failure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Doubt {
    pub call: Id,
    pub why: String,
    /// Of all that could make it worse, so that a variant must leave that alone.
    pub(super) circumstances: u64,
}

/// What a command does to the contents of memory.
pub(super) enum Work {
    Copy {
        from: Place,
        to: Place,
    },
    /// With no pattern, the bytes are no longer known.
    Fill {
        to: Place,
        pattern: Option<Vec<u8>>,
    },
    Launch(Launch),
    Nothing,
}

pub(super) struct Launch {
    pub program: Arc<Built>,
    pub kernel: String,
    pub sizes: Vec<Vec<usize>>,
    /// Each without its contents; and for memory, where those are and which of them nothing has set.
    pub arguments: Vec<(WireArgument, Option<(Place, Bytes)>)>,
}

impl Launch {
    pub fn shape(&self) -> Digest {
        let arguments =
            self.arguments.iter().map(|(argument, memory)| (argument, memory.as_ref().map(|(place, _)| place.size())));
        Digest::of(&(self.program.digest, &self.sizes, arguments.collect::<Vec<_>>()))
    }
}

pub(super) struct Command {
    pub id: CommandId,
    pub call: Id,
    pub context: Id,
    /// The user events that hold it back.
    pub gates: Vec<Id>,
    pub work: Work,
}

#[derive(Clone)]
pub(super) struct Kernel {
    pub program: Id,
    pub built: Arc<Built>,
    pub name: String,
    /// `None` if they are not known.
    pub parameters: Option<Vec<Takes>>,
    /// Each argument's size and value.
    pub arguments: BTreeMap<usize, (usize, Value)>,
}

pub(super) struct Mapping {
    /// The id and the offset of the pointer that it gives.
    pub pointer: (Id, usize),
    /// `None` for shared virtual memory.
    pub memory: Option<Id>,
    pub place: Place,
    pub command: CommandId,
    pub context: Id,
    pub is_writable: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Some may have ended.
    pub running: Vec<CommandId>,
    pub last_flushed: Option<CommandId>,
}

pub(super) struct State<'a> {
    pub launches: &'a Launches,
    pub time_left: Duration,
    /// Whether a launch that is not known to end may be made.
    pub may_risk_launch: bool,
    /// Whether a write that blocks has ended when its call returns.
    pub writes_wait: bool,
    pub model: Model,
    pub calls_made: u64,
    /// The call that made each object or pointer, and its context.
    pub made: HashMap<Id, (TraceCall, Id)>,
    /// The call that made each of the model's storages.
    pub storages: HashMap<u64, Id>,
    pub contents: Contents,
    pub programs: HashMap<Id, Arc<Built>>,
    pub kernels: HashMap<Id, Kernel>,
    pub queues: BTreeMap<Id, Queue>,
    /// Each with its queue.
    pub events: HashMap<Id, (CommandId, Id)>,
    pub unset_user_events: BTreeSet<Id>,
    pub failed_events: HashSet<Id>,
    /// The contexts in which a user event has failed. The specification promises little there.
    pub cancelled: HashSet<Id>,
    /// Those of them in which that has terminated a command.
    pub terminated: HashSet<Id>,
    /// The user events that the commands there have waited for.
    pub abandoned_gates: Vec<Id>,
    pub mappings: Vec<Mapping>,
    pub held: Vec<Command>,
    /// Each with its context, and what the host must find once it has ended.
    pub reads: Vec<(CommandId, Id, Vec<Check>)>,
    /// Launches that have started, each with its context. Some may have ended.
    pub running: Vec<(CommandId, Id)>,
    /// The commands that have used each allocation of shared memory.
    pub shared_users: HashMap<usize, Vec<CommandId>>,
    /// A call that waits for another queue's event, and that event, whose queue has not been flushed since.
    pub unflushed: Vec<(Id, Id)>,
    pub doubts: BTreeSet<Doubt>,
    /// The calls that are known to be invalid, and that the driver has refused the application.
    pub invalid: HashSet<Id>,
}

impl<'a> State<'a> {
    pub fn new(launches: &'a Launches, time: Duration, may_risk_launch: bool, writes_wait: bool) -> State<'a> {
        State {
            launches,
            time_left: time,
            may_risk_launch,
            writes_wait,
            model: Model::default(),
            calls_made: 0,
            made: HashMap::new(),
            storages: HashMap::new(),
            contents: Contents::default(),
            programs: HashMap::new(),
            kernels: HashMap::new(),
            queues: BTreeMap::new(),
            events: HashMap::new(),
            unset_user_events: BTreeSet::new(),
            failed_events: HashSet::new(),
            cancelled: HashSet::new(),
            terminated: HashSet::new(),
            abandoned_gates: Vec::new(),
            mappings: Vec::new(),
            held: Vec::new(),
            reads: Vec::new(),
            running: Vec::new(),
            shared_users: HashMap::new(),
            unflushed: Vec::new(),
            doubts: BTreeSet::new(),
            invalid: HashSet::new(),
        }
    }

    pub fn next_call(&mut self, call: &TraceCall) -> CallId {
        self.calls_made += 1;
        CallId { number: self.calls_made, site: call.id }
    }

    pub fn creation(&self, id: Id) -> Result<&TraceCall, Objection> {
        self.made.get(&id).map(|(call, _)| call).ok_or_else(|| "it names something that is not there".into())
    }

    pub fn kind_of(&self, id: Id) -> Option<ObjectKind> {
        if let Gives::New(kind) = self.made.get(&id)?.0.function.gives() { Some(kind) } else { None }
    }

    pub fn is_alive(&self, kind: ObjectKind, id: Id) -> bool {
        self.model.is_alive((kind, id as Handle))
    }

    /// That of the first object which it names. A new context is its own.
    pub fn context_of(&self, call: &TraceCall) -> Id {
        call.ids().next().and_then(|first| self.made.get(&(first & !1))).map_or(call.id, |(_, context)| *context)
    }

    pub fn doubt(&mut self, call: Id, why: impl Into<String>) {
        self.doubts.insert(Doubt { call, why: why.into(), circumstances: 0 });
    }

    pub fn place(&self, region: &Region) -> Result<Place, Objection> {
        let outside = || "it reaches outside its memory".to_owned();
        let Access { storage, extent, bytes, is_sure, .. } = self.model.access_to(region, false).ok_or_else(outside)?;
        let image = region.memory.and_then(|memory| translate::geometry(self.creation(memory as Id).ok()?));
        let fits_image = image.is_none_or(|image| {
            (0..3).all(|axis| {
                region.extent[axis] > 0 && region.origin[axis].saturating_add(region.extent[axis]) <= image.extent[axis]
            })
        });
        let fits = fits_image && bytes.last().is_some_and(|last| last.end <= extent.end);
        let place = if storage == HOST {
            let store = region.offset >> OFFSET_BITS;
            let start = store << OFFSET_BITS;
            Place {
                store,
                bytes: bytes_in(bytes.into_iter().map(|range| range.start - start..range.end - start)),
                is_sure,
            }
        } else {
            Place { store: store_of(self.storages[&storage], RESULT), bytes, is_sure }
        };
        (fits && self.contents.holds(&place)).then_some(place).ok_or_else(outside)
    }

    /// All of a memory object.
    pub fn whole(&self, memory: Id) -> Result<Place, Objection> {
        let traits = translate::memory_traits(self.creation(memory)?);
        let bytes = Region::linear(Some(memory as Handle), 0, traits.size);
        self.place(&traits.image.map_or(bytes, |image| Region {
            extent: image.extent,
            pixels_of: bytes.memory,
            ..bytes
        }))
    }

    /// A memory object's flags, with those of the objects that it is a view of.
    pub fn flags_of(&self, memory: Id) -> u64 {
        let Ok(creation) = self.creation(memory) else { return 0 };
        let traits = translate::memory_traits(creation);
        traits.flags | traits.parent.map_or(0, |(parent, _)| self.flags_of(parent as Id))
    }

    /// From a pointer into shared memory to the end of its allocation.
    pub fn rest_of_allocation(&self, base: Id, offset: usize) -> Result<Region, Objection> {
        Ok(Region::linear(
            None,
            translate::address_of(base, offset),
            self.creation(base)?.number(2).saturating_sub(offset),
        ))
    }
}
