//! The end of a reduction: the result is tested in full, its evidence is gathered, and the bundle is saved.

use std::process::{Command, Stdio};

use anyhow::bail;

use super::Finished;
use super::clues::Detective;
use super::folder::State;
use super::reduce::Keeper;
use crate::case::Case;
use crate::engine::Stopped;
use crate::oracle::guard::{Depth, Status};
use crate::oracle::{Failure, HANG, Oracle, Pursuit, Rate, Rig, Side, Signature, Which, side_by_side};
use crate::problem::Problem;
use crate::report::{self, Evidence, Extent, Files, SideFacts, Summary};
use crate::worker::{Driver, Fate, Pool, Script};
use crate::{os, passes};

const FINAL_RUNS: u32 = 4;
const FLAKY_RUNS: u32 = 20;
const NOT_SHOWN: &str = "it compiles, but did not show the failure when it was run";

pub(super) struct Publication<'a> {
    pub rig: &'a Rig,
    pub pursuit: &'a Pursuit<'a>,
    pub keeper: &'a Keeper<'a>,
    /// Not at hand after a resume.
    pub original: Option<(&'a Case, &'a Failure)>,
    /// The failure with which this run began.
    pub first: &'a Failure,
    pub jobs: usize,
}

pub(super) fn summary(state: &State, case: &Case, stopped: Stopped, reproduced: Rate) -> Summary {
    let effort = &state.effort;
    Summary {
        format: report::FORMAT,
        oracle: state.signature.as_ref().map_or("test".into(), |signature| signature.oracle.to_string()),
        signature: state.signature.as_ref().map_or("the script exits 0".into(), Signature::to_string),
        failure: state.signature.clone(),
        needs_kernel: true,
        tested: None,
        reference: None,
        original: state.original,
        reduced: Extent::of(case),
        seconds: (effort.seconds * 10.0).round() / 10.0,
        variants: effort.passes.values().map(|account| account.tries).sum(),
        builds: effort.builds,
        rejected_builds: effort.rejected_builds,
        stopped,
        guard: Status::Off,
        reproduced,
        passes: effort.passes.clone(),
    }
}

