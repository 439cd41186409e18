//! The process that loads a driver. It names each phase before it starts it, since it may not live to say more.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use super::driver::{self, Session};
use super::protocol::{self, Event, Order, Task};
use super::{Fate, Outputs, Phase, Request, Start, crash_handler};
use crate::os;

/// In the child's working folder.
pub(super) const PRINTED_FILE: &str = "printed";
const MOST_PRINTED: u64 = 16 << 20;

pub(crate) fn run() -> io::Result<()> {
    os::prepare_for_driver();
    let (orders, events) = os::claim_standard_streams(File::options().create(true).append(true).open(PRINTED_FILE)?)?;
    let (mut orders, mut child) =
        (BufReader::new(orders), Child { events, printed: File::open(PRINTED_FILE)?, session: None });
    while let Ok(Order { driver, task }) = protocol::receive(&mut orders) {
        let (result, is_last) = match &task {
            Task::Run(request) => (child.serve(request, driver.device), request.start == Start::Fresh),
            _ => (child.list(), true),
        };
        child.say(Event::Concluded(result.map_or_else(|fate| fate, Fate::Finished)));
        child.enter(Phase::Release);
        if let Some(Err(fate)) = child.session.as_mut().map(|session| session.release(is_last)) {
            child.say(Event::Concluded(fate));
        }
        if is_last {
            child.enter(Phase::Exit);
            break;
        }
        os::flush_c_streams();
        child.say(Event::Idle);
    }
    Ok(())
}

struct Child {
    events: File,
    printed: File,
    session: Option<Session>,
}

impl Child {
    fn say(&mut self, event: Event) {
        if protocol::send(&mut self.events, &event).is_err() {
            std::process::abort();
        }
    }

    fn enter(&mut self, phase: Phase) {
        // Each time, because LLVM puts its own handlers in place during a build.
        crash_handler::install();
        self.say(Event::Entering(phase));
    }

    fn list(&mut self) -> Result<Outputs, Fate> {
        self.enter(Phase::Platform);
        let devices = driver::devices()?.into_iter().map(|(_, device)| device).collect();
        self.say(Event::Devices(devices));
        Ok(Outputs::default())
    }

    fn serve(&mut self, request: &Request, device: usize) -> Result<Outputs, Fate> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.open(device)?,
        };
        let result = self.build_and_launch(&mut session, request);
        self.session = Some(session);
        result
    }

    fn open(&mut self, device: usize) -> Result<Session, Fate> {
        self.enter(Phase::Platform);
        let missing = Fate::Failed { call: "clGetDeviceIDs".into(), code: -1 };
        let (device, _) = driver::devices()?.into_iter().nth(device).ok_or(missing)?;
        self.enter(Phase::Context);
        Session::open(device)
    }

    fn build_and_launch(&mut self, session: &mut Session, request: &Request) -> Result<Outputs, Fate> {
        self.enter(Phase::Build);
        let (built, log) = session.build(&request.source, &request.options, request.start == Start::Built);
        self.say(Event::BuildLog(log));
        built?;
        let Some(call) = &request.call else { return Ok(Outputs::default()) };

        os::flush_c_streams();
        let _ = self.printed.seek(SeekFrom::End(0));
        self.enter(Phase::Launch);
        session.launch(call)?;
        os::flush_c_streams();
        let mut printed = Vec::new();
        let _ = (&self.printed).take(MOST_PRINTED).read_to_end(&mut printed);

        self.enter(Phase::Read);
        Ok(Outputs { memories: session.read(call)?, printed: os::decode_text(&printed) })
    }
}
