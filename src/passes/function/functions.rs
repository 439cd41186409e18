//! Removes a function, and gives its calls a constant value.
//!
//! `int f(int a) {…}` … `x = f(n) + 1; f(2);` → `x = 0 + 1;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{erase_uses, largest_first, remove_statement};
use crate::syntax::{Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let is_entry = |function: &Symbol| {
        function.name() == "main" || (subject.kernel.is_some() && function.definition() == subject.kernel)
    };
    let removal = |function: Symbol| {
        let declarations: Edit =
            function.declarations().map(|declared| remove_statement(declared.declaration)).collect();
        Some(declarations.and(erase_uses(function, 0)?))
    };
    largest_first(
        subject.program.symbols_of(SymbolKind::Function).filter(|function| !is_entry(function)).filter_map(removal),
    )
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
