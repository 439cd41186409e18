//! What is known of one kernel, on disk.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::engine::Stopped;
use crate::job::{Answer, Detection, Input, Settings};
use crate::oracle::{Oracle, Setup, Status, Verdict, Which};
use crate::os::{self, OutputFolder};
use crate::report::Summary;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Finding {
    Failure,
    Unsure,
    KernelFault,
    Endless,
    BadInput,
    AllowedDifference,
    #[default]
    NoFailure,
}

impl Finding {
    pub fn heading(self) -> &'static str {
        match self {
            Finding::Failure => "failing",
            Finding::Unsure => "undecided",
            Finding::KernelFault => "at fault themselves",
            Finding::Endless => "never ending",
            Finding::BadInput => "not runnable",
            Finding::AllowedDifference => "differing only as allowed",
            Finding::NoFailure => "without a failure",
        }
    }
}

impl From<Answer> for Finding {
    fn from(answer: Answer) -> Finding {
        match answer {
            Answer::Failure => Finding::Failure,
            Answer::NoFailure => Finding::NoFailure,
            Answer::KernelFault => Finding::KernelFault,
            Answer::AllowedDifference => Finding::AllowedDifference,
            Answer::Unsure => Finding::Unsure,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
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
    pub finding: Finding,
    pub reason: String,
    pub details: Vec<String>,
    pub tokens: usize,
    pub signature: Option<String>,
    pub group: Option<String>,
    pub reduced: Option<Reduced>,
    /// For a kernel that is at fault: whether the sides differ too, if they were run.
    pub sides_differ: Option<bool>,
}

impl Record {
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

    pub(super) fn of(self, found: &Detection) -> Record {
        let conclusion = found.conclusion();
        let failure = if let Verdict::Failure(failure) = &found.verdict { Some(failure) } else { None };
        let group = failure.map(|failure| {
            // Only a message or a stack can say that two kernels meet the same bug.
            let signature = &failure.signature;
            let is_telling = failure.needs_no_kernel
                || signature.oracle == Oracle::Error
                || signature.message.is_some()
                || (signature.is_in_compiler && !signature.frames.is_empty());
            // Other launches of the same kernel that go wrong on the same side are taken for the same.
            let case = &found.candidate.case;
            let (kernel, program) = (case.launch.call.as_ref().map(|call| &call.kernel), case.without_call().digest());
            let place = blake3::hash(format!("{kernel:?} {program:?} {:?}", failure.differences.blame).as_bytes());
            if is_telling { signature.to_string() } else { format!("{signature} in {place}") }
        });
        Record {
            finding: if matches!(found.verdict, Verdict::Endless(_)) {
                Finding::Endless
            } else {
                conclusion.verdict.into()
            },
            reason: conclusion.reason,
            details: conclusion.details,
            tokens: found.candidate.case.size().tokens,
            signature: failure.map(|failure| failure.signature.to_string()),
            group,
            sides_differ: conclusion.sides_differ,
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
    /// If a time limit ended the reduction: the seconds that it has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_short_after: Option<f64>,
}

impl Reduced {
    pub(super) fn of(report: String, summary: &Summary) -> Reduced {
        let cut_short_after = (summary.stopped != Stopped::Fixpoint).then_some(summary.seconds);
        Reduced { report, tokens: summary.reduced.tokens, guard: summary.guard, cut_short_after }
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

pub(super) struct Store<'a> {
    pub folder: &'a OutputFolder,
    pub settings: &'a Settings,
}

impl Store<'_> {
    fn question(&self, setup: &Setup, kernel: Option<&str>) -> String {
        let Store { settings, .. } = self;
        let (asked, launch) = (&settings.query, &settings.launch);
        // Not the device's name: the nodes that run the shards may differ in that.
        let sides = Which::BOTH.map(|which| {
            let (spec, device) = (setup.side(which).spec(), setup.side(which).device());
            (&spec.driver, &spec.device, &spec.options, &spec.env, &device.driver_version)
        });
        let judging = (
            asked.oracle,
            asked.pattern.as_ref().map(regex::Regex::as_str),
            asked.runs,
            asked.allows_faults,
            settings.no_guard,
            settings.timeouts.given,
            settings.anonymize,
        );
        serde_json::json!((
            sides,
            judging,
            kernel.or(launch.kernel.as_deref()),
            &launch.global,
            &launch.local,
            launch.options.in_full(),
            launch.seed,
        ))
        .to_string()
    }

    /// It changes with the question, and with any file that the kernel or its launch is read from.
    pub fn key(&self, setup: &Setup, path: &Path, kernel: Option<&str>, input: Option<&Input>) -> String {
        let launch = self.settings.launch.file.clone().unwrap_or(path.with_extension("toml"));
        let read =
            |path: &Path| input.filter(|_| path.is_file()).and_then(|_| std::fs::read(path).ok()).unwrap_or_default();
        let mut parts = vec![
            self.question(setup, kernel).into_bytes(),
            path.as_os_str().as_encoded_bytes().into(),
            read(path),
            read(&launch),
        ];
        let has_more = |input: &&Input| input.reads.all().len() > 1 + usize::from(launch.exists());
        parts.extend(
            input.filter(has_more).map(|input| format!("{:?}", input.candidates[0].case.digest()).into_bytes()),
        );
        blake3::hash(&parts.join(&0)).to_hex()[..32].to_owned()
    }

    pub fn recall(&self, key: &str) -> Option<Record> {
        let record: Record =
            serde_json::from_str(&os::read_text(&self.folder.path().join(format!("{key}.json"))).ok()?).ok()?;
        Some(record).filter(|record| record.key == key && record.finding != Finding::BadInput)
    }

    pub fn keep(&self, record: &Record) -> anyhow::Result<()> {
        let file = (format!("{}.json", record.key), serde_json::to_vec(record)?);
        // Nobody else names a file by this digest.
        self.folder
            .write(&[file], &|_| true)
            .with_context(|| format!("cannot write to {}", self.folder.path().display()))
    }
}
