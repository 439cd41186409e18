//! Declares all variables of a struct type at once, so that the type needs no name.
//!
//! `typedef struct { int a; } S;` … `S s; for (S *p = &s;;)` → `struct { int a; } s, *p; for (p = &s;;)`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::remove_statement;
use crate::syntax::{Declared, Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.all(Kind::Record).filter_map(gathered).collect()
}

fn gathered(record: Node) -> Option<Edit> {
    let members = record.child(Role::Body)?;
    let definition = record.parent();
    let name = match definition.declared().collect::<Vec<_>>()[..] {
        [] => record.child(Role::Tag)?,
        [only] if definition.kind() == Kind::Typedef && only.declarator == only.name => only.name,
        _ => return None,
    };
    let declarations: Vec<Node> = name.symbol()?.uses().map(declaration_of).collect::<Option<_>>()?;
    let (first, later) = declarations.split_first().filter(|(_, later)| !later.is_empty())?;
    let ty = format!("{} {}", record.tokens().next()?, members.text());
    let mut edit = remove_statement(definition).replace(first.child(Role::Type)?.span(), ty);
    for &declaration in later {
        if !first.parent().contains(declaration) || declaration.space() != first.space() {
            return None;
        }
        let shapes: String = declaration.declared().map(|declared| format!(", {}", declared.shape().text())).collect();
        edit = edit.insert(first.span().end - 1, shapes).and(as_assignments(declaration)?);
    }
    Some(edit.moved())
}

/// The declaration of variables whose type this name gives.
fn declaration_of(name: Node) -> Option<Node> {
    let ty = if name.role() == Role::Tag { name.parent() } else { name };
    let is_of_variables = ty.parent().kind() == Kind::Declaration && ty.parent().declared_symbol()?.is_variable();
    (ty.role() == Role::Type && is_of_variables).then(|| ty.parent())
}

fn as_assignments(declaration: Node) -> Option<Edit> {
    let assignment = |(declared, value): (Declared, Node)| {
        value.is_expression().then(|| format!("{} = {}", declared.name.text(), value.text()))
    };
    let initialised = declaration.declared().filter_map(|declared| Some((declared, declared.value()?)));
    let assignments: Vec<String> = initialised.map(assignment).collect::<Option<_>>()?;
    Some(match assignments.is_empty() {
        true => remove_statement(declaration),
        false => Edit::new().replace(declaration.span(), assignments.join(", ") + ";"),
    })
}

#[test]
fn leaves_assignments_behind() {
    use crate::passes::testing::*;
    offers(
        propose,
        "typedef struct { int a; } S; void f() { S s; for (S *p = &s;;); }",
        "void f() { struct { int a; } s, *p; for (p = &s;;); }",
    );
    offers(
        propose,
        "union U { int a; }; void f() { union U u = {1}; { union U v, w; } }",
        "void f() { union { int a; } u = {1}, v, w; {} }",
    );
    for body in ["S s; S t = {1};", "{ S s; } S t;", "S s; local S t;", "S s; int n = sizeof(S);"] {
        offers_nothing(propose, &format!("typedef struct {{ int a; }} S; kernel void f() {{ {body} }}"));
    }
}
