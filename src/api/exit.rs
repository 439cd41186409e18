//! The commands that would still be in flight if the application ended now.

use super::commands::{Command, Effect};
use super::memory::HOST;
use super::order::{CommandId, Order, queue_of};
use super::{CallId, Model};

/// Each list is in the order of the calls, and may hold commands that have ended.
#[derive(Default)]
pub(super) struct InFlight {
    reads: Vec<(CommandId, CallId)>,
    /// Launches and writes. Nobody need wait for a last unmap, marker or fill.
    work: Vec<(CommandId, CallId)>,
}

impl InFlight {
    pub fn add(&mut self, command: &Command, order: &Order) {
        let list = match &command.effect {
            Effect::Transfer { from: Some(_), to: Some(to), .. } if to.storage == HOST => &mut self.reads,
            Effect::Transfer { from: Some(from), .. } if from.storage == HOST => &mut self.work,
            Effect::Launch(_) => &mut self.work,
            _ => return,
        };
        if list.len() > 2 * order.len() {
            list.retain(|(id, _)| !order.has_ended(*id));
        }
        list.push((command.id, command.call));
    }

    /// A queue that is released finishes its commands by itself.
    pub fn excuse(&mut self, queue: CallId) {
        self.work.retain(|(id, _)| queue_of(*id) != queue.number);
    }
}

impl Model {
    /// The last read that the application has not seen end, and the last other command.
    pub fn in_flight(&mut self) -> [Option<CallId>; 2] {
        [&mut self.in_flight.reads, &mut self.in_flight.work].map(|list| {
            while list.pop_if(|(id, _)| self.order.has_ended(*id)).is_some() {}
            list.last().map(|(_, call)| *call)
        })
    }
}
