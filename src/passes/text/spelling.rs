//! Uses the shortest spelling of the same thing.
//!
//! `__global unsigned int *p` … `p[0]` → `global uint *p` … `*p`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::wrap;
use crate::syntax::{Kind, Language, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.nodes().filter_map(shorter).collect()
}

fn shorter(node: Node) -> Option<Edit> {
    let is_opencl = node.program().language() == Language::OpenCl;
    match node.kind() {
        Kind::Qualifier if is_opencl && node.text().starts_with("__") => {
            let plain = node.text().trim_matches('_');
            (!matches!(plain, "extension" | "generic")).then(|| Edit::new().replace(node.span(), plain))
        }
        Kind::Builtin
            if is_opencl
                && node.tokens().all(|word| ["unsigned", "signed", "char", "short", "int", "long"].contains(&word)) =>
        {
            let name = node.ty().number()?.to_string();
            (name != node.text()).then(|| Edit::new().replace(node.span(), name))
        }
        Kind::Parameter if is_opencl && node.text() == "void" => Some(Edit::new().delete(node.span())),
        Kind::Index
            if node.child(Role::Index)?.value() == Some(0) && node.with_parentheses().required_precedence() < 15 =>
        {
            node.child(Role::Operand)
                .filter(|pointer| pointer.ty().is_pointer())
                .map(|pointer| wrap(node, pointer, "*", ""))
        }
        _ => None,
    }
}

#[test]
fn shortens() {
    use crate::passes::testing::*;
    offers(propose, "void f(__global int *p) {}", "void f(global int *p) {}");
    offers(propose, "unsigned long int a;", "ulong a;");
    offers_in_kernel(propose, "o[0] = n;", "*o = n;");
    offers_nothing(propose, &in_kernel("o[0]++; o[1] = n;"));
}
