//! Finds the candidate that shows the failure.

use std::time::Instant;

use super::examine::examine;
use super::mend::with_flaws_cut;
use super::sampled::{Examined, examine_any_size};
use super::{Query, Strictness, Verdict};
use crate::case::Case;
use crate::events::Reporter;
use crate::input::{Candidate, Input, UNREAD_HEADER};
use crate::interpreter::Groups;
use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::sides::{Purpose, Sampling, Sides};
use crate::source::LineMap;

#[derive(Clone)]
pub(crate) struct Detection {
    /// The sides that gave the verdict.
    pub sides: Sides,
    pub candidate: Candidate,
    pub verdict: Verdict,
    /// The freedoms that had to be taken away before the failure showed.
    pub strictness: Option<Strictness>,
    /// How many work-groups the interpreter ran, if it had a say.
    pub groups: Option<Groups>,
    /// The id of the work-group that a large launch was cut to. The candidate is then that cut.
    pub cut_to: Option<Vec<usize>>,
    /// What was found of the kernel as it was given, if its faults had to be cut away.
    pub faulty: Option<Box<Detection>>,
}

impl Detection {
    /// Whether the kernel's fault may be only that of a bad guess at its launch.
    pub fn blames_guess(&self) -> bool {
        let is_guessed = self.candidate.guess.is_some();
        matches!(&self.verdict, Verdict::KernelFault { prediction, .. } if is_guessed && prediction.findings().all(|finding| finding.may_come_from_launch))
    }

    /// How much the verdict says. From [`FINAL`] up, no other candidate can say more.
    fn weight(&self) -> u8 {
        match &self.verdict {
            Verdict::Failure(failure) if failure.prediction.fault().is_none() || self.candidate.guess.is_none() => 9,
            Verdict::Unexpected(..) => 9,
            Verdict::KernelFault { .. } if !self.blames_guess() => 8,
            Verdict::Failure(_) | Verdict::StrictFailure(..) => 6,
            Verdict::Unsure(_) | Verdict::Outvoted(_) | Verdict::BeyondRounding(_) => 5,
            Verdict::Allowed(..) => 4,
            Verdict::NoFailure { other, .. } => 2 + u8::from(other.is_some()),
            Verdict::KernelFault { .. } => 1,
            Verdict::Endless(_) => 0,
        }
    }
}

const FINAL: u8 = 8;
/// Each of these costs a whole timeout.
const MAX_ENDLESS: usize = 2;

pub(crate) fn detect(
    sides: &Sides,
    input: &Input,
    query: &Query,
    reporter: &dyn Reporter,
) -> anyhow::Result<Detection> {
    let found = best_candidate(sides, input, query, reporter)?;
    let may_differ = matches!(found.verdict, Verdict::KernelFault { seen: None | Some(Some(_)), .. });
    if !query.cuts_faults || !may_differ || found.blames_guess() {
        return Ok(found);
    }
    reporter.say("the kernel has a fault of its own; cutting that away, to see whether a failure remains");
    Ok(match failure_beside_faults(&found, query)? {
        Some(clean) => Detection { faulty: Some(found.into()), ..clean },
        None => found,
    })
}

/// A clean kernel that still fails is a driver's bug, whatever the original had.
fn failure_beside_faults(
    Detection { sides, candidate, .. }: &Detection,
    query: &Query,
) -> anyhow::Result<Option<Detection>> {
    let started = Instant::now();
    let predict = |case: &Case| {
        let has_time = started.elapsed() < Timeouts::CUTTING_FAULTS && !query.is_late();
        Ok(has_time.then(|| sides.guard().predict_or_sample(case, Some(Sampling::HURRIED))).transpose()?)
    };
    let end = Some(query.end_by(started + Timeouts::CUTTING_FAULTS));
    // A cut is clean only as far as a short sample shows, and only the group that fails has to be.
    let once = Query { runs: 1, uses_expected: false, is_hurried: true, end, ..query.clone() };
    with_flaws_cut(&candidate.case, predict, |case, _| {
        let map = LineMap::of_text("the kernel with its faults cut away", case.source());
        match detect_case(sides, &Candidate { case, map, ..candidate.clone() }, &once, false) {
            Ok(found) => Ok(matches!(found.verdict, Verdict::Failure(_)).then_some(found)),
            Err(error) if error.is::<Problem>() => Err(error),
            // A cut may leave code that does not build.
            Err(_) => Ok(None),
        }
    })
}

