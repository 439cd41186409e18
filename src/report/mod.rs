//! From evidence to the files that a vendor gets. Nothing here runs anything.

mod c_text;
mod causes;
mod diagnostic;
mod disclosure;
mod evidence;
mod markdown;
mod repro;
mod summary;
mod words;

use std::io::{Cursor, Write};

pub(crate) use diagnostic::Listing;
pub(crate) use disclosure::{Disclosure, SideFacts};
pub(crate) use evidence::{Evidence, ReproRun};
pub(crate) use markdown::code_span;
pub(crate) use repro::repro;
pub(crate) use summary::{Cause, Extent, FORMAT, Summary, result_file};
pub(crate) use words::{argument_name, difference_lines, kept_sentence, terminal, witnesses};

use crate::case::Case;
use crate::launch::Bytes;
use crate::syntax::Language;

/// Names and contents.
pub(crate) type Files = Vec<(String, Bytes)>;

/// A case's data files, then its source and its launch.
pub(crate) fn case_files(stem: &str, case: &Case, has_launch: bool) -> Files {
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

/// The case, `repro.c` and `report.md`, and a zip of them all with the compiler's files.
pub(crate) fn bundle(evidence: &Evidence) -> anyhow::Result<Files> {
    let mut files = case_files("reduced", &evidence.case, true);
    files.push(("repro.c".into(), repro(evidence)?.into()));
    files.push(("report.md".into(), markdown::report(evidence)?.into()));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let from_compiler =
        evidence.findings.files.iter().map(|(name, content)| (format!("compiler/{name}"), content.clone()));
    for (name, content) in &files.iter().cloned().chain(from_compiler).collect::<Files>() {
        archive.start_file(name, zip::write::SimpleFileOptions::default())?;
        archive.write_all(content)?;
    }
    files.push(("reproducer.zip".into(), archive.finish()?.into_inner().into()));
    Ok(files)
}

/// Values go into a template as they are: each caller has already made them safe for their place.
fn render(template: &str, values: minijinja::Value) -> anyhow::Result<String> {
    let mut environment = minijinja::Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    Ok(environment.render_str(template, values)?)
}
