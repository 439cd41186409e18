//! Keeps a private variable in memory, where the optimiser cannot follow its value.
//!
//! `int i = 0;` → `volatile int i = 0;`

use super::Site;
use crate::syntax::{Declared, Kind, Node, Program, Role, Space, Type, VariableUse};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let bodies = program.all(Kind::Function).filter_map(|function| Some((function, function.child(Role::Body)?)));
    let declarations =
        bodies.flat_map(|(function, body)| function.parameters().into_iter().chain(body.all(Kind::Declaration)));
    declarations.filter_map(site).collect()
}

fn site(declaration: Node) -> Option<Site> {
    declaration.declared().next()?;
    let is_plain = declaration.space() == Space::Private && !declaration.has_qualifier("static");
    let names = declaration.declared().filter_map(|declared| declared.name.symbol()).flat_map(|symbol| symbol.names());
    (is_plain && declaration.declared().all(may_be_volatile))
        .then(|| Site::about(names).before(declaration, "volatile "))
}

/// A pointer to it would need the qualifier too, and a constant expression cannot hold it.
fn may_be_volatile(Declared { name, declaration, .. }: Declared) -> bool {
    let Some(symbol) = name.symbol().filter(|symbol| symbol.is_variable()) else { return false };
    let mut ty = symbol.ty();
    while let (Type::Array(element, _), Kind::Declaration) = (ty, declaration.kind()) {
        ty = element;
    }
    matches!(ty, Type::Number(_) | Type::Bool | Type::Record(_))
        && !symbol.qualifiers().is_volatile
        && symbol.uses().all(|name| name.is_evaluated() && name.access() != VariableUse::Address)
}

#[test]
fn takes_only_what_nothing_points_to() {
    use super::testing::*;
    rewrites_body(sites, "for (int i = 0, j; i < n; i++);", "for (volatile int i = 0, j; i < n; i++);");
    rewrites_body(sites, "float4 t[2]; t[n].x = 1;", "volatile float4 t[2]; t[n].x = 1;");
    rewrites(
        sites,
        "int f(int a, int *b);int f(int a, int *b) { return a; }",
        "int f(int a, int *b);int f(volatile int a, int *b) { return a; }",
    );
    for body in
        ["int a, *p = &a;", "int t[2]; vstore2(0, 0, t);", "local int a;", "const int a = 2; *o = sizeof(char[a]);"]
    {
        leaves_body(sites, body);
    }
}
