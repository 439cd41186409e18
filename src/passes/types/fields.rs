//! Removes a field with its uses and its place in every initialiser.
//!
//! `struct S { int a, b; } s = {1, 2};` … `s.a + s.b` → `struct S { int b; } s = {2};` … `0 + s.b`

use crate::case::{Change, Edit};
use crate::passes::Subject;
use crate::passes::rewrite::{erase_uses, remove_declared};
use crate::syntax::{Kind, Node, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut removals = Vec::new();
    for record in subject.program.symbols_of(SymbolKind::Tag).filter(|record| record.fields().count() > 1) {
        let lists: Vec<Node> =
            subject.program.all(Kind::List).filter(|list| list.expected_type() == Some(record.ty())).collect();
        for (position, field) in record.fields().enumerate() {
            removals.extend(removal(field, position, &lists).map(|edit| (field.uses().len(), edit)));
        }
    }
    removals.sort_by_key(|(uses, _)| *uses);
    removals.into_iter().map(|(_, edit)| edit).collect()
}

fn removal(field: Symbol, position: usize, lists: &[Node]) -> Option<Edit> {
    if field.kind() != SymbolKind::Field {
        return None;
    }
    let items =
        lists.iter().filter_map(|list| list.children().nth(position)).filter(|item| item.kind() != Kind::Designated);
    let initialisers: Edit = items.map(|item| Edit::new().delete(item.span())).collect();
    Some(remove_declared(field.declared()).and(initialisers).and(erase_uses(field, 0)?).change(Change::Refit))
}

#[test]
fn takes_initialisers_and_data_along() {
    use crate::passes::testing::*;
    offers(
        propose,
        "struct S { int a, b; }; int f() { struct S s[1] = {{1, 2}}; return s[0].a + s->b; }",
        "struct S { int b; }; int f() { struct S s[1] = {{2}}; return 0 + s->b; }",
    );
    let launch = "kernel = 'k'\nglobal = [1]\n[[arg]]\nscalar = 'struct'\nfields = ['char', 'int']\nvalue = [3, 4]";
    let results = results(
        propose,
        &case("struct S { char a; int b; }; kernel void k(struct S s) {}", launch),
        &Default::default(),
    );
    let after = find(results, "struct S { int b; }; kernel void k(struct S s) {}");
    assert_eq!(*after.launch.args()[0].data().unwrap().bytes, 4i32.to_le_bytes());
    offers_nothing(propose, "struct S { int a; };");
}
