//! The processes that a program has started, also those that have left it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

/// They are known by a variable that they inherit, or by their parents.
pub(crate) struct Relatives {
    mark: OsString,
    /// With their starting times, because an id is used again.
    known: HashSet<(Pid, u64)>,
    system: System,
}

impl Relatives {
    /// `mark` is `KEY=VALUE` in the environment of `root`, which must not have been waited for.
    pub fn of(root: u32, mark: OsString) -> Relatives {
        let mut system = System::new();
        let root = Pid::from_u32(root);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[root]), true, ProcessRefreshKind::nothing());
        let known = system.process(root).map(identity).into_iter().collect();
        Relatives { mark, known, system }
    }

    fn living(&mut self) -> Vec<&Process> {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let all = self.system.processes();
        let is_kin =
            |process: &Process| self.known.contains(&identity(process)) || process.environ().contains(&self.mark);
        let parent = |process: &&Process| all.get(&process.parent()?);
        let living =
            all.values().filter(|process| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead));
        let found: Vec<&Process> = living
            .filter(|process| std::iter::successors(Some(*process), parent).take(all.len()).any(is_kin))
            .collect();
        self.known.extend(found.iter().copied().map(identity));
        found
    }

    /// Such as "`server` (process 12)".
    pub fn names(&mut self) -> Vec<String> {
        let name = |process: &Process| format!("`{}` (process {})", process.name().display(), process.pid());
        self.living().into_iter().map(name).collect()
    }

    /// Asks them to end, and kills those that have not after `grace`. A daemon is left, as a closed terminal leaves it.
    pub fn stop(&mut self, grace: Duration) {
        /// A killed process is gone by then, unless it is stuck in a driver, where waiting does not help.
        const LONGEST_DYING: Duration = Duration::from_millis(500);
        let started = Instant::now();
        let mut is_first = true;
        while started.elapsed() < grace + LONGEST_DYING {
            let attached: Vec<&Process> = self
                .living()
                .into_iter()
                .filter(|process| !super::platform::is_daemon(process.pid().as_u32()))
                .collect();
            if attached.is_empty() {
                return;
            }
            for process in attached {
                if started.elapsed() >= grace {
                    process.kill();
                } else if is_first {
                    process.kill_with(Signal::Term);
                }
            }
            is_first = false;
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

fn identity(process: &Process) -> (Pid, u64) {
    (process.pid(), process.start_time())
}
