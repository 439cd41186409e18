//! The stages, from an application's recorded calls to a folder with their report.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Context;

use super::detect::{self, ApplicationEnding, Detection, Prepared};
use super::judge::CallJudge;
use super::replayer::{Replayed, Replayer};
use super::search::{Searched, search};
use super::verify::verify;
use crate::capture::Recording;
use crate::engine::Stopped;
use crate::events::Reporter;
use crate::os;
use crate::output::Destination;
use crate::plural::{counted, grouped};
use crate::problem::Problem;
use crate::reduce::Settings;
use crate::report::{CallEvidence, CallReduction};
use crate::sides::Connections;
use crate::trace::TraceCall;

/// What has come of replaying an application's calls.
pub(crate) struct Investigation {
    pub recorded: usize,
    /// The calls from the first on that were replayed, and how often.
    pub replayed: usize,
    pub runs: u32,
    /// Why no more were.
    pub stopped: Option<String>,
    pub finding: RuntimeFinding,
}

impl Investigation {
    fn given_up(self, why: &str) -> Investigation {
        Investigation { replayed: 0, stopped: Some(format!("a replay went another way: {why}")), ..self }
    }
}

pub(crate) enum RuntimeFinding {
    Nothing,
    /// A failure that could not be reduced.
    Unclear(String),
    Reduced {
        folder: PathBuf,
        evidence: Box<CallEvidence>,
        stopped: Stopped,
        tracker: Option<&'static str>,
    },
}

pub(crate) struct Investigator<'a> {
    pub connections: &'a Connections<'a>,
    pub settings: &'a Settings,
    pub reporter: &'a dyn Reporter,
    pub may_publish_binaries: bool,
}

impl Investigator<'_> {
    fn replayer(&self, recording: &Recording) -> anyhow::Result<Option<Replayer>> {
        if recording.trace.calls.is_empty() {
            return Ok(None);
        }
        Replayer::new(self.connections.on(recording.device.as_ref())?)
    }

    /// Whether a replay of the calls so far hangs too, or crashes.
    pub fn hangs_again(&self, recording: &Recording) -> anyhow::Result<bool> {
        let Some(replayer) = self.replayer(recording)? else { return Ok(false) };
        Ok(detect::hangs(&replayer, recording)?)
    }

    /// A result gets a new folder in `out`.
    pub fn investigate(
        &self,
        recording: &Recording,
        ending: ApplicationEnding,
        out: &std::path::Path,
    ) -> anyhow::Result<Investigation> {
        let started = Instant::now();
        let mut investigation = Investigation {
            recorded: recording.trace.length(),
            replayed: 0,
            runs: 0,
            stopped: recording.stopped.clone(),
            finding: RuntimeFinding::Nothing,
        };
        // The start of a long run that has gone well is not worth its builds.
        let is_worth_it = ending != ApplicationEnding::Passed || recording.stopped.is_none();
        let Some(replayer) = is_worth_it.then(|| self.replayer(recording)).transpose()?.flatten() else {
            return Ok(investigation);
        };
        let jobs = replayer.sides.room_for_jobs_with(0).unwrap_or(usize::MAX).min(self.settings.sides.jobs).max(1);
        let mut prepared = detect::prepare(&replayer, recording);
        let replayed = prepared.trace.length();
        let Detection { runs, last } = detect::detect(&replayer, &mut prepared, ending, jobs)?;
        let Prepared { trace, expectation, stopped } = prepared;
        investigation = Investigation { replayed, runs, stopped, ..investigation };
        let unclear = |why: String| {
            Ok(Investigation {
                finding: RuntimeFinding::Unclear(why),
                stopped: investigation.stopped.clone(),
                ..investigation
            })
        };
        let failure = match last {
            Replayed::Passed => return Ok(investigation),
            Replayed::Strayed(why) => return Ok(investigation.given_up(&why)),
            Replayed::Taken(_) => return Ok(investigation.given_up("the driver took calls that it had refused")),
            Replayed::Failed(failure) => failure,
        };

        self.reporter.say(&format!(
            "clreduce: a replay of its {} calls fails too ({}); reducing them",
            grouped(replayed as u64),
            failure.kind()
        ));
        self.reporter.take_terminal();
        let judge = CallJudge { replayer: &replayer, jobs };
        let start = judge.measured(trace.clone(), &expectation, &failure)?;
        let start = start.unwrap_or_else(|| judge.seen_once(trace, expectation, failure, runs));
        let end = self.settings.time_limit.and_then(|limit| started.checked_add(limit));
        let Searched { best, stopped, accounts } = search(&judge, start, end, self.reporter)?;
        if best.case.calls.iter().any(TraceCall::has_binary) && !self.may_publish_binaries {
            return unclear("A replay of its calls fails, and needs a program that came as a binary or as SPIR-V. With --publish-binaries, that goes into repro.c as it is.".into());
        }
        let evidence = match stopped {
            Stopped::Interrupt => {
                os::with_grace(|| verify(&judge, &best, self.settings)).map_err(|_| Problem::Interrupted)?
            }
            _ => verify(&judge, &best, self.settings)?,
        };
        let Some(evidence) = evidence else {
            let size = counted(best.case.length(), "call");
            return unclear(format!(
                "A replay of its calls failed ({}), but the {size} that were left did not fail again.",
                best.baseline.failure.kind()
            ));
        };
        let reduction = CallReduction { original_calls: replayed, time: started.elapsed(), stopped, accounts };
        let folder = save(&evidence, &reduction, out)?;
        let tracker = replayer.side.device.known_driver().map(|known| known.tracker);
        Ok(Investigation {
            finding: RuntimeFinding::Reduced { folder, evidence: evidence.into(), stopped, tracker },
            ..investigation
        })
    }
}

/// An earlier run's folder is left as it is.
fn save(evidence: &CallEvidence, reduction: &CallReduction, out: &std::path::Path) -> anyhow::Result<PathBuf> {
    let stem = format!("calls-{}", evidence.failure.kind());
    let names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    let folder = Destination::new(None, out).open(|_| Ok(()))?;
    folder.add_folder(names, &evidence.bundle(reduction)?).with_context(|| format!("cannot write to {}", out.display()))
}
