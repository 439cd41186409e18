//! Checks one step after another, in bounded memory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;

use super::coverage::Coverage;
use super::suspect::{Sign, Suspect};
use crate::capture::{BuildHeaders, Converter, Omissions, Parsed, Step, StepEnding, stem};
use crate::case::{Case, Digest};
use crate::check::{Detection, Glance, Query, Thoroughness, Verdict, detect_in, glance};
use crate::events::Reporter;
use crate::host::{AppFinding, Budget, Party};
use crate::input::Candidate;
use crate::launch::Bytes;
use crate::oracle::{Prediction, Which};
use crate::os::{self, OutputFolder};
use crate::problem::Problem;
use crate::report::{Listing, difference_lines};
use crate::sides::{Connections, Sides};
use crate::worker::{self, DriverOutputs};

/// Each is saved with its data, and may cost a reduction.
const MAX_SUSPECTS: usize = 64;
/// Later launches that fail in the same way, on which `fix` tries its patch.
const MAX_SAVED_REPEATS: u64 = 3;
/// A few megabytes. An application that repeats launches does so within far fewer.
const MAX_REMEMBERED: usize = 1 << 14;
/// For the data of the last launches, which are kept until the application ends.
const MAX_KEPT_BYTES: u64 = 512 << 20;
/// A step that had run for this long when a signal came may be the reason for the signal.
const LONG_STEP: Duration = Duration::from_secs(1);

pub(super) struct Checker<'a> {
    folder: &'a OutputFolder,
    connections: &'a Connections<'a>,
    query: &'a Query,
    omissions: &'a Mutex<Omissions>,
    reporter: &'a dyn Reporter,
    budget: Budget,
    converter: Converter,
    /// By program and name. Builds have the empty name.
    kernels: HashMap<(blake3::Hash, String), KernelHistory>,
    /// Digests of launches that were fine, with their outputs.
    remembered: HashSet<(blake3::Hash, Digest, Vec<blake3::Hash>)>,
    /// A step that does not end in a replay either. It is saved once the application has been stopped.
    hopeless: Option<Detection>,
    /// For each suspect.
    headers: Vec<Arc<BuildHeaders>>,
    /// The later launches that were saved.
    repeats: Vec<(PathBuf, Arc<BuildHeaders>)>,
    checked: CheckedSteps,
}

/// What has come of the steps so far.
#[derive(Default)]
pub(super) struct CheckedSteps {
    pub suspects: Vec<Suspect>,
    /// For the suspects that have been examined already.
    pub detections: HashMap<PathBuf, Detection>,
    /// Suspects that there was no room for.
    pub dropped: u64,
    /// By the kernel's name.
    pub coverage: BTreeMap<String, Coverage>,
    /// What has kept a step from being checked or saved, and is no fault of the step's.
    pub problem: Option<anyhow::Error>,
}

/// What a kernel's launches have shown so far.
#[derive(Default)]
struct KernelHistory {
    launches: u64,
    /// Its latest launch and what the application got, if the interpreter has not seen that one.
    last: Option<(Replay, Option<DriverOutputs>)>,
    is_beyond_interpreter: bool,
    /// Why its later launches are left alone.
    closed: Option<&'static str>,
    /// Indices into the suspects.
    suspects: Vec<usize>,
}

enum Compared {
    Fine { was_interpreted: bool },
    Suspect,
}

/// A step, ready to be run.
struct Replay {
    step: Step,
    parsed: Arc<Parsed>,
    case: Case,
}

impl Replay {
    fn key(&self) -> (blake3::Hash, String) {
        (self.parsed.digest, self.step.position().map(|position| position.kernel.clone()).unwrap_or_default())
    }

    fn name(&self) -> String {
        self.step.position().map_or("a build".into(), |position| position.describe(None))
    }

    /// What the application got, if that is what the tested side would give.
    fn seen(&self, sides: &Sides, changed: Vec<Option<Vec<u8>>>) -> Option<DriverOutputs> {
        let tested = sides.side(Which::Tested);
        let is_own = self.step.device.as_ref()?.name == tested.device().to_string()
            && tested.spec().options.is_empty()
            && tested.spec().runner.words.is_empty();
        let output = |(arg, changed): (&crate::launch::Arg, Option<Vec<u8>>)| {
            changed.map(Bytes::from).or(Some(arg.memory()?.data.bytes.clone()))
        };
        let memories = self.case.launch.args().iter().zip(changed).map(output).collect();
        (is_own && self.step.caveat().is_none()).then_some(DriverOutputs { memories, printed: String::new() })
    }
}

