//! Replaces an expression by 0 or 1 of its type, or removes it where it is optional.
//!
//! `a[get_global_id(0)] = b * c;` → `a[0] = b * c;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{remove_discarded, replace_by_literal, replaceable};
use crate::syntax::{Kind, Node, Role, token};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let nodes = replaceable(subject);
    let mut edits: Vec<Edit> =
        [0, 1].into_iter().flat_map(|value| nodes.iter().filter_map(move |node| constant(*node, value))).collect();
    let is_optional =
        |node: &Node| node.is_expression() && node.is_discarded() && node.parent().kind() != Kind::Evaluate;
    edits.extend(subject.program.nodes().filter(is_optional).map(remove_discarded));
    edits
}

fn constant(node: Node, value: i128) -> Option<Edit> {
    let whole = node.with_parentheses();
    // The statement passes have tried what a constant condition would do.
    if node.token_count() == 1 || (whole.role() == Role::Condition && whole.parent().kind() == Kind::If) {
        return None;
    }
    if node.ty().is_pointer() && node.parent().kind() == Kind::List {
        return (value == 0).then(|| replace_by_literal(node, "0"));
    }
    let picks_overload =
        whole.ancestors().take_while(|outer| outer.is_expression()).any(|outer| outer.builtin().is_some());
    let literal =
        if node.ty().scalar().is_some() && !picks_overload { value.to_string() } else { node.ty().literal(value)? };
    (token::count(&literal) < node.token_count()).then(|| replace_by_literal(node, &literal))
}

#[test]
fn keeps_the_type_where_it_matters() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "o[get_global_id(0)] = n;", "o[0] = n;");
    offers_in_kernel(propose, "*o = min(n + 2u, 5u);", "*o = min(1u, 5u);");
    offers_in_kernel(propose, "for (; n; n++);", "for (; n;);");
    offers_in_kernel(propose, "int *p[1] = {&n};", "int *p[1] = {0};");
    offers_nothing(propose, &in_kernel("*o = n;"));
}
