//! The tested side and the reference, and the terms on which they are compared.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::guard::Guard;
use super::{Purpose, Side, SideSpec, target_of};
use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::{Classification, Pair, Prediction, Round, Signature, Timeouts, Which, classify};
use crate::os;
use crate::problem::Problem;
use crate::worker::{self, Device, Fate, Limits, Outcome};

#[derive(Clone)]
pub(crate) struct Sides {
    /// The tested side, then the reference.
    sides: [Arc<dyn Side>; 2],
    /// Whether the interpreter has a say.
    is_guarded: bool,
    pub may_hang_gpu: bool,
    pub timeouts: Timeouts,
    tally: Arc<Tally>,
}

#[derive(Default)]
struct Tally {
    sent: AtomicU64,
    rejected: AtomicU64,
}

/// How many programs were sent to a driver, and how many of them did not build.
#[derive(Clone, Copy, Default)]
pub(crate) struct Builds {
    pub sent: u64,
    pub rejected: u64,
}

impl Sides {
    pub fn new(sides: [Arc<dyn Side>; 2], is_guarded: bool, may_hang_gpu: bool, timeouts: Timeouts) -> Sides {
        let timeouts = timeouts.on(sides.iter().filter(|side| !side.spec().is_interpreter()).map(|side| side.device()));
        Sides { sides, is_guarded, may_hang_gpu, timeouts, tally: Arc::default() }
    }

    pub fn side(&self, which: Which) -> &dyn Side {
        &*self.sides[which as usize]
    }

    pub fn guard(&self) -> Guard {
        let [tested, reference] = self.sides.each_ref().map(|side| &side.spec().options);
        let drivers = self.sides.iter().filter(|side| !side.spec().is_interpreter());
        Guard {
            is_on: self.is_guarded,
            protects_gpu: self.has_gpu(),
            options: tested.with(reference),
            target: target_of(&drivers.map(|side| side.device()).collect::<Vec<_>>()),
            timeouts: self.timeouts,
        }
    }

    /// The same, with a count of builds that starts at 0.
    pub fn recounted(&self) -> Sides {
        Sides { tally: Arc::default(), ..self.clone() }
    }

    /// With other options or another environment for each side that is a driver.
    pub fn varied(&self, change: impl Fn(&mut SideSpec)) -> Sides {
        let varied =
            |side: Arc<dyn Side>| side.driver().map_or(side.clone(), |driver| Arc::new(driver.varied(None, &change)));
        Sides { sides: self.sides.clone().map(varied), ..self.clone() }
    }

    pub fn with_options(&self, change: impl Fn(&BuildOptions) -> BuildOptions) -> Sides {
        Sides {
            sides: self.sides.each_ref().map(|side| side.with_options(change(&side.spec().options))),
            ..self.clone()
        }
    }

    pub fn unguarded(&self) -> Sides {
        Sides { is_guarded: false, ..self.clone() }
    }

    pub fn builds(&self) -> Builds {
        Builds { sent: self.tally.sent.load(Ordering::Relaxed), rejected: self.tally.rejected.load(Ordering::Relaxed) }
    }

    pub fn is_one_device(&self) -> bool {
        self.side(Which::Tested).device() == self.side(Which::Reference).device()
    }

    pub fn has_gpu(&self) -> bool {
        self.sides.iter().any(|side| side.device().may_freeze())
    }

    /// The one rule of GPU safety. A kernel that never ends, or that strays, can freeze the machine's screen, so a
    /// GPU gets only what the interpreter has run to its end.
    pub fn may_launch(&self, device: &Device, prediction: &Prediction) -> bool {
        !device.may_freeze() || prediction.ends() || (self.may_hang_gpu && prediction.fault().is_none())
    }

    pub fn may_launch_on_both(&self, prediction: &Prediction) -> bool {
        self.sides.iter().all(|side| self.may_launch(side.device(), prediction))
    }

    /// Refuses to go after a failure that could freeze this side's screen each time that it shows.
    pub fn check_may_freeze(&self, which: Which) -> anyhow::Result<()> {
        let device = self.side(which).device();
        anyhow::ensure!(
            self.may_hang_gpu || !device.may_freeze(),
            "a hang on {} can freeze the machine's screen\n--allow-gpu-hang takes that risk.",
            device.name
        );
        Ok(())
    }

    /// The same, if this is such a failure.
    pub fn check_may_chase(&self, signature: &Signature) -> anyhow::Result<()> {
        let may_freeze = signature.oracle.may_freeze && !signature.is_in_compiler;
        if may_freeze { self.check_may_freeze(signature.side) } else { Ok(()) }
    }

