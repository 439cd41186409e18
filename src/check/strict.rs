//! A case with its unbounded freedoms taken away.
//!
//! The specification sets no bound on `native_` functions or fast math, and contraction can grow without one. A
//! difference in such values counts only if it is still there without them, and then that case is the one to reduce.

use crate::case::{Case, Edit, Patch};
use crate::launch::is_fast_math;
use crate::oracle::Which;
use crate::sides::Sides;
use crate::syntax::{Kind, Node};

const NO_CONTRACTION: &str = "#pragma OPENCL FP_CONTRACT OFF\n";

/// `None` if the case and the sides are strict already.
pub(super) fn strict(sides: &Sides, case: &Case) -> Option<(Sides, Case)> {
    let program = case.program();
    let pragmas = program.directives().iter().filter(|span| case.source()[(*span).clone()].contains("FP_CONTRACT"));
    let edit: Edit = pragmas
        .map(|span| Edit::new().delete(span.clone()))
        .chain(program.all(Kind::Call).filter_map(precise))
        .collect();
    let mut strict = case.with_source(format!("{NO_CONTRACTION}{}", Patch::of([&edit]).apply(case).source()));
    strict.launch.options = case.launch.options.without(is_fast_math);
    let has_fast_side = Which::BOTH.into_iter().any(|which| sides.side(which).spec().options.words().any(is_fast_math));
    (has_fast_side || strict.digest() != case.digest())
        .then(|| (sides.with_options(|options| options.without(is_fast_math)), strict))
}

/// The precise form of a `native_` call. The `half_` forms of the two that are operators have a bound.
fn precise(call: Node) -> Option<Edit> {
    let name = call.builtin()?.strip_prefix("native_")?;
    let prefix = if matches!(name, "divide" | "recip") { "half_" } else { "" };
    Some(Edit::new().replace(call.callee()?.span(), format!("{prefix}{name}")))
}
