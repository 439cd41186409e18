//! Runs an application with the layer in it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::server::{Observer, Server};
use super::wire::{ADDRESS, NAMED_DRIVERS};
use crate::job::Narrator;
use crate::oracle::SideSpec;
use crate::problem::Problem;
use crate::{os, worker};

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.bin"));
/// A cached binary would hide the source.
const NO_CACHES: [(&str, &str); 2] = [("PYOPENCL_NO_CACHE", "1"), ("OPENCV_OPENCL_CACHE_ENABLE", "false")];
/// Ctrl-C at a terminal reaches the application by itself. This long after it, the application is asked to end; and
/// after as long again, it is left to itself.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Application<'a> {
    /// The program, and its arguments.
    pub words: &'a [OsString],
    /// The driver and the environment that it is to get.
    pub side: &'a SideSpec,
    /// Whether Ctrl-C means that it is to end, whatever it makes of that itself.
    pub ends_on_interrupt: bool,
}

pub(crate) struct Ended {
    /// `None` if it was stopped, or left to itself.
    pub exit_code: Option<u8>,
    pub launches: u64,
    /// Why nothing was seen, if the layer never started.
    pub silence: Option<&'static str>,
}

/// The list of paths that the command would get in this variable, and one more.
fn extended(command: &Command, variable: &str, path: &Path) -> anyhow::Result<OsString> {
    let given = command.get_envs().find(|(key, _)| *key == variable).map(|(_, list)| list.map(OsString::from));
    let others = given.unwrap_or_else(|| std::env::var_os(variable)).filter(|list| !list.is_empty());
    Ok(std::env::join_paths(others.iter().flat_map(std::env::split_paths).chain([path.into()]))?)
}

impl Application<'_> {
    pub fn run(&self, observer: &dyn Observer, narrator: &dyn Narrator) -> anyhow::Result<Ended> {
        let [program, arguments @ ..] = self.words else { bail!("name the application after --") };
        let server = Server::new(observer).context("cannot listen on the loopback interface")?;
        let folder = tempfile::Builder::new().prefix("clreduce-").tempdir()?;
        let layer = folder.path().join(libloading::library_filename("clreduce_capture"));
        std::fs::write(&layer, LAYER).with_context(|| format!("cannot write {}", layer.display()))?;

        let mut command = Command::new(program);
        if let Some(library) = &self.side.driver {
            worker::select_driver(&mut command, library, folder.path())?;
        }
        command.args(arguments).envs(NO_CACHES).envs(self.side.env.iter().cloned()).env(ADDRESS, server.address()?);
        let layers = extended(&command, "OPENCL_LAYERS", &layer)?;
        command.env("OPENCL_LAYERS", layers);
        if cfg!(unix) {
            // For a loader without layers: see `layer/tables.rs`.
            let drivers = extended(&command, "OCL_ICD_FILENAMES", &layer)?;
            command.env("OCL_ICD_FILENAMES", &drivers).env(NAMED_DRIVERS, drivers);
        }

        let ctrl_c = os::CtrlC::take_over();
        let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let exit_code = std::thread::scope(|scope| {
            let exit_code = self.wait(&mut child, &server, &|| server.accept(scope), &ctrl_c, narrator);
            server.is_closed.store(true, SeqCst);
            exit_code
        });
        anyhow::ensure!(!os::interrupted(), Problem::Interrupted);
        let silence = (!server.has_heard.load(SeqCst)).then_some(
            "the layer never started. Either the application made no OpenCL call, or its loader is too old. Put ocl-icd 2.3 or later first in LD_LIBRARY_PATH; on Windows, do not run as an administrator.",
        );
        Ok(Ended { exit_code, launches: server.launches(), silence })
    }

    /// Until the application has ended, and all of its processes that use OpenCL.
    fn wait(
        &self,
        child: &mut Child,
        server: &Server,
        accept: &dyn Fn(),
        ctrl_c: &os::CtrlC,
        narrator: &dyn Narrator,
    ) -> Option<u8> {
        let (mut exited, mut is_asked, mut is_told) = (None, false, false);
        loop {
            exited = exited.or_else(|| Some((child.try_wait().ok()??, Instant::now())));
            accept();
            let since_ctrl_c = ctrl_c.since().filter(|_| self.ends_on_interrupt || exited.is_some());
            let is_over = os::interrupted() || since_ctrl_c.is_some_and(|since| since > 2 * GRACE);
            match exited {
                _ if server.is_stuck.load(SeqCst) => {
                    narrator.say("clreduce: that will not end, so the application is stopped");
                    os::kill_with_descendants(child);
                    return None;
                }
                Some((status, _)) if is_over || server.connections.load(SeqCst) == 0 => {
                    return Some(os::exit_code(status));
                }
                Some((_, at)) if at.elapsed() > 5 * GRACE && !std::mem::replace(&mut is_told, true) => {
                    narrator.say("clreduce: waiting for processes that the application has left; Ctrl-C goes on")
                }
                None if (is_over || since_ctrl_c > Some(GRACE)) && !std::mem::replace(&mut is_asked, true) => {
                    os::terminate(child)
                }
                None if is_over => return None,
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
}
