//! Replays what an application has recorded, as far as that is known to be valid, to see whether it fails.

use std::time::{Duration, Instant};

use super::fold::folds;
use super::headers::without_headers;
use super::oracle::Expectation;
use super::replayer::{Replayed, Replayer};
use crate::capture::Recording;
use crate::os;
use crate::problem::Problem;
use crate::trace::Trace;

/// For the replays that look for a failure.
const LONGEST_TIME: Duration = Duration::from_secs(20);

/// The valid start of a recording.
pub(super) struct Prepared {
    pub trace: Trace,
    /// How many of the application's it stands for.
    pub recorded_calls: usize,
    pub expectation: Expectation,
    /// Why it ends before the application's calls do.
    pub stopped: Option<String>,
}

/// Of the application.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ApplicationEnding {
    Passed,
    Failed,
    /// It died, or was stopped in a call that did not return.
    Unfinished,
}

pub(super) struct Detection {
    pub runs: u32,
    pub last: Replayed,
}

pub(super) fn prepare(replayer: &Replayer, recording: &Recording) -> Prepared {
    let (mut trace, stopped) = without_headers(recording, &replayer.side);
    let mut stopped = stopped.or(recording.stopped.clone());
    loop {
        let mistake = match replayer.expect(&trace) {
            Ok(expectation) => return Prepared { recorded_calls: trace.length(), trace, expectation, stopped },
            Err(mistake) => mistake,
        };
        let place = trace.calls.iter().position(|call| call.id == mistake.call).unwrap_or(trace.calls.len() - 1);
        let call = &trace.calls[place];
        let name = if call.function.is_in_opencl() { call.name() } else { "a use of mapped memory" };
        let has_callbacks = trace.calls[..place].iter().any(|call| call.name() == "clSetEventCallback");
        let unless = if has_callbacks { ", leaving aside what its callbacks have learnt" } else { "" };
        stopped = Some(format!("{name} is not known to be valid{unless}: {}", mistake.why));
        trace.calls.truncate(place);
    }
}

/// A failure may be rare. If the application has met none, more calls are worth more runs.
pub(super) fn detect(
    replayer: &Replayer,
    prepared: &mut Prepared,
    ending: ApplicationEnding,
    jobs: usize,
) -> Result<Detection, Problem> {
    let (most_runs, time) = match ending {
        ApplicationEnding::Failed | ApplicationEnding::Unfinished => (60, LONGEST_TIME),
        ApplicationEnding::Passed => (2 + prepared.trace.calls.len().min(3000) as u32 / 100, Duration::from_secs(8)),
    };
    let mut detection = replay(replayer, prepared, most_runs, time, jobs)?;
    if ending == ApplicationEnding::Unfinished && matches!(detection.last, Replayed::Passed) {
        // A race that the application has met in a few turns of a loop may take a replay many more.
        let valid = |trace: Trace| {
            Some(Prepared {
                expectation: replayer.expect(&trace).ok()?,
                stopped: prepared.stopped.clone(),
                trace,
                ..*prepared
            })
        };
        if let Some(mut folded) = folds(&prepared.trace).into_iter().find_map(valid) {
            let more = replay(replayer, &mut folded, most_runs, time, jobs)?;
            if matches!(more.last, Replayed::Failed(_)) {
                *prepared = folded;
                detection = more;
            }
        }
    }
    Ok(detection)
}

/// Until one run fails.
fn replay(
    replayer: &Replayer,
    prepared: &mut Prepared,
    most_runs: u32,
    time: Duration,
    jobs: usize,
) -> Result<Detection, Problem> {
    let started = Instant::now();
    // The first run fills the cache.
    let mut detection = Detection { runs: 1, last: replayer.trial(&prepared.expectation)? };
    // A call that the application was refused has done nothing, so the replay can do without it.
    while let Replayed::Taken(call) = detection.last
        && started.elapsed() < LONGEST_TIME
    {
        prepared.trace.calls.retain(|own| own.id != call);
        let Ok(expectation) = replayer.expect(&prepared.trace) else { break };
        prepared.expectation = expectation;
        detection.last = replayer.trial(&prepared.expectation)?;
    }
    let mut batch_time = Duration::ZERO;
    while matches!(detection.last, Replayed::Passed)
        && detection.runs < most_runs
        && started.elapsed() + batch_time < time
    {
        let batch_started = Instant::now();
        let batch = vec![(); jobs.min((most_runs - detection.runs) as usize)];
        for replayed in os::in_parallel(&batch, jobs, |()| replayer.trial(&prepared.expectation)) {
            detection.runs += 1;
            if !matches!(detection.last, Replayed::Failed(_)) {
                detection.last = replayed?;
            }
        }
        batch_time = batch_started.elapsed();
    }
    Ok(detection)
}

/// For an application that has long been in one call.
pub(super) fn hangs(replayer: &Replayer, recording: &Recording) -> Result<bool, Problem> {
    let mut prepared = prepare(replayer, recording);
    // A kernel that was not checked may simply take long.
    if prepared.stopped.is_some() || !prepared.expectation.doubts.is_empty() {
        return Ok(false);
    }
    let last = detect(replayer, &mut prepared, ApplicationEnding::Unfinished, 1)?.last;
    // A corrupted lock may hang one run and crash the next.
    Ok(matches!(last, Replayed::Failed(failure) if matches!(failure.kind(), "hang" | "crash")))
}
