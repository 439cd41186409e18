//! A verdict in words.

use serde::{Deserialize, Serialize};

use super::sentences::{difference_lines, strictness_sentence, witnesses};
use super::{Disclosure, Listing, SidesFacts};
use crate::check::{Detection, Verdict};
use crate::interpreter::{Cause, FindingKind, Groups};
use crate::oracle::{Failure, Oracle, Prediction, Rate, Signature, Status, Which, unexpected};
use crate::plural::counted;
use crate::sides;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum VerdictName {
    Failure,
    NoFailure,
    KernelFault,
    AllowedDifference,
    Unsure,
}

impl std::fmt::Display for VerdictName {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(["failure", "no-failure", "kernel-fault", "allowed-difference", "unsure"][*self as usize])
    }
}

/// This is also the JSON of `clreduce check`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conclusion {
    pub verdict: VerdictName,
    pub reason: String,
    pub details: Vec<String>,
    pub oracle: Option<Oracle>,
    pub signature: Option<String>,
    pub guard: Option<Status>,
    pub reproduced: Option<Rate>,
    /// The guessed launch, if it was guessed.
    pub guessed: Option<String>,
    /// For a kernel that is at fault: whether the sides differ too, if they were run.
    pub sides_differ: Option<bool>,
    pub groups: Option<Groups>,
}

const SHOWN_FINDINGS: usize = 5;

impl Conclusion {
    pub fn new(verdict: VerdictName, reason: impl Into<String>, details: Vec<String>) -> Conclusion {
        Conclusion {
            verdict,
            reason: reason.into(),
            details,
            oracle: None,
            signature: None,
            guard: None,
            reproduced: None,
            guessed: None,
            sides_differ: None,
            groups: None,
        }
    }
}

