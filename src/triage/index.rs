//! The index of a triage, as Markdown and as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::{KernelRecord, Reduced, TriageVerdict};
use crate::plural::counted;
use crate::report::{self, code_span};

#[derive(Serialize)]
pub(crate) struct Index {
    format: u32,
    /// False if the run was stopped.
    complete: bool,
    unchecked: usize,
    counts: BTreeMap<TriageVerdict, usize>,
    groups: Vec<FailureGroup>,
    kernels: Vec<KernelRecord>,
}

/// What a run over many kernels or launches comes to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BatchResult {
    Failures,
    NothingToReduce,
    /// No kernel could be loaded.
    BadInput,
    /// Too little got a verdict to say that nothing failed.
    Undecided,
}

#[derive(Serialize)]
struct FailureGroup {
    signature: String,
    /// `failure` if it is that for any member, else `unsure`.
    verdict: TriageVerdict,
    kernels: Vec<String>,
    reduced: Option<Reduced>,
    /// Of members that were reduced by themselves, and came to the same.
    other_reports: Vec<String>,
}

/// Joins the groups whose results have one shape. The smallest result stands for them all.
fn merged(groups: impl Iterator<Item = FailureGroup>) -> Vec<FailureGroup> {
    let key =
        |group: &FailureGroup| Some((group.signature.clone(), group.verdict, group.reduced.as_ref()?.shape.clone()?));
    let tokens = |group: &FailureGroup| group.reduced.as_ref().map(|reduced| reduced.tokens);
    let mut merged: Vec<FailureGroup> = Vec::new();
    for mut group in groups {
        let Some(known) = merged.iter_mut().find(|known| key(known).is_some() && key(known) == key(&group)) else {
            merged.push(group);
            continue;
        };
        if tokens(&group) < tokens(known) {
            std::mem::swap(&mut known.reduced, &mut group.reduced);
        }
        known.kernels.append(&mut group.kernels);
        known.other_reports.extend(group.reduced.map(|reduced| reduced.report));
    }
    merged
}

impl Index {
    pub fn of(kernels: Vec<KernelRecord>, unchecked: usize, complete: bool) -> Index {
        let mut counts = BTreeMap::new();
        let mut groups = BTreeMap::new();
        for record in &kernels {
            *counts.entry(record.finding).or_default() += 1;
            if let Some((key, signature)) = record.group.as_ref().zip(record.signature.clone()) {
                let group = groups.entry(key).or_insert(FailureGroup {
                    signature,
                    verdict: record.finding,
                    kernels: Vec::new(),
                    reduced: None,
                    other_reports: Vec::new(),
                });
                group.kernels.push(record.name());
                group.verdict = group.verdict.min(record.finding);
                group.reduced = group.reduced.take().or(record.reduced.clone());
            }
        }
        Index { format: report::FORMAT, complete, unchecked, counts, groups: merged(groups.into_values()), kernels }
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn records(&self) -> &[KernelRecord] {
        &self.kernels
    }

    /// The result of the group that this kernel is in.
    pub fn reduced_for(&self, record: &KernelRecord) -> Option<&Reduced> {
        let mut members = self.kernels.iter().filter(|other| other.group.is_some() && other.group == record.group);
        members.find_map(|member| member.reduced.as_ref())
    }

    pub fn outcome(&self) -> BatchResult {
        let is_verdict = |finding: &TriageVerdict| {
            !matches!(finding, TriageVerdict::Unsure | TriageVerdict::Endless | TriageVerdict::BadInput)
        };
        if !self.groups.is_empty() || self.counts.contains_key(&TriageVerdict::Failure) {
            BatchResult::Failures
        } else if self.counts.keys().any(is_verdict) {
            BatchResult::NothingToReduce
        } else if self.counts.keys().all(|finding| *finding == TriageVerdict::BadInput) {
            BatchResult::BadInput
        } else {
            BatchResult::Undecided
        }
    }

    pub fn headline(&self) -> String {
        if self.kernels.len() + self.unchecked == 0 {
            return "No kernel was examined".into();
        }
        let mut counts: Vec<String> =
            self.counts.iter().map(|(finding, count)| format!("{count} {}", finding.heading())).collect();
        let partly = self.kernels.iter().filter(|record| record.is_partly_checked).count();
        counts.extend((partly > 0).then(|| format!("{partly} of those checked only in part")));
        counts.extend((self.unchecked > 0).then(|| format!("{} not checked", self.unchecked)));
        let stop = if self.complete { "" } else { " (the run was stopped)" };
        format!("{}: {}{stop}", counted(self.kernels.len() + self.unchecked, "kernel"), counts.join(", "))
    }

    pub fn reports(&self) -> impl Iterator<Item = &Reduced> {
        self.groups.iter().filter_map(|group| group.reduced.as_ref())
    }

    /// `preface` is the paragraphs that follow the headline.
    pub fn markdown(&self, preface: &[String]) -> String {
        let mut text = format!("# Triage\n\n{}.\n", self.headline());
        text.extend(preface.iter().map(|paragraph| format!("\n{paragraph}\n")));
        if !self.groups.is_empty() {
            text += "\n## Failures\n\n| Signature | Kernels | Report |\n|---|---|---|\n";
        }
        for group in &self.groups {
            let kernels: Vec<String> = group.kernels.iter().map(|path| code_span(path)).collect();
            let link = |reduced: &Reduced| {
                let limit = if reduced.cut_short_after.is_some() { ", cut short by the time limit" } else { "" };
                format!("[{} tokens, guard {}]({}){limit}", reduced.tokens, reduced.guard, reduced.report)
            };
            let caveat = if group.verdict == TriageVerdict::Failure { "" } else { " (unsure)" };
            text += &format!(
                "| {}{caveat} | {} | {} |\n",
                code_span(&group.signature),
                kernels.join("<br>"),
                group.reduced.as_ref().map_or("not reduced".into(), link)
            );
        }
        for finding in self.counts.keys() {
            let line = |record: &KernelRecord| {
                let why = record
                    .details
                    .first()
                    .filter(|_| record.finding == TriageVerdict::KernelFault)
                    .unwrap_or(&record.reason);
                let note = if record.sides_differ == Some(true) { " The sides differ too." } else { "" };
                format!(
                    "- {}: {}{note}\n",
                    code_span(&record.name()),
                    code_span(&why.chars().take(300).collect::<String>())
                )
            };
            let lines: String = self
                .kernels
                .iter()
                .filter(|record| record.finding == *finding && record.group.is_none())
                .filter(|record| record.finding != TriageVerdict::NoFailure || record.is_partly_checked)
                .map(line)
                .collect();
            if !lines.is_empty() {
                let heading =
                    if *finding == TriageVerdict::NoFailure { "checked only in part" } else { finding.heading() };
                text += &format!("\n## Kernels {heading}\n\n{lines}");
            }
        }
        text
    }
}
