//! The parent's connection to one supervisor.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::protocol::{GREETING, HEARTBEAT, Order, Reply, TICK, VERSION};
use super::{Runner, Start};
use crate::frames;
use crate::os;
use crate::problem::Problem;

/// A busy machine or network may delay a few heartbeats, but not this many.
const LONGEST_SILENCE: Duration = HEARTBEAT.saturating_mul(30);

pub(super) enum Break {
    /// Worth another try.
    Lost(String),
    Fatal(Problem),
    /// The answer is no longer needed.
    Moot,
}

enum SupervisorMessage {
    Version(String),
    Reply(Reply),
}

pub(super) struct SupervisorLink {
    process: Child,
    heard: Receiver<SupervisorMessage>,
    complaints: Arc<Mutex<Vec<u8>>>,
    /// What its warm child has built, the latest last. Empty if it has none.
    pub programs: Vec<u64>,
}

impl SupervisorLink {
    pub fn note(&mut self, program: Option<u64>) {
        self.programs.retain(|known| Some(*known) != program);
        self.programs.extend(program);
        self.programs.drain(..self.programs.len().saturating_sub(Start::Kept.programs_kept()));
    }

    pub fn connect(runner: &Runner) -> Result<SupervisorLink, Break> {
        let mut command = runner.command();
        command.arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A runner keeps the terminal, where it may have to ask for a password.
        if runner.words.is_empty() {
            os::detach(&mut command);
        }
        let mut process = command
            .spawn()
            .map_err(|error| Break::Lost(format!("cannot start {}: {error}", command.get_program().display())))?;

        let replies = process.stdout.take();
        let errors = process.stderr.take();
        let (sender, heard) = mpsc::channel();
        let complaints = Arc::<Mutex<Vec<u8>>>::default();
        thread::spawn(move || listen(BufReader::new(replies?), &sender));
        let kept = Arc::clone(&complaints);
        thread::spawn(move || {
            for line in BufReader::new(errors?).split(b'\n').map_while(Result::ok) {
                let mut kept = kept.lock().unwrap();
                let excess = kept.len().saturating_sub(2000);
                kept.drain(..excess);
                kept.extend(line.iter().chain(b"\n"));
            }
            Some(())
        });

        let mut link = SupervisorLink { process, heard, complaints, programs: Vec::new() };
        // No deadline: a batch system may keep a job waiting for long.
        match link.hear(Duration::MAX, &|| false)? {
            SupervisorMessage::Version(version) if version == VERSION => Ok(link),
            SupervisorMessage::Version(version) => Err(Break::Fatal(Problem::NoDriver(format!(
                "the worker is clreduce {version}, but this is {VERSION}\nInstall the same version there, or name it with --runner-exe."
            )))),
            SupervisorMessage::Reply(_) => Err(Break::Lost("it did not greet".into())),
        }
    }

    pub fn exchange(&mut self, order: &Order, is_moot: &dyn Fn() -> bool) -> Result<Reply, Break> {
        // If the link is down, listening will say why.
        let _ = self.process.stdin.as_mut().map(|stream| frames::send(stream, order));
        loop {
            match self.hear(LONGEST_SILENCE, is_moot)? {
                SupervisorMessage::Reply(Reply::Refused(why)) => return Err(Break::Fatal(Problem::NoDriver(why))),
                SupervisorMessage::Version(_) => {
                    return Err(Break::Fatal(Problem::NoDriver(
                        "the runner starts several workers on one connection\nMake it start one: give srun --ntasks=1."
                            .into(),
                    )));
                }
                SupervisorMessage::Reply(Reply::StillWorking) => {}
                SupervisorMessage::Reply(reply) => return Ok(reply),
            }
        }
    }

    /// Tells the supervisor to end, without waiting for that.
    pub fn dismiss(&mut self) {
        drop(self.process.stdin.take());
    }

    fn hear(&mut self, limit: Duration, is_moot: &dyn Fn() -> bool) -> Result<SupervisorMessage, Break> {
        let started = Instant::now();
        loop {
            match self.heard.recv_timeout(TICK) {
                _ if os::interrupted() => return Err(Break::Fatal(Problem::Interrupted)),
                Ok(heard) => return Ok(heard),
                _ if is_moot() => return Err(Break::Moot),
                Err(RecvTimeoutError::Timeout) if started.elapsed() < limit => {}
                Err(RecvTimeoutError::Timeout) => return Err(Break::Lost("it fell silent".into())),
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(TICK);
                    let said = os::decode_text(&self.complaints.lock().unwrap());
                    return Err(Break::Lost(if said.trim().is_empty() {
                        "the link closed".into()
                    } else {
                        said.trim().into()
                    }));
                }
            }
        }
    }
}

/// Passes over whatever a login shell prints before a greeting.
fn listen(mut stream: BufReader<impl Read>, sender: &mpsc::Sender<SupervisorMessage>) -> Option<()> {
    let greeting = |line: Vec<u8>| Some(os::decode_text(&line).split_once(GREETING)?.1.trim().to_owned());
    loop {
        sender
            .send(SupervisorMessage::Version(stream.by_ref().split(b'\n').map_while(Result::ok).find_map(greeting)?))
            .ok()?;
        while !stream.fill_buf().ok()?.starts_with(GREETING.as_bytes()) {
            sender.send(SupervisorMessage::Reply(frames::receive(&mut stream).ok()?)).ok()?;
        }
    }
}

impl Drop for SupervisorLink {
    /// A supervisor whose input closes kills its child and cleans up; it gets a moment for that.
    fn drop(&mut self) {
        self.dismiss();
        let started = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && started.elapsed() < HEARTBEAT {
            thread::sleep(Duration::from_millis(2));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
