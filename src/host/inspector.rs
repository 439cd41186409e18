//! Interprets launches while the application waits, so that the model knows what each has touched.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::finding::AppFinding;
use super::footprints::{self, FILLER, comes_from_unset};
use crate::api::{Bytes, Footprint, HostFindingKind};
use crate::capture::{Converter, HostFault, Omissions, Parsed, Step, StepPosition};
use crate::case::{Case, Digest};
use crate::interpreter::{FindingKind, Interpretation, Site};
use crate::launch::Arg;
use crate::launch::signature::{self, ExpectedArg};
use crate::oracle::Which;
use crate::plural::counted;
use crate::report::Listing;
use crate::sides::{Connections, Sampling};

const MAX_REMEMBERED: usize = 1024;
/// A sample holds the corners of a launch, which may take longer than is left.
const SHORTEST_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    HostOnly,
    /// The kernels' own faults and gaps are reported too.
    HostAndKernels,
}

pub(crate) struct Inspector<'a> {
    connections: &'a Connections<'a>,
    purpose: Purpose,
    pub budget: Budget,
    converter: Converter,
    /// Launches that were interpreted whole, with nothing unset.
    remembered: HashMap<(blake3::Hash, Digest), Vec<Footprint>>,
    reported: HashSet<(blake3::Hash, String, FindingKind, Option<Site>)>,
    /// Arguments that do not fit their parameters.
    pub misfits: Vec<HostFault>,
    pub findings: Vec<AppFinding>,
    /// Launches that were interpreted to their end, to a fault, and to neither.
    pub whole: u64,
    pub to_fault: u64,
    pub in_part: u64,
    pub omissions: Omissions,
}

impl<'a> Inspector<'a> {
    pub fn new(connections: &'a Connections<'a>, purpose: Purpose, budget: Duration) -> Inspector<'a> {
        Inspector {
            connections,
            purpose,
            budget: Budget::new(budget),
            converter: Converter::default(),
            remembered: HashMap::new(),
            reported: HashSet::new(),
            misfits: Vec::new(),
            findings: Vec::new(),
            whole: 0,
            to_fault: 0,
            in_part: 0,
            omissions: Omissions::default(),
        }
    }

    pub fn wants(&self, position: &StepPosition) -> bool {
        self.budget.for_launch(position.ordinal).is_some()
    }

    /// A launch that the driver has refused is not run.
    pub fn inspect(&mut self, mut step: Step, was_taken: bool) -> Vec<Footprint> {
        let Some(kernel) = step.position().map(|position| position.kernel.clone()) else { return Vec::new() };
        self.run(&mut step, was_taken).unwrap_or_else(|error| {
            if was_taken {
                self.omissions.add(&kernel, &format!("{error:#}"));
            }
            Vec::new()
        })
    }

    fn run(&mut self, step: &mut Step, was_taken: bool) -> anyhow::Result<Vec<Footprint>> {
        let sides = self.connections.on(step.device.as_ref())?;
        let parsed = self.converter.parse(step, || sides.side(Which::Tested).driver().cloned())?;
        let started = Instant::now();
        let unset = step.fill_unset(FILLER);
        let case = parsed.case(step)?;
        if !was_taken || !self.arguments_fit(&case, step) {
            self.whole += u64::from(was_taken);
            return Ok(footprints::by_signature(&case));
        }
        anyhow::ensure!(!case.program().has_state(), "its program keeps values from one launch to the next");
        if let Some(caveat) = step.caveat() {
            anyhow::bail!("{caveat}");
        }
        let key = unset.iter().all(Bytes::is_empty).then(|| (parsed.digest, case.launch_digest()));
        let footprints = match key.and_then(|key| self.remembered.get(&key)) {
            Some(known) => {
                self.whole += 1;
                known.clone()
            }
            None => {
                let left = self.budget.left();
                let sampling = Sampling {
                    time: self.budget.share(),
                    whole_within: left / 4,
                    limit: Some(left.max(SHORTEST_LIMIT)),
                };
                let answer = sides.guard().for_host(&case, &unset, sampling)?;
                let footprints = footprints::of(&case, &answer, &unset);
                if self.take(&answer, &case, &parsed, step, &unset) {
                    self.remember(key, &footprints);
                }
                footprints
            }
        };
        self.budget.charge(started.elapsed());
        Ok(footprints)
    }

    fn remember(&mut self, key: Option<(blake3::Hash, Digest)>, footprints: &[Footprint]) {
        const MAX_STRETCHES: usize = 64;
        if self.remembered.len() == MAX_REMEMBERED {
            self.remembered.clear();
        }
        let is_small =
            footprints.iter().all(|footprint| footprint.touched.len() + footprint.written.len() <= MAX_STRETCHES);
        self.remembered.extend(key.filter(|_| is_small).map(|key| (key, footprints.to_vec())));
    }

    /// Keeps the findings, and says whether the launch was interpreted whole.
    fn take(&mut self, answer: &Interpretation, case: &Case, parsed: &Parsed, step: &Step, unset: &[Bytes]) -> bool {
        let kernel = step.position().map_or("", |position| &position.kernel);
        for finding in answer.all_findings() {
            let is_unset = comes_from_unset(finding, case, unset);
            let is_wanted = match finding.kind {
                // The model follows those bytes until the host reads them.
                FindingKind::UnspecifiedOutput if is_unset => false,
                FindingKind::Unfinished => false,
                _ => is_unset || self.purpose == Purpose::HostAndKernels,
            };
            if is_wanted && self.reported.insert((parsed.digest, kernel.into(), finding.kind, finding.site)) {
                self.findings.push(AppFinding::of_kernel(Listing { case, map: &parsed.map }, finding, step, is_unset));
            }
        }
        let (count, is_settled) = match &answer.ending {
            Ok(_) if answer.groups.is_whole() => (&mut self.whole, true),
            Err(finding) if !finding.kind.is_gap() => (&mut self.to_fault, true),
            _ => (&mut self.in_part, false),
        };
        *count += 1;
        is_settled
    }

    /// Some drivers take a value of any size for a struct.
    fn arguments_fit(&mut self, case: &Case, step: &Step) -> bool {
        let parameters = case.kernel().map(signature::parameters).unwrap_or_default();
        let misfit = parameters.iter().zip(case.launch.args()).enumerate().find_map(|(index, (parameter, arg))| {
            let (ExpectedArg::Value(Some(wanted)), Arg::Value(given)) = (&parameter.wants, arg) else { return None };
            let [given, wanted] = [given.bytes.len(), wanted.size()];
            let declaration = parameter.declaration();
            let message = format!("argument {index} has {}, and `{declaration}` has {wanted}", counted(given, "byte"));
            (given != wanted).then_some((index as u32, message))
        });
        let Some((index, message)) = misfit else { return true };
        let Some((calls, (set_by, _))) = step.calls.as_ref().and_then(|calls| Some((calls, calls.behind.get(&index)?)))
        else {
            return true;
        };
        if self.misfits.iter().all(|known| known.message != message) {
            let calls = vec![(set_by.clone(), String::new()), (calls.launch.clone(), "the launch".into())];
            self.misfits.push(HostFault { kind: HostFindingKind::ArgumentSize, message, calls, status: None });
        }
        false
    }
}
