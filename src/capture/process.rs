//! What is known of the calls of one of an application's processes.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Step;
use super::call_log::{CallSlot, MappedLog};
use super::wire::{CallSite, Frame};
use super::{ApplicationExit, Recording, tape};
use crate::api::{CallId, HostFinding, HostFindingKind, Notice};
use crate::os;
use crate::plural::grouped;

/// A call that has taken this long is named.
const LONG_CALL: Duration = Duration::from_secs(10);
/// For so long, no thread may be able to set a user event, before the wait for it counts as endless.
const TIME_TO_DEADLOCK: Duration = Duration::from_secs(3);
/// A refusal so few calls before the application fails is taken for the cause.
const CALLS_AFTER_REFUSAL: u64 = 4;

#[derive(Clone, Default)]
pub(crate) struct HostCall {
    /// Among the calls of its process. 0 is no call, but an access to memory.
    pub number: u64,
    site: Arc<CallSite>,
}

impl HostCall {
    pub fn name(&self) -> &str {
        &self.site.function
    }

    /// From the innermost.
    pub fn frames(&self) -> &[Frame] {
        &self.site.frames
    }
}

/// "clFinish (call 12, at app.c:30)"
impl std::fmt::Display for HostCall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} (call {}", self.name(), grouped(self.number))?;
        self.frames().first().iter().try_for_each(|frame| write!(f, ", from {frame}"))?;
        f.write_str(")")
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let library = self.library.as_deref().and_then(|path| Path::new(path).file_name()?.to_str());
        match (&self.place, &self.function, library.unwrap_or("an unknown library")) {
            (Some((file, line, _)), ..) => write!(f, "{}:{line}", os::shown_path(file)),
            (None, Some(function), library) => write!(f, "`{function}` in {library}"),
            (None, None, library) => f.write_str(library),
        }
    }
}

/// A finding, with its calls looked up.
#[derive(Clone)]
pub(crate) struct HostFault {
    pub kind: HostFindingKind,
    pub message: String,
    pub calls: Vec<(HostCall, String)>,
    /// The error of the first call.
    pub status: Option<i32>,
}

pub(super) struct Process {
    id: u32,
    log: MappedLog,
    log_path: PathBuf,
    sites: HashMap<u32, Arc<CallSite>>,
    findings: Vec<HostFinding>,
    builds: Vec<Step>,
    header_bytes: usize,
    pub connections: usize,
    /// When it last connected or went.
    pub last_seen: Instant,
    /// The calls in progress at the last look, each since when it has been seen, and whether it has been named.
    watched: HashMap<CallId, (Instant, bool)>,
    deadlocked_since: Option<Instant>,
}

/// What a look at a silent process shows.
pub(super) enum Stall {
    Long(String),
    Endless,
}

impl Process {
    pub fn new(id: u32, log: &Path) -> std::io::Result<Process> {
        Ok(Process {
            id,
            log: MappedLog::of(&File::options().read(true).write(true).open(log)?)?,
            log_path: log.into(),
            sites: HashMap::new(),
            findings: Vec::new(),
            builds: Vec::new(),
            header_bytes: 0,
            connections: 0,
            last_seen: Instant::now(),
            watched: HashMap::new(),
            deadlocked_since: None,
        })
    }

    pub fn recording(&self) -> Recording {
        Recording { builds: self.builds.clone(), ..Recording::beside(&self.log_path) }
    }

    /// Its headers may be gone by the time of a replay.
    pub fn keep_headers(&mut self, build: &Step) {
        const MAX_BYTES: usize = 64 << 20;
        let files = || build.program.units.iter().flat_map(|unit| &unit.files);
        self.header_bytes += files().flat_map(|(_, text)| text).map(String::len).sum::<usize>();
        if files().next().is_some() && self.header_bytes <= MAX_BYTES {
            self.builds.push(build.clone());
        }
    }

    pub fn drop_recording(&self) {
        tape::remove(&self.log_path);
    }

    pub fn add_site(&mut self, id: u32, site: CallSite) {
        self.sites.insert(id, Arc::new(site));
    }

    pub fn call(&self, id: CallId) -> HostCall {
        HostCall { number: id.number, site: self.sites.get(&id.site).cloned().unwrap_or_default() }
    }

    pub fn take(&mut self, notice: Notice) {
        match notice {
            Notice::Found(finding) => {
                let key = |finding: &HostFinding| (finding.kind, finding.calls[0].0.site);
                let is_new = self.findings.iter().all(|known| key(known) != key(&finding));
                self.findings.extend(is_new.then_some(finding));
            }
            Notice::Withdrawn(call) => self.findings.retain(|finding| finding.calls[0].0 != call),
        }
    }

    pub fn calls(&self) -> u64 {
        self.log.calls.load(Relaxed)
    }

    pub fn launches(&self) -> u64 {
        self.log.launches.load(Relaxed)
    }