    /// How many processes so many jobs keep busy or warm.
    pub(super) fn processes_for(&self, jobs: usize) -> usize {
        let [tested, reference] = self.sides.each_ref().map(|side| side.driver());
        let are_apart = tested.zip(reference).is_some_and(|(one, other)| !one.is_same_driver(other));
        // A round runs both sides at once even with one job, and a proof takes one more process beside the trials'.
        jobs.max(2) * if are_apart { 2 } else { 1 } + 1
    }

    /// How many of the wanted jobs there is memory for. No more processes are kept than those need.
    pub fn fit_jobs(&self, case: &Case, wanted: usize) -> usize {
        let Some(room) = self.room_for_jobs(case).filter(|room| *room < wanted) else { return wanted };
        worker::allow_processes_at_most(self.processes_for(room));
        room
    }

    /// `None` if nothing sets a limit. Each job holds a context on the device, and copies of the buffers there and here.
    pub fn room_for_jobs(&self, case: &Case) -> Option<usize> {
        self.room_for_jobs_with(case.launch.data_bytes())
    }

    pub fn room_for_jobs_with(&self, data_bytes: u64) -> Option<usize> {
        /// An allowance for what a driver takes of a GPU's memory in each process, before any buffer.
        const CONTEXT_BYTES: u64 = 600 << 20;
        /// The interpreter's, the outputs as they arrive and as they are kept, and as many again in the worker.
        const HOST_COPIES: u64 = 6;
        // One job's share is left for the original and its outputs.
        let on_host = os::usable_memory().checked_div(HOST_COPIES * data_bytes).map(|jobs| jobs.saturating_sub(1));
        let bytes_a_job = CONTEXT_BYTES + data_bytes;
        let gpus = self.sides.iter().map(|side| side.device()).filter(|device| device.may_freeze());
        // The other half is left to the desktop and to other users.
        let on_gpus = gpus.map(|device| device.memory_bytes / 2 / bytes_a_job);
        on_gpus.chain(on_host).min().map(|jobs| jobs.max(1) as usize)
    }

    /// Gets ready for a search with so many jobs, on the cores that a first round leaves idle.
    pub fn prepare_for_search(&self, jobs: usize) {
        // That round leaves two workers warm.
        if let Some(side) = self.side(Which::Tested).driver().filter(|side| !side.device.may_freeze()) {
            side.warm_up(jobs.saturating_sub(2), self.timeouts.patient());
        }
    }

    pub fn run(&self, which: Which, case: &Case, purpose: Purpose, limits: Limits) -> Result<Outcome, Problem> {
        self.run_unless(which, case, purpose, limits, &|| false)
    }

    pub fn run_unless(
        &self,
        which: Which,
        case: &Case,
        purpose: Purpose,
        limits: Limits,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Outcome, Problem> {
        let side = self.side(which);
        let outcome = side.run_unless(case, purpose, limits, is_moot)?;
        self.tally.sent.fetch_add((!side.spec().is_interpreter()).into(), Ordering::Relaxed);
        self.tally.rejected.fetch_add((outcome.fate == Fate::Rejected).into(), Ordering::Relaxed);
        Ok(outcome)
    }

    pub fn run_both(&self, case: &Case, purpose: Purpose, limits: Limits) -> Result<Pair, Problem> {
        let run = |which| self.run(which, case, purpose, limits);
        let (tested, reference) = os::side_by_side(|| run(Which::Tested), || run(Which::Reference));
        Ok(Pair { tested: tested?, reference: reference? })
    }

    /// What `classify` needs in order to read a run of these sides.
    pub fn round<'a>(
        &'a self,
        case: &'a Case,
        prediction: &'a Prediction,
        pair: &'a Pair,
        limits: Limits,
    ) -> Round<'a> {
        Round { case, prediction, pair, limits, parties: self.sides.each_ref().map(|side| side.party()) }
    }

    /// Whether a run gave what the kernel may give.
    pub fn is_right(&self, case: &Case, prediction: &Prediction, pair: &Pair, limits: Limits) -> bool {
        matches!(
            classify(self.round(case, prediction, pair, limits)),
            Classification::Fine | Classification::Allowed { .. }
        )
    }
}

#[test]
fn large_buffers_leave_room_for_fewer_jobs() {
    use super::fake::{FakeSide, sides_of};
    let sides = sides_of(FakeSide::sound(), FakeSide::sound());
    let rooms = [0, os::usable_memory() / 60, os::usable_memory() / 8].map(|bytes| sides.room_for_jobs_with(bytes));
    assert_eq!(rooms, [None, Some(9), Some(1)]);
}
