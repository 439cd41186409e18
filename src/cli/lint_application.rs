//! `clreduce lint -- APP`: the faults in an application's calls and kernels.

use serde_json::json;

use super::arguments::LintCommand;
use super::exit::{Exit, answer};
use super::flags::JudgingFlags;
use super::gate::{Gate, Passed};
use super::progress::Progress;
use crate::host::{self, LintRequest, LintedApplication, Party};
use crate::lint::Scope;
use crate::os;
use crate::plural::{counted, grouped};

pub(super) fn lint(arguments: LintCommand, gate: Gate) -> anyhow::Result<Exit> {
    let mut sides = JudgingFlags::default().settings(Default::default()).sides;
    sides.tested = arguments.tested.spec();
    sides.reference = sides.tested.clone();
    let kernel = arguments.launch.request().kernel;
    let request = LintRequest {
        words: &arguments.application,
        sides: &sides,
        kernel: kernel.as_deref(),
        max_bytes: arguments.max_mb.saturating_mul(1 << 20),
        budget: arguments.budget,
        is_diverted: arguments.json,
    };
    let _tidying = os::Tidying::begin();
    let LintedApplication { ended, findings, is_whole, interpreted_whole, interpreted_in_part } =
        host::lint(&request, &Progress::plain())?;
    let is_baselined = gate.has_baseline() && !findings.is_empty();
    // A run that was cut short for no known reason must not become the baseline, nor pass by one.
    let gate = if is_whole { gate } else { gate.without_baseline() };
    let Passed { findings, notes: gate_notes, exit } =
        gate.pass(findings.into_iter().map(Into::into).collect(), Scope::Application)?;
    let blames = |party: Party| findings.iter().any(|finding| finding.json["at_fault"] == json!(party));
    let verdict = if blames(Party::Host) {
        "host-fault"
    } else if blames(Party::Kernel) {
        "kernel-fault"
    } else if blames(Party::HostOrKernel) {
        "host-or-kernel-fault"
    } else if !findings.is_empty() {
        "gap"
    } else if is_baselined {
        "nothing-new"
    } else {
        "clean"
    };
    let exit = if os::interrupted() { Exit::Interrupted } else { exit };
    let checked = format!(
        "{} calls were checked, and {} of {} launches were interpreted whole.",
        grouped(ended.host.count),
        grouped(interpreted_whole.min(ended.host.launches)),
        grouped(ended.host.launches)
    );
    let unwatched = (ended.host.unwatched > 0).then(|| {
        format!("The host's memory was not watched during {}.", counted(ended.host.unwatched as usize, "transfer"))
    });
    let notes: Vec<String> = [checked]
        .into_iter()
        .chain(unwatched)
        .chain(ended.exit.sentence())
        .chain(ended.host.last_words())
        .chain(gate_notes.iter().map(|note| format!("note: {note}")))
        .collect();
    if arguments.json {
        let json = json!({
            "verdict": verdict,
            "findings": findings.iter().map(|finding| &finding.json).collect::<Vec<_>>(),
            "notes": notes,
            "guessed": false,
            "application": ended.exit,
            "calls": ended.host.count,
            "launches": {
                "seen": ended.host.launches,
                "interpreted_whole": interpreted_whole,
                "interpreted_in_part": interpreted_in_part,
            },
        });
        return Ok(answer(&serde_json::to_string_pretty(&json)?, exit));
    }
    let verdict = if verdict == "gap" { "could not check in full" } else { verdict };
    let lines =
        [verdict.into()].into_iter().chain(findings.iter().map(|finding| format!("{}\n", finding.text))).chain(notes);
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}
