//! What an application has left, once it has ended.

use super::process::{HostCall, HostFault, Process};
use super::{ApplicationExit, Recording};

const SHOWN_PROCESSES: usize = 4;

pub(crate) struct Ended {
    pub exit: ApplicationExit,
    pub launches: u64,
    /// Whether the layer started in any of its processes.
    pub(super) has_layer: bool,
    /// The names of its processes that still run.
    pub left_running: Vec<String>,
    pub host: HostCalls,
}

/// What has come of the application's own calls, if they were checked.
#[derive(Default)]
pub(crate) struct HostCalls {
    pub count: u64,
    /// Those that the driver took.
    pub launches: u64,
    /// Transfers whose host memory was not watched.
    pub unwatched: u64,
    pub faults: Vec<HostFault>,
    /// If it died or was stopped: the calls that it was in, and the last ones before those.
    pub inside: Vec<HostCall>,
    pub last: Vec<HostCall>,
    /// Of the process that ended last, or in a call.
    pub recording: Recording,
}

impl HostCalls {
    pub(super) fn of(mut processes: Vec<Process>, exit: &ApplicationExit) -> HostCalls {
        processes.retain(|process| process.calls() > 0);
        processes.sort_by_key(|process| (process.is_in_a_call(), process.last_seen));
        let has_exited = matches!(exit, ApplicationExit::Exited { .. });
        let (inside, last) = processes.last().filter(|_| !has_exited).map(Process::last_calls).unwrap_or_default();
        let faults =
            processes.iter().enumerate().flat_map(|(index, own)| own.faults(exit, index + 1 == processes.len()));
        HostCalls {
            count: processes.iter().map(Process::calls).sum(),
            launches: processes.iter().map(Process::launches).sum(),
            unwatched: processes.iter().map(Process::unwatched).sum(),
            faults: faults.collect(),
            inside,
            last,
            recording: processes.last().map(Process::recording).unwrap_or_default(),
        }
    }

    /// For after the sentence on how the application ended.
    pub fn last_words(&self) -> Vec<String> {
        let inside = self.inside.iter().map(|call| format!("It was in {call}."));
        let heading = match (self.last.is_empty(), self.inside.is_empty()) {
            (true, _) => None,
            (false, true) => Some("It was in no call of OpenCL's. Its last calls were:".into()),
            (false, false) => Some("Its last calls before that were:".into()),
        };
        inside.chain(heading).chain(self.last.iter().map(|call| format!("  {call}"))).collect()
    }
}

impl Ended {
    /// What may have gone unseen.
    pub fn notes(&self) -> Option<String> {
        if !self.left_running.is_empty() {
            let names = self.left_running[..self.left_running.len().min(SHOWN_PROCESSES)].join(", ");
            let more = if self.left_running.len() > SHOWN_PROCESSES { " and others" } else { "" };
            return Some(format!("the application has left {names}{more} running. No later launch of theirs is seen."));
        }
        let silence = "the layer never started. The application made no OpenCL call, could not load a driver, or has a loader \
            that is too old. A driver may need its own libstdc++ in LD_PRELOAD. Put ocl-icd 2.3 or later first in \
            LD_LIBRARY_PATH; on Windows, do not run as an administrator.";
        (!self.has_layer).then(|| silence.into())
    }
}
