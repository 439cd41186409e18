//! What a callback may not do, and what it tells the application.

use super::objects::Details;
use super::{Action, Call, CommandId, Handle, HostFinding, HostFindingKind, Model, ObjectKind};

impl Model {
    pub(super) fn check_callback(&mut self, call: &Call) {
        let message = match call.action {
            _ if !call.is_in_callback => return,
            Action::Create { kind: ObjectKind::Context | ObjectKind::Queue, .. } => {
                "a callback makes a context or a queue"
            }
            _ if call.action.blocks() => "a callback makes a call that blocks",
            _ => return,
        };
        self.findings.add(HostFinding::new(HostFindingKind::BlockingInCallback, message, call.id));
    }

    /// Gives the event's command. The callback gets the handle, even after the application's last release.
    pub fn register_callback(&mut self, event: Handle) -> Option<CommandId> {
        let event = (ObjectKind::Event, event);
        self.objects.expose(event);
        match self.objects.get(event)?.details {
            Details::Event(command) => Some(command),
            _ => None,
        }
    }

    /// An object's destructor shows that its commands have ended, and the model no longer knows which those were.
    pub fn run_destructor(&mut self) {
        self.order.complete_all();
    }
}
