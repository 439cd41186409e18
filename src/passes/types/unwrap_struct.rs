//! Replaces a struct that has one field by that field's type.
//!
//! `struct S { int a[4]; };` … `struct S s;` … `s.a[1]` → `typedef int S[4];` … `S s;` … `s[1]`

use crate::case::{Change, Edit};
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, wrap};
use crate::syntax::{Kind, Role, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.symbols_of(SymbolKind::Tag).filter_map(|record| unwrapped(subject, record)).collect()
}

fn unwrapped(subject: &Subject, record: Symbol) -> Option<Edit> {
    let [field] = record.fields().collect::<Vec<_>>()[..] else { return None };
    let definition = record.definition()?;
    let declared = field.declared();
    let name = subject.program.unused_name("T");
    let shape = declared.declarator.text().replacen(field.name(), &name, 1);
    let item = definition.ancestors().find(|outer| matches!(outer.parent().kind(), Kind::Unit | Kind::Block))?;

    let mut edit = Edit::new().insert(item.span().start, format!("typedef {} {shape};\n", declared.specifiers()));
    let stands_alone = definition.parent().declared().next().is_none();
    edit = if stands_alone { edit.delete(definition.parent().span()) } else { edit.replace(definition.span(), &name) };
    edit = record.uses().fold(edit.moved(), |edit, tag| edit.replace(tag.parent().span(), &name));
    for access in field.uses().map(|name| name.parent()) {
        let owner = access.child(Role::Operand)?;
        edit =
            edit.and(if access.operator() == "->" { wrap(access, owner, "(*", ")") } else { keep_only(access, owner) });
    }
    for list in subject.program.all(Kind::List).filter(|list| list.expected_type() == Some(record.ty())) {
        let first = list.children().next();
        edit = edit.and(first.map_or_else(|| Edit::new().replace(list.span(), "{0}"), |first| keep_only(list, first)));
    }
    Some(edit.change(Change::Refit))
}

#[test]
fn follows_pointers_and_initialisers() {
    use crate::passes::testing::*;
    offers(
        propose,
        "struct S { int a[2]; }; int f(struct S *p) { struct S s = {{1, 2}}; return p->a[0] + s.a[1]; }",
        "typedef int T[2]; int f(T *p) { T s = {1, 2}; return (*p)[0] + s[1]; }",
    );
    offers(propose, "union U { int a; }; void f() { union U u = {}; }", "typedef int T; void f() { T u = {0}; }");
    offers_nothing(propose, "struct S { int a, b; };");
}
