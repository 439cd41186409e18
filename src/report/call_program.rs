//! A plan's calls as C: one statement for each, with named objects and constants.

use std::collections::{HashMap, HashSet};

use super::c_text::{CArray, string, type_name};
use crate::api::ObjectKind;
use crate::launch::{Data, Element};
use crate::oracle::CallFailure;
use crate::syntax::Scalar;
use crate::trace::{self, Check, Deviation, Gives, Id, Names, Parameter, Plan, PlannedCall, Step, TraceCall, Value};
use crate::worker;

pub(super) const STATUS: &str = "cl_int status;";

#[derive(Default)]
pub(super) struct CallProgram {
    /// Sources and data.
    pub definitions: Vec<String>,
    /// Of threads and callbacks.
    pub functions: Vec<String>,
    /// Of `main`.
    pub lines: Vec<String>,
    pub places_memory: bool,
    /// Of each object, pointer and event, and of each call's output.
    names: HashMap<Id, String>,
    /// The ids that some call names.
    used: HashSet<Id>,
    /// How many names have each stem, and how many of those are taken.
    counts: HashMap<&'static str, (usize, usize)>,
    /// Whether its variables are outside any function, for threads and callbacks to see.
    pub has_globals: bool,
    globals: Vec<String>,
    /// By the call that sets it.
    callbacks: HashMap<Id, String>,
    /// Those that come before the first call.
    preparations: Vec<String>,
}

/// What the steps refer to.
struct Script<'a> {
    calls: HashMap<Id, &'a PlannedCall>,
    turns: u32,
    failure: &'a CallFailure,
}

fn block(head: &str, lines: Vec<String>) -> Vec<String> {
    let body = lines.into_iter().map(|line| format!("  {line}"));
    [format!("{head} {{")].into_iter().chain(body).chain(["}".into()]).collect()
}

/// Declares it only if it is used, since a maintainer may compile with every warning an error.
fn with_status(lines: Vec<String>) -> Vec<String> {
    let is_used = lines.iter().any(|line| line.contains("&status") || line.contains("status = "));
    is_used.then(|| STATUS.into()).into_iter().chain(lines).collect()
}

fn named(names: Names, number: u64) -> String {
    let name = names.iter().find(|(_, own)| *own == number);
    name.map_or((number as i32).to_string(), |(name, _)| (*name).into())
}

fn flags(names: Names, number: u64) -> String {
    let set = names.iter().filter(|(_, bit)| number & bit != 0);
    let rest = set.clone().fold(number, |rest, (_, bit)| rest & !bit);
    let parts: Vec<String> =
        set.map(|(name, _)| (*name).into()).chain((rest != 0).then(|| format!("{rest:#x}"))).collect();
    if parts.is_empty() { "0".into() } else { parts.join(" | ") }
}

