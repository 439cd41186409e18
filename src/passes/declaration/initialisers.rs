//! Shortens or drops initial values.
//!
//! `int a[4] = {n, 2, 3, 4};` → `int a[4] = {n};`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::largest_first;
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in subject.program.nodes() {
        let items: Vec<Node> = node.children().filter(|child| child.role() != Role::Type).collect();
        let keeping = |count: usize| Edit::new().delete(items[count - 1].span().end..items[items.len() - 1].span().end);
        match (node.kind(), items.len()) {
            (Kind::Initialised, 2) if !node.parent().has_qualifier("constant") => edits.push(keeping(1)),
            (Kind::List, length @ 2..) => {
                edits.push(Edit::new().replace(node.span(), "{0}"));
                let mut counts = vec![1, length.div_ceil(2), length - 1];
                counts.dedup();
                edits.extend(counts.into_iter().map(keeping));
            }
            (Kind::List, 1) if node.parent().kind() == Kind::List => {
                edits.push(Edit::new().replace(node.span(), items[0].text()))
            }
            (Kind::Vector, 2..) => {
                edits.extend(items.iter().filter(|item| item.ty().scalar().is_some()).take(4).map(|item| {
                    Edit::new().replace(items[0].span().start..items[items.len() - 1].span().end, item.text())
                }));
            }
            _ => {}
        }
    }
    largest_first(edits)
}

#[test]
fn shortens_lists_and_vectors() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a[4] = {n, 2, 3, 4};", "int a[4] = {n};");
    offers_in_kernel(propose, "int2 v = (int2)(1, n);", "int2 v = (int2)(n);");
    offers_in_kernel(propose, "int a = n;", "int a;");
    offers_nothing(propose, "constant int a = 1;");
}
