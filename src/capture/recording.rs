//! From a process's tape to a trace: its calls in an order in which one thread could make them.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::step::{Step, recorded_device};
use super::tape::{self, Entry};
use crate::sides::RecordedDevice;
use crate::trace::{Id, Maker, Trace, TraceCall, Value, data};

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
        let mut overlaps = Overlaps::default();
        for entry in tape::read(log) {
            match entry {
                Entry::Device(device) => recording.device = recorded_device(device),
                Entry::Began(call) => {
                    overlaps.begin(&call);
                    places.insert(call.id, calls.len());
                    calls.push(Some(call));
                }
                Entry::Returned { call, status } => {
                    overlaps.running.remove(&call);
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
        recording.trace.calls.iter_mut().for_each(|call| call.maker = overlaps.maker_for(call.maker));
        recording
    }
}

/// An application may keep its threads apart on purpose, and a replay must not bring them together.
#[derive(Default)]
struct Overlaps {
    running: HashMap<Id, Maker>,
    /// The threads that have been in a call while another was.
    met: HashSet<Maker>,
}

impl Overlaps {
    fn begin(&mut self, call: &TraceCall) {
        if call.function.is_in_opencl() && !matches!(call.maker, Maker::Callback(_)) {
            let others = self.running.values().filter(|&&other| other != call.maker);
            self.met.extend(others.flat_map(|&other| [other, call.maker]));
            self.running.insert(call.id, call.maker);
        }
    }

    fn maker_for(&self, maker: Maker) -> Maker {
        if matches!(maker, Maker::Thread(_)) && !self.met.contains(&maker) { Maker::Main } else { maker }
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

#[test]
fn only_threads_that_have_met_stay_threads() {
    let call = |id, thread| TraceCall { maker: Maker::Thread(thread), ..TraceCall::new(id, "clFinish", Vec::new()) };
    let mut overlaps = Overlaps::default();
    overlaps.begin(&call(2, 1));
    overlaps.begin(&call(4, 2));
    overlaps.running.clear();
    overlaps.begin(&call(6, 3));
    let makers = [1, 2, 3].map(|thread| overlaps.maker_for(Maker::Thread(thread)));
    assert_eq!(makers, [Maker::Thread(1), Maker::Thread(2), Maker::Main]);
}
