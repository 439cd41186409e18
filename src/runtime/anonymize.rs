//! `--anonymize` for a trace: its sources, options and data.

use std::collections::{BTreeSet, HashMap};

use super::edit::source_of;
use super::passes::plainness;
use crate::launch::BuildOptions;
use crate::passes::{self, Private};
use crate::trace::{Id, Trace, TraceCall, Value, data};

/// The trace without the author's parts but those that are `kept`, and the parts that it has lost.
pub(super) fn anonymous(trace: &Trace, kept: &BTreeSet<Private>) -> (Trace, BTreeSet<Private>) {
    let mut hidden = trace.clone();
    let mut replaced = BTreeSet::new();
    let mut names: HashMap<Id, HashMap<String, String>> = HashMap::new();
    for call in &mut hidden.calls {
        if call.name() == "clLinkProgram" {
            let units = call.arguments[5].ids().iter().filter_map(|unit| names.get(unit));
            names.insert(call.id, units.flat_map(HashMap::clone).collect());
        }
        let own_names = call.id_at(0).and_then(|program| names.get(&program));
        let renamed = |name: &str| own_names.and_then(|names| names.get(name)).cloned();
        match call.name() {
            "clCreateProgramWithSource" => {
                let source = passes::anonymous(&source_of(call), kept);
                call.arguments[2] = Value::Text(source.case.source().into());
                replaced.extend(source.replaced);
                names.insert(call.id, source.names);
            }
            "clCreateKernel" => call.arguments[1] = Value::Text(renamed(call.text(1)).unwrap_or(call.text(1).into())),
            _ if call.builds() && call.arguments[3] != Value::Null => {
                let hide = |option: BuildOptions| {
                    hide_option(&option, &renamed, &mut |part| {
                        let is_hidden = !kept.contains(&part);
                        replaced.extend(is_hidden.then_some(part));
                        is_hidden
                    })
                };
                let options: Vec<String> = BuildOptions::parse(call.text(3)).each().filter_map(hide).collect();
                call.arguments[3] = Value::Text(options.join(" "));
            }
            _ if call.has_binary() => {}
            _ => replaced.extend(hide_data(call, kept)),
        }
    }
    (hidden, replaced)
}

/// `None` if it goes. `hides` says whether a part is to be replaced.
fn hide_option(
    option: &BuildOptions,
    renamed: &dyn Fn(&str) -> Option<String>,
    hides: &mut dyn FnMut(Private) -> bool,
) -> Option<String> {
    let text = option.to_string();
    let definition = regex::regex!(r"^-D\s*(\w+)(?:=(.*))?$").captures(&text);
    let Some((name, value)) = definition.and_then(|found| Some((renamed(&found[1])?, found.get(2)))) else {
        return (option.is_standard() || !hides(Private::Option(text.clone()))).then_some(text);
    };
    let value = value
        .map(|value| value.as_str())
        .filter(|value| matches!(*value, "" | "0" | "1") || !hides(Private::Text((*value).into())));
    Some(format!("-D{name}={}", value.unwrap_or("1")))
}

fn hide_data(call: &mut TraceCall, kept: &BTreeSet<Private>) -> Option<Private> {
    /// A kernel's single number is no text, and the report says that it stays.
    const LONGEST_NUMBER: usize = 8;
    let part = Private::Data(call.id as usize);
    let shortest = if call.name() == "clSetKernelArg" { LONGEST_NUMBER + 1 } else { 0 };
    let is_private = |bytes: &[u8]| bytes.len() >= shortest && plainness(bytes) > 2 && !kept.contains(&part);
    let bytes = call.arguments.iter_mut().find_map(|value| match value {
        Value::Input { bytes, .. } if is_private(bytes) => Some(bytes),
        _ => None,
    })?;
    *bytes = data(vec![0; bytes.len()]);
    Some(part)
}

#[test]
fn names_go_alike_from_the_source_the_options_and_the_calls() {
    let mut trace = super::passes::testing::with_program(
        "kernel void secret(global int *p) { *p = SECRET; }",
        "-DSECRET=4 -DUNUSED=secret -w",
    );
    trace.calls[5].arguments[1] = Value::Text("secret".into());
    let (hidden, replaced) = anonymous(&trace, &BTreeSet::new());
    assert_eq!(
        [source_of(&hidden.calls[3]).formatted().source(), hidden.calls[4].text(3), hidden.calls[5].text(1)],
        ["kernel void f1(global int *v1) {\n  *v1 = u1;\n}\n", "-Du1=1 -w", "f1"]
    );
    assert_eq!(hidden.calls[2].input(3), [0; 64]);
    assert_eq!(anonymous(&trace, &[Private::Text("4".into())].into()).0.calls[4].text(3), "-Du1=4 -w");
    assert!(replaced.contains(&Private::Foreign("SECRET".into())));
}
