//! Puts the value that a variable is given in the place of the reads that follow.
//!
//! `int a = n + 1; *o = a * 2;` → `*o = (n + 1) * 2;`
//! `a = n; a ^= 3; *o = a;` → `a = n; *o = a ^ 3;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{UNARY, largest_first, remove_discarded, remove_variable, replace_expression};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind, VariableUse};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for variable in subject.program.symbols().filter(|symbol| symbol.is_variable()) {
        let value = variable.declared().value().filter(|value| value.is_expression());
        if variable.is_unchanging() {
            edits.extend(value.into_iter().flat_map(|value| everywhere(subject, variable, value)));
            edits.extend(constant_parameter(subject, variable));
            continue;
        }
        let stores = variable
            .uses()
            .map(Node::parent)
            .filter(|store| store.kind() == Kind::Assign && store.parent().kind() == Kind::Evaluate);
        let stores = stores.filter(|store| store.target().and_then(Node::symbol) == Some(variable));
        edits.extend(stores.chain(value.map(Node::parent)).filter_map(|store| forward(variable, store)));
    }
    largest_first(edits)
}

fn substitute<'a>(names: impl Iterator<Item = Node<'a>>, text: &str, precedence: u8) -> Edit {
    names.map(|name| replace_expression(name, text, precedence)).collect()
}

/// Where the value has another type, it is tried as it is, and then with a cast.
fn everywhere(subject: &Subject, variable: Symbol, value: Node) -> Vec<Edit> {
    let uses = variable.uses().len();
    let mut forms = vec![(value.text().to_owned(), value.precedence())];
    if let Some(number) = variable.ty().number().filter(|_| value.ty() != variable.ty()) {
        forms.push((format!("({number})({})", value.text()), UNARY));
    }
    let may_gain = uses > 0 && (uses - 1) * value.token_count() < uses + 5;
    let inlined = |(text, precedence): (String, u8)| {
        Some(remove_variable(subject, variable)?.moved().and(substitute(variable.uses(), &text, precedence)))
    };
    forms.into_iter().filter(|_| may_gain).filter_map(inlined).collect()
}

/// A helper's parameter for which every call passes the same constant.
fn constant_parameter(subject: &Subject, variable: Symbol) -> Option<Edit> {
    let function = Some(variable.scope()).filter(|_| variable.kind() == SymbolKind::Parameter)?;
    let index = function.parameters().iter().position(|parameter| *parameter == variable.declared().declaration)?;
    let mut arguments = function.declared_symbol()?.calls().filter_map(|call| call.arguments().nth(index));
    let first = arguments.next().filter(|first| first.mentions().next().is_none() && first.is_pure())?;
    arguments.all(|other| other.text() == first.text()).then_some(())?;
    Some(remove_variable(subject, variable)?.moved().and(substitute(variable.uses(), first.text(), first.precedence())))
}

/// Moves the value of one store, or of the initialiser, to the reads before the next store.
fn forward(variable: Symbol, store: Node) -> Option<Edit> {
    let name = variable.name();
    let value = store.children().last()?;
    let stored = match store.operator().trim_end_matches('=') {
        "" => format!("({})", value.text()),
        operator => format!("({name} {operator} ({}))", value.text()),
    };
    let mut edit = Edit::new();
    let following = std::iter::successors(store.parent().next_sibling(), |statement| statement.next_sibling());
    for statement in following {
        let names: Vec<Node> = statement.subtree().filter(|node| node.symbol() == Some(variable)).collect();
        let overwrites = statement
            .child(Role::Value)
            .filter(|next| next.kind() == Kind::Assign && next.target() == names.first().copied());
        let reads = &names[usize::from(overwrites.is_some())..];
        // Past a store that may not happen, the variable is left with what it held before, if it held anything.
        if let Some(write) = reads.iter().position(|name| name.access() != VariableUse::Read) {
            (store.kind() == Kind::Assign).then_some(())?;
            edit = edit.and(substitute(reads[..write].iter().copied(), &stored, 16));
            break;
        }
        edit = edit.and(substitute(reads.iter().copied(), &stored, 16));
        if let Some(next) = overwrites {
            let operator = next.operator().trim_end_matches('=');
            if !operator.is_empty() {
                edit =
                    edit.replace(next.operator_span(), format!("= {stored} {operator} (")).insert(next.span().end, ")");
            }
            break;
        }
    }
    let removal = match store.kind() {
        Kind::Assign => remove_discarded(store),
        _ => Edit::new().delete(store.operator_span().start..store.span().end),
    };
    (!edit.is_empty()).then(|| removal.and(edit).moved())
}

#[test]
fn moves_values_to_their_reads() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a = n + 1; *o = a * 2;", "*o = (n + 1) * 2;");
    offers_in_kernel(propose, "uchar a = n; *o = a;", "*o = (uchar)(n);");
    offers_in_kernel(propose, "int a = n; a ^= 3; *o = a;", "int a; a = (n) ^ (3); *o = a;");
    offers_in_kernel(propose, "n ^= 3; *o = n;", "*o = (n ^ (3));");
    offers_in_kernel(propose, "n = *o; if (n) n++; *o = n;", "if ((*o)) n++; *o = n;");
    offers_nothing(propose, &in_kernel("int a = n; while (a) a--;"));
}
