//! Makes a function return nothing when no call uses its result.
//!
//! `int f() { …; return x; }` → `void f() { …; return; }`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind, Type};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.symbols_of(SymbolKind::Function).filter_map(without_result).collect()
}

fn without_result(function: Symbol) -> Option<Edit> {
    let returns_value = matches!(function.ty(), Type::Function(result) if **result != Type::Void);
    if !returns_value || function.name() == "main" || !function.calls().all(Node::is_discarded) {
        return None;
    }
    let retyped = function.declarations().map(|declared| {
        let start = declared.declaration.child(Role::Type)?.span().start;
        Some(Edit::new().replace(start..declared.name.span().start, "void"))
    });
    let results = function.definition()?.all(Kind::Return).filter_map(|statement| statement.child(Role::Value));
    retyped.chain(results.map(|value| Some(Edit::new().delete(value.span())))).collect()
}

#[test]
fn needs_every_result_unused() {
    use crate::passes::testing::*;
    offers(propose, "int *f(int *p) { return p; } void g() { f(0); }", "void f(int *p) { return; } void g() { f(0); }");
    offers_nothing(propose, "int f() { return 1; } void g() { int x = f(); }");
}
