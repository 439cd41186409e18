//! Takes the first element in the place of any other.
//!
//! `p[i]` → `*p`, `p[i].a` → `p->a`, and `&p[i]` → `p`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{UNARY, keep_only, wrap};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.all(Kind::Index).filter_map(first_element).collect()
}

fn first_element(index: Node) -> Option<Edit> {
    let pointer = index.child(Role::Operand).filter(|pointer| pointer.ty().element().is_some())?;
    let (outer, is_postfix_operand) = (index.parent(), index.required_precedence() > UNARY);
    match outer.kind() {
        Kind::Member if outer.operator() == "." && index.ty().number().is_none() => {
            Some(keep_only(index, pointer).replace(outer.operator_span(), "->"))
        }
        Kind::Unary if outer.operator() == "&" => Some(keep_only(index, pointer).delete(outer.operator_span())),
        Kind::Index if is_postfix_operand => Some(wrap(outer, index, "", "").and(wrap(index, pointer, "**", ""))),
        _ => (!is_postfix_operand).then(|| wrap(index, pointer, "*", "")),
    }
}

#[test]
fn fits_the_operator_around_it() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "n = o[n];", "n = *o;");
    offers_in_kernel(propose, "o = &o[n];", "o = o;");
    offers_in_kernel(propose, "int t[2][2]; t[n][1] = 1;", "int t[2][2]; **t = 1;");
    offers_in_kernel(propose, "struct { int a; } s[2]; s[n].a = 1;", "struct { int a; } s[2]; s->a = 1;");
    offers_nothing(propose, &in_kernel("o[n]++;"));
}
