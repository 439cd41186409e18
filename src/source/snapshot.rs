//! The headers of a source as they were at one time. An application may rewrite them between its builds.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::file::read_file;
use crate::os;

/// The preprocessor reads these in the place of the disk. `None` stands for a file that was not there.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HeaderSnapshot(Arc<BTreeMap<PathBuf, Option<String>>>);

impl HeaderSnapshot {
    /// `None` if the files disagree on what a path holds.
    pub fn of(files: impl IntoIterator<Item = (PathBuf, Option<String>)>) -> Option<HeaderSnapshot> {
        let mut by_path = BTreeMap::new();
        for (path, text) in files {
            if *by_path.entry(path).or_insert_with(|| text.clone()) != text {
                return None;
            }
        }
        Some(HeaderSnapshot(by_path.into()))
    }

    /// Reads `known`, and every file that `texts` or those may name on any driver: no condition is evaluated.
    pub fn take(texts: &[String], search_path: &[PathBuf], known: Vec<PathBuf>) -> HeaderSnapshot {
        let mut files = BTreeMap::new();
        let mut pending = known;
        pending.extend(texts.iter().flat_map(|text| candidates(text, None, search_path)));
        while let Some(path) = pending.pop() {
            if files.contains_key(&plain(&path)) {
                continue;
            }
            let Some(text) = on_disk(&path) else { continue };
            pending.extend(text.iter().flat_map(|text| candidates(text, Some(os::folder_of(&path)), search_path)));
            files.insert(plain(&path), text);
        }
        HeaderSnapshot(files.into())
    }

    pub fn files(&self) -> impl Iterator<Item = (&PathBuf, &Option<String>)> {
        self.0.iter()
    }

    /// Whether the disk still holds the same.
    pub fn is_current(&self) -> bool {
        self.files().all(|(path, text)| on_disk(path).as_ref() == Some(text))
    }

    /// `None` if the snapshot says nothing of this path.
    pub(super) fn get(&self, path: &Path) -> Option<Option<&str>> {
        if self.0.is_empty() {
            return None;
        }
        let found = self.0.get(&plain(path)).or_else(|| self.0.get(&path.canonicalize().ok()?));
        found.map(Option::as_deref)
    }
}

/// `None` for what cannot be read as text, such as a pipe. The preprocessor has its own words for those.
fn on_disk(path: &Path) -> Option<Option<String>> {
    match path.metadata() {
        Ok(found) if found.is_file() => read_file(path).ok().map(Some),
        Ok(found) if !found.is_dir() => None,
        _ => Some(None),
    }
}

/// Each place where a header that `text` names may lie.
fn candidates(text: &str, beside: Option<&Path>, search_path: &[PathBuf]) -> Vec<PathBuf> {
    let mention = regex::regex!(r#"(?:#\s*|__has_)include(?:_next)?[\s(]*["<]([^">\n]+)[">]"#);
    let folders = || beside.into_iter().chain(search_path.iter().map(PathBuf::as_path));
    let names = mention.captures_iter(text).map(|found| found[1].replace('\\', "/"));
    names.flat_map(|name| folders().map(move |folder| folder.join(&name))).collect()
}

/// Absolute, and without `..`. It does not ask the disk, where the folder may be gone by now.
pub(super) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or(path.into()).components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

#[test]
fn the_preprocessor_reads_the_snapshot_and_not_the_disk() {
    use super::{Options, SourceFile, preprocess};
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| os::fill(folder.path(), &[(name.into(), text)]).unwrap();
    write("late/a.h", "#pragma once\n#include \"../deep/b.h\"\n");
    write("deep/b.h", "#include \"../late/a.h\"\nold\n");
    let text = "#ifdef DRIVER\n#include <a.h>\n#endif\n#if __has_include(\"c.h\")\nfound\n#endif\n".to_owned();
    let includes = vec![folder.path().join("early"), folder.path().join("late")];
    let snapshot = HeaderSnapshot::take(std::slice::from_ref(&text), &includes, Vec::new());
    assert!(snapshot.is_current());

    write("early/a.h", "shadow\n");
    write("early/c.h", "");
    std::fs::remove_dir_all(folder.path().join("deep")).unwrap();
    assert!(!snapshot.is_current());
    let options = Options { definitions: vec!["-DDRIVER".into()], includes, snapshot, ..Options::default() };
    let (expanded, _) = preprocess(&SourceFile { path: None, text }, &options, None, &mut Vec::new()).unwrap();
    assert_eq!(expanded.source.trim(), "old");
}

#[test]
fn two_versions_of_one_file_make_no_snapshot() {
    let file = |text: &str| (PathBuf::from("a.h"), Some(text.to_owned()));
    assert!(HeaderSnapshot::of([file("1"), file("1")]).is_some());
    assert!(HeaderSnapshot::of([file("1"), file("2")]).is_none());
}
