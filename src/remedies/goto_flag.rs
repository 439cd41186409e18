//! Skips statements by a flag and not by a `goto`, which gives a loop with two entries a single one.
//!
//! `if (c) goto mid; top: a; mid: b;` → `bool skip = c; top: if (!skip) { a; } skip = false; b;`

use super::Site;
use crate::syntax::{Kind, Node, Program, Role};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    program.all(Kind::Goto).filter_map(site).collect()
}

fn site(jump: Node) -> Option<Site> {
    let is_braced = jump.parent().kind() == Kind::Block && jump.parent().children().count() == 1;
    let branch = if is_braced { jump.parent().parent() } else { jump.parent() };
    let condition = branch.child(Role::Condition).filter(|condition| condition.kind() != Kind::Comma)?;
    let label = jump.child(Role::Label)?.symbol().filter(|label| label.uses().len() == 1)?;
    let rest: Vec<Node> = std::iter::successors(branch.next_sibling(), |statement| statement.next_sibling()).collect();
    let is_target = |statement: &Node| statement.kind() == Kind::Labelled && label_of(*statement) == Some(label);
    let (skipped, [target, ..]) = rest.split_at(rest.iter().position(is_target)?) else { return None };
    let is_simple =
        branch.kind() == Kind::If && branch.child(Role::Else).is_none() && branch.parent().kind() == Kind::Block;
    // Braces would end their scope.
    let declares = skipped.iter().any(|statement| {
        matches!(statement.kind(), Kind::Declaration | Kind::Typedef)
            || statement.all(Kind::CompoundLiteral).next().is_some()
    });
    if !is_simple || declares || is_entered_from_outside(&rest) {
        return None;
    }
    let first = unlabelled(*skipped.first()?);
    let flag = jump.program().unused_name(&format!("skip_to_{}", label.name()));
    let site = Site::about([jump])
        .instead(branch.token_range().start..condition.token_range().start, format!("bool {flag} = "))
        .instead(condition.token_range().end..branch.token_range().end, ";")
        .before(first, format!("if (!{flag}) {{\n\t"))
        .instead(
            target.token_range().start..target.child(Role::Body)?.token_range().start,
            format!("}}\n{flag} = false;\n"),
        );
    let program = jump.program();
    let starts_line = |token: &usize| {
        program.source()[program.tokens()[token - 1].end..program.tokens()[*token].start].contains('\n')
    };
    let later_lines = (first.token_range().start + 1..target.token_range().start).filter(starts_line);
    Some(later_lines.fold(site, |site, token| site.before_token(token, "\t")))
}

fn label_of(statement: Node<'_>) -> Option<crate::syntax::Symbol<'_>> {
    statement.child(Role::Label)?.symbol()
}

fn unlabelled(statement: Node) -> Node {
    statement.child(Role::Body).filter(|_| statement.kind() == Kind::Labelled).map_or(statement, unlabelled)
}

/// Such a jump would pass the flag's initialisation. The `goto` that is being replaced is the only one allowed.
fn is_entered_from_outside(statements: &[Node]) -> bool {
    let is_outside = |node: &Node| !statements.iter().any(|statement| statement.contains(*node));
    let all = || statements.iter().flat_map(|statement| statement.subtree());
    let jumps = all().filter(|node| node.kind() == Kind::Labelled).filter_map(label_of).flat_map(|label| label.uses());
    let mut switches = all().filter(|node| node.kind() == Kind::Case).filter_map(Node::jump_target);
    jumps.filter(is_outside).count() > 1 || switches.any(|switch| is_outside(&switch))
}

#[test]
fn takes_a_jump_forward_in_one_block() {
    use super::testing::*;
    rewrites_body(
        sites,
        "if (n > 2) goto mid; top: n++; barrier(1); mid: *o += n; if (n < 9) goto top;",
        "bool skip_to_mid = n > 2; top: if (!skip_to_mid) { n++; barrier(1); } skip_to_mid = false; *o += n; if (n < 9) goto top;",
    );
    leaves_body(sites, "if (n) goto end; int a = 1; end: *o = 1;");
    leaves_body(sites, "goto top; if (n) goto mid; top: n++; mid: n--;");
    leaves_body(sites, "switch (n) { case 0: if (*o) goto mid; case 1: n++; mid: n--; }");
    leaves_body(sites, "if (n) goto end; if (*o) goto end; n++; end: n--;");
}
