//! Marks the called functions `noinline`, so that those that are never called can go.
//!
//! An inliner decides by sizes and by counts of calls. So a failure in a call that stays may need code that never runs.
//!
//! `void f() {…} void unused() { f(); }` → `__attribute__((noinline)) void f() {…}`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let Some(kernel) = subject.kernel else { return Vec::new() };
    let reachable = kernel.reachable_functions();
    let unused = subject.program.all(Kind::Function).filter(|function| !reachable.contains(function));
    let shared: Vec<Node> = unused.flat_map(Node::reachable_functions).collect();
    let pins: Vec<Edit> =
        reachable.iter().filter(|function| shared.contains(function)).filter_map(|one| pin(*one)).collect();
    let all = (pins.len() > 1).then(|| pins.iter().cloned().collect());
    all.into_iter().chain(pins).collect()
}

/// `None` for a kernel, and for a function that has its say on inlining already.
pub(super) fn pin(function: Node) -> Option<Edit> {
    let is_decided = ["noinline", "always_inline"].iter().any(|name| function.attribute_values(name).is_some());
    (!is_decided && !function.has_qualifier("kernel"))
        .then(|| Edit::new().insert(function.span().start, "__attribute__((noinline)) "))
}

#[test]
fn pins_only_what_unused_code_calls() {
    use crate::passes::testing::*;
    let rest = "void g() {} void unused() { f(); } kernel void k() { f(); g(); }";
    find(
        launched_results(propose, &format!("void f() {{}} {rest}")),
        &format!("__attribute__((noinline)) void f() {{}} {rest}"),
    );
    assert!(launched_results(propose, "void f() {} kernel void k() { f(); }").is_empty());
}
