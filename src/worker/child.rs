//! The process that loads a driver. It names each phase before it starts it, since it may not live to say more.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use super::driver::{self, Handle, Session};
use super::protocol::{ChildEvent, Order, Stage, Task};
use super::{
    BINARY_FILE, Device, Driver, DriverOutputs, Fate, Phase, Replay, Request, Start, confinement, crash_handler, fork,
    icd, late_compile, linker, llvm, replay,
};
use crate::frames;
use crate::os;

/// In the child's working folder.
pub(super) const PRINTED_FILE: &str = "printed";
const MAX_PRINTED: u64 = 16 << 20;

pub(crate) fn run() -> io::Result<()> {
    os::prepare_for_driver();
    let confined = confinement::enter(None);
    let (orders, events) = os::claim_standard_streams(File::options().create(true).append(true).open(PRINTED_FILE)?)?;
    let mut orders = BufReader::new(orders);
    let mut child = Child { events, printed: File::open(PRINTED_FILE)?, session: None, kept: 0 };
    if let Err(error) = confined {
        child.say(ChildEvent::Refused(format!("cannot confine a worker: {error}\n{}", confinement::ADVICE)));
        return Ok(());
    }
    while let Ok(Order { driver, task }) = frames::receive(&mut orders) {
        match &task {
            Task::Run(request) if request.start == Start::Copy => child.serve_in_copy(request, &driver),
            Task::Run(request) => child.serve(request, &driver),
            Task::Replay(replay) => {
                let fate = child.replay(replay, &driver).err();
                child.say(ChildEvent::Concluded(fate.unwrap_or(Fate::Finished(DriverOutputs::default()))));
            }
            _ => {
                let listed = child.list();
                child.say(ChildEvent::Concluded(listed.map_or_else(|fate| fate, Fate::Finished)));
            }
        }
        if !matches!(&task, Task::Run(request) if request.start != Start::Fresh) {
            child.enter(Phase::Exit);
            break;
        }
        os::flush_c_streams();
        child.say(ChildEvent::Idle);
    }
    Ok(())
}

fn say(mut events: &File, event: ChildEvent) {
    if frames::send(&mut events, &event).is_err() {
        std::process::abort();
    }
}

fn announce(events: &File, stage: Stage) {
    say(events, ChildEvent::Entering(stage, os::own_cpu_time()));
}

struct Child {
    events: File,
    printed: File,
    session: Option<Session>,
    /// How many programs the session keeps.
    kept: usize,
}

impl Child {
    fn say(&self, event: ChildEvent) {
        say(&self.events, event);
    }

    fn enter(&mut self, phase: Phase) {
        // Each time, because LLVM puts its own handlers in place during a build.
        crash_handler::install();
        announce(&self.events, phase.into());
    }

    fn devices(&mut self) -> Result<Vec<(Handle, Device)>, Fate> {
        self.enter(Phase::Platform);
        let mut platforms = driver::platforms()?;
        if let Err(why) = icd::keep_selected(&mut platforms) {
            self.say(ChildEvent::Refused(why));
        }
        Ok(platforms.into_iter().flat_map(driver::devices).collect())
    }

    fn list(&mut self) -> Result<DriverOutputs, Fate> {
        let devices = self.devices()?.into_iter().map(|(_, device)| device).collect();
        self.say(ChildEvent::Devices(devices));
        Ok(DriverOutputs::default())
    }

    fn serve(&mut self, request: &Request, driver: &Driver) {
        let result = self.run(request, driver);
        self.say(ChildEvent::Concluded(result.map_or_else(|fate| fate, Fate::Finished)));
        self.kept = if request.start == Start::Fresh { 0 } else { self.kept.max(request.start.programs_kept()) };
        self.enter(Phase::Release);
        // PoCL removes a program's files with the program.
        let session = self.session.as_mut().filter(|_| !request.inquiry.wants_files);
        if let Some(Err(fate)) = session.map(|session| session.release(self.kept)) {
            self.say(ChildEvent::Concluded(fate));
        }
    }

