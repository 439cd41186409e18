//! Ruling out the machine before a driver is accused.

use super::Query;
use crate::case::Case;
use crate::launch::{Call, Range};
use crate::oracle::{Signature, Which};
use crate::os;
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose, Side, Sides};
use crate::worker::{CONFINEMENT_ADVICE, HostProblem, Outcome, Phase};

/// Fails if the machine may be the cause of a failure. Otherwise says whether it shows with no kernel to speak of.
pub(super) fn needs_no_kernel(
    sides: &Sides,
    case: &Case,
    signature: &Signature,
    outcome: &Outcome,
    query: &Query,
) -> Result<bool, Problem> {
    let host_problems = sides.side(signature.side).host_problems()?;
    let blame = |host_problem: &HostProblem| {
        Problem::Machine(format!("{host_problem}\nThat may be the cause of this: {signature}"))
    };
    // These can stop a large kernel and spare a small one.
    let is_grave = |host_problem: &&HostProblem| match host_problem {
        HostProblem::FullFolder { .. } | HostProblem::FileSizeLimit { .. } => true,
        HostProblem::MemoryLimit { .. } => regex::regex!("(?i)bad_alloc|out.of.(host.)?memory|cannot allocate")
            .is_match(&format!("{signature}{}", outcome.diagnostics)),
        HostProblem::NoExec { .. } => false,
    };
    if let Some(host_problem) = host_problems.iter().find(is_grave) {
        return Err(blame(host_problem));
    }
    // A failure of the phases after the kernel's may come and go, and only many runs can show that it needs none.
    let tries = match signature.phase {
        Phase::Platform | Phase::Context => {
            rule_out_confinement(sides, case, signature.side)?;
            return host_problems.first().map_or(Ok(true), |host_problem| Err(blame(host_problem)));
        }
        Phase::Release | Phase::Exit => query.runs.max(1),
        _ => 1,
    };
    let needs_proof = signature.phase > Phase::Read || query.purpose == Purpose::Proof;
    let purpose = if needs_proof { Purpose::Proof } else { Purpose::TrialOfBuild };
    for _ in 0..tries {
        let run = || sides.run(signature.side, &empty_case(case), purpose, sides.timeouts.first());
        // A search is to follow, and the failure has undone what the first round readied for it. A second core is idle.
        let is_doubled = query.purpose == Purpose::ProofOfOutputs && !needs_proof && signature.oracle.kills_process;
        let trivial = os::side_by_side(|| is_doubled.then(run), run).1?;
        if trivial.outputs().is_none() {
            rule_out_confinement(sides, case, signature.side)?;
        }
        match host_problems.first() {
            Some(host_problem) if trivial.outputs().is_none() => return Err(blame(host_problem)),
            _ if signature.recurs_in(&trivial, query.pattern.as_ref()) => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

/// Fails if a kernel that does nothing runs only in a worker that is not confined. That is no fault of the driver's.
pub(super) fn rule_out_confinement(sides: &Sides, case: &Case, which: Which) -> Result<(), Problem> {
    // A failure that comes and goes must not pass for one that confinement causes.
    const ROUNDS: usize = 8;
    let Some(confined) = sides.side(which).driver() else { return Ok(()) };
    let free = confined.unconfined();
    // It runs with the user's rights, so it takes nothing from a launch file.
    let mut empty = empty_case(case);
    empty.launch.options = Default::default();
    let works = |side: &DriverSide| Ok(side.run(&empty, Purpose::Proof, sides.timeouts.first())?.outputs().is_some());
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

/// A kernel that does nothing, with the options of `case`.
pub(crate) fn empty_case(case: &Case) -> Case {
    let mut empty = case.with_source("kernel void empty() {}\n".into());
    empty.launch.call =
        case.launch.call.as_ref().map(|_| Call { kernel: "empty".into(), range: Range::single(), args: Vec::new() });
    empty
}
