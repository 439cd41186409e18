//! Takes one call of a trace, and says what it must give.

use std::sync::Arc;

use opencl_sys::*;

use super::launches::Built;
use super::state::{Kernel, Objection, State};
use super::translate::{self, RESULT, store_of};
use crate::api::{Action, Argument, Call, Handle, HostFindingKind, Notice, ObjectKind, Outcome, Region};
use crate::case::Digest;
use crate::trace::{Check, Gives, Id, PlannedCall, TraceCall, UNKNOWN_ERROR, Value, data};
use crate::worker;

/// Says whether a new program with this source builds with these options.
pub(super) type Builds<'a> = &'a dyn Fn(&str, &str) -> bool;

/// Whether a valid call may rightly fail with it.
pub(crate) fn is_excusable(status: i32) -> bool {
    worker::is_shortage(status) || matches!(status, CL_MISALIGNED_SUB_BUFFER_OFFSET | CL_MAP_FAILURE | UNKNOWN_ERROR)
}

impl State<'_> {
    /// The flag says whether any other status than the planned one is the driver's fault.
    pub(super) fn step(&mut self, call: &TraceCall, builds: Builds) -> Result<(PlannedCall, bool), Objection> {
        let told = self.translate(call);
        for (index, _, value) in call.described() {
            match value {
                Value::Input { bytes, .. } => self.contents.add_known(store_of(call.id, index), bytes),
                Value::Output { size, .. } => self.contents.add(store_of(call.id, index), *size, true),
                _ => {}
            }
        }
        let validity = self.validate(call, &told);
        let must_succeed = validity.is_ok() && (self.must_succeed(call) || self.is_wrongly_refused_build(call, builds));
        let refused = call.refused.filter(|&status| !must_succeed || is_excusable(status));
        let context = self.context_of(call);
        let may_give_any = (self.cancelled.contains(&context) && (call.is_command() || call.blocks()))
            || call.name().starts_with("clGet");
        if call.is_command() && self.terminated.contains(&context) {
            self.doubt(call.id, "a command of its context was terminated, after which the context need not work");
        }
        if call.is_command() && call.wait_list().iter().any(|event| self.failed_events.contains(event)) {
            self.terminated.insert(context);
        }
        let mut checks = Vec::new();
        match refused {
            None => validity?,
            Some(_) => self.invalid.extend(validity.is_err().then_some(call.id)),
        }
        self.model.begin(&told, &|_| None);
        match refused {
            Some(status) => self.refuse(call, &told, status),
            None => checks = self.perform(call, &told)?,
        }
        self.note_flushes(call);
        self.hear_model()?;
        if call.blocks() {
            self.running.retain(|(command, _)| !self.model.has_ended(*command));
            let ended = self.reads.extract_if(.., |(command, ..)| self.model.has_ended(*command));
            checks.extend(
                ended.filter(|(_, context, _)| !self.cancelled.contains(context)).flat_map(|(.., checks)| checks),
            );
        }
        // Without the application's place for it, a status is not known.
        let status = Some(refused.unwrap_or(CL_SUCCESS)).filter(|&status| !may_give_any && status != UNKNOWN_ERROR);
        Ok((PlannedCall { call: call.clone(), status, checks }, must_succeed && refused.is_none()))
    }

    fn translate(&mut self, call: &TraceCall) -> Call {
        let argument = match call.arguments.last() {
            Some(&Value::HandleOf(id)) => self.kind_of(id).map(|kind| Argument::Object((kind, id as Handle))),
            Some(&Value::Pointer { base, offset }) => self
                .rest_of_allocation(base, offset)
                .ok()
                .map(|rest| Argument::Shared(rest.offset..rest.offset + rest.extent[0])),
            _ => None,
        };
        let mut action = translate::action(call, argument.unwrap_or(Argument::Plain));
        if let Action::Enqueue(request) = &mut action {
            request.blocks &= self.writes_wait || !call.is_write();
        }
        Call {
            id: self.next_call(call),
            thread: 0,
            is_in_callback: false,
            is_sampled: false,
            objects: translate::objects(call),
            action,
        }
    }

    /// Only the driver can say that a source is valid, so a new program is its witness.
    fn is_wrongly_refused_build(&self, call: &TraceCall, builds: Builds) -> bool {
        let source = call.id_at(0).and_then(|program| self.creation(program).ok());
        let source = source.filter(|creation| creation.name() == "clCreateProgramWithSource");
        call.name() == "clBuildProgram"
            && call.refused.is_some()
            && source.is_some_and(|source| builds(source.text(2), call.text(3)))
    }

    fn refuse(&mut self, call: &TraceCall, told: &Call, status: i32) {
        if call.name() == "clBuildProgram" && status == CL_BUILD_PROGRAM_FAILURE {
            self.programs.remove(&call.id_at(0).unwrap_or(0));
        }
        self.model.end(told, Outcome { status, ..Outcome::default() }, &|_| None);
    }

    fn perform(&mut self, call: &TraceCall, told: &Call) -> Result<Vec<Check>, Objection> {
        if matches!(call.function.gives(), Gives::New(_) | Gives::Pointer) || call.event().is_some() {
            self.made.insert(call.id, (call.clone(), self.context_of(call)));
        }
        if call.is_command() {
            return self.enqueue(call, told).map(|()| Vec::new());
        }
        let made = Vec::from_iter(translate::traits(call).map(|traits| (call.id as Handle, traits)));
        self.model.end(told, Outcome { made, ..Outcome::default() }, &|_| None);
        let first = call.id_at(0).unwrap_or(0);
        match call.name() {
            "load" | "store" => return self.access(call),
            "clGetEventInfo" | "clGetMemObjectInfo" => return Ok(Vec::from_iter(self.answer_to(call))),
            _ if matches!(told.action, Action::Create { kind: ObjectKind::Memory, .. }) => {
                self.add_memory(call, told.id.number)?
            }
            "clSVMAlloc" => self.contents.add(
                store_of(call.id, RESULT),
                call.number(2),
                call.number(1) as u64 & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0,
            ),
            "clSVMFree" => {
                let freed = call.id_at(1).unwrap_or(0);
                self.made.remove(&freed);
                self.contents.stores.remove(&store_of(freed, RESULT));
                self.mappings.retain(|mapping| mapping.pointer.0 != freed);
            }
            "clBuildProgram" | "clCompileProgram" | "clLinkProgram" => self.build(call)?,
            "clCreateKernel" => {
                let parameters = self.launches.parameters(&self.programs[&first], call.text(1))?;
                let kernel = Kernel {
                    program: first,
                    parameters,
                    built: self.programs[&first].clone(),
                    name: call.text(1).into(),
                    arguments: Default::default(),
                };
                self.kernels.insert(call.id, kernel);
            }
            "clCloneKernel" => _ = self.kernels.insert(call.id, self.kernels[&first].clone()),
            "clSetKernelArg" | "clSetKernelArgSVMPointer" => {
                let value = call.arguments[call.arguments.len() - 1].clone();
                if self.kernels[&first].parameters.is_none() {
                    self.doubt(call.id, "it is not known what the kernel's parameter takes");
                }
                self.kernels
                    .entry(first)
                    .and_modify(|kernel| _ = kernel.arguments.insert(call.number(1), (call.number(2), value)));
            }
            "clCreateUserEvent" => _ = self.unset_user_events.insert(call.id),
            "clSetUserEventStatus" => self.set_user_event(call, first)?,
            _ => {}
        }
        Ok(Vec::new())
    }

    fn build(&mut self, call: &TraceCall) -> Result<(), Objection> {
        let mut options = call.text(3).to_owned();
        let (program, source) = if call.name() == "clLinkProgram" {
            let only = if let [unit] = call.arguments[5].ids() { self.programs.get(unit) } else { None };
            options.extend(only.map(|unit| format!(" {}", unit.options)));
            (call.id, only.and_then(|unit| unit.source.clone()))
        } else {
            let creation = self.creation(call.id_at(0).unwrap_or(0))?;
            (creation.id, (creation.name() == "clCreateProgramWithSource").then(|| creation.text(2).to_owned()))
        };
        let is_executable = call.name() != "clCompileProgram" && !options.contains("-create-library");
        self.programs.insert(
            program,
            Arc::new(Built { digest: Digest::of(&(&source, &options)), source, options, is_executable }),
        );
        Ok(())
    }

    fn add_memory(&mut self, call: &TraceCall, storage: u64) -> Result<(), Objection> {
        let traits = translate::memory_traits(call);
        if traits.parent.is_some() {
            return Ok(());
        }
        self.storages.insert(storage, call.id);
        self.contents.add(store_of(call.id, RESULT), traits.size, true);
        if traits.flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0 {
            let mut given = Region::linear(None, traits.host_pointer, traits.size);
            if let (Some(image), Value::Image(shape, _)) = (traits.image, &call.arguments[3]) {
                let pitches = [shape[5] as usize, shape[6] as usize];
                given = Region { extent: image.extent, pitches, pixels_of: Some(call.id as Handle), ..given };
            }
            let piece = self.contents.read(&self.place(&given)?);
            self.contents.write(&self.whole(call.id)?, piece.as_ref());
        }
        Ok(())
    }

    fn set_user_event(&mut self, call: &TraceCall, event: Id) -> Result<(), Objection> {
        self.unset_user_events.remove(&event);
        if call.cancels() {
            let context = self.context_of(call);
            self.cancelled.insert(context);
            self.failed_events.insert(event);
            for command in self.held.extract_if(.., |command| command.context == context) {
                self.abandoned_gates.extend(command.gates);
                self.terminated.insert(context);
            }
            if self.running.iter().any(|(command, own)| *own == context && !self.model.has_ended(*command)) {
                self.doubt(call.id, "a kernel of its context may still be running when the process ends");
            }
        } else {
            self.lift_gate(event)?;
        }
        self.model.set_user_event(event as Handle, call.cancels(), &|_| None);
        Ok(())
    }

    /// For the few queries that have only one right answer.
    fn answer_to(&self, query: &TraceCall) -> Option<Check> {
        let subject = query.id_at(0)?;
        let expected = match query.number(1) as u32 {
            _ if self.cancelled.contains(&self.context_of(query)) => return None,
            CL_EVENT_COMMAND_EXECUTION_STATUS if self.model.has_ended(self.events.get(&subject)?.0) => {
                CL_COMPLETE.to_ne_bytes().to_vec()
            }
            CL_MEM_SIZE => {
                let traits = translate::memory_traits(self.creation(subject).ok()?);
                traits.image.is_none().then(|| traits.size.to_ne_bytes().to_vec())?
            }
            _ => return None,
        };
        let has_room = matches!(query.arguments[3], Value::Output { size, .. } if size >= expected.len());
        has_room.then(|| Check { base: query.id, offset: 0, expected: data(expected) })
    }

    /// A driver need not start a queue's commands until it is flushed, so a wait for them in another queue may not end.
    fn note_flushes(&mut self, call: &TraceCall) {
        let flushed: Vec<Id> = match call.name() {
            "clWaitForEvents" => call.wait_list().iter().filter_map(|event| Some(self.events.get(event)?.1)).collect(),
            name if call.blocks() || matches!(name, "clFlush" | "clReleaseCommandQueue") => {
                Vec::from_iter(call.id_at(0))
            }
            _ => return,
        };
        for id in flushed {
            let queue = self.queues.entry(id).or_default();
            queue.last_flushed = queue.running.last().copied().or(queue.last_flushed);
            if call.blocks() {
                queue.running.retain(|&command| !self.model.has_ended(command));
            }
        }
        self.unflushed.retain(|(_, event)| {
            let (command, queue) = self.events[event];
            self.queues[&queue].last_flushed < Some(command)
        });
        let is_awaited = |(_, event): &mut (Id, Id)| self.model.has_ended(self.events[event].0);
        for (waiter, _) in self.unflushed.extract_if(.., is_awaited).collect::<Vec<_>>() {
            self.doubt(waiter, "it waits for a command of another queue, which was not flushed");
        }
    }

    fn hear_model(&mut self) -> Result<(), Objection> {
        for notice in self.model.take_notices() {
            let Notice::Found(finding) = notice else { continue };
            match finding.kind {
                HostFindingKind::Unchecked => self.doubt(finding.calls[0].0.site, finding.message),
                _ => return Err(finding.message),
            }
        }
        Ok(())
    }
}