impl Detection {
    pub fn conclusion(&self) -> Conclusion {
        let case = &self.candidate.case;
        let listing = self.listing();
        let mut conclusion = match &self.verdict {
            Verdict::Failure(failure) => self.of_failure(failure),
            Verdict::StrictFailure(_, strict) => self.of_failure(&strict.2),
            Verdict::KernelFault { prediction, seen } => self.of_fault(prediction, seen.as_ref()),
            Verdict::NoFailure { runs, other, gap } => {
                let mut advice = other.as_ref().map_or_else(
                    || self.advice(),
                    |other| {
                        vec![
                            format!("something else was seen: {other}"),
                            format!("To go after that, use --oracle {} without --match.", other.oracle),
                        ]
                    },
                );
                advice.splice(..0, gap.iter().flat_map(|prediction| self.findings(prediction)));
                let runs_made = counted(*runs as usize, "fresh run");
                let reason = match case.launch.call {
                    Some(_) if gap.is_some() => {
                        format!("the sides agree in {runs_made}, but the interpreter could not check them")
                    }
                    Some(_) => format!("no failure in {runs_made}"),
                    None => format!("no failure of the build in {runs_made}; no kernel was launched"),
                };
                Conclusion {
                    reproduced: Some(Rate { hits: 0, runs: *runs }),
                    ..Conclusion::new(VerdictName::NoFailure, reason, advice)
                }
            }
            Verdict::Unexpected(differences, prediction) => {
                let mut details = difference_lines(case, differences, ["actual", "expected"]);
                details.extend(self.findings(prediction));
                details.extend(
                    prediction
                        .outputs()
                        .map(|_| "The interpreter allows the driver's values, so check the expected ones.".into()),
                );
                Conclusion::new(
                    VerdictName::Unsure,
                    "both sides differ from the output that the launch file expects",
                    details,
                )
            }
            Verdict::Allowed(differences, mark, gap) => {
                let freedom = mark.cause().map_or("the order of printed text".into(), |cause| {
                    format!("{}, at {}", Cause::describe(cause), listing.line(mark.site()))
                });
                let reason = match differences.are_bounded() {
                    true => format!("the results differ, but the specification allows that: {freedom}"),
                    false => {
                        format!("the results differ where no bound is known, so neither can be called wrong: {freedom}")
                    }
                };
                let mut details = difference_lines(case, differences, ["tested", "reference"]);
                details.extend(gap.iter().flat_map(|prediction| self.findings(prediction)));
                Conclusion::new(VerdictName::AllowedDifference, reason, details)
            }
            Verdict::BeyondRounding(differences) => Conclusion::new(
                VerdictName::Unsure,
                "the results differ far more than rounding explains, but no bound shows that either is wrong",
                difference_lines(case, differences, ["tested", "reference"]),
            ),
            Verdict::Outvoted(differences) => {
                let mut details = difference_lines(case, differences, ["tested", "reference"]);
                details.push("clreduce itself may be wrong here; please report this kernel to it.".into());
                Conclusion::new(
                    VerdictName::Unsure,
                    "the two sides agree with each other, but not with the interpreter",
                    details,
                )
            }
            Verdict::Endless(prediction) => {
                let mut details = self.findings(prediction);
                let is_withheld = self.sides.has_gpu() && !self.sides.may_hang_gpu;
                details.extend(is_withheld.then(|| {
                    "It was not sent to the GPU, which it might freeze; --allow-gpu-hang takes that risk.".into()
                }));
                details.push("If it is only slow, raise --timeout.".into());
                let has_run = !is_withheld || prediction.has(FindingKind::Unfinished);
                Conclusion::new(
                    VerdictName::Unsure,
                    if has_run {
                        "the kernel does not finish, so it may never end"
                    } else {
                        "the kernel is not known to end"
                    },
                    details,
                )
            }
            Verdict::Unsure(why) => Conclusion::new(VerdictName::Unsure, why, Vec::new()),
        };
        let is_sampled = matches!(self.verdict, Verdict::NoFailure { .. } | Verdict::Allowed(..));
        if let Some(groups) = self.groups.filter(|groups| is_sampled && !groups.is_whole()) {
            conclusion.reason += &format!("; the interpreter ran {groups}");
        }
        conclusion.details.extend(self.cut_to.as_ref().map(|group| {
            format!("The launch is large, so work-group {group:?} was examined alone, with its ids as they were.")
        }));
        conclusion.details.extend(self.own_faults());
        let guessed = self.candidate.guess.as_ref().map(|guess| guess.summary.clone());
        Conclusion { guessed, groups: self.groups, ..conclusion }
    }

    /// The faults that were cut away before the failure was found. They are for the user, and for no report.
    pub fn own_faults(&self) -> Vec<String> {
        let Some(faulty @ Detection { verdict: Verdict::KernelFault { prediction, .. }, .. }) = self.faulty.as_deref()
        else {
            return Vec::new();
        };
        let line = |fault| format!("Your kernel also has a fault of its own, which was cut away: {fault}");
        faulty.findings(prediction).into_iter().map(line).collect()
    }

