//! Drops qualifiers and attributes. Without `local`, a variable is private.
//!
//! `static inline const int f(…)` → `int f(…)`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let is_optional = |node: &Node| match node.text().trim_matches('_') {
        "kernel" => subject.kernel.is_some_and(|kernel| kernel != node.parent()),
        "global" | "constant" | "write_only" | "read_write" => false,
        "local" => node.parent().declared().all(|declared| !declared.name.ty().is_pointer()),
        _ => true,
    };
    let candidates = subject.program.nodes().filter(|node| matches!(node.kind(), Kind::Qualifier | Kind::Attribute));
    let mut candidates: Vec<Node> = candidates.filter(is_optional).collect();
    // The harmless ones first, so that they go in one step.
    candidates.sort_by_key(|node| {
        node.kind() == Kind::Attribute || ["local", "volatile"].contains(&node.text().trim_matches('_'))
    });
    candidates.into_iter().map(|node| Edit::new().delete(node.span())).collect()
}

#[test]
fn keeps_what_a_kernel_must_have() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "local int t[4];", "int t[4];");
    offers(propose, "__attribute__((noinline)) void f() {}", "void f() {}");
    offers_nothing(propose, "kernel void k(global int *a, local int *b, write_only image2d_t c) {}");
}
