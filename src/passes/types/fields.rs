//! Removes a field with its uses and its place in every initialiser.
//!
//! `struct S { int a, b; } s = {1, 2};` … `s.a + s.b` → `struct S { int b; } s = {2};` … `0 + s.b`

use crate::case::{Change, Edit};
use crate::passes::Subject;
use crate::passes::rewrite::{erase_uses, remove_declared};
use crate::syntax::{Kind, Node, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut removals = Vec::new();
    let mut pairs = Vec::new();
    for record in subject.program.symbols_of(SymbolKind::Tag).filter(|record| record.fields().count() > 1) {
        let lists: Vec<Node> =
            subject.program.all(Kind::List).filter(|list| list.expected_type() == Some(record.ty())).collect();
        let removable = |(position, field)| Some((field, removal(field, position, &lists)?));
        let own: Vec<(Symbol, Edit)> = record.fields().enumerate().filter_map(removable).collect();
        pairs.extend(pair(subject, &own));
        removals.extend(own);
    }
    removals.sort_by_key(|(field, _)| field.uses().len());
    removals.into_iter().map(|(_, edit)| edit).chain(pairs).collect()
}

/// Without one narrow field there may be padding in its place, and without two there is none.
fn pair(subject: &Subject, removals: &[(Symbol, Edit)]) -> Option<Edit> {
    let alignment = |field: &Symbol| subject.program.align_of(field.ty());
    let widest = removals.iter().map(|(field, _)| alignment(field)).max()?;
    let mut narrow = removals.iter().filter(|(field, _)| field.uses().len() == 0 && alignment(field) < widest);
    Some(narrow.next()?.1.clone().and(narrow.next()?.1.clone()))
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
    offers(
        propose,
        "struct { int a, b, c, *p; } s = {1, 2, 3}; int n = s.b;",
        "struct { int b, *p; } s = {2}; int n = s.b;",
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
