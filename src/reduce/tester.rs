//! What the stages need of a judge, whether that is a driver or a script.

use std::collections::HashMap;

use crate::case::Case;
use crate::engine::{Confirmed, Judge};
use crate::oracle::{Rate, Reason, Signature, Status};
use crate::problem::Problem;
use crate::report::{Evidence, SidesFacts};
use crate::sides::Builds;

pub(super) trait Tester: Judge<Subject = Case, Reason = Reason> + Sized {
    /// What the final check gathers for a report.
    type Facts;

    fn rate(baseline: &Self::Baseline) -> Rate;

    fn with_rate(baseline: &Self::Baseline, rate: Rate) -> Self::Baseline;

    /// For a second search, after the first one's result has failed the final check.
    fn distrusted(baseline: &Self::Baseline) -> Self::Baseline {
        baseline.clone()
    }

    fn signature(_baseline: &Self::Baseline) -> Option<Signature> {
        None
    }

    /// The baseline for a case with these names replaced, if that is another one.
    fn renamed(_baseline: &Self::Baseline, _names: &HashMap<String, String>) -> Option<Self::Baseline> {
        None
    }

    fn builds(&self) -> Builds;

    /// The case as it is to be saved.
    fn presented(&self, confirmed: &Confirmed<Self::Baseline>) -> Case;

    /// The case without its faults and gaps, if it has any and fails without them.
    fn cut(&self, _confirmed: &Confirmed<Self::Baseline>) -> Result<Option<Confirmed<Self::Baseline>>, Problem> {
        Ok(None)
    }

    /// The final check. `None` if the case does not hold up.
    fn verify(
        &self,
        confirmed: &Confirmed<Self::Baseline>,
        last_runs: Option<&Self::LastRuns>,
    ) -> Result<Option<Verified<Self::Facts>>, Problem>;

    /// Looks for the cause, and gives all that a report needs. A script gives nothing to report on.
    fn explain(&self, _verified: Verified<Self::Facts>, _notes: Notes) -> Result<Option<Evidence>, Problem> {
        Ok(None)
    }

    /// If the evidence shows the result to be another bug than the original: the last of `confirmed` that is not, with a
    /// baseline that holds its variants to that.
    fn before_drift(
        &self,
        _evidence: &Evidence,
        _confirmed: &[Confirmed<Self::Baseline>],
    ) -> Result<Option<Confirmed<Self::Baseline>>, Problem> {
        Ok(None)
    }

    /// False if an empty kernel has failed too.
    fn needs_kernel(&self) -> bool {
        true
    }

    /// What is known of a result that has no evidence.
    fn outline(&self, _baseline: &Self::Baseline) -> Outline {
        Outline { sides: None, guard: Status::Off }
    }
}

/// A case that has passed the final check.
pub(super) struct Verified<Facts> {
    pub case: Case,
    pub rate: Rate,
    /// False if the failure seems to need clreduce's own workers.
    pub stands_alone: bool,
    pub facts: Facts,
}

/// What the other stages have to add to a report.
pub(super) struct Notes {
    /// What `--anonymize` had to leave in the case.
    pub kept: Vec<String>,
    pub is_cut_short: bool,
}

pub(super) struct Outline {
    pub sides: Option<SidesFacts>,
    pub guard: Status,
}
