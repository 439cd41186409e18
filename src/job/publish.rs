//! The end of a reduction: the bundle is saved.

use super::Finished;
use super::folder::State;
use super::keeper::Keeper;
use super::scrutiny::Scrutiny;
use crate::case::Case;
use crate::engine::Stopped;
use crate::oracle::guard::Status;
use crate::oracle::{Rate, Signature};
use crate::report::{self, Evidence, Extent, Files, Summary};

pub(super) struct Publication<'a> {
    pub scrutiny: &'a Scrutiny<'a>,
    pub keeper: &'a Keeper<'a>,
}

pub(super) fn summary(state: &State, case: &Case, stopped: Stopped, reproduced: Rate) -> Summary {
    let effort = &state.effort;
    Summary {
        format: report::FORMAT,
        oracle: state.signature.as_ref().map_or("test".into(), |signature| signature.oracle.to_string()),
        signature: state.signature.as_ref().map_or("the script exits 0".into(), Signature::to_string),
        failure: state.signature.clone(),
        needs_kernel: true,
        tested: None,
        reference: None,
        original: state.original,
        reduced: Extent::of(case),
        seconds: (effort.seconds * 10.0).round() / 10.0,
        variants: effort.passes.values().map(|account| account.tries).sum(),
        builds: effort.builds,
        rejected_builds: effort.rejected_builds,
        stopped,
        guard: Status::Off,
        reproduced,
        passes: effort.passes.clone(),
    }
}

impl Publication<'_> {
    fn summary(&self, case: &Case, stopped: Stopped, reproduced: Rate, guard: Status) -> (State, Summary) {
        let state = self.keeper.current(&Default::default());
        let [tested, reference] = self.scrutiny.sides().map(Some);
        let summary = Summary {
            tested,
            reference,
            guard,
            needs_kernel: !self.scrutiny.first.needs_no_kernel,
            ..summary(&state, case, stopped, reproduced)
        };
        (state, summary)
    }

    pub fn save_interrupted(&self, case: &Case) -> anyhow::Result<Finished> {
        let pursuit = self.scrutiny.pursuit;
        let rate = Some(pursuit.rate()).filter(|rate| rate.is_flaky()).unwrap_or(Rate(1, 1));
        let (state, summary) =
            self.summary(case, Stopped::Interrupt, rate, pursuit.allowance().status(&pursuit.signature));
        self.keeper.folder.save(&state, case, vec![report::result_file(&summary)?])?;
        Ok(Finished {
            summary,
            text: "Interrupted. The best case so far is saved, and --resume goes on from it.".into(),
        })
    }

    pub fn save(&self, evidence: &Evidence, stopped: Stopped) -> anyhow::Result<Finished> {
        let (state, mut summary) = self.summary(&evidence.case, stopped, evidence.failure.rate, evidence.status());
        (summary.signature, summary.failure) =
            (evidence.failure.signature.to_string(), Some(evidence.failure.signature.clone()));
        let mut files: Files = report::bundle(evidence)?;
        for (index, (signature, case)) in self.scrutiny.pursuit.side_findings().into_iter().enumerate() {
            files.extend(report::case_files(&format!("other-crash-{}", index + 1), &case.formatted(), true));
            self.keeper.narrator.say(&format!(
                "note: a variant met another crash, kept unreduced as other-crash-{}.cl: {signature}",
                index + 1
            ));
        }
        files.sort();
        files.dedup();
        files.push(report::result_file(&summary)?);
        self.keeper.folder.save(&state, &evidence.case, files)?;
        Ok(Finished { summary, text: report::terminal(evidence) })
    }
}