    fn listing(&self) -> Listing<'_> {
        Listing { case: &self.candidate.case, map: &self.candidate.map }
    }

    fn findings(&self, prediction: &Prediction) -> Vec<String> {
        prediction.findings().take(SHOWN_FINDINGS).map(|finding| self.listing().summary(finding)).collect()
    }

    /// `seen` is what sets the sides apart, if they were run.
    fn of_fault(&self, prediction: &Prediction, seen: Option<&Option<Signature>>) -> Conclusion {
        let mut details = self.findings(prediction);
        if self.blames_guess() {
            details.push("Run `clreduce init` on the kernel and give it real sizes and data, or record them with `clreduce capture`.".into());
            return Conclusion::new(
                VerdictName::Unsure,
                "every guessed launch runs into a fault, which may come from the guess and not from the kernel",
                details,
            );
        }
        if prediction.findings().all(|finding| finding.may_come_from_launch) {
            details
                .push("This is with the launch file's sizes and data: check that they are your application's.".into());
        }
        details.push(match seen {
            Some(Some(signature)) => format!("The sides differ too ({signature}). A reduction tries the kernel with the fault cut away, and --allow-existing-faults goes on even with it."),
            Some(None) => "The sides do not differ.".into(),
            None if self.sides.has_gpu() => "It was not sent to the GPU, so it is not known whether the sides differ.".into(),
None => "The sides were not run to their end, so it is not known whether they differ.".into(),
        });
        details.push("`clreduce lint` shows the fault in full.".into());
        let reason = "the kernel itself is at fault, so a driver may do anything with it";
        Conclusion {
            guard: Some(Status::Faulty),
            sides_differ: seen.map(Option::is_some),
            ..Conclusion::new(VerdictName::KernelFault, reason, details)
        }
    }

    fn of_failure(&self, failure: &Failure) -> Conclusion {
        let Failure { signature, rate, pair, differences, prediction, needs_no_kernel } = failure;
        let case = &self.candidate.case;
        let status = prediction.status();
        let mut details = difference_lines(case, differences, ["tested", "reference"]);
        if signature.is_rejection() {
            details.extend(self.candidate.map.translate(&pair.of(signature.side).rejection()).lines().map(Into::into));
        }
        let in_full = Disclosure { needed: Disclosure::negotiable(&self.sides), is_anonymous: false };
        details.extend(witnesses(failure, &SidesFacts::new(&self.sides, &in_full)));
        details.extend(self.strictness.map(|level| strictness_sentence(level).into()));
        let has_expected = case.launch.memories().any(|(_, memory)| memory.expected.is_some());
        let is_as_expected = |which: &Which| {
            has_expected
                && pair.of(*which).outputs().is_some_and(|outputs| unexpected(&case.launch, outputs).is_empty())
        };
        details.extend(
            Which::BOTH
                .into_iter()
                .filter(is_as_expected)
                .map(|side| format!("The {side} side gives the expected output.")),
        );
        if *needs_no_kernel {
            details.push("This failure needs no kernel.".into());
        } else {
            details.extend(
                self.findings(prediction).into_iter().map(|finding| format!("the kernel is not clean: {finding}")),
            );
        }
        details.extend((status == Status::Off).then(|| "The guard is off, so the kernel may be at fault.".into()));
        // A compiler must not crash or stall whatever the source holds, but it may reject what we do not understand.
        let is_sure = *needs_no_kernel || signature.needs_no_valid_kernel() || !prediction.is_in_doubt();
        let caveat = if is_sure { "" } else { ", but the kernel could not be shown to be free of faults" };
        Conclusion {
            oracle: Some(signature.oracle),
            signature: Some(signature.to_string()),
            guard: Some(status),
            reproduced: Some(*rate),
            ..Conclusion::new(
                if is_sure { VerdictName::Failure } else { VerdictName::Unsure },
                format!("{signature}, in {rate}{caveat}"),
                details,
            )
        }
    }

    /// What to try when nothing fails.
    fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        let tested = self.sides.side(Which::Tested);
        if let Some(tested) = tested.driver().filter(|_| tested.device() == self.sides.side(Which::Reference).device())
        {
            let installed = match tested.spec.driver {
                None => tested.devices.clone(),
                Some(_) => sides::list_devices(&Default::default(), self.sides.timeouts.patient().other)
                    .ok()
                    .and_then(Result::ok)
                    .unwrap_or_default(),
            };
            let others =
                installed.iter().enumerate().filter(|(_, device)| **device != tested.device && !device.is_oclgrind());
            let flag = |index: usize| {
                if tested.spec.driver.is_none() { format!("--device {index}") } else { "--driver".into() }
            };
            advice.extend(others.map(|(index, device)| format!("also installed ({}): {device}", flag(index))));
        }
        advice.extend(self.candidate.guess.as_ref().map(|_| "The launch was guessed. The failure may need your application's own: see `clreduce capture` and `clreduce init`.".into()));
        advice
    }
}
