//! `watch`: checks every launch of an application as it runs, and triages those that deserve a closer look.
//! If those explain nothing, it replays the application's calls.

mod checker;
mod coverage;
mod relay;
mod replay;
mod summary;
mod suspect;

use std::ffi::OsString;
use std::time::Duration;

use crate::capture::{Application, HostChecks};
use crate::events::Reporter;
use crate::host::Budget;
use crate::os;
use crate::output::Destination;
use crate::problem::Problem;
use crate::reduce::Settings;
use crate::runtime::{CallSettings, Investigation, Investigator};
use crate::sides::Connections;
use crate::triage::{self, BatchResult, Index, TriageFolder, Triaged};

pub(crate) struct WatchRequest<'a> {
    /// The application and its arguments.
    pub words: &'a [OsString],
    pub destination: Destination,
    /// For one launch's data.
    pub max_bytes: u64,
    /// The interpreter's time, for all launches together.
    pub budget: Duration,
    /// Whether the application's standard output goes to standard error.
    pub is_diverted: bool,
    pub may_publish_binaries: bool,
}

/// A watch says what it has, however it ends.
pub(crate) struct WatchResult {
    pub summary: String,
    /// The same as `index.json`.
    pub json: String,
    pub outcome: BatchResult,
    /// What ended it early, or kept it from being saved.
    pub problem: Option<anyhow::Error>,
}

pub(crate) fn watch(
    request: &WatchRequest,
    mut settings: Settings,
    reporter: &dyn Reporter,
) -> anyhow::Result<WatchResult> {
    anyhow::ensure!(
        settings.launch.file.is_none() && settings.launch.global.is_none() && settings.launch.local.is_none(),
        "the application makes its own launches, so --launch, --global and --local do not apply"
    );
    // The application has given the driver these very options.
    settings.launch.trusts_options = true;
    settings.query.cuts_faults = true;
    // Its kernels have no folder of their own but the one that it runs in.
    settings.launch.published.push(".".into());
    let folder = TriageFolder::open(&request.destination, None, reporter)?;
    // The application's own source is not to be published.
    let private = settings.anonymize.then(os::GuardedFolder::new).transpose()?;
    let are_kept = private.is_none();
    let launches = private.as_ref().map_or(folder.path().join("launches"), |private| private.path.clone());
    let launches = Destination::new(None, launches).open(|_| Ok(()))?;

    let tested = &settings.sides.tested;
    let is_here = tested.runner.words.is_empty() && !tested.is_interpreter();
    let side = if is_here { tested.clone() } else { Default::default() };
    let application = Application {
        words: request.words,
        side: &side,
        ends_on_interrupt: true,
        is_diverted: request.is_diverted,
        checks: HostChecks::Observe,
    };
    let connections = Connections::new(&settings.sides, reporter);
    let _tidying = os::Tidying::begin();
    let budget = Budget::new(request.budget);
    let mut watched =
        relay::observe(&application, &launches, request.max_bytes, budget, &connections, &settings, reporter)?;

    let batch = watched.take_batch(are_kept);
    let problem = watched.checked.problem.take().or(os::interrupted().then(|| Problem::Interrupted.into()));
    let Triaged { index, warnings, mut problem } = match problem {
        Some(_) => Triaged { index: Index::of(Vec::new(), batch.files.len(), false), warnings: Vec::new(), problem },
        None => {
            if os::CtrlC::was_pressed() && !batch.files.is_empty() {
                reporter.say("clreduce: looking into what was found; Ctrl-C again ends that, and names what is saved");
            }
            reporter.take_terminal();
            triage::triage(&connections, &settings, &batch, &folder, reporter)
        }
    };

    if problem.is_none() && watched.is_unexplained(&index) {
        let investigator = Investigator {
            connections: &connections,
            settings: CallSettings {
                may_publish_binaries: request.may_publish_binaries,
                ..settings.for_calls(std::time::Instant::now())
            },
            reporter,
        };
        match investigator.investigate(&watched.ended.host.recording, watched.ending(), folder.path()) {
            Ok(investigation) => watched.runtime = Some(investigation),
            Err(error) => {
                watched.runtime = Some(Investigation::cut_short(&watched.ended.host.recording));
                problem = Some(error);
            }
        }
    }
    let json = watched.json(&index, are_kept)?;
    let written = folder.write_index(&json, &index.markdown(&watched.overview()));
    Ok(WatchResult {
        summary: format!("{}\n{}", watched.describe(&index, folder.path(), are_kept), warnings.join("\n")),
        json,
        outcome: watched.outcome(&index),
        problem: problem.or(written.err()),
    })
}
