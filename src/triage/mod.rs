//! Many kernels: finds the failing ones, groups them, and reduces one of each group.
//!
//! What is learnt of each kernel is kept in a file of its own. So a run resumes, and shards can share a folder.

mod index;
mod record;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, bail};

pub(crate) use index::Index;

use crate::engine::Stopped;
use crate::job::{self, Destination, Ending, Existing, Input, Narrator, Settings, Silence};
use crate::oracle::{Oracle, Query, Setup, Verdict, Which};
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

pub(crate) fn triage(
    setup: &Setup,
    paths: &[PathBuf],
    out: &Path,
    shard: Option<Shard>,
    settings: &Settings,
    narrator: &dyn Narrator,
) -> anyhow::Result<Index> {
    let all = find_kernels(paths, out)?;
    let is_ours = |position: usize| shard.is_none_or(|shard| position % shard.count == shard.index % shard.count);
    let kernels: Vec<&PathBuf> =
        all.iter().enumerate().filter(|(position, _)| is_ours(*position)).map(|(_, path)| path).collect();
    let (store, done) = (Store::open(out, setup, settings)?, AtomicUsize::new(0));
    // Each kernel keeps both sides busy.
    let records = os::in_parallel(&kernels, settings.jobs.div_ceil(2), |path| {
        let record = store.recall_or(path, || examine(setup, path, settings))?;
        let count = done.fetch_add(1, Ordering::Relaxed) + 1;
        if record.finding != Finding::NoFailure || count % 50 == 0 {
            narrator.say(&format!(
                "[{count}/{}] {}: {}",
                kernels.len(),
                path.display(),
                record.reason.lines().next().unwrap_or_default()
            ));
        }
        anyhow::Ok(record)
    });
    let mut records: Vec<Record> = records.into_iter().collect::<Result<_, _>>()?;

    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (position, record) in records.iter().enumerate() {
        record.group.iter().for_each(|group| groups.entry(group.clone()).or_default().push(position));
    }
    for mut members in groups.into_values() {
        members.sort_by_key(|&member| (records[member].reduced.is_none(), records[member].tokens));
        let record = &mut records[members[0]];
        if record.reduced.is_none() {
            narrator.say(&format!("reducing {}", record.path));
            match reduce(setup, record, out, settings, narrator) {
                Ok(reduced) => record.reduced = Some(reduced),
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(Problem::Interrupted | Problem::NoDriver(_) | Problem::Machine(_))
                    ) =>
                {
                    return Err(error);
                }
                Err(error) => record.details.push(format!("It could not be reduced: {error:#}")),
            }
            store.keep(record)?;
        }
    }
    let index = Index::of(records);
    let stem = shard.map_or("index".into(), |shard| format!("index-{}-of-{}", shard.index, shard.count));
    os::replace_files(out, &index.files(&stem)?).with_context(|| format!("cannot write to {}", out.display()))?;
    Ok(index)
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

fn examine(setup: &Setup, path: &Path, settings: &Settings) -> Result<Record, Problem> {
    let look = || {
        let input =
            Input::load(&SourceFile::read(path)?, &settings.launch, setup.side(Which::Tested).driver(), &Silence)?;
        // Most kernels pass, and a warm worker says so several times faster. Only a fresh one may accuse.
        let glance = Query { start: Start::Warm, ..settings.query.clone() };
        let warm = (settings.query.runs == 1).then(|| job::detect(setup, &input, &glance, &Silence)).transpose()?;
        match warm.filter(|found| !matches!(found.verdict, Verdict::Failure(_))) {
            Some(found) => Ok(found),
            None => job::detect(setup, &input, &settings.query, &Silence),
        }
    };
    let mut record = Record { path: path.display().to_string(), ..Record::default() };
    match look() {
        Ok(found) => {
            let conclusion = found.conclusion();
            record.finding =
                if matches!(found.verdict, Verdict::Endless(_)) { Finding::Endless } else { conclusion.verdict.into() };
            record.sides_differ = conclusion.sides_differ;
            (record.reason, record.details, record.tokens) =
                (conclusion.reason, conclusion.details, found.candidate.case.size().tokens);
            if let Verdict::Failure(failure) = found.verdict {
                // Only a message or a stack can say that two kernels meet the same bug.
                let signature = &failure.signature;
                let is_telling = failure.needs_no_kernel
                    || signature.oracle == Oracle::Error
                    || signature.message.is_some()
                    || (signature.is_in_compiler && !signature.frames.is_empty());
                record.group =
                    Some(if is_telling { signature.to_string() } else { format!("{signature} in {}", record.path) });
                record.signature = Some(signature.to_string());
            }
        }
        Err(error) => match error.downcast::<Problem>() {
            Ok(problem) => return Err(problem),
            Err(error) => (record.finding, record.reason) = (Finding::BadInput, format!("{error:#}")),
        },
    }
    Ok(record)
}

fn reduce(
    setup: &Setup,
    record: &Record,
    out: &Path,
    settings: &Settings,
    narrator: &dyn Narrator,
) -> anyhow::Result<Reduced> {
    let file = SourceFile::read(Path::new(&record.path))?;
    let folder = format!(
        "{}-{}",
        if settings.anonymize { "kernel".into() } else { short_name(Path::new(&record.path)) },
        &record.key[..8]
    );
    let destination = Destination { path: out.join(&folder), existing: Existing::Resume };
    let query = Query { runs: settings.query.runs.max(12), uses_expected: false, ..settings.query.clone() };
    match job::reduce(&setup.recounted(), &file, &Settings { query, ..settings.clone() }, &destination, narrator)? {
        Ending::Finished(finished) if finished.summary.stopped == Stopped::Interrupt => bail!(Problem::Interrupted),
        Ending::Finished(finished) => Ok(Reduced {
            report: format!("{folder}/report.md"),
            tokens: finished.summary.reduced.tokens,
            guard: finished.summary.guard,
        }),
        Ending::NothingToReduce(conclusion) => bail!("{}", conclusion.reason),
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
