//! From an enqueue to its work on the contents of memory, and the host's own use of what it has mapped.

use std::hash::BuildHasher;
use std::time::Instant;

use opencl_sys::*;

use super::contents::{Piece, Place};
use super::launches::{Answer, Question};
use super::state::{Command, Doubt, Launch, Mapping, Objection, State, Work};
use super::translate::{self, RESULT};
use crate::api::{Action, Bytes, Call, Footprint, Handle, ObjectKind, Operation, Outcome, bytes_of};
use crate::capture::{WireArgument, WireImage, WireLaunch, WireMemory};
use crate::trace::{Check, Id, TraceCall, Value, data};

/// For one launch.
const MAX_INTERPRETED_BYTES: usize = 16 << 20;

fn checks_of(piece: Option<Piece>, base: Id, start: usize) -> impl Iterator<Item = Check> {
    let Piece { bytes, known } = piece.unwrap_or_default();
    known.into_iter().map(move |range| Check { base, offset: start + range.start, expected: data(&bytes[range]) })
}

fn pointer_in(call: &TraceCall) -> Option<(Id, usize)> {
    call.arguments
        .iter()
        .find_map(|value| if let Value::Pointer { base, offset } = *value { Some((base, offset)) } else { None })
}

impl State<'_> {
    pub(super) fn enqueue(&mut self, call: &TraceCall, told: &Call) -> Result<(), Objection> {
        let Action::Enqueue(request) = &told.action else { return Ok(()) };
        let context = self.context_of(call);
        let work = self.work(call, &request.operation)?;
        let places = self.shared_places(&work)?;
        let gates: Vec<Id> = self.model.gates_of(told).iter().map(|gate| gate.site).collect();
        let mut command = Command { id: 0, call: call.id, context, gates, work };
        let (footprints, checks) = if command.gates.is_empty() { self.run(&command)? } else { Default::default() };
        let answer = Some(translate::address_of(call.id, 0));
        let event = call.event().map(|event| event as Handle);
        self.model.end(told, Outcome { event, answer, footprints, ..Outcome::default() }, &|_| None);
        command.id = self.model.last_command().ok_or("the model has lost track of the commands")?;

        let queue = call.id_at(0).unwrap_or(0);
        let is_foreign = |event: &&Id| self.events.get(event).is_some_and(|(_, own)| *own != queue);
        self.unflushed.extend(call.wait_list().iter().filter(is_foreign).map(|&event| (call.id, event)));
        self.events.extend(call.event().map(|event| (event, (command.id, queue))));
        self.queues.entry(queue).or_default().running.push(command.id);
        places.into_iter().for_each(|store| self.shared_users.entry(store).or_default().push(command.id));
        self.follow_mapping(call, &request.operation, &command)?;
        if command.gates.is_empty() {
            self.started(&command, checks)
        } else {
            self.held.push(command)
        }
        Ok(())
    }

    /// Starts the commands that have waited only for this user event.
    pub(super) fn lift_gate(&mut self, event: Id) -> Result<(), Objection> {
        self.held.iter_mut().for_each(|command| command.gates.retain(|&gate| gate != event));
        for command in self.held.extract_if(.., |command| command.gates.is_empty()).collect::<Vec<_>>() {
            let (footprints, checks) = self.run(&command)?;
            self.model.set_footprints(command.id, &footprints);
            self.started(&command, checks);
        }
        Ok(())
    }

    fn started(&mut self, command: &Command, checks: Vec<Check>) {
        self.reads.extend((!checks.is_empty()).then_some((command.id, command.context, checks)));
        self.running.extend(matches!(command.work, Work::Launch(_)).then_some((command.id, command.context)));
    }

    fn work(&self, call: &TraceCall, operation: &Operation) -> Result<Work, Objection> {
        let discards = |flags: usize| call.number(flags) as u64 & CL_MAP_WRITE_INVALIDATE_REGION != 0;
        Ok(match (operation, call.name()) {
            (Operation::Transfer { to, .. }, "clEnqueueSVMMap") if discards(2) => {
                Work::Fill { to: self.place(to)?, pattern: None }
            }
            (_, "clEnqueueSVMMap" | "clEnqueueSVMUnmap") => Work::Nothing,
            (Operation::Transfer { from: Some(from), to }, _) => {
                Work::Copy { from: self.place(from)?, to: self.place(to)? }
            }
            (Operation::Transfer { from: None, to }, _) => Work::Fill {
                to: self.place(to)?,
                pattern: translate::pattern(call, self.creation(call.id_at(1).unwrap_or(0))?),
            },
            // What the host stores into a mapped image is not recorded.
            (Operation::Map { region, writes: true, .. }, name) if discards(3) || name == "clEnqueueMapImage" => {
                Work::Fill { to: self.place(region)?, pattern: None }
            }
            (_, "clEnqueueMigrateMemObjects")
                if call.number(3) as u64 & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 =>
            {
                let [memory] = call.arguments[2].ids() else {
                    return Err("it discards the contents of several objects".into());
                };
                Work::Fill { to: self.whole(*memory)?, pattern: None }
            }
            (Operation::Launch { kernel }, _) => Work::Launch(self.launch(call, *kernel as Id)?),
            _ => Work::Nothing,
        })
    }

    /// The allocations of shared memory that it uses.
    fn shared_places(&self, work: &Work) -> Result<Vec<usize>, Objection> {
        let places: Vec<&Place> = match work {
            Work::Copy { from, to } => vec![from, to],
            Work::Fill { to, .. } => vec![to],
            Work::Launch(launch) => {
                launch.arguments.iter().filter_map(|(_, memory)| Some(&memory.as_ref()?.0)).collect()
            }
            Work::Nothing => Vec::new(),
        };
        let mut mapped = self.mappings.iter().filter(|mapping| mapping.memory.is_none());
        if mapped.any(|mapping| places.iter().any(|place| place.overlaps(&mapping.place))) {
            return Err("it uses shared memory that is mapped".into());
        }
        Ok(places.into_iter().map(|place| place.store).filter(|&store| self.is_shared(store)).collect())
    }

    fn is_shared(&self, store: usize) -> bool {
        self.creation((store >> 4) as Id).is_ok_and(|creation| creation.name() == "clSVMAlloc")
    }

    fn follow_mapping(&mut self, call: &TraceCall, operation: &Operation, command: &Command) -> Result<(), Objection> {
        let mapping = |pointer, memory, place, flags: usize| Mapping {
            pointer,
            memory,
            place,
            command: command.id,
            context: command.context,
            is_writable: call.number(flags) as u64 != CL_MAP_READ,
        };
        let pointer = pointer_in(call).unwrap_or_default();
        match (operation, call.name()) {
            (Operation::Map { region, .. }, _) => {
                self.mappings.push(mapping((call.id, 0), call.id_at(1), self.place(region)?, 3))
            }
            (Operation::Transfer { to, .. }, "clEnqueueSVMMap") => {
                self.mappings.push(mapping(pointer, None, self.place(to)?, 2))
            }
            (_, name @ ("clEnqueueUnmapMemObject" | "clEnqueueSVMUnmap")) => {
                let memory = call.id_at(1).filter(|_| name == "clEnqueueUnmapMemObject");
                let open =
                    self.mappings.iter().position(|mapping| (mapping.pointer, mapping.memory) == (pointer, memory));
                let closed = self.mappings.remove(open.ok_or("its pointer is not mapped")?);
                self.shared_users.entry(closed.place.store).or_default().push(command.id);
            }
            _ => {}
        }
        Ok(())
    }

    /// A load or a store of the host's. It gives what a load must find.
    pub(super) fn access(&mut self, call: &TraceCall) -> Result<Vec<Check>, Objection> {
        let (base, offset) = pointer_in(call).unwrap_or_default();
        let stores = call.name() == "store";
        let size = call.number(if stores { 2 } else { 1 });
        let is_usable = |mapping: &&Mapping| {
            mapping.pointer == (base, offset)
                && size <= mapping.place.size()
                && (mapping.is_writable || !stores)
                && self.model.has_ended(mapping.command)
                && !self.cancelled.contains(&mapping.context)
        };
        let mapped =
            &self.mappings.iter().find(is_usable).ok_or("it uses memory that is not known to be mapped")?.place;
        let start = mapped.bytes.first().map_or(0, |range| range.start);
        let place = Place { bytes: bytes_of(start..start + size), ..*mapped };
        if stores {
            self.contents.write(&place, Some(&Piece::known(call.input(1).into())));
            return Ok(Vec::new());
        }
        Ok(checks_of(self.contents.read(&place), base, offset).collect())
    }

    /// Gives what a launch has touched, and what a read must bring.
    fn run(&mut self, command: &Command) -> Result<(Vec<Footprint>, Vec<Check>), Objection> {
        let mut checks = Vec::new();
        match &command.work {
            Work::Copy { from, to } => {
                let piece = self.contents.read(from);
                self.contents.write(to, piece.as_ref());
                if to.store % (RESULT + 1) != RESULT {
                    let all = Place { bytes: bytes_of(0..to.bytes.last().map_or(0, |range| range.end)), ..*to };
                    checks.extend(checks_of(self.contents.read(&all), command.call, 0));
                }
            }
            Work::Fill { to, pattern } => self.contents.fill(to, pattern.as_deref()),
            Work::Launch(launch) => return Ok((self.run_launch(launch, command)?, checks)),
            Work::Nothing => {}
        }
        Ok((Vec::new(), checks))
    }

    fn launch(&self, call: &TraceCall, kernel: Id) -> Result<Launch, Objection> {
        let kernel = self.kernels.get(&kernel).ok_or("its kernel is not there")?;
        if kernel.arguments.keys().enumerate().any(|(place, &index)| place != index) {
            return Err("an argument is not set".into());
        }
        let values: Vec<&Value> = kernel.arguments.values().map(|(_, value)| value).collect();
        let argument = |(index, (size, value)): (&usize, &(usize, Value))| {
            let memory = |memory, place, unset| (WireArgument::Memory { memory }, Some((place, unset)));
            let owner = values[..*index].iter().position(|earlier| *earlier == value);
            Ok(match (value, owner) {
                (Value::Input { bytes, .. }, _) => (WireArgument::Value { bytes: bytes.to_vec() }, None),
                (&Value::HandleOf(id), _) if self.kind_of(id) == Some(ObjectKind::Sampler) => {
                    let [normalized, addressing, filter] = [1, 2, 3].map(|index| self.made[&id].0.number(index) as u32);
                    (WireArgument::Sampler { normalized: normalized != 0, addressing, filter }, None)
                }
                (Value::HandleOf(_) | Value::Pointer { .. }, Some(owner)) => (WireArgument::SameAs { owner }, None),
                (&Value::HandleOf(id), None) => {
                    let described = WireMemory {
                        flags: self.flags_of(id),
                        image: image_of(self.creation(id)?),
                        ..WireMemory::default()
                    };
                    memory(described, self.whole(id)?, self.model.unset_bytes(id as Handle))
                }
                (&Value::Pointer { base, offset }, None) => {
                    memory(WireMemory::default(), self.place(&self.rest_of_allocation(base, offset)?)?, Bytes::new())
                }
                _ => (WireArgument::Size { bytes: *size }, None),
            })
        };
        let sizes = |index| call.numbers(index).iter().map(|&size| size as usize).collect();
        Ok(Launch {
            program: kernel.built.clone(),
            kernel: kernel.name.clone(),
            sizes: if call.name() == "clEnqueueTask" { vec![vec![1], vec![1]] } else { [4, 5, 3].map(sizes).into() },
            arguments: kernel.arguments.iter().map(argument).collect::<Result<_, Objection>>()?,
        })
    }

    fn run_launch(&mut self, launch: &Launch, command: &Command) -> Result<Vec<Footprint>, Objection> {
        let places = || launch.arguments.iter().map(|(_, memory)| memory.as_ref().map(|(place, _)| place));
        let started = Instant::now();
        let answer = match self.question(launch, command) {
            Ok(question) => self.launches.answer(question, self.time_left),
            Err(why) => Answer::Unchecked(why.into()).into(),
        };
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        match &*answer {
            Answer::Fault(fault) => Err(format!("its kernel has a fault: {fault}")),
            // Shared memory may hold addresses, which mean nothing in a replay.
            Answer::Unchecked(why)
                if !self.may_risk_launch || places().flatten().any(|place| self.is_shared(place.store)) =>
            {
                Err(format!("its kernel is not known to be safe: {why}"))
            }
            Answer::Unchecked(why) => {
                let circumstances = rustc_hash::FxBuildHasher.hash_one(launch.shape());
                self.doubts.insert(Doubt {
                    call: command.call,
                    why: format!("its kernel was not checked: {why}"),
                    circumstances,
                });
                places().flatten().for_each(|place| self.contents.write(place, None));
                Ok(Vec::new())
            }
            Answer::Ran { footprints, outputs } => {
                for ((place, footprint), output) in places().zip(footprints).zip(outputs) {
                    let Some((place, start)) = place.and_then(|place| Some((place, place.bytes.first()?.start))) else {
                        continue;
                    };
                    let written = footprint.written.iter().map(|range| start + range.start..start + range.end);
                    let bytes = if output.is_some() { written.collect() } else { place.bytes.clone() };
                    if output.is_some() || !footprint.is_const {
                        self.contents.write(&Place { bytes, ..*place }, output.as_ref());
                    }
                }
                Ok(footprints.clone())
            }
        }
    }

    fn question<'a>(&mut self, launch: &'a Launch, command: &Command) -> Result<Question<'a>, &'static str> {
        let places: Vec<&Place> = launch.arguments.iter().filter_map(|(_, memory)| Some(&memory.as_ref()?.0)).collect();
        if self.cancelled.contains(&command.context) {
            return Err("a user event of its context has failed");
        } else if places.iter().map(|place| place.size()).sum::<usize>() > MAX_INTERPRETED_BYTES {
            return Err("its data is too large");
        } else if (0..places.len()).any(|index| places[..index].iter().any(|other| other.overlaps(places[index]))) {
            return Err("two of its arguments overlap");
        }
        let mut arguments = Vec::new();
        for (argument, memory) in &launch.arguments {
            let mut argument = argument.clone();
            if let (WireArgument::Memory { memory }, Some((place, _))) = (&mut argument, memory) {
                let Piece { bytes, known } = self.contents.read(place).ok_or("its data is not known")?;
                memory.unset = known.gaps(&(0..bytes.len())).collect();
                memory.content = bytes;
            }
            arguments.push(argument);
        }
        let unset =
            launch.arguments.iter().map(|(_, memory)| memory.iter().flat_map(|(_, unset)| unset.clone()).collect());
        Ok(Question {
            program: &launch.program,
            kernel: &launch.kernel,
            launch: WireLaunch { sizes: launch.sizes.clone(), arguments, ..WireLaunch::default() },
            unset: unset.collect(),
        })
    }
}

fn image_of(creation: &TraceCall) -> Option<WireImage> {
    let [_, _, Value::Numbers(format), Value::Image(shape, _), ..] = &creation.arguments[..] else { return None };
    let sizes = shape[1..5].iter().map(|&size| size as usize).collect();
    Some(WireImage { shape: shape[0] as u32, order: format[0] as u32, channel: format[1] as u32, sizes })
}
