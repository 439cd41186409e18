//! Writing tokens as text, and noting where each came from.

use super::error::{Result, past_limit};
use super::token::{PpToken, PpTokenKind, Spacing};
use crate::source::file::MappedText;
use crate::source::limits::{MAX_BYTES, max_tokens};
use crate::source::map::{LineMap, Position, SourceFiles, TextRun};

/// What follows a wider gap starts a new run of the map.
const WIDEST_COPIED_GAP: usize = 80;

#[derive(Default)]
pub(super) struct OutputText {
    source: String,
    runs: Vec<TextRun>,
    lines: Vec<Position>,
    follows_pragma: bool,
    tokens: usize,
}

impl OutputText {
    pub fn write(&mut self, token: PpToken, spelling: &str, files: &SourceFiles) -> Result<()> {
        let spelling = match spelling {
            "<:" => "[",
            ":>" => "]",
            "<%" => "{",
            "%>" => "}",
            other => other,
        };
        let origin = token.origin;
        let is_pragma = token.kind == PpTokenKind::Pragma;
        let is_verbatim = origin.macro_name == 0
            && (origin.end - origin.start) as usize == spelling.len()
            && files.text_from(origin.start).starts_with(spelling);
        let starts_line = token.gap == Spacing::Line || is_pragma || self.follows_pragma || self.lines.is_empty();
        self.follows_pragma = is_pragma;
        if starts_line {
            self.source += if self.lines.is_empty() { "" } else { "\n" };
            self.lines.push(origin.start);
            self.source += files.indentation(origin.start, WIDEST_COPIED_GAP);
        }
        let last = self.runs.last_mut().filter(|_| !starts_line);
        let gap = last.as_deref().filter(|_| is_verbatim).and_then(|run| blanks_after(run, origin.start, files));
        match (last, gap) {
            (Some(run), Some(gap)) => {
                self.source += gap;
                run.origin.end = origin.end;
            }
            (last, _) => {
                if last.is_some() && (token.gap != Spacing::None || could_join(&self.source, spelling)) {
                    self.source.push(' ');
                }
                if last.is_none_or(|run| run.origin != origin || run.is_verbatim) {
                    self.runs.push(TextRun { start: self.source.len() as u32, origin, is_verbatim });
                }
            }
        }
        self.source += spelling;
        self.tokens += 1;
        if self.tokens > max_tokens() {
            let limit = format_args!("{} tokens for this much memory", max_tokens());
            return past_limit(token, "the preprocessed text is too long", limit);
        }
        if self.source.len() > MAX_BYTES {
            return past_limit(token, "the preprocessed text is too large", format_args!("{} MB", MAX_BYTES >> 20));
        }
        Ok(())
    }

    pub fn finish(mut self, files: SourceFiles, with_headers: String) -> MappedText {
        self.source += if self.lines.is_empty() { "" } else { "\n" };
        MappedText { source: self.source, map: LineMap::new(files, self.runs, self.lines), with_headers }
    }
}

/// What the user wrote between a verbatim run and `next`, if it is only blanks, so that the run can go on.
fn blanks_after<'a>(run: &TextRun, next: Position, files: &'a SourceFiles) -> Option<&'a str> {
    let width = Some(next.checked_sub(run.origin.end)? as usize).filter(|&width| width <= WIDEST_COPIED_GAP)?;
    let gap = files.text_from(run.origin.end).get(..width)?;
    (run.is_verbatim && gap.bytes().all(|byte| matches!(byte, b' ' | b'\t'))).then_some(gap)
}

/// Whether two tokens that were not written side by side might be read as one. It errs towards yes.
fn could_join(before: &str, after: &str) -> bool {
    const ALONE: [char; 8] = ['(', ')', '[', ']', '{', '}', ',', ';'];
    !before.ends_with(ALONE) && !after.starts_with(ALONE)
}
