//! The lines of the user's own files that a result comes from.

use std::collections::BTreeMap;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::case::Case;
use crate::plural::counted;
use crate::source::Location;

/// More would push the result off the screen. `result.json` has them all.
const SHOWN_LINES: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileLine {
    file: String,
    line: usize,
}

/// One for each line, in order. Each underlines from the first to the last of the tokens that remain.
#[derive(Default)]
pub(crate) struct SourceLines(Vec<Location>);

impl SourceLines {
    pub fn of(result: &Case, original: Listing) -> SourceLines {
        let mut lines: BTreeMap<(String, usize), Location> = BTreeMap::new();
        let spans = result.origins().flatten().filter_map(|origin| original.case.program().tokens().get(origin));
        // A bracket alone says nothing of the failure.
        let is_telling = |text: &str| !matches!(text, "{" | "}" | "(" | ")" | ";" | ",");
        for span in spans.filter(|span| is_telling(&original.case.source()[(*span).clone()])) {
            let location = original.map.locate(span.clone());
            let range = location.range.clone();
            let line = lines.entry((location.file.clone(), location.line)).or_insert(location);
            line.range = line.range.start.min(range.start)..line.range.end.max(range.end);
        }
        SourceLines(lines.into_values().collect())
    }

    /// Each file by its path from the kernel's `folder`, or else by its name: no path of the user's is saved.
    pub fn listed(&self, folder: &Path) -> Option<Vec<FileLine>> {
        let listed = |location: &Location| {
            let path = Path::new(&location.file);
            let below = path.strip_prefix(folder).unwrap_or(path);
            let is_inside = below.is_relative() && !below.starts_with("..");
            let shown = if is_inside { below } else { Path::new(path.file_name().unwrap_or_default()) };
            FileLine { file: shown.display().to_string(), line: location.line }
        };
        (!self.0.is_empty()).then(|| self.0.iter().map(listed).collect())
    }

    /// As `lint` shows a fault.
    pub fn shown(&self) -> Option<String> {
        self.0.first()?;
        // The renderer would show a single line between two, whose text is not at hand.
        let go_together = |one: &Location, next: &Location| one.file == next.file && next.line != one.line + 2;
        let snippets = self.0[..self.0.len().min(SHOWN_LINES)].chunk_by(go_together).map(snippet);
        let more = self.0.len().saturating_sub(SHOWN_LINES);
        let note = (more > 0).then(|| Level::NOTE.message(format!("and {}", counted(more, "more line"))));
        let group = Level::NOTE.primary_title("the result comes from these lines").elements(snippets).elements(note);
        Some(Renderer::plain().render(&[group]))
    }
}

/// Some lines of one file. The renderer folds away the empty ones that stand for those between.
fn snippet(lines: &[Location]) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
    let mut text = String::new();
    let mut annotations = Vec::new();
    let mut last = lines[0].line;
    for Location { line, text: own, range, .. } in lines {
        text += &"\n".repeat(line - std::mem::replace(&mut last, *line));
        annotations.push(AnnotationKind::Primary.span(text.len() + range.start..text.len() + range.end));
        text += own;
    }
    Snippet::source(text).path(&lines[0].file).line_start(lines[0].line).annotations(annotations)
}