impl Publication<'_> {
    /// `confirmed` has the best case last. The best that passes the full test is published, and given back.
    pub fn publish(&self, mut confirmed: Vec<Case>, stopped: Stopped) -> anyhow::Result<(Finished, Case)> {
        let best = confirmed.len() - 1;
        while let Some(case) = confirmed.pop() {
            let evidence = if stopped == Stopped::Interrupt { Err(Problem::Interrupted) } else { self.evidence(&case) };
            // A mismatch that only clreduce's own workers show rests on garbage. The last steps are the likely cause.
            let may_go_back = confirmed.len() == best && best > 1 && self.pursuit.signature.oracle == Oracle::Mismatch;
            let holds =
                |evidence: &Evidence| !may_go_back || evidence.repro.as_ref().err().is_none_or(|why| why != NOT_SHOWN);
            match evidence.map(|evidence| evidence.filter(holds)) {
                Ok(Some(evidence)) => return Ok((self.save(&evidence, stopped)?, evidence.case)),
                Ok(None) => self.keeper.narrator.say(&format!(
                    "note: the case of {} tokens did not pass the full test; going back to a larger one",
                    case.size().tokens
                )),
                Err(Problem::Interrupted) => return Ok((self.save_interrupted(&case)?, case)),
                Err(problem) => bail!(problem),
            }
        }
        bail!(Problem::Undecided(format!(
            "the failure no longer shows, even with the kernel that first showed it; do not trust {}",
            self.keeper.folder.path.display()
        )))
    }

    fn facts(&self, side: &Side) -> SideFacts {
        SideFacts::of(side, self.keeper.settings.anonymize)
    }

    fn summary(&self, case: &Case, stopped: Stopped, reproduced: Rate, guard: Status) -> (State, Summary) {
        let state = self.keeper.current(&Default::default());
        let (tested, reference) = (Some(self.facts(&self.rig.tested)), Some(self.facts(&self.rig.reference)));
        let summary = Summary {
            tested,
            reference,
            guard,
            needs_kernel: !self.first.needs_no_kernel,
            ..summary(&state, case, stopped, reproduced)
        };
        (state, summary)
    }

    fn save_interrupted(&self, case: &Case) -> anyhow::Result<Finished> {
        let rate = Some(self.pursuit.rate()).filter(|rate| rate.is_flaky()).unwrap_or(Rate(1, 1));
        let (state, summary) =
            self.summary(case, Stopped::Interrupt, rate, self.pursuit.allowance().status(&self.pursuit.signature));
        self.keeper.folder.save(&state, case, vec![report::result_file(&summary)?])?;
        Ok(Finished {
            summary,
            text: "Interrupted. The best case so far is saved, and --resume goes on from it.".into(),
        })
    }

    fn save(&self, evidence: &Evidence, stopped: Stopped) -> anyhow::Result<Finished> {
        let (state, mut summary) = self.summary(&evidence.case, stopped, evidence.failure.rate, evidence.status());
        (summary.signature, summary.failure) =
            (evidence.failure.signature.to_string(), Some(evidence.failure.signature.clone()));
        let mut files: Files = report::bundle(evidence)?;
        for (index, (signature, case)) in self.pursuit.side_findings().into_iter().enumerate() {
            files.extend(report::case_files(&format!("other-crash-{}", index + 1), &case.formatted(), true));
            self.keeper.narrator.say(&format!(
                "note: a variant met another crash, kept unreduced as other-crash-{}.cl: {signature}",
                index + 1
            ));
        }
        files.sort();
        files.dedup();
        files.push(report::result_file(&summary)?);
        self.keeper.folder.save(&state, &evidence.case, files)?;
        Ok(Finished { summary, text: report::terminal(evidence) })
    }

    /// `None` if the case does not hold up.
    fn evidence(&self, case: &Case) -> Result<Option<Evidence>, Problem> {
        let (settings, signature, needs_no_kernel) =
            (self.keeper.settings, &self.pursuit.signature, self.first.needs_no_kernel);
        self.keeper.narrator.say("testing the result in fresh processes, and gathering evidence");
        let case = if settings.anonymize { passes::anonymous(case).formatted() } else { case.clone() };
        let inspection = self.rig.guard.inspect(&case, Depth::Full)?;
        if inspection
            .faults
            .iter()
            .any(|fault| self.first.inspection.faults.iter().all(|known| known.kind != fault.kind))
            && !signature.is_in_compiler()
        {
            return Ok(None);
        }
        let Some((rate, pair, differences)) = self.reproduce(&case)? else { return Ok(None) };
        let signature = Signature::of(signature.side, pair.of(signature.side)).unwrap_or(signature.clone());
        let failure = Failure { signature, rate, pair, differences, inspection, needs_no_kernel };
        let mut evidence = Evidence::new(
            case,
            failure,
            Which::BOTH.map(|which| self.facts(self.rig.side(which))),
            self.keeper.state.original,
        );
        evidence.is_anonymous = settings.anonymize;
        evidence.hang_seconds = self.rig.timeout.unwrap_or(HANG).as_secs_f64().ceil() as u64;

        let detective = Detective {
            rig: self.rig,
            evidence: &evidence,
            original: self.original,
            limits: self.pursuit.limits(2),
            settings,
            spent: self.keeper.started.elapsed(),
        };
        let (clues, repro) = side_by_side(|| detective.investigate(), || self.try_repro(&evidence));
        ((evidence.elsewhere, evidence.cures), evidence.repro) = (clues?, repro?);
        Ok(Some(evidence))
    }

    fn reproduce(
        &self,
        case: &Case,
    ) -> Result<Option<(Rate, crate::oracle::Pair, crate::oracle::Differences)>, Problem> {
        let known = self.pursuit.rate();
        // Each run of a kernel that hangs takes the whole limit, and one that finishes was only slow.
        let is_slow_hang = self.pursuit.signature.oracle == Oracle::Hang && !self.first.needs_no_kernel;
        let runs = match () {
            () if known.is_flaky() => FLAKY_RUNS,
            // Its rate is all that there is to report.
            () if self.first.needs_no_kernel => 2 * FINAL_RUNS,
            () if is_slow_hang => FINAL_RUNS.min(self.jobs as u32),
            () => FINAL_RUNS,
        };
        let (mut rate, mut hit) = self.pursuit.reproduce(case, runs, self.jobs)?;
        let is_newly_flaky = rate.is_flaky() && !known.is_flaky() && (rate.0 > 0 || !is_slow_hang);
        // A steady mismatch that has become unsteady has drifted: most likely both sides now give garbage.
        let is_reduced = case.size().tokens < self.keeper.state.original.tokens;
        if is_newly_flaky && is_reduced && self.pursuit.signature.oracle == Oracle::Mismatch {
            return Ok(None);
        }
        if is_newly_flaky || (known.is_flaky() && rate.0 == 0) {
            let (more, later_hit) = self.pursuit.reproduce(case, FLAKY_RUNS, self.jobs)?;
            (rate, hit) = (Rate(rate.0 + more.0, rate.1 + more.1), hit.or(later_hit));
            self.pursuit.measure_flakiness(case, rate)?;
        }
        Ok(hit.map(|(pair, differences)| (rate, pair, differences)))
    }

    /// Compiles and runs `repro.c`. `Err` says why it is not known to work.
    fn try_repro(&self, evidence: &Evidence) -> Result<Result<(), String>, Problem> {
        let side = self.rig.side(evidence.failing_side());
        let Some(compiler) = ["cc", "gcc", "clang"].into_iter().find_map(|name| which::which(name).ok()) else {
            return Ok(Err("it has not been compiled or run: no C compiler was found (install gcc or clang)".into()));
        };
        let build = || {
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join("repro.c"), report::repro(evidence)?)?;
            let compiled = Command::new(&compiler)
                .args(["repro.c", "-lOpenCL", "-o", "repro.exe"])
                .current_dir(&folder)
                .stdin(Stdio::null())
                .output()?;
            anyhow::ensure!(compiled.status.success());
            Ok(folder)
        };
        let Ok(folder) = build() else {
            return Ok(Err("it has not been run: it did not compile here, which needs OpenCL's headers (on Debian, ocl-icd-opencl-dev)".into()));
        };
        if !side.spec.runner.words.is_empty() {
            return Ok(Err("it compiles, but has not been run: the device is on another machine".into()));
        }
        let env = [
            ("POCL_KERNEL_CACHE", "0".into()),
            ("POCL_CACHE_DIR", folder.path().join("pocl").display().to_string()),
            ("CUDA_CACHE_DISABLE", "1".into()),
        ];
        let driver = Driver {
            library: side.spec.driver.clone(),
            device: 0,
            env: env.map(|(key, value)| (key.into(), value)).into(),
        };
        let script = Script {
            path: folder.path().join("repro.exe"),
            file_name: "unused".into(),
            source: String::new(),
            limit: HANG * 20,
        };
        let outcome = Pool::new(Default::default(), driver).test(script)?;
        let crashes = evidence.failure.signature.oracle == Oracle::Crash;
        Ok(match outcome.fate {
            Fate::Failed { code, .. } if code == 1 || (crashes && code != 2) => Ok(()),
            _ if os::interrupted() => return Err(Problem::Interrupted),
            _ => Err(NOT_SHOWN.into()),
        })
    }
}
