//! Replaces an array, struct or vector variable by one variable for each part that is used, or by a single one.
//!
//! `int a[4] = {n, 2}; a[1] += a[0];` → `int a = 2, a_0 = n; a += a_0;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::remove_declared;
use crate::syntax::{Kind, Node, Number, Role, Symbol, SymbolKind, Type, VariableUse};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let variables = subject
        .program
        .symbols_of(SymbolKind::Variable)
        .filter(|variable| variable.ty().scalar().is_none() && !variable.ty().is_pointer());
    variables.flat_map(|variable| [false, true].into_iter().filter_map(move |apart| split(variable, apart))).collect()
}

fn split(variable: Symbol, apart: bool) -> Option<Edit> {
    let declared = variable.declared();
    let mut parts: Vec<(Option<Vec<usize>>, Number, String)> = Vec::new();
    let mut edit = Edit::new();
    let mut declarations = String::new();
    for name in variable.uses() {
        let place = name.place();
        let number = place
            .ty()
            .number()
            .filter(|_| place.ty() != variable.ty() && (!apart || name.access() != VariableUse::Address))?;
        let path = path(name);
        let known = parts.iter().position(|part| part.1 == number && (!apart || part.0 == path));
        if known.is_none() {
            let own_name = if parts.is_empty() {
                variable.name().into()
            } else {
                name.program().unused_name(&format!("{}_{}", variable.name(), parts.len() - 1))
            };
            let space =
                ["local", "constant"].into_iter().find(|space| declared.declaration.has_qualifier(space)).unwrap_or("");
            let value =
                declared.value().map(|whole| format!("= {}", initial_value(whole, path.as_deref()).unwrap_or("0")));
            declarations += &format!("{space} {number} {own_name} {};\n", value.unwrap_or_default());
            parts.push((path, number, own_name));
        }
        edit = edit.replace(place.span(), &parts[known.unwrap_or(parts.len() - 1)].2);
    }
    let differs_from_single = parts.len() > 1 && parts.iter().all(|part| part.0.is_some());
    let edit = remove_declared(declared).insert(declared.declaration.span().end, declarations).moved().and(edit);
    (if apart { differs_from_single } else { !parts.is_empty() }).then_some(edit)
}

/// The positions that lead from a variable to the part that is used, if they are constants.
fn path(name: Node) -> Option<Vec<usize>> {
    let steps = name
        .ancestors()
        .take_while(|outer| name.place().contains(*outer))
        .filter(|step| step.kind() != Kind::Parentheses);
    let position = |step: Node| match (step.kind(), step.child(Role::Operand)?.ty()) {
        (Kind::Index, _) => step.child(Role::Index)?.value()?.try_into().ok(),
        (Kind::Member, Type::Record(tag)) => step
            .program()
            .symbol(*tag)
            .fields()
            .position(|field| Some(field) == step.child(Role::Member).and_then(Node::symbol)),
        (Kind::Member, Type::Number(vector)) => vector.swizzle(step.child(Role::Member)?.text())?.first().copied(),
        _ => Some(0),
    };
    steps.map(position).collect()
}

fn initial_value<'a>(whole: Node<'a>, path: Option<&[usize]>) -> Option<&'a str> {
    let mut value = whole;
    for step in 0.. {
        let position = path.and_then(|path| path.get(step)).copied().unwrap_or(0);
        value = match value.kind() {
            Kind::List => value.children().nth(position)?,
            Kind::Vector => value.arguments().nth(position).or(value.arguments().next())?,
            _ => break,
        };
    }
    value.ty().scalar().map(|_| value.text())
}

#[test]
fn splits_by_constant_index() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a[4] = {n, 2}; a[1] += a[0];", "int a = 2; int a_0 = n; a += a_0;");
    offers_in_kernel(propose, "local int t[4]; t[n] = t[1];", "local int t; t = t;");
    offers_nothing(propose, &in_kernel("int a[4]; int *p = a;"));
}
