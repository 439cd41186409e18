//! `clreduce run`: one launch, on a driver or on the interpreter.

use anyhow::bail;
use serde_json::json;

use super::arguments::RunCommand;
use super::exit::{Exit, answer};
use super::progress::Progress;
use crate::case::Case;
use crate::check::run_once;
use crate::events::Reporter;
use crate::input::{Candidate, Input, best_guess};
use crate::interpreter::{Certainty, OutputMemory};
use crate::launch::{Data, MemoryObject, Value};
use crate::oracle::{Signature, Timeouts, Which};
use crate::report::Listing;
use crate::sides::{self, connect_tested};
use crate::source::SourceFile;
use crate::worker::Outcome;

pub(super) fn run(arguments: RunCommand) -> anyhow::Result<Exit> {
    if arguments.tested.spec().is_interpreter() {
        return interpret(arguments);
    }
    let json = arguments.json;
    let file = SourceFile::read(&arguments.path)?;
    let progress = Progress::plain();
    let timeouts = Timeouts::new(arguments.timeout);
    let request = arguments.launch.request();
    let recorded = request.recorded_device(file.path.as_deref());
    let side = connect_tested(&arguments.tested.spec(), recorded.as_ref(), timeouts.patient().other, &progress)?;
    progress.say(&format!("device: {side}"));
    let input = Input::load(&file, &request, side.driver(), &progress)?;
    let candidate = best_guess(input, &progress)?;
    let case = &candidate.case;
    candidate.announce_guess(&progress);
    let outcome = run_once(side, case, arguments.allow_gpu_hang, timeouts)?;
    show_run(&candidate, &outcome, json, &progress)
}

fn show_run(candidate: &Candidate, outcome: &Outcome, json: bool, progress: &Progress) -> anyhow::Result<Exit> {
    let Some(outputs) = outcome.outputs() else {
        match Signature::of(Which::Tested, outcome) {
            Some(signature) if signature.is_rejection() => {
                bail!("the kernel does not build:\n{}", candidate.map.translate(&outcome.rejection()))
            }
            signature => progress.say(
                format!(
                    "{}\n{}",
                    outcome.diagnostics,
                    signature.map_or("the worker was stopped".into(), |signature| signature.to_string())
                )
                .trim_start(),
            ),
        }
        return Ok(Exit::NothingToReduce);
    };
    let buffer = |(arg, memory): (usize, &MemoryObject)| {
        Some(PrintedBuffer { arg, data: memory.data.with_bytes(outputs.memories.get(arg)?.clone()?), trust: None })
    };
    Ok(show(&candidate.case, candidate.case.launch.memories().filter_map(buffer), &outputs.printed, json))
}

fn interpret(arguments: RunCommand) -> anyhow::Result<Exit> {
    let file = SourceFile::read(&arguments.path)?;
    let progress = Progress::plain();
    let options = arguments.tested.spec().options;
    let input =
        Input::load(&file, &arguments.launch.request().with_options(&options).without_driver(), None, &progress)?;
    let candidate = best_guess(input, &progress)?;
    candidate.announce_guess(&progress);
    let case = &candidate.case;
    let found = sides::interpret(
        &candidate.case,
        &Default::default(),
        &Default::default(),
        crate::interpreter::Wanted::AllOutputs,
        arguments.timeout,
        &Progress::plain(),
    )?;
    let listing = Listing { case, map: &candidate.map };
    found.all_findings().for_each(|finding| progress.say(&listing.diagnostic(finding)));
    let outputs = match &found.ending {
        Ok(outputs) => outputs,
        Err(finding) => return Ok(if finding.kind.is_gap() { Exit::Undecided } else { Exit::NothingToReduce }),
    };
    listing.freedoms(&outputs.variations()).iter().for_each(|note| progress.say(&format!("note: {note}")));
    let buffer = |(arg, memory): (usize, &MemoryObject)| {
        let output = outputs.memories.get(arg)?.as_ref()?;
        Some(PrintedBuffer {
            arg,
            data: memory.data.with_bytes(output.bytes().to_vec()),
            trust: Some(output).filter(|output| !output.is_exact()),
        })
    };
    let exit = show(case, case.launch.memories().filter_map(buffer), &outputs.text(), arguments.json);
    Ok(if found.findings.iter().any(|finding| finding.kind.is_gap()) { Exit::Undecided } else { exit })
}

struct PrintedBuffer<'a> {
    arg: usize,
    data: Data,
    /// The interpreter's word on it, if not all is exact.
    trust: Option<&'a OutputMemory>,
}

fn show<'a>(case: &Case, buffers: impl Iterator<Item = PrintedBuffer<'a>>, printed: &str, as_json: bool) -> Exit {
    if as_json {
        let buffers: Vec<_> = buffers.map(|buffer| buffer_json(case, buffer)).collect();
        return answer(&json!({ "buffers": buffers, "printed": printed }).to_string(), Exit::Done);
    }
    let line = |PrintedBuffer { arg, data, trust }| {
        let value = |component| match trust.map(|output| output.certainty(component)) {
            Some(Certainty::Unspecified(_)) => "?".into(),
            _ => component.read(&data.bytes).show(component.scalar),
        };
        format!("{} = [{}]\n", case.argument_name(arg), data.components().map(value).collect::<Vec<_>>().join(", "))
    };
    answer(&(printed.to_owned() + &buffers.map(line).collect::<String>()), Exit::Done)
}

fn buffer_json(case: &Case, PrintedBuffer { arg, data, trust }: PrintedBuffer) -> serde_json::Value {
    let values: Vec<serde_json::Value> = data.values().map(Value::to_json).collect();
    let mut json =
        json!({ "arg": arg, "name": case.argument_name(arg), "type": data.element.name(), "values": values });
    if let Some(output) = trust {
        let error = |component| match output.certainty(component) {
            Certainty::Exact => json!(0),
            Certainty::Within(error, _) => json!(error),
            _ => json!(null),
        };
        let indices = |is_wanted: fn(Certainty) -> bool| {
            output.uncertain().filter(move |found| is_wanted(found.2)).map(|found| found.0)
        };
        json["error"] = data.components().map(error).collect();
        json["unspecified"] = indices(|certainty| matches!(certainty, Certainty::Unspecified(_))).collect();
        json["unordered"] = indices(|certainty| matches!(certainty, Certainty::Unordered(_))).collect();
    }
    json
}
