//! Why a program, or a part of it, has no exact types.

use super::{Node, Program};

pub(crate) struct Flaw<'a> {
    pub node: Node<'a>,
    pub message: String,
    /// Whether no compiler would accept it. Otherwise it is merely something that is not known here.
    pub is_invalid: bool,
}

pub(super) struct FlawEntry {
    pub node: usize,
    pub problem: Problem,
}

#[derive(Clone)]
pub(super) enum Problem {
    Invalid(String),
    Unsupported(String),
    /// It follows from another flaw.
    Consequence,
}

pub(super) type Checked<T> = Result<T, Problem>;

pub(super) fn invalid<T>(message: impl Into<String>) -> Checked<T> {
    Err(Problem::Invalid(message.into()))
}

pub(super) fn unsupported<T>(message: impl Into<String>) -> Checked<T> {
    Err(Problem::Unsupported(message.into()))
}

impl Program {
    /// The root causes, in source order. Text that does not parse may cause anything else, so it hides the rest.
    pub fn flaws(&self) -> impl Iterator<Item = Flaw<'_>> {
        let unparsed = self.errors.iter().map(|&(node, missing)| Flaw {
            node: self.node(node),
            message: missing.map_or("this does not parse".into(), |token| format!("a `{token}` is missing here")),
            is_invalid: true,
        });
        let checked = self.facts.flaws.iter().filter(|_| self.errors.is_empty()).filter_map(|flaw| {
            let (Problem::Invalid(message) | Problem::Unsupported(message)) = &flaw.problem else { return None };
            let is_invalid = matches!(flaw.problem, Problem::Invalid(_));
            Some(Flaw { node: self.node(flaw.node), message: message.clone(), is_invalid })
        });
        unparsed.chain(checked)
    }
}
