//! What is known of one kernel, on disk.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::job::{Answer, Settings};
use crate::oracle::{Setup, Status, Which};
use crate::os;
use crate::problem::Problem;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Finding {
    Failure,
    Unsure,
    KernelFault,
    Endless,
    BadInput,
    AllowedDifference,
    #[default]
    NoFailure,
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
pub(super) struct Record {
    pub path: String,
    /// A digest of the kernel, its launch file and the question.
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

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reduced {
    /// Relative to the output folder.
    pub report: String,
    pub tokens: usize,
    pub guard: Status,
}

pub(super) struct Store {
    folder: PathBuf,
    question: String,
    launch_file: Option<PathBuf>,
}

impl Store {
    pub fn open(out: &Path, setup: &Setup, settings: &Settings) -> anyhow::Result<Store> {
        let folder = out.join(".kernels");
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}; choose another folder with --out", out.display()))?;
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
        let question = serde_json::to_string(&(
            sides,
            judging,
            &launch.kernel,
            &launch.global,
            &launch.local,
            launch.options.in_full(),
            launch.seed,
        ))?;
        Ok(Store { folder, question, launch_file: launch.file.clone() })
    }

    pub fn recall_or(&self, path: &Path, examine: impl FnOnce() -> Result<Record, Problem>) -> anyhow::Result<Record> {
        let launch = self.launch_file.clone().unwrap_or(path.with_extension("toml"));
        let parts = [
            self.question.as_bytes(),
            path.as_os_str().as_encoded_bytes(),
            &std::fs::read(path).unwrap_or_default(),
            &std::fs::read(launch).unwrap_or_default(),
        ];
        let key = blake3::hash(&parts.join(&0)).to_hex()[..32].to_owned();
        let saved = os::read_text(&self.folder.join(format!("{key}.json")))
            .ok()
            .and_then(|text| serde_json::from_str::<Record>(&text).ok());
        // What made an input bad may lie in another file, which may have been mended.
        if let Some(record) = saved.filter(|record| record.finding != Finding::BadInput) {
            return Ok(record);
        }
        let record = Record { key, ..examine()? };
        self.keep(&record).map(|()| record)
    }

    pub fn keep(&self, record: &Record) -> anyhow::Result<()> {
        let file = (format!("{}.json", record.key), serde_json::to_vec(record)?);
        os::replace_files(&self.folder, &[file]).with_context(|| format!("cannot write to {}", self.folder.display()))
    }
}
