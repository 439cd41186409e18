//! Ruling out the machine before a driver is accused.

use super::{DriverSide, Oracle, Query, Setup, Side, Signature, Which};
use crate::case::Case;
use crate::launch::{Call, Range};
use crate::os;
use crate::problem::Problem;
use crate::worker::{CONFINEMENT_ADVICE, Hindrance, Outcome, Phase, Start, UNCONFINED};

impl Setup {
    /// Fails if the machine may be the cause of a failure. Otherwise says whether it shows with no kernel to speak of.
    pub(super) fn needs_no_kernel(
        &self,
        case: &Case,
        signature: &Signature,
        outcome: &Outcome,
        query: &Query,
    ) -> Result<bool, Problem> {
        let hindrances = self.side(signature.side).hindrances()?;
        let blame = |hindrance: &Hindrance| {
            Problem::Machine(format!("{hindrance}\nThat may be the cause of this: {signature}"))
        };
        // These can stop a large kernel and spare a small one.
        let is_grave = |hindrance: &&Hindrance| match hindrance {
            Hindrance::FullFolder { .. } | Hindrance::FileSizeLimit { .. } => true,
            Hindrance::MemoryLimit { .. } => regex::regex!("(?i)bad_alloc|out.of.(host.)?memory|cannot allocate")
                .is_match(&format!("{signature}{}", outcome.diagnostics)),
            Hindrance::NoExec { .. } => false,
        };
        if let Some(hindrance) = hindrances.iter().find(is_grave) {
            return Err(blame(hindrance));
        }
        // A failure of the phases after the kernel's may come and go, and only many runs can show that it needs none.
        let tries = match signature.phase {
            Phase::Platform | Phase::Context => {
                self.rule_out_confinement(case, signature.side)?;
                return hindrances.first().map_or(Ok(true), |hindrance| Err(blame(hindrance)));
            }
            Phase::Release | Phase::Exit => query.runs.max(1),
            _ => 1,
        };
        let start =
            if signature.phase > Phase::Read || query.start == Start::Fresh { Start::Fresh } else { Start::Warm };
        for _ in 0..tries {
            let run = || self.run(signature.side, &empty_case(case), start, self.timeouts.first());
            // A search is to follow, and the failure has cost it both its workers. The idle core starts the second.
            let is_doubled = query.start == Start::First && start == Start::Warm && signature.oracle == Oracle::Crash;
            let trivial = os::side_by_side(|| is_doubled.then(run), run).1?;
            if trivial.outputs().is_none() {
                self.rule_out_confinement(case, signature.side)?;
            }
            match hindrances.first() {
                Some(hindrance) if trivial.outputs().is_none() => return Err(blame(hindrance)),
                _ if signature.recurs_in(&trivial, query.pattern.as_ref()) => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    /// Fails if a kernel that does nothing runs only in a worker that is not confined. That is no fault of the driver's.
    pub(super) fn rule_out_confinement(&self, case: &Case, which: Which) -> Result<(), Problem> {
        // A failure that comes and goes must not pass for one that confinement causes.
        const ROUNDS: usize = 8;
        let Some(confined) = self.side(which).driver() else { return Ok(()) };
        let free = confined.varied(None, |spec| spec.env.push((UNCONFINED.into(), "1".into())));
        // It runs with the user's rights, so it takes nothing from a launch file.
        let mut empty = empty_case(case);
        empty.launch.options = Default::default();
        let works = |side: &DriverSide| Ok(side.run(&empty, Start::Fresh, self.timeouts.first())?.outputs().is_some());
        for _ in 0..ROUNDS {
            if works(confined)? || !works(&free)? {
                return Ok(());
            }
        }
        let name = &confined.device.name;
        Err(Problem::Machine(format!(
            "the driver of {name} needs more rights than clreduce gives a worker\n{CONFINEMENT_ADVICE}"
        )))
    }
}

/// A kernel that does nothing, with the options of `case`.
pub(crate) fn empty_case(case: &Case) -> Case {
    let mut empty = case.with_source("kernel void empty() {}\n".into());
    empty.launch.call =
        case.launch.call.as_ref().map(|_| Call { kernel: "empty".into(), range: Range::single(), args: Vec::new() });
    empty
}
