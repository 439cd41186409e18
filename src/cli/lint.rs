//! `clreduce lint PATH...`: what the interpreter finds in kernels.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::json;

use super::arguments::LintCommand;
use super::exit::{Exit, answer};
use super::gate::{Gate, Passed};
use super::progress::Progress;
use crate::check::Validity;
use crate::input::SeveralKernels;
use crate::lint::{KernelLinter, LintFinding, LintedFiles, LintedKernel, Scope, Severity};
use crate::os;
use crate::plural::{counted, grouped};
use crate::source::SourceFile;
use crate::triage::find_kernels;

pub(super) fn lint(arguments: LintCommand) -> anyhow::Result<Exit> {
    let gate = Gate::open(&arguments.gate)?;
    if arguments.paths.is_empty() {
        return super::lint_application::lint(arguments, gate);
    }
    let LintCommand { paths, json, timeout, launch, tested, .. } = arguments;
    let request = launch.request();
    let kernel = request.kernel.clone();
    let linter = KernelLinter::new(request, tested.spec(), timeout, gate.has_baseline())?;
    let progress = Progress::live();
    let files = match &paths[..] {
        [path] if !path.is_dir() => {
            let file = SourceFile::read(path)?;
            match linter.kernel(path, &file, None, &progress) {
                Ok(linted) if linted.name.is_some() || !gate.has_baseline() => {
                    progress.finish();
                    return report_one(linted, gate, Scope::Files(&paths, kernel.as_deref()), json);
                }
                // A baseline may accept a file that cannot be run.
                Err(error) if !error.is::<SeveralKernels>() && !gate.has_baseline() => return Err(error),
                _ => vec![(path.clone(), Some(file))],
            }
        }
        _ => {
            let mut seen = HashSet::new();
            let is_new = |path: &PathBuf| {
                seen.insert((os::folder_of(path).canonicalize().ok(), path.file_name().map(OsString::from)))
            };
            find_kernels(&paths, Path::new(""))?.into_iter().filter(is_new).map(|path| (path, None)).collect()
        }
    };
    let linted = linter.files(&files, &progress)?;
    progress.finish();
    // A commit may change only the files that others include.
    let may_lack_kernels = kernel.is_none() && (gate.has_baseline() || paths.len() > 1);
    if linted.kernels.is_empty() && linted.refusals.is_empty() && !may_lack_kernels {
        let wanted = kernel.map_or("a kernel".into(), |name| format!("a kernel named `{name}`"));
        bail!("no file defines {wanted}\nIf a macro hides it, add the -D and -I options.");
    }
    let files: Vec<PathBuf> = files.into_iter().map(|(path, _)| path).collect();
    report_many(linted, gate, Scope::Files(&files, kernel.as_deref()), json)
}

/// As the JSON has it. `is_baselined` says whether a baseline has had a say.
fn verdict_of(findings: &[LintFinding], is_baselined: bool) -> &'static str {
    match findings.iter().map(|finding| finding.severity).max() {
        Some(Severity::BadInput) => "bad-input",
        Some(Severity::Fault) => "kernel-fault",
        Some(Severity::FaultUnderGuess) => "fault-under-guess",
        Some(Severity::Gap) => "gap",
        None if is_baselined => "nothing-new",
        None => "clean",
    }
}

fn in_words(verdict: &str, exit: Exit) -> &str {
    match (verdict, exit) {
        ("fault-under-guess", Exit::NothingToReduce) => "a new fault, under a guessed launch",
        ("fault-under-guess" | "gap", _) => "could not check in full",
        _ => verdict,
    }
}

fn report_one(linted: LintedKernel, gate: Gate, scope: Scope, as_json: bool) -> anyhow::Result<Exit> {
    let has_baseline = gate.has_baseline();
    let is_baselined = has_baseline && !linted.findings.is_empty();
    let Passed { findings, notes, exit } = gate.pass(linted.findings, scope)?;
    if let Some(invalid) =
        findings.iter().find(|finding| finding.severity == Severity::BadInput).filter(|_| !has_baseline)
    {
        bail!(
            "the kernel is not valid OpenCL C, by clreduce's own reading:\n{}\n`clreduce run` asks a driver's compiler, which may be laxer.",
            invalid.text
        );
    }
    let is_unlaunched = linted.validity == Validity::Gap && findings.is_empty() && !has_baseline;
    let (verdict, exit) =
        if is_unlaunched { ("gap", Exit::Undecided) } else { (verdict_of(&findings, is_baselined), exit) };
    let notes = [linted.notes, notes].concat();
    if as_json {
        let json = json!({
            "verdict": verdict,
            "findings": findings.iter().map(|finding| &finding.json).collect::<Vec<_>>(),
            "notes": notes,
            "guessed": linted.is_guessed,
            "groups": linted.groups,
        });
        return Ok(answer(&serde_json::to_string_pretty(&json)?, exit));
    }
    let findings = findings.iter().map(|finding| format!("{}\n", finding.text));
    let lines = [in_words(verdict, exit).to_owned()]
        .into_iter()
        .chain(findings)
        .chain(notes.iter().map(|note| format!("note: {note}")));
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}

