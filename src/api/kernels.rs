//! A kernel's arguments: objects that are gone, and two threads that set them at once.

use std::collections::{BTreeMap, BTreeSet};

use super::HostFindingKind::{IgnoredError, SharedKernel, UseAfterRelease};
use super::memory::{Access, HOST, StorageId};
use super::objects::Details;
use super::{Action, Argument, Call, CallId, Footprint, Handle, HostFinding, Model, ObjectKind, Operation, Request};

#[derive(Clone, Default)]
pub(super) struct Kernel {
    settings: BTreeMap<u32, Setting>,
    /// The arguments whose last setting has failed.
    refused: BTreeMap<u32, (CallId, i32)>,
    /// By argument, as far as the interpreter has said.
    is_const: Vec<bool>,
    /// The arguments that a launch was seen to write through.
    outputs: BTreeSet<u32>,
    /// The calls that are using it now.
    users: Vec<User>,
    /// The thread that last set an argument.
    setter: Option<usize>,
}

#[derive(Clone)]
struct Setting {
    value: Argument,
    call: CallId,
    thread: usize,
    /// The object's creation, which tells it from a later one with the same handle. For null, one that has failed.
    made_by: Option<CallId>,
    is_launched: bool,
    /// Another thread's setting from the same stack, which this one replaced before any launch.
    replaced: Option<(usize, CallId)>,
}

#[derive(Clone, Copy)]
struct User {
    call: CallId,
    thread: usize,
    sets: bool,
}

pub(super) struct LaunchArgument {
    pub index: u32,
    /// All that the kernel can touch through it.
    pub reach: Access,
    pub footprint: Footprint,
    pub is_image: bool,
    /// By this launch or an earlier one.
    pub was_written: bool,
}

/// The kernel that a call sets or launches, and whether it sets it.
fn kernel_used_by(call: &Call) -> Option<(Handle, bool)> {
    match call.action {
        Action::SetArgument { .. } | Action::SetReach => Some((call.objects[0].1, true)),
        Action::Enqueue(Request { operation: Operation::Launch { kernel }, .. }) => Some((kernel, false)),
        _ => None,
    }
}

impl Model {
    fn kernel(&self, handle: Handle) -> Option<&Kernel> {
        match &self.objects.get((ObjectKind::Kernel, handle))?.details {
            Details::Kernel(kernel) => Some(kernel),
            _ => None,
        }
    }

    fn kernel_mut(&mut self, handle: Handle) -> Option<&mut Kernel> {
        match &mut self.objects.get_mut((ObjectKind::Kernel, handle))?.details {
            Details::Kernel(kernel) => Some(kernel),
            _ => None,
        }
    }

    /// A clone starts with its original's arguments.
    pub(super) fn new_kernel(&self, call: &Call) -> Kernel {
        let original = call.objects.first().and_then(|&(_, handle)| self.kernel(handle));
        original.map(|original| Kernel { users: Vec::new(), setter: None, ..original.clone() }).unwrap_or_default()
    }

    /// Whether a call sets a kernel that another thread has set last. It is worth drawing such a call out.
    pub fn changes_hands(&self, call: &Call) -> bool {
        let kernel = kernel_used_by(call).filter(|(_, sets)| *sets).and_then(|(handle, _)| self.kernel(handle));
        kernel.and_then(|kernel| kernel.setter).is_some_and(|thread| thread != call.thread)
    }

    /// By argument: the call that set it, and the call that made its object.
    pub fn calls_behind(&self, kernel: Handle) -> BTreeMap<u32, (CallId, Option<CallId>)> {
        let settings = self.kernel(kernel).into_iter().flat_map(|kernel| &kernel.settings);
        settings.map(|(index, setting)| (*index, (setting.call, setting.made_by))).collect()
    }

    pub(super) fn enter_kernel(&mut self, call: &Call) {
        let Some((handle, sets)) = kernel_used_by(call) else { return };
        let Some(kernel) = self.kernel_mut(handle) else { return };
        let own = User { call: call.id, thread: call.thread, sets };
        let other = kernel.users.iter().copied().find(|other| other.thread != own.thread && (other.sets || sets));
        kernel.users.push(own);
        let mut findings = Vec::from_iter(other.map(|other| {
            let (setter, other) = if sets { (own, other) } else { (other, own) };
            let message = "a kernel's argument is set while another thread uses the same kernel";
            HostFinding::new(SharedKernel, message, setter.call).with(other.call, "the other thread is in this call")
        }));
        if !sets {
            findings.extend(kernel.check_launch(call));
        }
        findings.into_iter().for_each(|finding| _ = self.findings.add(finding));
    }

