//! Removes statements that do nothing, or that control cannot reach.
//!
//! `n + 1; if (n) {} else { int x = 2; } return; *o = 1;` → nothing

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, remove_statement};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut removed = None::<Node>;
    for statement in subject.program.nodes().filter(|node| node.is_statement()) {
        if removed.is_some_and(|removed| removed.contains(statement)) {
            continue;
        }
        if is_needless(statement) {
            removed = Some(statement);
            edits.extend(removal(statement));
        } else if is_unused_label(statement) {
            edits.extend(statement.child(Role::Body).map(|body| keep_only(statement, body)));
        } else if is_jump(statement) && statement.parent().kind() == Kind::Block {
            let after = std::iter::successors(statement.next_sibling(), |node| node.next_sibling());
            let is_entered =
                |node: &Node| node.subtree().any(|inner| matches!(inner.kind(), Kind::Labelled | Kind::Case));
            edits.extend(
                after.take_while(|node| !is_entered(node)).filter(|node| !declares(*node)).map(remove_statement),
            );
        }
    }
    edits
}

fn declares(statement: Node) -> bool {
    matches!(statement.kind(), Kind::Declaration | Kind::Typedef)
}

fn is_jump(statement: Node) -> bool {
    matches!(statement.kind(), Kind::Return | Kind::Break | Kind::Continue | Kind::Goto)
}

fn is_needless(statement: Node) -> bool {
    let is_last_in =
        |owner: Node| statement.next_sibling().is_none() && owner.child(Role::Body) == Some(statement.parent());
    match statement.kind() {
        Kind::Declaration | Kind::Typedef => statement.mentions().all(|symbol| {
            !statement.contains(symbol.declared().name) || (!symbol.is_variable() && symbol.uses().len() == 0)
        }),
        Kind::Return => statement.token_count() == 2 && statement.enclosing(Kind::Function).is_some_and(is_last_in),
        Kind::Continue => statement.jump_target().is_some_and(is_last_in),
        Kind::Break => {
            statement.jump_target().is_some_and(|target| target.kind() == Kind::Switch && is_last_in(target))
        }
        _ => statement.is_inert() && statement.parent().parent().kind() != Kind::Parentheses,
    }
}

fn is_unused_label(statement: Node) -> bool {
    statement.kind() == Kind::Labelled
        && statement.child(Role::Label).and_then(Node::symbol).is_some_and(|label| label.uses().len() == 0)
}

fn removal(statement: Node) -> Option<Edit> {
    if statement.role() == Role::Else {
        let then = statement.parent().child(Role::Then)?;
        let steals_else = statement.program().source()[statement.span().end..].trim_start().starts_with("else");
        return (!steals_else).then(|| Edit::new().delete(then.span().end..statement.span().end));
    }
    let follows_label = statement.program().source()[..statement.span().start].trim_end().ends_with(':');
    let is_least = statement.token_count() == 1 && (statement.parent().kind() != Kind::Block || follows_label);
    (!is_least)
        .then(|| if follows_label { Edit::new().replace(statement.span(), ";") } else { remove_statement(statement) })
}

#[test]
fn removes_what_does_nothing() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "for (int i = 0; i < n; i++) { if (i) break; } *o = 1;", "*o = 1;");
    offers_in_kernel(propose, "if (n) *o = 1; else { n + 1; }", "if (n) *o = 1;");
    offers_in_kernel(propose, "if (n) { return; *o = 1; }", "if (n) { return; }");
    offers_in_kernel(propose, "l: *o = 1;", "*o = 1;");
    offers_nothing(propose, &in_kernel("while (n--); barrier(1);"));
    offers_in_kernel(propose, "for (uint i = 0; i < n; i++); *o = 1;", "*o = 1;");
    offers_in_kernel(propose, "do {} while (0); *o = 1;", "*o = 1;");
    offers_in_kernel(propose, "for (int i = 0; i;); *o = 1;", "*o = 1;");
    for kept in [
        "for (int i = 1; i;);",
        "for (uint i = 0; i < (ulong)n; i++);",
        "*(volatile global int *)o;",
        "while (n);",
        "for (uint i = 0; i <= n; i++);",
        "for (int i = 0; i < n; i++) i--;",
    ] {
        offers_nothing(propose, &in_kernel(kept));
    }
}
