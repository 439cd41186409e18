//! Reaches a member through a variable, and not through a pointer.
//!
//! `(&s)->a` → `s.a`; and the same for any pointer, with an `s` that is in scope

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::keep_only;
use crate::syntax::{Kind, Node, Role, Symbol, Type};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let is_record = |symbol: &Symbol| symbol.is_variable() && matches!(symbol.ty(), Type::Record(_));
    let records: Vec<Symbol> = subject.program.symbols().filter(is_record).collect();
    let arrows = subject.program.nodes().filter(|node| node.is(Kind::Member, "->"));
    arrows.filter_map(|member| direct(member, &records)).collect()
}

fn direct(member: Node, records: &[Symbol]) -> Option<Edit> {
    let pointer = member.child(Role::Operand)?;
    let address = Some(pointer.without_parentheses()).filter(|address| address.is(Kind::Unary, "&"));
    let fits = |record: &&Symbol| Some(record.ty()) == pointer.ty().element() && record.is_visible_at(member);
    let edit = match address {
        Some(address) => keep_only(pointer, address.child(Role::Operand)?),
        None => Edit::new().replace(pointer.span(), records.iter().find(fits)?.name()),
    };
    Some(edit.replace(member.operator_span(), "."))
}

#[test]
fn needs_a_variable_of_the_type() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "struct { int a; } s; (&s)->a = 1;", "struct { int a; } s; s.a = 1;");
    offers_in_kernel(propose, "struct { int a; } s, *p = 0; p->a = 1;", "struct { int a; } s, *p = 0; s.a = 1;");
    offers_nothing(propose, &in_kernel("struct { int a; } s; struct { int a; } *p = 0; p->a = 1;"));
}
