//! Records which statements run, and which expressions have only one value.
//!
//! For each 32 bits of a value the log gathers the bits ever seen set, and those ever seen clear. The value was
//! always the same if no bit is in both.

use super::Log;
use super::log::{NAME, TRACE};
use super::rewriter::{Rewriter, runs};
use crate::case::Observations;
use crate::launch::Value;
use crate::syntax::{Kind, Node, Scalar};

#[derive(Default)]
pub(crate) struct Trace {
    /// Each with its node's id, its first word in the log and, for an expression, its type.
    probes: Vec<(usize, usize, Option<Scalar>)>,
    words: usize,
}

impl Trace {
    pub(super) fn words(&self) -> usize {
        self.words
    }

    pub(super) fn visit(&mut self, rewriter: &mut Rewriter, node: Node) {
        let slot = TRACE + self.words;
        if node.is_statement()
            && !matches!(node.kind(), Kind::Declaration | Kind::Typedef | Kind::Case | Kind::Labelled)
        {
            // Nothing may come between a loop and its pragma or attribute, nor after a statement expression's value.
            let before = node.program().source()[..node.span().start].trim_end();
            let follows_pragma = before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#'));
            if !follows_pragma
                && node.parent().kind() != Kind::Attributed
                && node.parent().parent().kind() != Kind::Parentheses
                && node.parent().kind() != Kind::Parentheses
            {
                rewriter.surround(node, &format!("{{ atomic_or({NAME} + {slot}, 1); "), "}");
                self.add(node, None, 1);
            }
        } else if let Some(scalar) =
            node.ty().scalar().filter(|scalar| *scalar != Scalar::Half && is_worth_watching(node))
        {
            let (ty, bits) = (scalar.name(), Scalar::integer(scalar.size(), false).name());
            let record = |half: usize| {
                format!(
                    "atomic_or({NAME} + slot + {0}, (uint)(v >> {1})); atomic_or({NAME} + slot + {0} + 1, ~(uint)(v >> {1}));",
                    2 * half,
                    32 * half
                )
            };
            let records: String = (0..scalar.size().div_ceil(4)).map(record).collect();
            let call = rewriter.helper(
                node.program().root(),
                ty,
                &format!("uint slot, {ty} a"),
                &format!("ulong v = as_{bits}(a); {records} return a;"),
            );
            rewriter.surround(node, &format!("{call}{slot}, ("), "))");
            self.add(node, Some(scalar), 4);
        }
    }

    fn add(&mut self, node: Node, scalar: Option<Scalar>, words: usize) {
        self.probes.push((node.id(), self.words, scalar));
        self.words += words;
    }

    pub fn read(&self, log: &Log, seen: &mut Observations) {
        for &(node, first, scalar) in &self.probes {
            match (scalar, log.trace().get(first..).unwrap_or_default()) {
                (None, [0, ..]) => seen.never_ran.extend([node]),
                (Some(scalar), &[set, clear, high_set, high_clear, ..])
                    if set ^ clear == !0 && high_set & high_clear == 0 =>
                {
                    seen.values.insert(node, Value::from_bits(scalar, u64::from(high_set) << 32 | u64::from(set)));
                }
                _ => {}
            }
        }
    }
}

fn is_worth_watching(node: Node) -> bool {
    node.is_read_expression()
        && runs(node)
        && !node.is_discarded()
        && !matches!(node.kind(), Kind::Parentheses | Kind::Literal)
}
