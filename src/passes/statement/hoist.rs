//! Puts a branch, one round of a loop or one arm of a switch in the place of the whole statement.
//!
//! `for (int i = 0; i < n; i++) { a += i; }` → `{ int i = 0; { a += i; } }`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, largest_first, remove_statement, statements_of, wrap};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for statement in subject.program.nodes().filter(|node| node.is_statement()) {
        match statement.kind() {
            Kind::If | Kind::Attributed => edits.extend(
                statement
                    .children()
                    .filter(|part| part.is_statement() && part.text() != ";")
                    .map(|part| keep_only(statement, part)),
            ),
            Kind::Switch => edits.extend(arms(statement)),
            _ if statement.is_loop() => edits.extend(one_round(statement)),
            _ => continue,
        }
        let effect = statement.child(Role::Condition).filter(|condition| !condition.is_pure());
        edits.extend(effect.map(|condition| wrap(statement, condition, "", ";")));
    }
    largest_first(edits)
}

fn without_jumps(owner: Node) -> Edit {
    let is_own = |jump: &Node| matches!(jump.kind(), Kind::Break | Kind::Continue) && jump.jump_target() == Some(owner);
    owner.subtree().filter(is_own).map(remove_statement).collect()
}

fn one_round(repeated: Node) -> Option<Edit> {
    let body = repeated.child(Role::Body)?;
    let edit = match repeated.child(Role::Start) {
        Some(start) => wrap(repeated, body, &format!("{{ {};", start.text().trim_end_matches(';')), "}"),
        None => keep_only(repeated, body),
    };
    Some(edit.and(without_jumps(repeated)))
}

fn arms(switch: Node) -> Vec<Edit> {
    let statements = switch.child(Role::Body).map(statements_of).unwrap_or_default();
    let arms = statements.split(|statement| statement.kind() == Kind::Case).filter(|arm| !arm.is_empty());
    let only = |arm: &[Node]| {
        let before = switch.span().start..arm[0].span().start;
        let after = arm[arm.len() - 1].span().end..switch.span().end;
        Edit::new().replace(before, "{").replace(after, "}").and(without_jumps(switch))
    };
    arms.map(only).collect()
}

#[test]
fn drops_the_jumps_that_lose_their_target() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "if (n) *o = 1; else *o = 2;", "*o = 2;");
    offers_in_kernel(propose, "for (int i = 0; i < n; i++) { *o = i; break; }", "{ int i = 0; { *o = i; } }");
    offers_in_kernel(propose, "switch (n) { case 1: *o = 1; break; default: *o = 2; }", "{ *o = 1; }");
    offers_nothing(propose, &in_kernel("*o = 1;"));
}
