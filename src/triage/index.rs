//! The index of a triage, as Markdown and as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::{Finding, Record, Reduced};
use crate::plural::counted;
use crate::report::{self, Files, code_span};

#[derive(Serialize)]
pub(crate) struct Index {
    format: u32,
    counts: BTreeMap<Finding, usize>,
    groups: Vec<Group>,
    kernels: Vec<Record>,
}

#[derive(Serialize)]
struct Group {
    signature: String,
    /// `failure` if it is that for any member, else `unsure`.
    verdict: Finding,
    kernels: Vec<String>,
    reduced: Option<Reduced>,
}

fn heading(finding: Finding) -> &'static str {
    match finding {
        Finding::Failure => "failing",
        Finding::Unsure => "undecided",
        Finding::KernelFault => "at fault themselves",
        Finding::Endless => "never ending",
        Finding::BadInput => "not runnable",
        Finding::AllowedDifference => "differing only as allowed",
        Finding::NoFailure => "without a failure",
    }
}

impl Index {
    pub(super) fn of(kernels: Vec<Record>) -> Index {
        let (mut counts, mut groups) = (BTreeMap::new(), BTreeMap::new());
        for record in &kernels {
            *counts.entry(record.finding).or_default() += 1;
            if let Some((key, signature)) = record.group.as_ref().zip(record.signature.clone()) {
                let group = groups.entry(key).or_insert(Group {
                    signature,
                    verdict: record.finding,
                    kernels: Vec::new(),
                    reduced: None,
                });
                group.kernels.push(record.path.clone());
                group.verdict = group.verdict.min(record.finding);
                group.reduced = group.reduced.take().or(record.reduced.clone());
            }
        }
        Index { format: report::FORMAT, counts, groups: groups.into_values().collect(), kernels }
    }

    pub fn has_failures(&self) -> bool {
        !self.groups.is_empty() || self.counts.contains_key(&Finding::Failure)
    }

    pub fn headline(&self) -> String {
        let counts: Vec<String> =
            self.counts.iter().map(|(finding, count)| format!("{count} {}", heading(*finding))).collect();
        format!("{}: {}", counted(self.kernels.len(), "kernel"), counts.join(", "))
    }

    /// Relative to the output folder.
    pub fn reports(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().filter_map(|group| Some(group.reduced.as_ref()?.report.as_str()))
    }

    pub(super) fn files(&self, stem: &str) -> anyhow::Result<Files> {
        Ok(vec![
            (format!("{stem}.json"), serde_json::to_vec_pretty(self)?),
            (format!("{stem}.md"), self.markdown().into_bytes()),
        ])
    }

    fn markdown(&self) -> String {
        let mut text = format!("# Triage\n\n{}.\n", self.headline());
        if !self.groups.is_empty() {
            text += "\n## Failures\n\n| Signature | Kernels | Report |\n|---|---|---|\n";
        }
        for group in &self.groups {
            let kernels: Vec<String> = group.kernels.iter().map(|path| code_span(path)).collect();
            let link =
                |reduced: &Reduced| format!("[{} tokens, guard {}]({})", reduced.tokens, reduced.guard, reduced.report);
            let doubt = if group.verdict == Finding::Failure { "" } else { " (unsure)" };
            text += &format!(
                "| {}{doubt} | {} | {} |\n",
                code_span(&group.signature),
                kernels.join("<br>"),
                group.reduced.as_ref().map_or("not reduced".into(), link)
            );
        }
        for finding in self.counts.keys().filter(|finding| **finding != Finding::NoFailure) {
            let line = |record: &Record| {
                let why =
                    record.details.first().filter(|_| record.finding == Finding::KernelFault).unwrap_or(&record.reason);
                let note = if record.sides_differ == Some(true) { " The sides differ too." } else { "" };
                format!(
                    "- {}: {}{note}\n",
                    code_span(&record.path),
                    code_span(&why.chars().take(300).collect::<String>())
                )
            };
            let lines: String = self
                .kernels
                .iter()
                .filter(|record| record.finding == *finding && record.group.is_none())
                .map(line)
                .collect();
            if !lines.is_empty() {
                text += &format!("\n## Kernels {}\n\n{lines}", heading(*finding));
            }
        }
        text
    }
}