    fn serve_in_copy(&mut self, request: &Request, driver: &Driver) {
        let forks = self.session.as_ref().and_then(|session| Some((session.forks?, session.queue)));
        let cpu = os::own_cpu_time();
        let work = || {
            self.say(ChildEvent::Copied(std::process::id(), cpu));
            self.serve(request, driver);
            self.enter(Phase::Exit);
        };
        match forks.and_then(|(forks, queue)| fork::in_copy(forks, queue, work)) {
            Some(status) => self.say(ChildEvent::CopyEnded(status)),
            None => self.serve(request, driver),
        }
    }

    fn run(&mut self, request: &Request, driver: &Driver) -> Result<DriverOutputs, Fate> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.open(driver)?,
        };
        let given = &request.inquiry.llvm;
        given.iter().for_each(|(library, option)| llvm::set_option(library, option));
        let result = self.build_and_launch(&mut session, request);
        if let Some((library, _)) = given {
            llvm::set_option(library, llvm::NO_BISECTION);
            session.forget_program();
        }
        self.session = Some(session);
        result
    }

    fn replay(&mut self, Replay { plan, patience, .. }: &Replay, driver: &Driver) -> Result<(), Fate> {
        let (device, _) = self.device(driver)?;
        self.enter(Phase::Launch);
        let events = self.events.try_clone().map_err(|_| Fate::Killed)?;
        // Commands may still be running, so the driver must not get to tidy up.
        replay::replay(plan, device as usize, *patience, move |deviation| {
            say(&events, ChildEvent::Deviated(deviation));
            // SAFETY: this only ends the process.
            unsafe { libc::_exit(0) }
        })
    }

    fn device(&mut self, driver: &Driver) -> Result<(Handle, Device), Fate> {
        let missing = Fate::Failed { call: "clGetDeviceIDs".into(), code: -1 };
        let is_meant =
            |(_, device): &(Handle, Device)| driver.platform.as_ref().is_none_or(|name| *name == device.platform);
        self.devices()?.into_iter().nth(driver.device).filter(is_meant).ok_or(missing)
    }

    fn open(&mut self, driver: &Driver) -> Result<Session, Fate> {
        let (handle, device) = self.device(driver)?;
        self.enter(Phase::Context);
        Session::open(handle, &device)
    }

    fn build_and_launch(&mut self, session: &mut Session, request: &Request) -> Result<DriverOutputs, Fate> {
        if !request.start.is_new() && session.compiles_at_launch() {
            linker::install();
        }
        self.enter(Phase::Build);
        let (built, log) = session.build(&request.source, &request.options, request.start);
        self.say(ChildEvent::BuildLog(log));
        if built? {
            self.say(ChildEvent::Reused);
        }
        if request.inquiry.wants_files && !session.compiles_at_launch() {
            let _ = std::fs::write(BINARY_FILE, session.binary());
        }
        let Some(call) = &request.call else { return Ok(DriverOutputs::default()) };

        os::flush_c_streams();
        let _ = self.printed.seek(SeekFrom::End(0));
        self.enter(Phase::Launch);
        if request.inquiry.is_timed {
            session.start_profiling()?;
        }
        let launched = session.launch(call)?;
        if session.compiles_at_launch() {
            announce(&self.events, Stage::LATE_COMPILE);
            let on_start = || announce(&self.events, Phase::Launch.into());
            late_compile::watch(|| launched.has_started(), on_start, || session.finish())?;
        } else {
            session.finish()?;
        }
        if let Some(time) = request.inquiry.is_timed.then(|| launched.time()).flatten() {
            self.say(ChildEvent::Timed(time));
        }
        launched.conclude()?;
        os::flush_c_streams();
        let mut printed = Vec::new();
        let _ = (&self.printed).take(MAX_PRINTED).read_to_end(&mut printed);

        self.enter(Phase::Read);
        Ok(DriverOutputs { memories: session.read(call)?, printed: os::decode_text(&printed) })
    }
}
