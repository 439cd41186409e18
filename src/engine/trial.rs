//! From a group of edits to a judged variant, and the cache that makes sure that none is judged twice.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::schedule::Attempt;
use super::{Judge, Judgement};
use crate::case::{Case, Digest, Observations, Patch};
use crate::passes::{Nature, Pass};

/// Each round of cleaning up can uncover more to clean, but real chains are short.
const CLEAN_UP_ROUNDS: usize = 12;

pub(super) struct Trial {
    /// The variant, if it is smaller than the case that it came from and was kept.
    pub kept: Option<Case>,
    /// Whether the judge had to be asked.
    pub was_judged: bool,
    pub time: Duration,
}

pub(super) struct Bench<'a> {
    passes: &'a [Pass],
    judge: &'a dyn Judge,
    /// A cell is there from the moment that a variant is being judged, so that its twin waits for the answer.
    cache: Mutex<HashMap<Digest, Arc<OnceLock<Judgement>>>>,
    confirmations: Mutex<HashMap<Digest, bool>>,
}

impl<'a> Bench<'a> {
    pub fn new(passes: &'a [Pass], judge: &'a dyn Judge) -> Bench<'a> {
        Bench { passes, judge, cache: Mutex::default(), confirmations: Mutex::default() }
    }

    pub fn run(&self, attempt: &Attempt, confirms: bool) -> Trial {
        let (started, mut was_judged) = (Instant::now(), false);
        let trial = AssertUnwindSafe(|| {
            let variant = self.variant(attempt)?;
            (self.judgement(&variant, &mut was_judged) == Judgement::Keep && (!confirms || self.confirm(&variant)))
                .then_some(variant)
        });
        // A panic has been printed by now. It costs one variant, and the search must not wait for it for ever.
        let kept = catch_unwind(trial).unwrap_or(None);
        Trial { kept, was_judged, time: started.elapsed() }
    }

    fn variant(&self, attempt: &Attempt) -> Option<Case> {
        let mut variant =
            Some(attempt.patch.apply(&attempt.base)).filter(|variant| variant.may_build_like(&attempt.base))?;
        let tidiers: Vec<&Pass> = match &attempt.tidiers {
            Some(chosen) => chosen.iter().map(|&index| &self.passes[index]).collect(),
            None => self.passes.iter().filter(|pass| pass.nature == Nature::Tidying).collect(),
        };
        for _ in 0..CLEAN_UP_ROUNDS {
            match cleaned(&variant, &tidiers) {
                Some(cleaner) => variant = cleaner,
                None => break,
            }
        }
        (variant.size() < attempt.base.size()).then_some(variant)
    }

    fn judgement(&self, variant: &Case, was_judged: &mut bool) -> Judgement {
        let digest = variant.digest();
        let cell = Arc::clone(self.cache.lock().unwrap().entry(digest).or_default());
        let judgement = *cell.get_or_init(|| {
            *was_judged = true;
            self.judge.judge(variant)
        });
        if judgement == Judgement::Inconclusive {
            self.cache.lock().unwrap().remove(&digest);
        }
        judgement
    }

    /// A fresh process has the last word over the cache.
    pub fn confirm(&self, case: &Case) -> bool {
        let digest = case.digest();
        if let Some(&known) = self.confirmations.lock().unwrap().get(&digest) {
            return known;
        }
        let holds = catch_unwind(AssertUnwindSafe(|| self.judge.confirm(case))).unwrap_or(false);
        self.confirmations.lock().unwrap().insert(digest, holds);
        if !holds {
            self.cache.lock().unwrap().insert(digest, Arc::new(Judgement::Reject.into()));
        }
        holds
    }
}

/// One round of the tidying passes: all together if their edits agree, or else the first alone that works.
fn cleaned(case: &Case, tidiers: &[&Pass]) -> Option<Case> {
    let edits: Vec<_> = tidiers
        .iter()
        .map(|pass| pass.edits(case, &Observations::default()))
        .filter(|edits| !edits.is_empty())
        .collect();
    let all = (edits.len() > 1).then(|| Patch::of(edits.iter().flatten()));
    let patches = all.into_iter().chain(edits.iter().map(Patch::of));
    patches.map(|patch| patch.apply(case)).find(|cleaner| cleaner.may_build_like(case) && cleaner.size() < case.size())
}
