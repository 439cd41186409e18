//! Keeps the largest loop from being unrolled, and takes half of its statements.
//!
//! A failure in a loop that stays a loop holds on to as much of the body as keeps it over the unroller's threshold.
//!
//! `for (…) { a; b; c; d; }` → `#pragma unroll 1` `for (…) { c; d; }`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::halves_removed;
use crate::syntax::Role;

/// A smaller body is mostly gone by the time that it would matter.
const FEWEST_TOKENS: usize = 100;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let loops = subject.program.nodes().filter(|node| node.is_loop() && node.token_count() >= FEWEST_TOKENS);
    let Some(largest) = loops.filter(|repeated| !repeated.has_loop_hint()).max_by_key(|node| node.token_count()) else {
        return Vec::new();
    };
    let pin = Edit::new().insert(largest.span().start, "\n#pragma unroll 1\n");
    halves_removed(largest.child(Role::Body), &pin)
}

#[test]
fn pins_only_a_loop_that_is_large() {
    use crate::passes::testing::*;
    let source =
        |pin: &str, count| format!("kernel void k(int a) {{ {pin} while (a) {{ {} }} }}", "a += 1; ".repeat(count));
    find(launched_results(propose, &source("", 60)), &source("\n#pragma unroll 1\n", 30));
    assert!(launched_results(propose, &source("", 6)).is_empty());
    assert!(launched_results(propose, &source("\n#pragma unroll 1\n", 60)).is_empty());
}
