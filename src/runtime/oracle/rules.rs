//! The rules that a driver enforces with an error code, and that the model therefore leaves to it. A variant must not
//! break them: a driver need not survive a call that is invalid.

use opencl_sys::*;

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
                let built =
                    self.programs.get(&first).filter(|built| built.is_executable).ok_or("its program is not built")?;
                // A macro may put the name together.
                let has_it = |source: &String| {
                    source.contains(call.text(1)) || source.contains("##") || built.options.contains(call.text(1))
                };
                require(built.source.as_ref().is_none_or(has_it), "its program has no such kernel")
            }
            (_, "clSetKernelArg" | "clSetKernelArgSVMPointer") => match call.arguments.last() {
                Some(&Value::HandleOf(id)) => require(
                    self.kind_of(id).is_some_and(|kind| self.is_alive(kind, id)),
                    "its value is an object that is gone",
                ),
                Some(&Value::Pointer { base, offset }) => self.place(&self.rest_of_allocation(base, offset)?).map(drop),
                _ => Ok(()),
            },
            (_, "clSetUserEventStatus") => require(
                self.unset_user_events.contains(&first) && call.number(1) as i32 <= CL_COMPLETE,
                "the event cannot take this status",
            ),
            (_, "clWaitForEvents") => require(!call.wait_list().is_empty(), "it has no events"),
            (_, "clSVMFree") => {
                let Value::Pointer { base, .. } = call.arguments[1] else { return Ok(()) };
                let user = self.shared_users.get(&translate::store_of(base, translate::RESULT));
                require(
                    self.made.contains_key(&base) && user.is_none_or(|&user| self.model.has_ended(user)),
                    "its memory is in use",
                )
            }
            _ => Ok(()),
        }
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
