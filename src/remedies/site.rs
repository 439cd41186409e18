//! One place where a remedy applies, in terms of tokens, so that it fits both a case and the files that it is made of.

use std::ops::Range;

use crate::case::{Case, Edit, Patch};
use crate::syntax::{Language, Node, Program, token};

#[derive(Clone, Default)]
pub(crate) struct Site {
    /// The tokens that it is about. By their origins, it is known again in a case that was edited.
    pub marks: Vec<usize>,
    pub splices: Vec<Splice>,
    /// Each after those that it calls.
    pub helpers: Vec<Helper>,
}

/// In its text, a line break starts a line like the present one, and a tab is one more level of indentation.
#[derive(Clone)]
pub(crate) struct Splice {
    pub place: Place,
    pub text: String,
}

/// Tokens are counted as `Program::tokens` has them.
#[derive(Clone)]
pub(crate) enum Place {
    Before(usize),
    After(usize),
    Instead(Range<usize>),
}

/// A function that uses only what the language has built in, and so can stand at the top of any file.
#[derive(Clone, PartialEq)]
pub(crate) struct Helper {
    pub name: String,
    /// It is indented with tabs.
    pub text: String,
}

impl Helper {
    /// `parameters` holds each one's type and name. `body` has a statement a line.
    pub(super) fn new(result: &str, name: String, parameters: &[(String, &str)], body: &str) -> Helper {
        let parameters: Vec<String> = parameters.iter().map(|(ty, name)| format!("{ty} {name}")).collect();
        let body: String = body.lines().map(|line| format!("\t{line}\n")).collect();
        Helper { text: format!("{result} {name}({}) {{\n{body}}}\n", parameters.join(", ")), name }
    }

    /// Renames those of its variables that a macro would replace.
    pub fn avoid(&mut self, is_macro: impl Fn(&str) -> bool) {
        if !token::tokens(&self.text).any(|token| is_macro(token.text)) {
            return;
        }
        let program = Program::parse(&self.text, Language::OpenCl);
        let taken = program.symbols().filter(|symbol| symbol.is_variable() && is_macro(symbol.name()));
        let mut ends: Vec<usize> = taken.flat_map(|symbol| symbol.names()).map(|name| name.span().end).collect();
        ends.sort_unstable();
        ends.into_iter().rev().for_each(|end| self.text.insert(end, '_'));
    }

    /// Those of all the sites, each once.
    pub fn all<'a>(sites: impl Iterator<Item = &'a Site>) -> Vec<&'a Helper> {
        let mut helpers = Vec::new();
        for helper in sites.flat_map(|site| &site.helpers) {
            helpers.extend((!helpers.contains(&helper)).then_some(helper));
        }
        helpers
    }
}

impl Site {
    pub(super) fn about<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> Site {
        let mark =
            |node: Node| node.program().tokens().partition_point(|token| token.start < node.operator_span().start);
        Site { marks: nodes.into_iter().map(mark).collect(), ..Site::default() }
    }

    fn with(mut self, place: Place, text: impl Into<String>) -> Site {
        self.splices.push(Splice { place, text: text.into() });
        self
    }

    pub(super) fn before(self, node: Node, text: impl Into<String>) -> Site {
        self.before_token(node.token_range().start, text)
    }

    pub(super) fn before_token(self, token: usize, text: impl Into<String>) -> Site {
        self.with(Place::Before(token), text)
    }

    pub(super) fn after(self, node: Node, text: impl Into<String>) -> Site {
        self.with(Place::After(node.token_range().end - 1), text)
    }

    pub(super) fn instead(self, tokens: Range<usize>, text: impl Into<String>) -> Site {
        self.with(Place::Instead(tokens), text)
    }

    pub(super) fn needing(mut self, helper: Helper) -> Site {
        self.helpers.extend((!self.helpers.contains(&helper)).then_some(helper));
        self
    }
}

/// The case with these of its sites rewritten.
pub(crate) fn applied(case: &Case, sites: &[&Site]) -> Case {
    let tokens = case.program().tokens();
    let helpers: String = Helper::all(sites.iter().copied()).iter().map(|helper| helper.text.as_str()).collect();
    let mut splices: Vec<&Splice> = sites.iter().flat_map(|site| &site.splices).collect();
    // Where two tokens touch, what follows the first comes before what leads the second.
    splices.sort_by_key(|splice| !matches!(splice.place, Place::After(_)));
    let add = |edit: Edit, Splice { place, text }: &Splice| match place {
        Place::Before(token) => edit.insert(tokens[*token].start, text),
        Place::After(token) => edit.insert(tokens[*token].end, text),
        Place::Instead(range) => edit.replace(tokens[range.start].start..tokens[range.end - 1].end, text),
    };
    Patch::of([&splices.into_iter().fold(Edit::new().insert(0, helpers), add)]).apply(case)
}
