//! Puts a function's body in the place of its calls.
//!
//! `int f(int a) { a++; return a * 2; }` … `x = f(n);` → `{ int a = n; a++; x = a * 2; }`

use std::collections::HashMap;

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{fitted, largest_first, remove_statement, statements_of, text_with};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind};

/// With more calls than this, only a tiny function would gain.
const MAX_CALLS: usize = 3;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let inlined = |function: Symbol| {
        let definition = function
            .definition()
            .filter(|_| (1..=MAX_CALLS).contains(&function.uses().len()) && !function.is_overloaded())?;
        let calls: Option<Edit> =
            function.calls().map(|call| inline(definition, call).filter(|_| !definition.contains(call))).collect();
        let declarations: Edit =
            function.declarations().map(|declared| remove_statement(declared.declaration)).collect();
        Some(declarations.and(calls?).moved())
    };
    largest_first(subject.program.symbols_of(SymbolKind::Function).filter_map(inlined))
}

fn inline(function: Node, call: Node) -> Option<Edit> {
    let mut body = statements_of(function.child(Role::Body)?);
    let result = body.pop_if(|last| last.kind() == Kind::Return).and_then(|last| last.child(Role::Value));
    let statement = call.ancestors().find(|outer| outer.is_statement())?;

    // What each of the function's own names becomes: an argument, or a name that is free in the caller.
    let mut meanings: HashMap<usize, (String, u8)> = HashMap::new();
    let caller = call.enclosing(Kind::Function)?;
    for symbol in function.mentions().filter(|symbol| symbol.is_variable() && function.contains(symbol.declared().name))
    {
        if caller.tokens().any(|token| token == symbol.name()) {
            meanings.insert(symbol.index(), (function.program().unused_name(symbol.name()), 16));
        }
    }
    let mut bound = Vec::new();
    for (parameter, argument) in function.parameters().into_iter().zip(call.arguments()) {
        let symbol = parameter.declared_symbol()?;
        let keeps_type = argument.ty() == symbol.ty() || symbol.ty().number().is_none() || argument.value().is_some();
        if symbol.is_unchanging()
            && argument.is_pure()
            && keeps_type
            && (symbol.uses().len() < 2 || argument.token_count() < 5)
        {
            meanings.insert(symbol.index(), (argument.text().into(), argument.precedence()));
        } else {
            bound.push((parameter, argument));
        }
    }
    let exit = function.program().unused_name("done");
    let translate = |node: Node| {
        text_with(node, |inner| match inner.kind() {
            Kind::Return => Some(format!("goto {exit};")),
            _ => meanings.get(&inner.symbol()?.index()).map(|(text, precedence)| fitted(inner, text, *precedence)),
        })
    };

    let mut before: String = bound
        .iter()
        .map(|(parameter, argument)| format!("{} = {};\n", translate(*parameter), argument.text()))
        .collect();
    before.extend(body.iter().map(|statement| translate(*statement) + "\n"));
    if body.iter().any(|statement| statement.all(Kind::Return).next().is_some()) {
        before += &format!("{exit}:;\n");
    }
    let value = result.map_or(String::new(), |result| format!("({})", translate(result)));
    let edit = Edit::new().replace(call.span(), value);
    Some(match statement.parent().kind() {
        _ if before.is_empty() => edit,
        Kind::Block => edit.insert(statement.span().start, before),
        _ => edit.insert(statement.span().start, format!("{{ {before}")).insert(statement.span().end, "}"),
    })
}

#[test]
fn substitutes_arguments_and_renames_clashes() {
    use crate::passes::testing::*;
    let with = |function: &str, body: &str| format!("{function} {}", in_kernel(body));
    offers(propose, &with("int f(int a) { return a * 2; }", "*o = f(n + 1);"), &in_kernel("*o = ((n + 1) * 2);"));
    offers(propose, &with("void f(int n) { n++; }", "if (n) f(1);"), &in_kernel("if (n) { int n2 = 1; n2++; ; }"));
    offers_nothing(propose, "int f(int a) { return f(a); }");
}
