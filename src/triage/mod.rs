//! Many kernels: finds the failing ones, groups them, and reduces one of each group.
//!
//! What is learnt of each kernel is kept in a file of its own. So a run resumes, and shards can share a folder.

mod index;
mod record;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, bail};

pub(crate) use index::Index;

use crate::engine::Stopped;
use crate::job::{self, Destination, Detection, Ending, Existing, Input, Narrator, Reads, Settings, Silence};
use crate::oracle::{Query, Setup, Verdict, Which};
use crate::os;
use crate::problem::Problem;
use crate::source::SourceFile;
use crate::worker::Start;
use record::{Finding, Record, Reduced, Store};

/// Every `count`-th kernel, from the one at `index`.
#[derive(Clone, Copy)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

/// A kernel's file, and what is known of it.
struct Entry<'a> {
    path: &'a Path,
    record: Record,
    reads: Reads,
}

pub(crate) struct Triaged {
    pub index: Index,
    /// Of files that were read from outside a reported kernel's folder.
    pub warnings: Vec<String>,
}

struct Triage<'a> {
    setup: &'a Setup,
    out: &'a Path,
    store: Store,
    settings: &'a Settings,
    narrator: &'a dyn Narrator,
}

/// However it ends, the index holds all that is known by then.
pub(crate) fn triage(
    setup: &Setup,
    paths: &[PathBuf],
    out: &Path,
    shard: Option<Shard>,
    settings: &Settings,
    narrator: &dyn Narrator,
) -> anyhow::Result<Triaged> {
    let (all, _tidying) = (find_kernels(paths, out)?, os::Tidying::begin());
    let is_ours = |position: usize| shard.is_none_or(|shard| position % shard.count == shard.index % shard.count);
    let kernels: Vec<&PathBuf> =
        all.iter().enumerate().filter(|(position, _)| is_ours(*position)).map(|(_, path)| path).collect();
    let triage = Triage { setup, out, store: Store::open(out, setup, settings)?, settings, narrator };
    let (mut entries, examined) = triage.examine_all(&kernels);
    let ended = examined.and_then(|()| triage.reduce_groups(&mut entries));

    let reported = entries.iter().filter(|entry| entry.record.reduced.is_some());
    let warnings =
        reported.filter_map(|entry| Some(format!("{}: {}", entry.path.display(), entry.reads.warning()?))).collect();
    let unchecked = kernels.len() - entries.len();
    let index = Index::of(entries.into_iter().map(|entry| entry.record).collect(), unchecked, ended.is_ok());
    let stem = shard.map_or("index".into(), |shard| format!("index-{}-of-{}", shard.index, shard.count));
    os::replace_files(out, &index.files(&stem)?).with_context(|| format!("cannot write to {}", out.display()))?;
    if ended.is_err() {
        let path = out.join(format!("{stem}.md"));
        narrator.say(&format!(
            "{}\nThe index so far is {}; the same command goes on.",
            index.headline(),
            path.display()
        ));
    }
    ended.map(|()| Triaged { index, warnings })
}

