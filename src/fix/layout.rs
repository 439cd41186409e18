//! Writes changes into the text of the user's files, as their author would: with the file's own indentation, the
//! helpers at the top, and one comment.

use std::collections::BTreeMap;

use super::changes::{Change, TextEdit};
use crate::remedies::Helper;
use crate::syntax::Span;
use crate::syntax::token::{self, TokenKind};

/// The new text of each file that changes, by its index in `texts`.
pub(super) fn written(changes: &[&Change], texts: &[&str], comment: Option<&str>) -> BTreeMap<usize, String> {
    let mut edits: Vec<TextEdit> = changes.iter().flat_map(|change| &change.edits).cloned().collect();
    // The sort is stable, so an outer wrapping stays before an inner one.
    edits.sort_by_key(|edit| (edit.file, edit.start, !edit.is_closing, edit.end));
    let helpers = Helper::all(changes.iter().flat_map(|change| &change.sites));
    let comment = comment.map(|text| format!("/* {} */\n", text.replace("*/", "* /"))).unwrap_or_default();
    let opening = match home_of_helpers(changes) {
        Some(file) => {
            let at = top_of(texts[file]);
            let helpers: String = helpers.iter().map(|helper| format!("{}\n", helper.text)).collect();
            let gap = if at == 0 || texts[file][..at].ends_with("\n\n") { "" } else { "\n" };
            Some((file, at, format!("{gap}{comment}{helpers}").replace('\t', indentation_unit(texts[file]))))
        }
        None => edits.first().filter(|_| !comment.is_empty()).map(|TextEdit { file, start, .. }| {
            let at = start_of_statement_line(texts[*file], *start);
            (*file, at, format!("{}{comment}", indentation_at(texts[*file], at)))
        }),
    };
    let mut files = BTreeMap::new();
    for (file, text) in texts.iter().enumerate() {
        let own = edits.iter().filter(|edit| edit.file == file).map(|edit| laid_out(edit, text));
        let opening = opening.iter().filter(|(home, ..)| *home == file).map(|(_, at, text)| (*at..*at, text.clone()));
        let mut splices: Vec<_> = opening.chain(own).collect();
        splices.sort_by_key(|(span, _)| span.start);
        if !splices.is_empty() {
            let mut text = text.to_string();
            splices.into_iter().rev().for_each(|(span, new)| text.replace_range(span, &new));
            files.insert(file, text);
        }
    }
    files
}

/// The file whose change is the first to need a helper. If that is a header, other kernels that include it get it too.
fn home_of_helpers(changes: &[&Change]) -> Option<usize> {
    let needing = changes.iter().filter(|change| !change.sites[0].helpers.is_empty());
    let first = needing.min_by_key(|change| change.sites[0].marks.first())?;
    // A header is read after the file that includes it.
    first.edits.iter().map(|edit| edit.file).max()
}

fn start_of_line(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

fn indentation_at(text: &str, at: usize) -> &str {
    let line = &text[start_of_line(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// What the first indented line after a brace has more than that brace's line.
fn indentation_unit(text: &str) -> &str {
    let blocks = regex::regex!(r"(?m)^([ \t]*).*\{[ \t]*\n+([ \t]+)\S").captures_iter(text);
    let mut units = blocks.filter_map(|block| block.get(2)?.as_str().strip_prefix(&block[1]));
    units.find(|unit| !unit.is_empty()).unwrap_or("    ")
}

fn laid_out(edit: &TextEdit, text: &str) -> (Span, String) {
    let indentation = indentation_at(text, edit.start);
    let starts_line = start_of_line(text, edit.start) + indentation.len() == edit.start;
    let new = edit.text.strip_prefix('\n').filter(|_| starts_line).unwrap_or(&edit.text);
    let new = if new.contains('\t') { new.replace('\t', indentation_unit(text)) } else { new.to_owned() };
    // What follows a line break starts its line.
    let rest = if new.ends_with('\n') { text[edit.end..].trim_start() } else { &text[edit.end..] };
    (edit.start..text.len() - rest.len(), new.replace('\n', &format!("\n{indentation}")))
}

/// The start of the line at `at`, or of an earlier one if that line continues a directive or a comment.
fn start_of_statement_line(text: &str, at: usize) -> usize {
    let start = start_of_line(text, at);
    let comment =
        regex::regex!(r"(?s)/\*.*?\*/|//[^\n]*").find_iter(text).find(|comment| comment.range().contains(&start));
    match comment.map(|comment| comment.start()).filter(|opening| *opening < start) {
        Some(opening) => start_of_statement_line(text, opening),
        None if text[..start].ends_with("\\\n") => start_of_statement_line(text, start - 1),
        None => start,
    }
}

/// After a file's opening comment, its include guard and its pragmas, and before all that may call a helper.
fn top_of(text: &str) -> usize {
    let tokens: Vec<_> = token::tokens(text).take_while(|token| token.kind == TokenKind::Directive).collect();
    let words = |index: usize| -> Vec<&str> {
        tokens
            .get(index)
            .into_iter()
            .flat_map(|token| token::directive_tokens(token.text))
            .map(|word| word.text)
            .collect()
    };
    let has_guard =
        matches!((&words(0)[..], &words(1)[..]), (["ifndef", tested], ["define", defined]) if tested == defined);
    let kept = (if has_guard { 2 } else { 0 }..).find(|&index| words(index).first() != Some(&"pragma")).unwrap_or(0);
    let end = match kept.checked_sub(1) {
        Some(last) => tokens[last].span().end,
        None => {
            regex::regex!(r"\A(?s:[ \t]*(/\*.*?\*/|//[^\n]*)[ \t]*\n)*").find(text).map_or(0, |opening| opening.end())
        }
    };
    // The comment may be about the code right below it.
    let line_end = if kept == 0 { end } else { text[end..].find('\n').map_or(text.len(), |rest| end + rest + 1) };
    let blank = text[line_end..].len() - text[line_end..].trim_start_matches('\n').len();
    let first_token = token::tokens(text).next();
    let is_about_code = kept == 0
        && first_token.is_some_and(|token| token.start < end || (blank == 0 && token.kind != TokenKind::Directive));
    // CLSmith's first line is its launch.
    if is_about_code && !text.starts_with("//") { 0 } else { line_end + blank }
}

#[test]
fn helpers_go_below_a_file_s_own_opening() {
    for (above, below) in [
        ("", "int f();\n"),
        ("/* Licence\n */\n\n", "/* About f. */\nint f();\n"),
        ("", "/* About f. */\nint f();\n"),
        ("// a.h\n#ifndef A_H\n#define A_H\n#pragma OPENCL EXTENSION x : enable\n\n", "#include \"b.h\"\n#endif\n"),
        ("// a.cl\n", "#ifndef N\n#define N 4\n#endif\n"),
    ] {
        assert_eq!(top_of(&format!("{above}{below}")), above.len(), "{above}{below}");
    }
}

#[test]
fn a_comment_goes_above_a_whole_macro_or_comment() {
    let text = "int a;\n#define M \\\n  x\n/* one\n two */ int y;\n";
    assert_eq!(['x', 'y'].map(|name| start_of_statement_line(text, text.find(name).unwrap())), [7, 23]);
}
