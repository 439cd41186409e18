//! The files for a failure of the runtime: `repro.c`, `report.md` and `result.json`.

use std::sync::Arc;
use std::time::Duration;

use minijinja::context;
use serde_json::json;

use super::bundle::zip_of;
use super::c_text::comment;
use super::call_program::{CallProgram, STATUS, word_in};
use super::markup::{code_block, code_span};
use super::render::render;
use super::repro::side_values;
use super::{FORMAT, NamedFiles, ReproRun, SideFacts, kept_sentence};
use crate::engine::{PassCosts, Stopped};
use crate::oracle::{CallFailure, Rate, Status, Timeouts};
use crate::plural::grouped;
use crate::trace::{Deviation, Plan};
use crate::worker;

/// Of a program that a post still shows whole.
const MAX_SHOWN_LINES: usize = 80;

/// What the specification says of a function, where that bears on what other calls must give.
const RULES: [(&str, &str); 10] = [
    (
        "clEnqueueBarrierWithWaitList",
        "No command that is enqueued after a barrier starts until the barrier has ended. With no wait list, it waits for all the commands before it.",
    ),
    (
        "clEnqueueMarkerWithWaitList",
        "A marker ends when the events of its wait list have, or with no list, when all the commands before it have.",
    ),
    ("clCloneKernel", "A clone has the latest value of each of the kernel's arguments."),
    ("clSetKernelArg", "A launch takes each argument as it was last set. A null value gives a null pointer."),
    ("clCreateSubBuffer", "A sub-buffer has the bytes of its parent, from its origin on."),
    ("clReleaseMemObject", "A memory object that is released lives on until the commands that use it have ended."),
    ("clEnqueueUnmapMemObject", "What the host has written through a map is in the object once the unmap has ended."),
    ("clEnqueueSVMUnmap", "The event is optional in a map of shared memory, and in its unmap."),
    ("clEnqueueFillImage", "A fill works on every type of image, also on one that is made from a buffer."),
    ("clSetEventCallback", "A callback is called once its event has reached the status that it was set for."),
];

const CANCELLING: &str = "A user event with an error for its status terminates the commands that wait for it, and a call \
    that blocks on those returns an error. What else works in that context afterwards is up to the implementation.";

const THREADS: &str = "Every function may be called from several threads at once. The exception is one that sets a \
    kernel's arguments or clones it, while another thread uses that kernel. No thread does that here.";

const IN_CALLBACK: &str = "A callback may call any function that does not block, build, or make a context or a queue.";

const ANONYMOUS: &str = "Names, comments, strings and data are replaced. The sizes, the numbers that a kernel holds or is \
    given, and the shape of its code may come from the original.";

pub(crate) struct CallEvidence {
    pub plan: Arc<Plan>,
    pub failure: CallFailure,
    pub rate: Rate,
    pub side: SideFacts,
    pub guard: Status,
    /// What could not be checked.
    pub doubts: Vec<String>,
    /// Other devices, each with what the calls do there.
    pub elsewhere: Vec<(String, String)>,
    pub repro: ReproRun,
    /// Under `--anonymize`: what stays because the failure needs it.
    pub kept: Option<Vec<String>>,
}

/// How the search went.
pub(crate) struct CallReduction {
    pub original_calls: usize,
    pub time: Duration,
    pub stopped: Stopped,
    pub accounts: PassCosts,
    pub builds: u64,
}

