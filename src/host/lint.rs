//! `lint -- APP`: runs an application, and gathers its own faults.

use std::ffi::OsString;
use std::sync::Mutex;
use std::time::Duration;

use super::finding::{AppFinding, findings_in};
use super::inspector::{Inspector, Purpose};
use crate::api::{Footprint, HostFindingKind};
use crate::capture::{
    Application, ApplicationExit, DataWanted, Ended, HostChecks, Observer, Step, StepEnding, StepPosition,
};
use crate::events::{Reporter, SilentReporter};
use crate::os;
use crate::plural::grouped;
use crate::sides::{Connections, SideSettings};

/// After Ctrl-C, the application takes up to four seconds to stop.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct LintRequest<'a> {
    /// The application and its arguments.
    pub words: &'a [OsString],
    pub sides: &'a SideSettings,
    /// The only one to interpret.
    pub kernel: Option<&'a str>,
    /// For one launch's data.
    pub max_bytes: u64,
    /// The interpreter's time, for all launches together.
    pub budget: Duration,
    /// Whether the application's standard output goes to standard error.
    pub is_diverted: bool,
}

pub(crate) struct LintedApplication {
    pub ended: Ended,
    /// Faults first, and then gaps.
    pub findings: Vec<AppFinding>,
    /// Whether it was seen from its start to its end, or to a fault of its own.
    pub is_whole: bool,
    pub interpreted_whole: u64,
    pub interpreted_in_part: u64,
}

struct Linter<'a> {
    inspector: Mutex<Inspector<'a>>,
    request: &'a LintRequest<'a>,
}

impl Observer for Linter<'_> {
    fn wants(&self, position: &StepPosition) -> DataWanted {
        let is_named = self.request.kernel.is_none_or(|only| only == position.kernel);
        match is_named && self.inspector.lock().unwrap().wants(position) {
            true => DataWanted::Inputs { max_bytes: self.request.max_bytes },
            false => DataWanted::Nothing,
        }
    }

    fn skips_after(&self, position: &StepPosition) -> u64 {
        self.inspector.lock().unwrap().budget.launches_without(position.ordinal)
    }

    fn passed(&self, position: &StepPosition, why: &str) {
        self.inspector.lock().unwrap().omissions.add(&position.kernel, why);
    }

    fn ended(&self, step: Step, ending: StepEnding) -> Vec<Footprint> {
        let was_refused = matches!(ending, StepEnding::Returned { status, .. } if status != 0);
        self.inspector.lock().unwrap().inspect(step, !was_refused)
    }
}

pub(crate) fn lint(request: &LintRequest, reporter: &dyn Reporter) -> anyhow::Result<LintedApplication> {
    let LintRequest { words, sides, budget, is_diverted, .. } = *request;
    let side = &sides.tested;
    anyhow::ensure!(
        side.runner.words.is_empty() && !side.is_interpreter() && side.options.is_empty(),
        "the application runs here and makes its own builds, so --runner, --options and `--driver interpreter` do not apply"
    );
    let connections = Connections::new(sides, &SilentReporter);
    if side.driver.is_some() {
        // Better to hear of a wrong name now than to see the application fail for it.
        connections.on(None)?;
    }
    let application = Application { words, side, ends_on_interrupt: true, is_diverted, checks: HostChecks::Provoke };
    let linter =
        Linter { inspector: Mutex::new(Inspector::new(&connections, Purpose::HostAndKernels, budget)), request };
    let ended = application.run(&linter, &os::CtrlC::take_over(PATIENCE), reporter)?;
    let inspector = linter.inspector.into_inner().unwrap();

    let mut findings = findings_in(&[&ended.host.faults[..], &inspector.misfits].concat());
    findings.extend(inspector.findings.iter().cloned());
    findings.extend(gaps(&ended, &inspector));
    findings.sort_by_key(|finding| finding.at_fault.is_none());
    Ok(LintedApplication {
        is_whole: !is_cut_short(&ended) && ended.notes().is_none() && !os::CtrlC::was_pressed(),
        ended,
        findings,
        interpreted_whole: inspector.whole,
        interpreted_in_part: inspector.in_part + inspector.to_fault,
    })
}

fn gaps(ended: &Ended, inspector: &Inspector) -> Vec<AppFinding> {
    let omitted = inspector.omissions.lines().map(|line| format!("not interpreted: {line}"));
    let unexplained =
        ended.host.launches.saturating_sub(inspector.whole + inspector.to_fault + inspector.omissions.count());
    let unfinished = (unexplained > 0).then(|| {
        format!(
            "{} of {} launches were not interpreted whole, because of a gap or for want of time (see --budget)",
            grouped(unexplained),
            grouped(ended.host.launches)
        )
    });
    let mut gaps: Vec<AppFinding> =
        omitted.chain(unfinished).chain(ended.notes()).map(|gap| AppFinding::gap(&gap, &[])).collect();
    if is_cut_short(ended) {
        gaps.push(AppFinding::gap("the application did not run to its end", &ended.host.inside));
    }
    gaps
}

fn is_cut_short(ended: &Ended) -> bool {
    let is_explained = !ended.host.faults.iter().all(|fault| fault.kind == HostFindingKind::Unchecked);
    !matches!(ended.exit, ApplicationExit::Exited { .. }) && !is_explained
}
