//! From a group of edits to a judged variant, and the cache that makes sure that none is judged twice.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::schedule::Attempt;
use super::{Decision, Judge, Ruling};
use crate::case::{Case, Digest, Observations, Patch};
use crate::passes::{Nature, Pass};
use crate::problem::Problem;

/// Each round of cleaning up can uncover more to clean, but real chains are short.
const CLEAN_UP_ROUNDS: usize = 12;

pub(super) struct Trial<J: Judge> {
    pub attempt: Attempt,
    /// `None` if the edits gave nothing that is smaller and may build.
    pub ruling: Option<(Case, Ruling<J>)>,
    /// Whether the judge had to be asked.
    pub was_judged: bool,
    /// Its share of its batch's.
    pub time: Duration,
}

/// A cell is there from the moment that a variant is being judged, so that its twin waits for the answer. A panic
/// leaves none.
type Cell<J> = Arc<OnceLock<Option<Ruling<J>>>>;
type Cache<J> = Mutex<HashMap<Digest, Cell<J>>>;

pub(super) struct Trials<'a, J: Judge> {
    passes: &'a [Pass],
    judge: &'a J,
    judged: Cache<J>,
    confirmed: Mutex<HashMap<Digest, Ruling<J>>>,
    /// Whether a case that fails alone has been seen to fail in a batch too.
    pub batches_work: OnceLock<bool>,
}

impl<'a, J: Judge> Trials<'a, J> {
    pub fn new(passes: &'a [Pass], judge: &'a J) -> Trials<'a, J> {
        Trials { passes, judge, judged: Mutex::default(), confirmed: Mutex::default(), batches_work: OnceLock::new() }
    }

    /// The attempts are all on one case.
    pub fn run(&self, attempts: Vec<Attempt>, baseline: &J::Baseline, confirms: bool) -> Vec<Trial<J>> {
        let started = Instant::now();
        // A panic has been printed by now. It costs one variant, and the search must not wait for it for ever.
        let variant = |attempt| catch_unwind(AssertUnwindSafe(|| self.variant(attempt))).unwrap_or(None);
        let variants: Vec<Option<(Digest, Case)>> =
            attempts.iter().map(|attempt| variant(attempt).map(|case| (case.digest(), case))).collect();
        let (mut cells, mut new) = (HashMap::new(), Vec::new());
        let mut cache = self.judged.lock().unwrap();
        for (digest, variant) in variants.iter().flatten() {
            new.extend((!cache.contains_key(digest)).then(|| (*digest, variant.clone())));
            cells.insert(*digest, Arc::clone(cache.entry(*digest).or_default()));
        }
        drop(cache);

        let (mut asked, cases): (Vec<Digest>, Vec<Case>) = new.into_iter().unzip();
        let rulings = catch_unwind(AssertUnwindSafe(|| self.judge_all(baseline, &attempts[0].base, cases)));
        let mut rulings = rulings.unwrap_or_default().into_iter();
        for digest in &asked {
            if !matches!(
                cells[digest].get_or_init(|| rulings.next()),
                Some(Ok(Decision::Accept(_) | Decision::Reject(_)))
            ) {
                self.judged.lock().unwrap().remove(digest);
            }
        }
        let share = started.elapsed() / asked.len().max(1) as u32;
        let trial = |(attempt, variant): (Attempt, Option<(Digest, Case)>)| {
            let position = variant.as_ref().and_then(|(digest, _)| asked.iter().position(|other| other == digest));
            let was_judged = position.map(|position| asked.swap_remove(position)).is_some();
            let ruling = variant.and_then(|(digest, variant)| match cells[&digest].wait().as_ref()? {
                Ok(Decision::Accept(_)) if confirms => Some((variant.clone(), self.confirm(baseline, &variant))),
                ruling => Some((variant, ruling.clone())),
            });
            Trial { attempt, ruling, was_judged, time: if was_judged { share } else { Duration::ZERO } }
        };
        attempts.into_iter().zip(variants).map(trial).collect()
    }

    /// The first batch takes `base` along, as a control.
    fn judge_all(&self, baseline: &J::Baseline, base: &Case, mut variants: Vec<Case>) -> Vec<Ruling<J>> {
        if variants.len() > 1 && self.batches_work.get().is_none() {
            variants.push(base.clone());
            let mut rulings = self.judge.judge_all(baseline, &variants);
            variants.pop();
            if *self.batches_work.get_or_init(|| matches!(rulings.pop(), Some(Ok(Decision::Accept(_))))) {
                return rulings;
            }
        }
        match variants.len() > 1 && self.batches_work.get() == Some(&true) {
            true => self.judge.judge_all(baseline, &variants),
            false => variants.iter().map(|variant| self.judge.judge(baseline, variant)).collect(),
        }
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

    /// A fresh process has the last word over the cache. Going back is dear, so a time-out gets a second chance.
    pub fn confirm(&self, baseline: &J::Baseline, case: &Case) -> Ruling<J> {
        let ask = || {
            let ruling = catch_unwind(AssertUnwindSafe(|| self.judge.confirm(baseline, case)));
            ruling.unwrap_or_else(|_| Err(Problem::Undecided("clreduce failed while confirming a case".into())))
        };
        let known = self.confirmed.lock().unwrap().get(&case.digest()).cloned();
        let ruling = known.unwrap_or_else(|| match ask() {
            Ok(Decision::Inconclusive(_)) => ask(),
            ruling => ruling,
        });
        if let Ok(Decision::Accept(_) | Decision::Reject(_)) = ruling {
            self.confirmed.lock().unwrap().insert(case.digest(), ruling.clone());
        }
        if let Ok(Decision::Reject(_)) = ruling {
            self.judged.lock().unwrap().insert(case.digest(), Arc::new(Some(ruling.clone()).into()));
        }
        ruling
    }

    pub fn forget(&self) {
        self.judged.lock().unwrap().clear();
        self.confirmed.lock().unwrap().clear();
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
