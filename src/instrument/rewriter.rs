//! Text put around and in the place of tokens, and the helper functions that it calls.

use std::collections::HashMap;

use super::{Setting, log};
use crate::case::Case;
use crate::syntax::{Node, Program, Span};

#[derive(Clone, Default)]
struct Slot {
    before: String,
    instead: Option<String>,
    after: String,
}

/// Nodes must be visited outer first, so that what is put around them nests.
pub(super) struct Rewriter<'a> {
    program: &'a Program,
    slots: Vec<Slot>,
    line_starts: Vec<usize>,
    helpers: HashMap<(usize, String), String>,
    prelude: String,
}

impl<'a> Rewriter<'a> {
    pub fn new(program: &'a Program) -> Rewriter<'a> {
        let line_starts = program.source().match_indices('\n').map(|(at, _)| at + 1).collect();
        Rewriter {
            program,
            slots: vec![Slot::default(); program.tokens().len()],
            line_starts,
            helpers: HashMap::new(),
            prelude: String::new(),
        }
    }

    pub fn line(&self, node: Node) -> usize {
        1 + self.line_starts.partition_point(|&start| start <= node.span().start)
    }

    pub fn surround(&mut self, node: Node, before: &str, after: &str) {
        self.insert_before(node.token_range().start, before);
        self.slots[node.token_range().end - 1].after.insert_str(0, after);
    }

    pub fn insert_before(&mut self, token: usize, text: &str) {
        self.slots[token].before += text;
    }

    pub fn replace_tokens(&mut self, tokens: Span, text: &str) {
        for (slot, text) in self.slots[tokens].iter_mut().zip([text].into_iter().chain(std::iter::repeat(""))) {
            slot.instead = Some(text.into());
        }
    }

    /// Puts `node` in a call of a helper that takes it as `a`.
    pub fn pass_through(&mut self, node: Node, ty: &str, body: &str) {
        let call = self.helper(node, ty, &format!("{ty} a"), body);
        self.surround(node, &format!("{call}("), "))");
    }

    /// Defines a function, and gives the start of a call to it. It has the line of `site`, so that Oclgrind blames that.
    pub fn helper(&mut self, site: Node, result: &str, parameters: &str, body: &str) -> String {
        let (line, count) = (self.line(site), self.helpers.len());
        let rest = format!("({}, {parameters}) {{ {body} }}", log::PARAMETER);
        let name = self.helpers.entry((line, format!("{result}{rest}"))).or_insert_with(|| {
            self.prelude += &format!("#line {line}\n{result} clreduce_{count}{rest}\n");
            format!("clreduce_{count}")
        });
        format!(" {name}({}, ", log::NAME)
    }

    pub fn finish(self, case: &Case, setting: Setting, trace_words: usize) -> Case {
        let source = self.program.source();
        let (mut text, mut done) = (format!("{}{}#line 1\n", super::steps::prelude(), self.prelude), 0);
        for (span, slot) in self.program.tokens().iter().zip(&self.slots) {
            text.extend([
                &source[done..span.start],
                &slot.before,
                slot.instead.as_deref().unwrap_or(&source[span.clone()]),
                &slot.after,
            ]);
            done = span.end;
        }
        let mut instrumented = case.with_source(text + &source[done..]);
        instrumented.launch.call.iter_mut().for_each(|call| call.args.push(log::argument(setting.budget, trace_words)));
        instrumented
    }
}

/// A node's tokens on one line, to evaluate it a second time.
pub(super) fn copy(node: Node) -> Option<String> {
    let calls_own_function = node.mentions().any(|symbol| symbol.kind() == crate::syntax::SymbolKind::Function);
    (node.is_pure() && !calls_own_function).then(|| node.tokens().collect::<Vec<_>>().join(" "))
}

/// Whether a call may be put around an expression: it is evaluated at run time, inside a function.
pub(super) fn runs(node: Node) -> bool {
    let is_sampler = |outer: Node| matches!(outer.expected_type(), Some(crate::syntax::Type::Opaque(_)));
    node.value().is_none()
        && node.is_evaluated()
        && !is_sampler(node.with_parentheses())
        && !node.tokens().next().is_some_and(|first| first.starts_with("CLK_"))
}
