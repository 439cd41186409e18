//! Removes a variable or parameter with the stores to it, and gives its reads a constant value.
//!
//! `int a = n; a += 2; *o = a * n;` → `*o = 0 * n;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{erase_uses, largest_first, remove_variable};
use crate::syntax::Symbol;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let removal = |variable: Symbol| Some(remove_variable(subject, variable)?.and(erase_uses(variable, 0)?));
    largest_first(subject.program.symbols().filter(|symbol| symbol.is_variable()).filter_map(removal))
}

#[test]
fn takes_uses_and_arguments_along() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a[2] = {n}, b; a[1] += 2; *o = a[n] * n;", "int b; *o = 0 * n;");
    offers(
        propose,
        "int f(int a, int b) { return a + b; } int g() { return f(1, 2); }",
        "int f(int b) { return 0 + b; } int g() { return f(2); }",
    );
    let results = results(propose, &case(&in_kernel("*o = n;"), LAUNCH), &Default::default());
    assert_eq!(find(results, "kernel void k(global int *o) { *o = 0; }").launch.args().len(), 1);
}
