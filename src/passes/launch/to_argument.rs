//! Passes a value in as an argument, where the compiler still cannot see it; likewise local memory.
//!
//! `kernel void k(global int *in) { int a = in[3] * 2; … }` → `kernel void k(global int *in, int a) { … }`

use crate::case::{Change, Edit};
use crate::launch::{Arg, Data, Element};
use crate::passes::Subject;
use crate::passes::rewrite::{largest_first, remove_declared, replaceable};
use crate::syntax::{Declared, Kind, Node, Role, Space, SymbolKind, Type};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let Some(kernel) =
        subject.kernel.filter(|kernel| kernel.declared_symbol().is_some_and(|symbol| symbol.names().count() == 1))
    else {
        return Vec::new();
    };
    let variables = subject.program.symbols_of(SymbolKind::Variable).map(|variable| variable.declared());
    let from_variables = variables.filter(|declared| kernel.contains(declared.name)).filter_map(|declared| {
        let (declaration, arg) = parameter_for(subject, declared)?;
        Some(remove_declared(declared).and(added(kernel, declaration, arg)?))
    });
    let name = subject.program.unused_name("arg");
    let from_expressions = replaceable(subject)
        .into_iter()
        .filter(|node| kernel.contains(*node) && node.role() != Role::Value)
        .filter_map(|node| {
            let number = node.ty().number().filter(|_| node.token_count() > 3)?;
            let arg = Arg::Value(Data::filled(Element::Number(number), 1, *subject.seen.values.get(&node.id())?));
            let alike = kernel.subtree().filter(|other| other.is_read_expression() && other.tokens().eq(node.tokens()));
            // Two of these at once would give two parameters one name.
            let edit =
                Edit::new().replace(kernel.declared().next()?.name.span(), kernel.declared_symbol()?.name()).moved();
            Some(alike.fold(Edit::new(), |edit, other| edit.replace(other.span(), &name)).and(edit).and(added(
                kernel,
                format!("{number} {name}"),
                arg,
            )?))
        });
    largest_first(from_variables.chain(from_expressions))
}

fn parameter_for(subject: &Subject, declared: Declared) -> Option<(String, Arg)> {
    let name = declared.name.text();
    let ty = declared.name.ty();
    if let (Space::Local, Type::Array(..), Kind::ArrayOf) =
        (declared.declaration.space(), ty, declared.declarator.kind())
    {
        let is_flat = declared.declarator == declared.name.parent();
        return is_flat
            .then_some((format!("{} *{name}", declared.specifiers()), Arg::Local(subject.program.layout(ty)?.size)));
    }
    let value = declared.value()?.without_parentheses();
    let value = value.value().map(crate::launch::Value::Integer).or(subject.seen.values.get(&value.id()).copied())?;
    let Type::Number(number) = *ty else { return None };
    Some((format!("{number} {name}"), Arg::Value(Data::filled(Element::Number(number), 1, value))))
}

fn added(kernel: Node, declaration: String, arg: Arg) -> Option<Edit> {
    Some(Edit::new().insert(kernel.signature()?.span().end - 1, format!(", {declaration}")).change(Change::AddArg(arg)))
}

#[test]
fn adds_the_argument_to_the_launch() {
    use crate::passes::testing::*;
    let results =
        || results(propose, &case(&in_kernel("local int t[4]; short a = 3; t[0] = a;"), LAUNCH), &Default::default());
    let scalar = find(results(), "kernel void k(global int *o, int n, short a) { local int t[4]; t[0] = a; }");
    assert_eq!(*scalar.launch.args()[2].data().unwrap().bytes, [3, 0]);
    let local = find(results(), "kernel void k(global int *o, int n, local int *t) { short a = 3; t[0] = a; }");
    assert_eq!(local.launch.args()[2], Arg::Local(16));
}
