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
    pub problem: CheckError,
}

#[derive(Clone)]
pub(super) enum CheckError {
    Invalid(String),
    Unsupported(String),
    /// It follows from another flaw.
    Consequence,
}

pub(super) type Checked<T> = Result<T, CheckError>;

pub(super) fn invalid<T>(message: impl Into<String>) -> Checked<T> {
    Err(CheckError::Invalid(message.into()))
}

pub(super) fn unsupported<T>(message: impl Into<String>) -> Checked<T> {
    Err(CheckError::Unsupported(message.into()))
}

impl Program {
    fn is_at_empty_index(&self, node: Node) -> bool {
        let (before, after) = self.source().split_at(node.span().start);
        let is_inside = before.trim_end().ends_with('[') && after.trim_start().starts_with(']');
        is_inside || (node.token_count() <= 3 && regex::regex!(r"\[\s*\]\s*$").is_match(node.text()))
    }

    /// The root causes, in source order. Text that does not parse may cause anything else, so it hides the rest.
    pub fn flaws(&self) -> impl Iterator<Item = Flaw<'_>> {
        let unparsed = self.errors.iter().map(|&(node, missing)| Flaw {
            node: self.node(node),
            message: match missing {
                _ if self.is_at_empty_index(self.node(node)) => "there is no index between `[` and `]`".into(),
                Some(token) => format!("a `{token}` is missing here"),
                None => "this does not parse".into(),
            },
            is_invalid: true,
        });
        let checked = self.facts.flaws.iter().filter(|_| self.errors.is_empty()).filter_map(|flaw| {
            let (CheckError::Invalid(message) | CheckError::Unsupported(message)) = &flaw.problem else { return None };
            let is_invalid = matches!(flaw.problem, CheckError::Invalid(_));
            Some(Flaw { node: self.node(flaw.node), message: message.clone(), is_invalid })
        });
        unparsed.chain(checked)
    }
}
