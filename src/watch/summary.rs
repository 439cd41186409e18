//! What was seen of an application, in words.

use std::path::{Path, PathBuf};

use super::{Sign, Suspect};
use crate::capture::{Ended, Omissions};
use crate::plural::grouped;
use crate::triage::{Finding, Index, Record, Reduced};

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub checked: u64,
    pub interpreted: u64,
}

pub(crate) struct Watched {
    pub(super) ended: Ended,
    pub(super) suspects: Vec<Suspect>,
    pub(super) counts: Counts,
    pub(super) omissions: Omissions,
}

impl Sign {
    /// What can be said before it has been examined.
    pub(super) fn news(&self) -> Option<&str> {
        Some(match self {
            Sign::Failure(what) => what,
            Sign::Crash => "the application ended in it",
            Sign::Hang => "the application waited long for it",
            Sign::Fault(_) => "the kernel itself is at fault",
            Sign::OnlyInApplication(_) => "the application got wrong values, but a replay is right",
            Sign::Doubt => return None,
        })
    }
}

impl Watched {
    /// The kernels that `triage` is to examine.
    pub fn suspects(&self) -> Vec<PathBuf> {
        self.suspects.iter().map(|suspect| suspect.path.clone()).collect()
    }

    /// `index` is that of the suspects, whose reports are in `out`. `are_kept` says whether their own files stay.
    pub fn describe(&self, index: &Index, out: &Path, are_kept: bool) -> String {
        let (Counts { checked, interpreted }, Ended { launches, exit_code, silence }) = (self.counts, &self.ended);
        let mut lines = vec![format!(
            "{} of {} launches were checked against the reference, and {} of those against the interpreter.",
            grouped(checked),
            grouped(*launches),
            grouped(interpreted)
        )];
        lines.extend(silence.map(|why| format!("note: {why}")));
        lines.extend((self.omissions.count() > 0).then(|| "Not checked:".into()));
        lines.extend(self.omissions.lines().map(|line| format!("  {line}")));
        lines.extend(exit_code.filter(|code| *code != 0).map(|code| format!("The application exited with {code}.")));
        let before = lines.len();
        for (suspect, record) in self.suspects.iter().zip(index.records()) {
            let Some(mut said) = finding(&suspect.sign, record, index, out) else { continue };
            let name =
                suspect.position.as_ref().map_or("a build".into(), |position| position.describe(Some(*launches)));
            let more = (suspect.repeats > 0).then(|| format!(" (and {} more like it)", grouped(suspect.repeats)));
            said.extend(are_kept.then(|| format!("\nIt is saved as {}.", suspect.path.display())));
            lines.push(format!("\n{name}{}: {}", more.unwrap_or_default(), said.replace('\n', "\n  ")));
        }
        lines.extend((lines.len() == before && checked > 0).then(|| "None of them failed.".into()));
        lines.join("\n")
    }
}

/// `None` if nothing came of it.
fn finding(sign: &Sign, record: &Record, index: &Index, out: &Path) -> Option<String> {
    const ELSEWHERE: &str = "That points to the host code, or to state that the driver had built up.";
    let (reason, reduced) = (&record.reason, index.reduced_for(record));
    Some(match (reduced.map(|reduced| out.join(&reduced.report)), sign, record.finding) {
        (Some(report), _, Finding::Failure) if reduced.is_some_and(Reduced::is_clean) => {
            format!("{reason}\nPost {} and attach the reproducer.zip beside it.", report.display())
        }
        (Some(report), ..) => {
            format!("{reason}\nThis is not known to be a driver's bug: read {} first.", report.display())
        }
        (_, Sign::Fault(diagnostic), _) => format!("the kernel itself is at fault\n{}", diagnostic.trim_end()),
        (_, Sign::OnlyInApplication(values), _) => format!("{}\n{}\n{ELSEWHERE}", sign.news()?, values.join("\n")),
        (_, _, Finding::NoFailure | Finding::AllowedDifference) => {
            format!("{}, but a replay in a fresh process is fine\n{ELSEWHERE}", sign.news()?)
        }
        _ => [reason].into_iter().chain(&record.details).map(String::as_str).collect::<Vec<_>>().join("\n"),
    })
}

#[test]
fn a_launch_is_to_be_posted_only_if_its_group_s_result_is_clean() {
    use crate::oracle::Status;
    for (guard, advice) in [(Status::Clean, "Post"), (Status::Faulty, "not known to be a driver's bug")] {
        let member = Record { finding: Finding::Failure, group: Some("one".into()), ..Record::default() };
        let reduced = Some(Reduced { report: "report.md".into(), tokens: 30, guard });
        let index = Index::of(vec![Record { reduced, ..member.clone() }, member], 0, true);
        for record in index.records() {
            let said = finding(&Sign::Crash, record, &index, Path::new("out")).unwrap();
            assert!(said.contains(advice), "{said}");
        }
    }
}
