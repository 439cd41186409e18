//! From an application's recorded calls to a folder with their report.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::checkpoint::{Checkpoint, application_of};
use super::detect::{self, ApplicationEnding, Detection};

use super::replayer::{Replayed, Replayer};
use super::settings::CallSettings;
use super::stages::{ReducedCalls, Stages};
use crate::capture::Recording;
use crate::engine::Stopped;
use crate::events::Reporter;
use crate::oracle::Which;
use crate::output::Destination;
use crate::plural::grouped;
use crate::report::CallEvidence;
use crate::sides::Connections;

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
    fn of(recording: &Recording, finding: RuntimeFinding) -> Investigation {
        Investigation {
            recorded: recording.trace.length(),
            replayed: 0,
            runs: 0,
            stopped: recording.stopped.clone(),
            finding,
        }
    }

    pub fn cut_short(recording: &Recording) -> Investigation {
        Investigation::of(recording, RuntimeFinding::Unclear("The look at its calls was cut short.".into()))
    }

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
        /// If the search was cut short.
        can_resume: bool,
        tracker: Option<&'static str>,
    },
}

pub(crate) struct Investigator<'a> {
    pub connections: &'a Connections<'a>,
    pub settings: CallSettings<'a>,
    pub reporter: &'a dyn Reporter,
}

impl Investigator<'_> {
    fn replayer(&self, recording: &Recording) -> anyhow::Result<Option<Replayer>> {
        if recording.trace.calls.is_empty() {
            return Ok(None);
        }
        Replayer::new(self.connections.on(recording.device.as_ref())?, Which::Tested)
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
        out: &Path,
    ) -> anyhow::Result<Investigation> {
        let mut investigation = Investigation::of(recording, RuntimeFinding::Nothing);
        // The start of a long run that has gone well is not worth its builds.
        let is_worth_it = ending != ApplicationEnding::Passed || recording.stopped.is_none();
        let Some(replayer) = is_worth_it.then(|| self.replayer(recording)).transpose()?.flatten() else {
            return Ok(investigation);
        };
        let stages = Stages::new(&replayer, self.settings, self.reporter);
        let mut prepared = detect::prepare(&replayer, recording);
        let replayed = prepared.recorded_calls;
        let application = application_of(&prepared.trace);
        let Detection { runs, last } = detect::detect(&replayer, &mut prepared, ending, stages.judge.jobs)?;
        investigation = Investigation { replayed, runs, stopped: prepared.stopped.clone(), ..investigation };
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
        // A saved trace has the application's own sources and data.
        let folder = (!self.settings.anonymize).then(|| Destination::new(None, out).open(|_| Ok(()))).transpose()?;
        let device = replayer.side.device.to_string();
        let checkpoint = folder.map(|folder| Checkpoint::new(folder, application, &failure, &device));
        let finding = match stages.reduce(prepared, failure, runs, checkpoint.as_ref())? {
            Err(why) => RuntimeFinding::Unclear(why),
            Ok(reduced) => RuntimeFinding::Reduced {
                folder: save(&reduced, out)?,
                stopped: reduced.reduction.stopped,
                can_resume: checkpoint.as_ref().and_then(Checkpoint::load).is_some(),
                evidence: reduced.evidence.into(),
                tracker: replayer.side.device.known_driver().map(|known| known.tracker),
            },
        };
        if matches!(finding, RuntimeFinding::Unclear(_) | RuntimeFinding::Reduced { stopped: Stopped::Fixpoint, .. }) {
            checkpoint.iter().for_each(Checkpoint::remove);
        }
        Ok(Investigation { finding, ..investigation })
    }
}

/// An earlier run's folder is left as it is.
fn save(ReducedCalls { evidence, reduction }: &ReducedCalls, out: &Path) -> anyhow::Result<PathBuf> {
    let stem = format!("calls-{}", evidence.failure.kind());
    let names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    let folder = Destination::new(None, out).open(|_| Ok(()))?;
    folder.add_folder(names, &evidence.bundle(reduction)?).with_context(|| format!("cannot write to {}", out.display()))
}
