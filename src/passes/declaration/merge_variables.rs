//! Lets one variable or parameter do the work of two.
//!
//! `int a = 1; int b = n; *o = a + b;` → `int a = 1; a = n; *o = a + a;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::remove_variable;
use crate::syntax::{Kind, Symbol, SymbolKind};

/// Most pairs fail, so each variable tries only its nearest partners.
const PARTNERS: usize = 3;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in subject.program.all(Kind::Function) {
        let declared_here = function
            .subtree()
            .filter_map(|node| node.symbol().filter(|symbol| symbol.is_variable() && symbol.declared().name == node));
        let variables: Vec<Symbol> = declared_here.collect();
        for &gone in variables.iter().rev() {
            let fits = |kept: &&Symbol| {
                let same_kind = kept.ty() == gone.ty() || (kept.ty().admits(gone.ty()) && gone.ty().admits(kept.ty()));
                **kept != gone && same_kind && gone.uses().all(|name| kept.is_visible_at(name))
            };
            let mut partners: Vec<&Symbol> = variables.iter().filter(fits).collect();
            partners.sort_by_key(|kept| (kept.ty() != gone.ty(), kept.index().abs_diff(gone.index())));
            edits.extend(partners.into_iter().take(PARTNERS).flat_map(|&kept| merged(subject, gone, kept)));
        }
    }
    edits
}

/// Without the initial value of the variable that goes, and with it as an assignment.
fn merged(subject: &Subject, gone: Symbol, kept: Symbol) -> Vec<Edit> {
    let Some(removal) = remove_variable(subject, gone) else { return Vec::new() };
    let renamed = gone
        .uses()
        .fold(Edit::new().relying_on(kept.declared().name.span()), |edit, name| edit.replace(name.span(), kept.name()));
    let declared = gone.declared();
    let mut edits = vec![removal.clone().and(renamed.clone())];
    if let Some(value) = declared
        .value()
        .filter(|value| value.is_expression() && kept.is_visible_at(*value) && gone.kind() == SymbolKind::Variable)
    {
        let assignment = format!("{} = {};", kept.name(), value.text());
        let is_alone = declared.is_alone();
        let removal = if is_alone {
            Edit::new().replace(declared.declaration.span(), assignment)
        } else {
            removal.insert(declared.declaration.span().end, assignment)
        };
        edits.push(removal.moved().and(renamed));
    }
    edits
}

#[test]
fn merges_like_with_like() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "int b = 2; *o = b;", "n = 2; *o = n;");
    offers(propose, "void f(int *a, int *b) { *a = *b; }", "void f(int *a) { *a = *a; }");
    offers_nothing(propose, &in_kernel("float2 v = 1; *o = v.x + n;"));
}
