//! From a process's tape to a trace: its calls in an order in which one thread could make them.

use std::collections::HashMap;
use std::path::Path;

use super::step::{Step, recorded_device};
use super::tape::{self, Entry};
use crate::sides::RecordedDevice;
use crate::trace::{Trace, TraceCall, Value, data};

#[derive(Default)]
pub(crate) struct Recording {
    pub trace: Trace,
    /// Those that have looked for headers, each with what it found.
    pub builds: Vec<Step>,
    pub device: Option<RecordedDevice>,
    /// Why it ends before the application's calls do.
    pub stopped: Option<String>,
}

impl Recording {
    pub(super) fn beside(log: &Path) -> Recording {
        let mut recording = Recording::default();
        let mut calls: Vec<Option<TraceCall>> = Vec::new();
        let mut places = HashMap::new();
        for entry in tape::read(log) {
            match entry {
                Entry::Device(device) => recording.device = recorded_device(device),
                Entry::Began(call) => {
                    places.insert(call.id, calls.len());
                    calls.push(Some(call));
                }
                Entry::Returned { call, status } => {
                    let Some(place) = places.remove(&call) else { continue };
                    calls[place].iter_mut().filter(|_| status != 0).for_each(|call| refuse(call, status));
                    // Such a query changes nothing and has no answer to check, so it matters only if it never returns.
                    calls[place].take_if(|call| call.function.is_plain_query());
                    // It may have waited for what other threads did meanwhile.
                    let late = calls[place].take_if(|call| call.blocks());
                    calls.push(late);
                }
                Entry::Stopped(why) => recording.stopped = Some(why),
            }
        }
        recording.trace.calls = calls.into_iter().flatten().collect();
        recording
    }
}

/// A call that is refused may have named more memory than it had, and so have brought other data along.
fn refuse(call: &mut TraceCall, status: i32) {
    call.refused = Some(status);
    for value in &mut call.arguments {
        if let Value::Input { bytes, .. } = value {
            *bytes = data(vec![0; bytes.len()]);
        }
    }
}
