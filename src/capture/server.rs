//! clreduce's end of the connections from an application's processes.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::Scope;
use std::time::{Duration, Instant};

use interprocess::local_socket::prelude::*;
use interprocess::local_socket::{GenericFilePath, Listener, ListenerNonblockingMode, ListenerOptions, Stream};

use super::process::{Process, Stall};
use super::step::LaunchCalls;
use super::wire::{Message, WireLaunch, WireProgram, WireReply, at_socket};
use super::{Recording, Step, StepEnding, StepPosition, headers};
use crate::api::Footprint;
use crate::events::Reporter;
use crate::{frames, worker};

/// How often a silent process is looked at.
const TICK: Duration = Duration::from_millis(100);
/// Past this many, a connection forgets its programs and asks for them again.
const MAX_PROGRAMS: usize = 64;
/// A build that ends in one of these was refused for the way it was called, which no replay of its source shows.
const REFUSALS: [&str; 8] = [
    "CL_COMPILER_NOT_AVAILABLE",
    "CL_INVALID_CONTEXT",
    "CL_INVALID_DEVICE",
    "CL_INVALID_LINKER_OPTIONS",
    "CL_INVALID_OPERATION",
    "CL_INVALID_PROGRAM",
    "CL_INVALID_VALUE",
    "CL_LINKER_NOT_AVAILABLE",
];

pub(crate) enum DataWanted {
    Nothing,
    Inputs {
        max_bytes: u64,
    },
    /// This makes the application wait for each launch.
    Outputs {
        max_bytes: u64,
    },
}

/// The application waits while any of these runs.
pub(crate) trait Observer: Sync {
    fn wants(&self, position: &StepPosition) -> DataWanted;

    /// A launch that was wanted cannot be recorded.
    fn passed(&self, position: &StepPosition, why: &str);

    /// Not for a build that succeeded, or that was refused. It gives what a launch has touched, if it knows.
    fn ended(&self, step: Step, ending: StepEnding) -> Vec<Footprint>;

    /// How many of the kernel's next launches it will want nothing of.
    fn skips_after(&self, _position: &StepPosition) -> u64 {
        0
    }

    /// After this long, a step is slow.
    fn patience(&self) -> Duration {
        Duration::MAX
    }

    /// Asked once of each slow call that is no step: whether a replay of the calls so far hangs too, or crashes.
    fn hangs_again(&self, _recording: Recording) -> bool {
        false
    }

    /// Asked once of each slow step: whether it will never end.
    fn is_hopeless(&self, _step: &Step) -> bool {
        false
    }
}

pub(super) struct Server<'a> {
    listener: Listener,
    /// Only this user can enter it.
    folder: &'a Path,
    reporter: &'a dyn Reporter,
    observer: &'a dyn Observer,
    /// By kernel.
    launches: Mutex<(u64, HashMap<String, u64>)>,
    /// By the name of their logs.
    pub processes: Mutex<HashMap<String, Process>>,
    pub connections: AtomicUsize,
    pub has_heard: AtomicBool,
    pub is_stuck: AtomicBool,
    pub is_closed: AtomicBool,
}

/// A step that has begun.
struct OpenStep {
    step: Step,
    since: Instant,
    is_slow: bool,
}

/// What one process is in the middle of.
#[derive(Default)]
struct Connection {
    /// The name of its log.
    process: String,
    programs: HashMap<u64, Arc<WireProgram>>,
    offer: Option<(StepPosition, u64)>,
    /// Builds by their id, and the launch as `None`.
    open: HashMap<Option<u64>, OpenStep>,
}

impl<'a> Server<'a> {
    pub fn new(folder: &'a Path, observer: &'a dyn Observer, reporter: &'a dyn Reporter) -> io::Result<Server<'a>> {
        let listener = at_socket(folder, |path| {
            let options = ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?).reclaim_name(false);
            options.nonblocking(ListenerNonblockingMode::Accept).create_sync()
        })?;
        Ok(Server {
            listener,
            folder,
            reporter,
            observer,
            processes: Default::default(),
            launches: Default::default(),
            connections: Default::default(),
            has_heard: Default::default(),
            is_stuck: Default::default(),
            is_closed: Default::default(),
        })
    }

