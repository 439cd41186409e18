//! A reduction in which the user's own script is the judge.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Context;

use super::job::Job;
use super::tester::{Tester, Verified};
use super::{ReductionEnding, Settings, stages};
use crate::case::Case;
use crate::check::{ScriptBaseline, ScriptJudge};
use crate::engine::{Confirmed, Decision, Judge};
use crate::events::{Reporter, timed};
use crate::input::InputFiles;
use crate::launch::Launch;
use crate::oracle::Rate;
use crate::output::{Destination, Question, State};
use crate::problem::Problem;
use crate::report::{Conclusion, VerdictName};
use crate::sides::{Builds, ScriptSide};
use crate::source::{MappedText, SourceFile, preprocess};
use crate::syntax::Language;

/// As many as a driver's result gets.
const STEADY_RUNS: u32 = 3;

pub(crate) fn reduce_by_script(
    script: &Path,
    file: &SourceFile,
    settings: &Settings,
    destination: &Destination,
    reporter: &dyn Reporter,
) -> anyhow::Result<ReductionEnding> {
    let content = std::fs::read(script).with_context(|| format!("cannot read {}", script.display()))?;
    let script = which::which(std::path::absolute(script)?)
        .with_context(|| format!("{} is not executable; try chmod +x", script.display()))?;
    let started = Instant::now();
    let mut reads = InputFiles::new(file, &settings.launch);
    reads.add_script(&script);
    reads.definitions.clone_from(&settings.launch.options.definitions);
    let expanded = expanded(file, settings, &mut reads.included);
    let job = Job::open(started, file, reads, settings, destination, reporter)?;
    let question = Question::ByScript { source: &file.text, script: &content };
    let resumed = job.folder.resumed(&question, file.language())?;
    let mut case = resumed
        .as_ref()
        .map_or_else(|| Case::new(file.text.clone(), file.language(), Launch::default()), |(_, case)| case.clone());

    let name = file
        .path
        .as_deref()
        .and_then(Path::file_name)
        .map_or("kernel.cl".into(), |name| name.to_string_lossy().into_owned());
    let judge = ScriptJudge { script: ScriptSide::new(script, name.clone(), &settings.sides.tested) };
    let baseline =
        match timed(reporter, "detect", || judge.baseline(&case, settings.query.runs, settings.sides.timeouts))? {
            Ok(baseline) => baseline,
            Err(outcome) => {
                return Ok(ReductionEnding::NothingToReduce(refusal(
                    &name,
                    &outcome.diagnostics,
                    judge.builds().sent as u32,
                )));
            }
        };
    if let Some(expanded) = expanded.filter(|_| resumed.is_none()).map(|text| case.with_source(text.source))
        && judge.confirm(&baseline, &expanded)?.accepted().is_some()
    {
        case = expanded;
    }
    let state = resumed.map_or_else(|| State::new(&question, &case), |(state, _)| state);
    stages::run(&job, &judge, Confirmed { case, baseline }, state, settings.sides.jobs)
}

/// A host program is left as it is: its system headers would swamp it.
fn expanded(file: &SourceFile, settings: &Settings, included: &mut Vec<PathBuf>) -> Option<MappedText> {
    let options = &settings.launch.options;
    if file.language() != Language::OpenCl || !file.needs_preprocessing(options) {
        return None;
    }
    preprocess(file, options, None, included).ok().map(|(text, _)| text)
}

fn refusal(name: &str, printed: &str, runs: u32) -> Conclusion {
    let mut details: Vec<String> = printed.lines().rev().take(10).map(str::to_owned).collect();
    details.reverse();
    details.push(format!("The script is run with no arguments in a new folder that holds only {name}, and must exit 0 while the failure shows."));
    let reason = format!("the script does not accept the original, in {runs} runs");
    Conclusion { reproduced: Some(Rate { hits: 0, runs }), ..Conclusion::new(VerdictName::NoFailure, reason, details) }
}

impl Tester for ScriptJudge {
    type Facts = ();

    fn rate(baseline: &ScriptBaseline) -> Rate {
        baseline.rate
    }

    fn with_rate(baseline: &ScriptBaseline, rate: Rate) -> ScriptBaseline {
        ScriptBaseline { rate, ..*baseline }
    }

    fn builds(&self) -> Builds {
        self.script.builds()
    }

    /// A script may depend on the layout.
    fn presented(&self, Confirmed { case, baseline }: &Confirmed<ScriptBaseline>) -> Case {
        Some(case.formatted())
            .filter(|formatted| matches!(self.confirm(baseline, formatted), Ok(Decision::Accept(_))))
            .unwrap_or(case.clone())
    }

    fn verify(&self, confirmed: &Confirmed<ScriptBaseline>, _: Option<&()>) -> Result<Option<Verified<()>>, Problem> {
        let case = self.presented(confirmed);
        let known = confirmed.baseline.rate;
        let rate = self.rate(&confirmed.baseline, &case, if known.is_flaky() { known.runs } else { STEADY_RUNS })?;
        Ok((rate.hits > 0 || known.is_flaky()).then_some(Verified { case, rate, stands_alone: true, facts: () }))
    }
}
