//! Folds constants, and drops operations and casts that leave a value as it is.
//!
//! `(int)n * 1 + (2 << 3)` → `n + 16`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, replace_by_literal};
use crate::syntax::{Kind, Node, Role, VariableUse, token};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let expressions = subject.program.nodes().filter(|node| node.is_expression() && node.token_count() > 1);
    expressions.filter_map(|node| constant(node).or_else(|| Some(keep_only(node, unchanged_operand(node)?)))).collect()
}

fn constant(node: Node) -> Option<Edit> {
    let is_outermost = node.parent().value().is_none() || node.parent().kind() == Kind::Parentheses;
    // A narrow type's literal would be an int, which picks another overload.
    let number =
        node.ty().number().filter(|number| number.promoted() == *number || node.parent().builtin().is_none())?;
    let literal = number.literal(node.value().or_else(|| annihilated(node))?);
    let is_shorter = token::count(&literal) < node.token_count();
    (is_outermost && is_shorter && node.kind() != Kind::Parentheses && node.is_pure())
        .then(|| replace_by_literal(node, &literal))
}

/// `x * 0` and `x & 0`.
fn annihilated(node: Node) -> Option<i128> {
    let (left, right) = node.operands().filter(|_| node.kind() == Kind::Binary && !node.ty().is_float())?;
    let has_zero = left.value() == Some(0) || right.value() == Some(0);
    (has_zero && matches!(node.operator(), "*" | "&" | "&&")).then_some(0)
}

fn unchanged_operand(node: Node<'_>) -> Option<Node<'_>> {
    let kept = match node.kind() {
        Kind::Cast if node.ty().number().is_some() => node.child(Role::Operand)?,
        Kind::Unary if node.operator() == "*" || node.operator() == "&" => {
            let inner = node.child(Role::Operand)?.without_parentheses();
            return inner
                .child(Role::Operand)
                .filter(|_| inner.is(Kind::Unary, if node.operator() == "*" { "&" } else { "*" }));
        }
        Kind::Binary if !node.ty().is_float() => {
            let (left, right) = node.operands()?;
            match (left.value(), node.operator(), right.value()) {
                (_, "+" | "-" | "|" | "^" | "<<" | ">>", Some(0)) | (_, "*" | "/", Some(1)) => left,
                (Some(0), "+" | "|" | "^", _) | (Some(1), "*", _) => right,
                _ => return None,
            }
        }
        _ => return None,
    };
    (kept.ty().is_like(node.ty()) && node.access() == VariableUse::Read && node.value().is_none()).then_some(kept)
}

#[test]
fn keeps_values_and_types() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = n + (2u << 3);", "*o = n + (16u);");
    offers_in_kernel(propose, "*o = (int)n;", "*o = n;");
    offers_in_kernel(propose, "*o = n * 1;", "*o = n;");
    offers_nothing(propose, &in_kernel("*o = (uint)n + 1 / 0 + (INT_MAX + 1) + (n + 0L) + -1;"));
}
