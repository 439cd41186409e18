//! Judging several variants with one build on each side.

use std::time::Duration;

use super::judge::Trial;
use super::{Baseline, DriverJudge, Oracle, Patience, Prediction, Reason};
use crate::case::Case;
use crate::engine::{Decision, Judge, Ruling};
use crate::worker::{Phase, Start};

const MISSES_BEFORE_SHARING: usize = 6;
const MOST_ATTEMPTS: usize = 48;
/// Past this, a build's time goes on the code and not on the compiler's start.
const MOST_TOKENS: usize = 4000;
/// Past this, running a variant costs more than building it.
const LONGEST_RUN: Duration = Duration::from_millis(100);

/// A success makes the rest of its batch stale, so batches grow only as successes become rare.
pub(super) fn size(baseline: &Baseline, case: &Case, misses: usize) -> usize {
    let is_timed = baseline.signature.oracle == Oracle::SlowCompile;
    if !baseline.shows_warm || baseline.rate.is_flaky() || is_timed || baseline.allowance.time > LONGEST_RUN {
        return 1;
    }
    // Any other failure takes the shared build with it.
    let wanted = if baseline.signature.oracle == Oracle::Mismatch {
        2 * misses
    } else {
        misses.saturating_sub(MISSES_BEFORE_SHARING)
    };
    wanted.min(MOST_TOKENS / case.program().tokens().len().max(1)).clamp(1, MOST_ATTEMPTS)
}

pub(super) fn judge<'a>(
    judge: &DriverJudge<'a>,
    baseline: &Baseline,
    variants: &[Case],
) -> Vec<Ruling<DriverJudge<'a>>> {
    let mut rulings: Vec<Option<Ruling<DriverJudge>>> = Vec::new();
    let mut members: Vec<(usize, Prediction)> = Vec::new();
    for (index, variant) in variants.iter().enumerate() {
        let prediction = judge.predict(baseline, variant);
        let objection = prediction.as_ref().ok().and_then(|prediction| judge.objection(baseline, variant, prediction));
        rulings.push(objection.map(|reason| Ok(Decision::Reject(reason))));
        // A change to the launch alone needs no build.
        let is_built = blake3::hash(variant.source().as_bytes()) == baseline.source && index + 1 < variants.len();
        // The last is the control, if there is one.
        let joins = rulings[index].is_none() && !is_built && variant.goes_with(&variants[variants.len() - 1]);
        members.extend(prediction.ok().filter(|_| joins).map(|prediction| (index, prediction)));
    }
    let together = Case::together(&members.iter().map(|(index, _)| &variants[*index]).collect::<Vec<_>>());
    for ((index, prediction), sent) in members.iter().zip(&together) {
        let case = &variants[*index];
        let look =
            judge.look(&Trial { baseline, case, sent, prediction, start: Start::Built, patience: Patience::Variant });
        let spoils_build = match &look {
            Ok(Decision::Accept(_)) => baseline.signature.phase == Phase::Build,
            Ok(Decision::Reject(Reason::OtherFailure { signature, .. })) => signature.phase <= Phase::Build,
            Ok(Decision::Reject(reason)) => *reason == Reason::DoesNotBuild,
            Ok(Decision::Inconclusive(_)) | Err(_) => true,
        };
        // Any of them may be the cause, so the rest are judged alone.
        if spoils_build && sent.source() != case.source() {
            break;
        }
        rulings[*index] = Some(look.map(|look| look.map(|sighting| baseline.of_variant(case, prediction, &sighting))));
    }
    rulings
        .into_iter()
        .zip(variants)
        .map(|(ruling, variant)| ruling.unwrap_or_else(|| judge.judge(baseline, variant)))
        .collect()
}
