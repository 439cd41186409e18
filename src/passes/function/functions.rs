//! Removes a function, and gives its calls a constant value.
//!
//! `int f(int a) {…}` … `x = f(n) + 1; f(2);` → `x = 0 + 1;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{erase_uses, largest_first, remove_statement};
use crate::syntax::{Callee, Kind, Node, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let is_entry = |function: &Symbol| {
        function.name() == "main" || (subject.kernel.is_some() && function.definition() == subject.kernel)
    };
    let removal = |function: Symbol| {
        let declarations: Edit =
            function.declarations().map(|declared| remove_statement(declared.declaration)).collect();
        Some(declarations.and(erase_uses(function, 0)?))
    };
    let functions = || subject.program.symbols_of(SymbolKind::Function).filter(|function| !is_entry(function));
    largest_first(functions().filter_map(removal).chain(functions().flat_map(uncalled_overloads)))
}

/// They share their symbol with one that is called, so they count as reachable.
fn uncalled_overloads(function: Symbol) -> impl Iterator<Item = Edit> {
    let is_called = move |definition: Node| {
        function.calls().any(|call| matches!(call.callee_target(), Some(Callee::Function(own)) if own == definition))
    };
    let overloads =
        function.declarations().map(|declared| declared.declaration).filter(move |_| function.is_overloaded());
    overloads.filter(move |own| own.kind() == Kind::Function && !is_called(*own)).map(remove_statement)
}

#[test]
fn takes_the_calls_along() {
    use crate::passes::testing::*;
    offers(
        propose,
        &format!("float f(int a) {{ return a; }} {}", in_kernel("*o = f(n) + 1; f(2);")),
        &in_kernel("*o = 0.0f + 1;"),
    );
    offers_nothing(propose, "int main() { return 0; }");
}

#[test]
fn takes_an_overload_that_is_not_called() {
    use crate::passes::testing::*;
    let rest = format!("__attribute__((overloadable)) int f(int a) {{ return a; }} {}", in_kernel("*o = f(n);"));
    offers(propose, &format!("__attribute__((overloadable)) int f(float a) {{ return 1; }} {rest}"), &rest);
}
