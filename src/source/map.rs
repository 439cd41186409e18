//! From a place in a preprocessed text back to the user's file and line.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::syntax::Span;

/// A byte of the user's files, as if they were laid end to end.
pub(super) type Position = u32;

/// Where a token was written or, if it comes from a macro's body, where the outermost macro was used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Origin {
    pub start: Position,
    pub end: Position,
    /// The length of the macro's name, which stands at `start`. Zero for a token that the user wrote there.
    pub macro_name: u32,
}

impl Origin {
    pub fn written(start: Position, end: Position) -> Origin {
        Origin { start, end, macro_name: 0 }
    }
}

/// A stretch of one of the user's lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub file: String,
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The user's own line, as written.
    pub text: String,
    /// The bytes of `text` to underline.
    pub range: Span,
    /// The outermost macro's name, if the first token came from a macro's body.
    pub expansion: Option<String>,
}

/// Some bytes of one of a map's files.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Written {
    pub file: usize,
    pub span: Span,
    /// Whether they are the use of a macro, whose body holds the token.
    pub is_expansion: bool,
}

struct File {
    name: Arc<str>,
    text: Box<str>,
    start: Position,
    line_starts: Vec<u32>,
    /// What `#line` directives say: from the line with this index on, the file's name and that line's number.
    renumbered: BTreeMap<usize, (Arc<str>, usize)>,
}

impl File {
    fn line_index(&self, position: Position) -> usize {
        self.line_starts.partition_point(|&start| start <= position - self.start) - 1
    }

    /// The name that `#line` gave the file, if any, and the line's number.
    fn numbering(&self, index: usize) -> (Option<&Arc<str>>, usize) {
        match self.renumbered.range(..=index).next_back() {
            Some((from, (name, line))) => (Some(name).filter(|name| **name != self.name), line + index - from),
            None => (None, index + 1),
        }
    }
}

/// The files that were read.
#[derive(Default)]
pub(super) struct SourceFiles(Vec<File>);

impl SourceFiles {
    /// Returns the position of its first byte.
    pub fn add(&mut self, name: &str, text: &str) -> Position {
        let start = self.0.last().map_or(0, |last| last.start + last.text.len() as Position + 1);
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        self.0.push(File { name: name.into(), text: text.into(), start, line_starts, renumbered: BTreeMap::new() });
        start
    }

    fn index(&self, position: Position) -> usize {
        self.0.partition_point(|file| file.start <= position) - 1
    }

    /// The text from `position` to the end of its file.
    pub fn text_from(&self, position: Position) -> &str {
        let file = &self.0[self.index(position)];
        file.text.get((position - file.start) as usize..).unwrap_or_default()
    }

    /// The blanks just before `position`, up to `most` of them.
    pub fn indentation(&self, position: Position, most: usize) -> &str {
        let file = &self.0[self.index(position)];
        let before = file.text.get(..(position - file.start) as usize).unwrap_or_default();
        let width = before.bytes().rev().take(most).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        &before[before.len() - width..]
    }

    /// The name that `#line` gave the file at `position`, if any, and the line's number.
    pub fn numbering(&self, position: Position) -> (Option<&Arc<str>>, usize) {
        let file = &self.0[self.index(position)];
        file.numbering(file.line_index(position))
    }

    /// Gives a number to the line after that of `position`.
    pub fn renumber(&mut self, position: Position, name: Option<&str>, line: usize) {
        let index = self.index(position);
        let file = &mut self.0[index];
        let next = file.line_index(position) + 1;
        let name = name.map_or_else(|| file.numbering(next - 1).0.unwrap_or(&file.name).clone(), Arc::from);
        file.renumbered.insert(next, (name, line));
    }

