//! The final check of a result, and all that its report needs.

use std::collections::BTreeSet;

use super::anonymize::anonymous;
use super::edit::source_of;
use super::judge::{CallJudge, Failing};
use super::oracle::Expectation;
use super::replayer::Replayed;
use super::settings::CallSettings;
use crate::engine::fewest;
use crate::oracle::Status;
use crate::output::try_program;
use crate::passes::Private;
use crate::problem::Problem;
use crate::report::{CallEvidence, Disclosure, ReproRun, SidesFacts};
use crate::sides::{DriverSide, SideSpec};
use crate::trace::{Trace, Value};

const MAX_PROOFS: u32 = 100;

/// `None` if the result does not fail without the search's cache, or does not hang for long.
pub(super) fn verify(
    judge: &CallJudge,
    result: &Failing,
    settings: &CallSettings,
) -> anyhow::Result<Option<CallEvidence>> {
    let replayer = judge.replayer;
    let fails = |trace: &Trace| {
        let valid = replayer.expect(trace).ok().filter(|own| own.doubts.len() <= result.baseline.doubts.len());
        let Some(expectation) = valid else { return Ok(None) };
        Ok(judge.hits(&result.baseline, 1, || replayer.trial(&expectation))?.map(|_| (trace.clone(), expectation)))
    };
    let mut best = fails(&result.case)?.or(replayer.expect(&result.case).ok().map(|own| (result.case.clone(), own)));
    let mut kept = None;
    if settings.anonymize {
        // An option is a part of its own only once the name that it defines is kept.
        let first = anonymous(&result.case, &BTreeSet::new()).1;
        let all = Vec::from_iter(&first | &anonymous(&result.case, &first).1);
        let (needed, found) = fewest(&all, Vec::new(), |kept| fails(&anonymous(&result.case, kept).0))?;
        best = found.or(best);
        kept = Some(needed.iter().map(describe).collect());
    }
    let Some((trace, mut expectation)) = best else { return Ok(None) };
    let tidy = formatted(&trace);
    if tidy != trace
        && let Some((_, own)) = fails(&tidy)?
    {
        expectation = own;
    }
    let measure = || judge.measure(&result.baseline.failure, || replayer.proof(&replayer.side, &expectation));
    let (mut rate, mut failure) = measure()?;
    // A rare failure may miss all the runs of one measurement.
    while failure.is_none() && result.baseline.rate.is_flaky() && rate.runs < MAX_PROOFS {
        let more = measure()?;
        rate = rate + more.0;
        failure = more.1;
    }
    let Some(failure) = failure else { return Ok(None) };

    let needed = needed_variables(judge, result, &expectation)?;
    kept.iter_mut()
        .for_each(|kept: &mut Vec<String>| kept.extend(needed.iter().map(|setting| Disclosure::shown(setting, true))));
    let disclosure = Disclosure { needed, is_anonymous: settings.anonymize };
    let doubt = |doubt: &super::oracle::Doubt| {
        format!("{}: {}", expectation.plan.call(doubt.call).map_or("a call", |call| call.name()), doubt.why)
    };
    let mut evidence = CallEvidence {
        plan: expectation.plan.clone(),
        elsewhere: elsewhere(judge, result, &expectation, settings)?,
        side: SidesFacts::new(&replayer.sides, &disclosure).of(replayer.which).clone(),
        guard: if expectation.doubts.is_empty() { Status::Clean } else { Status::Partial },
        doubts: expectation.doubts.iter().map(doubt).collect(),
        repro: ReproRun::DidNotShow,
        failure,
        rate,
        kept,
    };
    let may_die = evidence.failure.kind() == "crash";
    evidence.repro = try_program(
        &evidence.program()?,
        evidence.plan.has_threads(),
        &replayer.side.spec,
        &evidence.side,
        may_die,
        replayer.sides.timeouts,
    )?;
    Ok(Some(evidence))
}

fn describe(part: &Private) -> String {
    part.spelling().unwrap_or("some data").into()
}

fn formatted(trace: &Trace) -> Trace {
    let mut tidy = trace.clone();
    for program in tidy.calls.iter_mut().filter(|call| call.name() == "clCreateProgramWithSource") {
        program.arguments[2] = Value::Text(source_of(program).formatted().source().into());
    }
    tidy
}

fn needed_variables(
    judge: &CallJudge,
    result: &Failing,
    expectation: &Expectation,
) -> Result<BTreeSet<String>, Problem> {
    let side = &judge.replayer.side;
    let all = Disclosure::negotiable_in(&SideSpec { options: Default::default(), ..side.spec.clone() });
    let with_only = |kept: &BTreeSet<String>| {
        let is_dropped = |setting: String| all.contains(&setting) && !kept.contains(&setting);
        let side = side.varied(None, |spec| spec.env.retain(|(key, value)| !is_dropped(format!("{key}={value}"))));
        judge.hits(&result.baseline, 1, || judge.replayer.proof(&side, expectation))
    };
    Ok(fewest(&all, Vec::new(), with_only)?.0)
}

/// What the result does on the other side and on each `--also-driver`.
fn elsewhere(
    judge: &CallJudge,
    result: &Failing,
    expectation: &Expectation,
    settings: &CallSettings,
) -> anyhow::Result<Vec<(String, String)>> {
    let own = &judge.replayer.side;
    let mut others = Vec::from_iter(
        judge
            .replayer
            .sides
            .side(judge.replayer.which.other())
            .driver()
            .filter(|side| side.device != own.device)
            .cloned(),
    );
    for library in &settings.sides.also_drivers {
        let spec = SideSpec { driver: Some(library.display().to_string()), device: None, ..own.spec.clone() };
        others.push(DriverSide::connect(spec, Some(own), settings.sides.timeouts.patient().other)?);
    }
    let mut rows = Vec::new();
    for side in others.iter().filter(|side| expectation.doubts.is_empty() || !side.device.may_freeze()) {
        let run = || judge.replayer.proof(side, expectation);
        let behaviour =
            match judge.hits(&result.baseline, 1, run)?.map_or_else(run, |failure| Ok(Replayed::Failed(failure)))? {
                Replayed::Passed => "passes".into(),
                Replayed::Failed(failure) => format!("fails ({})", failure.kind()),
                Replayed::Strayed(_) | Replayed::Taken(_) => "cannot make the calls".into(),
            };
        rows.push((side.device.to_string(), behaviour));
    }
    Ok(rows)
}
