//! What the interpreter runs past, but does not model in full.
//!
//! Each of these lets a compiler assume or compute something that a run does not check. So each is a gap: the run goes
//! on and still finds faults, but no driver is accused on its word.

mod device;
mod disputed;
mod long_long;
mod pragmas;
mod promises;

pub(super) use long_long::{LONG_LONG_GAP, is_long_long};

pub(super) use pragmas::allows as pragma_allows;

use super::{Finding, FindingKind, Target};
use crate::launch::{BuildOptions, Call};
use crate::syntax::{Kind, Node, Role};

/// At most one of each sort, in the functions that the kernel can reach.
pub(super) fn gaps(kernel: Node, call: &Call, options: &BuildOptions, target: &Target) -> Vec<Finding> {
    let functions = kernel.reachable_functions();
    let unknown_option = |option| {
        let message =
            format!("the interpreter does not know the build option `{option}`, and ran the kernel without it");
        Finding::new(FindingKind::Unsupported, message)
    };
    let gaps = [
        options.first_unknown().map(unknown_option),
        pragmas::unknown(&functions),
        long_long::overflowing(&functions),
        long_long::reserved_type(&functions),
        disputed::first(&functions, target.dialect(options).has_double_literals),
        promises::unchecked_words(&functions),
        promises::on_group_size(kernel, call),
        promises::untracked_restrict(&functions),
        promises::restrict_across_barrier(&functions),
        promises::lost_in_conversion(&functions),
        device::unclaimed_feature(kernel, options, target),
        device::unlike_the_assumed(&functions, target),
    ];
    gaps.into_iter().flatten().collect()
}

/// Those of the functions, and of each declaration outside a function that is used.
fn relevant_nodes<'a>(functions: &[Node<'a>]) -> impl Iterator<Item = Node<'a>> {
    let is_used = |item: &Node| {
        let mut declared = item.subtree().filter(|name| name.role() == Role::Declarator).filter_map(Node::symbol);
        declared.any(|symbol| symbol.uses().len() > 0)
    };
    let items = functions.iter().take(1).flat_map(|kernel| kernel.program().root().children());
    let declarations = items.filter(|item| item.kind() != Kind::Function).filter(is_used);
    functions.iter().copied().chain(declarations).flat_map(Node::subtree)
}
