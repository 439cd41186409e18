//! What is known of one kernel.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::check::{Detection, Verdict};
use crate::engine::Stopped;
use crate::oracle::{Blame, Status};
use crate::os;
use crate::output::{digest_of_case, migrations};
use crate::report::{Summary, VerdictName};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TriageVerdict {
    Failure,
    Unsure,
    KernelFault,
    Endless,
    BadInput,
    AllowedDifference,
    #[default]
    NoFailure,
}

impl TriageVerdict {
    pub fn heading(self) -> &'static str {
        match self {
            TriageVerdict::Failure => "failing",
            TriageVerdict::Unsure => "undecided",
            TriageVerdict::KernelFault => "at fault themselves",
            TriageVerdict::Endless => "never ending",
            TriageVerdict::BadInput => "not runnable",
            TriageVerdict::AllowedDifference => "differing only as allowed",
            TriageVerdict::NoFailure => "without a failure",
        }
    }
}

impl From<VerdictName> for TriageVerdict {
    fn from(answer: VerdictName) -> TriageVerdict {
        match answer {
            VerdictName::Failure => TriageVerdict::Failure,
            VerdictName::NoFailure => TriageVerdict::NoFailure,
            VerdictName::KernelFault => TriageVerdict::KernelFault,
            VerdictName::AllowedDifference => TriageVerdict::AllowedDifference,
            VerdictName::Unsure => TriageVerdict::Unsure,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct KernelRecord {
    /// As the user gave it.
    #[serde(skip)]
    pub file: PathBuf,
    /// As it may be published.
    pub path: String,
    /// Where the file has several.
    pub kernel: Option<String>,
    /// A digest of the kernel's files and the question.
    pub key: String,
    #[serde(rename = "verdict")]
    pub finding: TriageVerdict,
    pub reason: String,
    pub details: Vec<String>,
    pub tokens: usize,
    pub signature: Option<String>,
    pub group: Option<String>,
    pub reduced: Option<Reduced>,
    /// For a kernel that is at fault: whether the sides differ too, if they were run.
    pub sides_differ: Option<bool>,
    /// For a kernel without a failure: whether it was not launched, or the interpreter could not check it.
    #[serde(default)]
    pub is_partly_checked: bool,
}

/// Launches of the same kernel that go wrong on the same side have the same place, and are taken for one failure.
fn place(case: &Case, blame: Blame) -> blake3::Hash {
    let kernel = case.launch.call.as_ref().map(|call| &call.kernel);
    blake3::hash(serde_json::json!([kernel, digest_of_case(&case.without_call()), blame]).to_string().as_bytes())
}

impl KernelRecord {
    pub(super) fn name(&self) -> String {
        self.kernel.as_ref().map_or(self.path.clone(), |kernel| format!("{} ({kernel})", self.path))
    }

    pub(super) fn edit_texts(&mut self, edit: impl Fn(&str) -> String) {
        let texts = [&mut self.reason].into_iter().chain(&mut self.details).chain(&mut self.signature);
        texts.chain(&mut self.group).for_each(|text| *text = edit(text));
    }

    /// A message or a finding may hold the author's words. Doing this twice changes nothing more.
    pub(super) fn keep_own_words_only(&mut self) {
        let is_digest = |group: &str| blake3::Hash::from_hex(group).is_ok();
        self.group = self
            .group
            .take()
            .map(|group| if is_digest(&group) { group } else { blake3::hash(group.as_bytes()).to_string() });
        self.signature =
            self.signature.take().map(|signature| signature.split(':').next().unwrap_or_default().to_owned());
        self.reason = self.signature.clone().unwrap_or(self.finding.heading().into());
        self.details.clear();
    }

    /// Renames a group that an earlier release has named, so that new launches of the kernel join it.
    pub(super) fn upgrade_group(&mut self, case: &Case) {
        let Some((group, signature)) = self.group.as_mut().zip(self.signature.as_ref()) else { return };
        for blame in Blame::ALL {
            let earlier = format!("{signature} in {}", migrations::earlier_place(case, blame));
            if *group == earlier || *group == blake3::hash(earlier.as_bytes()).to_string() {
                *group = format!("{signature} in {}", place(case, blame));
            }
        }
    }

    pub(super) fn of(self, found: &Detection) -> KernelRecord {
        let conclusion = found.conclusion();
        let failure = if let Verdict::Failure(failure) = &found.verdict { Some(failure) } else { None };
        let group = failure.map(|failure| {
            // Only a message or a stack can say that two kernels meet the same bug.
            let signature = &failure.signature;
            let is_telling = failure.needs_no_kernel
                || signature.oracle.has_telling_cause
                || signature.message.is_some()
                || (signature.is_in_compiler && !signature.frames.is_empty());
            let place = place(&found.candidate.case, failure.differences.blame);
            if is_telling { signature.to_string() } else { format!("{signature} in {place}") }
        });
        let is_whole =
            found.candidate.case.launch.call.is_some() && found.groups.is_none_or(|groups| groups.is_whole());
        KernelRecord {
            finding: if matches!(found.verdict, Verdict::Endless(_)) {
                TriageVerdict::Endless
            } else {
                conclusion.verdict.into()
            },
            reason: conclusion.reason,
            details: conclusion.details,
            tokens: found.candidate.case.size().tokens,
            signature: failure.map(|failure| failure.signature.to_string()),
            group,
            sides_differ: conclusion.sides_differ,
            is_partly_checked: matches!(&found.verdict, Verdict::NoFailure { gap, .. } if gap.is_some() || !is_whole),
            ..self
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reduced {
    /// Relative to the output folder.
    pub report: String,
    pub tokens: usize,
    pub guard: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<String>,
    /// If a time limit ended the reduction: the seconds that it has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_short_after: Option<f64>,
}

impl Reduced {
    pub(super) fn of(report: String, summary: &Summary) -> Reduced {
        let cut_short_after = (summary.stopped != Stopped::Fixpoint).then_some(summary.seconds);
        Reduced {
            report,
            tokens: summary.reduced.tokens,
            guard: summary.guard,
            shape: summary.shape.clone(),
            cut_short_after,
        }
    }

    /// As the report's own folder has it: a record may be older than that.
    pub(super) fn refreshed(self, out: &Path) -> Reduced {
        let text = os::read_text(&out.join(&self.report).with_file_name("result.json")).unwrap_or_default();
        serde_json::from_str(&text).map_or(self.clone(), |summary| Reduced::of(self.report, &summary))
    }

    pub(super) fn may_gain_from(&self, time_limit: Option<Duration>) -> bool {
        // The run that merges shards has their limit, and must not do their work again.
        self.cut_short_after.is_some_and(|seconds| time_limit.is_none_or(|limit| limit.as_secs_f64() > 2.0 * seconds))
    }

    pub fn is_clean(&self) -> bool {
        self.guard == Status::Clean
    }
}
