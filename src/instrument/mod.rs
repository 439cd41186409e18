//! Rewrites a case so that running it tells something more. Nothing here runs anything.
//!
//! Every function gains a last parameter, the log: a buffer of `uint` that probes report through. Lines keep
//! their numbers. Loops always count their steps there and stop at a budget, so an instrumented kernel ends.

mod checks;
mod leeway;
mod log;
mod oclgrind;
mod rewriter;
mod steps;
mod trace;

pub(crate) use checks::Check;
pub(crate) use leeway::{Freedom, Nudge};
pub(crate) use log::Log;
pub(crate) use trace::Trace;

use crate::case::Case;
use crate::syntax::Node;
use rewriter::Rewriter;

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    /// How many loop steps all items may take together.
    pub budget: u32,
    /// Only the first and the last group do any work.
    pub is_sampled: bool,
    pub is_for_oclgrind: bool,
}

pub(crate) struct Instrumented<T> {
    pub case: Case,
    pub found: T,
}

/// Checks the operations that Oclgrind does not. It also gives the lines of those that it could not check.
pub(crate) fn with_checks(case: &Case, setting: Setting) -> Option<Instrumented<Vec<usize>>> {
    let mut unchecked = Vec::new();
    let case = rewrite(case, setting, |rewriter, node| checks::visit(rewriter, node, &mut unchecked))?
        .finish(case, setting, 0);
    Some(Instrumented { case, found: unchecked })
}

/// Counts steps, and nothing else.
pub(crate) fn with_budget(case: &Case, setting: Setting) -> Option<Case> {
    Some(rewrite(case, setting, |_, _| ())?.finish(case, setting, 0))
}

/// Records which statements run, and which expressions have one value.
pub(crate) fn with_trace(case: &Case, setting: Setting) -> Option<Instrumented<Trace>> {
    let mut trace = Trace::default();
    let case =
        rewrite(case, setting, |rewriter, node| trace.visit(rewriter, node))?.finish(case, setting, trace.words());
    Some(Instrumented { case, found: trace })
}

/// Lets a [`Nudge`] take the freedoms that the specification gives a driver.
pub(crate) fn with_leeway(case: &Case, setting: Setting) -> Option<Case> {
    let sites = leeway::Sites::of(case);
    Some(rewrite(case, setting, |rewriter, node| sites.visit(rewriter, node))?.finish(case, setting, 0))
}

/// The freedoms that could change this kernel's result.
pub(crate) fn freedoms(case: &Case) -> Vec<Freedom> {
    leeway::Sites::of(case).freedoms()
}

/// `None` if there is nothing to launch, or if the tree is too broken to rewrite.
fn rewrite<'a>(
    case: &'a Case,
    setting: Setting,
    mut probe: impl FnMut(&mut Rewriter<'a>, Node<'a>),
) -> Option<Rewriter<'a>> {
    let kernel = case.kernel().filter(|_| case.program().errors() == 0)?;
    let mut rewriter = Rewriter::new(case.program());
    for node in case.program().nodes() {
        steps::visit(&mut rewriter, node, setting.is_sampled && node == kernel);
        probe(&mut rewriter, node);
        if setting.is_for_oclgrind {
            oclgrind::visit(&mut rewriter, node);
        }
    }
    Some(rewriter)
}
