//! Keeps Intel's compiler from running several work-items as one.
//!
//! `kernel void k() {…}` → `__attribute__((intel_vec_len_hint(1))) kernel void k() {…}`

use super::Site;
use super::noinline::with_attribute;
use crate::syntax::{Node, Program};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let has_width = |kernel: &Node| {
        ["intel_vec_len_hint", "intel_reqd_sub_group_size", "vec_type_hint"]
            .iter()
            .any(|name| kernel.has_attribute(name))
    };
    // The width is also the size of a sub-group.
    let uses_sub_groups = program.source().contains("sub_group");
    let kernels = program.kernels().filter(|kernel| !uses_sub_groups && !has_width(kernel));
    kernels.map(|kernel| with_attribute(kernel, "intel_vec_len_hint(1)")).collect()
}

#[test]
fn leaves_a_kernel_that_can_see_the_width() {
    use super::testing::*;
    rewrites(sites, "kernel void k() {}", "__attribute__((intel_vec_len_hint(1))) kernel void k() {}");
    assert!(
        sites(&Program::parse("kernel void k() { get_sub_group_id(); }", crate::syntax::Language::OpenCl)).is_empty()
    );
}
