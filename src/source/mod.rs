//! From the user's files to one text, with a map back to their lines.

mod options;
mod preprocess;
mod probe;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub(crate) use options::Options;
pub(crate) use preprocess::Preprocessor;
pub(crate) use probe::{Macros, Probe};

use crate::os;
use crate::syntax::Language;
use crate::syntax::token::{self, TokenKind};

const MOST_BYTES: u64 = 64 << 20;
const MOST_NESTING: usize = 4096;

/// A kernel file as the user wrote it.
pub(crate) struct SourceFile {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub text: String,
}

impl SourceFile {
    pub fn read(path: &Path) -> anyhow::Result<SourceFile> {
        let is_input = path == Path::new("-");
        let open = || {
            std::io::Result::<Box<dyn Read>>::Ok(if is_input {
                Box::new(std::io::stdin())
            } else {
                Box::new(std::fs::File::open(path)?)
            })
        };
        let mut bytes = Vec::new();
        open()
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let file = SourceFile { path: (!is_input).then(|| path.to_owned()), text: os::decode_text(&bytes) };
        check_limits(&file.name(), bytes.len(), &file.text)?;
        if file.text.contains('\0') {
            bail!(
                "{} is not text: it holds NUL bytes\nSave it as UTF-8. clreduce needs OpenCL C source, not SPIR-V or a binary.",
                file.name()
            );
        }
        Ok(file)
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

    /// Whether a preprocessor would do more than remove comments.
    pub fn needs_preprocessing(&self, options: &Options) -> bool {
        let is_for_preprocessor = |token: token::Token| match token.kind {
            TokenKind::Directive => token::directive_tokens(token.text).next().is_none_or(|word| word.text != "pragma"),
            _ => matches!(token.text, "__LINE__" | "__FILE__" | "__COUNTER__"),
        };
        !options.definitions.is_empty()
            || self.text.contains("\\\n")
            || token::tokens(&self.text).any(is_for_preprocessor)
    }

    /// The text as it is, less its comments. Every token keeps its line.
    pub fn unexpanded(&self) -> Text {
        let (mut text, mut done) = (String::new(), 0);
        for gap in token::comments(&self.text) {
            text.extend([&self.text[done..gap.start], " ", &"\n".repeat(self.text[gap.clone()].matches('\n').count())]);
            done = gap.end;
        }
        Text { source: text + &self.text[done..], map: LineMap::of_file(self.name()) }
    }
}

fn check_limits(name: &str, bytes: usize, text: &str) -> anyhow::Result<()> {
    if bytes as u64 > MOST_BYTES {
        bail!(
            "{name} is larger than clreduce's limit of {} MB\nRemove the kernels that do not matter first.",
            MOST_BYTES >> 20
        );
    }
    let (depth, at) = token::deepest_nesting(text);
    if depth > MOST_NESTING {
        bail!(
            "{name}:{}: brackets are nested {depth} deep, past clreduce's limit of {MOST_NESTING}",
            1 + text[..at].matches('\n').count()
        );
    }
    Ok(())
}

pub(crate) struct Text {
    pub source: String,
    pub map: LineMap,
}

/// Where each line of a text came from.
#[derive(Clone)]
pub(crate) struct LineMap {
    /// From each line of the text on: the file, and that line's number there.
    runs: Vec<(usize, String, usize)>,
}

impl LineMap {
    pub fn of_file(name: String) -> LineMap {
        LineMap { runs: vec![(1, name, 1)] }
    }

    /// `FILE:LINE` for a line of the text.
    pub fn place(&self, line: usize) -> String {
        let (start, file, first) = &self.runs[self.runs.partition_point(|run| run.0 <= line).max(1) - 1];
        format!("{file}:{}", first + line.saturating_sub(*start))
    }

    /// A compiler's log, with the user's files and lines for those of the driver's temporary file.
    pub fn translate(&self, log: &str) -> String {
        let place = regex::regex!(r"(?m)(^|: )([^\s:]*?):(\d+):(\d+):");
        let translated = place.replace_all(log, |found: &regex::Captures| match found[3].parse() {
            Ok(line) if !found[2].ends_with(".h") => format!("{}{}:{}:", &found[1], self.place(line), &found[4]),
            _ => found[0].to_owned(),
        });
        translated.trim_end().to_owned()
    }
}
