//! The records on disk, each under a key that changes with its kernel and with the question.

use std::path::Path;

use anyhow::Context;

use super::{KernelRecord, TriageVerdict};
use crate::case::Case;
use crate::input::Input;
use crate::oracle::Which;
use crate::os::{self, OutputFolder};
use crate::output::{digest_of_case, migrations};
use crate::reduce::Settings;
use crate::sides::Sides;

pub(super) struct Store<'a> {
    pub folder: &'a OutputFolder,
    pub settings: &'a Settings,
}

impl Store<'_> {
    fn question(&self, sides: &Sides, kernel: Option<&str>) -> String {
        let Store { settings, .. } = self;
        let asked = &settings.query;
        let launch = &settings.launch;
        // Not the device's name: the nodes that run the shards may differ in that.
        let sides = Which::BOTH.map(|which| {
            let spec = sides.side(which).spec();
            let device = sides.side(which).device();
            (&spec.driver, &spec.device, &spec.options, &spec.env, &device.driver_version)
        });
        let judging = (
            asked.oracle,
            asked.pattern.as_ref().map(regex::Regex::as_str),
            asked.runs,
            asked.allows_faults,
            settings.sides.no_guard,
            settings.sides.timeouts.given,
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

    /// The kernel's key, and its record if it has one. A kernel that could not be loaded has none.
    pub fn find(
        &self,
        sides: &Sides,
        path: &Path,
        kernel: Option<&str>,
        input: Option<&Input>,
    ) -> (String, Option<KernelRecord>) {
        let key = |digest| self.key(sides, path, kernel, input, digest);
        let current = key(digest_of_case);
        let recalled = input.and_then(|input| {
            let mut record = self.recall(&current).or_else(|| self.recall(&key(migrations::earlier_digest_of_case)))?;
            input.candidates.iter().for_each(|candidate| record.upgrade_group(&candidate.case));
            Some(record)
        });
        (current, recalled)
    }

    /// It changes with any file that the kernel or its launch is read from.
    fn key(
        &self,
        sides: &Sides,
        path: &Path,
        kernel: Option<&str>,
        input: Option<&Input>,
        digest: fn(&Case) -> String,
    ) -> String {
        let launch = self.settings.launch.file.clone().unwrap_or(path.with_extension("toml"));
        let read =
            |path: &Path| input.filter(|_| path.is_file()).and_then(|_| std::fs::read(path).ok()).unwrap_or_default();
        let mut parts = vec![
            self.question(sides, kernel).into_bytes(),
            path.as_os_str().as_encoded_bytes().into(),
            read(path),
            read(&launch),
        ];
        let has_more = |input: &&Input| input.reads.all().len() > 1 + usize::from(launch.exists());
        parts.extend(input.filter(has_more).map(|input| digest(&input.candidates[0].case).into_bytes()));
        blake3::hash(&parts.join(&0)).to_hex()[..32].to_owned()
    }

    fn recall(&self, key: &str) -> Option<KernelRecord> {
        let record: KernelRecord =
            serde_json::from_str(&os::read_text(&self.folder.path().join(format!("{key}.json"))).ok()?).ok()?;
        Some(record).filter(|record| record.key == key && record.finding != TriageVerdict::BadInput)
    }

    pub fn keep(&self, record: &KernelRecord) -> anyhow::Result<()> {
        let file = (format!("{}.json", record.key), serde_json::to_vec(record)?);
        // Nobody else names a file by this digest.
        self.folder
            .write(&[file], &|_| true)
            .with_context(|| format!("cannot write to {}", self.folder.path().display()))
    }
}
