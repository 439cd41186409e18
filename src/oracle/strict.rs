//! A case with its unbounded freedoms taken away.
//!
//! The specification sets no bound on `native_` functions or fast math, and contraction can grow without one. A
//! difference in such values counts only if it is still there without them, and then that case is the one to reduce.

use super::{Setup, Which};
use crate::case::{Case, Edit, Patch};
use crate::syntax::{Kind, Node};

const FAST_MATH: [&str; 7] = [
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-denorms-are-zero",
    "-ffast-math",
];
const NO_CONTRACTION: &str = "#pragma OPENCL FP_CONTRACT OFF\n";

impl Setup {
    /// `None` if the case and the sides are strict already.
    pub(super) fn strict(&self, case: &Case) -> Option<(Setup, Case)> {
        let is_fast = |word: &str| FAST_MATH.contains(&word);
        let program = case.program();
        let pragmas = program.directives().iter().filter(|span| case.source()[(*span).clone()].contains("FP_CONTRACT"));
        let edit: Edit = pragmas
            .map(|span| Edit::new().delete(span.clone()))
            .chain(program.all(Kind::Call).filter_map(precise))
            .collect();
        let mut strict = case.with_source(format!("{NO_CONTRACTION}{}", Patch::of([&edit]).apply(case).source()));
        strict.launch.options = case.launch.options.without(is_fast);
        let has_fast_side = Which::BOTH.into_iter().any(|which| self.side(which).spec().options.words().any(is_fast));
        let sides =
            Which::BOTH.map(|which| self.side(which).with_options(self.side(which).spec().options.without(is_fast)));
        (has_fast_side || strict.digest() != case.digest())
            .then(|| (Setup { sides, waited_out: Default::default(), ..self.clone() }, strict))
    }
}

/// The precise form of a `native_` call. The `half_` forms of the two that are operators have a bound.
fn precise(call: Node) -> Option<Edit> {
    let name = call.builtin()?.strip_prefix("native_")?;
    let prefix = if matches!(name, "divide" | "recip") { "half_" } else { "" };
    Some(Edit::new().replace(call.callee()?.span(), format!("{prefix}{name}")))
}
