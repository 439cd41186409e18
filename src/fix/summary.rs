//! What `fix` has to say.

use std::time::Duration;

use super::rounds::{Cured, Effort, Others};
use super::timing::NOISE;
use crate::oracle::Prediction;
use crate::plural::counted;
use crate::sides::UNOPTIMISED;

/// Of the user's own launch. There is none where it does not finish, or may not be run.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub before: Option<Duration>,
    pub after: Option<Duration>,
    pub unoptimised: Option<Duration>,
}

fn shown(time: Duration) -> String {
    if time < NOISE {
        format!("under {:.2} ms", NOISE.as_secs_f64() * 1e3)
    } else {
        format!("{:.2} ms", time.as_secs_f64() * 1e3)
    }
}

impl Times {
    pub fn line(self) -> Option<String> {
        let labels = ["before".into(), "after".into(), format!("unpatched with {UNOPTIMISED}")];
        let times = [self.before, self.after, self.unoptimised].into_iter().zip(labels);
        let known: Vec<String> = times.filter_map(|(time, label)| Some(format!("{} {label}", shown(time?)))).collect();
        self.after.map(|_| format!("kernel time: {}", known.join(", ")))
    }
}

/// How far the patch is known to hold. `unpatched` is the interpreter's word on the case that failed.
pub(super) fn checks(
    Cured { others, is_uncut, checks, .. }: &Cured,
    builds: usize,
    unpatched: &Prediction,
) -> Vec<String> {
    let proof = match checks.is_proven {
        true => "The launch that failed is right with it, in a fresh process.",
        false => "The failure no longer shows with it, but the launch could not be shown to be right.",
    };
    let mut lines =
        vec![format!("patch: found in {}. {proof}", counted(builds, "build")), other_launches(others, *is_uncut)];
    if checks.saved_passed > 0 {
        lines.push(format!("checked on {} more of the application's own launches: none failed", checks.saved_passed));
    }
    if unpatched.fault().is_some() {
        lines.push("gap: the kernel has a fault of its own, which the patch may only hide".into());
    } else if unpatched.outputs().is_none() {
        lines.push("gap: the interpreter could not confirm that the patch keeps the kernel's meaning".into());
    }
    lines.extend(checks.gaps.iter().map(|gap| format!("gap: {gap}")));
    lines
}

fn other_launches(Others { launches, failed_before, tried_before }: &Others, is_uncut: bool) -> String {
    let of = if is_uncut { "" } else { " of the kernel as it was cut to show the failure" };
    let all = format!("{} other launch{}{of}", launches.len(), if launches.len() == 1 { "" } else { "es" });
    let failed = failed_before.len();
    match *tried_before {
        _ if launches.is_empty() => "gap: no other launch was found that the interpreter can vouch for, so the patch is known to hold only on this one".into(),
        0 => format!("checked on {all}: none failed. Before, the compiler did."),
        tried if tried < launches.len() => format!("checked on {all}: {failed} of the first {tried} failed before, and none after"),
        _ => format!("checked on {all}: {failed} failed before, and none after"),
    }
}

pub(super) fn what_was_tried(Effort { builds, remedies }: &Effort) -> String {
    let list: String = remedies.iter().map(|what| format!("\n  {what}")).collect();
    match builds {
        0 => "No patch was found: none of the rewrites applies to text in your files.".into(),
        _ => format!("No patch was found that holds, in {}. These were tried:{list}", counted(*builds, "build")),
    }
}

/// `time` is the kernel's with the setting, and `before` without.
pub(super) fn fallback(what: &str, time: Option<Duration>, before: Option<Duration>) -> String {
    let cost = time.map(|time| {
        let against = before.map(|before| format!(", against {}", shown(before))).unwrap_or_default();
        format!(" The kernel then takes {}{against}.", shown(time))
    });
    format!("fallback: {what} cures it.{}", cost.unwrap_or_default())
}
