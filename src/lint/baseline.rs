//! The findings that a project has chosen to live with.
//!
//! An entry knows a finding by its file, its kernel, its kind and its code, and never by a line's number. It
//! accepts one finding, so the same mistake made again is new.

use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use regex::regex;
use serde::{Deserialize, Serialize};

use super::finding::LintFinding;
use crate::os::{self, OutputFolder};

const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// From the baseline's folder. An application's findings have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    kind: String,
    code: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    accepted: Vec<Entry>,
}

/// What a run has looked at. It says nothing of the other entries.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// With the one kernel that was asked for.
    Files(&'a [PathBuf], Option<&'a str>),
    Application,
}

pub(crate) struct BaselineFile {
    path: PathBuf,
    entries: Vec<Entry>,
}

fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let Stored { format, accepted } = serde_json::from_str(&os::read_text(path)?)?;
    anyhow::ensure!(format == FORMAT, "it has format {format}, which needs a newer clreduce");
    Ok(accepted)
}

impl Entry {
    /// Laying the code out anew changes nothing.
    fn is_like(&self, other: &Entry) -> bool {
        let bare = |entry: &Entry| entry.code.split_whitespace().collect::<String>();
        (&self.file, &self.kernel, &self.kind) == (&other.file, &other.kernel, &other.kind) && bare(self) == bare(other)
    }
}

impl BaselineFile {
    pub fn open(path: &Path) -> anyhow::Result<BaselineFile> {
        let entries = read(path).with_context(|| format!("cannot read the baseline {}", path.display()))?;
        Ok(BaselineFile { path: path.into(), entries })
    }

    /// One that is to be written need not be there yet.
    pub fn open_or_new(path: &Path) -> anyhow::Result<BaselineFile> {
        let new = BaselineFile { path: path.into(), entries: Vec::new() };
        if path.exists() { BaselineFile::open(path).context("only a baseline is replaced by another") } else { Ok(new) }
    }

    fn name_of(&self, file: &Path) -> String {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.into());
        let from_folder =
            pathdiff::diff_paths(real(os::folder_of(file)), real(os::folder_of(&self.path))).unwrap_or_default();
        let parts = from_folder.components().map(Component::as_os_str).chain(file.file_name());
        parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    }

    fn entry_of(&self, finding: &LintFinding) -> Entry {
        // A message with no place may count things, and name the file as it was given.
        let first_line = finding.field("message").lines().next().unwrap_or_default();
        let message = finding
            .file
            .as_ref()
            .map_or(first_line.into(), |file| first_line.replace(&*file.to_string_lossy(), "the file"));
        let code = &finding.code;
        Entry {
            file: finding.file.as_deref().map(|file| self.name_of(file)),
            kernel: finding.json["kernel"].as_str().map(Into::into),
            kind: finding.field("kind").into(),
            code: if code.is_empty() { regex!(r"\b\d[\d,]*").replace_all(&message, "N").into() } else { code.clone() },
        }
    }

    /// Takes out the entries that a run of this scope has a say on, which include those of files that are gone.
    fn take_covered(&mut self, scope: Scope) -> Vec<Entry> {
        let names: Vec<String> = if let Scope::Files(files, _) = scope {
            files.iter().map(|file| self.name_of(file)).collect()
        } else {
            Vec::new()
        };
        let folder = os::folder_of(&self.path).to_owned();
        let is_covered = |entry: &mut Entry| match (&entry.file, scope) {
            (Some(file), Scope::Files(_, kernel)) => {
                (names.contains(file) && kernel.is_none_or(|kernel| entry.kernel.as_deref() == Some(kernel)))
                    || !folder.join(file).exists()
            }
            (None, Scope::Application) => true,
            _ => false,
        };
        self.entries.extract_if(.., is_covered).collect()
    }

    /// Takes the accepted findings out. It gives their number, and a sentence for each entry that is no longer needed.
    pub fn accept(mut self, findings: &mut Vec<LintFinding>, scope: Scope) -> (usize, Vec<String>) {
        let before = findings.len();
        findings.retain(|finding| {
            let own = self.entry_of(finding);
            let place = self.entries.iter().position(|entry| entry.is_like(&own));
            place.map(|place| self.entries.remove(place)).is_none()
        });
        let sentence = |Entry { file, kernel, kind, code }| {
            let place: Vec<String> = [file, kernel].into_iter().flatten().chain([kind]).collect();
            format!("this entry of the baseline is no longer needed: {}: {code}", place.join(": "))
        };
        (before - findings.len(), self.take_covered(scope).into_iter().map(sentence).collect())
    }

    /// The entries outside the scope stay.
    pub fn write(mut self, findings: &[LintFinding], scope: Scope) -> anyhow::Result<()> {
        self.take_covered(scope);
        let mut accepted: Vec<Entry> =
            findings.iter().map(|finding| self.entry_of(finding)).chain(self.entries.iter().cloned()).collect();
        accepted.sort();
        let text = serde_json::to_string_pretty(&Stored { format: FORMAT, accepted })? + "\n";
        OutputFolder::write_file(&self.path, &text, &|path| read(path).is_ok())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
