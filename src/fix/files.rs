//! The user's files with a patch in them. They are only ever changed in memory.
//!
//! Edits are made to the text as the preprocessor reads it. The diff is of the bytes, so each line that it does not
//! change keeps its ending and its encoding.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};

use crate::os;
use crate::source::{HeaderSnapshot, SourceFile};

#[derive(Clone, Default)]
pub(super) struct PatchedFiles(BTreeMap<PathBuf, PatchedFile>);

#[derive(Clone)]
struct PatchedFile {
    /// As they were when the kernel was read, and that as text.
    bytes: Vec<u8>,
    before: String,
    after: String,
}

impl PatchedFiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `old` is the text that `new` was made from.
    pub fn set(&mut self, path: &Path, old: &str, new: String) -> anyhow::Result<()> {
        let read = || format!("cannot read {}", path.display());
        let real = path.canonicalize().with_context(read)?;
        if let Some(file) = self.0.get_mut(&real) {
            file.after = new;
            return Ok(());
        }
        let bytes = std::fs::read(&real).with_context(read)?;
        ensure!(os::decode_text(&bytes) == old, "{} has changed since it was read; run this again", path.display());
        self.0.insert(real, PatchedFile { bytes, before: old.into(), after: new });
        Ok(())
    }

    /// What the preprocessor is to read in the place of the disk.
    pub fn overlay(&self, kernel: &SourceFile) -> (SourceFile, HeaderSnapshot) {
        let own = kernel.path.as_ref().and_then(|path| self.0.get(&path.canonicalize().ok()?));
        let text = own.map_or(&kernel.text, |file| &file.after).clone();
        let headers = self.0.iter().map(|(path, file)| (path.clone(), Some(file.after.clone())));
        (SourceFile { path: kernel.path.clone(), text }, HeaderSnapshot::of(headers).unwrap_or_default())
    }

    /// The same, with each change under `#if condition`.
    pub fn guarded(&self, condition: &str) -> PatchedFiles {
        let guard =
            |file: &PatchedFile| PatchedFile { after: guarded(&file.before, &file.after, condition), ..file.clone() };
        PatchedFiles(self.0.iter().map(|(path, file)| (path.clone(), guard(file))).collect())
    }

    /// Where the diff applies: the kernel's folder, or the nearest one above it that holds all the files.
    pub fn base(&self, kernel_folder: &Path) -> PathBuf {
        let real = kernel_folder.canonicalize().unwrap_or(kernel_folder.into());
        real.ancestors().find(|folder| self.0.keys().all(|path| path.starts_with(folder))).unwrap_or(&real).into()
    }

    /// For `patch -p1` in `base`.
    pub fn diff(&self, base: &Path) -> Vec<u8> {
        self.diff_by(base, |file| [file.bytes.clone(), file.encoded()])
    }

    /// The same, for a terminal.
    pub fn shown(&self, base: &Path) -> String {
        os::decode_text(&self.diff_by(base, |file| [&file.before, &file.after].map(|text| text.clone().into_bytes())))
    }

    fn diff_by(&self, base: &Path, versions: impl Fn(&PatchedFile) -> [Vec<u8>; 2]) -> Vec<u8> {
        let mut diff = Vec::new();
        for (path, file) in &self.0 {
            let parts: Vec<_> =
                path.strip_prefix(base).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
            let name = parts.join("/");
            // A tab ends a name that holds spaces.
            let end = if name.contains(' ') { "\t" } else { "" };
            diff.extend(format!("--- a/{name}{end}\n+++ b/{name}{end}\n").bytes());
            let versions = versions(file);
            let [old, new] =
                versions.each_ref().map(|bytes| Vec::from_iter(bytes.split_inclusive(|byte| *byte == b'\n')));
            let lines = TextDiff::configure().newline_terminated(true).diff_slices(&old, &new);
            for hunk in lines.unified_diff().iter_hunks() {
                diff.extend(format!("{}\n", hunk.header()).bytes());
                for change in hunk.iter_changes() {
                    diff.extend(change.tag().to_string().bytes().chain(change.value().iter().copied()));
                    diff.extend(if change.value().ends_with(b"\n") {
                        &[][..]
                    } else {
                        b"\n\\ No newline at end of file\n"
                    });
                }
            }
        }
        diff
    }
}

