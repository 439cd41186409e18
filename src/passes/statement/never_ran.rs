//! Removes the statements that an observed run never reached.
//!
//! `if (n < 0) { *o = 1; } else { *o = 2; }` → `if (n < 0); else { *o = 2; }`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{largest_first, remove_statement};
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let never_ran = |node: Node| subject.seen.never_ran.contains(&node.id());
    let is_result = |node: Node| {
        node.kind() == Kind::Return && node.token_count() > 2 && node.parent().parent().kind() == Kind::Function
    };
    let outermost = subject.program.nodes().filter(|node| never_ran(*node) && !never_ran(node.parent()));
    largest_first(outermost.filter(|node| node.token_count() > 1 && !is_result(*node)).map(remove_statement))
}

#[test]
fn removes_only_the_unreached() {
    use crate::passes::testing::*;
    let before = case(&in_kernel("if (n < 0) { *o = 1; } else *o = 2;"), "");
    let never_ran = before.program().all(Kind::Block).next_back().unwrap().subtree().map(Node::id).collect();
    let results = results(propose, &before, &crate::case::Observations { never_ran, ..Default::default() });
    assert_eq!(results.len(), 1);
    find(results, &in_kernel("if (n < 0); else *o = 2;"));
}
