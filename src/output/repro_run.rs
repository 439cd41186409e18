//! Compiles `repro.c` and runs it, as its reader will.

use std::process::{Command, Stdio};

use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::report::{ReproRun, Reproducer, SideFacts};
use crate::sides::{SideSpec, Sides, run_reproducer};
use crate::worker::Fate;

pub(crate) fn try_repro(reproducer: Reproducer, sides: &Sides) -> Result<ReproRun, Problem> {
    let Some(side) = sides.side(reproducer.failure.side()).driver().map(|side| &side.spec) else {
        return Ok(ReproRun::NotRun("it has not been run: the side that fails is no driver"));
    };
    let facts = reproducer.sides.of(reproducer.failure.side());
    let may_die = reproducer.failure.signature.oracle.kills_process;
    let text = reproducer.text().map_err(|error| Problem::Undecided(format!("cannot write repro.c: {error:#}")))?;
    try_program(&text, false, side, facts, may_die, sides.timeouts)
}

/// `may_die` says whether a crash is the failure that it is to show.
pub(crate) fn try_program(
    text: &str,
    has_threads: bool,
    side: &SideSpec,
    facts: &SideFacts,
    may_die: bool,
    timeouts: Timeouts,
) -> Result<ReproRun, Problem> {
    let Some(compiler) = ["cc", "gcc", "clang"].into_iter().find_map(|name| which::which(name).ok()) else {
        return Ok(ReproRun::NotRun("it has not been compiled or run: no C compiler was found (install gcc or clang)"));
    };
    let build = || {
        let folder = crate::os::private_folder()?;
        std::fs::write(folder.path().join("repro.c"), text)?;
        let mut command = Command::new(&compiler);
        command.args(["repro.c", "-lOpenCL", "-o", "repro.exe"]).args(has_threads.then_some("-pthread"));
        command.current_dir(&folder).stdin(Stdio::null());
        anyhow::ensure!(command.output()?.status.success());
        Ok(folder)
    };
    let Ok(folder) = build() else {
        return Ok(ReproRun::NotRun(
            "it has not been run: it did not compile here, which needs OpenCL's headers (on Debian, ocl-icd-opencl-dev)",
        ));
    };
    if !side.runner.words.is_empty() {
        return Ok(ReproRun::NotRun("it compiles, but has not been run: the device is on another machine"));
    }
    // The program picks its own device, and sets all of its environment that is not particular to this machine.
    let env = facts.local_env.clone();
    let outcome = run_reproducer(folder.path().join("repro.exe"), side.driver.clone(), env, timeouts.repro())?;

    Ok(match outcome.fate {
        Fate::Failed { code, .. } if code == 1 || (may_die && code != 2) => ReproRun::Showed,
        _ if crate::os::interrupted() => return Err(Problem::Interrupted),
        _ => ReproRun::DidNotShow,
    })
}
