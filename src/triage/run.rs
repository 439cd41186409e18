//! Examines each kernel, groups the failures, and reduces one of each group.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::bail;

use super::kernels::short_name;
use super::public::PublicText;
use super::store::Store;
use super::{Index, KernelRecord, Reduced, TriageFolder, TriageVerdict};
use crate::check::{Detection, Query, Verdict, detect, detect_in_cut};
use crate::engine::Stopped;
use crate::events::{Reporter, SilentReporter};
use crate::input::{Input, InputFiles, SeveralKernels};
use crate::oracle::Which;
use crate::os;
use crate::output::{Destination, Existing, migrations};
use crate::problem::Problem;
use crate::reduce::{self, Loaded, ReductionEnding, Settings};
use crate::sides::{Connections, Purpose, Sides};
use crate::source::SourceFile;

/// The kernels of a triage.
#[derive(Default)]
pub(crate) struct Batch {
    pub files: Vec<PathBuf>,
    /// What is known already of some of them, so that it is not waited for again.
    pub detections: HashMap<PathBuf, Detection>,
    /// Those that have failed in a trial already, and so need only proofs.
    pub failing: HashSet<PathBuf>,
}

/// A kernel, and what is known of it.
struct TriagedKernel<'a> {
    path: &'a Path,
    /// Where the file has several.
    kernel: Option<String>,
    sides: Sides,
    record: KernelRecord,
    reads: InputFiles,
    /// The record's reason, before it was made fit to publish.
    reason: String,
    /// A failing kernel is kept at hand for its reduction, while there is room.
    loaded: Option<Loaded>,
}

pub(crate) struct Triaged {
    pub index: Index,
    /// Of files that were read from outside a reported kernel's folder.
    pub warnings: Vec<String>,
    /// What stopped it before its end.
    pub problem: Option<anyhow::Error>,
}

struct Triage<'a> {
    connections: &'a Connections<'a>,
    batch: &'a Batch,
    /// How much more memory the kernels that are kept at hand may take.
    room: AtomicU64,
    out: &'a Path,
    store: Store<'a>,
    public: PublicText,
    settings: &'a Settings,
    reporter: &'a dyn Reporter,
}

/// However it ends, the index holds all that is known by then, in the order of `files`.
pub(crate) fn triage(
    connections: &Connections,
    settings: &Settings,
    batch: &Batch,
    folder: &TriageFolder,
    reporter: &dyn Reporter,
) -> Triaged {
    let files = &batch.files;
    let triage = Triage {
        connections,
        batch,
        room: AtomicU64::new(os::usable_memory() / 16),
        out: folder.path(),
        store: Store { folder: &folder.records, settings },
        public: PublicText::new(files, &settings.sides),
        settings,
        reporter,
    };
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
    let records = entries.into_iter().map(|entry| KernelRecord { file: entry.path.into(), ..entry.record }).collect();
    Triaged { index: Index::of(records, unchecked, problem.is_none()), warnings, problem }
}

