//! Resolves a branch or a loop whose condition is a constant.
//!
//! `if (0) a = 1; else a = 2;` → `a = 2;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, remove_statement};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.nodes().filter_map(resolved).collect()
}

fn resolved(node: Node) -> Option<Edit> {
    let holds = node.child(Role::Condition)?.value()? != 0;
    if node.all(Kind::Labelled).next().is_some() {
        return None;
    }
    let taken = node.child(if holds { Role::Then } else { Role::Else });
    match node.kind() {
        Kind::If => Some(taken.map_or_else(|| remove_statement(node), |branch| keep_only(node, branch))),
        Kind::Conditional => {
            taken.filter(|branch| branch.ty().is_like(node.ty())).map(|branch| keep_only(node, branch))
        }
        Kind::While if !holds => Some(remove_statement(node)),
        Kind::For if !holds && node.child(Role::Start).is_none_or(Node::is_pure) => Some(remove_statement(node)),
        Kind::Do if !holds && !node.subtree().any(|inner| matches!(inner.kind(), Kind::Break | Kind::Continue)) => {
            Some(keep_only(node, node.child(Role::Body)?))
        }
        _ => None,
    }
}

#[test]
fn takes_the_branch_that_runs() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "if (2 < 1) *o = 1; else *o = 2;", "*o = 2;");
    offers_in_kernel(propose, "do *o = 1 ? n : 2; while (0);", "*o = 1 ? n : 2;");
    offers_nothing(propose, &in_kernel("if (n) *o = 1; do break; while (0); while (1);"));
}
