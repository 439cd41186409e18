//! Replaces an expression by a part of it that can stand in its place.
//!
//! `min(a, b + 1)` → `a`, `b + 1` or `b`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::keep_only;
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut nodes: Vec<Node> =
        subject.program.nodes().filter(|node| node.is_expression() && node.kind() != Kind::Parentheses).collect();
    nodes.sort_by_key(|node| std::cmp::Reverse(node.token_count()));
    nodes.into_iter().flat_map(|node| parts(node).into_iter().map(move |part| keep_only(node, part))).collect()
}

/// The nearest parts below `node` that fit.
fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    let is_condition = node.with_parentheses().role() == Role::Condition;
    let is_converted = is_condition || node.with_parentheses().expected_type().is_some_and(|ty| ty.scalar().is_some());
    let fits = |part: Node| {
        if node.is_discarded() {
            !part.is_pure()
        } else if !node.is_read_expression() {
            part.ty().is_like(node.ty()) && part.base().is_some() && part.kind() != Kind::Cast
        } else {
            node.ty().admits(part.ty()) || (is_converted && part.ty().scalar().is_some())
        }
    };
    let mut found: Vec<Node> = Vec::new();
    for part in node.subtree().skip(1).filter(|part| part.is_expression() && part.kind() != Kind::Parentheses) {
        if found.last().is_none_or(|last| !last.contains(part)) && part.parent().callee() != Some(part) && fits(part) {
            found.push(part);
        }
    }
    // Often a condition need only differ between work-items.
    let is_id = |part: &Node| part.builtin().is_some_and(|name| name.ends_with("_id")) && !found.contains(part);
    let id = node.subtree().skip(1).find(is_id).filter(|_| is_condition);
    found.extend(id);
    // An operand that is a constant tells no more than the `constants` pass does.
    found.retain(|part| !matches!(part.value(), Some(0 | 1)));
    found
}

#[test]
fn keeps_types_and_precedence() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = 2 * min(n, n + 3);", "*o = 2 * (n + 3);");
    offers_in_kernel(propose, "*o = ((int2)(n, 2)).x;", "*o = n;");
    offers_in_kernel(propose, "n = atomic_inc(o);", "atomic_inc(o);");
    offers_in_kernel(propose, "if (o[get_global_id(0)] == 1) n++;", "if (get_global_id(0)) n++;");
    offers_nothing(propose, &in_kernel("*o = *o;"));
}
