//! Keeps a call a call.
//!
//! `int f() {…}` → `__attribute__((noinline)) int f() {…}`

use super::Site;
use crate::syntax::{Kind, Node, Program};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let is_free = |function: &Node| may_stay_out_of_line(*function) && !function.has_attribute("noinline");
    let helpers = program.all(Kind::Function).filter(|function| !function.has_qualifier("kernel"));
    helpers.filter(is_free).map(|function| with_attribute(function, "noinline")).collect()
}

/// In C99, a function that is only `inline` has no code to call.
pub(super) fn may_stay_out_of_line(function: Node) -> bool {
    !function.has_attribute("always_inline") && (!function.has_qualifier("inline") || function.has_qualifier("static"))
}

pub(super) fn with_attribute(function: Node, attribute: &str) -> Site {
    Site::about(function.declared().map(|declared| declared.name))
        .before(function, format!("__attribute__(({attribute})) "))
}

#[test]
fn leaves_what_must_be_inlined() {
    use super::testing::*;
    let rest = "inline void g() {} __attribute__((always_inline)) void h() {} kernel void k() {}";
    rewrites(sites, &format!("void f() {{}} {rest}"), &format!("__attribute__((noinline)) void f() {{}} {rest}"));
}
