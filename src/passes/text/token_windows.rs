//! The last resort: removes any few tokens in a row. It finds what no other pass has thought of.
//!
//! `a = b; c = d;` → `a = d;`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::Span;

/// Each further length costs a build for every token, and longer stretches are the other passes' work.
const LONGEST: usize = 8;
/// The number of windows grows with the case, and few hold: past this size the other passes must do.
const MAX_TOKENS: usize = 400;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let source = subject.program.source();
    let tokens = subject.program.tokens();
    let is_broken = subject.program.errors() > 0;
    // The launch depends on the kernel's signature.
    let signature =
        subject.kernel.and_then(|kernel| Some(kernel.span().start..kernel.signature()?.span().end)).unwrap_or(0..0);
    let is_balanced = |window: &[Span]| {
        let count = |bracket: &str| window.iter().filter(|token| source[(*token).clone()] == *bracket).count();
        [("(", ")"), ("[", "]"), ("{", "}")].into_iter().all(|(opening, closing)| count(opening) == count(closing))
    };
    let windows = (1..=LONGEST)
        .rev()
        .filter(|_| tokens.len() <= MAX_TOKENS || is_broken)
        .flat_map(|length| tokens.windows(length));
    // A source that does not parse may have brackets with no partner.
    let spans = windows
        .filter(|window| is_broken || is_balanced(window))
        .map(|window| window[0].start..window[window.len() - 1].end);
    spans
        .filter(|span| span.end <= signature.start || span.start >= signature.end)
        .map(|span| Edit::new().delete(span))
        .collect()
}

#[test]
fn keeps_brackets_balanced() {
    use crate::passes::testing::*;
    offers_in_kernel(propose, "*o = n; n = 2;", "*o = 2;");
    for after in results(propose, &case(&in_kernel("o[n] = min(n, 2);"), LAUNCH), &Default::default()) {
        assert_eq!(after.source().matches(['(', '[']).count(), after.source().matches([')', ']']).count());
        assert!(spaced(after.source()).contains("k ( global int * o , int n )"));
    }
}
