//! A fault of an application's, in words and as JSON, with whose it is.

use annotate_snippets::Level;
use serde::Serialize;
use serde_json::{Value, json};

use super::diagnostic::{calls_json, code_of, diagnostic, place_json};
use super::rules::rule_and_advice;
use crate::api::HostFindingKind;
use crate::capture::{HostCall, HostFault, Step};
use crate::case::Case;
use crate::interpreter::{Finding, FindingKind, Site};
use crate::launch::Arg;
use crate::plural::counted;
use crate::report::Listing;
use crate::trace::UNKNOWN_ERROR;
use crate::worker;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Party {
    Host,
    Kernel,
    /// A kernel goes against the size or the flags that the host gave a buffer.
    HostOrKernel,
}

#[derive(Clone)]
pub(crate) struct AppFinding {
    /// `None` for a gap.
    pub at_fault: Option<Party>,
    pub text: String,
    pub json: Value,
    /// What it is about, in words that stay the same when lines move.
    pub code: String,
}

/// The same mistake in several processes is told once.
pub(crate) fn findings_in(faults: &[HostFault]) -> Vec<AppFinding> {
    let is_like = |own: &HostFault, other: &HostFault| {
        let [own_call, other_call] = [own, other].map(|fault| &fault.calls[0].0);
        own.kind == other.kind && own_call.name() == other_call.name() && own_call.frames() == other_call.frames()
    };
    let distinct =
        faults.iter().enumerate().filter(|(index, own)| !faults[..*index].iter().any(|other| is_like(own, other)));
    distinct.map(|(_, fault)| AppFinding::of_host(fault)).collect()
}

/// The argument whose parameter is named at this site.
pub(super) fn argument_at(case: &Case, site: Site) -> Option<usize> {
    let name = case.program().node(site.0 as usize);
    case.kernel()?.parameters().iter().position(|parameter| parameter.contains(name))
}

impl AppFinding {
    pub(super) fn of_host(HostFault { kind, message, calls, status }: &HostFault) -> AppFinding {
        let mut calls = calls.clone();
        if let Some(status) = *status {
            calls[0].1 = if status == UNKNOWN_ERROR {
                "fails".into()
            } else {
                format!("fails with {}", worker::error_name(status))
            };
        }
        let rule = rule_and_advice(*kind);
        let level = if rule.is_some() { Level::ERROR } else { Level::WARNING.with_name("gap") };
        let notes: Vec<_> =
            rule.into_iter().flat_map(|(rule, advice)| [(Level::NOTE, rule), (Level::HELP, advice)]).collect();
        let at_fault = rule.map(|_| Party::Host);
        let access = calls.iter().find(|(call, _)| call.number == 0).map(|(place, label)| {
            let mut json = place_json(place);
            json["message"] = json!(label);
            json
        });
        let mut json = place_json(&calls[0].0);
        json.as_object_mut().into_iter().for_each(|fields| _ = fields.remove("library"));
        json["message"] = json!(message);
        json["kind"] = json!(kind);
        json["work_item"] = Value::Null;
        json["related"] = json!(access);
        json["calls"] = json!([]);
        json["rule"] = json!(rule.map(|(rule, _)| rule));
        json["at_fault"] = json!(at_fault);
        json["host_calls"] = calls_json(&calls);
        AppFinding {
            at_fault,
            text: diagnostic(Some((level, message)), &calls, &notes),
            json,
            code: code_of(&calls[0].0),
        }
    }

    /// A gap that has no place.
    pub(super) fn gap(message: &str, calls: &[HostCall]) -> AppFinding {
        let calls: Vec<_> = calls.iter().map(|call| (call.clone(), String::new())).collect();
        let json = json!({
            "message": message,
            "kind": HostFindingKind::Unchecked,
            "work_item": null,
            "related": null,
            "calls": [],
            "rule": null,
            "at_fault": null,
            "host_calls": calls_json(&calls),
        });
        AppFinding { at_fault: None, text: format!("gap: {message}"), json, code: String::new() }
    }

    /// What the interpreter has found in a launch, beside the calls that may be its cause. `is_unset` says whether it
    /// is the use of bytes that the host has not set.
    pub fn of_kernel(listing: Listing, finding: &Finding, step: &Step, is_unset: bool) -> AppFinding {
        use FindingKind::{NullPointer, OutOfBounds, ReadOnly, WriteOnly};
        let args = listing.case.launch.args();
        let behind = |index: usize| step.calls.as_ref()?.behind.get(&(index as u32));
        let named = finding.related.as_ref().and_then(|(site, _)| argument_at(listing.case, *site));
        let cause = named.and_then(|index| {
            let (set_by, made_by) = behind(index)?;
            let name = listing.case.argument_name(index);
            Some(match (finding.kind, &args[index]) {
                (_, Arg::Memory(_)) if is_unset => {
                    (made_by.clone()?, format!("`{name}` was made here, with no contents"))
                }
                (OutOfBounds, Arg::Memory(memory)) => (
                    made_by.clone()?,
                    format!("`{name}` was made here, with {}", counted(memory.data.bytes.len(), "byte")),
                ),
                (OutOfBounds, Arg::Local(bytes)) => {
                    (set_by.clone(), format!("`{name}` is given {} here", counted(*bytes, "byte")))
                }
                (ReadOnly | WriteOnly, Arg::Memory(memory)) if memory.access != Default::default() => (
                    made_by.clone()?,
                    format!("`{name}` was made here, with CL_MEM_{}", memory.access.name().to_uppercase()),
                ),
                _ => return None,
            })
        });
        let failed = (0..args.len()).filter(|&index| finding.kind == NullPointer && args[index] == Arg::Null).find_map(
            |index| {
                let (set_by, made_by) = behind(index)?;
                let name = listing.case.argument_name(index);
                let made = made_by.clone().map(|made_by| (made_by, format!("this failed, and `{name}` is null")));
                Some(made.unwrap_or_else(|| (set_by.clone(), format!("`{name}` is set to null here"))))
            },
        );
        let cause = cause.or(failed);
        let party = match (is_unset, &cause) {
            (true, _) => Party::Host,
            (false, Some(_)) => Party::HostOrKernel,
            (false, None) => Party::Kernel,
        };
        let at_fault = (!finding.kind.is_gap()).then_some(party);
        let kernel = step.position().map_or("", |position| &position.kernel);
        let launch = step.calls.as_ref().map(|calls| (calls.launch.clone(), format!("the launch of `{kernel}`")));
        let calls: Vec<_> = launch.into_iter().chain(cause).collect();

        let mut finding = finding.clone();
        let rule = rule_and_advice(HostFindingKind::UnsetData).filter(|_| is_unset);
        if let Some((rule, _)) = rule {
            finding.rule = rule;
        }
        let advice: Vec<_> = rule.into_iter().map(|(_, advice)| (Level::HELP, advice)).collect();
        let mut json = listing.finding_json(&finding);
        if is_unset {
            json["kind"] = json!(HostFindingKind::UnsetData);
        }
        json["at_fault"] = json!(at_fault);
        json["kernel"] = json!(kernel);
        json["host_calls"] = calls_json(&calls);
        let text = format!("{}\n{}", listing.diagnostic(&finding), diagnostic(None, &calls, &advice));
        AppFinding { at_fault, text: text.trim_end().into(), json, code: listing.code(&finding) }
    }
}
