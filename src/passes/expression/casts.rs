//! Removes a cast to the type that its operand has.
//!
//! `(int)(n + 1)` → `(n + 1)`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::keep_only;
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let removal = |cast: Node| {
        let operand = cast.children().last().filter(|operand| operand.role() != Role::Type)?;
        (cast.ty().scalar().is_some() && operand.ty() == cast.ty()).then(|| keep_only(cast, operand))
    };
    subject.program.all(Kind::Cast).filter_map(removal).collect()
}

#[test]
fn keeps_those_that_convert() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = (int)n * 2;", "*o = n * 2;");
    offers_nothing(propose, &in_kernel("*o = (char)n + (uint)n + (int)get_global_id(0);"));
}
