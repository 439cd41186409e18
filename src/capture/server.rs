//! clreduce's end of the connections from an application's processes.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::wire::{Message, Wire, WireProgram, WireReply};
use super::{Step, StepEnding, StepPosition, headers};
use crate::worker;

/// How soon a blocked read notices that the server has closed.
const TICK: Duration = Duration::from_millis(100);
const TIME_FOR_PASSWORD: Duration = Duration::from_secs(30);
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

    /// Not for a build that succeeded, or that was refused.
    fn ended(&self, step: Step, ending: StepEnding);

    /// After this long, a step is slow.
    fn patience(&self) -> Duration {
        Duration::MAX
    }

    /// Asked once of each slow step: whether it will never end.
    fn is_hopeless(&self, _step: &Step) -> bool {
        false
    }
}

pub(super) struct Server<'a> {
    listener: TcpListener,
    /// Any user of the machine can connect, but only the application is told this.
    password: String,
    observer: &'a dyn Observer,
    /// By kernel.
    launches: Mutex<(u64, HashMap<String, u64>)>,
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
    programs: HashMap<u64, Arc<WireProgram>>,
    offer: Option<(StepPosition, u64)>,
    /// Builds by their id, and the launch as `None`.
    open: HashMap<Option<u64>, OpenStep>,
}

impl<'a> Server<'a> {
    pub fn new(observer: &'a dyn Observer) -> io::Result<Server<'a>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        Ok(Server {
            listener,
            password: crate::os::secret(),
            observer,
            launches: Default::default(),
            connections: Default::default(),
            has_heard: Default::default(),
            is_stuck: Default::default(),
            is_closed: Default::default(),
        })
    }

    pub fn address(&self) -> io::Result<String> {
        Ok(format!("{} {}", self.listener.local_addr()?.port(), self.password))
    }

    pub fn launches(&self) -> u64 {
        self.launches.lock().unwrap().0
    }

    /// Starts to serve all that are waiting.
    pub fn accept<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let Ok((stream, _)) = self.listener.accept() {
            scope.spawn(move || {
                if !self.admit(&stream).unwrap_or(false) {
                    return;
                }
                self.has_heard.store(true, SeqCst);
                self.connections.fetch_add(1, SeqCst);
                let mut connection = Connection::default();
                // Every connection ends in an error: the process has gone.
                let _ = self.serve(stream, &mut connection);
                for OpenStep { step, since, is_slow } in connection.open.into_values() {
                    self.observer.ended(step, StepEnding::Lost { was_slow: is_slow, waited: since.elapsed() });
                }
                self.connections.fetch_sub(1, SeqCst);
            });
        }
    }

    /// Whether the peer knows the password. Nothing waits for one that does not.
    fn admit(&self, mut stream: &TcpStream) -> io::Result<bool> {
        stream.set_nonblocking(false).and_then(|()| stream.set_nodelay(true))?;
        stream.set_read_timeout(Some(TICK))?;
        let started = Instant::now();
        let mut password = vec![0; self.password.len()];
        let mut filled = 0;
        while filled < password.len() {
            match stream.read(&mut password[filled..]) {
                Ok(0) => return Ok(false),
                Ok(count) => filled += count,
                Err(error)
                    if is_timeout(&error) && started.elapsed() < TIME_FOR_PASSWORD && !self.is_closed.load(SeqCst) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(password == self.password.as_bytes())
    }

    fn serve(&self, stream: TcpStream, connection: &mut Connection) -> io::Result<()> {
        let mut reader = BufReader::new(Patient { stream: &stream, is_closed: &self.is_closed });
        loop {
            let is_silent = || stream.peek(&mut [0]).is_err_and(|error| is_timeout(&error));
            while reader.buffer().is_empty() && !self.is_closed.load(SeqCst) && is_silent() {
                let is_due = |open: &&mut OpenStep| !open.is_slow && open.since.elapsed() > self.observer.patience();
                for open in connection.open.values_mut().filter(is_due) {
                    open.is_slow = true;
                    self.is_stuck.fetch_or(self.observer.is_hopeless(&open.step) && is_silent(), SeqCst);
                }
            }
            let mut reply = Vec::new();
            self.answer(Message::get(&mut reader)?, connection).unwrap_or_default().put(&mut reply)?;
            (&stream).write_all(&reply)?;
        }
    }

    /// `None` if the message ends a step that began on an earlier connection.
    fn answer(&self, message: Message, connection: &mut Connection) -> Option<WireReply> {
        let open = |step| OpenStep { step, since: Instant::now(), is_slow: false };
        match message {
            Message::ReadHeaders { program } => {
                return Some(WireReply { files: headers::read_now(&program), ..WireReply::default() });
            }
            Message::Building { id, device, program } => {
                connection.open.insert(Some(id), open(Step::new(device, program, None)));
            }
            Message::Built { id, status } => {
                let OpenStep { step, .. } = connection.open.remove(&Some(id))?;
                if status != 0 && !REFUSALS.contains(&worker::error_name(status).as_str()) {
                    self.observer.ended(step, StepEnding::Returned { status, outputs: None });
                }
            }
            Message::Offer { kernel, program, obstacle } => {
                return Some(self.offer(kernel, program, obstacle, connection));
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
                let step = Step::new(device, connection.programs.get(&digest)?.clone(), Some((position, launch)));
                connection.open.insert(None, open(step));
            }
            Message::Launched { status, outputs } => {
                self.observer.ended(connection.open.remove(&None)?.step, StepEnding::Returned { status, outputs })
            }
        }
        Some(WireReply::default())
    }

    fn offer(&self, kernel: String, program: u64, obstacle: Option<String>, connection: &mut Connection) -> WireReply {
        let position = {
            let (number, by_kernel) = &mut *self.launches.lock().unwrap();
            let ordinal = by_kernel.entry(kernel.clone()).or_default();
            *number += 1;
            *ordinal += 1;
            StepPosition { kernel, number: *number, ordinal: *ordinal }
        };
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
            files: Vec::new(),
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

/// Reads past time-outs, until the server closes.
struct Patient<'a> {
    stream: &'a TcpStream,
    is_closed: &'a AtomicBool,
}

impl Read for Patient<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while !self.is_closed.load(SeqCst) {
            match self.stream.read(into) {
                Err(error) if is_timeout(&error) => {}
                result => return result,
            }
        }
        Ok(0)
    }
}
