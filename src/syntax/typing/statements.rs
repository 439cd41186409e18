//! What a statement needs of its expressions and of the statements around it.

use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::resolve::Resolver;
use crate::syntax::{Kind, Node, Role, Type};

impl<'a> Resolver<'a> {
    pub(super) fn check_statement(&mut self, node: Node<'a>) -> Checked<()> {
        match node.kind() {
            Kind::If | Kind::While | Kind::Do | Kind::For => match self.typed_child(node, Role::Condition)?.1 {
                ty if ty.scalar().is_some() || ty.element().is_some() || matches!(ty, Type::Opaque(_)) => Ok(()),
                ty => invalid(format!("a condition cannot be of type `{ty}`")),
            },
            Kind::Switch => match self.typed_child(node, Role::Condition)?.1 {
                ty if ty.scalar().is_some() && ty.is_integer() => Ok(()),
                ty => invalid(format!("a switch needs an integer, not `{ty}`")),
            },
            Kind::Case => self.check_case(node),
            Kind::Break if !self.around.in_loop && self.around.switch.is_none() => {
                invalid("`break` is outside any loop or switch")
            }
            Kind::Continue if !self.around.in_loop => invalid("`continue` is outside any loop"),
            Kind::Return => match (node.child(Role::Value), &self.result) {
                (Some(value), result) if *result != Type::Void => self.check_conversion(value, result),
                _ => Ok(()),
            },
            Kind::Declaration if node.operator() == "_Static_assert" => {
                match node.child(Role::Size).and_then(|condition| self.facts.value(condition)) {
                    Some(0) => invalid("this assertion does not hold"),
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn check_case(&mut self, node: Node<'a>) -> Checked<()> {
        let Some(switch) = self.around.switch else { return invalid("this label is outside any switch") };
        // The tree has a label as a statement of its own, which would part it from the statement that it marks.
        if node
            .ancestors()
            .find(|outer| outer.kind() != Kind::Labelled)
            .is_some_and(|outer| outer.kind() != Kind::Block)
        {
            return unsupported("a label that is not directly in braces is not supported");
        }
        if let Some(bound) = node.children().find(|bound| self.facts.value(*bound).is_none()) {
            return self.known_type(bound).and(unsupported("this label is not known to be a constant"));
        }
        let value = node.child(Role::Value).map(|value| self.facts.value(value).ok_or(CheckError::Consequence));
        if self.cases.insert((switch, value.transpose()?)) {
            Ok(())
        } else {
            invalid("the switch has this label twice")
        }
    }
}
