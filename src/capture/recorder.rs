//! `capture`: keeps some launches of each kernel, spread over the whole run.
//!
//! How long the run will be is not known. So it takes every launch at first, then every second, then every fourth,
//! and each new one takes the place of one that the wider stride has no use for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Context;

use super::folders::Folders;
use super::{Application, BuildHeaders, DataWanted, Observer, Omissions, Step, StepEnding, StepPosition};
use crate::api::Footprint;
use crate::case::Digest;
use crate::events::Reporter;
use crate::os;
use crate::sides::Connections;

/// After this many launches in a row that were seen before, only those on the stride are looked at.
const MAX_REPEATS: u64 = 64;

pub(crate) struct Filter {
    /// Empty means all.
    pub kernels: Vec<String>,
    pub skip: u64,
    pub per_kernel: u64,
    pub max_bytes: u64,
}

pub(crate) struct Captured {
    pub exit_code: u8,
    pub cases: Vec<PathBuf>,
    pub notes: Vec<String>,
}

struct Recorder<'a> {
    filter: &'a Filter,
    state: Mutex<RecorderState<'a>>,
}

struct RecorderState<'a> {
    folders: Folders<'a>,
    /// By kernel. Failed builds have the empty name.
    kept: HashMap<String, Kept>,
    bytes: u64,
    omissions: Omissions,
    notes: BTreeSet<String>,
}

#[derive(Default)]
struct Kept {
    cases: Vec<Saved>,
    digests: HashSet<(blake3::Hash, Digest)>,
    repeats: u64,
}

struct Saved {
    /// Among the kernel's launches that are not skipped, from 0.
    index: u64,
    digest: (blake3::Hash, Digest),
    bytes: u64,
    path: PathBuf,
    headers: Arc<BuildHeaders>,
}

pub(crate) fn capture(
    application: &Application,
    out: &os::OutputFolder,
    filter: &Filter,
    connections: &Connections,
    reporter: &dyn Reporter,
) -> anyhow::Result<Captured> {
    let recorder = Recorder {
        filter,
        state: Mutex::new(RecorderState {
            folders: Folders::new(out, connections),
            kept: Default::default(),
            bytes: Default::default(),
            omissions: Default::default(),
            notes: Default::default(),
        }),
    };
    let ended = application.run(&recorder, &os::CtrlC::take_over(std::time::Duration::MAX), reporter)?;
    let RecorderState { kept, omissions, mut notes, .. } = recorder.state.into_inner().unwrap();
    let mut cases = Vec::new();
    for Saved { path, headers, .. } in kept.into_values().flat_map(|kept| kept.cases) {
        if headers.secure(&path).with_context(|| format!("cannot write {}", path.display()))? {
            cases.push(path);
        } else {
            notes.insert(format!("left out {}: a header has changed since its build", path.display()));
        }
    }
    cases.sort();
    let notes = omissions.lines().map(|line| format!("left out {line}")).chain(notes).chain(ended.notes());
    Ok(Captured { exit_code: ended.exit.code(), cases, notes: notes.collect() })
}

/// The least power of two that leaves at most `most` of the launches up to `index`.
fn stride(index: u64, most: u64) -> u64 {
    (index / most.max(1) + 1).next_power_of_two()
}

impl Recorder<'_> {
    fn record(&self, state: &mut RecorderState, mut step: Step) -> anyhow::Result<()> {
        let (parsed, case) = state.folders.convert(&mut step)?;
        let StepPosition { kernel, ordinal, .. } = step.position().cloned().unwrap_or_default();
        let index = ordinal.saturating_sub(self.filter.skip + 1);
        let kept = state.kept.entry(kernel.clone()).or_default();
        let digest = (parsed.digest, case.launch_digest());
        kept.repeats = if kept.digests.contains(&digest) { kept.repeats + 1 } else { 0 };
        let mentions = |name: &String| case.source().contains(name);
        if kept.repeats > 0 || !(self.filter.kernels.is_empty() || self.filter.kernels.iter().any(mentions)) {
            return Ok(());
        }
        let bytes = case.launch.memories().map(|(_, memory)| memory.data.bytes.len()).sum::<usize>() as u64
            + case.source().len() as u64;
        let is_full = step.position().is_some() && kept.cases.len() as u64 >= self.filter.per_kernel;
        let has_room = state.bytes + bytes <= self.filter.max_bytes;
        if is_full || !has_room {
            let is_spare = |saved: &Saved| !saved.index.is_multiple_of(stride(index, self.filter.per_kernel));
            let spare = (0..kept.cases.len()).filter(|&at| is_spare(&kept.cases[at]));
            let Some(at) = spare.min_by_key(|&at| kept.cases[at].index.trailing_zeros()) else {
                anyhow::ensure!(has_room, "its data is larger than --max-mb allows");
                return Ok(());
            };
            anyhow::ensure!(
                state.bytes - kept.cases[at].bytes + bytes <= self.filter.max_bytes,
                "its data is larger than --max-mb allows"
            );
            let old = kept.cases.remove(at);
            kept.digests.remove(&old.digest);
            state.bytes -= old.bytes;
            fs::remove_dir_all(os::folder_of(&old.path))?;
        }
        let path = state.folders.save(&parsed, &step, &case)?;
        kept.cases.push(Saved { index, digest, bytes, path, headers: parsed.headers.clone() });
        kept.digests.insert(digest);
        state.bytes += bytes;
        state
            .notes
            .extend(step.caveat().map(|caveat| format!("a launch of `{kernel}` may not replay as it ran: {caveat}")));
        Ok(())
    }
}

impl Observer for Recorder<'_> {
    fn wants(&self, StepPosition { kernel, ordinal, .. }: &StepPosition) -> DataWanted {
        let Filter { kernels, skip, per_kernel, max_bytes } = self.filter;
        if ordinal <= skip || *per_kernel == 0 || !(kernels.is_empty() || kernels.contains(kernel)) {
            return DataWanted::Nothing;
        }
        let index = ordinal - skip - 1;
        let state = &mut *self.state.lock().unwrap();
        let kept = state.kept.entry(kernel.clone()).or_default();
        let has_room = (kept.cases.len() as u64) < *per_kernel && kept.repeats < MAX_REPEATS;
        if has_room || index.is_multiple_of(stride(index, *per_kernel)) {
            return DataWanted::Inputs { max_bytes: *max_bytes };
        }
        state
            .notes
            .insert("not every launch was looked at; see --per-kernel, or check them all with `clreduce watch`".into());
        DataWanted::Nothing
    }

    fn passed(&self, position: &StepPosition, why: &str) {
        self.state.lock().unwrap().omissions.add(&position.kernel, why);
    }

    fn ended(&self, step: Step, _: StepEnding) -> Vec<Footprint> {
        let kernel = step.position().map(|position| position.kernel.clone());
        let state = &mut *self.state.lock().unwrap();
        match (self.record(state, step), kernel) {
            (Ok(()), _) => {}
            (Err(error), Some(kernel)) => state.omissions.add(&kernel, &format!("{error:#}")),
            (Err(error), None) => _ = state.notes.insert(format!("left out a build that failed: {error:#}")),
        }
        Vec::new()
    }
}

#[test]
fn the_stride_never_wants_more_than_there_is_room_for() {
    for (index, most) in (0..2000).flat_map(|index| [1, 3, 16].map(|most| (index, most))) {
        let wanted = index / stride(index, most) + 1;
        assert!(wanted <= most && (index < most || wanted > most / 2), "{index} {most}");
    }
}
