//! What has come of replaying an application's calls, in words and as JSON.

use std::path::Path;

use serde_json::{Value, json};

use crate::capture::Recording;
use crate::engine::Stopped;
use crate::plural::{counted, grouped};
use crate::runtime::{Investigation, RuntimeFinding};
use crate::trace::UNKNOWN_ERROR;
use crate::worker;

/// It holds no name of the user's.
pub(super) fn overview(Investigation { recorded, replayed, runs, finding, .. }: &Investigation) -> Option<String> {
    let calls = match replayed == recorded {
        true => format!("Its {}", counted(*replayed, "call")),
        false => format!("The first {} of its {}", grouped(*replayed as u64), counted(*recorded, "call")),
    };
    match finding {
        RuntimeFinding::Nothing if *replayed == 0 => None,
        RuntimeFinding::Nothing => Some(format!("{calls} passed in {}.", counted(*runs as usize, "replay"))),
        RuntimeFinding::Unclear(why) => Some(why.clone()),
        RuntimeFinding::Reduced { evidence, folder, .. } => Some(format!(
            "{calls} fail in a replay, and were reduced to {}: see {}.",
            evidence.plan.length(),
            report_in(folder)
        )),
    }
}

/// From the output folder.
fn report_in(folder: &Path) -> String {
    format!("{}/report.md", folder.file_name().unwrap_or_default().display())
}

pub(super) fn note(investigation: &Investigation) -> Option<String> {
    let why =
        investigation.stopped.as_ref().filter(|_| !matches!(investigation.finding, RuntimeFinding::Reduced { .. }))?;
    let which =
        if investigation.replayed == 0 { "its calls were not replayed" } else { "its later calls were not replayed" };
    Some(format!("note: {which}, because {why}"))
}

/// A call that the driver has refused just before the application's end.
pub(super) fn last_refusal(recording: &Recording) -> Option<String> {
    const LAST_CALLS: usize = 4;
    let mut last = recording.trace.calls.iter().rev().take(LAST_CALLS).filter(|_| recording.stopped.is_none());
    let (name, status) =
        last.find_map(|call| Some((call.name(), call.refused.filter(|&status| status != UNKNOWN_ERROR)?)))?;
    Some(format!("note: one of its last calls, {name}, failed with {}", worker::error_name(status)))
}

pub(super) fn paragraph(investigation: &Investigation) -> Option<String> {
    let RuntimeFinding::Reduced { folder, evidence, stopped, can_resume, tracker } = &investigation.finding else {
        return None;
    };
    let report = folder.join("report.md");
    let report = report.display();
    let (party, advice) = match (evidence.doubts.is_empty(), stopped) {
        (false, _) => {
            ("a replay of the calls fails", format!("This is not known to be a driver's bug: read {report} first."))
        }
        (true, Stopped::Fixpoint) => {
            let place = tracker.map(|tracker| format!(" to {tracker}")).unwrap_or_default();
            ("the driver is at fault", format!("Post {report}{place} and attach the reproducer.zip beside it."))
        }
        (true, _) => {
            ("the driver is at fault", format!("{report} may hold more of your code and data than the failure needs."))
        }
    };
    let cut_short = (*stopped != Stopped::Fixpoint).then(|| match can_resume {
        false => "The search was cut short.".to_owned(),
        true => "The search was cut short. The same command goes on from it.".to_owned(),
    });
    let lines = [format!("{party}: {}, in {}", evidence.title(), evidence.rate)]
        .into_iter()
        .chain(evidence.listing())
        .chain(cut_short)
        .chain([advice]);
    Some(format!("\n{}", lines.collect::<Vec<_>>().join("\n").replace('\n', "\n  ")))
}

pub(super) fn json(Investigation { recorded, replayed, runs, finding, .. }: &Investigation) -> Value {
    let mut json = json!({ "recorded": recorded, "replayed": replayed, "runs": runs });
    if let RuntimeFinding::Reduced { folder, evidence, .. } = finding {
        json["report"] = report_in(folder).into();
        json["guard"] = json!(evidence.guard);
    }
    json
}
