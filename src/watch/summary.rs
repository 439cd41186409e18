//! What was seen of an application, in words.

use std::path::Path;

use serde_json::json;

use super::checker::CheckedSteps;
use super::coverage::Coverage;
use super::replay;
use super::suspect::{Sign, Suspect};
use crate::capture::{ApplicationExit, Ended, Omissions};
use crate::host::AppFinding;
use crate::plural::{counted, grouped};
use crate::runtime::{ApplicationEnding, Investigation, RuntimeFinding};
use crate::triage::{Batch, BatchResult, Index, KernelRecord, Reduced, TriageVerdict};

pub(super) struct Watched {
    pub(super) ended: Ended,
    pub(super) checked: CheckedSteps,
    pub(super) omissions: Omissions,
    /// In the host's calls.
    pub(super) host: Vec<AppFinding>,
    /// `None` if its calls were not replayed, since something else is at fault.
    pub(super) runtime: Option<Investigation>,
}

impl Watched {
    /// The kernels that `triage` is to examine. One that may never end takes minutes, so after Ctrl-C it is left for
    /// later, if the suspects `are_kept`.
    pub fn take_batch(&mut self, are_kept: bool) -> Batch {
        let wanted = self.checked.suspects.iter().filter(|suspect| suspect.sign != Sign::Unfinished || !are_kept);
        let files = wanted.filter_map(|suspect| suspect.path.clone()).collect();
        let failing = self.checked.suspects.iter().filter(|suspect| matches!(suspect.sign, Sign::Failure(_)));
        let failing = failing.filter_map(|suspect| suspect.path.clone()).collect();
        Batch { files, failing, detections: std::mem::take(&mut self.checked.detections) }
    }

    /// Whether the host code, a compiler and a step that does not end are all ruled out.
    pub fn is_unexplained(&self, index: &Index) -> bool {
        let is_stuck_in_step = self.checked.suspects.iter().any(|suspect| suspect.sign == Sign::Unfinished);
        index.reports().next().is_none() && self.host_faults().next().is_none() && !is_stuck_in_step
    }

    /// Ctrl-C is no failure, unless the application was stuck in a call.
    pub fn ending(&self) -> ApplicationEnding {
        match self.ended.exit {
            ApplicationExit::Died { .. } => ApplicationEnding::Unfinished,
            ApplicationExit::Exited { exit_code: 1.. } => ApplicationEnding::Failed,
            ApplicationExit::Stopped if !self.ended.host.inside.is_empty() => ApplicationEnding::Unfinished,
            _ => ApplicationEnding::Passed,
        }
    }

    fn runtime_finding(&self) -> &RuntimeFinding {
        self.runtime.as_ref().map_or(&RuntimeFinding::Nothing, |runtime| &runtime.finding)
    }

    /// `index` is that of the suspects.
    pub fn outcome(&self, index: &Index) -> BatchResult {
        let has_verdict =
            |suspect: &Suspect| match (&suspect.sign, record_of(suspect, index).map(|record| record.finding)) {
                (Sign::Fault { .. } | Sign::OnlyInApplication(_), _) | (_, Some(TriageVerdict::KernelFault)) => true,
                (Sign::Unbounded, Some(TriageVerdict::NoFailure | TriageVerdict::AllowedDifference)) => true,
                // A failure that a replay does not show is still unexplained.
                _ => false,
            };
        let is_whole = self.checked.dropped == 0 && self.checked.suspects.iter().all(has_verdict);
        let has_fault = self.host_faults().next().is_some()
            || index.records().iter().any(|record| record.finding == TriageVerdict::KernelFault);
        let has_passed = Coverage::total(self.checked.coverage.values()).compared > 0
            && !matches!(self.ended.exit, ApplicationExit::Died { .. });
        if index.reports().next().is_some() || matches!(self.runtime_finding(), RuntimeFinding::Reduced { .. }) {
            BatchResult::Failures
        } else if matches!(self.runtime_finding(), RuntimeFinding::Nothing)
            && is_whole
            && index.is_complete()
            && (has_passed || has_fault)
        {
            BatchResult::NothingToReduce
        } else {
            BatchResult::Undecided
        }
    }

    fn host_faults(&self) -> impl Iterator<Item = &AppFinding> {
        self.host.iter().filter(|finding| finding.at_fault.is_some())
    }

