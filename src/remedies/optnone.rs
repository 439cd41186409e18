//! Turns the optimiser off for one function.
//!
//! `int f() {…}` → `__attribute__((optnone)) int f() {…}`

use super::Site;
use super::noinline::{may_stay_out_of_line, with_attribute};
use crate::syntax::{Kind, Node, Program};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let is_free = |function: &Node| may_stay_out_of_line(*function) && !function.has_attribute("optnone");
    program.all(Kind::Function).filter(is_free).map(|function| with_attribute(function, "optnone")).collect()
}

#[test]
fn takes_kernels_too() {
    super::testing::rewrites(sites, "kernel void k() {}", "__attribute__((optnone)) kernel void k() {}");
}