fn list(element: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("({element}[]){{{}}}", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// The type of what it gives, and the stem of that one's name.
fn result_of(call: &TraceCall) -> Option<(&'static str, &'static str)> {
    Some(match (call.function.gives(), call.name()) {
        (_, "clCreateImage") => ("cl_mem ", "image"),
        (_, "clCreateSubBuffer") => ("cl_mem ", "view"),
        (_, "clSVMAlloc") => ("char *", "shared"),
        (Gives::Pointer, _) => ("char *", "mapped"),
        (Gives::New(ObjectKind::Context), _) => ("cl_context ", "context"),
        (Gives::New(ObjectKind::Queue), _) => ("cl_command_queue ", "queue"),
        (Gives::New(ObjectKind::Memory), _) => ("cl_mem ", "buffer"),
        (Gives::New(ObjectKind::Sampler), _) => ("cl_sampler ", "sampler"),
        (Gives::New(ObjectKind::Program), _) => ("cl_program ", "program"),
        (Gives::New(ObjectKind::Kernel), _) => ("cl_kernel ", "kernel"),
        (Gives::New(ObjectKind::Event), _) => ("cl_event ", "gate"),
        (Gives::Status | Gives::Nothing, _) => return None,
    })
}

impl CallProgram {
    pub fn of(plan: &Plan, failure: &CallFailure) -> CallProgram {
        // The first writing counts the names, so that one of a kind needs no number.
        let counts = CallProgram::write(plan, failure, HashMap::new()).counts;
        CallProgram::write(plan, failure, counts.into_iter().map(|(stem, (_, taken))| (stem, (taken, 0))).collect())
    }

    fn write(plan: &Plan, failure: &CallFailure, counts: HashMap<&'static str, (usize, usize)>) -> CallProgram {
        let mut program = CallProgram {
            counts,
            used: plan.calls.iter().flat_map(|planned| planned.call.ids()).collect(),
            has_globals: plan.has_threads() || plan.calls_in_callbacks(),
            ..CallProgram::default()
        };
        let lines = program.steps(&plan.steps, &Script { calls: plan.by_id(), turns: plan.turns, failure });
        program.lines = with_status(std::mem::take(&mut program.preparations).into_iter().chain(lines).collect());
        program.definitions.extend((!program.globals.is_empty()).then(|| program.globals.join("\n")));
        program
    }

    fn steps(&mut self, steps: &[Step], script: &Script) -> Vec<String> {
        steps.iter().flat_map(|step| self.step(step, script)).collect()
    }

    fn step(&mut self, step: &Step, script: &Script) -> Vec<String> {
        match step {
            Step::Call(call) => self.statements(script.calls[call], script.failure),
            Step::Loop(body) => {
                block(&format!("for (int turn = 0; turn < {}; turn++)", script.turns), self.steps(body, script))
            }
            Step::Threads(threads) => {
                let mut function = |steps: &Vec<Step>| {
                    let name = self.new_name("thread");
                    let lines = self.steps(steps, script);
                    self.define(&format!("static void {name}(void)"), lines);
                    name
                };
                let names: Vec<String> = threads.iter().map(&mut function).collect();
                vec![format!("run_together({}, {});", names.len(), list("routine", &names))]
            }
            Step::SetCallback(call, body) => {
                let name = self.new_name("callback");
                self.globals.push(format!("static volatile char {name}_has_run;"));
                self.callbacks.insert(*call, name.clone());
                let mut lines: Vec<String> = body.iter().flat_map(|&own| self.step(&Step::Call(own), script)).collect();
                lines.extend([
                    "note(ended, state, flag);".into(),
                    "__sync_synchronize();".into(),
                    format!("{name}_has_run = 1;"),
                ]);
                self.define(
                    &format!("static void CL_CALLBACK {name}(cl_event ended, cl_int state, void *flag)"),
                    lines,
                );
                self.statements(script.calls[call], script.failure)
            }
            Step::AwaitCallback(call) => vec![format!("wait_for(&{}_has_run);", self.callbacks[call])],
        }
    }

    fn define(&mut self, head: &str, lines: Vec<String>) {
        self.functions.push(block(head, with_status(lines)).join("\n"));
    }

    /// The start of a statement that gives a variable its first value.
    fn declare(&mut self, declared: &str, name: &str) -> String {
        self.globals.extend(self.has_globals.then(|| format!("static {declared}{name};")));
        format!("{}{name}", if self.has_globals { "" } else { declared })
    }

    fn new_name(&mut self, stem: &'static str) -> String {
        let (total, taken) = self.counts.entry(stem).or_default();
        *taken += 1;
        if *total == 1 { stem.into() } else { format!("{stem}{taken}") }
    }

    fn name(&self, id: Id) -> &str {
        self.names.get(&id).map_or("NULL", String::as_str)
    }

    fn statements(&mut self, PlannedCall { call, status, .. }: &PlannedCall, failure: &CallFailure) -> Vec<String> {
        let mut lines = Vec::new();
        let arguments: Vec<String> =
            call.described().map(|(index, parameter, value)| self.argument(call, index, parameter, value)).collect();
        let arguments = arguments.join(", ");
        if let Some(event) = call.event().map(|event| self.name(event).to_owned()) {
            lines.push(format!("{} = NULL;", self.declare("cl_event ", &event)));
        }
        let function = call.name();
        let text = format!("{function}({arguments})");
        let remark =
            status.map_or("it may fail".into(), |status| format!("it fails with {}", worker::error_name(status)));
        let is_at_fault =
            matches!(failure, CallFailure::Deviation(Deviation::Status { call: own, .. }) if *own == call.id);
        let is_checked = *status == Some(0) && !is_at_fault;
        match result_of(call) {
            Some(_) if is_checked && !self.used.contains(&call.id) && function != "clSVMAlloc" => {
                lines.extend([format!("{text};"), format!("check(status, \"{function}\");")]);
            }
            Some((declared, stem)) if is_checked || self.used.contains(&call.id) => {
                let name = self.new_name(stem);
                lines.push(format!("{} = {text};", self.declare(declared, &name)));
                let status = if function == "clSVMAlloc" {
                    format!("{name} ? CL_SUCCESS : CL_OUT_OF_RESOURCES")
                } else {
                    "status".into()
                };
                lines.extend(is_checked.then(|| format!("check({status}, \"{function}\");")));
                self.names.insert(call.id, name);
            }
            _ if function == "store" => lines.push(format!("memcpy({arguments});")),
            _ if function == "load" => {
                lines.push(format!("(void)*(volatile char *)({});", self.pointer(&call.arguments[0])))
            }
            _ if call.function.gives() == Gives::Nothing => lines.push(format!("{text};")),
            _ if is_at_fault && call.function.gives() == Gives::Status => lines.push(format!("status = {text};")),
            _ if is_checked => lines.push(format!("CALL({function}, {arguments});")),
            _ => lines.push(format!("{text}; /* {remark} */")),
        }
        if is_at_fault {
            lines.push(format!("printf(\"{function}: got %d, expected 0\\n\", status);"));
            lines.push("if (status != CL_SUCCESS) exit(1);".into());
        }
        if let CallFailure::Deviation(Deviation::Data { call: own, check, .. }) = failure
            && *own == call.id
        {
            lines.push(self.comparison(check));
        }
        lines
    }

    fn comparison(&self, Check { base, offset, expected }: &Check) -> String {
        let name = self.name(*base);
        let place = if *offset == 0 { name.into() } else { format!("(char *){name} + {offset}") };
        format!("expect(\"{name} at byte {offset}\", {place}, {}, {}u);", expected.len(), word_in(expected))
    }

    fn pointer(&self, value: &Value) -> String {
        match *value {
            Value::Pointer { base, offset: 0 } => self.name(base).into(),
            Value::Pointer { base, offset } => format!("{} + {offset}", self.name(base)),
            _ => "NULL".into(),
        }
    }

    fn argument(&mut self, call: &TraceCall, index: usize, parameter: Parameter, value: &Value) -> String {
        match (value, parameter) {
            (_, Parameter::Ignored) if call.arguments[..index].last() == Some(&Value::Callback) => {
                "(void *)&called[callbacks++]".into()
            }
            (Value::Null, _) => "NULL".into(),
            (&Value::Number(number), Parameter::Blocking) => if number == 0 { "CL_FALSE" } else { "CL_TRUE" }.into(),
            (Value::Number(number), Parameter::Topic) => format!("{number:#x}"),
            (&Value::Number(number), Parameter::Named(names)) => named(names, number),
            (&Value::Number(number), Parameter::Flags(names)) => flags(names, number),
            (Value::Number(_), _) if matches!(call.arguments.get(index + 1), Some(Value::HandleOf(_))) => {
                format!("sizeof {}", self.name(call.id_at(index + 1).unwrap_or(0)))
            }
            (Value::Number(number), _) => {
                if *number > i64::MAX as u64 {
                    format!("{number}u")
                } else {
                    number.to_string()
                }
            }
            (Value::Count, _) => call.arguments[index + 1].count().to_string(),
            (Value::Device, Parameter::Devices) => "&device".into(),
            (Value::Device, _) => "device".into(),
            (Value::Object(id), _) => self.name(*id).into(),
            (Value::HandleOf(id), _) => format!("&{}", self.name(*id)),
            (Value::Events(ids), _) if ids.len() == 1 => format!("&{}", self.name(ids[0])),
            (Value::Events(ids), _) => list("cl_event", ids.iter().map(|&id| self.name(id))),
            (Value::Objects(ids), _) => {
                let element =
                    if matches!(parameter, Parameter::Objects(ObjectKind::Program)) { "cl_program" } else { "cl_mem" };
                list(element, ids.iter().map(|&id| self.name(id)))
            }
            (Value::NewEvent, _) => {
                let name = self.new_name("event");
                format!("&{}", self.names.entry(call.id + 1).or_insert(name))
            }
            (Value::Status, _) => "&status".into(),
            (Value::Callback, _) => self.callbacks.get(&call.id).map_or("note", String::as_str).into(),
            (Value::Pointer { .. }, _) => self.pointer(value),
            (Value::Numbers(codes), Parameter::Format) => {
                format!(
                    "&(cl_image_format){{{}, {}}}",
                    named(trace::CHANNEL_ORDERS, codes[0]),
                    named(trace::CHANNEL_TYPES, codes[1])
                )
            }
            (Value::Numbers(numbers), Parameter::Properties(keys, values)) => {
                let pair = |pair: &[u64]| format!("{}, {}", named(keys, pair[0]), flags(values, pair[1]));
                list("cl_queue_properties", numbers.chunks_exact(2).map(pair).chain(["0".into()]))
            }
            (Value::Numbers(view), Parameter::Tuple(2)) => format!("&(cl_buffer_region){{{}, {}}}", view[0], view[1]),
            (Value::Numbers(numbers), _) => {
                if numbers.is_empty() {
                    "NULL".into()
                } else {
                    list("size_t", numbers)
                }
            }
            (Value::Image(shape, buffer), _) => {
                let fields =
                    ["width", "height", "depth", "array_size", "row_pitch", "slice_pitch"].iter().zip(&shape[1..]);
                let fields: String = fields
                    .filter(|(_, size)| **size > 0)
                    .map(|(field, size)| format!(", .image_{field} = {size}"))
                    .collect();
                let buffer = buffer.map(|buffer| format!(", .buffer = {}", self.name(buffer))).unwrap_or_default();
                format!("&(cl_image_desc){{.image_type = {}{fields}{buffer}}}", named(trace::IMAGE_TYPES, shape[0]))
            }
            (Value::Text(source), Parameter::Sources) => {
                let name = self.new_name("source");
                let lines: String =
                    source.split_inclusive('\n').map(|line| format!("\n    {}", string(line))).collect();
                self.definitions
                    .push(format!("static const char *{name} ={};", if lines.is_empty() { " \"\"" } else { &lines }));
                format!("&{name}")
            }
            (Value::Text(text), _) => string(text),
            (Value::Input { bytes, .. }, Parameter::Binaries) => {
                list("const unsigned char *", [format!("(void *){}", self.memory("binary", bytes, None))])
            }
            (Value::Input { bytes, skew }, _) => self.memory("data", bytes, *skew),
            (Value::Output { .. }, Parameter::Scratch) => "&(size_t){0}".into(),
            (&Value::Output { size, skew }, _) => {
                let name = self.memory("result", &vec![0; size], skew);
                self.names.entry(call.id).or_insert(name).clone()
            }
        }
    }

    /// Defines an array that holds these bytes, and gives its name.
    fn memory(&mut self, stem: &'static str, bytes: &[u8], skew: Option<u16>) -> String {
        let name = self.new_name(stem);
        let array_name = if skew.is_some() { format!("{name}_contents") } else { name.clone() };
        let scalar = if bytes.len().is_multiple_of(4) { Scalar::Uint } else { Scalar::Uchar };
        let bytes = if bytes.is_empty() { vec![0; 4] } else { bytes.to_vec() };
        let CArray { scalar, length, items, rule } =
            CArray::of(&Data { element: Element::Number(scalar.into()), bytes: bytes.into() }, &array_name);
        let initialiser = if items == "0" { String::new() } else { format!(" = {{{items}}}") };
        self.definitions.push(format!("static {} {array_name}[{length}]{initialiser};", type_name(scalar)));
        self.preparations
            .extend(rule.map(|rule| format!("for (size_t i = 0; i < {length}; i++) {array_name}[i] = {rule};")));
        if let Some(skew) = skew {
            let variable = self.declare("void *", &name);
            self.preparations.push(format!("{variable} = placed({skew}, {array_name}, sizeof {array_name});"));
        }
        self.places_memory |= skew.is_some();
        name
    }
}

/// Of up to four bytes.
pub(super) fn word_in(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}

#[test]
fn flags_go_by_name_as_far_as_they_have_one() {
    const NAMES: Names = &[("A", 1), ("B", 4)];
    assert_eq!([0, 5, 6].map(|number| flags(NAMES, number)), ["0", "A | B", "B | 0x2"]);
    assert_eq!([4, u64::MAX].map(|number| named(NAMES, number)), ["B", "-1"]);
}
