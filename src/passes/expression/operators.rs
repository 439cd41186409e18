//! Uses a shorter or plainer operator.
//!
//! `x = x + n` → `x += n`, `x += n` → `x++` or `x = n`, `a == 0` → `!a`, and `min(-a, -b)` → `min(a, b)`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, wrap};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let forms = |node: Node| [compound(node), step(node), negation(node), plain_assignment(node), mirror(node)];
    subject.program.nodes().flat_map(forms).flatten().collect()
}

fn compound(store: Node) -> Option<Edit> {
    let (target, value) = store.operands().filter(|_| store.is(Kind::Assign, "="))?;
    let (left, right) = value.operands().filter(|_| {
        value.kind() == Kind::Binary
            && (6..=13).contains(&value.precedence())
            && !(9..=10).contains(&value.precedence())
    })?;
    let other = [(left, right), (right, left)].into_iter().find(|(same, _)| same.tokens().eq(target.tokens()))?.1;
    Some(
        Edit::new()
            .replace(store.operator_span().start..store.span().end, format!("{}= {}", value.operator(), other.text()))
            .moved(),
    )
}

fn step(store: Node) -> Option<Edit> {
    let (target, _) = store
        .operands()
        .filter(|_| store.kind() == Kind::Assign && store.ty().number().is_some() && store.is_discarded())?;
    let operator = if store.operator() == "-=" { "--" } else { "++" };
    Some(if target.precedence() > 14 { wrap(store, target, "", operator) } else { wrap(store, target, operator, "") })
}

fn negation(test: Node) -> Option<Edit> {
    let (left, right) = test.operands().filter(|_| test.is(Kind::Binary, "==") || test.is(Kind::Binary, "<"))?;
    (right.value().is_some() && left.precedence() >= 14).then(|| wrap(test, left, "!", ""))
}

fn plain_assignment(store: Node) -> Option<Edit> {
    (store.kind() == Kind::Assign && store.operator() != "=").then(|| Edit::new().replace(store.operator_span(), "="))
}

/// A bug at one end of a range is often at the other too, which dropping one sign at a time does not reach.
fn mirror(operation: Node) -> Option<Edit> {
    let negations = operation.children().filter(|part| part.is(Kind::Unary, "-"));
    if !matches!(operation.kind(), Kind::Call | Kind::Binary) || negations.clone().count() < 2 {
        return None;
    }
    negations.map(|negation| Some(keep_only(negation, negation.child(Role::Operand)?))).collect()
}

#[test]
fn shortens() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "n = 2 * n;", "n *= 2;");
    offers_in_kernel(propose, "*o += 2;", "++*o;");
    offers_in_kernel(propose, "if (n == 0) return;", "if (!n) return;");
    offers_in_kernel(propose, "*o = clamp(-n, 1, -9);", "*o = clamp(n, 1, 9);");
    offers_nothing(propose, &in_kernel("if (n > 1) n++;"));
}
