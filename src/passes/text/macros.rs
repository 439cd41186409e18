//! Works on the directives that are left: drops each, resolves conditionals, and expands plain macros.
//!
//! `#define N 4` … `a[N]` → `a[4]`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::Span;
use crate::syntax::token::{self, Token};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let source = subject.program.source();
    let mut edits: Vec<Edit> = Vec::default();
    let mut open: Vec<Vec<Span>> = Vec::default();
    for span in subject.program.directives() {
        let words: Vec<Token> = token::directive_tokens(&source[span.clone()]).collect();
        match words.first().map_or("", |word| word.text) {
            "if" | "ifdef" | "ifndef" => open.push(vec![span.clone()]),
            "elif" | "else" => open.last_mut().into_iter().for_each(|lines| lines.push(span.clone())),
            "endif" => {
                let lines: Vec<Span> = open.pop().into_iter().flatten().chain([span.clone()]).collect();
                let start = lines[0].start;
                let end = span.end;
                edits.push(Edit::new().delete(start..end));
                edits.extend(
                    lines.windows(2).map(|arm| Edit::new().delete(start..arm[0].end).delete(arm[1].start..end)),
                );
            }
            "define" => {
                edits.push(expansion(subject, span, &words).unwrap_or_else(|| Edit::new().delete(span.clone())))
            }
            _ => edits.push(Edit::new().delete(span.clone())),
        }
    }
    edits
}

fn expansion(subject: &Subject, directive: &Span, words: &[Token]) -> Option<Edit> {
    let source = subject.program.source();
    let name = words.get(1)?;
    let body = &source[directive.start + name.span().end..directive.end];
    let body = token::tokens(body).map(|token| token.text).collect::<Vec<_>>().join(" ");
    let has_parameters = words.get(2).is_some_and(|next| next.text == "(" && next.start == name.span().end);
    let uses = subject
        .program
        .tokens()
        .iter()
        .filter(|span| span.start > directive.end && source[(*span).clone()] == *name.text);
    (!has_parameters)
        .then(|| uses.fold(Edit::new().delete(directive.clone()), |edit, span| edit.replace(span.clone(), &body)))
}

#[test]
fn expands_resolves_and_drops() {
    use crate::passes::testing::*;
    offers(propose, "#define N 4\nint a[N];", "int a[4];");
    offers(propose, "#if A\nint a;\n#else\nint b;\n#endif\n", "int b;");
    offers(propose, "#pragma OPENCL FP_CONTRACT ON\nint a;", "int a;");
    offers_nothing(propose, "int a;");
}
