//! Source in, source out: what the remedies' tests share.

use super::{Site, applied};
use crate::case::Case;
use crate::syntax::{Language, Program, token};

fn spaced(source: &str) -> String {
    token::tokens(source).map(|token| token.text).collect::<Vec<_>>().join(" ")
}

pub(super) fn everywhere(sites: fn(&Program) -> Vec<Site>, case: &Case) -> Case {
    let patched = applied(case, &Vec::from_iter(&sites(case.program())));
    assert_eq!(patched.program().flaws().map(|flaw| flaw.message).collect::<Vec<_>>(), [""; 0], "{}", patched.source());
    patched
}

/// With all sites rewritten, the source ends in `after`. Helpers come before that.
#[track_caller]
pub(super) fn rewrites(sites: fn(&Program) -> Vec<Site>, before: &str, after: &str) {
    let case = Case::new(before.into(), Language::OpenCl, Default::default());
    let result = spaced(everywhere(sites, &case).source());
    assert!(result.ends_with(&spaced(after)), "{result}");
}

/// For the body of a kernel with the parameters `o` and `n`.
#[track_caller]
pub(super) fn rewrites_body(sites: fn(&Program) -> Vec<Site>, before: &str, after: &str) {
    let [before, after] =
        [before, after].map(|body| format!("kernel void k(global int *o, volatile int n) {{ {body} }}"));
    rewrites(sites, &before, &after);
}

#[track_caller]
pub(super) fn leaves_body(sites: fn(&Program) -> Vec<Site>, body: &str) {
    rewrites_body(sites, body, body);
}