    pub fn unwatched(&self) -> u64 {
        self.log.unwatched.load(Relaxed)
    }

    fn in_progress(&self) -> impl Iterator<Item = CallId> {
        self.log.threads.iter().filter_map(|thread| thread.inside.get())
    }

    /// Each call that waits for a user event with no status: its thread, the call, and the event's creation.
    fn blocked(&self) -> Vec<(u64, CallId, CallId)> {
        let threads = self.log.threads.iter();
        threads.filter_map(|own| Some((own.id.load(Relaxed), own.inside.get()?, own.blocked_on.get()?))).collect()
    }

    pub fn look(&mut self) -> Option<Stall> {
        let blocked = self.blocked();
        let threads: Vec<u64> = blocked.iter().map(|(thread, ..)| *thread).collect();
        let is_same = blocked.iter().all(|(_, call, _)| self.watched.contains_key(call));
        let is_deadlocked = !blocked.is_empty() && is_same && os::others_sleep_for_good(self.id, &threads);
        self.deadlocked_since = is_deadlocked.then(|| self.deadlocked_since.unwrap_or_else(Instant::now));
        if self.deadlocked_since.is_some_and(|since| since.elapsed() > TIME_TO_DEADLOCK) {
            let (_, call, event) = blocked[0];
            let message = "a call waits for a user event that has no status, and no thread is left to set one";
            let finding = HostFinding::new(HostFindingKind::EndlessWait, message, call);
            self.take(Notice::Found(finding.with(event, "the event was made here")));
            return Some(Stall::Endless);
        }
        let known = |call| (call, self.watched.get(&call).copied().unwrap_or((Instant::now(), false)));
        self.watched = self.in_progress().map(known).collect();
        let (&call, (_, is_named)) =
            self.watched.iter_mut().find(|(_, (since, is_named))| !is_named && since.elapsed() > LONG_CALL)?;
        *is_named = true;
        Some(Stall::Long(format!("the application has been in {} for {} s", self.call(call), LONG_CALL.as_secs())))
    }

    /// `is_last` says whether the way in which the application has ended is likely to be this process's.
    pub fn faults(&self, exit: &ApplicationExit, is_last: bool) -> Vec<HostFault> {
        let at_exit = (self.connections == 0).then(|| self.finding_at_exit(exit, is_last)).flatten();
        let is_new = |own: &HostFinding| self.findings.iter().all(|known| known.calls[0].0.site != own.calls[0].0.site);
        let resolve = |HostFinding { kind, message, calls, status }| HostFault {
            kind,
            message,
            calls: calls.into_iter().map(|(call, label)| (self.call(call), label)).collect(),
            status,
        };
        self.findings.iter().cloned().chain(at_exit.filter(is_new)).map(resolve).collect()
    }

    fn finding_at_exit(&self, exit: &ApplicationExit, is_last: bool) -> Option<HostFinding> {
        use HostFindingKind::{ExitInFlight, FailedCall, Unchecked};
        if let Some(&(_, call, event)) = self.blocked().first() {
            let message = "the application ended while it waited for a user event, which another thread might have set";
            return Some(HostFinding::new(Unchecked, message, call).with(event, "the event was made here"));
        }
        if matches!(exit, ApplicationExit::Stopped) || self.in_progress().next().is_some() {
            return None;
        }
        let has_failed = exit.code() != 0;
        let is_recent = |call: &CallId| self.calls() - call.number <= CALLS_AFTER_REFUSAL;
        if let Some(call) = self.log.refused.get().filter(is_recent).filter(|_| has_failed && is_last) {
            let finding =
                HostFinding::new(FailedCall, "the driver refuses a call, and the application then fails", call);
            return Some(finding.failed(self.log.refused_with.load(Relaxed)));
        }
        match self.log.in_flight.each_ref().map(CallSlot::get) {
            [Some(read), _] if exit.is_own_doing() => {
                Some(HostFinding::new(ExitInFlight, "the application ends without having waited for a read", read))
            }
            [Some(read), _] => {
                Some(HostFinding::new(Unchecked, "the application died before it waited for a read", read))
            }
            [_, Some(command)] if !has_failed => Some(HostFinding::new(
                ExitInFlight,
                "the application ends without having waited for a command",
                command,
            )),
            _ => None,
        }
    }

    pub fn is_in_a_call(&self) -> bool {
        self.in_progress().next().is_some()
    }

    /// The calls that it was in, and the last ones that it began.
    pub fn last_calls(&self) -> (Vec<HostCall>, Vec<HostCall>) {
        let inside: Vec<CallId> = self.in_progress().collect();
        let mut last: Vec<CallId> =
            self.log.last.iter().filter_map(CallSlot::get).filter(|call| !inside.contains(call)).collect();
        last.sort_unstable();
        [inside, last].map(|calls| calls.into_iter().map(|call| self.call(call)).collect()).into()
    }
}
