//! Keeps a loop a loop.
//!
//! `for (…)` → `#pragma unroll 1` `for (…)`

use super::Site;
use crate::syntax::{Node, Program};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let loops = program.nodes().filter(|node| node.is_loop() && !node.has_loop_hint());
    loops.map(|repeated: Node| Site::about([repeated]).before(repeated, "\n#pragma unroll 1\n")).collect()
}

#[test]
fn leaves_a_loop_that_has_a_hint() {
    use super::testing::*;
    rewrites_body(sites, "while (n) n--;", "\n#pragma unroll 1\n while (n) n--;");
    leaves_body(sites, "\n#pragma unroll\n while (n) n--;");
    leaves_body(sites, "__attribute__((opencl_unroll_hint(2))) while (n) n--;");
}
