//! Removes braces that change nothing.
//!
//! `if (n) { a = 1; } { b = 2; }` → `if (n) a = 1; b = 2;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node, Symbol};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let removal = |block: Node| {
        Edit::new().delete(block.span().start..block.span().start + 1).delete(block.span().end - 1..block.span().end)
    };
    subject.program.all(Kind::Block).filter(|block| is_needless(*block)).map(removal).collect()
}

fn is_needless(block: Node) -> bool {
    let source = block.program().source();
    let span = block.span();
    let is_declaration = |node: Node| matches!(node.kind(), Kind::Declaration | Kind::Typedef);
    let Some(first) = block.children().next().filter(|_| block.text().ends_with('}') && block.is_statement()) else {
        return false;
    };
    if block.parent().kind() == Kind::Block {
        let mut declared = block.children().flat_map(Node::declared).filter_map(|declared| declared.name.symbol());
        let follows_label = is_declaration(first) && source[..span.start].trim_end().ends_with(':');
        return !follows_label && !declared.any(has_namesake);
    }
    let would_take_else = source[span.end..].trim_start().starts_with("else") && first.all(Kind::If).next().is_some();
    // A nested block goes first: removing both pairs at once could spill its statements.
    first.next_sibling().is_none()
        && block.parent().is_statement()
        && block.parent().kind() != Kind::Switch
        && !matches!(first.kind(), Kind::Block | Kind::Case)
        && !is_declaration(first)
        && !would_take_else
}

fn has_namesake(symbol: Symbol) -> bool {
    let function = symbol.scope().enclosing(Kind::Function);
    function.is_none_or(|function| {
        function.all(Kind::Name).any(|name| name.text() == symbol.name() && name.symbol() != Some(symbol))
    })
}

#[test]
fn minds_scopes_and_else() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "if (n) { *o = 1; }", "if (n) *o = 1;");
    offers_in_kernel(propose, "{ int a = 1; *o = a; }", "int a = 1; *o = a;");
    offers_nothing(propose, &in_kernel("if (n) { if (*o) n++; } else n--; { int n = 1; *o = n; }"));
}
