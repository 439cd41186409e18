//! From a group of edits to a judged variant, and the cache that makes sure that none is judged twice.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::judge::PassFor;
use super::schedule::{Attempt, Cost};
use super::subject::{Reducible, Rewrite};
use super::{Decision, Judge, Ruling};
use crate::case::{Digest, Observations};
use crate::passes::Nature;
use crate::problem::Problem;

/// Each round of cleaning up can uncover more to clean, but real chains are short.
const CLEAN_UP_ROUNDS: usize = 12;

pub(super) struct Trial<J: Judge> {
    /// `None` if the edits gave nothing that is smaller and may build.
    pub ruling: Option<(J::Subject, Ruling<J>)>,
    /// Whether the judge had to be asked.
    pub was_judged: bool,
    pub time: Duration,
}

impl<J: Judge> Trial<J> {
    /// What it takes when its variant is new.
    pub fn cost(&self) -> Cost {
        match &self.ruling {
            None => Cost::Nothing,
            Some((_, Ok(Decision::Reject(reason)))) if J::is_cheap(reason) => Cost::Check,
            Some(_) => Cost::Build,
        }
    }
}

/// A cell is there from the moment that a variant is being judged, so that its twin waits for the answer.
type Cache<J> = Mutex<HashMap<Digest, Arc<OnceLock<Ruling<J>>>>>;

pub(super) struct Trials<'a, J: Judge> {
    passes: &'a [PassFor<J>],
    judge: &'a J,
    judged: Cache<J>,
    confirmed: Cache<J>,
}

impl<'a, J: Judge> Trials<'a, J> {
    pub fn new(passes: &'a [PassFor<J>], judge: &'a J) -> Trials<'a, J> {
        Trials { passes, judge, judged: Mutex::default(), confirmed: Mutex::default() }
    }

    pub fn run(&self, attempt: &Attempt<J::Subject>, baseline: &J::Baseline, confirms: bool) -> Trial<J> {
        let started = Instant::now();
        let mut was_judged = false;
        let trial = AssertUnwindSafe(|| {
            let variant = self.variant(attempt)?;
            let ruling = cached::<J>(&self.judged, variant.digest(), || {
                was_judged = true;
                self.judge.judge(baseline, &variant)
            });
            let is_to_confirm = confirms && matches!(ruling, Ok(Decision::Accept(_)));
            let ruling = if is_to_confirm { self.confirm(baseline, &variant) } else { ruling };
            Some((variant, ruling))
        });
        // A panic has been printed by now. It costs one variant, and the search must not wait for it for ever.
        let ruling = catch_unwind(trial).unwrap_or(None);
        Trial { ruling, was_judged, time: started.elapsed() }
    }

    fn variant(&self, attempt: &Attempt<J::Subject>) -> Option<J::Subject> {
        let mut variant = attempt.base.patched(&attempt.patch)?;
        let tidiers: Vec<&PassFor<J>> = match &attempt.id.tidiers {
            Some(chosen) => chosen.iter().map(|&index| &self.passes[index]).collect(),
            None => self.passes.iter().filter(|pass| pass.nature() == Nature::Tidying).collect(),
        };
        for _ in 0..CLEAN_UP_ROUNDS {
            match cleaned(&variant, &tidiers) {
                Some(cleaner) => variant = cleaner,
                None => break,
            }
        }
        (variant.size() < attempt.base.size()).then_some(variant)
    }

    pub fn confirm(&self, baseline: &J::Baseline, case: &J::Subject) -> Ruling<J> {
        self.confirm_by(case, || self.judge.confirm(baseline, case))
    }

    /// A confirmation has the last word over the cache. Going back is dear, so a time-out gets a second chance.
    pub fn confirm_by(&self, case: &J::Subject, by: impl Fn() -> Ruling<J>) -> Ruling<J> {
        let ask = || {
            let ruling = catch_unwind(AssertUnwindSafe(&by));
            ruling.unwrap_or_else(|_| Err(Problem::Undecided("clreduce failed while confirming a case".into())))
        };
        let ruling = cached::<J>(&self.confirmed, case.digest(), || match ask() {
            Ok(Decision::Inconclusive(_)) => ask(),
            ruling => ruling,
        });
        if let Ok(Decision::Reject(_)) = ruling {
            self.judged.lock().unwrap().insert(case.digest(), Arc::new(ruling.clone().into()));
        }
        ruling
    }

    pub fn judge(&self) -> &'a J {
        self.judge
    }

    pub fn forget(&self) {
        [&self.judged, &self.confirmed].into_iter().for_each(|cache| cache.lock().unwrap().clear());
    }
}

fn cached<J: Judge>(cache: &Cache<J>, digest: Digest, ask: impl FnOnce() -> Ruling<J>) -> Ruling<J> {
    let cell = Arc::clone(cache.lock().unwrap().entry(digest).or_default());
    let ruling = cell.get_or_init(ask).clone();
    if !matches!(ruling, Ok(Decision::Accept(_) | Decision::Reject(_))) {
        cache.lock().unwrap().remove(&digest);
    }
    ruling
}

/// One round of the tidying passes: all together if their edits agree, or else the first alone that works.
fn cleaned<S: Reducible>(case: &S, tidiers: &[&S::Pass]) -> Option<S> {
    let edits = tidiers.iter().map(|pass| case.edits(pass, &Observations::default()));
    let edits: Vec<_> = edits.filter(|edits| !edits.is_empty()).collect();
    let patch_of = |groups: &[Vec<S::Edit>]| {
        let mut patch = S::Patch::default();
        groups.iter().flatten().for_each(|edit| _ = S::add(&mut patch, edit));
        patch
    };
    let all = (edits.len() > 1).then(|| patch_of(&edits));
    let patches = all.into_iter().chain(edits.chunks(1).map(patch_of));
    patches.filter_map(|patch| case.patched(&patch)).find(|cleaner| cleaner.size() < case.size())
}
