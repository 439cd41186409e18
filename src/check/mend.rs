//! Cutting a case's faults and gaps away, so that what is left can be checked in full.
//!
//! The interpreter stops at the first fault, and so a search cannot tell one that it uncovers from one that it adds.
//! Here they are cut one by one with no driver involved, and only a case that ends up clean is tried.

use crate::case::{Case, Change, Edit, Patch};
use crate::interpreter::{Finding, FindingKind};
use crate::launch::Range;
use crate::oracle::{Prediction, Status};
use crate::syntax::{Kind, Node, Role, Space, Type};

/// Each cut costs a run of the interpreter and a build, before the search has won anything.
const MAX_CUTS: usize = 24;

/// How much to take around a finding.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    /// The expression becomes a constant, or the variable gets a value.
    Value(i128),
    Statement,
}

/// What `attempt` first makes of a clean version of the case. `predict` gives `None` once it has no more time.
pub(crate) fn with_flaws_cut<T, E>(
    case: &Case,
    predict: impl Fn(&Case) -> Result<Option<Prediction>, E>,
    mut attempt: impl FnMut(Case, &Prediction) -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let Some(first) = predict(case)? else { return Ok(None) };
    let mut tried = Vec::new();
    for depth in [Depth::Value(1), Depth::Value(0), Depth::Statement] {
        let mut cut = case.clone();
        let mut prediction = first.clone();
        for _ in 0..MAX_CUTS {
            let edit: Edit = prediction.findings().filter_map(|finding| edit_for(&cut, finding, depth)).collect();
            if edit.is_empty() {
                break;
            }
            cut = Patch::of([&edit]).apply(&cut);
            let Some(next) = predict(&cut)? else { return Ok(None) };
            prediction = next;
        }
        if prediction.status() == Status::Clean && !tried.contains(&cut.digest()) {
            tried.push(cut.digest());
            if let Some(found) = attempt(cut, &prediction)? {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

/// The case with a 1 for each faulty value, and without each other faulty statement. `None` if that changes nothing.
pub(super) fn without<'a>(case: &Case, faults: impl Iterator<Item = &'a Finding>) -> Option<Case> {
    let edit: Edit = faults.filter_map(|fault| edit_for(case, fault, Depth::Value(1))).collect();
    (!edit.is_empty()).then(|| Patch::of([&edit]).apply(case))
}

fn edit_for(case: &Case, finding: &Finding, depth: Depth) -> Option<Edit> {
    let range = &case.launch.call.as_ref()?.range;
    let one_group =
        range.local.clone().map(|global| Range { global, ..range.clone() }).filter(|smaller| smaller != range);
    if let Some(smaller) = one_group.filter(|_| matches!(finding.kind, FindingKind::Unfinished | FindingKind::TooLarge))
    {
        return Some(Edit::new().change(Change::SetRange(smaller)));
    }
    let origin =
        finding.related.as_ref().filter(|_| finding.kind == FindingKind::UnspecifiedValue).map(|(site, _)| *site);
    let node = case.program().node(origin.or(finding.site)?.0 as usize);
    if node.role() == Role::Declarator && node.kind() == Kind::Name {
        return initialised(node);
    }
    // A name that nothing declares stands for its whole call.
    let node = if node.parent().callee() == Some(node) { node.parent() } else { node };
    let literal = |value| node.ty().literal(value).or_else(|| (*node.ty() == Type::Unknown).then(|| value.to_string()));
    match depth {
        Depth::Value(value)
            if node.is_read_expression()
                && !node.is_discarded()
                && finding.kind != FindingKind::Unfinished
                && literal(value).is_some() =>
        {
            Some(Edit::new().replace(node.span(), literal(value)?))
        }
        _ => without_statement(node, finding.kind == FindingKind::Unfinished),
    }
}

fn initialised(name: Node) -> Option<Edit> {
    let declared = name.symbol()?.declared();
    let is_plain = declared.declaration.kind() == Kind::Declaration
        && declared.value().is_none()
        && name.symbol()?.qualifiers().space == Space::Private;
    is_plain.then(|| {
        Edit::new().insert(declared.declarator.span().end, if name.ty().number().is_some() { " = 0" } else { " = {0}" })
    })
}

/// A declaration keeps its names, and a `return` its place.
fn without_statement(node: Node, takes_loop: bool) -> Option<Edit> {
    let around = || std::iter::once(node).chain(node.ancestors());
    let outer = around().find(|outer| takes_loop && outer.is_loop()).or_else(|| {
        around().find(|outer| {
            outer.is_statement()
                || (outer.role() == Role::Value && matches!(outer.parent().kind(), Kind::Initialised | Kind::Return))
        })
    })?;
    match outer.is_statement() {
        true => Some(Edit::new().replace(outer.span(), ";")),
        false => Some(Edit::new().replace(
            outer.span(),
            if outer.kind() == Kind::List || outer.ty().number().is_none() && !outer.ty().is_pointer() {
                "{0}"
            } else {
                "0"
            },
        )),
    }
}
