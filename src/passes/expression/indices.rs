//! Takes the first element in the place of any other, or spells an element the short way.
//!
//! `p[i]` → `*p`, `p[i].a` → `p->a`, `&p[i]` → `p`, and `*(p + i)` → `p[i]`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{UNARY, keep_only, wrap};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let spelled = subject.program.all(Kind::Unary).filter_map(as_index);
    spelled.chain(subject.program.all(Kind::Index).filter_map(first_element)).collect()
}

fn as_index(element: Node) -> Option<Edit> {
    let sum = element.child(Role::Operand).filter(|_| element.operator() == "*")?.without_parentheses();
    let (left, right) = sum.operands().filter(|_| sum.is(Kind::Binary, "+"))?;
    let (pointer, index) = if left.ty().element().is_some() { (left, right) } else { (right, left) };
    let text = if pointer.precedence() > UNARY { pointer.text().into() } else { format!("({})", pointer.text()) };
    Some(Edit::new().replace(element.span(), format!("{text}[{}]", index.text())).moved())
}

fn first_element(index: Node) -> Option<Edit> {
    let pointer = index.child(Role::Operand).filter(|pointer| pointer.ty().element().is_some())?;
    let outer = index.parent();
    let is_postfix_operand = index.required_precedence() > UNARY;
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
    offers_in_kernel(propose, "*(o + n) = *(n * 2 + ++o);", "o[n] = *(n * 2 + ++o);");
    offers_in_kernel(propose, "n = *(n * 2 + ++o);", "n = (++o)[n * 2];");
    offers_nothing(propose, &in_kernel("o[n]++;"));
}
