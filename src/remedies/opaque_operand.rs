//! Hides from the optimiser what an operation is given.
//!
//! `max(get_group_id(0), a * b)` → `max(opaque_size_t(get_group_id(0)), opaque_int(a * b))`

use super::Site;
use super::opaque::Wrappers;
use crate::syntax::{Kind, Node, Program, Role, Scalar, Type};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let mut wrappers = Wrappers::default();
    program.nodes().filter(|node| is_operand(*node)).filter_map(|operand| site(operand, &mut wrappers)).collect()
}

fn is_operand(node: Node) -> bool {
    let operation = node.parent();
    match operation.kind() {
        // Other built-ins may need a constant, or the same value in all work-items.
        Kind::Call => node.role() == Role::Argument && !operation.is_query() && operation.ty().number().is_some(),
        Kind::Binary => true,
        Kind::Cast => node.role() == Role::Operand,
        Kind::Assign => node.role() == Role::Right,
        Kind::Initialised => node.role() == Role::Value,
        Kind::Index => node.role() == Role::Index,
        _ => false,
    }
}

fn site(operand: Node, wrappers: &mut Wrappers) -> Option<Site> {
    let operand = operand.without_parentheses();
    // A function of `half` needs a pragma.
    let number = match operand.ty() {
        Type::Number(number) if number.scalar != Scalar::Half => number,
        _ => return None,
    };
    let is_constant = operand.value().is_some() || operand.float_value().is_some();
    let ty = if operand.is_query() && number.scalar == Scalar::Ulong { "size_t".into() } else { number.to_string() };
    (operand.is_evaluated() && !is_constant && operand.kind() != Kind::List)
        .then(|| wrappers.wrap(Site::about([operand]), operand, ty))
}

#[test]
fn wraps_values_and_no_places() {
    use super::testing::*;
    rewrites_body(sites, "o[n] += (n) * 2;", "o[opaque_int(n)] += opaque_int((opaque_int(n)) * 2);");
    rewrites_body(sites, "min(get_global_id(0), 1UL);", "min(opaque_size_t(get_global_id(0)), 1UL);");
    leaves_body(sites, "int t[1 + 2] = {0}; *o = sizeof(n + 1); o = o + 1; barrier(n);");
}