impl CallEvidence {
    fn failing_function(&self) -> Option<&'static str> {
        self.plan.call(self.failure.call()?).filter(|call| call.function.is_in_opencl()).map(|call| call.name())
    }

    pub fn title(&self) -> String {
        let place = |word: &str, otherwise: &str| {
            self.failing_function().map_or(otherwise.into(), |name| format!("{word} {name}"))
        };
        match &self.failure {
            CallFailure::Crash { signature, .. } => {
                format!("Crash ({}) {}", signature.cause, place("in", "outside any call"))
            }
            CallFailure::Deviation(Deviation::Hang { .. }) => format!("Hang {}", place("in", "as the process ends")),
            CallFailure::Deviation(Deviation::Data { .. }) => {
                format!("Wrong data {}", place("after", "behind a mapped pointer"))
            }
            CallFailure::Deviation(Deviation::Status { got, .. }) => {
                format!("{} {}", worker::error_name(*got), place("from a valid", ""))
            }
            CallFailure::Deviation(Deviation::Callbacks(_)) => "An event's callback is never called".into(),
        }
    }

    fn symptom(&self) -> String {
        let function = self.failing_function().map_or("The process".into(), code_span);
        match &self.failure {
            CallFailure::Crash { signature, .. } => {
                let words = signature.message.clone().unwrap_or(signature.frames.join(" < "));
                let detail = if words.is_empty() { words } else { format!(": {}", code_span(&words)) };
                format!("The process dies of {}{detail}.", code_span(&signature.cause))
            }
            CallFailure::Deviation(Deviation::Hang { .. }) => format!("{function} does not come to an end."),
            CallFailure::Deviation(Deviation::Data { check, got, .. }) => {
                format!(
                    "At byte {} the host finds {}, where there must be {}.",
                    check.offset,
                    word_in(got),
                    word_in(&check.expected)
                )
            }
            CallFailure::Deviation(Deviation::Status { got, .. }) => {
                format!("{function} returns {}, and must succeed.", worker::error_name(*got))
            }
            CallFailure::Deviation(Deviation::Callbacks(count)) => {
                format!("Only {count} of {} callbacks are called.", self.plan.callbacks)
            }
        }
    }

    fn rules(&self) -> Vec<&'static str> {
        let general = match &self.failure {
            CallFailure::Crash { .. } => "A valid call does its work or returns an error code.",
            CallFailure::Deviation(Deviation::Data { .. }) => {
                "A command sees all that the commands which are ordered before it have written."
            }
            CallFailure::Deviation(Deviation::Status { .. }) if self.failing_function() == Some("clBuildProgram") => {
                "A program that has no kernels may be built again. A new program with the same source and options builds on this driver."
            }
            CallFailure::Deviation(Deviation::Status { .. }) => {
                "A function's reference page lists the conditions for each error, and none of them holds."
            }
            CallFailure::Deviation(_) => {
                "A command whose queue is flushed runs once all that it waits for has ended, and a wait for it then returns."
            }
        };
        let own = RULES.iter().filter(|(function, _)| self.plan.has(function)).map(|(_, rule)| *rule);
        let cancelling = self.plan.calls.iter().any(|planned| planned.call.cancels()).then_some(CANCELLING);
        let threads = self.plan.has_threads().then_some(THREADS);
        let callbacks = self.plan.calls_in_callbacks().then_some(IN_CALLBACK);
        [general].into_iter().chain(own).chain(cancelling).chain(threads).chain(callbacks).collect()
    }

    /// The sources and the calls, without what surrounds them in `repro.c`.
    pub fn listing(&self) -> Option<String> {
        let CallProgram { definitions, functions, lines, .. } = CallProgram::of(&self.plan, &self.failure);
        let is_shown = |line: &String| !line.trim_start().starts_with("check(") && line.trim_start() != STATUS;
        let code = functions.iter().flat_map(|function| function.lines().map(String::from)).chain(lines);
        let text = definitions.into_iter().chain(code.filter(is_shown)).collect::<Vec<_>>().join("\n");
        (text.lines().count() <= MAX_SHOWN_LINES).then_some(text)
    }

    pub fn program(&self) -> anyhow::Result<String> {
        let CallProgram { definitions, functions, lines, places_memory, has_globals, .. } =
            CallProgram::of(&self.plan, &self.failure);
        let has_any = |functions: &[&str]| functions.iter().any(|function| self.plan.has(function));
        let is_of_2_0 = self.plan.calls.iter().any(|planned| planned.call.name().contains("SVM"))
            || self.plan.has("clCreateCommandQueueWithProperties");
        let registrations = self.plan.calls.iter().filter(|planned| planned.call.name() == "clSetEventCallback");
        let most_callbacks: u32 =
            registrations.map(|planned| if planned.call.is_repeated { self.plan.turns } else { 1 }).sum();
        let misses_callbacks = matches!(self.failure, CallFailure::Deviation(Deviation::Callbacks(_)));
        let values = context! {
            summary => comment(&self.title()),
            opencl_version => if has_any(&["clCloneKernel", "clCreateProgramWithIL"]) { 210 } else if is_of_2_0 { 200 } else { 120 },
            uses_oldest_calls => has_any(&["clEnqueueMarker", "clEnqueueBarrier", "clEnqueueWaitForEvents"]),
            definitions,
            functions,
            lines,
            has_globals,
            has_threads => self.plan.has_threads(),
            calls_in_callbacks => self.plan.calls_in_callbacks(),
            places_memory,
            has_callbacks => most_callbacks > 0,
            most_callbacks,
            awaited_callbacks => misses_callbacks.then_some(self.plan.callbacks),
            compares => self.failure.kind() == "wrong-data",
            seconds => (self.failure.kind() == "hang" || misses_callbacks).then_some(Timeouts::REPRO_HANG.as_secs()),
            repeats => self.rate.is_flaky().then(|| attempts_for(self.rate)),
            out => "stdout",
            failing_call => (),
            ..side_values(&self.side)
        };
        render(include_str!("templates/calls.c"), values)
    }

    fn report(&self, reduction: &CallReduction) -> anyhow::Result<String> {
        let env: Vec<String> = self.side.env.iter().map(|(key, value)| code_span(&format!("{key}={value}"))).collect();
        let values = context! {
            title => self.title(),
            has_threads => self.plan.has_threads(),
            program => self.listing().map(|listing| code_block("c", &listing)),
            symptom => self.symptom(),
            rate => self.rate.to_string(),
            rules => self.rules(),
            device => code_span(&self.side.device),
            platform => code_span(&self.side.platform),
            driver => code_span(&self.side.driver_version),
            is_remote => self.side.runner.is_some(),
            env => env.join(", "),
            system => code_span(&crate::os::system_name()),
            processor => code_span(&crate::os::processor_name()),
            repro_problem => self.repro.problem(),
            elsewhere => self.elsewhere.iter().map(|(device, behaviour)| [code_span(device), behaviour.clone()]).collect::<Vec<_>>(),
            doubts => self.doubts.iter().map(|doubt| code_span(doubt)).collect::<Vec<_>>(),
            has_program => self.plan.has("clCreateProgramWithSource") || self.plan.builds(),
            has_launch => self.plan.has("clEnqueueNDRangeKernel") || self.plan.has("clEnqueueTask"),
            kept => self.kept.as_deref().map(|kept| format!("{ANONYMOUS} {}", kept_sentence(kept).unwrap_or_default())),
            original_calls => grouped(reduction.original_calls as u64),
            is_cut_short => reduction.stopped != Stopped::Fixpoint,
            version => env!("CARGO_PKG_VERSION"),
        };
        render(include_str!("templates/calls.md"), values)
    }

    /// The files that are meant to be published.
    pub fn post(&self, reduction: &CallReduction) -> anyhow::Result<NamedFiles> {
        let mut files: NamedFiles =
            vec![("repro.c".into(), self.program()?.into()), ("report.md".into(), self.report(reduction)?.into())];
        files.push(("reproducer.zip".into(), zip_of(&files)?));
        Ok(files)
    }

    pub fn bundle(&self, reduction: &CallReduction) -> anyhow::Result<NamedFiles> {
        let mut files = self.post(reduction)?;
        let result = json!({
            "format": FORMAT,
            "oracle": self.failure.kind(),
            "signature": self.title(),
            "needs_kernel": self.plan.has("clCreateKernel"),
            "tested": self.side,
            "original": { "calls": reduction.original_calls },
            "reduced": { "calls": self.plan.length() },
            "seconds": (reduction.time.as_secs_f64() * 10.0).round() / 10.0,
            "variants": reduction.accounts.values().map(|account| account.tries).sum::<u64>(),
            "stopped": reduction.stopped,
            "guard": self.guard,
            "reproduced": self.rate,
            "passes": reduction.accounts,
        });
        files.push(("result.json".into(), (serde_json::to_string_pretty(&result)? + "\n").into()));
        Ok(files)
    }
}

/// So many that all of them miss in one try of a thousand, even if the measured rate was a little lucky.
fn attempts_for(rate: Rate) -> u32 {
    let chance = f64::from(rate.hits) / f64::from(rate.runs + 2);
    (0.001f64.ln() / (1.0 - chance).ln()).ceil() as u32
}
