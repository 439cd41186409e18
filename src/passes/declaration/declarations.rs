//! Joins declarations to each other, and to a first assignment.
//!
//! `int a = 1; int b; b = 2;` → `int a = 1, b = 2;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{remove_declared, remove_statement, text_with};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits: Vec<Edit> =
        subject.program.symbols_of(SymbolKind::Variable).filter_map(at_first_assignment).collect();
    edits.extend(subject.program.symbols_of(SymbolKind::Variable).filter_map(with_next_assignment));
    for list in subject.program.nodes().filter(|node| matches!(node.kind(), Kind::Block | Kind::Members | Kind::Unit)) {
        let declarations: Vec<Node> = list
            .children()
            .filter(|item| {
                item.declared_symbol()
                    .is_some_and(|symbol| matches!(symbol.kind(), SymbolKind::Variable | SymbolKind::Field))
            })
            .collect();
        for (position, &later) in declarations.iter().enumerate() {
            let inner =
                later.next_sibling().filter(|next| next.kind() == Kind::For).and_then(|next| next.child(Role::Start));
            edits
                .extend(inner.filter(|start| start.kind() == Kind::Declaration).and_then(|start| joined(later, start)));
            edits.extend(declarations[..position].iter().rev().take(3).filter_map(|&earlier| joined(earlier, later)));
        }
    }
    edits
}

/// Moves the names of `later` to `earlier`, whose type they take.
fn joined(earlier: Node, later: Node) -> Option<Edit> {
    let kept = earlier.child(Role::Type)?.ty();
    let gone = later.child(Role::Type)?.ty();
    if earlier.space() != later.space() || !(kept == gone || (kept.admits(gone) && gone.admits(kept))) {
        return None;
    }
    let names = &later.program().source()[later.child(Role::Declarator)?.span().start..later.span().end - 1];
    let rest = if later.role() == Role::Start { ";" } else { "" };
    Some(Edit::new().replace(later.span(), rest).moved().insert(earlier.span().end - 1, format!(", {names}")))
}

fn at_first_assignment(variable: Symbol) -> Option<Edit> {
    let declared = variable.declared();
    let name = variable.uses().next()?;
    let store = Some(name.parent()).filter(|store| store.is(Kind::Assign, "=") && name.role() == Role::Left)?;
    let may_declare = store.role() == Role::Start
        || (store.parent().kind() == Kind::Evaluate && store.parent().parent().kind() == Kind::Block);
    let declaration = format!("{} {}", declared.specifiers(), declared.shape().text());
    may_declare.then(|| remove_declared(declared).replace(name.span(), declaration).moved())
}

/// `double a = n; a = -a;` → `double a = -(double)(n);`
fn with_next_assignment(variable: Symbol) -> Option<Edit> {
    let declared = variable.declared();
    let number = variable.ty().number()?;
    let value = declared.value()?;
    let next = declared.declaration.next_sibling()?;
    let store = next.child(Role::Value).filter(|store| next.kind() == Kind::Evaluate && store.is(Kind::Assign, "="))?;
    let (_, new) = store.operands().filter(|(target, _)| target.symbol() == Some(variable))?;
    let old = |name: Node| (name.symbol() == Some(variable)).then(|| format!("({number})({})", value.text()));
    Some(Edit::new().replace(value.span(), text_with(new, old)).and(remove_statement(next)).moved())
}

#[test]
fn joins_where_types_allow() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a = 1; n++; uint b = 2;", "int a = 1, b = 2; n++;");
    offers_in_kernel(propose, "int a; n++; a = n;", "n++; int a = n;");
    offers_in_kernel(propose, "double a = n; a = -a;", "double a = -(double)(n);");
    offers_nothing(propose, &in_kernel("int a = 1; float2 b = 2; local int c;"));
}
