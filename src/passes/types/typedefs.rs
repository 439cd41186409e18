//! Writes out what a typedef, or a struct's tag that is used once, stands for.
//!
//! `typedef int row[4];` … `row *p;` → `int (*p)[4];`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::remove_statement;
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let typedefs = subject.program.symbols_of(SymbolKind::Typedef).filter_map(resolved);
    typedefs.chain(subject.program.symbols_of(SymbolKind::Tag).filter_map(without_tag)).collect()
}

fn resolved(typedef: Symbol) -> Option<Edit> {
    let declared = Some(typedef.declared()).filter(|declared| declared.is_alone())?;
    let source = declared.name.program().source();
    let ty = declared.declaration.child(Role::Type)?;
    let outer = declared.declarator.span();
    let name = declared.name.span();
    let before = &source[outer.start..name.start];
    let after = &source[name.end..outer.end];

    let mut specifiers = declared.specifiers().replacen("typedef", "", 1);
    let mut edit = remove_statement(declared.declaration);
    if let Some(members) = ty.child(Role::Body).filter(|_| typedef.uses().len() > 1 || ty.child(Role::Tag).is_some()) {
        // The members can be given only once, so the other places go by a tag.
        let keyword = ty.tokens().next()?;
        specifiers = format!("{keyword} {}", ty.child(Role::Tag).map_or(typedef.name(), Node::text));
        edit = Edit::new().replace(declared.declaration.span(), format!("{specifiers} {};", members.text()));
    }
    for name in typedef.uses() {
        edit = edit.replace(name.span(), &specifiers);
        if before.is_empty() && after.is_empty() {
            continue;
        }
        let shapes: Vec<Node> = name.parent().declared().map(|declared| declared.shape()).collect();
        if shapes.is_empty() || name.parent().kind() == Kind::Function {
            return None;
        }
        for shape in shapes {
            edit = edit.insert(shape.span().start, format!("{before}(")).insert(shape.span().end, format!("){after}"));
        }
    }
    Some(edit.moved())
}

fn without_tag(tag: Symbol) -> Option<Edit> {
    let definition = tag.definition()?;
    let name = definition.child(Role::Tag)?;
    match tag.uses().collect::<Vec<_>>()[..] {
        [] if definition.parent().declared().next().is_some() => Some(Edit::new().delete(name.span())),
        [only] if definition.parent().declared().next().is_none() && only.enclosing(Kind::Parameter).is_none() => Some(
            remove_statement(definition.parent()).replace(only.span(), definition.child(Role::Body)?.text()).moved(),
        ),
        _ => None,
    }
}

#[test]
fn wraps_declarators() {
    use crate::passes::testing::*;
    offers(propose, "typedef int row[4]; row *p;", "int (*p)[4];");
    offers(propose, "typedef struct { int a; } S; S x;", "struct { int a; } x;");
    offers(propose, "typedef struct { int a; } S; S x; S y;", "struct S { int a; }; struct S x; struct S y;");
    offers(propose, "struct S { int a; }; struct S x;", "struct { int a; } x;");
    offers_nothing(propose, "typedef int *P; P f() { return 0; }");
}
