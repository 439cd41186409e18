//! Replaces an expression by the one value that it had in an observed run.
//!
//! `a[n * 2 - 7]`, run with `n` = 5 → `a[3]`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{replace_by_literal, replaceable};
use crate::syntax::{Node, token};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let replacement = |node: Node| {
        let literal = subject.seen.values.get(&node.id())?.literal(node.ty().number()?)?;
        (token::count(&literal) <= node.token_count()).then(|| replace_by_literal(node, &literal))
    };
    replaceable(subject).into_iter().filter_map(replacement).collect()
}

#[test]
fn uses_what_was_seen() {
    use crate::passes::testing::*;
    let before = case(&in_kernel("o[n * 2 - 7] = n;"), "");
    let index = before.program().all(crate::syntax::Kind::Binary).next().unwrap();
    let seen = crate::case::Observations {
        values: [(index.id(), crate::launch::Value::Integer(3))].into(),
        ..Default::default()
    };
    find(results(propose, &before, &seen), &in_kernel("o[3] = n;"));
    offers_nothing(propose, before.source());
}
