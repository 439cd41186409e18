//! Writes a branch in a shorter or plainer form.
//!
//! `if (a < b); else f();` → `if (a >= b) f();`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{remove_statement, statements_of, wrap};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let branches = subject
        .program
        .all(Kind::If)
        .flat_map(|branch| [only_else(branch), without_else(branch), early_return(branch), joined(branch)]);
    branches.flatten().chain(subject.program.all(Kind::Switch).flat_map(as_ifs)).map(Edit::moved).collect()
}

pub(super) fn negated(condition: Node) -> String {
    let opposites = [("<", ">="), (">", "<="), ("==", "!=")];
    let opposite = opposites
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .find(|(operator, _)| condition.is(Kind::Binary, operator));
    match (opposite, condition.operands(), condition.child(Role::Operand)) {
        (Some((_, opposite)), Some((left, right)), _) => format!("{} {opposite} {}", left.text(), right.text()),
        (_, _, Some(inner)) if condition.is(Kind::Unary, "!") => inner.text().into(),
        _ if condition.precedence() >= 14 => format!("!{}", condition.text()),
        _ => format!("!({})", condition.text()),
    }
}

fn only_else(branch: Node) -> Option<Edit> {
    Some(wrap(branch, branch.child(Role::Else)?, &format!("if ({})", negated(branch.child(Role::Condition)?)), ""))
}

/// The second branch runs unconditionally.
fn without_else(branch: Node) -> Option<Edit> {
    Some(Edit::new().delete(branch.child(Role::Then)?.span().end..branch.child(Role::Else)?.span().start))
}

/// `if (c) return; last;` → `if (!c) last;`
fn early_return(branch: Node) -> Option<Edit> {
    let is_exit = matches!(branch.child(Role::Then)?.kind(), Kind::Return | Kind::Continue | Kind::Goto | Kind::Break);
    let next =
        branch.next_sibling().filter(|next| is_exit && next.is_statement() && next.kind() != Kind::Declaration)?;
    Some(
        Edit::new().replace(
            branch.span().start..next.span().start,
            format!("if ({})", negated(branch.child(Role::Condition)?)),
        ),
    )
}

/// `if (a) if (b) …` → `if (a && b) …`
fn joined(branch: Node) -> Option<Edit> {
    let inner = branch.child(Role::Then).filter(|inner| inner.kind() == Kind::If)?;
    Some(
        Edit::new()
            .replace(branch.child(Role::Condition)?.span().end..inner.child(Role::Condition)?.span().start, "&&"),
    )
}

/// `switch (x) { case 1: a; break; … }` → `if (x == 1) { a; }`, or just `if (x)`.
fn as_ifs(switch: Node) -> Vec<Edit> {
    let (Some(subject), Some(body)) = (switch.child(Role::Condition), switch.child(Role::Body)) else {
        return Vec::new();
    };
    let statements = statements_of(body);
    let breaks = || {
        switch
            .all(Kind::Break)
            .filter(|jump| jump.jump_target() == Some(switch))
            .map(remove_statement)
            .collect::<Edit>()
    };
    let mut edits = Vec::new();
    for arm in statements.chunk_by(|_, next| next.kind() != Kind::Case).filter(|arm| arm.len() > 1) {
        let exact = arm[0].child(Role::Value).map(|value| format!("({}) == {}", subject.text(), value.text()));
        for test in [subject.text().to_owned()].into_iter().chain(exact) {
            let edit = Edit::new().replace(switch.span().start..arm[0].span().end, format!("if ({test}) {{"));
            edits.push(edit.replace(arm[arm.len() - 1].span().end..switch.span().end, "}").and(breaks()));
        }
    }
    edits
}

#[test]
fn moves_between_forms() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "if (n < 2); else *o = 1;", "if (n >= 2) *o = 1;");
    offers_in_kernel(propose, "if (!n) return; *o = 1;", "if (n) *o = 1;");
    offers_in_kernel(propose, "if (n) if (*o) n++;", "if (n && *o) n++;");
    offers_in_kernel(propose, "switch (n) { case 1: *o = 1; break; case 2: n++; }", "if ((n) == 1) { *o = 1; }");
    offers_nothing(propose, &in_kernel("if (n) *o = 1;"));
}
