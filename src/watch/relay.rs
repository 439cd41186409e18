//! Runs the application, and hands each of its steps to the checker.

use std::sync::Mutex;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use super::checker::Checker;
use super::summary::Watched;
use crate::api::Footprint;
use crate::capture::{Application, DataWanted, Observer, Omissions, Recording, Step, StepEnding, StepPosition};
use crate::events::Reporter;
use crate::host::{Budget, Inspector, Purpose, findings_in};
use crate::os;
use crate::reduce::Settings;
use crate::runtime::Investigator;
use crate::sides::Connections;

/// After Ctrl-C, the application takes up to four seconds to stop. The launches in hand get one more.
const PATIENCE: Duration = Duration::from_secs(5);

/// The interpreter's time for telling the model what small launches touch. The application waits for that.
const INSPECTION_TIME: Duration = Duration::from_secs(1);
const MAX_INSPECTED_BYTES: usize = 4 << 20;
const MAX_INSPECTED_ITEMS: usize = 1 << 16;

/// The application's side of the checker, which runs beside it.
struct Relay<'a> {
    steps: SyncSender<(Step, StepEnding)>,
    checker: &'a Mutex<Checker<'a>>,
    omissions: &'a Mutex<Omissions>,
    inspector: &'a Mutex<Inspector<'a>>,
    settings: &'a Settings,
    investigator: Investigator<'a>,
    max_bytes: u64,
}

/// Suspects are saved in `folder`. `max_bytes` is for one launch's data.
pub(super) fn observe(
    application: &Application,
    folder: &os::OutputFolder,
    max_bytes: u64,
    budget: Budget,
    connections: &Connections,
    settings: &Settings,
    reporter: &dyn Reporter,
) -> anyhow::Result<Watched> {
    let omissions = Mutex::default();
    let checker = Mutex::new(Checker::new(folder, connections, &settings.query, &omissions, budget, reporter));
    // One launch is being checked, one waits, and the application is held back with a third.
    let (steps, arrivals) = mpsc::sync_channel(1);
    let check_all = || arrivals.into_iter().for_each(|(step, ending)| checker.lock().unwrap().check(step, ending));
    let inspector = Mutex::new(Inspector::new(connections, Purpose::HostOnly, INSPECTION_TIME));
    let investigator = Investigator { connections, settings: settings.for_calls(std::time::Instant::now()), reporter };
    let relay = Relay {
        steps,
        investigator,
        inspector: &inspector,
        checker: &checker,
        omissions: &omissions,
        settings,
        max_bytes,
    };
    let ctrl_c = &os::CtrlC::take_over(PATIENCE);
    let ((), ended) = os::side_by_side(check_all, move || application.run(&relay, ctrl_c, reporter));
    checker.lock().unwrap().check_last_launches();
    let checked = checker.lock().unwrap().finish();
    let ended = ended?;
    let inspector = inspector.lock().unwrap();
    let mut host = findings_in(&[&ended.host.faults[..], &inspector.misfits].concat());
    host.extend(inspector.findings.iter().cloned());
    Ok(Watched { ended, runtime: None, host, checked, omissions: std::mem::take(&mut omissions.lock().unwrap()) })
}

impl Observer for Relay<'_> {
    fn wants(&self, position: &StepPosition) -> DataWanted {
        if self.settings.launch.kernel.as_ref().is_some_and(|only| *only != position.kernel) {
            self.passed(position, "--kernel names another");
            return DataWanted::Nothing;
        }
        DataWanted::Outputs { max_bytes: self.max_bytes }
    }

    fn passed(&self, position: &StepPosition, why: &str) {
        self.omissions.lock().unwrap().add(&position.kernel, why);
    }

    fn ended(&self, step: Step, ending: StepEnding) -> Vec<Footprint> {
        let (bytes, items) = step.size();
        let mut inspector = self.inspector.lock().unwrap();
        let is_wanted = bytes <= MAX_INSPECTED_BYTES
            && items <= MAX_INSPECTED_ITEMS
            && !self.settings.sides.no_guard
            && !inspector.budget.left().is_zero()
            && step.position().is_some_and(|position| inspector.wants(position));
        let footprints = match ending {
            StepEnding::Returned { status, .. } if is_wanted => inspector.inspect(step.clone(), status == 0),
            _ => Vec::new(),
        };
        drop(inspector);
        // The checker outlives every step.
        let _ = self.steps.send((step, ending));
        footprints
    }

    fn patience(&self) -> Duration {
        self.settings.sides.timeouts.sample()
    }

    fn hangs_again(&self, recording: Recording) -> bool {
        self.investigator.hangs_again(&recording).unwrap_or(false)
    }

    fn is_hopeless(&self, step: &Step) -> bool {
        self.checker.lock().unwrap().is_hopeless(step.clone()).unwrap_or(false)
    }
}
