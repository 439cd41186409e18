//! Objects and their references: use after the last release, a release too many, and objects that do not go together.
//!
//! A driver's own count of references includes its internal ones, so the model keeps a count of its own. Of a handle
//! that it has not seen made, it assumes nothing.

use rustc_hash::FxHashMap;

use super::HostFindingKind::{EndlessWait, ExtraRelease, OtherContext, OtherPlatform, ReleaseWhileWaiting};
use super::kernels::Kernel;
use super::memory::Memory;
use super::order::CommandId;
use super::{Action, Call, CallId, Handle, HostFinding, HostFindingKind, Model, Object, ObjectKind};

/// Drivers use their handles again, so there are seldom this many.
const MAX_RELEASED: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Objects {
    alive: FxHashMap<Object, Alive>,
    /// The newer ones, and those from before that table was last full.
    released: [FxHashMap<Object, Released>; 2],
}

pub(super) struct Alive {
    pub made_by: CallId,
    pub details: Details,
    references: u64,
    context: Option<Handle>,
    /// Whether a query or a callback may give the handle out again, after the application's last release.
    is_exposed: bool,
}

pub(super) enum Details {
    None,
    Queue { is_in_order: bool },
    Memory(Memory),
    Kernel(Kernel),
    FailedProgram { build: CallId, status: i32 },
    Event(CommandId),
    UserEvent,
}

#[derive(Clone, Copy)]
pub(super) struct Released {
    pub made_by: CallId,
    pub by: CallId,
    pub is_exposed: bool,
}

impl ObjectKind {
    pub(super) fn noun(self) -> &'static str {
        match self {
            ObjectKind::Context => "a context",
            ObjectKind::Queue => "a queue",
            ObjectKind::Memory => "a memory object",
            ObjectKind::Sampler => "a sampler",
            ObjectKind::Program => "a program",
            ObjectKind::Kernel => "a kernel",
            ObjectKind::Event => "an event",
        }
    }
}

impl Objects {
    pub fn get(&self, object: Object) -> Option<&Alive> {
        self.alive.get(&object)
    }

    pub fn get_mut(&mut self, object: Object) -> Option<&mut Alive> {
        self.alive.get_mut(&object)
    }

    pub fn memory(&self, handle: Handle) -> Option<&Memory> {
        match &self.get((ObjectKind::Memory, handle))?.details {
            Details::Memory(memory) => Some(memory),
            _ => None,
        }
    }

    pub fn released(&self, object: Object) -> Option<Released> {
        self.released.iter().find_map(|table| table.get(&object)).copied()
    }

    pub fn add(&mut self, object: Object, call: &Call, details: Details) {
        let context = match object {
            (ObjectKind::Context, handle) => Some(handle),
            _ => call.objects.first().and_then(|&first| self.context_of(first)),
        };
        self.forget(object);
        self.alive.insert(object, Alive { made_by: call.id, details, references: 1, context, is_exposed: false });
    }

    pub fn forget(&mut self, object: Object) {
        self.alive.remove(&object);
        self.released.iter_mut().for_each(|table| _ = table.remove(&object));
    }

    /// For when a call that the model does not follow may give any of their handles to a new object.
    pub fn forget_released(&mut self) {
        self.released = Default::default();
    }

    pub fn retain(&mut self, object: Object) {
        match self.alive.get_mut(&object) {
            Some(alive) => alive.references += 1,
            None => self.forget(object),
        }
    }

    pub fn expose(&mut self, object: Object) {
        self.alive.get_mut(&object).into_iter().for_each(|alive| alive.is_exposed = true);
        let released = self.released.iter_mut().filter_map(|table| table.get_mut(&object));
        released.for_each(|released| released.is_exposed = true);
    }

    pub fn context_of(&self, object: Object) -> Option<Handle> {
        if object.0 == ObjectKind::Context { Some(object.1) } else { self.get(object)?.context }
    }

    /// Each by its creation.
    pub fn queues_outside(&self, context: Option<Handle>) -> impl Iterator<Item = CallId> {
        let queues = self.alive.values().filter(|alive| matches!(alive.details, Details::Queue { .. }));
        queues.filter(move |queue| queue.context != context).map(|queue| queue.made_by)
    }

