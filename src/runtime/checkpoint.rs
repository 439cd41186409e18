//! The best trace of a search that has not ended, for the same command to go on from.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::oracle::CallFailure;
use crate::os::{self, OutputFolder};
use crate::trace::{Id, Trace, TraceCall};

const NAME: &str = ".calls.json";
const FORMAT: u32 = 1;
/// A trace with more data takes longer to write than it saves.
const MAX_BYTES: usize = 4 << 20;
/// No recording has a greater one.
const MAX_ID: Id = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    identity: String,
    turns: u32,
    calls: Vec<TraceCall>,
}

pub(super) struct Checkpoint {
    folder: OutputFolder,
    identity: String,
}

/// Threads and crashes give each run other calls, so an application is known by its functions and its texts.
pub(super) fn application_of(trace: &Trace) -> blake3::Hash {
    let texts = trace.calls.iter().flat_map(|call| [call.name(), call.text(1), call.text(2), call.text(3)]);
    blake3::hash(serde_json::json!(BTreeSet::from_iter(texts)).to_string().as_bytes())
}

impl Checkpoint {
    pub fn new(folder: OutputFolder, application: blake3::Hash, failure: &CallFailure, device: &str) -> Checkpoint {
        Checkpoint { folder, identity: format!("{} on {device}, of {application}", failure.kind()) }
    }

    pub fn load(&self) -> Option<Trace> {
        let saved: Saved = serde_json::from_str(&os::read_text(&self.folder.path().join(NAME)).ok()?).ok()?;
        let is_whole = |call: &TraceCall| call.id <= MAX_ID && call.arguments.len() == call.function.parameters().len();
        let is_own = saved.format == FORMAT && saved.identity == self.identity && saved.calls.iter().all(is_whole);
        is_own.then_some(Trace { calls: saved.calls, turns: saved.turns })
    }

    pub fn save(&self, trace: &Trace) -> anyhow::Result<()> {
        let bytes = |call: &TraceCall| (0..call.arguments.len()).map(|index| call.input(index).len()).sum::<usize>();
        // A binary is written nowhere but in a result that the user has allowed.
        if trace.calls.iter().map(bytes).sum::<usize>() > MAX_BYTES || trace.calls.iter().any(TraceCall::has_binary) {
            return Ok(());
        }
        let saved =
            Saved { format: FORMAT, identity: self.identity.clone(), turns: trace.turns, calls: trace.calls.clone() };
        let written = self.folder.write(&[(NAME.into(), serde_json::to_vec(&saved)?)], &is_own);
        written.with_context(|| format!("cannot write to {}", self.folder.path().display()))
    }

    /// Another application's stays.
    pub fn remove(&self) {
        if self.load().is_some() {
            self.folder.remove(NAME, &is_own);
        }
    }
}

fn is_own(path: &Path) -> bool {
    os::read_text(path).is_ok_and(|text| regex::regex!(r#"^\{"format":\d+,"identity":"#).is_match(&text))
}
