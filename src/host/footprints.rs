//! What the model is told of a launch: the bytes that it has touched, and what became of those that were not set.

use super::finding::argument_at;
use crate::api::{Bytes, Footprint};
use crate::case::Case;
use crate::interpreter::{Cause, Certainty, Finding, FindingKind, Interpretation, OutputMemory, Site, Touched};
use crate::launch::{Arg, signature};
use crate::syntax::{Space, Type};

/// Stands in the bytes that nothing has set. An output that still holds it is a copy of those, and is not computed.
pub(crate) const FILLER: u8 = 0xA7;

/// Those of a launch that is not interpreted.
pub(crate) fn by_signature(case: &Case) -> Vec<Footprint> {
    let is_const = |parameter: signature::Parameter| match parameter.node.ty() {
        Type::Pointer(_, pointee) => pointee.is_const || pointee.space == Space::Constant,
        _ => !parameter.node.tokens().any(|token| token.ends_with("write_only") || token.ends_with("read_write")),
    };
    let parameters = case.kernel().map(signature::parameters).unwrap_or_default();
    parameters
        .into_iter()
        .map(|parameter| Footprint { is_const: is_const(parameter), ..Footprint::default() })
        .collect()
}

/// The argument with bytes that nothing has set, of which this site is the parameter.
fn unset_argument_at(case: &Case, unset: &[Bytes], site: Site) -> Option<usize> {
    argument_at(case, site).filter(|&index| unset.get(index).is_some_and(|unset| !unset.is_empty()))
}

/// Whether a finding is about a value that the kernel has loaded from such bytes.
pub(crate) fn comes_from_unset(finding: &Finding, case: &Case, unset: &[Bytes]) -> bool {
    let origin = finding.related.as_ref().map(|(site, _)| *site).or(finding.site);
    matches!(finding.kind, FindingKind::UnspecifiedValue | FindingKind::UnspecifiedOutput)
        && origin.is_some_and(|site| unset_argument_at(case, unset, site).is_some())
}

pub(crate) fn of(case: &Case, answer: &Interpretation, unset: &[Bytes]) -> Vec<Footprint> {
    let mut footprints = by_signature(case);
    let Ok(outputs) = &answer.ending else { return footprints };
    let is_whole = answer.groups.is_whole() && !answer.all_findings().any(|finding| finding.kind.is_gap());
    for ((footprint, output), arg) in footprints.iter_mut().zip(&outputs.memories).zip(case.launch.args()) {
        // The first argument with the same memory stands for both.
        footprint.is_whole = is_whole && matches!(arg, Arg::SameAs(_));
        let Some(output) = output else { continue };
        let Some(Touched { is_read, all: Some(all), written: Some(written) }) = output.touched.clone() else {
            footprint.is_const &= !output.is_written();
            continue;
        };
        *footprint = Footprint {
            is_whole,
            is_read,
            has_atomics: output.has_atomics,
            touched: all,
            written,
            ..footprint.clone()
        };
        if is_whole && unset.iter().any(|unset| !unset.is_empty()) {
            follow_unset(footprint, output, case, unset);
        }
    }
    footprints
}

fn follow_unset(footprint: &mut Footprint, output: &OutputMemory, case: &Case, unset: &[Bytes]) {
    const MAX_STRETCHES: usize = 1 << 13;
    let mut known: Option<(Site, Option<usize>)> = None;
    for (_, component, certainty) in output.uncertain() {
        let Certainty::Unspecified(mark) = certainty else { continue };
        if mark.cause() != Some(Cause::Unset) || !footprint.written.contains(&component.offset) {
            continue;
        }
        let site = mark.site();
        known = known.filter(|(own, _)| *own == site).or_else(|| Some((site, unset_argument_at(case, unset, site))));
        let Some((_, Some(source))) = known else { continue };
        if output.bytes()[component.range()].iter().all(|&byte| byte == FILLER) {
            footprint.copied_unset.insert(component.range());
        } else {
            footprint.computed_from_unset.insert(component.range());
            footprint.unset_source.get_or_insert_with(|| {
                let kernel = case.launch.call.as_ref().map_or("", |call| &call.kernel);
                let name = case.argument_name(source);
                (source as u32, format!("`{kernel}` computes with bytes of `{name}` that nothing has set"))
            });
        }
        if footprint.copied_unset.len() + footprint.computed_from_unset.len() > MAX_STRETCHES {
            return;
        }
    }
}
