//! Removes the variables whose values reach nothing, with the stores to them.
//!
//! `int a = n, b = 1; a += b; b ^= a; *o = n;` → `*o = n;`

use std::collections::{HashMap, HashSet};

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::{keep_only, remove_declared, remove_discarded, wrap};
use crate::syntax::{Kind, Node, Role, Symbol, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let locals = subject.program.symbols().filter(|symbol| symbol.is_variable() && symbol.scope().kind() != Kind::Unit);
    let mut needs: HashMap<usize, Vec<Symbol>> = HashMap::new();
    let mut pending = Vec::new();
    for variable in locals.clone() {
        for name in variable.uses() {
            match beneficiary(name) {
                Some(owner) => needs.entry(owner.index()).or_default().push(variable),
                None => pending.push(variable),
            }
        }
        if variable.declared().value().is_some_and(|value| !value.is_pure()) && effects_alone(variable).is_none() {
            pending.push(variable);
        }
    }
    let mut live = HashSet::new();
    while let Some(variable) = pending.pop() {
        if live.insert(variable.index()) {
            pending.extend(needs.get(&variable.index()).into_iter().flatten());
        }
    }
    let edit: Edit = locals.filter(|variable| !live.contains(&variable.index())).map(removal).collect();
    if edit.is_empty() { Vec::new() } else { vec![edit] }
}

/// The variable whose value is all that this use of a name serves.
fn beneficiary(name: Node<'_>) -> Option<Symbol<'_>> {
    let whole = name
        .ancestors()
        .find(|outer| outer.kind() == Kind::Initialised || !is_part_of_value(*outer) || outer.is_discarded())?;
    let (owner, sources) = match whole.kind() {
        Kind::Initialised => {
            (whole.parent().declared().find(|declared| declared.declarator == whole)?.name.symbol()?, whole)
        }
        _ => {
            let target = whole.target().filter(|target| target.is_pure())?;
            (target.variable()?, if target.contains(name) { target } else { whole.child(Role::Right)? })
        }
    };
    (sources.is_pure() && owner.scope().kind() != Kind::Unit).then_some(owner)
}

fn is_part_of_value(node: Node) -> bool {
    node.is_expression() || matches!(node.kind(), Kind::List | Kind::Designated)
}

/// `int x = f();` → `f();`
fn effects_alone(variable: Symbol) -> Option<Edit> {
    let declared = variable.declared();
    let value = declared.value().filter(|value| value.is_expression() && declared.is_alone())?;
    Some(wrap(declared.declaration, value, "", ";"))
}

fn removal(variable: Symbol) -> Edit {
    let stores = variable
        .uses()
        .map(|name| name.place().parent())
        .filter(|store| store.is_discarded() && store.target().and_then(Node::variable) == Some(variable));
    let remove_store = |store: Node| match store.child(Role::Right).filter(|value| !value.is_pure()) {
        Some(value) => keep_only(store, value),
        None => remove_discarded(store),
    };
    let declared = variable.declared();
    let declaration = match declared.value() {
        _ if variable.kind() == SymbolKind::Parameter => None,
        Some(value) if !value.is_pure() => effects_alone(variable),
        _ => Some(remove_declared(declared)),
    };
    stores.map(remove_store).chain(declaration).collect()
}

#[test]
fn removes_cycles_and_keeps_effects() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int a = n, b = 1, c = 2; a += b; b ^= a; *o = c;", "int c = 2; *o = c;");
    offers_in_kernel(propose, "int a = atomic_inc(o); a = o[1]++;", "atomic_inc(o); o[1]++;");
    offers_nothing(propose, &in_kernel("int a = 1, *p = &a; a = 2; *o = *p;"));
}
