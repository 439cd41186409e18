//! Reading the user's files.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::limits::{self, MAX_BYTES};
use super::map::{LineMap, Origin, SourceFiles, TextRun};
use super::options::Options;
use super::pasted;
use crate::os;
use crate::syntax::token::{self, TokenKind};
use crate::syntax::{Language, Span};

/// A kernel file as the user wrote it.
#[derive(Clone)]
pub(crate) struct SourceFile {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub text: String,
}

pub(crate) struct MappedText {
    pub source: String,
    pub map: LineMap,
    /// The source as it was written, but with each file that it included in the place of its `#include`.
    pub with_headers: String,
}

impl SourceFile {
    pub fn read(path: &Path) -> anyhow::Result<SourceFile> {
        let file = if path == Path::new("-") {
            SourceFile { path: None, text: read_text("<stdin>", std::io::stdin())? }
        } else {
            SourceFile { path: Some(path.to_owned()), text: read_file(path)? }
        };
        file.check_limits()?;
        Ok(file)
    }

    pub fn check_limits(&self) -> anyhow::Result<()> {
        limits::check(&self.text, |at| format!("{}:{}", self.name(), 1 + self.text[..at].matches('\n').count()))
    }

    pub fn name(&self) -> String {
        self.path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string())
    }

    pub fn folder(&self) -> &Path {
        self.path.as_deref().map_or(Path::new("."), os::folder_of)
    }

    pub fn language(&self) -> Language {
        if self.path.as_deref().and_then(Path::extension).is_some_and(|extension| extension == "c") {
            Language::C
        } else {
            Language::OpenCl
        }
    }

    /// Whether the preprocessor might do more than remove comments, or have something to say.
    pub fn needs_preprocessing(&self, options: &Options) -> bool {
        let is_digraph = |rest: &str| ["<:", ":>", "<%", "%>", "%:"].iter().any(|digraph| rest.starts_with(digraph));
        let is_for_preprocessor = |token: token::Token| match token.kind {
            TokenKind::Directive => token::directive_tokens(token.text).next().is_none_or(|word| word.text != "pragma"),
            TokenKind::Word => {
                token.text.starts_with('_')
                    && regex::regex!(r"^(_Pragma|__has_\w+|__(LINE|FILE|FILE_NAME|COUNTER|DATE|TIME)__)$")
                        .is_match(token.text)
            }
            _ => is_digraph(&self.text[token.start..]),
        };
        !options.definitions.is_empty()
            || regex::regex!(r"\\[ \t]*\n|\?\?[=/'()!<>-]").is_match(&self.text)
            || token::tokens(&self.text).any(is_for_preprocessor)
            || pasted::debris(&self.text).is_some()
    }

    /// The text as it is, less its comments and with plain spaces. Every token keeps its line.
    pub fn unexpanded(&self) -> MappedText {
        let mut gaps: Vec<Span> = token::comments(&self.text).collect();
        for token in token::tokens(&self.text).filter(|token| token.kind != TokenKind::Quoted) {
            let unusual = token.text.match_indices(|c: char| pasted::is_blank(c) && !c.is_ascii_whitespace());
            gaps.extend(unusual.map(|(at, blank)| token.start + at..token.start + at + blank.len()));
        }
        gaps.sort_by_key(|gap| gap.start);
        let mut source = String::new();
        let mut runs = Vec::new();
        let mut done = 0;
        for gap in gaps.into_iter().chain(std::iter::once(self.text.len()..self.text.len())) {
            let origin = Origin::written(done as u32, gap.start as u32);
            runs.push(TextRun { start: source.len() as u32, origin, is_verbatim: true });
            source += &self.text[done..gap.start];
            if !gap.is_empty() {
                source.extend([" ", &"\n".repeat(self.text[gap.clone()].matches('\n').count())]);
            }
            done = gap.end;
        }
        let mut files = SourceFiles::default();
        files.add(&self.name(), &self.text);
        MappedText { source, map: LineMap::new(files, runs, Vec::new()), with_headers: self.text.clone() }
    }
}

pub(super) fn read_file(path: &Path) -> anyhow::Result<String> {
    let name = path.display().to_string();
    read_text(&name, std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?)
}

fn read_text(name: &str, reader: impl Read) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    if bytes.len() > MAX_BYTES {
        bail!(
            "{name} is larger than clreduce's limit of {} MB\nRemove the kernels that do not matter first.",
            MAX_BYTES >> 20
        );
    }
    let text = os::decode_text(&bytes);
    if text.contains('\0') {
        bail!(
            "{name} is not text: it holds NUL bytes\nSave it as UTF-8. clreduce needs OpenCL C source, not SPIR-V or a binary."
        );
    }
    Ok(text)
}
