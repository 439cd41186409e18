//! A quick look at a launch that an application has just made. It accuses nobody: it only picks what to examine.

use std::time::Duration;

use crate::case::Case;
use crate::interpreter::FindingKind;
use crate::oracle::{
    Blame, Classification, Differences, Pair, Prediction, Signature, Which, classify, wrong_in_sample,
};
use crate::problem::Problem;
use crate::sides::{Purpose, Sampling, Sides};
use crate::worker::{DriverOutputs, Fate, Outcome, Phase};

/// How much of the interpreter a launch gets.
#[derive(Clone, Copy)]
pub(crate) struct Thoroughness {
    /// Where the sides agree: how long it runs groups for, if at all.
    pub sample: Option<Duration>,
    /// Where they differ: whether it is worth trying.
    pub may_interpret: bool,
    /// Whether an earlier glance has found the sides to agree.
    pub has_agreed: bool,
}

pub(crate) enum Glance {
    Fine,
    /// The sides differ where nothing sets a useful bound, or in a launch that is too large to judge at a glance.
    Unbounded,
    Unchecked(String),
    Fault,
    Suspect(Signature),
    /// The application got wrong values, and a replay on its device gets the right ones.
    OnlyInApplication(Differences),
}

/// `seen` is what the application got, if that stands for the tested side. It also gives the interpreter's word.
pub(crate) fn glance(
    sides: &Sides,
    case: &Case,
    seen: Option<DriverOutputs>,
    thoroughness: Thoroughness,
) -> Result<(Glance, Option<Prediction>), Problem> {
    let guard = sides.guard();
    let limits = sides.timeouts.patient();
    let run = |which| sides.run(which, case, Purpose::Replay, limits);
    // Only a launch that has ended in the application goes to a GPU unscreened.
    let mut prediction = (seen.is_none() && sides.has_gpu()).then(|| guard.predict(case)).transpose()?;
    if let Some(screened) = prediction.as_ref().filter(|prediction| !sides.may_launch_on_both(prediction)) {
        let glance = match screened.fault() {
            Some(_) => Glance::Fault,
            None => Glance::Unchecked("it is not known to end, so a GPU may not run it".into()),
        };
        return Ok((glance, prediction));
    }
    let finished = |outputs| Outcome::new(Fate::Finished(outputs), Phase::Exit);
    let known = seen.clone().filter(|_| thoroughness.has_agreed && !case.source().contains("printf"));
    let reference = known.map_or_else(|| run(Which::Reference), |outputs| Ok(finished(outputs)))?;
    // What the application's kernel printed is not known.
    let seen = seen.filter(|_| reference.outputs().is_none_or(|outputs| outputs.printed.is_empty()));
    let is_seen = seen.is_some();
    let tested = seen.map_or_else(|| run(Which::Tested), |seen| Ok(finished(seen)))?;
    let pair = Pair { tested, reference };

    if prediction.is_none() && pair.outputs().is_some() {
        let agreed = pair.agreed();
        let time = match (thoroughness.sample, agreed) {
            (None, Some(_)) => return Ok((Glance::Fine, None)),
            (_, None) if !thoroughness.may_interpret => {
                return Ok((Glance::Unchecked(BEYOND_INTERPRETER.into()), None));
            }
            (time, _) => time.unwrap_or_default(),
        };
        let sampling = match agreed {
            Some(_) => Sampling { time, whole_within: time, limit: Some(sides.timeouts.sample()) },
            None => Sampling { time, ..Sampling::HURRIED },
        };
        let answer = guard.predict_or_sample(case, Some(sampling))?;
        if answer.is_sample() {
            let is_wrong = |outputs| wrong_in_sample(case, outputs, &answer).is_some();
            let glance = match agreed {
                Some(agreed) if !is_wrong(agreed) => Glance::Fine,
                None if !pair.outputs().into_iter().flatten().any(is_wrong) => Glance::Unbounded,
                _ => Glance::Suspect(Signature::mismatch()),
            };
            return Ok((glance, Some(answer)));
        }
        prediction = Some(answer);
    }

    let known = prediction.clone().unwrap_or_default();
    let class_of = |pair: &Pair| classify(sides.round(case, &known, pair, limits));
    let glance = match class_of(&pair) {
        Classification::Stopped(mut stops) => Glance::Suspect(stops.swap_remove(0).signature),
        Classification::NoAnswer => Glance::Unchecked("its replay was not run to its end".into()),
        _ if known.fault().is_some() => Glance::Fault,
        Classification::Wrong(mut wrong) if is_seen && wrong[0].blame == Blame::One(Which::Tested) => {
            match class_of(&Pair { tested: run(Which::Tested)?, ..pair }) {
                Classification::Fine | Classification::Allowed { .. } => {
                    Glance::OnlyInApplication(wrong.swap_remove(0))
                }
                _ => Glance::Suspect(Signature::mismatch()),
            }
        }
        Classification::Wrong(_) => Glance::Suspect(Signature::mismatch()),
        _ if known.has(FindingKind::UnspecifiedOutput) => Glance::Fault,
        Classification::Allowed { .. } if known.has_gap() => Glance::Unchecked(BEYOND_INTERPRETER.into()),
        Classification::Allowed { is_unbounded: true, .. } => Glance::Unbounded,
        Classification::Allowed { differences, .. } if differences.are_gross() => Glance::Unbounded,
        Classification::Allowed { .. } | Classification::Fine => Glance::Fine,
    };
    Ok((glance, prediction))
}

const BEYOND_INTERPRETER: &str = "the sides differ, and the interpreter cannot run it to say whether they may";
