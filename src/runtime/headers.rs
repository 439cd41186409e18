//! Puts a program's headers into its source, as they were at its build. A replay and `repro.c` then need no file.

use std::collections::HashMap;

use crate::capture::{Converter, Recording};
use crate::launch::BuildOptions;
use crate::sides::DriverSide;
use crate::trace::{Id, Trace, TraceCall, Value};

fn includes(source: &str) -> bool {
    regex::regex!(r"(?m)^\s*#\s*include|__has_include").is_match(source)
}

/// The trace ends before the first build whose headers cannot be had. That gives the reason too.
pub(super) fn without_headers(recording: &Recording, side: &DriverSide) -> (Trace, Option<String>) {
    let mut calls = recording.trace.calls.clone();
    let mut inliner =
        Inliner { recording, side, converter: Converter::default(), used: vec![false; recording.builds.len()] };
    let mut sources: HashMap<Id, String> = HashMap::new();
    let mut stopped = None;
    for (place, build) in calls.iter().enumerate().filter(|(_, call)| call.builds() && call.name() != "clLinkProgram") {
        let Some(program) = build.id_at(0).and_then(|id| recording.trace.call(id)).filter(|own| includes(own.text(2)))
        else {
            continue;
        };
        let inlined = inliner.inline(program, build);
        // One source must do for all of a program's builds.
        match inlined.filter(|source| sources.get(&program.id).is_none_or(|earlier| earlier == source)) {
            Some(source) => _ = sources.insert(program.id, source),
            None => {
                stopped = Some("a program includes a header that cannot be put into its source".to_owned());
                calls.truncate(place);
                break;
            }
        }
    }
    for call in &mut calls {
        if let Some(source) = sources.remove(&call.id) {
            call.arguments[2] = Value::Text(source);
        }
        // With no headers these mean nothing, and their paths are the user's.
        if call.builds() && call.arguments[3] != Value::Null {
            let options = BuildOptions::parse(call.text(3)).retaining(|option| !option.to_string().starts_with("-I"));
            call.arguments[3] = Value::Text(options.to_string());
        }
    }
    (Trace { calls, turns: 0 }, stopped)
}

struct Inliner<'a> {
    recording: &'a Recording,
    /// Its macros decide which headers are read.
    side: &'a DriverSide,
    converter: Converter,
    /// Of the recording's builds. A tuner may build one source again and again, each time with other headers.
    used: Vec<bool>,
}

impl Inliner<'_> {
    fn inline(&mut self, program: &TraceCall, build: &TraceCall) -> Option<String> {
        let mut builds = self.recording.builds.iter().zip(&mut self.used);
        let (step, is_used) =
            builds.find(|(step, is_used)| !**is_used && step.is_build_of(program.text(2), build.text(3)))?;
        *is_used = true;
        let parsed = self.converter.parse(step, || Some(self.side.clone())).ok()?;
        parsed.headers.inlined().map(String::from)
    }
}
