//! Writes a scalar argument's value into the kernel.
//!
//! `kernel void k(int n) { … n … }`, launched with 5 → `kernel void k() { … 5 … }`

use crate::case::Edit;
use crate::launch::Arg;
use crate::passes::Subject;
use crate::passes::rewrite::{argument_index, remove_variable, replace_by_literal};
use crate::syntax::{Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let inlined = |parameter: Symbol| {
        let Arg::Value(data) = &subject.launch.args()[argument_index(subject, parameter)?] else { return None };
        let literal = data.values().next()?.literal(parameter.ty().number().filter(|_| parameter.is_unchanging())?)?;
        Some(
            remove_variable(subject, parameter)?
                .and(parameter.uses().map(|name| replace_by_literal(name, &literal)).collect()),
        )
    };
    subject.program.symbols_of(SymbolKind::Parameter).filter_map(inlined).collect()
}

#[test]
fn needs_an_unchanging_scalar() {
    use crate::passes::testing::*;
    let inlined = |body: &str| results(propose, &case(&in_kernel(body), LAUNCH), &Default::default());
    assert_eq!(find(inlined("*o = n;"), "kernel void k(global int *o) { *o = 5; }").launch.args().len(), 1);
    assert!(inlined("*o = n++;").is_empty());
}
