//! Narrows every vector of one width to two lanes or to a scalar.
//!
//! `float4 v = (float4)(a, b, c, d); x = v.z;` → `float v = (float)(a); x = v;`

use std::collections::BTreeSet;

use crate::case::{Change, Edit};
use crate::passes::Subject;
use crate::passes::rewrite::keep_only;
use crate::syntax::{Kind, Node, Role, builtins};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let widths: BTreeSet<usize> =
        subject.program.all(Kind::Builtin).filter_map(|ty| ty.ty().vector()).map(|vector| vector.lanes).collect();
    let mut edits = Vec::new();
    if widths.len() > 1 {
        edits.push(narrowed(subject, &|lanes| lanes > 1, 1));
    }
    for &from in widths.iter().rev() {
        let narrower = [1, 2, 4].into_iter().filter(|&to| to < from);
        edits.extend(narrower.map(|to| narrowed(subject, &|lanes| lanes == from, to)));
    }
    edits
}

fn narrowed(subject: &Subject, is_affected: &dyn Fn(usize) -> bool, lanes: usize) -> Edit {
    let edits = subject.program.nodes().filter_map(|node| {
        let affected = |node: Node| node.ty().vector().filter(|vector| is_affected(vector.lanes));
        match node.kind() {
            Kind::Builtin => Some(Edit::new().replace(node.span(), affected(node)?.with_lanes(lanes).to_string())),
            Kind::Vector => {
                let items: Vec<Node> = affected(node).map(|_| node.arguments().collect())?;
                let kept = if items.iter().all(|item| item.ty().scalar().is_some()) { lanes } else { 1 };
                (kept < items.len())
                    .then(|| Edit::new().delete(items[kept - 1].span().end..items[items.len() - 1].span().end))
            }
            Kind::Member => {
                let owner = node.child(Role::Operand)?;
                let selector = node.child(Role::Member)?;
                let mut picked = owner.ty().vector()?.swizzle(selector.text())?;
                picked.truncate(affected(node).map_or(picked.len(), |_| lanes));
                let width = affected(owner).map_or(owner.ty().vector()?.lanes, |_| lanes);
                let digits: String = picked.iter().map(|lane| format!("{:x}", lane % width)).collect();
                let is_changed = affected(node).or(affected(owner)).is_some();
                is_changed.then(|| {
                    if width == 1 {
                        keep_only(node, owner)
                    } else {
                        Edit::new().replace(selector.span(), format!("s{digits}"))
                    }
                })
            }
            Kind::Call => {
                let target = builtins::conversion(node.builtin()?)
                    .filter(|target| target.is_vector() && is_affected(target.lanes));
                match target {
                    Some(target) => Some(Edit::new().replace(
                        node.callee()?.span(),
                        node.builtin()?.replacen(&target.to_string(), &target.with_lanes(lanes).to_string(), 1),
                    )),
                    // An image gives four lanes whatever the kernel wants.
                    None if node.builtin()?.starts_with("read_image") => {
                        affected(node).map(|_| Edit::new().insert(node.span().end, &".xyzw"[..1 + lanes]))
                    }
                    None => None,
                }
            }
            _ => None,
        }
    });
    edits.collect::<Edit>().moved().change(Change::Refit)
}

#[test]
fn narrows_types_literals_swizzles_and_conversions() {
    use crate::passes::testing::*;
    let before = "float4 v = (float4)(n, 2, 3, 4); *o = convert_int4_sat(v).z;";
    offers_in_kernel(propose, before, "float v = (float)(n); *o = convert_int_sat(v);");
    offers_in_kernel(propose, before, "float2 v = (float2)(n, 2); *o = convert_int2_sat(v).s0;");
    offers_nothing(propose, &in_kernel("*o = n;"));
}
