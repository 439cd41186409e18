//! `watch`: checks every launch of an application as it runs, and keeps those that deserve a closer look.

mod checker;
mod summary;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use crate::capture::{Application, Ending, Observer, Omissions, Position, Step, Wants};
use crate::job::{Narrator, Setups};
use crate::os;
use checker::Checker;
pub(crate) use summary::{Outcome, Watched};

/// After Ctrl-C, the application takes up to four seconds to stop. The launches in hand get one more.
const PATIENCE: Duration = Duration::from_secs(5);

/// A step that is kept for `triage`.
struct Suspect {
    /// `None` for a build.
    position: Option<Position>,
    /// `None` if it could not be saved.
    path: Option<PathBuf>,
    sign: Sign,
    /// How many later launches of its kernel showed the same.
    repeats: u64,
}

#[derive(Clone, PartialEq)]
enum Sign {
    /// With the signature.
    Failure(String),
    Crash,
    Hang,
    /// The application was waiting for it when a signal came.
    Unfinished,
    /// With the diagnostic.
    Fault(String),
    /// With the values.
    OnlyInApplication(Vec<String>),
    /// Nothing that is worth a word, unless `triage` finds more.
    Doubt,
}

/// The application's side of the checker, which runs beside it.
struct Relay<'a> {
    steps: SyncSender<(Step, Ending)>,
    checker: &'a Mutex<Checker<'a>>,
    omissions: &'a Mutex<Omissions>,
    setups: &'a Setups<'a>,
    most_bytes: u64,
}

/// Suspects are saved in `folder`. `most_bytes` is for one launch's data.
pub(crate) fn watch(
    application: &Application,
    folder: &os::OutputFolder,
    most_bytes: u64,
    setups: &Setups,
    narrator: &dyn Narrator,
) -> anyhow::Result<Watched> {
    let omissions = Mutex::default();
    let checker = Mutex::new(Checker::new(folder, setups, &omissions, narrator));
    // One launch is being checked, one waits, and the application is held back with a third.
    let (steps, arrivals) = mpsc::sync_channel(1);
    let check_all = || arrivals.into_iter().for_each(|(step, ending)| checker.lock().unwrap().check(step, ending));
    let relay = Relay { steps, checker: &checker, omissions: &omissions, setups, most_bytes };
    let ctrl_c = &os::CtrlC::take_over(PATIENCE);
    let ((), ended) = os::side_by_side(check_all, move || application.run(&relay, ctrl_c, narrator));
    let checked = std::mem::take(&mut checker.lock().unwrap().checked);
    Ok(Watched { ended: ended?, checked, omissions: std::mem::take(&mut omissions.lock().unwrap()) })
}

impl Observer for Relay<'_> {
    fn wants(&self, position: &Position) -> Wants {
        if self.setups.settings.launch.kernel.as_ref().is_some_and(|only| *only != position.kernel) {
            self.passed(position, "--kernel names another");
            return Wants::Nothing;
        }
        Wants::Outputs { most_bytes: self.most_bytes }
    }

    fn passed(&self, position: &Position, why: &str) {
        self.omissions.lock().unwrap().add(&position.kernel, why);
    }

    fn ended(&self, step: Step, ending: Ending) {
        // The checker outlives every step.
        let _ = self.steps.send((step, ending));
    }

    fn patience(&self) -> Duration {
        self.setups.settings.timeouts.sample()
    }

    fn is_hopeless(&self, step: &Step) -> bool {
        self.checker.lock().unwrap().is_hopeless(step.clone()).unwrap_or(false)
    }
}
