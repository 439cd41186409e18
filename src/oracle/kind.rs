//! What a kind of failure must say of itself.

use std::time::Duration;

use super::{Blame, Pace, Party, Patience, Prediction, Timeouts};
use crate::case::Case;
use crate::worker::{Limits, Outcome, Phase};

/// A kind gives what differs from [`FailureKind::PLAIN`].
pub(crate) struct FailureKind {
    /// For `--oracle`, and in JSON.
    pub name: &'static str,
    pub help: &'static str,
    /// Recognises it in one side's outcome.
    pub symptom: fn(&Outcome) -> Option<Symptom>,
    /// The report's title, as Markdown.
    pub title: fn(&Headline) -> String,
    /// Another kind, which `--oracle` finds this one under too.
    pub also_under: Option<&'static str>,

    /// Whether something shows that the side could have finished. `None` if it needs no such witness.
    pub witness: Option<fn(&Witnesses) -> bool>,
    pub unwitnessed: Unwitnessed,
    /// Why this device may rightly do this with the case.
    pub excuse: fn(&Case, Party, &Outcome) -> Option<String>,
    /// Whether a sound driver may do this to decline a launch.
    pub may_be_refusal: bool,
    /// Whether no source can justify it inside a compiler, not even one that the interpreter does not understand.
    pub is_never_right: bool,

    /// The limits for the side that is expected to fail.
    pub limits: fn(&Wait) -> Limits,
    /// Whether those limits come from the other side's run, which must then be made first.
    pub is_relative: bool,
    /// Whether each showing takes a whole time limit.
    pub is_waited_out: bool,
    /// The longest search, where the user sets no limit.
    pub longest_search: Option<Duration>,
    /// Whether showing it again and again can freeze a GPU's screen.
    pub may_freeze: bool,
    pub kills_process: bool,
    /// Whether a steady failure that becomes unsteady has turned into something else.
    pub must_stay_steady: bool,
    /// Whether a saved case must show the very same signature again. Otherwise the kind is enough.
    pub has_lasting_signature: bool,
    /// Whether the cause in a signature says that two kernels meet the same bug.
    pub has_telling_cause: bool,
    /// What a reader needs besides the signature, from the failing side's outcome and the other's.
    pub remark: fn(&Outcome, &Outcome) -> Option<String>,
}

impl FailureKind {
    pub(super) const PLAIN: FailureKind = FailureKind {
        name: "",
        help: "",
        symptom: |_| None,
        title: |_| String::new(),
        also_under: None,
        witness: Some(|witnesses| witnesses.other.is_some()),
        unwitnessed: Unwitnessed::Unsure,
        excuse: |_, _, _| None,
        may_be_refusal: false,
        is_never_right: true,
        limits: |wait| wait.timeouts.paced(wait.pace, wait.patience),
        is_relative: false,
        is_waited_out: false,
        longest_search: None,
        may_freeze: false,
        kills_process: false,
        must_stay_steady: false,
        has_lasting_signature: true,
        has_telling_cause: false,
        remark: |_, _| None,
    };
}

/// What tells one failure of a kind from another.
#[derive(Default)]
pub(crate) struct Symptom {
    pub cause: String,
    pub message: Option<String>,
    pub frames: Vec<String>,
    /// Whether it comes before any kernel code runs. `None` leaves that to the worker's account of the phases.
    pub is_in_compiler: Option<bool>,
}

/// Who might vouch that a side should have finished.
pub(crate) struct Witnesses<'a> {
    /// The other side's run, if that is a driver and finished. The interpreter says nothing of what a compiler must do.
    pub other: Option<&'a Outcome>,
    pub prediction: &'a Prediction,
    pub limits: Limits,
    pub is_in_compiler: bool,
}

/// The answer where nothing vouches for the kernel.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unwitnessed {
    Unsure,
    DoesNotBuild,
    /// If it is the kernel that does not end, and the interpreter has not seen it end either.
    Endless,
}

/// What a time limit can be worked out from.
pub(crate) struct Wait<'a> {
    pub timeouts: Timeouts,
    pub patience: Patience,
    pub pace: Pace,
    pub prediction: &'a Prediction,
    pub is_in_compiler: bool,
    /// The other side's run, for a kind that [`is_relative`](FailureKind::is_relative).
    pub other: Option<&'a Outcome>,
}

/// What a title can be made from.
pub(crate) struct Headline<'a> {
    pub phase: Phase,
    pub cause: &'a str,
    pub blame: Blame,
    /// Whether the sides differ only in `-cl-opt-disable`.
    pub is_about_optimisation: bool,
    /// Whether the result is known to point to the driver.
    pub is_sure: bool,
}