    /// From `first` to `last`, as far as they are on the line of `first`.
    pub fn locate(&self, first: Origin, last: Origin) -> Location {
        let file = &self.0[self.index(first.start)];
        let index = file.line_index(first.start);
        let text = file.text[file.line_starts[index] as usize..].split('\n').next().unwrap_or_default();
        let line_start = file.start + file.line_starts[index];
        let start = if last.start >= line_start { first.start.min(last.start) } else { first.start };
        let within = |position: Position| text.len().min((position - line_start) as usize);
        let is_boundary = |at: &usize| text.is_char_boundary(*at);
        let end = (within(first.end.max(last.end))..text.len()).find(is_boundary).unwrap_or(text.len());
        let range = (0..=within(start)).rfind(is_boundary).unwrap_or(0)..end;
        let (name, line) = file.numbering(index);
        let used = self.text_from(first.start).get(..first.macro_name as usize).filter(|name| !name.is_empty());
        Location {
            file: name.unwrap_or(&file.name).to_string(),
            line,
            column: 1 + text[..range.start].chars().count(),
            text: text.to_owned(),
            range,
            expansion: used.map(|name| name.replace("\\\n", "")),
        }
    }
}

/// A stretch of the text, which lasts until the next one starts.
#[derive(Clone, Copy)]
pub(super) struct TextRun {
    pub start: u32,
    pub origin: Origin,
    /// Whether it is a copy of its origin, byte for byte.
    pub is_verbatim: bool,
}

/// Where each part of a text came from.
#[derive(Clone)]
pub(crate) struct LineMap(Arc<Tables>);

struct Tables {
    /// The main file comes first.
    files: SourceFiles,
    runs: Vec<TextRun>,
    /// The first token of each line. Empty if the lines are those of the main file.
    lines: Vec<Position>,
}

impl LineMap {
    pub(super) fn new(files: SourceFiles, mut runs: Vec<TextRun>, lines: Vec<Position>) -> LineMap {
        runs.shrink_to_fit();
        LineMap(Arc::new(Tables { files, runs, lines }))
    }

    /// For a text that is a file of its own.
    pub fn of_text(name: &str, text: &str) -> LineMap {
        let mut files = SourceFiles::default();
        files.add(name, text);
        LineMap::new(
            files,
            vec![TextRun { start: 0, origin: Origin::written(0, text.len() as u32), is_verbatim: true }],
            Vec::new(),
        )
    }

    /// `FILE:LINE` for a line of the text.
    pub fn place(&self, line: usize) -> String {
        let Tables { files, lines, .. } = &*self.0;
        let Some(&position) = lines.get(line.saturating_sub(1)).or(lines.last()) else {
            return format!("{}:{}", files.0[0].name, line.max(1));
        };
        let (name, line) = files.numbering(position);
        format!("{}:{line}", name.unwrap_or(&files.0[files.index(position)].name))
    }

    /// Where the user wrote these bytes of the text.
    pub fn locate(&self, span: Span) -> Location {
        let first = self.origin(span.start);
        self.0.files.locate(first, if span.is_empty() { first } else { self.origin(span.end - 1) })
    }

    /// Where a token of the text is written.
    pub fn written(&self, token: Span) -> Written {
        let first = self.origin(token.start);
        let last = self.origin(token.end - 1);
        let file = self.0.files.index(first.start);
        let start = self.0.files.0[file].start;
        let span = (first.start - start) as usize..last.end.saturating_sub(start) as usize;
        Written { file, span, is_expansion: first.macro_name > 0 }
    }

    /// The name and the text of each file, in the order in which they were read.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.files.0.iter().map(|file| (&*file.name, &*file.text))
    }

    fn origin(&self, byte: usize) -> Origin {
        let runs = &self.0.runs;
        match runs.get(runs.partition_point(|run| run.start as usize <= byte).saturating_sub(1)) {
            Some(&TextRun { start, origin, is_verbatim: true }) => {
                let offset = byte.saturating_sub(start as usize).min((origin.end - origin.start) as usize);
                let position = origin.start + offset as Position;
                Origin::written(position, origin.end.min(position + 1))
            }
            Some(run) => run.origin,
            None => Origin::default(),
        }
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
