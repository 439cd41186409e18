//! Runs a trace on a driver, and sets what comes of it beside what the oracle expects.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::oracle::{CallOracle, Expectation, Mistake, is_excusable};
use crate::case::Digest;
use crate::oracle::{CallFailure, Which};
use crate::problem::Problem;
use crate::sides::{DriverSide, Sides};
use crate::trace::{Deviation, Id, Plan, PlannedCall, Step, Trace, TraceCall, Value};
use crate::worker::{self, Fate, Replay};
use crate::{drivers, os};

pub(super) enum Replayed {
    Passed,
    Failed(CallFailure),
    /// It went otherwise than the application did, in a way that the driver may not be to blame for.
    Strayed(String),
    /// This call has not been refused as it was for the application, since a trace holds only its plain form.
    Taken(Id),
}

pub(super) struct Replayer {
    pub sides: Sides,
    pub which: Which,
    pub side: DriverSide,
    /// The same with a cache, since most variants have the same programs. It is never used for a proof.
    cached: DriverSide,
    _cache: os::GuardedFolder,
    oracle: CallOracle,
    /// Whether a source builds with some options.
    builds: Mutex<HashMap<Digest, bool>>,
    /// How many replays have built a program.
    built: AtomicU64,
}

impl Replayer {
    /// `None` if that side is no driver.
    pub fn new(sides: Sides, which: Which) -> anyhow::Result<Option<Replayer>> {
        let Some(side) = sides.side(which).driver().cloned() else { return Ok(None) };
        let cache = os::GuardedFolder::new()?;
        let cached = side.varied(None, |spec| {
            if spec.runner.words.is_empty() {
                spec.env.splice(..0, drivers::cache_in(&cache.path));
            }
        });
        Ok(Some(Replayer {
            oracle: CallOracle::new(&sides, which),
            which,
            sides,
            side,
            cached,
            _cache: cache,
            builds: Mutex::default(),
            built: AtomicU64::new(0),
        }))
    }

    pub fn expect(&self, trace: &Trace) -> Result<Expectation, Mistake> {
        self.oracle.expect(trace, &|source, options| {
            let key = Digest::of(&(source, options));
            let known = self.builds.lock().unwrap().get(&key).copied();
            let builds =
                known.unwrap_or_else(|| matches!(self.trial(&only_build(source, options)), Ok(Replayed::Passed)));
            self.builds.lock().unwrap().insert(key, builds);
            builds
        })
    }

    pub fn built(&self) -> u64 {
        self.built.load(Relaxed)
    }

    pub fn trial(&self, expectation: &Expectation) -> Result<Replayed, Problem> {
        self.run(&self.cached, expectation, false)
    }

    /// It waits longer for a call to return, and the driver is as the user has named it.
    pub fn proof(&self, side: &DriverSide, expectation: &Expectation) -> Result<Replayed, Problem> {
        self.run(side, expectation, true)
    }

    fn run(&self, side: &DriverSide, expectation: &Expectation, is_proof: bool) -> Result<Replayed, Problem> {
        let plan = expectation.plan.clone();
        self.built.fetch_add(plan.builds().into(), Relaxed);
        let (patience, limit) = self.sides.timeouts.replay(plan.builds(), is_proof);
        let outcome = side.replay(Replay { plan, patience, limit })?;
        Ok(match (CallFailure::of(&outcome), &outcome.fate) {
            (Some(CallFailure::Deviation(Deviation::Status { call, expected: ..0, .. })), _) => Replayed::Taken(call),
            (Some(CallFailure::Deviation(Deviation::Status { call, got, .. })), _)
                if is_excusable(got) || !expectation.must_succeed.contains(&call) =>
            {
                let name = expectation.plan.call(call).map_or("a call", TraceCall::name);
                Replayed::Strayed(format!(
                    "{name} gave {}, which it did not give the application",
                    worker::error_name(got)
                ))
            }
            (Some(failure), _) if failure.call().is_some_and(|call| expectation.invalid.contains(&call)) => {
                Replayed::Strayed("it ended in a call that is not valid".into())
            }
            (Some(failure), _) => Replayed::Failed(failure),
            (None, Fate::Finished(_)) => Replayed::Passed,
            (None, Fate::Failed { call, .. }) => Replayed::Strayed(format!("{call} is not to be had")),
            (None, _) => Replayed::Strayed("it took too much time or memory".into()),
        })
    }
}

fn only_build(source: &str, options: &str) -> Expectation {
    use Value::{Count, Device, Null, Object, Status, Text};
    let calls = [
        TraceCall::new(2, "clCreateContext", vec![Null, Count, Device, Null, Null, Status]),
        TraceCall::new(4, "clCreateProgramWithSource", vec![Object(2), Count, Text(source.into()), Null, Status]),
        TraceCall::new(6, "clBuildProgram", vec![Object(4), Count, Null, Text(options.into()), Null, Null]),
    ];
    let steps = calls.iter().map(|call| Step::Call(call.id)).collect();
    let calls = calls.map(|call| PlannedCall { call, status: Some(0), checks: Vec::new() }).into();
    Expectation { plan: Plan { calls, steps, ..Plan::default() }.into(), ..Expectation::default() }
}
