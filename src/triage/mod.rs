//! Many kernels: finds the failing ones, groups them, and reduces one of each group.
//!
//! What is learnt of each kernel is kept in a file of its own. So a run resumes, and shards can share a folder.

mod folder;
mod index;
mod kernels;
mod record;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::bail;

pub(crate) use folder::TriageFolder;
pub(crate) use index::Index;
pub(crate) use kernels::{Shard, find_kernels};

use crate::engine::Stopped;
use crate::job::{
    self, Destination, Detection, Ending, Existing, Input, Narrator, Reads, Settings, Setups, SeveralKernels, Silence,
};
use crate::oracle::{Query, Setup, Verdict, Which};
use crate::os;
use crate::problem::Problem;
use crate::source::SourceFile;
use crate::worker::Start;
use kernels::{PublicPaths, short_name};
use record::Store;
pub(crate) use record::{Finding, Record, Reduced};

/// A kernel, and what is known of it.
struct Entry<'a> {
    path: &'a Path,
    /// Where the file has several.
    kernel: Option<String>,
    setup: Setup,
    record: Record,
    reads: Reads,
    /// The record's reason, before it was made fit to publish.
    reason: String,
}

pub(crate) struct Triaged {
    pub index: Index,
    /// Of files that were read from outside a reported kernel's folder.
    pub warnings: Vec<String>,
    /// What stopped it before its end.
    pub problem: Option<anyhow::Error>,
}

struct Triage<'a> {
    setups: &'a Setups<'a>,
    out: &'a Path,
    store: Store<'a>,
    paths: PublicPaths,
    settings: &'a Settings,
    narrator: &'a dyn Narrator,
}

/// However it ends, the index holds all that is known by then, in the order of `files`.
pub(crate) fn triage(setups: &Setups, files: &[PathBuf], folder: &TriageFolder, narrator: &dyn Narrator) -> Triaged {
    let settings = setups.settings;
    let store = Store { folder: &folder.records, settings };
    let triage = Triage { setups, out: folder.path(), store, paths: PublicPaths::of(files), settings, narrator };
    let is_ours =
        |position: usize| folder.shard.is_none_or(|shard| position % shard.count == shard.index % shard.count);
    let files: Vec<&PathBuf> =
        files.iter().enumerate().filter(|(position, _)| is_ours(*position)).map(|(_, path)| path).collect();
    let (by_file, examined) = triage.examine_all(&files);
    let unchecked = files.len() - by_file.len();
    let mut entries = Vec::from_iter(by_file.into_iter().flatten());
    let problem = examined.and_then(|()| triage.reduce_groups(&mut entries)).err();

    let reported = entries.iter().filter(|entry| entry.record.reduced.is_some());
    let warnings =
        reported.filter_map(|entry| Some(format!("{}: {}", entry.path.display(), entry.reads.warning()?))).collect();
    let records = entries.into_iter().map(|entry| Record { file: entry.path.into(), ..entry.record }).collect();
    Triaged { index: Index::of(records, unchecked, problem.is_none()), warnings, problem }
}

