//! What a reducer wants to know of a run: which statements ran, which expressions had only one value, and what
//! functions were given.

use std::collections::HashMap;

use super::value::{Site, Slot};
use crate::case::Observations;
use crate::launch::Value;
use crate::syntax::{Kind, Node, Program};

#[derive(Clone, Copy, Default, PartialEq)]
enum SeenValues {
    #[default]
    Never,
    Always(u64),
    Varied,
}

/// Of each function, so many calls are recorded.
const MAX_CALLS: usize = 1024;

#[derive(Default)]
pub(super) struct Probes {
    /// By site. A statement counts as having the value 0.
    values: Vec<SeenValues>,
    arguments: HashMap<usize, Vec<Vec<u8>>>,
}

impl Probes {
    pub fn wants_argument(&self, parameter: Site) -> bool {
        self.arguments.get(&(parameter.0 as usize)).is_none_or(|given| given.len() < MAX_CALLS)
    }

    pub fn record_argument(&mut self, parameter: Site, bytes: Vec<u8>) {
        self.arguments.entry(parameter.0 as usize).or_default().push(bytes);
    }

    pub fn record(&mut self, site: Site, value: Slot) {
        let site = site.0 as usize;
        let same = SeenValues::Always(value.bits);
        if self.values.len() <= site {
            self.values.resize(site + 1, SeenValues::Never);
        }
        let is_same =
            !value.mark.is_meaningless() && (self.values[site] == SeenValues::Never || self.values[site] == same);
        self.values[site] = if is_same { same } else { SeenValues::Varied };
    }

    pub fn observations(self, program: &Program) -> Observations {
        let mut observations = Observations { arguments: self.arguments, ..Observations::default() };
        // A jump may enter a statement in the middle, so it ran if anything in it did.
        let mut next_that_ran = None;
        for node in program.nodes().rev() {
            let seen = self.values.get(node.id()).copied().unwrap_or_default();
            if seen != SeenValues::Never {
                next_that_ran = Some(node);
            }
            if let (SeenValues::Always(bits), Some(scalar), true) = (seen, node.ty().scalar(), node.is_expression()) {
                let bits = bits & u64::MAX >> (64 - scalar.bits());
                observations.values.insert(node.id(), Value::from_bits(scalar, bits));
            } else if stands_alone(node) && !next_that_ran.is_some_and(|inner| node.contains(inner)) {
                observations.never_ran.insert(node.id());
            }
        }
        observations
    }
}

/// Whether this is a statement that the code around it can do without.
fn stands_alone(node: Node) -> bool {
    let gives_value = |node: Node| node.parent().kind() == Kind::StatementExpression;
    node.is_statement()
        && !matches!(node.kind(), Kind::Declaration | Kind::Typedef | Kind::Case | Kind::Labelled)
        && node.parent().kind() != Kind::Attributed
        && !gives_value(node)
        && !(gives_value(node.parent()) && node.next_sibling().is_none())
}
