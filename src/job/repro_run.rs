//! Compiles `repro.c` and runs it, as its reader will.

use std::process::{Command, Stdio};

use crate::oracle::{Oracle, Setup};
use crate::problem::Problem;
use crate::report::{self, Evidence, ReproRun};
use crate::worker::{Driver, Fate, Pool, Script};

pub(super) fn try_repro(evidence: &Evidence, setup: &Setup) -> Result<ReproRun, Problem> {
    let Some(side) = setup.side(evidence.failure.side()).driver().map(|side| &side.spec) else {
        return Ok(ReproRun::NotRun("it has not been run: the side that fails is no driver"));
    };
    let Some(compiler) = ["cc", "gcc", "clang"].into_iter().find_map(|name| which::which(name).ok()) else {
        return Ok(ReproRun::NotRun("it has not been compiled or run: no C compiler was found (install gcc or clang)"));
    };
    let build = || {
        let folder = crate::os::private_folder()?;
        std::fs::write(folder.path().join("repro.c"), report::repro(evidence)?)?;
        let mut command = Command::new(&compiler);
        command.args(["repro.c", "-lOpenCL", "-o", "repro.exe"]).current_dir(&folder).stdin(Stdio::null());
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
    let env = evidence.side(evidence.failure.side()).local_env.clone();
    let driver = Driver { library: side.driver.clone(), env, ..Driver::default() };
    let script = Script {
        path: folder.path().join("repro.exe"),
        file_name: "unused".into(),
        source: String::new(),
        limit: setup.timeouts.repro(),
        is_reproducer: true,
    };
    let crashes = evidence.failure.signature.oracle == Oracle::Crash;
    Ok(match Pool::new(Default::default(), driver).test(script)?.fate {
        Fate::Failed { code, .. } if code == 1 || (crashes && code != 2) => ReproRun::Showed,
        _ if crate::os::interrupted() => return Err(Problem::Interrupted),
        _ => ReproRun::DidNotShow,
    })
}
