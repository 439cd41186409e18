//! Stores a condition, in place of what it guards.
//!
//! `if (wrong) o[i]++;` → `o[i] = wrong;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.all(Kind::If).filter_map(stored).collect()
}

fn stored(branch: Node) -> Option<Edit> {
    let guarded = branch.child(Role::Then).filter(|guarded| guarded.kind() == Kind::Evaluate)?;
    let target = guarded.children().next()?.target().filter(|target| target.ty().scalar().is_some())?;
    let condition = branch.child(Role::Condition).filter(|condition| condition.ty().scalar().is_some())?;
    Some(Edit::new().replace(branch.span(), format!("{} = {};", target.text(), condition.text())).moved())
}

#[test]
fn takes_only_a_lone_store() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "if (n) o[1]++;", "o[1] = n;");
    offers_in_kernel(propose, "if (n > 1) *o = 2; else *o = 3;", "*o = n > 1;");
    offers_nothing(propose, &in_kernel("if (n) barrier(1);"));
}
