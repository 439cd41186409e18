//! The connection to clreduce, and this process's log of calls. Without them the layer only passes calls on.

use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use super::call_log::{CallLog, MappedLog};
use super::socket::Socket;
use super::wire::{CHECKS, FOLDER, HostChecks, Message, WireReply, at_socket};
use super::{sites, system};
use crate::frames::{receive, send};

/// Read once: an application may change its environment, even while another thread reads it.
static SETTINGS: LazyLock<(Option<PathBuf>, HostChecks)> = LazyLock::new(|| {
    let is_named = |checks: &HostChecks| std::env::var_os(CHECKS).is_some_and(|name| name == checks.name());
    let checks = [HostChecks::Observe, HostChecks::Provoke].into_iter().find(is_named).unwrap_or(HostChecks::Off);
    (std::env::var_os(FOLDER).map(PathBuf::from), checks)
});

/// With its file's name. A forked child sets this to null, and makes its own.
static LOG: AtomicPtr<(MappedLog, String)> = AtomicPtr::new(std::ptr::null_mut());

enum LinkState {
    New,
    Open(Socket),
    /// clreduce has gone.
    Closed,
}

pub(super) fn checks() -> HostChecks {
    SETTINGS.1
}

pub(super) fn log() -> Option<&'static CallLog> {
    if LOG.load(SeqCst).is_null() {
        open();
    }
    // SAFETY: a log is never freed.
    unsafe { LOG.load(SeqCst).as_ref() }.map(|(log, _)| &**log)
}

pub(super) fn log_path() -> Option<PathBuf> {
    log()?;
    // SAFETY: a log is never freed.
    Some(SETTINGS.0.as_ref()?.join(&unsafe { LOG.load(SeqCst).as_ref() }?.1))
}

fn link() -> MutexGuard<'static, LinkState> {
    static LINK: Mutex<LinkState> = Mutex::new(LinkState::New);
    let mut link = LINK.lock().unwrap_or_else(PoisonError::into_inner);
    if matches!(&*link, LinkState::New) || matches!(&*link, LinkState::Open(socket) if !socket.is_own()) {
        // The old one goes first, so that it cannot take the new one for its own.
        *link = LinkState::Closed;
        *link = connect().map_or(LinkState::Closed, LinkState::Open);
    }
    link
}

fn connect() -> Option<Socket> {
    extern "C" fn forget_log() {
        LOG.store(std::ptr::null_mut(), SeqCst);
    }
    let folder = SETTINGS.0.as_ref()?;
    let mut socket = at_socket(folder, Socket::connect).ok()?;
    let process = std::process::id();
    if LOG.load(SeqCst).is_null() {
        // An id is used again, and also stays the same when a process runs another program.
        let mut names = (0..1024).map(|attempt| format!("calls-{process}-{attempt}"));
        let create = |name: String| Some((std::fs::File::create_new(folder.join(&name)).ok()?, name));
        let (file, name) = names.find_map(create)?;
        sites::forget();
        system::in_forked_child(forget_log);
        LOG.store(Box::into_raw(Box::new((MappedLog::of(&file).ok()?, name))), SeqCst);
    }
    // SAFETY: a log is never freed.
    let log = unsafe { LOG.load(SeqCst).as_ref() }?.1.clone();
    exchange(&mut socket, &Message::Hello { process, log })?;
    Some(socket)
}

fn exchange(socket: &mut Socket, message: &Message) -> Option<WireReply> {
    send(socket, message).and_then(|()| receive(socket)).ok()
}

/// Lets clreduce know that the layer has started.
pub(super) fn open() {
    LazyLock::force(&SETTINGS);
    drop(link());
}

/// Waits for the reply. If there is none, nothing is wanted.
pub(super) fn tell(message: &Message) -> WireReply {
    let mut link = link();
    let LinkState::Open(socket) = &mut *link else { return WireReply::default() };
    let reply = exchange(socket, message);
    if reply.is_none() && socket.is_own() {
        *link = LinkState::Closed;
    }
    reply.unwrap_or_default()
}