impl<'a> Checker<'a> {
    pub fn new(
        folder: &'a OutputFolder,
        connections: &'a Connections<'a>,
        query: &'a Query,
        omissions: &'a Mutex<Omissions>,
        budget: Budget,
        reporter: &'a dyn Reporter,
    ) -> Checker<'a> {
        Checker {
            folder,
            connections,
            query,
            omissions,
            reporter,
            budget,
            converter: Converter::default(),
            kernels: HashMap::new(),
            remembered: HashSet::new(),
            hopeless: None,
            headers: Vec::new(),
            repeats: Vec::new(),
            checked: CheckedSteps::default(),
        }
    }

    pub fn check(&mut self, step: Step, ending: StepEnding) {
        let kernel = step.position().map(|position| position.kernel.clone());
        let checked = match self.checked.problem {
            Some(_) => Err(anyhow::anyhow!("checking had been given up")),
            None => self.replay(step).and_then(|replay| self.look_at(replay, ending)),
        };
        self.note(kernel, checked);
    }

    /// Faults gather at the end of a run as they do at the edges of a launch.
    pub fn check_last_launches(&mut self) {
        let mut kept: Vec<_> = self.kernels.values_mut().filter_map(|history| history.last.take()).collect();
        kept.sort_by_key(|(replay, _)| replay.key().1);
        for (replay, seen) in kept {
            if os::CtrlC::was_pressed() || os::interrupted() || self.checked.problem.is_some() {
                return;
            }
            let checked = self.compare(&replay, seen, Some(self.budget.share()), true);
            self.note(Some(replay.key().1), checked.map(drop));
        }
    }

    fn coverage(&mut self, replay: &Replay) -> &mut Coverage {
        self.checked.coverage.entry(replay.key().1).or_default()
    }

    fn note(&mut self, kernel: Option<String>, checked: anyhow::Result<()>) {
        let why = match checked {
            Ok(()) => return,
            Err(error) if matches!(error.downcast_ref(), Some(Problem::Interrupted)) => "the run was stopped".into(),
            Err(error) if error.is::<Problem>() => {
                self.give_up(error);
                "checking had been given up".into()
            }
            Err(error) => format!("{error:#}"),
        };
        match kernel {
            Some(kernel) => self.omissions.lock().unwrap().add(&kernel, &why),
            None => self.reporter.say(&format!("clreduce: a build that failed is not looked into: {why}")),
        }
    }

    /// For when the application has ended, and so changes no more headers.
    pub fn finish(&mut self) -> CheckedSteps {
        let mut checked = std::mem::take(&mut self.checked);
        for (path, headers) in self.repeats.iter().filter(|(path, _)| path.exists()) {
            let secured = headers.secure(path).with_context(|| format!("cannot write {}", path.display()));
            checked.problem = checked.problem.take().or(secured.err());
        }
        for (suspect, headers) in checked.suspects.iter_mut().zip(&self.headers) {
            // Two suspects may share a folder, which the first may have removed.
            let Some(path) = suspect.path.take().filter(|path| path.exists()) else { continue };
            match headers.secure(&path).with_context(|| format!("cannot write {}", path.display())) {
                Ok(true) => suspect.path = Some(path),
                Ok(false) => self
                    .reporter
                    .say(&format!("clreduce: {} is not kept: a header has changed since its build", path.display())),
                Err(error) => checked.problem = checked.problem.or(Some(error)),
            }
        }
        checked
    }

    fn give_up(&mut self, error: anyhow::Error) {
        self.reporter.say(&format!("clreduce: no more launches are checked: {error:#}"));
        self.checked.problem = Some(error);
    }

    fn sides(&mut self, step: &Step) -> anyhow::Result<Sides> {
        self.connections.on(step.device.as_ref()).map_err(|error| {
            if error.is::<Problem>() {
                return error;
            }
            self.give_up(error);
            anyhow::anyhow!("checking had been given up")
        })
    }

    /// This works without a driver too, so that a step can be saved even after a signal.
    fn replay(&mut self, mut step: Step) -> anyhow::Result<Replay> {
        let side = || self.connections.on(step.device.as_ref()).ok()?.side(Which::Tested).driver().cloned();
        let parsed = self.converter.parse(&step, side)?;
        let case = parsed.case(&mut step)?;
        Ok(Replay { step, parsed, case })
    }

    /// An error says why the step was not checked.
    fn look_at(&mut self, replay: Replay, ending: StepEnding) -> anyhow::Result<()> {
        let is_stopped = os::CtrlC::was_pressed() || os::interrupted();
        let changed = match ending {
            StepEnding::Lost { waited, .. } if is_stopped && waited > LONG_STEP => {
                return self.keep(&replay, Sign::Unfinished);
            }
            StepEnding::Lost { .. } if is_stopped => anyhow::bail!("the application was stopped in it"),
            StepEnding::Lost { was_slow: true, .. } => return self.keep(&replay, Sign::Hang),
            StepEnding::Lost { .. } => return self.keep(&replay, Sign::Crash),
            StepEnding::Returned { status: 0, outputs } => outputs,
            StepEnding::Returned { status, .. } if worker::is_misuse(status) => {
                anyhow::bail!("the driver refused it with {}", worker::error_name(status))
            }
            StepEnding::Returned { status, .. } => {
                return self.keep(&replay, Sign::Failure(worker::error_name(status)));
            }
        };
        let sides = self.sides(&replay.step)?;
        let history = self.kernels.entry(replay.key()).or_default();
        if let Some(why) = history.closed {
            anyhow::bail!(why);
        }
        anyhow::ensure!(!replay.case.program().has_state(), "its program keeps values from one launch to the next");
        let seen = changed.and_then(|changed| replay.seen(&sides, changed));
        let outputs = seen.iter().flat_map(|seen| seen.memories.iter().flatten()).map(Bytes::digest).collect();
        let digest = (replay.parsed.digest, replay.case.launch_digest(), outputs);
        if self.remembered.contains(&digest) {
            self.coverage(&replay).compared += 1;
            return Ok(());
        }
        history.launches += 1;
        history.last = None;
        let is_wanted = !history.is_beyond_interpreter;
        let sample = self.budget.for_launch(history.launches).filter(|_| is_wanted);
        let Compared::Fine { was_interpreted } = self.compare(&replay, seen.clone(), sample, false)? else {
            return Ok(());
        };
        if self.remembered.len() == MAX_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.insert(digest);
        let kept = self.kernels.values().filter_map(|history| history.last.as_ref()).map(|(kept, _)| kept);
        let bytes: u64 = kept.chain([&replay]).map(|kept| 2 * kept.case.launch.data_bytes()).sum();
        if is_wanted && !was_interpreted && bytes <= MAX_KEPT_BYTES {
            let history = self.kernels.entry(replay.key()).or_default();
            history.last = Some((replay, seen));
        }
        Ok(())
    }

    /// `sample` is the interpreter's time where the sides agree.
    fn compare(
        &mut self,
        replay: &Replay,
        seen: Option<DriverOutputs>,
        sample: Option<Duration>,
        has_agreed: bool,
    ) -> anyhow::Result<Compared> {
        let sides = self.sides(&replay.step)?;
        let history = self.kernels.entry(replay.key()).or_default();
        let thoroughness = Thoroughness { sample, has_agreed, may_interpret: !history.is_beyond_interpreter };
        let (glance, prediction) = glance(&sides, &replay.case, seen, thoroughness)?;
        if let Some(prediction) = &prediction {
            self.budget.charge(prediction.cost());
            history.is_beyond_interpreter |= prediction.has_gap() && prediction.outputs().is_none();
        }
        let has_unbounded = history.suspects.iter().any(|&index| self.checked.suspects[index].sign == Sign::Unbounded);
        let is_large = prediction.as_ref().is_some_and(Prediction::is_sample);
        anyhow::ensure!(
            !(is_large && has_unbounded && matches!(glance, Glance::Unbounded)),
            "the sides differ, and only the first such large launch of a kernel is looked into"
        );
        let is_excused = matches!(glance, Glance::Fault) && replay.step.caveat().is_some();
        if !matches!(glance, Glance::Unchecked(_)) && !is_excused {
            let coverage = self.checked.coverage.entry(replay.key().1).or_default();
            coverage.compared += u64::from(!has_agreed);
            prediction.iter().for_each(|prediction| coverage.count_interpreted(prediction));
        }
        let sign = match glance {
            Glance::Fine => return Ok(Compared::Fine { was_interpreted: prediction.is_some() }),
            Glance::Unchecked(why) => anyhow::bail!(why),
            Glance::Unbounded => Sign::Unbounded,
            Glance::Fault => {
                if let Some(caveat) = replay.step.caveat() {
                    anyhow::bail!("a replay meets a fault, but {caveat}");
                }
                let prediction = prediction.unwrap_or_default();
                history.closed = prediction.fault().map(|_| "an earlier launch showed a fault of the kernel's own");
                let listing = Listing { case: &replay.case, map: &replay.parsed.map };
                let fault = prediction.findings().find(|finding| !finding.kind.is_gap());
                let found = fault.map(|fault| AppFinding::of_kernel(listing, fault, &replay.step, false));
                let may_be_host_s = found.as_ref().is_some_and(|found| found.at_fault == Some(Party::HostOrKernel));
                Sign::Fault { diagnostic: found.map(|found| found.text).unwrap_or_default(), may_be_host_s }
            }
            Glance::Suspect(signature) => {
                // Each of these costs a worker, a build or a time-out.
                history.closed = (!signature.is_mismatch()).then_some("the replay of an earlier launch failed");
                Sign::Failure(signature.to_string())
            }
            Glance::OnlyInApplication(differences) => {
                Sign::OnlyInApplication(difference_lines(&replay.case, &differences, ["application", "replay"]))
            }
        };
        self.keep(replay, sign).map(|()| Compared::Suspect)
    }

    /// Saves the first step of each kernel with each kind of sign.
    fn keep(&mut self, replay: &Replay, sign: Sign) -> anyhow::Result<()> {
        let history = self.kernels.entry(replay.key()).or_default();
        let is_same = |known: &Sign| {
            if matches!(known, Sign::Failure(_)) { *known == sign } else { discriminant(known) == discriminant(&sign) }
        };
        if let Some(&index) = history.suspects.iter().find(|&&index| is_same(&self.checked.suspects[index].sign)) {
            self.checked.suspects[index].repeats += 1;
            if matches!(sign, Sign::Failure(_)) && self.checked.suspects[index].repeats <= MAX_SAVED_REPEATS {
                let path = self.save(replay).map_err(|error| self.give_up(error)).ok();
                self.repeats.extend(path.map(|path| (path, replay.parsed.headers.clone())));
            }
            return Ok(());
        }
        // Values that may be right must leave room for those that are surely wrong.
        let most = if sign == Sign::Unbounded { MAX_SUSPECTS / 4 } else { MAX_SUSPECTS };
        if self.checked.suspects.len() >= most {
            self.checked.dropped += 1;
            return Ok(());
        }
        history.suspects.push(self.checked.suspects.len());
        if let Some(news) = sign.news() {
            self.reporter.say(&format!("clreduce: {}: {news}", replay.name()));
        }
        let path = self.save(replay).map_err(|error| self.give_up(error)).ok();
        let detection = self.hopeless.take_if(|known| known.candidate.case.digest() == replay.case.digest());
        self.checked.detections.extend(path.clone().zip(detection));
        self.headers.push(replay.parsed.headers.clone());
        self.checked.suspects.push(Suspect { position: replay.step.position().cloned(), path, sign, repeats: 0 });
        Ok(())
    }

    fn save(&self, replay: &Replay) -> anyhow::Result<PathBuf> {
        let digest = blake3::hash(format!("{} {}", replay.parsed.digest, replay.case.launch.write().text).as_bytes());
        let [name, earlier_name] = [&digest.to_hex()[..8], &replay.parsed.earlier_suffix(&replay.case)]
            .map(|suffix| format!("{}-{suffix}", stem(&replay.step)));
        let names = || [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        // An earlier run may have saved the same step.
        let path_of = |name: String| self.folder.path().join(name);
        let mut folders = names().map(path_of).take_while(|folder| folder.exists()).chain([path_of(earlier_name)]);
        match folders.find(|folder| replay.parsed.is_saved_in(&replay.case, folder)) {
            Some(folder) => Ok(folder.join("kernel.cl")),
            None => replay.parsed.save(&replay.step, &replay.case, self.folder, names()),
        }
    }

    /// Whether a step that the application is still waiting for does not end in a replay either.
    pub fn is_hopeless(&mut self, step: Step) -> anyhow::Result<bool> {
        let sides = self.connections.on(step.device.as_ref())?;
        let replay = self.replay(step)?;
        self.reporter.say(&format!(
            "clreduce: {} is taking long; Ctrl-C stops the application and saves that step",
            replay.name()
        ));
        if sides.has_gpu() && replay.step.position().is_some() && !sides.may_hang_gpu {
            return Ok(false);
        }
        let query = Query { runs: 1, ..self.query.clone() };
        let candidate = Candidate { case: replay.case, map: replay.parsed.map.clone(), guess: None, left_open: None };
        let detection = detect_in(&sides, &candidate, &query)?;
        let Verdict::Failure(failure) = &detection.verdict else { return Ok(false) };
        if !failure.signature.oracle.is_waited_out || failure.signature.side != Which::Tested {
            return Ok(false);
        }
        self.reporter.say("clreduce: a replay does not end either, so the application is stopped");
        self.hopeless = Some(detection);
        Ok(true)
    }
}
