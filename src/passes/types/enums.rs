//! Writes an enum's values as numbers, and its type as `int`.
//!
//! `enum mode { A, B }; enum mode m = B;` → `int m = 1;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{remove_statement, replace_by_literal};
use crate::syntax::{Kind, Node, Role};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    subject.program.all(Kind::Enum).filter_map(as_numbers).collect()
}

fn as_numbers(definition: Node) -> Option<Edit> {
    let enumerators =
        definition.child(Role::Body)?.children().filter_map(|enumerator| enumerator.all(Kind::Name).next()?.symbol());
    let uses = enumerators.flat_map(|enumerator| enumerator.uses()).filter(|name| !definition.contains(*name));
    let numbers: Edit =
        uses.map(|name| Some(replace_by_literal(name, &name.value()?.to_string()))).collect::<Option<_>>()?;
    let tag = definition.child(Role::Tag).and_then(Node::symbol);
    let types: Edit =
        tag.iter().flat_map(|tag| tag.uses()).map(|name| Edit::new().replace(name.parent().span(), "int")).collect();
    let own = match definition.parent() {
        declaration if declaration.is_statement() || declaration.role() == Role::Item => {
            declaration.declared().next().is_none().then(|| remove_statement(declaration))
        }
        _ => None,
    };
    Some(own.unwrap_or(Edit::new().replace(definition.span(), "int")).and(numbers).and(types))
}

#[test]
fn takes_the_type_along() {
    use crate::passes::testing::*;
    offers(propose, "enum mode { A = -2, B }; enum mode f() { return 1 - B; }", "int f() { return 1 - -1; }");
    offers(propose, "typedef enum { A, B } mode; constant mode m = B;", "typedef int mode; constant mode m = 1;");
    offers_nothing(propose, "enum mode f();");
}
