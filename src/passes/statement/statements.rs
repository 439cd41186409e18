//! Removes statements, the outer ones first and the later before the earlier, so that uses go before what they use.
//!
//! `a = 1; if (n) { b = 2; }` → `a = 1;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::remove_statement;
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut depths = vec![0; subject.program.nodes().count()];
    for node in subject.program.nodes().skip(1) {
        depths[node.id()] = depths[node.parent().id()] + 1;
    }
    let mut statements: Vec<Node> = subject.program.nodes().rev().filter(|node| is_removable(*node)).collect();
    statements.sort_by_key(|statement| depths[statement.id()]);
    statements.into_iter().map(remove_statement).collect()
}

fn is_removable(node: Node) -> bool {
    let is_in_list = node.parent().kind() == Kind::Block;
    node.is_statement()
        && match node.kind() {
            // These go with their uses, in other passes.
            Kind::Declaration | Kind::Typedef => false,
            Kind::Labelled => node.mentions().next().is_some_and(|label| label.uses().all(|name| node.contains(name))),
            Kind::Return if node.token_count() > 2 => !(is_in_list && node.parent().parent().kind() == Kind::Function),
            // Emptying a loop or a lone branch is no better than removing the whole, which came first.
            _ => {
                is_in_list
                    || (node.token_count() > 1 && !node.parent().children().all(|part| part == node || part.is_pure()))
            }
        }
}

#[test]
fn removes_whole_statements() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = 1;\n#pragma unroll\nfor (;;) n++;", "*o = 1;");
    offers_in_kernel(propose, "switch (n) { case 1: *o = 1; }", "switch (n) { case 1: ; }");
    offers_in_kernel(propose, "if (n) *o = 1; else *o = 2;", "if (n); else *o = 2;");
    offers_nothing(propose, "int f() { int x = 1; return x; }");
}
