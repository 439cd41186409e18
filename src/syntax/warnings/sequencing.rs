//! A variable that is changed by name, and named again with no sequence point between.

use super::{Warning, Warnings, grow_stack};
use crate::syntax::{Kind, Node, Role, Symbol};

/// A bit for each variable in the full expression.
#[derive(Clone, Copy, Default)]
struct Uses {
    named: u128,
    changed: u128,
    /// The changes that need not be done when the value is.
    pending: u128,
}

/// Does nothing unless `node` is a full expression or initialiser.
pub(super) fn check<'a>(node: Node<'a>, found: &mut Warnings<'a>) {
    let is_operand = |node: Node| node.is_expression() || matches!(node.kind(), Kind::List | Kind::Designated);
    if is_operand(node) && !is_operand(node.parent()) {
        uses(node, &mut Vec::new(), found);
    }
}

fn bit<'a>(name: Node<'a>, variables: &mut Vec<Symbol<'a>>) -> Option<u128> {
    let variable = name.without_parentheses().symbol().filter(|symbol| symbol.is_variable())?;
    if !variables.contains(&variable) && variables.len() < u128::BITS as usize {
        variables.push(variable);
    }
    Some(1 << variables.iter().position(|known| *known == variable)?)
}

fn uses<'a>(node: Node<'a>, variables: &mut Vec<Symbol<'a>>, found: &mut Warnings<'a>) -> Uses {
    let is_sequenced = match node.kind() {
        Kind::Name => return Uses { named: bit(node, variables).unwrap_or(0), ..Uses::default() },
        Kind::Sizeof | Kind::StatementExpression | Kind::TypeName => return Uses::default(),
        Kind::Binary => matches!(node.operator(), "&&" | "||"),
        kind => matches!(kind, Kind::Comma | Kind::Conditional),
    };
    let own = node.target().and_then(|target| bit(target, variables)).unwrap_or(0);
    let mut all = Uses::default();
    let mut clashes = 0;
    let is_only_stored = |child: &Node| own != 0 && child.role() == Role::Left && node.operator() == "=";
    for child in node.children().filter(|child| !is_only_stored(child)) {
        let one = grow_stack(|| uses(child, variables, found));
        if !is_sequenced {
            clashes |= one.changed & all.named | one.named & all.changed;
        }
        let is_finished =
            node.kind() == Kind::Call || is_sequenced && matches!(child.role(), Role::Left | Role::Condition);
        all.named |= one.named;
        all.changed |= one.changed;
        all.pending |= if is_finished { 0 } else { one.pending };
    }
    if clashes | own & all.pending != 0 {
        found.push((Warning::Unsequenced, node));
    }
    Uses { named: all.named | own, changed: all.changed | own, pending: all.pending | own }
}
