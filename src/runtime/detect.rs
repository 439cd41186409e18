//! Replays what an application has recorded, as far as that is known to be valid, to see whether it fails.

use std::time::{Duration, Instant};

use super::oracle::Expectation;
use super::replayer::{Replayed, Replayer};
use crate::capture::Recording;
use crate::launch::BuildOptions;
use crate::oracle::CallFailure;
use crate::os;
use crate::problem::Problem;
use crate::trace::{Trace, Value};

/// The valid start of a recording.
pub(super) struct Prepared {
    pub trace: Trace,
    pub expectation: Expectation,
    /// Why it ends before the application's calls do.
    pub stopped: Option<String>,
}

pub(super) struct Detection {
    pub runs: u32,
    pub last: Replayed,
}

pub(super) fn prepare(replayer: &Replayer, recording: &Recording) -> Prepared {
    let mut trace = recording.trace.clone();
    let mut stopped = recording.stopped.clone();
    let has_headers = |source: &str| regex::regex!(r"(?m)^\s*#\s*include\b").is_match(source);
    if let Some(place) = trace.calls.iter().position(|call| has_headers(call.text(2))) {
        trace.calls.truncate(place);
        stopped = Some("a program includes a header, which cannot be replayed".into());
    }
    for build in trace.calls.iter_mut().filter(|call| call.builds()) {
        // With no headers these mean nothing, and their paths are the user's.
        let options = BuildOptions::parse(build.text(3)).retaining(|option| !option.to_string().starts_with("-I"));
        if build.arguments[3] != Value::Null {
            build.arguments[3] = Value::Text(options.to_string());
        }
    }
    loop {
        let mistake = match replayer.expect(&trace) {
            Ok(expectation) => return Prepared { trace, expectation, stopped },
            Err(mistake) => mistake,
        };
        let place = trace.calls.iter().position(|call| call.id == mistake.call).unwrap_or(trace.calls.len() - 1);
        stopped = Some(format!("{} is not known to be valid: {}", trace.calls[place].name(), mistake.why));
        trace.calls.truncate(place);
    }
}

/// A failure may be rare. If the application has met none, more calls are worth more runs.
pub(super) fn detect(
    replayer: &Replayer,
    prepared: &mut Prepared,
    has_failed: bool,
    jobs: usize,
) -> Result<Detection, Problem> {
    let (most_runs, time) = match has_failed {
        true => (60, Duration::from_secs(20)),
        false => (2 + prepared.trace.calls.len().min(3000) as u32 / 100, Duration::from_secs(8)),
    };
    let started = Instant::now();
    // The first run fills the cache.
    let mut detection = Detection { runs: 1, last: replayer.trial(&prepared.expectation)? };
    // A call that the application was refused has done nothing, so the replay can do without it.
    while let Replayed::Taken(call) = detection.last
        && started.elapsed() < time
    {
        prepared.trace.calls.retain(|own| own.id != call);
        let Ok(expectation) = replayer.expect(&prepared.trace) else { break };
        prepared.expectation = expectation;
        detection.last = replayer.trial(&prepared.expectation)?;
    }
    while matches!(detection.last, Replayed::Passed) && detection.runs < most_runs && started.elapsed() < time {
        let batch = vec![(); jobs.min((most_runs - detection.runs) as usize)];
        for replayed in os::in_parallel(&batch, jobs, |()| replayer.trial(&prepared.expectation)) {
            detection.runs += 1;
            if !matches!(detection.last, Replayed::Failed(_)) {
                detection.last = replayed?;
            }
        }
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
    let last = detect(replayer, &mut prepared, true, 1)?.last;
    Ok(matches!(last, Replayed::Failed(failure @ CallFailure::Deviation(_)) if failure.kind() == "hang"))
}