impl Triage<'_> {
    /// The kernels of each file that could be examined, and the problem that stopped the rest.
    fn examine_all<'k>(&self, files: &[&'k PathBuf]) -> (Vec<Vec<TriagedKernel<'k>>>, anyhow::Result<()>) {
        let started = Instant::now();
        let done = AtomicUsize::new(0);
        let problem = OnceLock::new();
        // Each kernel keeps both sides busy.
        let entries = os::in_parallel(files, self.settings.sides.jobs.div_ceil(2), |&path| {
            problem.get().is_none().then_some(())?;
            let entries = self.entries(path, None).map_err(|error| problem.set(error)).ok()?;
            let count = done.fetch_add(1, Ordering::Relaxed) + 1;
            for TriagedKernel { record, kernel, reason, .. } in
                entries.iter().filter(|entry| entry.record.finding != TriageVerdict::NoFailure)
            {
                let alias = self.settings.anonymize.then_some(&record.path);
                let names: String = kernel.iter().chain(alias).map(|name| format!(" ({name})")).collect();
                let reason = reason.lines().next().unwrap_or_default();
                self.reporter.say(&format!("[{count}/{}] {}{names}: {reason}", files.len(), path.display()));
            }
            let left = started.elapsed().mul_f64((files.len() - count) as f64 / count as f64);
            self.reporter.status(&|| {
                format!("checked {count} of {}, about {} left", files.len(), indicatif::HumanDuration(left))
            });
            Some(entries)
        });
        (entries.into_iter().flatten().collect(), problem.into_inner().map_or(Ok(()), Err))
    }

    fn settings_for(&self, kernel: &Option<String>) -> Settings {
        let mut settings = self.settings.clone();
        settings.launch.kernel = kernel.clone().or(settings.launch.kernel);
        settings.launch.is_kernel_found = true;
        settings
    }

    fn entries<'k>(&self, path: &'k Path, kernel: Option<String>) -> anyhow::Result<Vec<TriagedKernel<'k>>> {
        anyhow::ensure!(!os::interrupted(), Problem::Interrupted);
        let request = self.settings_for(&kernel).launch;
        let sides = self.connections.on(request.recorded_device(Some(path)).as_ref())?;
        let mut reads = InputFiles::new(&SourceFile { path: Some(path.into()), text: String::new() }, &request);
        let loaded = surviving(|| {
            let file = SourceFile::read(path)?;
            let input =
                Input::load_noting(&file, &request, sides.side(Which::Tested).driver(), &mut reads, &SilentReporter)?;
            Ok(Loaded { file, input, sides: sides.clone(), detection: None })
        });
        if let Some(SeveralKernels { names, .. }) = loaded.as_ref().err().and_then(anyhow::Error::downcast_ref) {
            let each: anyhow::Result<Vec<_>> =
                names.iter().map(|name| self.entries(path, Some(name.clone()))).collect();
            return Ok(each?.into_iter().flatten().collect());
        }
        let (key, recalled) =
            self.store.find(&sides, path, kernel.as_deref(), loaded.as_ref().ok().map(|loaded| &loaded.input));
        let blank = KernelRecord { kernel: kernel.clone(), key, ..KernelRecord::default() };
        let mut is_new = false;
        let mut kept = None;
        let found = match recalled {
            Some(record) => record,
            None => match loaded.and_then(|loaded| Ok((surviving(|| self.examine(path, &loaded))?, loaded))) {
                Ok((detection, loaded)) => {
                    is_new = true;
                    let record = blank.of(&detection);
                    kept = self.has_room_for(&detection).then_some(Loaded { detection: Some(detection), ..loaded });
                    record
                }
                Err(error) if error.is::<Problem>() => return Err(error),
                // It is not stored: its cause may be mended.
                Err(error) => {
                    let finding = if error.is::<Panic>() { TriageVerdict::Unsure } else { TriageVerdict::BadInput };
                    KernelRecord { finding, reason: format!("{error:#}"), ..blank }
                }
            },
        };
        let reason = found.reason.clone();
        let stored_path = found.path.clone();
        let mut entry = TriagedKernel { path, kernel, sides, record: found, reads, reason, loaded: kept };
        self.make_public(&mut entry);
        entry.record.reduced = entry.record.reduced.take().map(|reduced| reduced.refreshed(self.out));
        if is_new || (!stored_path.is_empty() && stored_path != entry.record.path) {
            self.store.keep(&entry.record)?;
        }
        Ok(vec![entry])
    }

    fn examine(&self, path: &Path, Loaded { input, sides, .. }: &Loaded) -> anyhow::Result<Detection> {
        let candidate = &input.candidates[0];
        if let Some(known) = self.batch.detections.get(path)
            && known.candidate.case.digest() == candidate.case.digest()
            && candidate.left_open.is_none()
        {
            return Ok(Detection { candidate: candidate.clone(), ..known.clone() });
        }
        // Most kernels pass, and a trial says so several times faster. Only a proof may accuse.
        let query = &self.settings.query;
        let glance = Query { purpose: Purpose::Replay, is_hurried: true, ..query.clone() };
        let may_pass = query.runs == 1 && !self.batch.failing.contains(path);
        let tried = may_pass.then(|| detect(sides, input, &glance, &SilentReporter)).transpose()?;
        let found = match tried {
            Some(found) if matches!(found.verdict, Verdict::Failure(_)) => detect_in_cut(found, query)?,
            other => other,
        };
        found.map_or_else(|| detect(sides, input, query, &SilentReporter), Ok)
    }

    /// Takes the room, if this is a failure and there is enough.
    fn has_room_for(&self, Detection { candidate, verdict, .. }: &Detection) -> bool {
        // The data, each side's outputs and the interpreter's; and a tree.
        let bytes = 4 * candidate.case.launch.data_bytes() + 100 * candidate.case.source().len() as u64;
        matches!(verdict, Verdict::Failure(_))
            && self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).is_ok()
    }

    /// The index may be passed on, so it has no path of the user's and quotes no private file.
    fn make_public(&self, TriagedKernel { path, record, reads, .. }: &mut TriagedKernel) {
        record.path = self.public.path(path);
        record.edit_texts(|text| self.public.text(text));
        if self.settings.anonymize || reads.has_private() {
            record.keep_own_words_only();
        }
        let alias = format!("kernel-{}", &record.key[..8]);
        if reads.has_private() {
            record.kernel = record.kernel.as_ref().map(|_| alias.clone());
        }
        if self.settings.anonymize {
            record.path = alias;
            record.kernel = None;
        }
    }

    fn reduce_groups(&self, entries: &mut [TriagedKernel]) -> anyhow::Result<()> {
        let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (position, entry) in entries.iter().enumerate() {
            entry.record.group.iter().for_each(|group| groups.entry(group.clone()).or_default().push(position));
        }
        let count = groups.len();
        for (mut members, number) in groups.into_values().zip(1..) {
            members.sort_by_key(|&member| (entries[member].record.reduced.is_none(), entries[member].record.tokens));
            let entry = &mut entries[members[0]];
            let is_final = |reduced: &Reduced| {
                let folder = self.out.join(os::folder_of(Path::new(&reduced.report)));
                !reduced.may_gain_from(self.settings.time_limit)
                    && !migrations::may_tell_too_much(&folder, entry.reads.has_private())
            };
            if entry.record.reduced.as_ref().is_some_and(is_final) {
                continue;
            }
            // If this fails, the earlier report is not offered either.
            entry.record.reduced = None;
            self.reporter.say(&format!("reducing {} ({number} of {count})", entry.path.display()));
            let mut refusal = None;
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
                    self.reporter.say(&format!("note: it could not be reduced: {error:#}"));
                    entry.record.details.push(format!("It could not be reduced: {error:#}"));
                    refusal = Some("It could not be reduced. A note in the run's own output says why.".to_owned());
                }
            }
            self.make_public(entry);
            entry.record.details.extend(refusal.filter(|_| entry.record.details.is_empty()));
            self.store.keep(&entry.record)?;
        }
        Ok(())
    }

    fn reduce(
        &self,
        TriagedKernel { path, kernel, sides, record, loaded, .. }: &mut TriagedKernel,
    ) -> anyhow::Result<Reduced> {
        let started = Instant::now();
        let mut settings = self.settings_for(kernel);
        let load = || {
            let file = SourceFile::read(path)?;
            let input = Input::load(&file, &settings.launch, sides.side(Which::Tested).driver(), self.reporter)?;
            anyhow::Ok(Loaded { file, input, sides: sides.clone(), detection: None })
        };
        let loaded = loaded.take().map_or_else(load, Ok)?;
        let folder =
            format!("{}-{}", if settings.anonymize { "kernel".into() } else { short_name(path) }, &record.key[..8]);
        let destination = Destination::new(None, self.out.join(&folder));
        settings.existing = Existing::Resume;
        let query = settings.query.for_reduction(None);
        settings.query = Query { runs: query.runs.max(settings.query.runs), ..query };
        match reduce::reduce(loaded, started, &settings, &destination, self.reporter)? {
            ReductionEnding::Finished(finished) if finished.summary.stopped == Stopped::Interrupt => {
                bail!(Problem::Interrupted)
            }
            ReductionEnding::Finished(finished) => Ok(Reduced::of(format!("{folder}/report.md"), &finished.summary)),
            ReductionEnding::NothingToReduce(conclusion) => bail!("{}", conclusion.reason),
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
