//! The search for the fewest changes that cure one failure.
//!
//! # Algorithm
//!
//! A build of the original is dear, so sets of changes are tried in the order of their promise:
//!
//! 1. A site that cures the reduced kernel alone, carried over by the origins of its tokens.
//! 2. All of a curing remedy's changes that touch what remains in the reduced kernel.
//! 3. Each remedy everywhere: first those with few sites, and then those that cure the reduced kernel.
//! 4. The remedies that hide values, all together, and then the last resorts.
//!
//! The first set that holds is minimised by halving. Curing is not monotonic, so the result is small, and not always
//! the smallest.
//!
//! A set holds if the launch that failed is right, and so are the *telling* launches: some of the others that failed
//! unpatched. The minimised set must then pass all the other launches. One that it fails becomes telling, and the
//! search goes on.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};

use super::changes::Change;
use super::hints::Hints;
use super::launches::OtherLaunch;
use super::tester::Tester;
use crate::case::Case;
use crate::check::Query;
use crate::engine::fewest;
use crate::events::Reporter;
use crate::plural::counted;
use crate::problem::Problem;
use crate::remedies::{Remedy, Site, applied};

/// Of the launches that failed unpatched.
const MAX_TELLING: usize = 12;

/// A set of no more is quick to build and to minimise.
const FEW_CHANGES: usize = 3;

/// Indices into the changes.
pub(super) type ChangeSet = BTreeSet<usize>;

pub(super) struct Found {
    pub changes: ChangeSet,
    /// One of the other launches that still fails. No set was found that cures them all.
    pub still_failing: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trial {
    Fails,
    FailsOther,
    Holds,
}

pub(super) struct Search<'a> {
    tester: &'a Tester<'a>,
    changes: &'a [Change],
    /// Each change's sites in the failing case, which may have been cut from the original.
    sites: Vec<Vec<Site>>,
    others: &'a [OtherLaunch],
    telling: RefCell<Vec<usize>>,
    tried: RefCell<HashMap<ChangeSet, Trial>>,
    builds: Cell<usize>,
    query: &'a Query,
    reporter: &'a dyn Reporter,
}

