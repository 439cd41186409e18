//! Calls, shown on the lines of the host's source.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use crate::capture::HostCall;
use crate::os;
use crate::plural::grouped;

/// The line of a call, as the file now has it.
struct SourceLine {
    file: String,
    number: usize,
    text: Option<String>,
    underlined: Range<usize>,
}

impl SourceLine {
    /// A call through a system's header, as C++ programs make them, is shown where the program calls that.
    fn of(call: &HostCall) -> Option<(usize, SourceLine)> {
        call.frames().first()?.place.as_ref()?;
        let mut places =
            call.frames().iter().enumerate().filter_map(|(depth, frame)| Some((depth, frame.place.as_ref()?)));
        let is_wrapper = |file: &str| file.starts_with("/usr/include/") || file.replace('\\', "/").contains("/CL/");
        let first = places.clone().next()?;
        let (depth, (file, number, column)) = places.find(|(_, (file, ..))| !is_wrapper(file)).unwrap_or(first);
        let number = *number as usize;
        let source = os::read_text(Path::new(file)).unwrap_or_default();
        let text = source.lines().nth(number.saturating_sub(1)).map(String::from);
        let underlined = text.as_deref().map(|text| underline(text, call.name(), *column)).unwrap_or_default();
        Some((depth, SourceLine { file: os::shown_path(file), number, text, underlined }))
    }
}

/// The function's name, or else the word at the column, or else the whole line.
fn underline(text: &str, name: &str, column: Option<u32>) -> Range<usize> {
    let words = || regex::regex!(r"\w+").find_iter(text);
    let at = column.map(|column| (column as usize).saturating_sub(1));
    let named = || words().filter(|word| word.as_str() == name);
    let word = named().find(|word| Some(word.start()) >= at).or_else(|| named().next());
    let word = word.or_else(|| words().find(|word| at.is_some_and(|at| word.range().contains(&at))));
    word.map_or(text.len() - text.trim_start().len()..text.len(), |word| word.range())
}

/// `title` is `None` for calls that follow a kernel's diagnostic.
pub(super) fn diagnostic(
    title: Option<(Level, &str)>,
    calls: &[(HostCall, String)],
    notes: &[(Level, &str)],
) -> String {
    let is_primary = title.is_some();
    let mut group =
        title.map_or(Group::with_level(Level::NOTE), |(level, text)| Group::with_title(level.primary_title(text)));
    let mut callers = Vec::new();
    for (index, (call, label)) in calls.iter().enumerate() {
        let own = (call.number > 0).then(|| format!("call {}", grouped(call.number)));
        let labelled = |own: Option<String>| {
            let parts: Vec<String> = own.into_iter().chain((!label.is_empty()).then(|| label.clone())).collect();
            parts.join(": ")
        };
        let shown = SourceLine::of(call);
        let depth = shown.as_ref().map_or(0, |(depth, _)| *depth);
        group = match shown {
            Some((_, SourceLine { file, number, text: Some(text), underlined })) => {
                let kind = if index == 0 && is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
                let is_named = text[underlined.clone()] == *call.name();
                let own = own.map(|own| if is_named { own } else { format!("{}, {own}", call.name()) });
                let annotation = kind.span(underlined).label(labelled(own));
                group.element(Snippet::source(text).path(file).line_start(number).annotation(annotation))
            }
            Some((_, SourceLine { file, number, .. })) => {
                let own = own.map(|own| format!("{}, {own}", call.name()));
                group.element(Origin::path(file).line(number)).element(Level::NOTE.message(labelled(own)))
            }
            None => {
                let own = own.map(|_| call.to_string()).or(call.frames().first().map(ToString::to_string));
                group.element(Level::NOTE.message(labelled(own)))
            }
        };
        if index == 0 {
            // What calls `main` or a thread's function is the C library's.
            let outer = call.frames().iter().skip(depth + 1);
            let outer =
                outer.take_while(|frame| !frame.library.as_deref().is_some_and(|name| name.contains("libc.so")));
            let outer = outer.filter(|frame| frame.place.is_some() || frame.function.is_some());
            callers.extend(outer.map(|frame| format!("called from {frame}")));
        }
    }
    let callers = callers.into_iter().map(|caller| Level::NOTE.message(caller));
    let notes = notes.iter().map(|(level, text)| level.clone().message(*text));
    Renderer::plain().render(&[group.elements(callers).elements(notes)])
}

/// The call's name, with its line of source or else with the function that makes it.
pub(super) fn code_of(call: &HostCall) -> String {
    let line = SourceLine::of(call).and_then(|(_, line)| line.text);
    let line = line.map(|line| regex::regex!(r"//.*|/\*.*?(\*/|$)").replace_all(&line, "").into_owned());
    let caller = call.frames().first().and_then(|frame| frame.function.clone());
    format!("{} in {}", call.name(), line.or(caller).unwrap_or_default().trim())
}

/// With `file`, `line` and `column` where there is debug information, and else with the `library`.
pub(super) fn place_json(call: &HostCall) -> Value {
    match call.frames().first() {
        Some(frame) => match &frame.place {
            Some((file, line, column)) => json!({ "file": file, "line": line, "column": column }),
            None => json!({ "library": frame.library }),
        },
        None => json!({}),
    }
}

pub(super) fn calls_json(calls: &[(HostCall, String)]) -> Value {
    let one = |(call, label): &(HostCall, String)| {
        let mut json = json!({ "name": call.name(), "number": call.number, "label": label });
        json.as_object_mut()
            .into_iter()
            .zip(place_json(call).as_object())
            .for_each(|(own, more)| own.extend(more.clone()));
        json
    };
    calls.iter().filter(|(call, _)| call.number > 0).map(one).collect()
}

#[test]
fn the_caret_is_under_the_call() {
    let underlined = |text: &'static str, column| &text[underline(text, "clFinish", column)];
    assert_eq!(underline("clFinish(a); clFinish(b);", "clFinish", Some(14)), 13..21);
    assert_eq!(underlined("  CHECK(clFinish(é));", Some(3)), "clFinish");
    assert_eq!(underlined("  é.finish();", Some(7)), "finish");
    assert_eq!(underlined("\tWAIT;", None), "WAIT;");
    assert_eq!(underlined("", Some(9)), "");
}
