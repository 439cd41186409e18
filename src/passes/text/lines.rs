//! Where the source does not parse: removes bracketed groups, their contents, and lines.
//!
//! `@@ (a b) c` → `@@ c`

use crate::case::Edit;
use crate::passes::Subject;
use crate::passes::rewrite::largest_first;
use crate::syntax::Span;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    if subject.program.errors() == 0 {
        return Vec::new();
    }
    let source = subject.program.source();
    let mut spans: Vec<Span> = Vec::default();
    let mut open: Vec<(&Span, usize)> = Vec::default();
    let mut phrase_start = 0;
    for token in subject.program.tokens() {
        match &source[token.clone()] {
            "(" | "[" | "{" => open.push((token, std::mem::replace(&mut phrase_start, token.end))),
            closing @ (")" | "]" | "}") => {
                if let Some((opening, outer_start)) = open.pop() {
                    spans.extend([opening.start..token.end, opening.end..token.start]);
                    phrase_start = outer_start;
                    if closing == "}" {
                        spans.push(std::mem::replace(&mut phrase_start, token.end)..token.end);
                    }
                }
            }
            ";" => spans.push(std::mem::replace(&mut phrase_start, token.end)..token.end),
            _ => {}
        }
    }
    let lines = subject.program.tokens().chunk_by(|a, b| !source[a.end..b.start].contains('\n'));
    spans.extend(lines.map(|line| line[0].start..line[line.len() - 1].end));
    largest_first(
        spans.into_iter().filter(|span| !source[span.clone()].trim().is_empty()).map(|span| Edit::new().delete(span)),
    )
}

#[test]
fn applies_only_to_broken_source() {
    use crate::passes::testing::*;
    let broken = crate::case::Case::new("@@ (a b) c;\n@ d".into(), crate::syntax::Language::OpenCl, Default::default());
    find(results(propose, &broken, &Default::default()), "@@ c; @ d");
    find(results(propose, &broken, &Default::default()), "@ d");
    offers_nothing(propose, "int a;");
}
