//! Hides from the optimiser which way a branch goes.
//!
//! `if (a < b)` → `if (opaque_bool(a < b))`

use super::Site;
use super::opaque::Wrappers;
use crate::syntax::{Kind, Node, Program, Role};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let mut wrappers = Wrappers::default();
    program
        .nodes()
        .filter(|node| node.role() == Role::Condition)
        .filter_map(|condition| site(condition, &mut wrappers))
        .collect()
}

fn site(condition: Node, wrappers: &mut Wrappers) -> Option<Site> {
    let branch = condition.parent();
    let ty = match branch.kind() {
        _ if !condition.is_evaluated() || condition.value().is_some() => return None,
        // In `a ?: b` the condition is also the value.
        Kind::Conditional if branch.child(Role::Then).is_none() => return None,
        Kind::Switch => condition.ty().number()?.promoted().to_string(),
        _ if condition.ty().scalar().is_some() || condition.ty().is_pointer() => "bool".into(),
        _ => return None,
    };
    Some(wrappers.wrap(Site::about([branch]), condition, ty))
}

#[test]
fn wraps_what_is_decided_at_run_time() {
    use super::testing::*;
    rewrites_body(
        sites,
        "while (n++, o) *o = n ? 1 : 2;",
        "while (opaque_bool((n++, o))) *o = opaque_bool(n) ? 1 : 2;",
    );
    rewrites_body(sites, "switch ((char)n) {}", "switch (opaque_int((char)n)) {}");
    leaves_body(sites, "do {} while (0); int t[1 ? 2 : 3]; *o = n ?: 4; int2 v = 1; v = v ? 1 : 2;");
}
