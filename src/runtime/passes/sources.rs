//! Takes each program through those passes for kernels that need no launch.

use crate::case::{Edit, Observations};
use crate::passes::{self, Pass};
use crate::runtime::edit::{TraceChange, TraceEdit, source_of};
use crate::trace::{Trace, TraceCall};

/// Those that remove much for a build. A kernel is seldom what such a failure is about, so it is not polished.
const CHOSEN: [&str; 10] = [
    "comments",
    "unreachable",
    "functions",
    "statements",
    "macros",
    "dead_variables",
    "hoist",
    "conditions",
    "braces",
    "lines",
];

pub(super) fn passes() -> impl Iterator<Item = Pass> {
    CHOSEN.into_iter().map(|name| *passes::ALL.iter().find(|pass| pass.name == name).expect("there is such a pass"))
}

fn programs(trace: &Trace) -> impl Iterator<Item = &TraceCall> {
    trace.calls.iter().filter(|call| call.name() == "clCreateProgramWithSource")
}

pub(super) fn propose(trace: &Trace, pass: &Pass) -> Vec<TraceEdit> {
    let edits_of = |program: &TraceCall| {
        let edits = pass.edits(&source_of(program), &Observations::default());
        edits.into_iter().map(|edit| vec![TraceChange::Rewrite(program.id, edit)]).collect::<Vec<_>>()
    };
    programs(trace).flat_map(edits_of).collect()
}

pub(super) fn unused_kernels(trace: &Trace) -> Vec<TraceEdit> {
    let used: Vec<&str> =
        trace.calls.iter().filter(|call| call.name() == "clCreateKernel").map(|call| call.text(1)).collect();
    let mut edits = Vec::new();
    for program in programs(trace) {
        let source = source_of(program);
        let unused = source
            .program()
            .kernels()
            .filter(|kernel| kernel.declared_symbol().is_some_and(|symbol| !used.contains(&symbol.name())));
        edits.extend(unused.map(|kernel| vec![TraceChange::Rewrite(program.id, Edit::new().delete(kernel.span()))]));
    }
    edits
}

#[test]
fn a_program_loses_kernels_and_statements() {
    use super::testing::*;
    let trace = with_program("kernel void k(global int *p) { *p = 1; } kernel void other() {}", "");
    let source = |variant: &Trace| variant.calls[3].text(2).split_whitespace().collect::<String>();
    assert_eq!(
        variants(unused_kernels, &trace).iter().map(source).collect::<Vec<_>>(),
        ["kernelvoidk(globalint*p){*p=1;}"]
    );
    let emptied = passes().flat_map(|pass| variants(|trace| propose(trace, &pass), &trace));
    assert!(emptied.into_iter().any(|variant| source(&variant).contains("*p){}")));
}