impl Triage<'_> {
    /// Those that could be examined, and the problem that stopped the rest.
    fn examine_all<'k>(&self, kernels: &[&'k PathBuf]) -> (Vec<Entry<'k>>, anyhow::Result<()>) {
        let (done, problem) = (AtomicUsize::new(0), OnceLock::new());
        // Each kernel keeps both sides busy.
        let entries = os::in_parallel(kernels, self.settings.jobs.div_ceil(2), |&path| {
            problem.get().is_none().then_some(())?;
            let entry = self.entry(path).map_err(|error| problem.set(error)).ok()?;
            let (count, record) = (done.fetch_add(1, Ordering::Relaxed) + 1, &entry.record);
            if record.finding != Finding::NoFailure || count % 50 == 0 {
                let alias = if self.settings.anonymize { format!(" ({})", record.path) } else { String::new() };
                let reason = record.reason.lines().next().unwrap_or_default();
                self.narrator.say(&format!("[{count}/{}] {}{alias}: {reason}", kernels.len(), path.display()));
            }
            Some(entry)
        });
        (entries.into_iter().flatten().collect(), problem.into_inner().map_or(Ok(()), Err))
    }

    fn entry<'k>(&self, path: &'k Path) -> anyhow::Result<Entry<'k>> {
        anyhow::ensure!(!os::interrupted(), Problem::Interrupted);
        let tested = self.setup.side(Which::Tested).driver();
        let input = surviving(|| Input::load(&SourceFile::read(path)?, &self.settings.launch, tested, &Silence));
        let (key, reads) = (
            self.store.key(path, input.as_ref().ok()),
            input.as_ref().map(|input| input.reads.clone()).unwrap_or_default(),
        );
        let blank = Record { path: path.display().to_string(), key, ..Record::default() };
        let record = match input.as_ref().ok().and_then(|_| self.store.recall(&blank.key)) {
            Some(record) => record,
            None => match input.and_then(|input| surviving(|| examine(self.setup, &input, self.settings))) {
                Ok(found) => self.store.keep(blank.of(&found))?,
                Err(error) if error.is::<Problem>() => return Err(error),
                // It is not kept: its cause may be mended.
                Err(error) => {
                    let finding = if error.is::<Panic>() { Finding::Unsure } else { Finding::BadInput };
                    Record { finding, reason: format!("{error:#}"), ..blank }
                }
            },
        };
        Ok(Entry { path, record: self.store.published(record), reads })
    }

    fn reduce_groups(&self, entries: &mut [Entry]) -> anyhow::Result<()> {
        let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (position, entry) in entries.iter().enumerate() {
            entry.record.group.iter().for_each(|group| groups.entry(group.clone()).or_default().push(position));
        }
        for mut members in groups.into_values() {
            members.sort_by_key(|&member| (entries[member].record.reduced.is_none(), entries[member].record.tokens));
            let entry = &mut entries[members[0]];
            if entry.record.reduced.is_some() {
                continue;
            }
            self.narrator.say(&format!("reducing {}", entry.path.display()));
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
            entry.record = self.store.keep(entry.record.clone())?;
        }
        Ok(())
    }

    fn reduce(&self, Entry { path, record, .. }: &Entry) -> anyhow::Result<Reduced> {
        let (file, settings) = (SourceFile::read(path)?, self.settings);
        let folder =
            format!("{}-{}", if settings.anonymize { "kernel".into() } else { short_name(path) }, &record.key[..8]);
        let destination = Destination { path: self.out.join(&folder), is_named: false, existing: Existing::Resume };
        let query = Query { runs: settings.query.runs.max(12), uses_expected: false, ..settings.query.clone() };
        let settings = Settings { query, ..settings.clone() };
        match job::reduce(&self.setup.recounted(), &file, &settings, &destination, self.narrator)? {
            Ending::Finished(finished) if finished.summary.stopped == Stopped::Interrupt => bail!(Problem::Interrupted),
            Ending::Finished(finished) => Ok(Reduced {
                report: format!("{folder}/report.md"),
                tokens: finished.summary.reduced.tokens,
                guard: finished.summary.guard,
            }),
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

/// In one order on every machine, and without clreduce's own results.
fn find_kernels(paths: &[PathBuf], out: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let out = std::fs::canonicalize(out).ok();
    let is_results = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && (entry.path().join(".state.json").exists() || std::fs::canonicalize(entry.path()).ok() == out)
    };
    let mut kernels = Vec::new();
    for path in paths {
        for entry in walkdir::WalkDir::new(path).into_iter().filter_entry(|entry| !is_results(entry)) {
            let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
            let is_kernel = entry.depth() == 0
                || entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl"));
            kernels.extend((is_kernel && entry.path().is_file()).then(|| entry.into_path()));
        }
    }
    kernels.sort();
    kernels.dedup();
    if kernels.is_empty() {
        bail!(
            "there is no .cl file in {}",
            paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
        );
    }
    Ok(kernels)
}

fn examine(setup: &Setup, input: &Input, settings: &Settings) -> anyhow::Result<Detection> {
    // Most kernels pass, and a warm worker says so several times faster. Only a fresh one may accuse.
    let glance = Query { start: Start::Warm, ..settings.query.clone() };
    let warm = (settings.query.runs == 1).then(|| job::detect(setup, input, &glance, &Silence)).transpose()?;
    match warm.filter(|found| !matches!(found.verdict, Verdict::Failure(_))) {
        Some(found) => Ok(found),
        None => job::detect(setup, input, &settings.query, &Silence),
    }
}

/// The file's stem, or its folder's name where that says more. It is safe in a link.
fn short_name(path: &Path) -> String {
    let name = path
        .file_stem()
        .filter(|stem| *stem != "kernel")
        .or(path.parent().and_then(Path::file_name))
        .unwrap_or("kernel".as_ref());
    name.to_string_lossy()
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
        .take(60)
        .collect()
}
