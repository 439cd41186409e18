//! The faults behind other faults. A fault ends its work-item, so one that is accepted would hide all that come after it.

use std::collections::HashSet;
use std::time::Duration;

use super::mend;
use crate::case::Case;
use crate::events::SilentReporter;
use crate::interpreter::{Finding, FindingKind, Interpretation, Site, Target, Wanted};
use crate::problem::Problem;
use crate::sides::interpret;

/// Those that `first` does not have, at their places in `original`.
pub(crate) fn hidden_faults(
    original: &Case,
    first: &Interpretation,
    target: &Target,
    timeout: Option<Duration>,
) -> Result<Vec<Finding>, Problem> {
    let mut known: Vec<Finding> = first.all_findings().cloned().collect();
    let shown = known.len();
    let mut case = original.clone();
    let mut answer = first.clone();
    let mut seen = HashSet::from([case.digest()]);
    // Each round takes some code away, so they come to an end.
    while answer.ending.is_err() {
        let ends_item =
            |finding: &&Finding| finding.kind != FindingKind::Invalid && finding.kind != FindingKind::Unfinished;
        // A helper may be called wrongly from several places, so it is the call that goes.
        let at_call = |fault: &Finding| match fault.calls.last() {
            Some(&call) => Finding { site: Some(call), related: None, ..fault.clone() },
            None => fault.clone(),
        };
        let faults: Vec<Finding> = answer.all_findings().filter(ends_item).map(at_call).collect();
        let Some(cut) = mend::without(&case, faults.iter()).filter(|cut| seen.insert(cut.digest())) else { break };
        case = cut;
        answer = interpret(&case, &Default::default(), target, Wanted::AllFaults, timeout, &SilentReporter)?;
        // A cut may leave a variable unset, or a loop without its end.
        let is_sound = |finding: &&Finding| {
            !finding.kind.is_gap()
                && !matches!(finding.kind, FindingKind::UnspecifiedValue | FindingKind::UnspecifiedOutput)
        };
        for fault in answer.all_findings().filter(is_sound).filter_map(|fault| moved(fault, &case, original)) {
            if known
                .iter()
                .all(|other| (other.kind, other.site, &other.calls) != (fault.kind, fault.site, &fault.calls))
            {
                known.push(fault);
            }
        }
    }
    Ok(known.split_off(shown))
}

fn moved(fault: &Finding, cut: &Case, original: &Case) -> Option<Finding> {
    let site_in_original = |site: Site| {
        let node = cut.program().node(site.0 as usize);
        let tokens: Vec<usize> = node.token_range().filter_map(|token| cut.origin(token)).collect();
        let holds_them = |own: &crate::syntax::Node| {
            own.kind() == node.kind() && tokens.iter().all(|token| own.token_range().contains(token))
        };
        // The innermost comes last.
        original.program().nodes().rfind(holds_them).filter(|_| !tokens.is_empty()).map(|own| Site(own.id() as u32))
    };
    Some(Finding {
        site: Some(site_in_original(fault.site?)?),
        related: fault.related.as_ref().and_then(|(site, label)| Some((site_in_original(*site)?, label.clone()))),
        calls: fault.calls.iter().filter_map(|&call| site_in_original(call)).collect(),
        ..fault.clone()
    })
}