    /// `index.json`. Only if it `may_name` does it hold the host's findings, which name its files.
    pub fn json(&self, index: &Index, may_name: bool) -> anyhow::Result<String> {
        let mut json = serde_json::to_value(index)?;
        json["application"] = serde_json::to_value(&self.ended.exit)?;
        json["application"]["left_running"] = self.ended.left_running.len().into();
        let total = Coverage::total(self.checked.coverage.values());
        json["launches"] = json!({
            "seen": self.ended.launches,
            "compared": total.compared,
            "interpreted_whole": total.interpreted_whole,
            "interpreted_in_part": total.interpreted_in_part,
        });
        if let Some(runtime) = &self.runtime {
            json["calls"] = replay::json(runtime);
        }
        if may_name {
            json["findings"] = self.host.iter().map(|finding| finding.json.clone()).collect();
        }
        Ok(serde_json::to_string_pretty(&json)?)
    }

    /// The sentences that hold no name of the user's, and so may go into the index.
    pub fn overview(&self) -> Vec<String> {
        let CheckedSteps { dropped, suspects, .. } = &self.checked;
        let Coverage { compared, interpreted_whole, interpreted_in_part } =
            &Coverage::total(self.checked.coverage.values());
        let in_part =
            (*interpreted_in_part > 0).then(|| format!(", which ran {} more in part", grouped(*interpreted_in_part)));
        let mut lines = vec![format!(
            "{} of {} launches were checked against the reference, and {} of those against the interpreter{}.",
            grouped(*compared),
            grouped(self.ended.launches),
            grouped(*interpreted_whole),
            in_part.unwrap_or_default()
        )];
        let mistakes = self.host_faults().count();
        lines.extend((mistakes > 0).then(|| format!("The host code makes {}.", counted(mistakes, "mistake"))));
        lines.extend(self.ended.exit.sentence());
        let replayed = self.runtime.as_ref().and_then(replay::overview);
        let is_replayed = replayed.is_some();
        lines.extend(replayed);
        let lost = *dropped as usize + suspects.iter().filter(|suspect| suspect.path.is_none()).count();
        lines.extend(
            (lost > 0)
                .then(|| format!("{} needed a closer look, and could not be kept for one.", counted(lost, "step"))),
        );
        lines.extend(
            (*compared == 0 && suspects.is_empty() && mistakes == 0 && !is_replayed)
                .then(|| "Nothing was checked, so nothing is known.".into()),
        );
        lines
    }

    /// The reports of `index` are in `out`. `are_kept` says whether the suspects' own files stay.
    pub fn describe(&self, index: &Index, out: &Path, are_kept: bool) -> String {
        let mut lines = self.overview();
        let line = |(kernel, Coverage { compared, interpreted_whole, interpreted_in_part }): (&String, &Coverage)| {
            let [compared, whole, in_part] =
                [compared, interpreted_whole, interpreted_in_part].map(|count| grouped(*count));
            format!("  {kernel}: {compared} compared, {whole} interpreted whole, {in_part} in part")
        };
        lines.splice(1..1, self.checked.coverage.iter().map(line));
        lines.extend(self.ended.host.last_words());
        lines.extend(
            replay::last_refusal(&self.ended.host.recording).filter(|_| self.ending() != ApplicationEnding::Passed),
        );
        lines.extend(self.ended.notes().map(|note| format!("note: {note}")));
        lines.extend(self.runtime.as_ref().and_then(replay::note));
        lines.extend((self.omissions.count() > 0).then(|| "Not checked:".into()));
        lines.extend(self.omissions.lines().map(|line| format!("  {line}")));
        let gaps = self.host.len() - self.host_faults().count();
        lines.extend((gaps > 0).then(|| {
            format!(
                "note: the host's calls have {} that could not be checked; `clreduce lint -- APP` looks closer",
                counted(gaps, "place")
            )
        }));
        let mistakes = self
            .host_faults()
            .map(|fault| format!("\nthe host code is at fault\n  {}", fault.text.replace('\n', "\n  ")));
        let suspects = self.checked.suspects.iter().filter_map(|suspect| self.paragraph(suspect, index, out, are_kept));
        let findings: Vec<String> =
            mistakes.chain(suspects).chain(self.runtime.as_ref().and_then(replay::paragraph)).collect();
        if findings.is_empty() && self.outcome(index) == BatchResult::NothingToReduce {
            let is_all = self.omissions.count() == 0 && self.ended.left_running.is_empty();
            lines.push(match self.ended.exit {
                ApplicationExit::Exited { exit_code: 1.. } => {
                    "The launches that were checked do not explain that.".into()
                }
                _ if is_all => "None of them failed.".into(),
                _ => "None of those that were checked failed.".into(),
            });
        }
        [lines, findings].concat().join("\n")
    }

