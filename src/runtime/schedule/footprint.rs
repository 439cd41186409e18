//! What each call reads and writes. Two calls may change places if neither writes what the other touches.

use std::collections::{BTreeMap, HashMap, HashSet};

use opencl_sys::CL_MEM_READ_ONLY;

use crate::api::ObjectKind;
use crate::trace::{Gives, Id, TraceCall, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resource {
    /// That an object exists.
    Life(Id),
    /// A queue's commands, an allocation's bytes, a kernel's arguments, a program's code or an event's status.
    State(Id),
    /// What the host knows of the commands that this queue had before the threads started.
    Backlog(Id),
    /// The counter from which `repro.c` numbers its callbacks.
    Callbacks,
}

#[derive(Clone, Default)]
pub(super) struct Footprint {
    pub reads: HashSet<Resource>,
    pub writes: HashSet<Resource>,
}

impl Footprint {
    pub fn all(&self) -> impl Iterator<Item = Resource> {
        self.reads.iter().chain(&self.writes).copied()
    }

    pub fn conflicts_with(&self, other: &Footprint) -> bool {
        self.writes.iter().any(|own| other.reads.contains(own)) || self.all().any(|own| other.writes.contains(&own))
    }

    pub fn add(&mut self, other: &Footprint) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }
}

pub(super) type Footprints = HashMap<Id, Footprint>;

/// How the objects that were made so far hang together.
#[derive(Default)]
struct Objects {
    /// The allocation behind each memory object and each pointer.
    allocations: HashMap<Id, Id>,
    /// The allocations that no kernel may write.
    read_only: HashSet<Id>,
    /// By kernel.
    programs: HashMap<Id, Id>,
    /// By kernel: the arguments that are objects or pointers.
    arguments: HashMap<Id, BTreeMap<usize, Id>>,
    /// From OpenCL C 2.0 on, the kernels of a program may share variables.
    may_have_globals: bool,
}

pub(super) fn footprints(calls: &[TraceCall]) -> Footprints {
    let mut objects = Objects::default();
    let mut footprints = Footprints::new();
    // From the second turn of a loop on, a launch has the arguments that the turn before has left.
    for call in calls.iter().chain(calls.iter().filter(|call| call.is_repeated)) {
        objects.follow(call);
        footprints.entry(call.id).or_default().add(&objects.footprint(call));
    }
    footprints
}

impl Objects {
    fn follow(&mut self, call: &TraceCall) {
        let first = call.id_at(0).unwrap_or(0);
        match call.name() {
            "clCreateKernel" => _ = self.programs.insert(call.id, first),
            "clCloneKernel" => {
                self.programs.extend(self.programs.get(&first).map(|&program| (call.id, program)));
                self.arguments.insert(call.id, self.arguments.get(&first).cloned().unwrap_or_default());
            }
            "clSetKernelArg" | "clSetKernelArgSVMPointer" => {
                let arguments = self.arguments.entry(first).or_default();
                // If it was refused, a launch may have either value.
                let index = if call.refused.is_some() { usize::MAX - call.id as usize } else { call.number(1) };
                arguments.remove(&index);
                arguments.extend(call.ids().nth(1).map(|object| (index, object)));
            }
            _ if call.builds() => self.may_have_globals |= regex::regex!("(?i)CL[23+]|c\\+\\+").is_match(call.text(3)),
            _ if matches!(call.function.gives(), Gives::New(ObjectKind::Memory) | Gives::Pointer) => {
                let parent = call.ids().find_map(|id| self.allocations.get(&id).copied());
                self.allocations.insert(call.id, parent.unwrap_or(call.id));
                if parent.is_none() && call.number(1) as u64 & CL_MEM_READ_ONLY != 0 {
                    self.read_only.insert(call.id);
                }
            }
            _ => {}
        }
    }

    fn footprint(&self, call: &TraceCall) -> Footprint {
        use Resource::{Callbacks, Life, State};
        let mut reads: HashSet<Resource> = call.ids().map(Life).collect();
        let mut writes: HashSet<Resource> = [call.id].into_iter().chain(call.event()).map(Life).collect();
        let [first, second] = [0, 1].map(|index| call.id_at(index).unwrap_or(0));
        let allocations = call.ids().filter_map(|id| self.allocations.get(&id).copied());
        if call.is_command() || !call.function.is_in_opencl() {
            let changes_none = call.name().starts_with("clEnqueueRead")
                && !call.arguments.iter().any(|value| matches!(value, Value::Pointer { .. }));
            if changes_none { &mut reads } else { &mut writes }.extend(allocations.map(State));
            writes.insert(State(first));
        }
        match call.name() {
            "clEnqueueNDRangeKernel" | "clEnqueueTask" => {
                reads.insert(State(second));
                for &argument in self.arguments.get(&second).into_iter().flat_map(BTreeMap::values) {
                    reads.insert(Life(argument));
                    let Some(&allocation) = self.allocations.get(&argument) else { continue };
                    if self.read_only.contains(&allocation) { &mut reads } else { &mut writes }
                        .insert(State(allocation));
                }
                let program = self.programs.get(&second).copied().map(State);
                if self.may_have_globals { &mut writes } else { &mut reads }.extend(program);
            }
            "clSetEventCallback" => _ = writes.insert(Callbacks),
            "clSVMFree" => writes.extend([Life(second), State(second)]),
            // A program with kernels cannot be built again.
            "clReleaseKernel" => {
                reads.extend(self.programs.get(&first).copied().map(State));
                writes.insert(Life(first));
            }
            // It flushes the queue.
            "clReleaseCommandQueue" => writes.extend([Life(first), State(first)]),
            _ if call.releases() => _ = writes.insert(Life(first)),
            "clCreateKernel" | "clLinkProgram" => reads.extend(call.ids().map(State)),
            name if name.starts_with("clGet") => reads.extend(call.ids().map(State)),
            "clFlush" | "clFinish" | "clCloneKernel" => _ = writes.insert(State(first)),
            name if name.starts_with("clSet") || call.builds() => _ = writes.insert(State(first)),
            _ => {}
        }
        Footprint { reads, writes }
    }
}
