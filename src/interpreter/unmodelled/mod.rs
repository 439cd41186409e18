//! What the interpreter runs past, but does not model in full.
//!
//! Each of these lets a compiler assume or compute something that a run does not check. So each is a gap: the run goes
//! on and still finds faults, but no driver is accused on its word.

mod long_long;
mod pragmas;
mod promises;

use super::{Finding, Outputs};
use crate::launch::Call;
use crate::syntax::Node;

/// At most one of each sort, in the functions that the kernel can reach.
pub(super) fn gaps(kernel: Node, call: &Call, outputs: &Outputs) -> Vec<Finding> {
    let functions = kernel.reachable_functions();
    let gaps = [
        pragmas::unknown(&functions),
        long_long::overflowing(&functions),
        promises::on_parameters(&functions),
        promises::untracked_restrict(&functions),
        promises::restrict_on_shared_buffer(kernel, call, outputs),
    ];
    gaps.into_iter().flatten().collect()
}
