//! The guard alone.

use anyhow::bail;

use super::{Input, Narrator};
use crate::instrument;
use crate::oracle::guard::{Depth, Gap, Guard};
use crate::oracle::{Side, patient_limits};
use crate::worker::{Fate, Start};

pub(crate) struct Findings {
    /// `None` if that could not be decided.
    pub is_clean: Option<bool>,
    pub lines: Vec<String>,
}

/// With a guessed launch, a fault counts against the kernel only if no launch could be its cause.
pub(crate) fn lint(
    guard: &Guard,
    input: &Input,
    side: Option<&Side>,
    narrator: &dyn Narrator,
) -> anyhow::Result<Findings> {
    let mut first_faults = None;
    for candidate in input.candidates.iter().take(input.guesses().count().max(1)) {
        let (case, map) = (&candidate.case, &candidate.map);
        candidate.announce_guess(narrator);
        let inspection = guard.inspect(case, Depth::Full)?;
        let mut lines: Vec<String> = inspection.faults.iter().map(|fault| fault.describe(map)).collect();
        if candidate.guess.is_some()
            && !lines.is_empty()
            && inspection.faults.iter().all(|fault| fault.may_come_from_launch())
        {
            first_faults.get_or_insert(lines);
            continue;
        }
        if !lines.is_empty() {
            return Ok(Findings { is_clean: Some(false), lines });
        }
        if let Some(side) = side
            .filter(|_| inspection.gaps.iter().any(|gap| matches!(gap, Gap::OclgrindRejects(_) | Gap::DoesNotBuild(_))))
        {
            let outcome = side.run(&case.without_call(), Start::Warm, patient_limits(None))?;
            if outcome.fate == Fate::Rejected {
                bail!("the kernel does not build:\n{}", map.translate(&outcome.build_log));
            }
        }
        lines.extend(inspection.reservations(map).into_iter().map(|line| format!("note: {line}")));
        lines.extend(
            instrument::freedoms(case)
                .into_iter()
                .map(|freedom| format!("note: results may legally vary because of {freedom}")),
        );
        return Ok(Findings { is_clean: inspection.gaps.is_empty().then_some(true), lines });
    }
    let mut lines = first_faults.unwrap_or_default();
    lines.push(
        "The launch was guessed, so this may come from the guess and not from the kernel: see `clreduce init`.".into(),
    );
    Ok(Findings { is_clean: None, lines })
}
