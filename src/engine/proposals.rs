//! What the passes propose for one case, worked out when it is first needed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::subject::{Reducible, Rewrite};
use crate::case::{ObservationLevel, Observations};
use crate::passes::Nature;

/// Tells what is seen when a case runs.
pub(super) type Observe<'a, S> = &'a dyn Fn(&S, ObservationLevel) -> Observations;

/// Each with the fingerprint by which it is known again on later cases.
type Edits<S> = Vec<(u64, <S as Reducible>::Edit)>;

pub(super) struct Proposals<'a, S: Reducible> {
    passes: &'a [S::Pass],
    case: S,
    by_pass: Vec<OnceCell<Edits<S>>>,
    /// By level.
    observations: [OnceCell<Observations>; 2],
    quiet_tidiers: OnceCell<Vec<usize>>,
}

impl<'a, S: Reducible> Proposals<'a, S> {
    pub fn new(passes: &'a [S::Pass], case: S) -> Proposals<'a, S> {
        let by_pass = vec![OnceCell::new(); passes.len()];
        Proposals { passes, case, by_pass, observations: Default::default(), quiet_tidiers: OnceCell::new() }
    }

    pub fn case(&self) -> &S {
        &self.case
    }

    pub fn of(&self, index: usize, observe: Observe<S>) -> &[(u64, S::Edit)] {
        self.by_pass[index].get_or_init(|| self.propose(index, observe))
    }

    fn propose(&self, index: usize, observe: Observe<S>) -> Vec<(u64, S::Edit)> {
        let pass = &self.passes[index];
        let unobserved = Observations::default();
        let seen =
            pass.watches().map(|level| self.observations[level as usize].get_or_init(|| observe(&self.case, level)));
        // Edits that look alike are told apart by their order.
        let mut twins: HashMap<u64, usize> = HashMap::new();
        let identified = self.case.edits(pass, seen.unwrap_or(&unobserved)).into_iter().map(|edit| {
            let look = self.case.fingerprint(&edit);
            let twin = *twins.entry(look).and_modify(|count| *count += 1).or_default();
            (BuildHasherDefault::<DefaultHasher>::default().hash_one((index, look, twin)), edit)
        });
        identified.collect()
    }

    /// The tidying passes with nothing to do here. Where one has, the failure needs that mess.
    pub fn quiet_tidiers(&self) -> &[usize] {
        let is_quiet = |pass: &S::Pass| {
            pass.nature() == Nature::Tidying && self.case.edits(pass, &Observations::default()).is_empty()
        };
        let quiet = || (0..self.passes.len()).filter(|&index| is_quiet(&self.passes[index])).collect();
        self.quiet_tidiers.get_or_init(quiet)
    }
}
