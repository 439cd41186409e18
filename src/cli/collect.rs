//! The commands that gather and sort many cases.

use std::path::{Path, PathBuf};

use super::arguments::{Capture, Import, Triage};
use super::progress::{Progress, diagnose};
use super::{Exit, answer};
use crate::capture::{self, Filter};
use crate::oracle::{DriverSide, Timeouts};
use crate::triage::{self, Triaged};

fn default_side() -> Option<DriverSide> {
    DriverSide::connect(Default::default(), None, Timeouts::default().patient().other).ok()
}

fn listing(cases: &[PathBuf], out: &Path) -> String {
    let paths: String = cases.iter().map(|case| format!("  {}\n", case.display())).collect();
    match cases {
        [] => "no launch was recorded".into(),
        [only] => format!("recorded:\n{paths}Next: clreduce {}", only.display()),
        _ => format!("recorded:\n{paths}Next, to find and reduce those that fail: clreduce triage {}", out.display()),
    }
}

/// Standard output and the exit code are the application's.
pub(super) fn capture(Capture { out, kernel, skip, per_kernel, max_mb, application }: Capture) -> anyhow::Result<Exit> {
    let filter = Filter { kernels: kernel, skip, per_kernel, most_bytes: max_mb.saturating_mul(1 << 20) };
    let captured = capture::capture(&application, &out, &filter, &default_side, &Progress::plain())?;
    diagnose(&format!("clreduce: {}", listing(&captured.cases, &out)));
    Ok(Exit::Passed(captured.exit_code))
}

pub(super) fn import(Import { dump, out }: Import) -> anyhow::Result<Exit> {
    Ok(answer(&listing(&capture::import(&dump, &out, &default_side, &Progress::plain())?, &out), Exit::Done))
}

pub(super) fn triage(Triage { paths, out, shard, search, judging }: Triage) -> anyhow::Result<Exit> {
    let (progress, settings) = (Progress::live().logging(&judging.logging)?, judging.settings(search, false));
    let Triaged { index, warnings } =
        triage::triage(&settings.connect(&progress)?, &paths, &out, shard, &settings, &progress)?;
    drop(progress);
    let reports: String = index.reports().map(|report| format!("  {}\n", out.join(report).display())).collect();
    let next = match shard {
        Some(_) => "When all shards are done, run the same command without --shard to merge them.".into(),
        None => format!("The index is {}.", out.join("index.md").display()),
    };
    // A shard that finds nothing has still done its part.
    let exit = if index.has_failures() || shard.is_some() { Exit::Done } else { Exit::NothingToReduce };
    let warnings: String = warnings.iter().map(|warning| format!("{warning}\n")).collect();
    Ok(answer(&format!("{}\n{reports}{warnings}{next}", index.headline()), exit))
}
