//! Replaces an expression by a variable in scope, which unlike a constant the compiler cannot fold.
//!
//! `in[i + 1] * x` → `i * x`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::replaceable;
use crate::syntax::{Kind, Node, Symbol};

/// Most of these fail, so each expression tries only the latest few variables.
const CANDIDATES: usize = 3;
/// A larger expression is better taken apart first.
const MAX_TOKENS: usize = 12;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let variables: Vec<Symbol> = subject.program.symbols().filter(|symbol| symbol.is_variable()).collect();
    let mut edits = Vec::new();
    for node in replaceable(subject)
        .into_iter()
        .filter(|node| (2..=MAX_TOKENS).contains(&node.token_count()) && node.is_evaluated() && node.value().is_none())
    {
        let is_operand = |variable: Symbol| node.mentions().any(|mentioned| mentioned == variable);
        let is_overwritten = |variable: Symbol| {
            node.parent().kind() == Kind::Assign && node.parent().target().and_then(Node::symbol) == Some(variable)
        };
        let fits = |variable: &&Symbol| {
            node.ty().admits(variable.ty())
                && variable.is_visible_at(node)
                && !is_operand(**variable)
                && !is_overwritten(**variable)
        };
        edits.extend(
            variables
                .iter()
                .rev()
                .filter(fits)
                .take(CANDIDATES)
                .map(|variable| Edit::new().replace(node.span(), variable.name())),
        );
    }
    edits
}

#[test]
fn uses_only_what_is_in_scope() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = o[1];", "*o = n;");
    offers_nothing(propose, "void f(global int *o) { *o = o[1]; int late; }");
}
