//! Drops one dimension of an array, with the index that goes with it at every use.
//!
//! `int a[2][4];` … `a[i][j]` → `int a[4];` … `a[j]`

use crate::case::{Change, Edit};
use crate::passes::Subject;
use crate::passes::rewrite::keep_only;
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind, Type};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for array in
        subject.program.symbols().filter(|symbol| matches!(symbol.kind(), SymbolKind::Variable | SymbolKind::Field))
    {
        let layers =
            array.declared().name.ancestors().take_while(|layer| matches!(layer.kind(), Kind::ArrayOf | Kind::Wrapped));
        edits.extend(
            layers
                .filter(|layer| layer.kind() == Kind::ArrayOf)
                .enumerate()
                .filter_map(|(depth, layer)| without(array, depth, layer)),
        );
    }
    edits
}

fn without(array: Symbol, depth: usize, layer: Node) -> Option<Edit> {
    let mut edit = keep_only(layer, layer.child(Role::Declarator)?);
    for name in array.uses() {
        let start = if name.role() == Role::Member { name.parent() } else { name };
        let selections = start
            .ancestors()
            .take_while(|outer| start.place().contains(*outer))
            .filter(|outer| outer.kind() != Kind::Parentheses);
        edit = edit.and(match selections.take_while(|outer| outer.kind() != Kind::Member).nth(depth) {
            Some(index) => keep_only(index, index.child(Role::Operand)?),
            // The array stood for a pointer to its first element.
            None => Edit::new().insert(start.place().span().start, "(&").insert(start.place().span().end, ")"),
        });
    }
    let is_at_depth = |list: &Node| list.ancestors().take_while(|outer| outer.kind() == Kind::List).count() == depth;
    for list in array.declared().value().into_iter().flat_map(|value| value.all(Kind::List)).filter(is_at_depth) {
        edit = edit.and(keep_only(list, list.children().next()?));
    }
    matches!(array.ty(), Type::Array(..)).then(|| edit.change(Change::Refit))
}

#[test]
fn drops_either_dimension() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a[2][3] = {{1, 2}, {3}}; *o = a[n][1];", "int a[3] = {1, 2}; *o = a[1];");
    offers_in_kernel(propose, "int a[2][3] = {{1, 2}, {3}}; *o = a[n][1];", "int a[2] = {1, 3}; *o = a[n];");
    offers_in_kernel(propose, "int a[2]; int *p = a;", "int a; int *p = (&a);");
    offers_nothing(propose, &in_kernel("o[1] = n;"));
}
