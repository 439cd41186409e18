//! The rules that a driver enforces with an error code, and that the model therefore leaves to it. A variant must not
//! break them: a driver need not survive a call that is invalid.

use opencl_sys::*;

use super::launches::Takes;
use super::state::{Objection, State};
use super::translate;
use crate::api::{Action, Call, ObjectKind, Operation, Region, Request};
use crate::trace::{Id, TraceCall, Value};

const HOST_LIMITS: u64 = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;

fn require(holds: bool, objection: &str) -> Result<(), Objection> {
    if holds { Ok(()) } else { Err(objection.into()) }
}

impl State<'_> {
    pub(super) fn validate(&self, call: &TraceCall, told: &Call) -> Result<(), Objection> {
        require(
            told.objects.iter().all(|&object| self.model.is_alive(object)),
            "it names an object that is not there",
        )?;
        require(self.model.blocks_on(told).is_none(), "it waits for a user event that has no status")?;
        let first = call.ids().next().unwrap_or(0);
        match (&told.action, call.name()) {
            (Action::Enqueue(request), _) => self.validate_command(call, request),
            (Action::Create { kind: ObjectKind::Memory, .. }, _) => self.validate_memory(call),
            (_, "clLinkProgram") => {
                let units = call.arguments[5].ids();
                require(
                    !units.is_empty() && units.iter().all(|unit| self.programs.contains_key(unit)),
                    "it links what is not compiled",
                )
            }
            (_, "clBuildProgram" | "clCompileProgram") => {
                let is_attached = self
                    .kernels
                    .iter()
                    .any(|(&id, kernel)| kernel.program == first && self.is_alive(ObjectKind::Kernel, id));
                require(!is_attached, "its program has kernels")
            }
            (_, "clCreateKernel") => {
                require(self.programs.get(&first).is_some_and(|built| built.is_executable), "its program is not built")
            }
            (_, "clSetKernelArg" | "clSetKernelArgSVMPointer") => self.validate_argument(call, first),
            (_, "clSetUserEventStatus") => require(
                self.unset_user_events.contains(&first) && call.number(1) as i32 <= CL_COMPLETE,
                "the event cannot take this status",
            ),
            (_, "clWaitForEvents") => require(!call.wait_list().is_empty(), "it has no events"),
            (_, "clSVMFree") => {
                let Value::Pointer { base, offset } = call.arguments[1] else { return Ok(()) };
                let is_own = offset == 0 && self.made.get(&base).is_some_and(|(_, context)| *context == first);
                require(is_own, "its pointer is no allocation of its context")?;
                let mut users =
                    self.shared_users.get(&translate::store_of(base, translate::RESULT)).into_iter().flatten();
                require(users.all(|&user| self.model.has_ended(user)), "its memory is in use")
            }
            _ => Ok(()),
        }
    }

    fn validate_argument(&self, call: &TraceCall, kernel: Id) -> Result<(), Objection> {
        let value = &call.arguments[call.arguments.len() - 1];
        let made_by = match *value {
            Value::HandleOf(id) => {
                require(
                    self.kind_of(id).is_some_and(|kind| self.is_alive(kind, id)),
                    "its value is an object that is gone",
                )?;
                self.creation(id)?.name()
            }
            Value::Pointer { base, offset } => {
                self.place(&self.rest_of_allocation(base, offset)?).map(|_| "clSVMAlloc")?
            }
            _ => "",
        };
        let is_foreign = |id: &Id| self.made.get(id).is_some_and(|(_, context)| *context != self.context_of(call));
        require(!value.ids().iter().any(is_foreign), "its value belongs to another context")?;
        let Some(parameters) = self.kernels.get(&kernel).and_then(|kernel| kernel.parameters.as_ref()) else {
            return Ok(());
        };
        let size = call.number(2);
        let fits = match (parameters.get(call.number(1)), value) {
            (Some(Takes::Buffer), _) if call.name() == "clSetKernelArgSVMPointer" => true,
            (Some(Takes::Buffer), Value::Null) => size == size_of::<usize>(),
            (Some(Takes::Buffer), Value::Input { bytes, .. }) => bytes[..] == [0; size_of::<usize>()],
            (Some(Takes::Buffer), _) => matches!(made_by, "clCreateBuffer" | "clCreateSubBuffer"),
            (Some(Takes::Image), _) => made_by == "clCreateImage",
            (Some(Takes::Sampler), _) => made_by == "clCreateSampler",
            (Some(Takes::LocalMemory), Value::Null) => size > 0 && call.name() == "clSetKernelArg",
            (Some(Takes::Value(wanted)), Value::Input { .. }) => wanted.is_none_or(|wanted| wanted == size),
            _ => false,
        };
        require(fits, "its value is not what the kernel's parameter takes")
    }

    fn validate_memory(&self, call: &TraceCall) -> Result<(), Objection> {
        let traits = translate::memory_traits(call);
        require(traits.size > 0, "its size or its format is not known")?;
        let has_data = call.arguments.iter().any(|value| matches!(value, Value::Input { .. }));
        require(
            has_data == (traits.flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0),
            "its flags and its data do not go together",
        )?;
        let Some((parent, origin)) = traits.parent else { return Ok(()) };
        let viewed = translate::memory_traits(self.creation(parent as Id)?);
        require(
            traits.image.is_some() || (viewed.parent.is_none() && viewed.image.is_none()),
            "its parent is no plain buffer",
        )?;
        let pitch =
            if let Value::Image(shape, _) = call.arguments[3] { shape[5].saturating_mul(shape[2]) as usize } else { 0 };
        require(origin.saturating_add(traits.size.max(pitch)) <= viewed.size, "it reaches outside its parent")
    }

    fn validate_command(&self, call: &TraceCall, request: &Request) -> Result<(), Objection> {
        let place = |region: &Region| {
            let is_image = region
                .memory
                .is_some_and(|memory| self.creation(memory as Id).is_ok_and(|made| made.name() == "clCreateImage"));
            require(
                is_image == (region.memory.is_some() && region.memory == region.pixels_of),
                "it takes a buffer for an image, or an image for a buffer",
            )?;
            self.place(region)
        };
        match &request.operation {
            Operation::Transfer { from: Some(from), to } => {
                let formats = [from, to].map(|region| Some(self.creation(region.pixels_of? as Id).ok()?.numbers(2)));
                require(formats[0] == formats[1], "its images have different formats")?;
                require(!place(from)?.overlaps(&place(to)?), "it copies onto its own source")
            }
            Operation::Transfer { from: None, to } => {
                let unit = if matches!(call.name(), "clEnqueueFillBuffer" | "clEnqueueSVMMemFill") {
                    call.input(2).len()
                } else {
                    1
                };
                let is_whole = unit.is_power_of_two() && unit <= 128 && (to.offset | to.extent[0]) % unit == 0;
                require(is_whole, "its pattern does not fit")?;
                place(to).map(drop)
            }
            Operation::Map { region, .. } => place(region).map(drop),
            Operation::Barrier => {
                require(call.name() != "clEnqueueWaitForEvents" || !call.wait_list().is_empty(), "it has no events")
            }
            _ => Ok(()),
        }
    }

    /// For a valid call: whether the checks above are all that it has to pass, so that it may fail only for want of
    /// resources.
    pub(super) fn must_succeed(&self, call: &TraceCall) -> bool {
        let is_open_to_host = || call.id_at(1).is_some_and(|memory| self.flags_of(memory) & HOST_LIMITS == 0);
        match call.name() {
            _ if self.cancelled.contains(&self.context_of(call)) => false,
            "clEnqueueReadBuffer" | "clEnqueueWriteBuffer" => is_open_to_host(),
            "clEnqueueMapBuffer" => {
                is_open_to_host()
                    && self.mappings.is_empty()
                    && (1..=CL_MAP_WRITE_INVALIDATE_REGION).contains(&(call.number(3) as u64))
            }
            "clSetEventCallback" => call.number(1) == CL_COMPLETE as usize && call.arguments.contains(&Value::Callback),
            "clEnqueueCopyBuffer"
            | "clEnqueueFillBuffer"
            | "clEnqueueMarkerWithWaitList"
            | "clEnqueueBarrierWithWaitList" => true,
            "clFlush" | "clFinish" | "clWaitForEvents" | "clCreateUserEvent" | "clSetUserEventStatus" => true,
            _ => call.counts_references(),
        }
    }
}