    pub fn launches(&self) -> u64 {
        self.launches.lock().unwrap().0
    }

    /// Starts to serve all that are waiting.
    pub fn accept<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let Ok(stream) = self.listener.accept() {
            scope.spawn(move || {
                let mut connection = Connection::default();
                // Every connection ends in an error: the process has gone.
                let has_gone = self.serve(stream, &mut connection).is_err();
                self.in_process(&connection, |process| {
                    process.connections -= usize::from(has_gone);
                    process.last_seen = Instant::now();
                });
                self.drop_earlier_recordings(&connection);
                for OpenStep { step, since, is_slow } in connection.open.into_values() {
                    self.observer.ended(step, StepEnding::Lost { was_slow: is_slow, waited: since.elapsed() });
                }
                self.connections.fetch_sub(usize::from(!connection.process.is_empty()), SeqCst);
            });
        }
    }

    /// Until the process goes, or the server closes.
    fn serve(&self, stream: Stream, connection: &mut Connection) -> io::Result<()> {
        let stream = Arc::new(stream);
        let reader = stream.clone();
        let (sender, messages) = mpsc::sync_channel(0);
        // A pipe on Windows has no time-out. If a process is left running, this thread stays with it.
        std::thread::spawn(
            move || while frames::receive(&mut &*reader).is_ok_and(|message| sender.send(message).is_ok()) {},
        );
        loop {
            match messages.recv_timeout(TICK) {
                Ok(_) | Err(RecvTimeoutError::Timeout) if self.is_closed.load(SeqCst) => return Ok(()),
                Ok(message) => frames::send(&mut &*stream, &self.answer(message, connection).unwrap_or_default())?,
                Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(RecvTimeoutError::Timeout) => {
                    if !self.is_stuck(connection) {
                        continue;
                    }
                    // That may have taken long.
                    match messages.try_recv() {
                        Ok(message) => {
                            frames::send(&mut &*stream, &self.answer(message, connection).unwrap_or_default())?
                        }
                        Err(_) => self.is_stuck.store(true, SeqCst),
                    }
                }
            }
        }
    }

    /// A test suite may have thousands of processes, and only the last one's calls are replayed.
    fn drop_earlier_recordings(&self, connection: &Connection) {
        let processes = self.processes.lock().unwrap();
        if processes.get(&connection.process).is_some_and(|own| own.calls() > 0) {
            let others = processes.iter().filter(|(name, _)| **name != connection.process).map(|(_, process)| process);
            others
                .filter(|process| process.connections == 0 && !process.is_in_a_call())
                .for_each(Process::drop_recording);
        }
    }

    /// Whether a silent process will never go on.
    fn is_stuck(&self, connection: &mut Connection) -> bool {
        match self.in_process(connection, Process::look).flatten() {
            Some(Stall::Endless) => return true,
            Some(Stall::Long(what)) => {
                self.reporter.say(&format!("clreduce: {what}; Ctrl-C stops it"));
                let recording = connection
                    .open
                    .is_empty()
                    .then(|| self.in_process(connection, |process| process.recording()))
                    .flatten();
                if recording.is_some_and(|recording| self.observer.hangs_again(recording)) {
                    return true;
                }
            }
            None => {}
        }
        let is_due = |open: &&mut OpenStep| !open.is_slow && open.since.elapsed() > self.observer.patience();
        connection.open.values_mut().filter(is_due).any(|open| {
            open.is_slow = true;
            self.observer.is_hopeless(&open.step)
        })
    }

    fn in_process<T>(&self, connection: &Connection, work: impl FnOnce(&mut Process) -> T) -> Option<T> {
        self.processes.lock().unwrap().get_mut(&connection.process).map(work)
    }

    fn calls_of(&self, launch: &WireLaunch, connection: &Connection) -> Option<LaunchCalls> {
        let call = launch.call?;
        self.in_process(connection, |process| {
            let behind = launch.calls_behind.iter();
            let behind =
                behind.map(|(&index, &(set, made))| (index, (process.call(set), made.map(|made| process.call(made)))));
            LaunchCalls { launch: process.call(call), behind: behind.collect() }
        })
    }

    /// `None` if the message ends a step that began on an earlier connection.
    fn answer(&self, message: Message, connection: &mut Connection) -> Option<WireReply> {
        let open = |step| OpenStep { step, since: Instant::now(), is_slow: false };
        match message {
            Message::Hello { process, log } => {
                let path = self.folder.join(Path::new(&log).file_name()?);
                let mut processes = self.processes.lock().unwrap();
                if !processes.contains_key(&log) {
                    processes.insert(log.clone(), Process::new(process, &path).ok()?);
                }
                processes.get_mut(&log)?.connections += 1;
                connection.process = log;
                self.has_heard.store(true, SeqCst);
                self.connections.fetch_add(1, SeqCst);
            }
            Message::Site { id, site } => self.in_process(connection, |process| process.add_site(id, site))?,
            Message::Notice(notice) => self.in_process(connection, |process| process.take(notice))?,
            Message::ReadHeaders { program } => {
                return Some(WireReply { files: headers::read_now(&program), ..WireReply::default() });
            }
            Message::Building { id, device, program } => {
                let step = Step::new(device, program, None);
                self.in_process(connection, |process| process.keep_headers(&step));
                connection.open.insert(Some(id), open(step));
            }
            Message::Built { id, status } => {
                let OpenStep { step, .. } = connection.open.remove(&Some(id))?;
                if status != 0 && !REFUSALS.contains(&worker::error_name(status).as_str()) {
                    self.observer.ended(step, StepEnding::Returned { status, outputs: None });
                }
            }
            Message::Offer { kernel, skipped, program, obstacle } => {
                let position = self.count_launch(kernel, skipped);
                let skip = self.observer.skips_after(&position);
                return Some(WireReply { skip, ..self.offer(position, program, obstacle, connection) });
            }
            Message::Passed { why } => self.observer.passed(&connection.offer.take()?.0, &why),
            Message::Launching { device, program, launch } => {
                let (position, digest) = connection.offer.take()?;
                if let Some(program) = program {
                    if connection.programs.len() == MAX_PROGRAMS {
                        connection.programs.clear();
                    }
                    connection.programs.insert(digest, program);
                }
                let calls = self.calls_of(&launch, connection);
                let step = Step::new(device, connection.programs.get(&digest)?.clone(), Some((position, launch)));
                connection.open.insert(None, open(Step { calls, ..step }));
            }
            Message::Launched { status, outputs } => {
                let outputs =
                    outputs.map(|outputs| outputs.into_iter().map(|output| Some(output?.into_vec())).collect());
                let step = connection.open.remove(&None)?.step;
                let footprints = self.observer.ended(step, StepEnding::Returned { status, outputs });
                return Some(WireReply { footprints, ..WireReply::default() });
            }
        }
        Some(WireReply::default())
    }

    fn count_launch(&self, kernel: String, skipped: u64) -> StepPosition {
        let (number, by_kernel) = &mut *self.launches.lock().unwrap();
        let ordinal = by_kernel.entry(kernel.clone()).or_default();
        *number += skipped + 1;
        *ordinal += skipped + 1;
        StepPosition { kernel, number: *number, ordinal: *ordinal }
    }

    fn offer(
        &self,
        position: StepPosition,
        program: u64,
        obstacle: Option<String>,
        connection: &mut Connection,
    ) -> WireReply {
        let (wants_outputs, max_bytes) = match self.observer.wants(&position) {
            DataWanted::Nothing => return WireReply::default(),
            DataWanted::Inputs { max_bytes } => (false, max_bytes),
            DataWanted::Outputs { max_bytes } => (true, max_bytes),
        };
        if let Some(why) = obstacle {
            self.observer.passed(&position, &why);
            return WireReply::default();
        }
        connection.offer = Some((position, program));
        WireReply {
            wants_inputs: true,
            wants_outputs,
            knows_program: connection.programs.contains_key(&program),
            max_bytes,
            ..WireReply::default()
        }
    }
}
