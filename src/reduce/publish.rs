//! The last stage: writes the result, and says what it is.

use super::job::Job;
use super::search::Searcher;
use super::tester::{Outline, Tester};
use crate::case::Case;
use crate::engine::Stopped;
use crate::input::InputFiles;
use crate::oracle::{Rate, Signature, Which};
use crate::output::State;
use crate::report::{self, CauseSummary, Conclusion, Evidence, Extent, SourceLines, Summary};

const SECOND_FINDING: &str =
    "\nsecond finding: the search also met another bug. Its report and reproducer are in other-bug.zip.";

pub(crate) enum ReductionEnding {
    NothingToReduce(Conclusion),
    Finished(Box<Finished>),
}

pub(crate) struct Finished {
    pub summary: Summary,
    /// The kernel and what to make of it, for a terminal.
    pub text: String,
    /// The user's own lines that it comes from, for a terminal.
    pub lines: Option<String>,
    /// Why the result may not be a driver's bug.
    pub warning: Option<&'static str>,
    pub tracker: Option<&'static str>,
    pub reads: InputFiles,
}

/// What the stages before have come to.
pub(super) struct Final<Baseline> {
    pub case: Case,
    pub baseline: Baseline,
    pub rate: Rate,
    pub stopped: Stopped,
    /// What `--anonymize` had to leave in the case.
    pub kept: Vec<String>,
    /// There is none under a script, or after an interrupt.
    pub evidence: Option<Evidence>,
    /// Another bug, which a first search has led to.
    pub second_finding: Option<Evidence>,
}

pub(super) fn publish<T: Tester>(
    job: &Job,
    tester: &T,
    searcher: &Searcher<T>,
    result: Final<T::Baseline>,
) -> anyhow::Result<Finished> {
    let state = searcher.state(&result.baseline, &Default::default());
    let lines = job
        .original
        .filter(|_| result.evidence.is_some())
        .map(|original| SourceLines::of(&result.case, original))
        .unwrap_or_default();
    let listed = lines.listed(job.file.folder()).filter(|_| !job.settings.anonymize && !job.reads.has_private());
    let summary = Summary { lines: listed, ..summary(tester, &state, &result) };
    let evidence = result.evidence.as_ref();
    let mut files = match evidence {
        Some(evidence) => [report::bundle(evidence)?, searcher.other_crashes()].concat(),
        None => Vec::new(),
    };
    files.extend(result.second_finding.as_ref().map(report::second_bundle).transpose()?);
    files.push(report::result_file(&summary)?);
    searcher.save(&state, &result.case, files)?;
    Ok(Finished {
        text: text(&result) + if result.second_finding.is_some() { SECOND_FINDING } else { "" },
        summary,
        lines: lines.shown(),
        warning: evidence.and_then(Evidence::warning),
        tracker: evidence.and_then(Evidence::tracker),
        reads: job.reads.clone(),
    })
}

fn summary<T: Tester>(
    tester: &T,
    State { signature, original, effort, .. }: &State,
    result: &Final<T::Baseline>,
) -> Summary {
    let evidence = result.evidence.as_ref();
    let failure = evidence.map(|evidence| &evidence.failure.signature).or(signature.as_ref());
    let Outline { sides, guard } = match evidence {
        Some(evidence) => Outline { sides: Some(evidence.sides.clone()), guard: evidence.status() },
        None => tester.outline(&result.baseline),
    };
    let [tested, reference] = Which::BOTH.map(|which| Some(sides.as_ref()?.of(which).clone()));
    Summary {
        format: report::FORMAT,
        oracle: failure.map_or("test".into(), |signature| signature.oracle.to_string()),
        signature: failure.map_or("the script exits 0".into(), Signature::to_string),
        failure: failure.cloned(),
        needs_kernel: tester.needs_kernel(),
        tested,
        reference,
        original: *original,
        reduced: Extent::of(&result.case),
        shape: Some(report::shape_of(&result.case)),
        lines: None,
        seconds: (effort.seconds * 10.0).round() / 10.0,
        variants: effort.passes.values().map(|account| account.tries).sum(),
        builds: effort.builds,
        rejected_builds: effort.rejected_builds,
        stopped: result.stopped,
        guard,
        reproduced: result.rate,
        cause: evidence.map(|evidence| CauseSummary::of(&evidence.findings)).unwrap_or_default(),
        passes: effort.passes.clone(),
    }
}

fn text<Baseline>(Final { case, rate, stopped, kept, evidence, .. }: &Final<Baseline>) -> String {
    match evidence {
        Some(evidence) => report::terminal(evidence),
        None if *stopped == Stopped::Interrupt => {
            format!("Interrupted. A case of {} tokens is saved, and --resume goes on from it.", Extent::of(case).tokens)
        }
        None => {
            let kept = report::kept_sentence(kept).unwrap_or_default();
            format!("{}\nThe script passed in {rate}. {kept}", case.source()).trim_end().into()
        }
    }
}
