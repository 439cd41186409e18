//! Programs that hold a case or judge one: `repro.c`, and the user's `--test` script.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{Builds, SideSpec};
use crate::problem::Problem;
use crate::worker::{Driver, Outcome, Pool, Script};

pub(crate) struct ScriptSide {
    path: PathBuf,
    /// The name under which the script expects the source.
    file_name: String,
    pool: Pool,
    runs: AtomicU64,
}

impl ScriptSide {
    /// The script runs where `spec` says, with its driver and its environment.
    pub fn new(path: PathBuf, file_name: String, spec: &SideSpec) -> ScriptSide {
        let driver = Driver { library: spec.driver.clone(), env: spec.env.clone(), ..Driver::default() };
        ScriptSide { path, file_name, pool: Pool::new(spec.runner.clone(), driver), runs: AtomicU64::new(0) }
    }

    pub fn builds(&self) -> Builds {
        Builds { sent: self.runs.load(Ordering::Relaxed), rejected: 0 }
    }

    pub fn run(&self, source: &str, limit: Duration) -> Result<Outcome, Problem> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        self.pool.test(Script {
            path: self.path.clone(),
            file_name: self.file_name.clone(),
            source: source.into(),
            limit,
            is_reproducer: false,
        })
    }
}

/// Runs a compiled `repro.c` on this machine, with this driver and these variables.
pub(crate) fn run_reproducer(
    path: PathBuf,
    library: Option<String>,
    env: Vec<(String, String)>,
    limit: Duration,
) -> Result<Outcome, Problem> {
    let script = Script { path, file_name: "unused".into(), source: String::new(), limit, is_reproducer: true };
    Pool::new(Default::default(), Driver { library, env, ..Driver::default() }).test(script)
}