fn report_many(linted: LintedFiles, gate: Gate, scope: Scope, as_json: bool) -> anyhow::Result<Exit> {
    let all: Vec<LintFinding> =
        linted.kernels.iter().flat_map(|kernel| &kernel.findings).chain(&linted.refusals).cloned().collect();
    let is_baselined = gate.has_baseline() && !all.is_empty();
    let Passed { findings, notes, exit } = gate.pass(all, scope)?;
    let verdict = verdict_of(&findings, is_baselined);
    let notes = [omissions(&linted), notes].concat();
    if as_json {
        let kernel = |kernel: &LintedKernel| {
            let verdict = if kernel.name.is_some() { verdict_of(&kernel.findings, false) } else { "gap" };
            json!({ "file": kernel.file.display().to_string(), "kernel": kernel.name, "verdict": verdict, "guessed": kernel.is_guessed, "groups": kernel.groups })
        };
        let json = json!({
            "verdict": verdict,
            "findings": findings.iter().map(|finding| &finding.json).collect::<Vec<_>>(),
            "notes": notes,
            "guessed": linted.kernels.iter().any(|kernel| kernel.is_guessed),
            "kernels": linted.kernels.iter().map(kernel).collect::<Vec<_>>(),
        });
        return Ok(answer(&serde_json::to_string_pretty(&json)?, exit));
    }
    let paragraph = |finding: &LintFinding| {
        let file = finding.file.as_deref().unwrap_or(Path::new("")).display();
        let kernel = finding.json["kernel"].as_str().map(|name| format!(", `{name}`")).unwrap_or_default();
        let guess = if finding.severity == Severity::FaultUnderGuess { ", under a guessed launch" } else { "" };
        format!("{file}{kernel}{guess}:\n{}\n", finding.text)
    };
    let notes = notes.iter().map(|note| format!("note: {note}"));
    let lines = findings.iter().map(paragraph).chain(notes).chain([format!(
        "{}: {}",
        in_words(verdict, exit),
        summary(&linted)
    )]);
    Ok(answer(&lines.collect::<Vec<_>>().join("\n"), exit))
}

fn omissions(linted: &LintedFiles) -> Vec<String> {
    let without = linted.without_kernel.iter().map(|file| format!("{} has no kernel to run", file.display()));
    let in_part = linted.kernels.iter().filter(|kernel| kernel.left_out > 0);
    let in_part = in_part.map(|kernel| {
        format!("the launch file of {} leaves out {}", kernel.file.display(), counted(kernel.left_out, "kernel"))
    });
    without.chain(in_part).collect()
}

/// "of 12 kernels, 9 clean, 1 with a fault, 2 not checked in full"
fn summary(linted: &LintedFiles) -> String {
    let worst = |kernel: &LintedKernel| kernel.findings.iter().map(|finding| finding.severity).max();
    let launched = linted.kernels.iter().filter(|kernel| kernel.name.is_some());
    let all: Vec<Option<Severity>> =
        launched.map(worst).chain(linted.refusals.iter().map(|refusal| Some(refusal.severity))).collect();
    let groups = [
        (None, "clean"),
        (Some(Severity::Fault), "with a fault"),
        (Some(Severity::FaultUnderGuess), "with a fault that a guessed launch may cause"),
        (Some(Severity::Gap), "not checked in full"),
        (Some(Severity::BadInput), "not valid"),
    ];
    let counts = groups.map(|(severity, words)| (all.iter().filter(|own| **own == severity).count(), words));
    let parts: Vec<String> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, words)| format!("{} {words}", grouped(count as u64)))
        .collect();
    [format!("of {}", counted(all.len(), "kernel"))].into_iter().chain(parts).collect::<Vec<_>>().join(", ")
}
