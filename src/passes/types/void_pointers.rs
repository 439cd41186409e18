//! Makes pointers to pointers `void *`, which can hold any of them.
//!
//! `int **volatile *a, **b;` → `void *a, *b;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::keep_only;
use crate::syntax::{Declared, Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let declarations = subject.program.nodes().filter(|node| matches!(node.kind(), Kind::Declaration | Kind::Field));
    declarations.filter_map(flattened).collect()
}

fn flattened(declaration: Node) -> Option<Edit> {
    // The star next to the name is that of the variable itself, and has its qualifiers.
    let own_star_only = |declared: Declared| {
        let within = declared.name.ancestors().take_while(|outer| *outer != declaration);
        let stars: Vec<Node> = within.filter(|outer| outer.kind() == Kind::PointerTo).collect();
        Some(keep_only(*stars.last()?, stars[0]))
    };
    let edit: Edit = declaration.declared().map(own_star_only).collect::<Option<_>>()?;
    let ty = declaration.child(Role::Type).filter(|ty| ty.child(Role::Body).is_none())?;
    (!edit.is_empty()).then(|| edit.replace(ty.span(), "void"))
}

#[test]
fn keeps_the_pointer_s_own_qualifier() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int *const **volatile a, *b[2];", "void *volatile a, *b[2];");
    offers_nothing(propose, &in_kernel("int *a; int **b, c;"));
}
