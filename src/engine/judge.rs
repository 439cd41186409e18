//! What the search asks of whoever knows the failure.

use super::subject::Reducible;
use crate::case::{Case, ObservationLevel, Observations};
use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Decision<T, Reason> {
    Accept(T),
    Reject(Reason),
    /// Not accepted this time, because of a time-out or a miss that may be chance. It is never remembered.
    Inconclusive(Reason),
}

impl<T, Reason> Decision<T, Reason> {
    pub fn accepted(self) -> Option<T> {
        if let Decision::Accept(value) = self { Some(value) } else { None }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Decision<U, Reason> {
        match self {
            Decision::Accept(value) => Decision::Accept(change(value)),
            Decision::Reject(reason) => Decision::Reject(reason),
            Decision::Inconclusive(reason) => Decision::Inconclusive(reason),
        }
    }
}

/// An accepted variant comes with its own baseline. A `Problem` is the machine's, and ends the search.
pub(crate) type Ruling<J> = Result<Decision<<J as Judge>::Baseline, <J as Judge>::Reason>, Problem>;

type Concluded<J> = (<J as Judge>::Baseline, Option<<J as Judge>::LastRuns>);

/// Decides whether a variant still shows the failure. It keeps no state: all that it has learnt is in baselines.
pub(crate) trait Judge: Sync {
    type Subject: Reducible;
    /// What is known of one case that shows the failure, and so what its variants are held to. It never changes, so
    /// going back to a case restores it.
    type Baseline: Clone + Send + Sync;
    type Reason: Clone + Send + Sync;
    /// What [`conclude`](Judge::conclude) learns of the result besides its baseline. The search hands it on unread.
    type LastRuns: Send + Sync;

    /// Quick, and allowed to be wrong now and then.
    fn judge(&self, baseline: &Self::Baseline, variant: &Self::Subject) -> Ruling<Self>;

    /// Slow and sure.
    fn confirm(&self, baseline: &Self::Baseline, variant: &Self::Subject) -> Ruling<Self>;

    /// Confirms what is to be the result. No other job is running, so there are cores to spare.
    fn conclude(
        &self,
        baseline: &Self::Baseline,
        variant: &Self::Subject,
    ) -> Result<Decision<Concluded<Self>, Self::Reason>, Problem> {
        Ok(self.confirm(baseline, variant)?.map(|own| (own, None)))
    }

    /// Whether a variant is rejected for this reason before anything dear is done.
    fn is_cheap(_reason: &Self::Reason) -> bool {
        false
    }

    fn observe(&self, _baseline: &Self::Baseline, _case: &Self::Subject, _watch: ObservationLevel) -> Observations {
        Observations::default()
    }

    /// Looks at a confirmed case again, and gives a new baseline if it has been judging its variants in the wrong way.
    fn recalibrate(
        &self,
        _confirmed: &Confirmed<Self::Baseline, Self::Subject>,
        _symptom: BaselineWarning,
    ) -> Result<Option<Self::Baseline>, Problem> {
        Ok(None)
    }
}

#[derive(Clone)]
pub(crate) struct Confirmed<Baseline, Subject = Case> {
    pub case: Subject,
    pub baseline: Baseline,
}

/// A sign that the baseline may be wrong.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BaselineWarning {
    /// No variant has been accepted yet.
    NothingHolds,
    /// One that was accepted could not be confirmed.
    FalseSuccess,
}

pub(super) type ConfirmedBy<J> = Confirmed<<J as Judge>::Baseline, <J as Judge>::Subject>;
pub(super) type SizeFor<J> = <<J as Judge>::Subject as Reducible>::Size;
pub(super) type PassFor<J> = <<J as Judge>::Subject as Reducible>::Pass;