fn best_candidate(sides: &Sides, input: &Input, query: &Query, reporter: &dyn Reporter) -> anyhow::Result<Detection> {
    let mut best: Option<Detection> = None;
    // Its candidate as it was before any cut.
    let mut chosen = &input.candidates[0];
    let mut endless = 0;
    for candidate in &input.candidates {
        // What is left open can only add a failure where there was none. The interpreter has seen this kernel already.
        let is_second_look = candidate.left_open.is_some() && best.is_some();
        let has_answer = best.as_ref().is_some_and(|best| !matches!(best.verdict, Verdict::NoFailure { .. }));
        // A search may follow the first round. Further runs see to the phases that such a round leaves out.
        let is_opening = best.is_none() && query.purpose == Purpose::Proof && query.runs > 1;
        let purpose = if is_opening { Purpose::ProofOfOutputs } else { query.purpose };
        let once = Query { runs: 1, purpose, allows_faults: query.allows_faults || is_second_look, ..query.clone() };
        let is_uneventful = || {
            matches!(
                examine(&sides.unguarded(), &candidate.case, &once, &candidate.map),
                Ok(Verdict::NoFailure { other: None, .. })
            )
        };
        // CLSmith's macros are the same on every driver, and its kernels are slow to build.
        let is_spared = query.is_hurried && input.recorded.is_some();
        let is_late_guess = best.is_some() && !is_second_look && query.is_late();
        if is_late_guess || (is_second_look && (has_answer || is_spared || is_uneventful())) {
            continue;
        }
        match &candidate.guess {
            _ if best.is_none() => candidate.announce_guess(reporter),
            Some(guess) if candidate.left_open.is_none() => {
                reporter.say(&format!("trying another guess: {}", guess.summary))
            }
            _ => {}
        }
        let found = match detect_in(sides, candidate, &once) {
            Ok(found) => found,
            Err(error) if best.is_none() || error.is::<Problem>() => return Err(error),
            Err(_) => continue,
        };
        endless += usize::from(matches!(found.verdict, Verdict::Endless(_)));
        let earlier = best.take().filter(|best| best.weight() >= found.weight());
        chosen = if earlier.is_some() { chosen } else { candidate };
        let found = earlier.unwrap_or(found);
        if found.weight() >= FINAL || endless == MAX_ENDLESS {
            return Ok(found);
        }
        best = Some(found);
    }
    let best = best.expect("an input has at least one candidate");
    if !matches!(best.verdict, Verdict::NoFailure { .. } | Verdict::Allowed(..)) || query.runs <= 1 || query.is_late() {
        return Ok(best);
    }
    reporter.say(&format!("no failure in the first run; trying up to {} in all", query.runs));
    let mut again = detect_in(sides, chosen, &Query { runs: query.runs - 1, ..query.clone() })?;
    match &mut again.verdict {
        Verdict::Failure(failure) => failure.rate.count(false),
        Verdict::NoFailure { runs, .. } => *runs += 1,
        _ => {}
    }
    Ok(again)
}

pub(crate) fn detect_in(sides: &Sides, candidate: &Candidate, query: &Query) -> anyhow::Result<Detection> {
    let mut found = detect_case(sides, candidate, query, candidate.guess.is_none() && !query.is_edited)?;
    list_all_faults(&mut found, query)?;
    Ok(found)
}

fn list_all_faults(found: &mut Detection, query: &Query) -> Result<(), Problem> {
    if let Verdict::KernelFault { prediction, .. } | Verdict::NoFailure { gap: Some(prediction), .. } =
        &mut found.verdict
        && prediction.fault().is_some()
        && found.candidate.guess.is_none()
        && !query.is_hurried
        && !query.is_late()
    {
        let listed = found.sides.guard().all_faults(&found.candidate.case)?;
        if listed.fault().is_some() {
            *prediction = listed;
        }
    }
    Ok(())
}

/// Examines again only what a glance has cut a case down to. `None` if it has cut nothing, or if that does not fail now.
pub(crate) fn detect_in_cut(glanced: Detection, query: &Query) -> anyhow::Result<Option<Detection>> {
    let Detection { sides, candidate, strictness: None, cut_to: cut_to @ Some(_), mut faulty, .. } = glanced else {
        return Ok(None);
    };
    let found = detect_case(&sides, &candidate, query, false)?;
    if !matches!(found.verdict, Verdict::Failure(_)) {
        return Ok(None);
    }
    faulty.iter_mut().try_for_each(|faulty| list_all_faults(faulty, query))?;
    Ok(Some(Detection { cut_to, faulty, ..found }))
}

/// A case that a reduction has saved is no launch of the user's.
pub(crate) fn detect_saved(sides: &Sides, case: &Case, query: &Query) -> anyhow::Result<Detection> {
    detect_case(sides, &Candidate::of_saved(case), query, false)
}

fn detect_case(sides: &Sides, candidate: &Candidate, query: &Query, is_users_own: bool) -> anyhow::Result<Detection> {
    let Examined { verdict, groups, cut, cut_to } =
        examine_any_size(sides, &candidate.case, query, &candidate.map, is_users_own)?;
    let candidate = Candidate { case: cut.unwrap_or_else(|| candidate.case.clone()), ..candidate.clone() };
    let mut found =
        Detection { sides: sides.clone(), candidate, verdict, strictness: None, groups, cut_to, faulty: None };
    if let Verdict::StrictFailure(level, strict) = found.verdict {
        let (sides, case, failure) = *strict;
        found.candidate.map = LineMap::of_text("the kernel made strict", case.source());
        found.candidate.case = case;
        found.sides = sides;
        found.verdict = Verdict::Failure(failure.into());
        found.strictness = Some(level);
    }
    if let (Verdict::Failure(failure), Some(why)) = (&found.verdict, found.candidate.left_open)
        && failure.signature.needs_witness()
    {
        found.verdict = match failure.pair.of(failure.signature.side).build_log.contains(UNREAD_HEADER) {
            // This candidate is only a second look, and the first has said what there is to say.
            true => Verdict::NoFailure { runs: 0, other: None, gap: None },
            false => Verdict::Unsure(format!("there is a {}, but {why}", failure.signature)),
        };
    }
    Ok(found)
}
