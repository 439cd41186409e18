//! Hands a failure that needs no kernel to the reduction of calls, and saves what that gives.

use std::collections::BTreeSet;

use super::job::Job;
use super::publish::Finished;
use crate::case::Case;
use crate::check::empty_case;
use crate::launch::BuildOptions;
use crate::oracle::{Signature, Which};
use crate::output::State;
use crate::report::{self, Disclosure, Extent, SidesFacts, Summary};
use crate::runtime::{self, CallSettings, ReducedCalls};
use crate::sides::Sides;

/// `None` if the calls alone do not show it.
pub(super) fn reduce(
    job: &Job,
    sides: &Sides,
    case: &Case,
    signature: &Signature,
    state: &State,
) -> anyhow::Result<Option<Finished>> {
    let mut empty = empty_case(case);
    let settings = CallSettings { end: job.end(), ..job.settings.for_calls(job.started) };
    let Some(ReducedCalls { evidence, reduction }) =
        runtime::reduce_calls_around(&empty, signature, sides, settings, job.reporter)?
    else {
        return Ok(None);
    };
    // The options that the failure does not need may be private.
    let build = evidence.plan.calls.iter().find(|planned| planned.call.builds());
    empty.launch.options = BuildOptions::parse(build.map_or("", |build| build.call.text(3)));
    let facts = SidesFacts::new(sides, &Disclosure { needed: BTreeSet::new(), is_anonymous: settings.anonymize });
    let [tested, reference] =
        Which::BOTH.map(|which| if which == signature.side { &evidence.side } else { facts.of(which) });
    let summary = Summary {
        format: report::FORMAT,
        oracle: signature.oracle.to_string(),
        signature: signature.to_string(),
        failure: Some(signature.clone()),
        needs_kernel: false,
        tested: Some(tested.clone()),
        reference: Some(reference.clone()),
        original: state.original,
        reduced: Extent::of(&empty),
        shape: None,
        lines: None,
        seconds: (job.started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
        variants: reduction.accounts.values().map(|account| account.tries).sum(),
        builds: reduction.builds,
        rejected_builds: 0,
        stopped: reduction.stopped,
        guard: evidence.guard,
        reproduced: evidence.rate,
        cause: Default::default(),
        passes: reduction.accounts.clone(),
    };
    let mut files = evidence.post(&reduction)?;
    files.push(report::result_file(&summary)?);
    let state = State { signature: Some(signature.clone()), rate: evidence.rate, ..state.clone() };
    job.folder.save(&state, &empty, files, job.reporter)?;
    let lines = ["This failure needs no kernel.".into()].into_iter().chain(evidence.listing());
    Ok(Some(Finished {
        text: lines.chain([format!("\n{}, in {}", evidence.title(), evidence.rate)]).collect::<Vec<_>>().join("\n"),
        summary,
        lines: None,
        warning: (!evidence.doubts.is_empty()).then_some("Some of its calls could not be checked."),
        tracker: sides.side(signature.side).device().known_driver().map(|known| known.tracker),
        reads: job.reads.clone(),
    }))
}
