//! Source in, source out: what the passes' tests share.

use super::{Pass, Subject};
use crate::case::{Case, Edit, Observations, Patch};
use crate::launch::tests::launch;
use crate::syntax::{Language, token};

type Propose = fn(&Subject) -> Vec<Edit>;

pub(super) fn case(source: &str, launch_file: &str) -> Case {
    let case = Case::new(source.into(), Language::OpenCl, launch(launch_file));
    assert_eq!(case.program().errors(), 0, "the test's source does not parse");
    case
}

/// The result of each edit, applied alone.
pub(super) fn results(propose: Propose, case: &Case, seen: &Observations) -> Vec<Case> {
    let edits = Pass { propose, ..super::ALL[0] }.edits(case, seen);
    edits.iter().map(|edit| Patch::of([edit]).apply(case)).collect()
}

pub(super) fn spaced(source: &str) -> String {
    token::tokens(source).map(|token| token.text).collect::<Vec<_>>().join(" ")
}

/// The result that has the source `after`.
#[track_caller]
pub(super) fn find(results: Vec<Case>, after: &str) -> Case {
    let sources: Vec<String> = results.iter().map(|case| spaced(case.source())).collect();
    let found = sources.iter().position(|source| *source == spaced(after));
    results[found.unwrap_or_else(|| panic!("wanted\n{}\nbut got\n{}", spaced(after), sources.join("\n")))].clone()
}

#[track_caller]
pub(super) fn offers(propose: Propose, before: &str, after: &str) {
    find(results(propose, &case(before, ""), &Observations::default()), after);
}

/// The results for a source whose kernel is `k`.
pub(super) fn launched_results(propose: Propose, source: &str) -> Vec<Case> {
    results(propose, &case(source, "kernel = 'k'\nglobal = [1]"), &Observations::default())
}

/// As [`offers`], for the body of a kernel with the parameters `o` and `n`.
#[track_caller]
pub(super) fn offers_in_kernel(propose: Propose, before: &str, after: &str) {
    offers(propose, &in_kernel(before), &in_kernel(after));
}

#[track_caller]
pub(super) fn offers_nothing(propose: Propose, source: &str) {
    let results = results(propose, &case(source, ""), &Observations::default());
    assert_eq!(results.iter().map(|case| spaced(case.source())).collect::<Vec<_>>(), [""; 0]);
}

pub(super) fn in_kernel(body: &str) -> String {
    format!("kernel void k(global int *o, int n) {{ {body} }}")
}

/// A launch for [`in_kernel`].
pub(super) const LAUNCH: &str = "kernel = 'k'\nglobal = [8]\nlocal = [4]\n\
    [[arg]]\nbuffer = 'int'\nvalues = [7, 8, 9, 5]\n[[arg]]\nscalar = 'int'\nvalue = 5";