impl<'a> Search<'a> {
    pub fn new(
        tester: &'a Tester<'a>,
        changes: &'a [Change],
        others: &'a [OtherLaunch],
        failed_before: &[usize],
        query: &'a Query,
        reporter: &'a dyn Reporter,
    ) -> Search<'a> {
        let telling = RefCell::new(failed_before.iter().copied().take(MAX_TELLING).collect());
        let sites = sites_in(tester.failing.case, changes);
        Search {
            tester,
            changes,
            sites,
            others,
            telling,
            tried: RefCell::default(),
            builds: Cell::new(0),
            query,
            reporter,
        }
    }

    pub fn builds(&self) -> usize {
        self.builds.get()
    }

    /// The remedies that some build has had.
    pub fn remedies_tried(&self) -> BTreeSet<&'static str> {
        self.tried.borrow().keys().flatten().map(|&change| self.changes[change].remedy.what).collect()
    }

    /// Keeps a change out of all later sets.
    pub fn ban(&mut self, change: usize) {
        self.sites[change].clear();
    }

    pub fn run(&self, hints: &Hints) -> Result<Option<Found>, Problem> {
        let mut partial = None;
        for (set, is_last_resort) in self.candidates(hints) {
            // Two small cures of two failures are better than giving up the optimiser.
            if self.query.is_late() || (is_last_resort && partial.is_some()) {
                break;
            }
            while self.trial(&set)? == Trial::Holds {
                let changes = self.minimised(&set, hints, |trial| trial == Trial::Holds)?;
                match self.first_failing(&self.patched(&changes), 0..self.others.len())? {
                    None => return Ok(Some(Found { changes, still_failing: None })),
                    Some(other) if self.telling.borrow().contains(&other) => break,
                    Some(other) => self.make_telling(other, changes),
                }
            }
            if self.trial(&set)? != Trial::Fails {
                partial = partial.or(Some(set));
            }
        }
        let Some(set) = partial else { return Ok(None) };
        let changes = self.minimised(&set, hints, |trial| trial != Trial::Fails)?;
        let still_failing = self.first_failing(&self.patched(&changes), 0..self.others.len())?;
        Ok(Some(Found { changes, still_failing }))
    }

    /// Each set, and whether it is a last resort.
    fn candidates(&self, hints: &Hints) -> Vec<(ChangeSet, bool)> {
        let such_that = |is_wanted: &dyn Fn(&Change) -> bool| -> ChangeSet {
            (0..self.changes.len())
                .filter(|&index| !self.sites[index].is_empty() && is_wanted(&self.changes[index]))
                .collect()
        };
        let of = |remedy: &Remedy, is_wanted: &dyn Fn(&Change) -> bool| {
            such_that(&|change| change.remedy == remedy && is_wanted(change))
        };
        let carried = |nth: usize| {
            let marked = hints.cures.iter().filter_map(move |(remedy, sites)| Some((remedy, sites.get(nth)?)));
            marked.map(|(remedy, marks)| {
                let is_marked = |change: &Change| change.marks().any(|mark| marks.contains(&mark));
                // The original may need another form of the remedy, such as overloads. Or an edit has lost the site's origin.
                let akin =
                    such_that(&|change| !remedy.hides_values && !change.remedy.hides_values && is_marked(change));
                let few = Some(of(remedy, &|_| true)).filter(|all| all.len() <= FEW_CHANGES);
                let sets = [of(remedy, &is_marked), akin.into_iter().take(1).collect(), few.unwrap_or_default()];
                sets.into_iter().find(|set| !set.is_empty()).unwrap_or_default()
            })
        };
        let curing = || hints.cures.iter().map(|(remedy, _)| *remedy);
        let near = curing().map(|remedy| of(remedy, &|change| is_near(change, hints)));
        let mut remedies: Vec<&Remedy> = self.changes.iter().map(|change| change.remedy).collect();
        remedies.dedup();
        let (last_resorts, usual): (Vec<&Remedy>, Vec<&Remedy>) =
            remedies.into_iter().partition(|remedy| remedy.is_last_resort);
        let mut everywhere: Vec<ChangeSet> = curing().chain(usual).map(|remedy| of(remedy, &|_| true)).collect();
        everywhere.sort_by_key(|set| set.len() > FEW_CHANGES);
        let together = such_that(&|change| change.remedy.hides_values);
        let sets = carried(0).chain(near).chain(carried(1)).chain(everywhere).chain([together]).map(|set| (set, false));
        let last = last_resorts.into_iter().map(|remedy| (of(remedy, &|_| true), true));
        sets.chain(last).filter(|(set, _)| !set.is_empty()).collect()
    }

    fn minimised(&self, set: &ChangeSet, hints: &Hints, is_enough: fn(Trial) -> bool) -> Result<ChangeSet, Problem> {
        // The last are dropped first.
        let mut ranked = Vec::from_iter(set.iter().copied());
        ranked.sort_by_key(|&change| (!is_near(&self.changes[change], hints), self.changes[change].is_in_macro));
        let (near, far) = ranked.split_at(ranked.partition_point(|&change| is_near(&self.changes[change], hints)));
        let groups = [near, far].into_iter().filter(|group| !group.is_empty()).collect();
        let attempt = |kept: &ChangeSet| Ok((!self.query.is_late() && is_enough(self.trial(kept)?)).then_some(()));
        let kept = fewest(&ranked, groups, attempt)?.0;
        // A change may have been needed only beside one that went later.
        if kept.len() > FEW_CHANGES && kept.len() < set.len() {
            self.minimised(&kept, hints, is_enough)
        } else {
            Ok(kept)
        }
    }

    fn patched(&self, set: &ChangeSet) -> Case {
        applied(self.tester.failing.case, &Vec::from_iter(set.iter().flat_map(|&change| &self.sites[change])))
    }

    fn trial(&self, set: &ChangeSet) -> Result<Trial, Problem> {
        if set.is_empty() {
            return Ok(Trial::Fails);
        }
        if let Some(known) = self.tried.borrow().get(set) {
            return Ok(*known);
        }
        let builds = self.builds.replace(self.builds() + 1);
        self.reporter
            .status(&|| format!("looking for a patch: build {}, with {}", builds + 1, counted(set.len(), "change")));
        let patched = self.patched(set);
        let trial = match self.tester.cures(&patched)? {
            true => self
                .first_failing(&patched, self.telling.borrow().iter().copied())?
                .map_or(Trial::Holds, |_| Trial::FailsOther),
            false => Trial::Fails,
        };
        self.tried.borrow_mut().insert(set.clone(), trial);
        Ok(trial)
    }

    fn first_failing(&self, patched: &Case, others: impl Iterator<Item = usize>) -> Result<Option<usize>, Problem> {
        for other in others {
            if !self.tester.holds_on(patched, &self.others[other])? {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    fn make_telling(&self, other: usize, failing: ChangeSet) {
        self.telling.borrow_mut().insert(0, other);
        let mut tried = self.tried.borrow_mut();
        tried.retain(|_, trial| *trial != Trial::Holds);
        tried.insert(failing, Trial::FailsOther);
    }
}

fn is_near(change: &Change, hints: &Hints) -> bool {
    change.marks().any(|mark| hints.remaining.contains(&mark))
}

/// Only those in code that the kernel can reach.
fn sites_in(case: &Case, changes: &[Change]) -> Vec<Vec<Site>> {
    let reachable: Option<HashSet<usize>> = case
        .kernel()
        .map(|kernel| kernel.reachable_functions().into_iter().flat_map(|function| function.token_range()).collect());
    let mut sites = vec![Vec::new(); changes.len()];
    let mut first = 0;
    for family in changes.chunk_by(|one, next| one.remedy == next.remedy) {
        let owners: HashMap<usize, usize> = family
            .iter()
            .zip(first..)
            .flat_map(|(change, index)| change.marks().map(move |mark| (mark, index)))
            .collect();
        for site in (family[0].remedy.sites)(case.program()) {
            let is_reached = |mark: &&usize| reachable.as_ref().is_none_or(|tokens| tokens.contains(mark));
            if let Some(&owner) = site.marks.iter().filter(is_reached).find_map(|&mark| owners.get(&case.origin(mark)?))
            {
                sites[owner].push(site);
            }
        }
        first += family.len();
    }
    sites
}