impl Triage<'_> {
    /// The kernels of each file that could be examined, and the problem that stopped the rest.
    fn examine_all<'k>(&self, files: &[&'k PathBuf]) -> (Vec<Vec<Entry<'k>>>, anyhow::Result<()>) {
        let (started, done, problem) = (Instant::now(), AtomicUsize::new(0), OnceLock::new());
        // Each kernel keeps both sides busy.
        let entries = os::in_parallel(files, self.settings.jobs.div_ceil(2), |&path| {
            problem.get().is_none().then_some(())?;
            let entries = self.entries(path, None).map_err(|error| problem.set(error)).ok()?;
            let count = done.fetch_add(1, Ordering::Relaxed) + 1;
            for Entry { record, kernel, reason, .. } in
                entries.iter().filter(|entry| entry.record.finding != Finding::NoFailure)
            {
                let alias = self.settings.anonymize.then_some(&record.path);
                let names: String = kernel.iter().chain(alias).map(|name| format!(" ({name})")).collect();
                let reason = reason.lines().next().unwrap_or_default();
                self.narrator.say(&format!("[{count}/{}] {}{names}: {reason}", files.len(), path.display()));
            }
            let left = started.elapsed().mul_f64((files.len() - count) as f64 / count as f64);
            self.narrator.status(&|| {
                format!("checked {count} of {}, about {} left", files.len(), indicatif::HumanDuration(left))
            });
            Some(entries)
        });
        (entries.into_iter().flatten().collect(), problem.into_inner().map_or(Ok(()), Err))
    }

    fn settings_for(&self, kernel: &Option<String>) -> Settings {
        let mut settings = self.settings.clone();
        settings.launch.kernel = kernel.clone().or(settings.launch.kernel);
        settings
    }

    fn entries<'k>(&self, path: &'k Path, kernel: Option<String>) -> anyhow::Result<Vec<Entry<'k>>> {
        anyhow::ensure!(!os::interrupted(), Problem::Interrupted);
        let request = self.settings_for(&kernel).launch;
        let setup = self.setups.on(request.recorded_device(Some(path)).as_ref())?;
        let mut reads = Reads::new(&SourceFile { path: Some(path.into()), text: String::new() }, &request);
        let side = setup.side(Which::Tested).driver();
        let input = surviving(|| Input::load_noting(&SourceFile::read(path)?, &request, side, &mut reads, &Silence));
        if let Some(SeveralKernels { names, .. }) = input.as_ref().err().and_then(anyhow::Error::downcast_ref) {
            let each: anyhow::Result<Vec<_>> =
                names.iter().map(|name| self.entries(path, Some(name.clone()))).collect();
            return Ok(each?.into_iter().flatten().collect());
        }
        let key = self.store.key(&setup, path, kernel.as_deref(), input.as_ref().ok());
        let blank = Record { kernel: kernel.clone(), key, ..Record::default() };
        let recalled = input.as_ref().ok().and_then(|_| self.store.recall(&blank.key));
        let mut is_new = recalled.is_none();
        let found = match recalled {
            Some(record) => record,
            None => match input.and_then(|input| surviving(|| examine(&setup, &input, self.settings))) {
                Ok(found) => blank.of(&found),
                Err(error) if error.is::<Problem>() => return Err(error),
                Err(error) => {
                    // It is not kept: its cause may be mended.
                    is_new = false;
                    let finding = if error.is::<Panic>() { Finding::Unsure } else { Finding::BadInput };
                    Record { finding, reason: format!("{error:#}"), ..blank }
                }
            },
        };
        let reason = found.reason.clone();
        let mut entry = Entry { path, kernel, setup, record: found, reads, reason };
        self.make_public(&mut entry);
        entry.record.reduced = entry.record.reduced.take().map(|reduced| reduced.refreshed(self.out));
        if is_new {
            self.store.keep(&entry.record)?;
        }
        Ok(vec![entry])
    }

    /// The index may be passed on, so it has no path of the user's and quotes no private file.
    fn make_public(&self, Entry { path, record, reads, .. }: &mut Entry) {
        record.path = self.paths.hide(&path.display().to_string());
        record.edit_texts(|text| self.paths.hide(text));
        if self.settings.anonymize || reads.has_private() {
            record.keep_own_words_only();
        }
        if self.settings.anonymize {
            record.path = format!("kernel-{}", &record.key[..8]);
            record.kernel = None;
        }
    }

    fn reduce_groups(&self, entries: &mut [Entry]) -> anyhow::Result<()> {
        let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (position, entry) in entries.iter().enumerate() {
            entry.record.group.iter().for_each(|group| groups.entry(group.clone()).or_default().push(position));
        }
        let count = groups.len();
        for (mut members, number) in groups.into_values().zip(1..) {
            members.sort_by_key(|&member| (entries[member].record.reduced.is_none(), entries[member].record.tokens));
            let entry = &mut entries[members[0]];
            if entry.record.reduced.as_ref().is_some_and(|reduced| !reduced.may_gain_from(self.settings.time_limit)) {
                continue;
            }
            self.narrator.say(&format!("reducing {} ({number} of {count})", entry.path.display()));
            match surviving(|| self.reduce(entry)) {
                Ok(reduced) => entry.record.reduced = Some(reduced),
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(Problem::Interrupted | Problem::NoDriver(_) | Problem::Machine(_))
                    ) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    self.narrator.say(&format!("note: it could not be reduced: {error:#}"));
                    entry.record.details.push(format!("It could not be reduced: {error:#}"));
                }
            }
            self.make_public(entry);
            self.store.keep(&entry.record)?;
        }
        Ok(())
    }

    fn reduce(&self, Entry { path, kernel, setup, record, .. }: &Entry) -> anyhow::Result<Reduced> {
        let (file, mut settings) = (SourceFile::read(path)?, self.settings_for(kernel));
        let folder =
            format!("{}-{}", if settings.anonymize { "kernel".into() } else { short_name(path) }, &record.key[..8]);
        let destination = Destination::new(None, self.out.join(&folder));
        settings.existing = Existing::Resume;
        settings.query = Query { runs: settings.query.runs.max(12), uses_expected: false, ..settings.query };
        match job::reduce(&setup.recounted(), &file, &settings, &destination, self.narrator)? {
            Ending::Finished(finished) if finished.summary.stopped == Stopped::Interrupt => bail!(Problem::Interrupted),
            Ending::Finished(finished) => Ok(Reduced::of(format!("{folder}/report.md"), &finished.summary)),
            Ending::NothingToReduce(conclusion) => bail!("{}", conclusion.reason),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("clreduce itself failed on this kernel; please report that")]
struct Panic;

/// A panic has been printed by now, and must cost only this kernel.
fn surviving<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| bail!(Panic))
}

fn examine(setup: &Setup, input: &Input, settings: &Settings) -> anyhow::Result<Detection> {
    // Most kernels pass, and a warm worker says so several times faster. Only a fresh one may accuse.
    let glance = Query { start: Start::Kept, may_sample: true, ..settings.query.clone() };
    let warm = (settings.query.runs == 1).then(|| job::detect(setup, input, &glance, &Silence)).transpose()?;
    match warm.filter(|found| !matches!(found.verdict, Verdict::Failure(_))) {
        Some(found) => Ok(found),
        None => job::detect(setup, input, &settings.query, &Silence),
    }
}
