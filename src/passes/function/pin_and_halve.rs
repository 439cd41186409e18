//! Marks the largest called function `noinline`, and takes half of its statements.
//!
//! A failure in a call that is not inlined holds on to as much of the callee as keeps it over the inliner's threshold.
//!
//! `void f() { a; b; c; d; }` → `__attribute__((noinline)) void f() { c; d; }`

use super::pin_calls::pin;
use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::halves_removed;
use crate::syntax::{Node, Role};

/// An inliner takes any function that is smaller than this.
const FEWEST_TOKENS: usize = 200;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let functions = subject.kernel.map(Node::reachable_functions).unwrap_or_default();
    let sized =
        functions.into_iter().filter_map(|function| Some((function.tokens().count(), function, pin(function)?)));
    let Some((FEWEST_TOKENS.., function, pin)) = sized.max_by_key(|(tokens, ..)| *tokens) else { return Vec::new() };
    halves_removed(function.child(Role::Body), &pin)
}

#[test]
fn pins_only_a_function_that_is_large() {
    use crate::passes::testing::*;
    let source = |start: &str, count| {
        format!("{start} void f(int a) {{ {} }} kernel void k() {{ f(1); }}", "a += 1; ".repeat(count))
    };
    find(launched_results(propose, &source("", 60)), &source("__attribute__((noinline))", 30));
    assert!(launched_results(propose, &source("", 6)).is_empty());
}
