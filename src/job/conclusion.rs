//! A verdict in words.

use serde::{Deserialize, Serialize};

use super::Detection;
use crate::instrument::Freedom;
use crate::oracle::guard::{Fault, Inspection, Status};
use crate::oracle::{Failure, Oracle, Rate, Rig, Signature, Verdict, Which, list_devices, unexpected};
use crate::plural::counted;
use crate::report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Answer {
    Failure,
    NoFailure,
    KernelFault,
    AllowedDifference,
    Unsure,
}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["failure", "no-failure", "kernel-fault", "allowed-difference", "unsure"][*self as usize])
    }
}

/// This is also the JSON of `clreduce check`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conclusion {
    pub verdict: Answer,
    pub reason: String,
    pub details: Vec<String>,
    pub oracle: Option<Oracle>,
    pub signature: Option<String>,
    pub guard: Option<Status>,
    pub reproduced: Option<Rate>,
    /// The guessed launch, if it was guessed.
    pub guessed: Option<String>,
}

const SHOWN_FAULTS: usize = 5;

impl Detection {
    pub fn conclusion(&self, rig: &Rig) -> Conclusion {
        let (case, map) = (&self.candidate.case, &self.candidate.map);
        let faults = |inspection: &Inspection| {
            inspection.faults.iter().take(SHOWN_FAULTS).map(|fault| fault.describe(map)).collect::<Vec<_>>()
        };
        let (verdict, reason, details) = match &self.verdict {
            Verdict::Failure(failure) => return self.of_failure(failure, faults(&failure.inspection)),
            Verdict::NoFailure { runs, other } => {
                let reason = format!("no failure in {}", counted(*runs as usize, "fresh run"));
                let advice = match other {
                    Some(other) => vec![
                        format!("something else was seen: {other}"),
                        format!("To go after that, use --oracle {} without --match.", other.oracle),
                    ],
                    None => self.advice(rig),
                };
                (Answer::NoFailure, reason, advice)
            }
            Verdict::Unexpected(differences, inspection) => {
                let is_sure = inspection.status(&Signature::mismatch()) == Status::Clean
                    && inspection.agrees_with(differences) != Some(Which::Tested);
                let mut details = report::difference_lines(case, differences, ["actual", "expected"]);
                details.extend(inspection.reservations(map));
                details.extend(
                    (inspection.agrees_with(differences) == Some(Which::Tested))
                        .then(|| "Oclgrind gives the same values as the driver, so check the expected ones.".into()),
                );
                (
                    if is_sure { Answer::Failure } else { Answer::Unsure },
                    "both sides differ from the output that the launch file expects".into(),
                    details,
                )
            }
            Verdict::KernelFault(inspection) if self.blames_guess() => {
                let mut details = faults(inspection);
                details.push("Run `clreduce init` on the kernel and give it real sizes and data, or record them with `clreduce capture`.".into());
                (
                    Answer::Unsure,
                    "every guessed launch runs into a fault, which may come from the guess and not from the kernel"
                        .into(),
                    details,
                )
            }
            Verdict::KernelFault(inspection) => {
                let mut details = faults(inspection);
                if inspection.faults.iter().all(Fault::may_come_from_launch) {
                    details.push(
                        "This is with the launch file's sizes and data: check that they are your application's.".into(),
                    );
                }
                details.push("Fix that first. If it has nothing to do with the failure, --allow-existing-faults goes on regardless.".into());
                (
                    Answer::KernelFault,
                    "the kernel itself is at fault, so a driver may do anything with it".into(),
                    details,
                )
            }
            // No value that the kernel computes differs.
            Verdict::Allowed(Freedom::Padding) => {
                (Answer::NoFailure, format!("the results differ only in {}", Freedom::Padding), Vec::new())
            }
            Verdict::Allowed(freedom) => (
                Answer::AllowedDifference,
                format!("the results differ, but the specification allows that: {freedom}"),
                Vec::new(),
            ),
            Verdict::Endless => {
                let advice = rig.may_freeze().then(|| {
                    "It was not sent to the GPU, which it might freeze; --allow-gpu-hang takes that risk.".into()
                });
                (
                    Answer::Unsure,
                    "the kernel does not finish anywhere, so it may never end".into(),
                    advice.into_iter().chain(["If it is only slow, raise --timeout.".into()]).collect(),
                )
            }
            Verdict::Unsure(why) => (Answer::Unsure, why.clone(), Vec::new()),
        };
        let guard = matches!(verdict, Answer::KernelFault).then_some(Status::Faulty);
        let reproduced = if let Verdict::NoFailure { runs, .. } = self.verdict { Some(Rate(0, runs)) } else { None };
        Conclusion {
            verdict,
            reason,
            details,
            oracle: None,
            signature: None,
            guard,
            reproduced,
            guessed: self.guessed(),
        }
    }

