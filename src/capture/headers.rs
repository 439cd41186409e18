//! A build's headers on disk. An application such as a tuner rewrites them, and a replay needs those of the build.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::program::Joined;
use super::wire::WireProgram;
use crate::input::{InputFiles, LaunchRequest};
use crate::os;
use crate::source::{HeaderSnapshot, MappedText, SourceFile, preprocess};

/// What a build is about to read. The application waits meanwhile, so no driver is asked for its macros.
pub(super) fn read_now(program: &WireProgram) -> Vec<(String, Option<String>)> {
    let Joined { source, options } = Joined::of(program);
    let given = program.units.iter().flat_map(|unit| &unit.headers).map(|(_, text)| os::decode_text(text));
    let texts: Vec<String> = given.chain([source.clone()]).collect();
    let file = SourceFile { path: Some("kernel.cl".into()), text: source };
    let search_path: Vec<PathBuf> = [file.folder().into()].into_iter().chain(options.includes.clone()).collect();
    let mut snapshot = HeaderSnapshot::take(&texts, &search_path, Vec::new());

    let names_by_macro = |text: &String| regex::regex!(r"#\s*include(_next)?\s+\w").is_match(text);
    if texts.iter().chain(snapshot.files().flat_map(|(_, text)| text)).any(names_by_macro) {
        let mut included = Vec::new();
        // Even a run that fails names the files that it has read.
        let _ = preprocess(&file, &options, None, &mut included);
        snapshot = HeaderSnapshot::take(&texts, &search_path, included);
    }
    snapshot.files().map(|(path, text)| (path.to_string_lossy().into(), text.clone())).collect()
}

/// What keeps a saved kernel true to its build.
pub(crate) struct BuildHeaders {
    snapshot: HeaderSnapshot,
    /// The source with its headers in it, if that can stand for the source.
    inlined: Option<String>,
}

impl BuildHeaders {
    /// `included` are the files that `expanded` was made from.
    pub(super) fn new(
        file: &SourceFile,
        snapshot: HeaderSnapshot,
        expanded: Option<&MappedText>,
        included: Vec<PathBuf>,
    ) -> Arc<BuildHeaders> {
        let mut files = InputFiles::new(file, &LaunchRequest::default());
        files.included = included;
        // A private file would be published as a part of the kernel, and `__has_include` would still ask the disk.
        let text = expanded.map(|expanded| &expanded.with_headers).filter(|text| !text.contains("__has_include"));
        let text = text.filter(|_| snapshot.files().next().is_some() && !files.has_private());
        let once = regex::regex!(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b");
        Arc::new(BuildHeaders { snapshot, inlined: text.map(|text| once.replace_all(text, "").into_owned()) })
    }

    pub fn inlined(&self) -> Option<&str> {
        self.inlined.as_deref()
    }

    /// For when the application has ended. If it has changed the headers, the build's own go into the saved `kernel`.
    /// Where they cannot, the kernel's folder is removed, since it would replay as another program. That gives `false`.
    pub fn secure(&self, kernel: &Path) -> std::io::Result<bool> {
        if self.snapshot.is_current() {
            return Ok(true);
        }
        let folder = os::folder_of(kernel);
        match &self.inlined {
            Some(text) => os::OutputFolder::chosen(folder)?.write(&[("kernel.cl".into(), text)], &|_| true)?,
            None => std::fs::remove_dir_all(folder)?,
        }
        Ok(self.inlined.is_some())
    }
}
