//! The stages, from calls that have failed in a replay to the evidence for their report.

use std::time::Instant;

use super::checkpoint::Checkpoint;
use super::detect::Prepared;
use super::judge::{CallJudge, Failing};
use super::replayer::Replayer;
use super::search::{Searched, search};
use super::settings::CallSettings;
use super::verify::verify;
use crate::engine::Stopped;
use crate::events::Reporter;
use crate::oracle::{CallFailure, Timeouts};
use crate::os;
use crate::plural::counted;
use crate::problem::Problem;
use crate::report::{CallEvidence, CallReduction};
use crate::trace::TraceCall;

/// Processes take turns on a GPU. With 16 of them, a sound call sleeps for so long that it looks like a hang.
const MAX_GPU_JOBS: usize = 2;

const NEEDS_BINARY: &str = "A replay of its calls fails, and needs a program that came as a binary or as SPIR-V. With \
    --publish-binaries, that goes into repro.c as it is.";

pub(crate) struct ReducedCalls {
    pub evidence: CallEvidence,
    pub reduction: CallReduction,
}

pub(super) struct Stages<'a> {
    pub judge: CallJudge<'a>,
    pub settings: CallSettings<'a>,
    pub reporter: &'a dyn Reporter,
    started: Instant,
}

impl<'a> Stages<'a> {
    pub fn new(replayer: &'a Replayer, settings: CallSettings<'a>, reporter: &'a dyn Reporter) -> Stages<'a> {
        let room = replayer.sides.room_for_jobs_with(0).map_or(usize::MAX, |room| room.min(MAX_GPU_JOBS));
        let jobs = room.min(settings.sides.jobs).max(1);
        Stages { judge: CallJudge { replayer, jobs }, settings, reporter, started: Instant::now() }
    }

    /// The `failure` has shown in the last of so many `runs`. The inner error says why there is no result.
    pub fn reduce(
        &self,
        prepared: Prepared,
        failure: CallFailure,
        runs: u32,
        checkpoint: Option<&Checkpoint>,
    ) -> anyhow::Result<Result<ReducedCalls, String>> {
        let Stages { judge, settings, .. } = self;
        let original_calls = prepared.recorded_calls;
        let start = match self.resumed(&failure, checkpoint)? {
            Some(start) => start,
            None => {
                let Prepared { trace, expectation, .. } = prepared;
                let measured = judge.measured(trace.clone(), &expectation, &failure)?;
                measured.unwrap_or_else(|| judge.seen_once(trace, expectation, failure, runs))
            }
        };
        // The final check gets a part of the time limit.
        let end =
            settings.end.map(|end| end - (end.saturating_duration_since(self.started) / 2).min(Timeouts::AFTER_SEARCH));
        let Searched { best, stopped, accounts } = search(judge, start, end, checkpoint, self.reporter)?;
        if best.case.calls.iter().any(TraceCall::has_binary) && !settings.may_publish_binaries {
            return Ok(Err(NEEDS_BINARY.into()));
        }
        let evidence = match stopped {
            Stopped::Interrupt => {
                os::with_grace(|| verify(judge, &best, settings)).map_err(|_| Problem::Interrupted)?
            }
            _ => verify(judge, &best, settings)?,
        };
        let reduction = CallReduction {
            original_calls,
            time: self.started.elapsed(),
            stopped,
            accounts,
            builds: judge.replayer.built(),
        };
        Ok(evidence.map(|evidence| ReducedCalls { evidence, reduction }).ok_or_else(|| {
            let (kind, size) = (best.baseline.failure.kind(), counted(best.case.length(), "call"));
            format!("A replay of its calls failed ({kind}), but the {size} that were left did not fail again.")
        }))
    }

    /// What an earlier search has saved is not trusted until it has been checked, and has failed again.
    fn resumed(&self, failure: &CallFailure, checkpoint: Option<&Checkpoint>) -> Result<Option<Failing>, Problem> {
        let Some(trace) = checkpoint.and_then(Checkpoint::load) else { return Ok(None) };
        let Ok(expectation) = self.judge.replayer.expect(&trace) else { return Ok(None) };
        let start = self.judge.measured(trace, &expectation, failure)?;
        let size = start.as_ref().map(|start| counted(start.case.length(), "call"));
        size.into_iter().for_each(|size| self.reporter.say(&format!("resuming from {size}")));
        Ok(start)
    }
}