    fn paragraph(&self, suspect: &Suspect, index: &Index, out: &Path, are_kept: bool) -> Option<String> {
        let record = record_of(suspect, index);
        let mut said = match (record, &suspect.sign) {
            (Some(record), sign @ Sign::Fault { diagnostic, .. }) if index.reduced_for(record).is_some() => {
                let also = finding(sign, record, index, out)?;
                format!("{}\n{diagnostic}\nWith its faults cut away, it still fails: {also}", sign.news()?)
            }
            (Some(record), sign) => finding(sign, record, index, out)?,
            (None, sign @ Sign::Fault { diagnostic, .. }) => format!("{}\n{diagnostic}", sign.news()?),
            (None, sign) => format!("{}\nIt has not been looked into.", sign.news().unwrap_or("the sides differ")),
        };
        match &suspect.path {
            Some(path) if are_kept => said += &format!("\nIt is saved as {}.", path.display()),
            Some(_) => {}
            None => said += "\nIt could not be saved.",
        }
        let report = record.and_then(|record| record.reduced.as_ref()).map(|reduced| out.join(&reduced.report));
        if let Some(report) = report.filter(|_| are_kept && suspect.path.is_some()) {
            let folder = crate::os::folder_of(&report).display();
            said += &format!(" For a patch, give that file to `clreduce fix`, with these flags and --out {folder}");
        }
        if are_kept && record.is_none() && suspect.path.is_some() {
            said += " Give that file to clreduce to go on.";
        }
        let name =
            suspect.position.as_ref().map_or("a build".into(), |position| position.describe(Some(self.ended.launches)));
        let more = (suspect.repeats > 0).then(|| format!(" (and {} more like it)", grouped(suspect.repeats)));
        Some(format!("\n{name}{}: {}", more.unwrap_or_default(), said.replace('\n', "\n  ")))
    }
}

fn record_of<'a>(suspect: &Suspect, index: &'a Index) -> Option<&'a KernelRecord> {
    index.records().iter().find(|record| Some(&record.file) == suspect.path.as_ref())
}

/// `None` if nothing came of it.
fn finding(sign: &Sign, record: &KernelRecord, index: &Index, out: &Path) -> Option<String> {
    const ELSEWHERE: &str = "That points to the host code, or to state that the driver had built up.";
    let reason = &record.reason;
    let reduced = index.reduced_for(record);
    Some(match (reduced.map(|reduced| out.join(&reduced.report)), sign, record.finding) {
        (Some(report), _, TriageVerdict::Failure)
            if reduced.is_some_and(|reduced| reduced.is_clean() && reduced.cut_short_after.is_some()) =>
        {
            let advice =
                "so it may hold more of your code than the failure needs.\nThe same command with more time goes on.";
            format!("{reason}\nThe time limit cut {} short, {advice}", report.display())
        }
        (Some(report), _, TriageVerdict::Failure) if reduced.is_some_and(Reduced::is_clean) => {
            format!("{reason}\nPost {} and attach the reproducer.zip beside it.", report.display())
        }
        (Some(report), ..) => {
            format!("{reason}\nThis is not known to be a driver's bug: read {} first.", report.display())
        }
        (_, Sign::Fault { diagnostic, .. }, _) => format!("{}\n{diagnostic}", sign.news()?),
        (_, Sign::OnlyInApplication(values), _) => format!("{}\n{}\n{ELSEWHERE}", sign.news()?, values.join("\n")),
        (_, _, TriageVerdict::NoFailure | TriageVerdict::AllowedDifference) => {
            format!("{}, but a replay in a fresh process is fine\n{ELSEWHERE}", sign.news()?)
        }
        _ => [reason].into_iter().chain(&record.details).map(String::as_str).collect::<Vec<_>>().join("\n"),
    })
}

#[test]
fn a_launch_is_to_be_posted_only_if_its_group_s_result_is_clean() {
    use crate::oracle::Status;
    for (guard, advice) in [(Status::Clean, "Post"), (Status::Faulty, "not known to be a driver's bug")] {
        let member =
            KernelRecord { finding: TriageVerdict::Failure, group: Some("one".into()), ..KernelRecord::default() };
        let reduced =
            Some(Reduced { shape: None, report: "report.md".into(), tokens: 30, guard, cut_short_after: None });
        let index = Index::of(vec![KernelRecord { reduced, ..member.clone() }, member], 0, true);
        for record in index.records() {
            let said = finding(&Sign::Crash, record, &index, Path::new("out")).unwrap();
            assert!(said.contains(advice), "{said}");
        }
    }
}
