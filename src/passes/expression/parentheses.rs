//! Removes parentheses that change nothing.
//!
//! `x = ((a) * (b + c));` → `x = a * (b + c);`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let in_expressions = subject.program.all(Kind::Parentheses).filter(|pair| is_needless(*pair));
    let in_declarators = subject.program.all(Kind::Wrapped).filter(|pair| {
        let binds_loosely = pair.children().next().is_some_and(|inner| inner.kind() == Kind::PointerTo);
        pair.operator() == "("
            && !(binds_loosely && matches!(pair.parent().kind(), Kind::ArrayOf | Kind::FunctionOf | Kind::Wrapped))
    });
    let removal = |pair: Node| {
        Edit::new().delete(pair.span().start..pair.span().start + 1).delete(pair.span().end - 1..pair.span().end)
    };
    in_expressions.chain(in_declarators).map(removal).collect()
}

fn is_needless(pair: Node) -> bool {
    let inner = pair.without_parentheses();
    // Of several pairs around one expression, the outermost stays if any must.
    let is_inner_pair = pair.parent().kind() == Kind::Parentheses;
    // `(int4)(x).y` would select from the new vector.
    let follows_vector_cast = pair.parent().kind() == Kind::Cast && pair.parent().ty().vector().is_some();
    inner.is_expression() && !follows_vector_cast && (is_inner_pair || inner.precedence() >= pair.required_precedence())
}

#[test]
fn keeps_those_that_bind() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = (n * 2) + 1;", "*o = n * 2 + 1;");
    offers_in_kernel(propose, "*o = ((n + 2)) * 3;", "*o = (n + 2) * 3;");
    offers_nothing(propose, &in_kernel("int (*p)[2]; *o = n - (n - 1) + (*o)++ + (int)(n + 1);"));
}