    pub(super) fn leave_kernel(&mut self, call: &Call, status: i32) {
        let Some((handle, _)) = kernel_used_by(call) else { return };
        let made_by = match call.action {
            Action::SetArgument { value: Argument::Object(object), .. } => {
                self.objects.get(object).map(|alive| alive.made_by)
            }
            Action::SetArgument { value: Argument::Null, .. } => self.failures.creation(ObjectKind::Memory),
            Action::SetArgument { value: Argument::Shared(_), .. } | Action::SetReach => {
                self.note_shared_memory();
                None
            }
            _ => None,
        };
        let Some(kernel) = self.kernel_mut(handle) else { return };
        kernel.users.retain(|user| user.call != call.id);
        match call.action {
            // A program may count a kernel's parameters in this way.
            Action::SetArgument { .. } if status == opencl_sys::CL_INVALID_ARG_INDEX => {}
            Action::SetArgument { index, .. } if status != 0 => _ = kernel.refused.insert(index, (call.id, status)),
            Action::SetArgument { index, ref value } => kernel.set(index, value.clone(), call, made_by),
            _ => {}
        }
    }

    /// A kernel does not retain its arguments.
    pub(super) fn check_arguments_alive(&mut self, call: &Call) -> bool {
        let kernel = kernel_used_by(call).filter(|(_, sets)| !sets).and_then(|(handle, _)| self.kernel(handle));
        let gone = kernel.into_iter().flat_map(|kernel| &kernel.settings).find_map(|(index, setting)| {
            let Argument::Object(object) = setting.value else { return None };
            let made_by = setting.made_by?;
            let released = self.objects.released(object).filter(|released| released.made_by == made_by);
            let message = format!("argument {index} of a launch is {} that has been released", object.0.noun());
            let finding = match (released, self.objects.get(object)) {
                (Some(released), _) if released.is_exposed => return None,
                (Some(released), _) => released.finding(UseAfterRelease, message, call.id),
                (None, Some(newer)) if newer.made_by != made_by => {
                    HostFinding::new(UseAfterRelease, message, call.id).with(made_by, "it was made here")
                }
                _ => return None,
            };
            Some(finding.with(setting.call, "the argument was set here"))
        });
        gone.map(|finding| self.findings.add(finding)).is_none()
    }

    pub(super) fn storages_of_arguments(&self, kernel: Handle) -> impl Iterator<Item = StorageId> {
        let settings = self.kernel(kernel).into_iter().flat_map(|kernel| kernel.settings.values());
        settings.filter_map(|setting| match setting.value {
            Argument::Object((_, handle)) => Some(self.objects.memory(handle)?.storage),
            _ => None,
        })
    }

    pub(super) fn launch_arguments(&mut self, handle: Handle, mut footprints: Vec<Footprint>) -> Vec<LaunchArgument> {
        if let Some(kernel) = self.kernel_mut(handle).filter(|_| !footprints.is_empty()) {
            kernel.is_const = footprints.iter().map(|footprint| footprint.is_const).collect();
            let written = (0..).zip(&footprints).filter(|(_, footprint)| !footprint.written.is_empty());
            kernel.outputs.extend(written.map(|(index, _)| index));
        }
        let Some(kernel) = self.kernel(handle) else { return Vec::new() };
        let argument = |(&index, setting): (&u32, &Setting)| {
            let may_write = kernel.is_const.get(index as usize) != Some(&true);
            let footprint = footprints.get_mut(index as usize).map(std::mem::take).unwrap_or_default();
            let was_written = kernel.outputs.contains(&index);
            match &setting.value {
                Argument::Object((_, handle)) => {
                    let memory = self.objects.memory(*handle)?;
                    let reach = Access::maybe(memory.storage, memory.extent.clone(), may_write && !memory.is_read_only);
                    let footprint = if memory.is_opaque { Footprint::default() } else { footprint };
                    Some(LaunchArgument { index, reach, footprint, is_image: memory.image.is_some(), was_written })
                }
                Argument::Shared(range) => {
                    let reach = Access::maybe(HOST, range.clone(), may_write);
                    Some(LaunchArgument { index, reach, footprint, is_image: false, was_written })
                }
                Argument::Plain | Argument::Null => None,
            }
        };
        kernel.settings.iter().filter_map(argument).collect()
    }
}

impl Kernel {
    fn set(&mut self, index: u32, value: Argument, call: &Call, made_by: Option<CallId>) {
        let is_lost = |old: &&Setting| !old.is_launched && old.thread != call.thread && old.call.site == call.id.site;
        let replaced = self.settings.get(&index).filter(is_lost).map(|old| (old.thread, old.call));
        let setting = Setting { value, call: call.id, thread: call.thread, made_by, is_launched: false, replaced };
        self.settings.insert(index, setting);
        self.refused.remove(&index);
        self.setter = Some(call.thread);
    }

    fn check_launch(&mut self, launch: &Call) -> Vec<HostFinding> {
        let mut findings = Vec::new();
        for (index, (call, status)) in &self.refused {
            let message = format!("argument {index} was not set, and the kernel is launched all the same");
            findings.push(HostFinding::new(IgnoredError, message, *call).failed(*status).with(launch.id, "the launch"));
        }
        for (index, setting) in &mut self.settings {
            if let Some((_, lost)) = setting.replaced.take_if(|(thread, _)| *thread == launch.thread) {
                let message = format!("another thread sets argument {index} between this setting and its launch");
                let finding = HostFinding::new(SharedKernel, message, lost).with(setting.call, "the other thread's");
                findings.push(finding.with(launch.id, "the launch"));
            }
            setting.is_launched = true;
        }
        findings
    }
}