impl PatchedFile {
    /// The patched text, saved as the file is.
    fn encoded(&self) -> Vec<u8> {
        let (encoding, mark) = encoding_rs::Encoding::for_bom(&self.bytes).unwrap_or((encoding_rs::UTF_8, 0));
        let (mark, body) = self.bytes.split_at(mark);
        if encoding == encoding_rs::UTF_8 {
            return [mark, &self.spliced_into(body)].concat();
        }
        let patched = self.spliced_into(encoding.decode_without_bom_handling(body).0.as_bytes());
        let order = if encoding == encoding_rs::UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        mark.iter().copied().chain(String::from_utf8_lossy(&patched).encode_utf16().flat_map(order)).collect()
    }

    fn spliced_into(&self, raw: &[u8]) -> Vec<u8> {
        let line = regex::bytes::Regex::new(r"(?-u)[^\r\n]*(\r\n|\n|\r)|[^\r\n]+").expect("the pattern is valid");
        let lines: Vec<_> = line.captures_iter(raw).collect();
        let [before, after] = [&self.before, &self.after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let mut out = Vec::new();
        for change in capture_diff_slices(Algorithm::Myers, &before, &after) {
            let old: Vec<u8> = lines[change.old_range()].iter().flat_map(|line| &line[0]).copied().collect();
            if change.tag() == DiffTag::Equal {
                out.extend(old);
                continue;
            }
            let ending = lines.iter().take(change.old_range().start + 1).rev().find_map(|line| line.get(1));
            // Such as Latin-1 in a comment.
            let mut undecoded = old.utf8_chunks().map(|chunk| chunk.invalid()).filter(|bytes| !bytes.is_empty());
            for character in after[change.new_range()].concat().chars() {
                let kept = match character {
                    '\n' => ending.map(|ending| ending.as_bytes()),
                    char::REPLACEMENT_CHARACTER => undecoded.next(),
                    _ => None,
                };
                out.extend(kept.unwrap_or(character.encode_utf8(&mut [0; 4]).as_bytes()));
            }
        }
        out
    }
}

fn guarded(before: &str, after: &str, condition: &str) -> String {
    // A directive cannot stand within a line that is continued.
    let [before, after] = [before, after].map(|text| {
        let lines = regex::regex!(r"(?s)(\\\n|[^\n])*\n|.+").find_iter(text);
        Vec::from_iter(lines.map(|line| line.as_str()))
    });
    let ended = |lines: &[&str]| {
        lines.concat() + if lines.last().is_some_and(|line| !line.ends_with('\n')) { "\n" } else { "" }
    };
    let part = |change: similar::DiffOp| {
        let old = &before[change.old_range()];
        let new = ended(&after[change.new_range()]);
        match change.tag() {
            DiffTag::Equal => old.concat(),
            DiffTag::Insert => format!("#if {condition}\n{new}#endif\n"),
            _ => format!("#if {condition}\n{new}#else\n{}#endif\n", ended(old)),
        }
    };
    capture_diff_slices(Algorithm::Myers, &before, &after).into_iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(bytes: &[u8]) -> Vec<u8> {
        let before = os::decode_text(bytes);
        let after = format!("/* why */\n{}", before.replace("int b", "volatile int b"));
        PatchedFile { bytes: bytes.into(), before, after }.encoded()
    }

    #[test]
    fn a_file_keeps_the_way_it_was_saved() {
        assert_eq!(
            patched(b"int a;\r\nint b; // \xe9\r\nint c;"),
            b"/* why */\r\nint a;\r\nvolatile int b; // \xe9\r\nint c;"
        );
        assert_eq!(patched(b"\xef\xbb\xbfint a;\nint b;\r\n"), b"\xef\xbb\xbf/* why */\nint a;\nvolatile int b;\r\n");
        let wide =
            |text: &str| -> Vec<u8> { format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect() };
        assert_eq!(patched(&wide("int a;\r\nint b;")), wide("/* why */\r\nint a;\r\nvolatile int b;"));
    }

    #[test]
    fn a_guard_holds_a_whole_macro() {
        assert_eq!(
            guarded("#define A \\\n x\nint a;", "#define A \\\n y\nint a;", "G"),
            "#if G\n#define A \\\n y\n#else\n#define A \\\n x\n#endif\nint a;"
        );
    }
}