    fn guessed(&self) -> Option<String> {
        self.candidate.guess.as_ref().map(|guess| guess.summary.clone())
    }

    fn of_failure(&self, failure: &Failure, faults: Vec<String>) -> Conclusion {
        let Failure { signature, rate, pair, differences, inspection, needs_no_kernel } = failure;
        let (case, status) = (&self.candidate.case, inspection.status(signature));
        let mut details = report::difference_lines(case, differences, ["tested", "reference"]);
        details
            .extend(inspection.agrees_with(differences).map(|side| format!("Oclgrind agrees with the {side} side.")));
        let has_expected = case.launch.memories().any(|(_, memory)| memory.expected.is_some());
        let is_as_expected = |which: &Which| {
            has_expected
                && pair.of(*which).outputs().is_some_and(|outputs| unexpected(&case.launch, outputs).is_empty())
        };
        details.extend(
            Which::BOTH
                .iter()
                .filter(|which| is_as_expected(which))
                .map(|side| format!("The {side} side gives the expected output.")),
        );
        details.extend(needs_no_kernel.then(|| "This failure needs no kernel.".into()));
        details.extend(faults.into_iter().map(|fault| format!("the kernel has a fault: {fault}")));
        details.extend(inspection.reservations(&self.candidate.map).into_iter().filter(|_| !needs_no_kernel));
        details.extend((status == Status::Off).then(|| "The guard is off, so the kernel may be at fault.".into()));
        let is_sure = *needs_no_kernel || signature.is_in_compiler() || status != Status::Partial;
        let reason = format!(
            "{signature}, in {rate}{}",
            if is_sure { "" } else { ", but the kernel could not be shown to be free of faults" }
        );
        Conclusion {
            verdict: if is_sure { Answer::Failure } else { Answer::Unsure },
            reason,
            details,
            oracle: Some(signature.oracle),
            signature: Some(signature.to_string()),
            guard: Some(status),
            reproduced: Some(*rate),
            guessed: self.guessed(),
        }
    }

    /// What to try when both sides agree.
    fn advice(&self, rig: &Rig) -> Vec<String> {
        let mut advice = Vec::new();
        if rig.tested.device == rig.reference.device {
            let installed = match rig.tested.spec.driver {
                None => rig.tested.devices.clone(),
                Some(_) => {
                    list_devices(&Default::default(), rig.limits().other).ok().and_then(Result::ok).unwrap_or_default()
                }
            };
            let others = installed
                .iter()
                .enumerate()
                .filter(|(_, device)| **device != rig.tested.device && !device.is_oclgrind());
            let flag = |index: usize| {
                if rig.tested.spec.driver.is_none() { format!("--ref-device {index}") } else { "--ref-driver".into() }
            };
            advice.push("A driver can be wrong at both optimisation levels: compare it with another, using --ref-driver or --ref-device.".into());
            advice.extend(others.map(|(index, device)| format!("also installed ({}): {device}", flag(index))));
        }
        advice.extend(self.guessed().map(|_| "The launch was guessed. The failure may need your application's own: see `clreduce capture` and `clreduce init`.".into()));
        advice
    }
}
