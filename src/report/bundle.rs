//! The files of a result.

use std::io::{Cursor, Write};

use super::{Evidence, Reproducer, markdown, piglit};
use crate::case::Case;
use crate::launch::Bytes;
use crate::syntax::Language;

/// Names and contents.
pub(crate) type NamedFiles = Vec<(String, Bytes)>;

/// A case's data files, then its source and its launch.
pub(crate) fn case_files(stem: &str, case: &Case, has_launch: bool) -> NamedFiles {
    let written = case.launch.write();
    let extension = if case.language() == Language::C { "c" } else { "cl" };
    let launch = has_launch.then(|| (format!("{stem}.toml"), written.text.into()));
    written
        .files
        .into_iter()
        .chain([(format!("{stem}.{extension}"), case.source().to_owned().into())])
        .chain(launch)
        .collect()
}

/// The zip alone, for a bug that is not the one that was asked about.
pub(crate) fn second_bundle(evidence: &Evidence) -> anyhow::Result<(String, Bytes)> {
    Ok(("other-bug.zip".into(), zipped(&loose_files(evidence)?, evidence)?))
}

/// The case, `repro.c` and `report.md`, and a zip of them all with the compiler's files.
pub(crate) fn bundle(evidence: &Evidence) -> anyhow::Result<NamedFiles> {
    let mut files = loose_files(evidence)?;
    files.push(("reproducer.zip".into(), zipped(&files, evidence)?));
    Ok(files)
}

fn loose_files(evidence: &Evidence) -> anyhow::Result<NamedFiles> {
    let mut files = case_files("reduced", &evidence.case, true);
    files.push(("repro.c".into(), Reproducer::of(evidence).text()?.into()));
    files.push(("report.md".into(), markdown::report(evidence)?.into()));
    Ok(files)
}

fn zipped(files: &NamedFiles, evidence: &Evidence) -> anyhow::Result<Bytes> {
    let piglit = piglit::test(evidence).map(|text| ("piglit.cl".into(), text.into()));
    let from_compiler =
        evidence.findings.files.iter().map(|(name, content)| (format!("compiler/{name}"), content.clone()));
    zip_of(&files.iter().cloned().chain(from_compiler).chain(piglit).collect())
}

pub(super) fn zip_of(files: &NamedFiles) -> anyhow::Result<Bytes> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default())?;
        archive.write_all(content)?;
    }
    Ok(archive.finish()?.into_inner().into())
}
