//! The course of a reduction under `--test SCRIPT`.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Context, bail};

use super::folder::{Folder, Identity, State};
use super::keeper::Keeper;
use super::reduce::digest;
use super::{Answer, Conclusion, Destination, Ending, Finished, Narrator, Settings};
use crate::case::Case;
use crate::engine::Stopped;
use crate::launch::Launch;
use crate::oracle::{Rate, ScriptJudge};
use crate::problem::Problem;
use crate::source::{SourceFile, preprocess};
use crate::syntax::Language;
use crate::{passes, report};

pub(crate) fn reduce_by_script(
    script: &Path,
    file: &SourceFile,
    settings: &Settings,
    destination: &Destination,
    narrator: &dyn Narrator,
) -> anyhow::Result<Ending> {
    let started = Instant::now();
    let content = std::fs::read(script).with_context(|| format!("cannot read {}", script.display()))?;
    let script = which::which(std::path::absolute(script)?)
        .with_context(|| format!("{} is not executable; try chmod +x", script.display()))?;
    let folder = Folder::open(destination, &file.path.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let identity: Identity = [("input".into(), digest(&file.text)), ("oracle".into(), digest(content))].into();
    let original = Case::new(file.text.clone(), file.language(), Launch::default());
    let resumed = folder.resumed(&identity, file.language())?;
    let mut start = resumed.as_ref().map_or(original.clone(), |(_, case)| case.clone());

    let name = file
        .path
        .as_deref()
        .and_then(Path::file_name)
        .map_or("kernel.cl".into(), |name| name.to_string_lossy().into_owned());
    let mut judge = ScriptJudge::new(script, name.clone(), settings.timeout);
    let rate = match judge.calibrate(&start, settings.question.runs, settings.timeout.is_some())? {
        Ok(rate) => rate,
        Err(outcome) => {
            return Ok(Ending::NothingToReduce(refusal(
                &name,
                &outcome.diagnostics,
                judge.runs.load(Ordering::Relaxed) as u32,
            )));
        }
    };
    if let Some(expanded) = expanded(file, settings).filter(|expanded| resumed.is_none() && judge.holds(expanded)) {
        start = expanded;
    }
    let state = resumed.map_or_else(|| State::new(identity, None, rate, &start), |(state, _)| state);
    let present =
        |case: &Case| Some(case.formatted()).filter(|formatted| judge.holds(formatted)).unwrap_or(case.clone());
    let builds = || (judge.runs.load(Ordering::Relaxed), 0);
    let mut keeper = Keeper {
        folder: &folder,
        state,
        settings,
        narrator,
        started,
        builds: &builds,
        problem: &|| None,
        present: &present,
    };
    let (mut case, stopped) = keeper
        .search(&start, &judge, settings.jobs)
        .map(|(mut confirmed, stopped)| (confirmed.pop().unwrap_or(start), stopped))?;

    let mut reproduced = Rate(1, 1);
    if stopped != Stopped::Interrupt {
        if settings.anonymize {
            case = passes::anonymous(&case).formatted();
            if !judge.holds(&case) {
                bail!(Problem::Undecided(format!(
                    "the script needs the original names or strings, so the result in {} is not anonymized",
                    folder.path.display()
                )));
            }
        }
        reproduced = judge.rate(&case, if rate.is_flaky() { rate.1 } else { 3 })?;
    }
    let state = keeper.current(&Default::default());
    let summary = super::publish::summary(&state, &case, stopped, reproduced);
    folder.save(&state, &case, vec![report::result_file(&summary)?])?;
    Ok(Ending::Finished(Box::new(Finished {
        summary,
        text: format!("{}\nThe script passed in {reproduced}.", case.source()),
    })))
}

/// A host program is left as it is: its system headers would swamp it.
fn expanded(file: &SourceFile, settings: &Settings) -> Option<Case> {
    let options = &settings.launch.options;
    if file.language() != Language::OpenCl || !file.needs_preprocessing(options) {
        return None;
    }
    let (text, _) = preprocess(file, options, None).ok()?;
    Some(Case::new(text.source, file.language(), Launch::default()))
}

fn refusal(name: &str, printed: &str, runs: u32) -> Conclusion {
    let mut details: Vec<String> = printed.lines().rev().take(10).map(str::to_owned).collect();
    details.reverse();
    details.push(format!("The script is run with no arguments in a new folder that holds only {name}, and must exit 0 while the failure shows."));
    let reason = format!("the script does not accept the original, in {runs} runs");
    Conclusion {
        verdict: Answer::NoFailure,
        reason,
        details,
        oracle: None,
        signature: None,
        guard: None,
        reproduced: Some(Rate(0, runs)),
        guessed: None,
    }
}
