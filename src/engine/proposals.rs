//! What the passes propose for one case, worked out when it is first needed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::case::{Case, Edit, ObservationLevel, Observations};
use crate::passes::{Nature, Pass};

/// Tells what is seen when a case runs.
pub(super) type Observe<'a> = &'a dyn Fn(&Case, ObservationLevel) -> Observations;

pub(super) struct Proposals<'a> {
    passes: &'a [Pass],
    case: Case,
    /// Each edit with the fingerprint by which it is known again on later cases.
    by_pass: Vec<OnceCell<Vec<(u64, Edit)>>>,
    /// By level.
    observations: [OnceCell<Observations>; 2],
    quiet_tidiers: OnceCell<Vec<usize>>,
}

impl<'a> Proposals<'a> {
    pub fn new(passes: &'a [Pass], case: Case) -> Proposals<'a> {
        let by_pass = vec![OnceCell::new(); passes.len()];
        Proposals { passes, case, by_pass, observations: Default::default(), quiet_tidiers: OnceCell::new() }
    }

    pub fn case(&self) -> &Case {
        &self.case
    }

    pub fn of(&self, index: usize, observe: Observe) -> &[(u64, Edit)] {
        self.by_pass[index].get_or_init(|| self.propose(index, observe))
    }

    fn propose(&self, index: usize, observe: Observe) -> Vec<(u64, Edit)> {
        let pass = &self.passes[index];
        let unobserved = Observations::default();
        let seen =
            pass.watches.map(|level| self.observations[level as usize].get_or_init(|| observe(&self.case, level)));
        // Edits that look alike are told apart by their order.
        let mut twins: HashMap<u64, usize> = HashMap::new();
        let identified = pass.edits(&self.case, seen.unwrap_or(&unobserved)).into_iter().map(|edit| {
            let look = edit.fingerprint(self.case.source());
            let twin = *twins.entry(look).and_modify(|count| *count += 1).or_default();
            (BuildHasherDefault::<DefaultHasher>::default().hash_one((index, look, twin)), edit)
        });
        identified.collect()
    }

    /// The tidying passes with nothing to do here. Where one has, the failure needs that mess.
    pub fn quiet_tidiers(&self) -> &[usize] {
        let is_quiet =
            |pass: &Pass| pass.nature == Nature::Tidying && pass.edits(&self.case, &Observations::default()).is_empty();
        let quiet = || (0..self.passes.len()).filter(|&index| is_quiet(&self.passes[index])).collect();
        self.quiet_tidiers.get_or_init(quiet)
    }
}
