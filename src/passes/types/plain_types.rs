//! Makes types plainer: all of one type at once, to `int`.
//!
//! `ushort a; ushort b;` → `int a; int b;`

use std::collections::BTreeMap;

use crate::case::{Change, Edit};
use crate::passes::Subject;
use crate::syntax::{Kind, Node, Number, Scalar};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut spellings: BTreeMap<Number, Vec<Node>> = BTreeMap::new();
    for node in subject.program.all(Kind::Builtin) {
        if let Some(number) = node.ty().number().filter(|number| number.scalar != Scalar::Int && !number.is_vector()) {
            spellings.entry(number).or_default().push(node);
        }
    }
    let to_int = |nodes: Vec<Node>| {
        nodes.into_iter().fold(Edit::new().change(Change::Refit), |edit, node| edit.replace(node.span(), "int"))
    };
    spellings.into_values().map(to_int).collect()
}

#[test]
fn converts_the_data_too() {
    use crate::passes::testing::*;
    let before = case(
        "kernel void k(float a) { float b = a; }",
        "kernel = 'k'\nglobal = [1]\n[[arg]]\nscalar = 'float'\nvalue = 7.5",
    );
    let after = find(results(propose, &before, &Default::default()), "kernel void k(int a) { int b = a; }");
    assert_eq!(*after.launch.args()[0].data().unwrap().bytes, 7i32.to_le_bytes());
    offers_nothing(propose, &in_kernel(""));
}
