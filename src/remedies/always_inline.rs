//! Leaves no call for a compiler to get wrong.
//!
//! `int f() {…}` → `__attribute__((always_inline)) int f() {…}`

use super::Site;
use super::noinline::with_attribute;
use crate::syntax::{Kind, Node, Program};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let is_settled = |function: &Node| ["always_inline", "optnone"].iter().any(|name| function.has_attribute(name));
    let helpers = program.all(Kind::Function).filter(|function| !function.has_qualifier("kernel"));
    helpers.filter(|function| !is_settled(function)).filter_map(site).collect()
}

fn site(function: Node) -> Option<Site> {
    if !function.has_attribute("noinline") {
        return Some(with_attribute(function, "always_inline"));
    }
    let attributes = function.children().filter(|part| part.kind() == Kind::Attribute);
    let word = attributes.flat_map(Node::children).find(|word| word.text().trim_matches('_') == "noinline")?;
    Some(Site::about(function.declared().map(|declared| declared.name)).instead(word.token_range(), "always_inline"))
}

#[test]
fn takes_the_place_of_noinline() {
    use super::testing::*;
    let after = "__attribute__((always_inline)) void f() {} kernel void k() {}";
    rewrites(sites, "void f() {} kernel void k() {}", after);
    rewrites(sites, "__attribute__((noinline)) void f() {} kernel void k() {}", after);
}
