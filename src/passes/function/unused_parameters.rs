//! Removes a parameter that is not used, from its function, the calls and the launch.
//!
//! `int f(int a, int b) { return b; }` … `f(1, 2)` → `int f(int b) { return b; }` … `f(2)`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::remove_parameter;
use crate::syntax::{Kind, Node};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in subject.program.all(Kind::Function) {
        // Without a launch, something outside may be passing the arguments.
        let is_ours = Some(function) == subject.kernel || !function.has_qualifier("kernel");
        let Some(symbol) =
            function.declared_symbol().filter(|symbol| is_ours && symbol.calls().count() == symbol.uses().len())
        else {
            continue;
        };
        for (index, parameter) in function.parameters().into_iter().enumerate() {
            let is_unused = parameter.kind() == Kind::Parameter
                && parameter.declared_symbol().is_none_or(|symbol| symbol.uses().len() == 0);
            if is_unused && symbol.calls().all(|call| call.arguments().nth(index).is_some_and(Node::is_pure)) {
                edits.extend(remove_parameter(subject, parameter));
            }
        }
    }
    edits
}

#[test]
fn keeps_arguments_with_effects() {
    use crate::passes::testing::*;
    offers(
        propose,
        "int f(int, int); int f(int a, int b) { return b; } int g() { return f(1, 2); }",
        "int f(int); int f(int b) { return b; } int g() { return f(2); }",
    );
    offers_nothing(propose, "void f(int a) {} void g(int n) { f(n++); }");
}
