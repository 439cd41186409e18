//! Runs an application with the layer in it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::ended::HostCalls;
use super::server::{Observer, Server};
use super::wire::{CHECKS, FOLDER, HostChecks, NAMED_DRIVERS};
use super::{ApplicationExit, Ended};
use crate::events::Reporter;
use crate::sides::SideSpec;
use crate::{os, worker};

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.bin"));
/// A cached binary would hide the source.
const NO_CACHES: [(&str, &str); 4] = [
    ("PYOPENCL_NO_CACHE", "1"),
    // Tinygrad's, up to version 0.11 and after it.
    ("DISABLE_COMPILER_CACHE", "1"),
    ("CCACHE", "0"),
    ("OPENCV_OPENCL_CACHE_ENABLE", "false"),
];
/// Ctrl-C at a terminal reaches the application by itself. This long after it, the application is asked to end; and
/// after as long again, it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// clreduce itself has under two seconds then.
const GRACE_ON_TERMINATION: Duration = Duration::from_millis(400);
/// How long a process that the application has left gets to start using OpenCL.
const TIME_TO_CONNECT: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(5);

pub(crate) struct Application<'a> {
    /// The program, and its arguments.
    pub words: &'a [OsString],
    /// The driver and the environment that it is to get.
    pub side: &'a SideSpec,
    /// Whether Ctrl-C means that it is to end, whatever it makes of that itself.
    pub ends_on_interrupt: bool,
    /// Whether its standard output goes to standard error, to leave ours to a result.
    pub is_diverted: bool,
    pub checks: HostChecks,
}

/// The list of paths that the command would get in this variable, and one more.
fn extended(command: &Command, variable: &str, path: &Path) -> anyhow::Result<OsString> {
    let given = command.get_envs().find(|(key, _)| *key == variable).map(|(_, list)| list.map(OsString::from));
    let others = given.unwrap_or_else(|| std::env::var_os(variable)).filter(|list| !list.is_empty());
    Ok(std::env::join_paths(others.iter().flat_map(std::env::split_paths).chain([path.into()]))?)
}

impl Application<'_> {
    pub fn run(&self, observer: &dyn Observer, ctrl_c: &os::CtrlC, reporter: &dyn Reporter) -> anyhow::Result<Ended> {
        let [program, arguments @ ..] = self.words else { bail!("name the application after --") };
        let folder = os::GuardedFolder::new()?;
        let server = Server::new(&folder.path, observer, reporter)
            .with_context(|| format!("cannot make a socket in {}", folder.path.display()))?;
        let layer = folder.path.join(libloading::library_filename("clreduce_capture"));
        std::fs::write(&layer, LAYER).with_context(|| format!("cannot write {}", layer.display()))?;

        let mut command = Command::new(program);
        if let Some(library) = &self.side.driver {
            worker::select_driver(&mut command, library, &folder.path)?;
        }

        command.args(arguments).envs(NO_CACHES).envs(self.side.env.iter().cloned());
        command.env(FOLDER, &folder.path).env(CHECKS, self.checks.name());
        os::restore_signals(&mut command);
        if self.is_diverted {
            command.stdout(std::io::stderr());
        }
        let layers = extended(&command, "OPENCL_LAYERS", &layer)?;
        command.env("OPENCL_LAYERS", layers);
        if cfg!(unix) {
            // For a loader without layers: see `layer/tables.rs`.
            let drivers = extended(&command, "OCL_ICD_FILENAMES", &layer)?;
            command.env("OCL_ICD_FILENAMES", &drivers).env(NAMED_DRIVERS, drivers);
        }

        let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let mut mark = OsString::from(format!("{FOLDER}="));
        mark.push(&folder.path);
        let relatives = os::Relatives::of(child.id(), mark);
        let (exit, left_running) = std::thread::scope(|scope| {
            let accept = &|| server.accept(scope);
            let ends_on_interrupt = self.ends_on_interrupt;
            let mut running =
                Running { child, relatives, server: &server, accept, ctrl_c, ends_on_interrupt, reporter };
            let exit = running.wait();
            let left_running = running.follow();
            server.is_closed.store(true, SeqCst);
            (exit, left_running)
        });
        let launches = server.launches();
        let has_layer = server.has_heard.load(SeqCst);
        let processes = std::mem::take(&mut *server.processes.lock().unwrap()).into_values().collect();
        let host = HostCalls::of(processes, &exit);
        drop(server);
        // A process that is left may still have to load the layer, or to find its driver there.
        if !left_running.is_empty() {
            folder.keep();
        }
        Ok(Ended { exit, launches, has_layer, left_running, host })
    }
}

struct Running<'a> {
    child: Child,
    relatives: os::Relatives,
    server: &'a Server<'a>,
    accept: &'a dyn Fn(),
    ctrl_c: &'a os::CtrlC,
    ends_on_interrupt: bool,
    reporter: &'a dyn Reporter,
}

impl Running<'_> {
    /// Until the application's first process has ended.
    fn wait(&mut self) -> ApplicationExit {
        loop {
            (self.accept)();
            match self.child.try_wait() {
                Ok(Some(_)) if self.ends_on_interrupt && self.ctrl_c.since().is_some() => {
                    return ApplicationExit::Stopped;
                }
                Ok(Some(status)) => return ApplicationExit::of(status),
                _ if self.stop_if_due() => {
                    // It may have left the session, or there may be no list of processes.
                    let _ = self.child.kill();
                    let _ = self.child.wait();
                    return ApplicationExit::Stopped;
                }
                _ => std::thread::sleep(TICK),
            }
        }
    }

    /// Waits for the processes that the application has left, while they use OpenCL or may be about to. It gives the
    /// names of those that still run.
    fn follow(&mut self) -> Vec<String> {
        let started = Instant::now();
        let mut last_use = started;
        let mut is_told = false;
        let mut were_none = false;
        loop {
            (self.accept)();
            let is_released = !self.ends_on_interrupt && self.ctrl_c.since().is_some();
            if self.stop_if_due() || is_released {
                return self.relatives.names();
            }
            if self.server.connections.load(SeqCst) > 0 {
                last_use = Instant::now();
                if started.elapsed() > TIME_TO_CONNECT && !std::mem::replace(&mut is_told, true) {
                    self.reporter.say("clreduce: following processes that the application has left; Ctrl-C goes on");
                }
            } else {
                let names = self.relatives.names();
                // One look can miss a process that is just forking.
                if (names.is_empty() && were_none)
                    || (last_use.elapsed() > TIME_TO_CONNECT && self.ctrl_c.since().is_none())
                {
                    return names;
                }
                were_none = names.is_empty();
            }
            std::thread::sleep((started.elapsed() / 10).clamp(TICK, 20 * TICK));
        }
    }

    fn stop_if_due(&mut self) -> bool {
        let grace = if self.server.is_stuck.load(SeqCst) {
            Duration::ZERO
        } else if os::interrupted() {
            GRACE_ON_TERMINATION
        } else if self.ends_on_interrupt && self.ctrl_c.since() > Some(GRACE) {
            GRACE
        } else {
            return false;
        };
        self.relatives.stop(grace);
        true
    }
}