    /// Gives the object, if that was the last reference.
    fn release(&mut self, object: Object, by: CallId) -> Option<Alive> {
        let alive = self.alive.get_mut(&object)?;
        alive.references -= 1;
        if alive.references > 0 {
            return None;
        }
        if self.released[0].len() == MAX_RELEASED {
            self.released[1] = std::mem::take(&mut self.released[0]);
        }
        self.released[0].insert(object, Released { made_by: alive.made_by, by, is_exposed: alive.is_exposed });
        self.alive.remove(&object)
    }
}

impl Model {
    /// The memory object or the sampler that has this handle, or last had it.
    pub fn argument_with(&self, handle: Handle) -> Option<Object> {
        let objects = [(ObjectKind::Memory, handle), (ObjectKind::Sampler, handle)];
        let alive = objects.into_iter().find(|&object| self.objects.get(object).is_some());
        alive.or_else(|| objects.into_iter().find(|&object| self.objects.released(object).is_some()))
    }

    pub fn is_alive(&self, object: Object) -> bool {
        self.objects.get(object).is_some()
    }

    /// Says whether they are all still there.
    pub(super) fn check_objects(&mut self, call: &Call) -> bool {
        if let Action::Create { mixes_platforms: true, .. } = call.action {
            let message = "one context is made for devices of different platforms";
            self.findings.add(HostFinding::new(OtherPlatform, message, call.id));
        }
        let mut are_alive = true;
        for &object in &call.objects {
            let is_release = matches!(call.action, Action::Release);
            let Some(released) = self.objects.released(object).filter(|released| is_release || !released.is_exposed)
            else {
                continue;
            };
            let (kind, what) = match is_release {
                true => (ExtraRelease, "is released once too often"),
                false => (HostFindingKind::UseAfterRelease, "is used after its last release"),
            };
            self.findings.add(released.finding(kind, format!("{} {what}", object.0.noun()), call.id));
            are_alive = false;
        }
        self.check_contexts(call);
        are_alive & self.check_arguments_alive(call)
    }

    fn check_contexts(&mut self, call: &Call) {
        let known = call.objects.iter().filter_map(|&object| Some((object, self.objects.context_of(object)?)));
        let mut known = known.peekable();
        let Some(&(first, context)) = known.peek() else { return };
        let Some((stranger, _)) = known.find(|(_, own)| *own != context) else { return };
        let message = format!("{} is used with {} of another context", stranger.0.noun(), first.0.noun());
        let mut finding = HostFinding::new(OtherContext, message, call.id);
        for (object, label) in [(stranger, "made here, in one context"), (first, "made here, in another")] {
            finding.calls.extend(self.objects.get(object).map(|alive| (alive.made_by, label.into())));
        }
        self.findings.add(finding);
    }

    /// A query has answered with this word.
    pub(super) fn expose(&mut self, handle: Handle) {
        for kind in [ObjectKind::Context, ObjectKind::Queue, ObjectKind::Program, ObjectKind::Memory] {
            self.objects.expose((kind, handle));
        }
        // The application may now write through a buffer of which the model knows only the views.
        if self.objects.released((ObjectKind::Memory, handle)).is_some() {
            self.storages.assume_set();
        }
    }

    pub(super) fn release(&mut self, call: &Call) {
        let object = call.objects[0];
        let Some(gone) = self.objects.release(object, call.id) else { return };
        let waiting = self.held.iter().find(|command| command.context.is_some() && command.context == gone.context);
        if let Some(waiting) = waiting.filter(|_| object.0 != ObjectKind::Event) {
            let message = format!("{} is released while a command waits for a user event", object.0.noun());
            let finding = HostFinding::new(ReleaseWhileWaiting, message, call.id);
            self.findings.add(finding.with(waiting.call, "this waits, and the event has no status yet"));
        }
        match gone.details {
            Details::Memory(memory) => self.storages.drop_view(memory.storage),
            Details::Queue { .. } => {
                self.in_flight.excuse(gone.made_by);
                self.order.close_queue(gone.made_by);
            }
            Details::UserEvent => {
                if let Some(waiting) = self.held.iter().find(|held| self.order.waits_for(held.id, gone.made_by)) {
                    let message = "a user event is released before it has a status, so a command can never start";
                    let finding = HostFinding::new(EndlessWait, message, call.id);
                    self.findings.add(finding.with(waiting.call, "this waits for it"));
                } else {
                    self.order.lift_gate(gone.made_by);
                }
            }
            _ => {}
        }
    }
}

impl Released {
    pub fn finding(self, kind: HostFindingKind, message: String, call: CallId) -> HostFinding {
        HostFinding::new(kind, message, call).with(self.by, "its last release").with(self.made_by, "it was made here")
    }
}
