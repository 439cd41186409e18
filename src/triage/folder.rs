//! A triage's output folder: the index, and beside it a record of each kernel and a folder for each report.

use std::io;
use std::path::Path;

use anyhow::Context;
use regex::regex;

use super::Shard;
use crate::events::Reporter;
use crate::os::{self, OutputFolder};
use crate::output::Destination;

pub(crate) struct TriageFolder {
    // First, so that it is gone when the outer one sees whether it is empty.
    pub(super) records: OutputFolder,
    output: OutputFolder,
    pub(super) shard: Option<Shard>,
    /// The names of the index, as JSON and as Markdown.
    names: [String; 2],
}

impl TriageFolder {
    /// Refuses now what could not be written at the end.
    pub fn open(
        destination: &Destination,
        shard: Option<Shard>,
        reporter: &dyn Reporter,
    ) -> anyhow::Result<TriageFolder> {
        let part = shard.map(|shard| format!("{}-of-{}", shard.index, shard.count));
        let stem = part.as_ref().map_or("index".into(), |part| format!("index-{part}"));
        let names = ["json", "md"].map(|extension| format!("{stem}.{extension}"));
        let output = destination.open(|folder| {
            match &part {
                Some(part) => folder.lock_part(part)?,
                None => folder.lock()?,
            }
            names.iter().try_for_each(|name| folder.check(name, &is_index))?;
            keep_if_edited(folder, &names[1], reporter)
        })?;
        let records = Destination::new(None, output.path().join(".kernels")).open(|_| Ok(()))?;
        Ok(TriageFolder { records, output, shard, names })
    }

    pub fn path(&self) -> &Path {
        self.output.path()
    }

    pub fn markdown_path(&self) -> std::path::PathBuf {
        self.path().join(&self.names[1])
    }

    pub fn write_index(&self, json: &str, markdown: &str) -> anyhow::Result<()> {
        let [json_name, markdown_name] = self.names.clone();
        let files = [(json_name, json.to_owned()), (markdown_name, format!("{markdown}{}", seal(markdown)))];
        self.output.write(&files, &is_index).with_context(|| format!("cannot write to {}", self.path().display()))
    }
}

fn is_index(path: &Path) -> bool {
    let opening = regex!(
        r#"^(# Triage\n\n([\d,]+ kernels?: |No kernel was examined)|\{\s*"format": ?1,\s*"(complete|counts)":)"#
    );
    os::read_text(path).is_ok_and(|text| opening.is_match(&text))
}

const SEAL: &str = "\n<!-- Written by clreduce: ";

/// A last line by which an edit is noticed.
fn seal(markdown: &str) -> String {
    format!("{SEAL}{} -->\n", &blake3::hash(markdown.as_bytes()).to_hex()[..16])
}

fn keep_if_edited(folder: &OutputFolder, name: &str, reporter: &dyn Reporter) -> io::Result<()> {
    let Ok(text) = os::read_text(&folder.path().join(name)) else { return Ok(()) };
    if text.rfind(SEAL).is_none_or(|end| text[end..] != seal(&text[..end])) {
        let kept = folder.set_aside(name)?;
        reporter.say(&format!("note: {name} may have been edited, so it is kept as {}", kept.display()));
    }
    Ok(())
}
