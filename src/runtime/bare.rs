//! A failure that any kernel meets is one of the calls around it.

use anyhow::bail;

use super::detect::{self, ApplicationEnding, Detection};
use super::replayer::{Replayed, Replayer};
use super::settings::CallSettings;
use super::stages::{ReducedCalls, Stages};
use crate::capture::Recording;
use crate::case::Case;
use crate::events::Reporter;
use crate::oracle::Signature;
use crate::plural::counted;
use crate::problem::Problem;
use crate::sides::Sides;
use crate::trace::{Id, Trace, TraceCall, Value};

/// Reduces the calls that run a kernel with no arguments. `None` if their replay does not show such a failure.
pub(crate) fn reduce_calls_around(
    case: &Case,
    signature: &Signature,
    sides: &Sides,
    settings: CallSettings,
    reporter: &dyn Reporter,
) -> anyhow::Result<Option<ReducedCalls>> {
    let Some(replayer) = Replayer::new(sides.clone(), signature.side)? else { return Ok(None) };
    let stages = Stages::new(&replayer, settings, reporter);
    let options = case.launch.options.with(&replayer.side.spec.options).to_string();
    let recording = Recording { trace: calls_around(case, options), ..Recording::default() };
    let mut prepared = detect::prepare(&replayer, &recording);
    let Detection { runs, last } =
        detect::detect(&replayer, &mut prepared, ApplicationEnding::Failed, stages.judge.jobs)?;
    match last {
        Replayed::Failed(failure) if failure.kind() == signature.oracle.name => {
            Ok(stages.reduce(prepared, failure, runs, None)?.inspect_err(|why| reporter.say(why)).ok())
        }
        // A replay waits longer, and for as long as the driver computes.
        Replayed::Passed if signature.oracle.name == "hang" => bail!(Problem::Undecided(format!(
            "the driver is slow, and was not seen to hang: its calls ended in {}\nGive it more time with --timeout.",
            counted(runs as usize, "replay")
        ))),
        _ => Ok(None),
    }
}

fn calls_around(case: &Case, options: String) -> Trace {
    use Value::{Count, Device, Null, Number, Numbers, Object, Status, Text};
    let mut calls = Vec::new();
    let mut add = |function: &str, arguments: Vec<Value>| {
        let id = 2 * (calls.len() as Id + 1);
        calls.push(TraceCall::new(id, function, arguments));
        Object(id)
    };
    let context = add("clCreateContext", vec![Null, Count, Device, Null, Null, Status]);
    let queue = add("clCreateCommandQueue", vec![context.clone(), Device, Number(0), Status]);
    let program =
        add("clCreateProgramWithSource", vec![context.clone(), Count, Text(case.source().into()), Null, Status]);
    add("clBuildProgram", vec![program.clone(), Count, Device, Text(options), Null, Null]);
    if let Some(call) = &case.launch.call {
        let kernel = add("clCreateKernel", vec![program.clone(), Text(call.kernel.clone()), Status]);
        let range = [Number(1), Null, Numbers(vec![1]), Null];
        add("clEnqueueNDRangeKernel", [&[queue.clone(), kernel.clone()], &range[..], &[Count, Null, Null]].concat());
        add("clFinish", vec![queue.clone()]);
        add("clReleaseKernel", vec![kernel]);
    }
    add("clReleaseProgram", vec![program]);
    add("clReleaseCommandQueue", vec![queue]);
    add("clReleaseContext", vec![context]);
    Trace { calls, turns: 0 }
}
