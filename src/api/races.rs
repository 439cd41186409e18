//! Two commands that touch the same bytes, of which one writes, with nothing to order them.

use std::collections::VecDeque;

use super::commands::Command;
use super::memory::{Access, HOST};
use super::order::{CommandId, Order, Past, queue_of};
use super::{CallId, HostFinding, HostFindingKind, Model};

/// How many unordered accesses of one queue a new one is compared with.
const MAX_COMPARED: usize = 512;

/// The accesses to one storage by commands that may not be complete.
#[derive(Default)]
pub(super) struct History(Vec<Run>);

/// One queue's reads, or its writes, oldest first.
struct Run {
    queue: u64,
    writes: bool,
    entries: VecDeque<Entry>,
}

struct Entry {
    command: CommandId,
    call: CallId,
    access: Access,
}

enum Conflict<'a> {
    Sure(&'a Entry),
    Possible(&'a Entry),
    TooMany,
}

/// The host's memory is free once a command is seen to have ended.
fn is_over(entry: &Entry, order: &Order) -> bool {
    if entry.access.storage == HOST { order.has_ended(entry.command) } else { order.is_complete(entry.command) }
}

impl History {
    fn prune(&mut self, order: &Order) {
        for run in &mut self.0 {
            while run.entries.front().is_some_and(|entry| is_over(entry, order)) {
                run.entries.pop_front();
            }
            // One command that is never waited for must not keep all those behind it.
            if run.entries.len().is_power_of_two() && run.entries.len() > 8 * order.len() {
                run.entries.retain(|entry| !is_over(entry, order));
            }
        }
        self.0.retain(|run| !run.entries.is_empty());
    }

    fn add(&mut self, command: &Command, access: &Access) {
        let queue = queue_of(command.id);
        let place = self.0.iter().position(|run| run.queue == queue && run.writes == access.writes);
        let place = place.unwrap_or_else(|| {
            self.0.push(Run { queue, writes: access.writes, entries: VecDeque::new() });
            self.0.len() - 1
        });
        let entries = &mut self.0[place].entries;
        // A command that was held comes late.
        let at = entries.partition_point(|entry| entry.command <= command.id);
        entries.insert(at, Entry { command: command.id, call: command.call, access: access.clone() });
    }

    fn conflict(&self, own: &Access, past: &Past, order: &Order) -> Option<Conflict<'_>> {
        let mut weaker = None;
        for run in self.0.iter().filter(|run| run.writes || own.writes) {
            let oldest = run.entries[0].command;
            for (compared, entry) in run.entries.iter().rev().enumerate() {
                let ordered = past.before.get(&entry.command);
                if ordered.is_some_and(|range| range.start <= oldest) {
                    break;
                }
                if compared == MAX_COMPARED {
                    weaker = weaker.or(Some(Conflict::TooMany));
                    break;
                }
                let other = &entry.access;
                let is_apart = || own.bytes.intersection(&other.bytes).next().is_none();
                if ordered.is_some() || is_over(entry, order) || (own.is_atomic && other.is_atomic) || is_apart() {
                    continue;
                }
                if own.is_sure && other.is_sure {
                    return Some(Conflict::Sure(entry));
                }
                weaker = Some(Conflict::Possible(entry));
            }
        }
        weaker
    }
}

fn verb(access: &Access) -> &'static str {
    if access.writes { "writes" } else { "reads" }
}

impl Model {
    pub(super) fn check_races(&mut self, command: &Command, accesses: &[Access]) {
        let Some(past) = self.order.of_command(command.id) else { return };
        let mut gap = None;
        let mut is_found = false;
        for access in accesses {
            let Some(storage) = self.storages.get_mut(access.storage) else { continue };
            storage.history.prune(&self.order);
            let unchecked = |message: &str| HostFinding::new(HostFindingKind::Unchecked, message, command.call);
            match storage.history.conflict(access, past, &self.order) {
                Some(Conflict::Sure(other)) => {
                    let mut finding = race(command, access, other, self.order.has_ended(other.command));
                    finding.calls.extend(
                        (access.storage != HOST).then(|| (storage.made_by, "the memory object was made here".into())),
                    );
                    self.findings.add(finding);
                    is_found = true;
                }
                Some(Conflict::Possible(other)) => {
                    let message =
                        "nothing orders two commands that share memory, and it is not known which bytes they touch";
                    gap = Some(unchecked(message).with(other.call, "the other command"));
                }
                Some(Conflict::TooMany) => {
                    gap = gap
                        .or(Some(unchecked("too many commands with no order share this memory to compare them all")));
                }
                None => {}
            }
        }
        gap.filter(|_| !is_found).into_iter().for_each(|gap| _ = self.findings.add(gap));
        for access in accesses {
            self.storages.get_mut(access.storage).into_iter().for_each(|storage| storage.history.add(command, access));
        }
    }
}

fn race(command: &Command, own: &Access, other: &Entry, was_polled: bool) -> HostFinding {
    let what = match own.bytes.intersection(&other.access.bytes).next() {
        Some(bytes) if own.storage != HOST => format!("bytes {bytes:?} of a memory object"),
        _ => "host memory".into(),
    };
    let message =
        format!("a command {} {what} that another {}, and nothing orders the two", verb(own), verb(&other.access));
    let polled = if was_polled { "; polling an event does not wait for it" } else { "" };
    let label = format!("the other command{polled}");
    HostFinding::new(HostFindingKind::CommandRace, message, command.call).with(other.call, label)
}
