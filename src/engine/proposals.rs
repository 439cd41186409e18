//! What the passes propose for one case, worked out when it is first needed.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use crate::case::{Case, Edit, ObservationLevel, Observations};
use crate::passes::{Nature, Pass};

/// Tells what is seen when a case runs.
pub(super) type Observe<'a> = &'a dyn Fn(&Case, ObservationLevel) -> Observations;

/// Each with the fingerprint by which it is known again on later cases.
pub(super) type Edits = Rc<[(u64, Edit)]>;

pub(super) struct Proposals<'a> {
    passes: &'a [Pass],
    case: Case,
    by_pass: HashMap<usize, Edits>,
    observations: Vec<(ObservationLevel, Observations)>,
    quiet_tidiers: Option<Vec<usize>>,
}

impl<'a> Proposals<'a> {
    pub fn new(passes: &'a [Pass], case: Case) -> Proposals<'a> {
        Proposals { passes, case, by_pass: HashMap::new(), observations: Vec::new(), quiet_tidiers: None }
    }

    pub fn case(&self) -> &Case {
        &self.case
    }

    pub fn of(&mut self, index: usize, observe: Observe) -> Edits {
        if let Some(edits) = self.by_pass.get(&index) {
            return edits.clone();
        }
        let pass = &self.passes[index];
        let unobserved = Observations::default();
        if let Some(watch) = pass.watches.filter(|watch| self.observations.iter().all(|(known, _)| known != watch)) {
            self.observations.push((watch, observe(&self.case, watch)));
        }
        let seen = self.observations.iter().find(|(watch, _)| Some(*watch) == pass.watches);
        // Edits that look alike are told apart by their order.
        let mut twins: HashMap<u64, usize> = HashMap::new();
        let identified = pass.edits(&self.case, seen.map_or(&unobserved, |(_, seen)| seen)).into_iter().map(|edit| {
            let look = edit.fingerprint(self.case.source());
            let twin = *twins.entry(look).and_modify(|count| *count += 1).or_default();
            (BuildHasherDefault::<DefaultHasher>::default().hash_one((index, look, twin)), edit)
        });
        self.by_pass.entry(index).or_insert(identified.collect()).clone()
    }

    /// The tidying passes with nothing to do here. Where one has, the failure needs that mess.
    pub fn quiet_tidiers(&mut self) -> Vec<usize> {
        let is_quiet =
            |pass: &Pass| pass.nature == Nature::Tidying && pass.edits(&self.case, &Observations::default()).is_empty();
        let quiet = || (0..self.passes.len()).filter(|&index| is_quiet(&self.passes[index])).collect();
        self.quiet_tidiers.get_or_insert_with(quiet).clone()
    }
}
