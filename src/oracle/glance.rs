//! A quick look at a launch that an application has just made. It accuses nobody: it only picks what to examine.

use std::time::{Duration, Instant};

use super::compare::{Comparison, fits_sample};
use super::{Blame, Differences, Pair, Prediction, Setup, Signature, Which};
use crate::case::Case;
use crate::interpreter::FindingKind;
use crate::problem::Problem;
use crate::worker::{Fate, Outcome, Outputs, Phase, Start};

/// How much of the interpreter a launch gets.
#[derive(Clone, Copy)]
pub(crate) struct Thoroughness {
    /// Where the sides agree: how long it runs groups for, if at all.
    pub sample: Option<Duration>,
    /// Where they differ: whether it is worth trying.
    pub may_interpret: bool,
}

pub(crate) enum Glance {
    Fine,
    /// The sides differ where nothing sets a bound.
    Unbounded,
    Unchecked(String),
    Fault,
    Suspect(Signature),
    /// The application got wrong values, and a replay on its device gets the right ones.
    OnlyInApplication(Differences),
}

impl Setup {
    /// `seen` is what the application got, if that stands for the tested side. It also gives the interpreter's word.
    pub fn glance(
        &self,
        case: &Case,
        seen: Option<Outputs>,
        thoroughness: Thoroughness,
    ) -> Result<(Glance, Option<Prediction>), Problem> {
        let run = |which| self.run(which, case, Start::Kept, self.timeouts.patient());
        // Only a launch that has ended in the application goes to a GPU unscreened.
        let mut prediction = (seen.is_none() && self.has_gpu()).then(|| self.predict(case)).transpose()?;
        if let Some(screened) = prediction.as_ref().filter(|prediction| !self.may_launch_on_both(prediction)) {
            let glance = if screened.fault().is_some() {
                Glance::Fault
            } else {
                Glance::Unchecked("it is not known to end, so a GPU may not run it".into())
            };
            return Ok((glance, prediction));
        }
        let reference = run(Which::Reference)?;
        // What the application's kernel printed is not known.
        let seen = seen.filter(|_| reference.outputs().is_none_or(|outputs| outputs.printed.is_empty()));
        let is_seen = seen.is_some();
        let tested =
            seen.map_or_else(|| run(Which::Tested), |seen| Ok(Outcome::new(Fate::Finished(seen), Phase::Exit)))?;
        let pair = Pair { tested, reference };
        let Some((tested, reference)) = pair.tested.outputs().zip(pair.reference.outputs()) else {
            let signature = Which::BOTH.into_iter().find_map(|which| Signature::of(which, pair.of(which)));
            return Ok((
                signature.map_or(Glance::Unchecked("its replay was not run to its end".into()), Glance::Suspect),
                prediction,
            ));
        };

        if prediction.is_none() && pair.agreed().is_some() {
            let Some(time) = thoroughness.sample else { return Ok((Glance::Fine, None)) };
            let started = Instant::now();
            let sample = self.predict_until(case, self.timeouts.sample(), &|| started.elapsed() > time)?;
            if sample.is_sample() && fits_sample(case, tested, &sample) {
                return Ok((Glance::Fine, Some(sample)));
            }
            prediction = Some(sample).filter(|sample| !sample.is_sample());
        }
        let prediction = match prediction {
            Some(prediction) => prediction,
            None if thoroughness.may_interpret => self.predict(case)?,
            None => return Ok((Glance::Unchecked(BEYOND_INTERPRETER.into()), None)),
        };
        let Comparison { wrong, allowed, is_unbounded, .. } = Comparison::of(case, [tested, reference], &prediction);
        let glance = match wrong.into_iter().next() {
            _ if prediction.fault().is_some() => Glance::Fault,
            Some(differences) if is_seen && differences.blame == Blame::One(Which::Tested) => {
                let is_right = |outputs| Comparison::of(case, [outputs, reference], &prediction).wrong.is_empty();
                match run(Which::Tested)?.outputs().is_some_and(is_right) {
                    true => Glance::OnlyInApplication(differences),
                    false => Glance::Suspect(Signature::mismatch()),
                }
            }
            Some(_) => Glance::Suspect(Signature::mismatch()),
            None if prediction.has(FindingKind::UnspecifiedOutput) => Glance::Fault,
            None if !allowed.is_empty() && prediction.has_gap() => Glance::Unchecked(BEYOND_INTERPRETER.into()),
            None if is_unbounded => Glance::Unbounded,
            None => Glance::Fine,
        };
        Ok((glance, Some(prediction)))
    }
}

const BEYOND_INTERPRETER: &str = "the sides differ, and the interpreter cannot run it to say whether they may";
