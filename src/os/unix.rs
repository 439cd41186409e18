//! Linux.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use super::{Activity, Volume};

/// A child with all that it starts. Dropping it kills them; so does the end of the thread that spawned it.
pub(crate) struct Family {
    pub child: Child,
}

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<Family> {
        detach(command);
        // SAFETY: prctl is async-signal-safe, and touches no memory.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        command.spawn().map(|child| Family { child })
    }

    pub fn activity(&mut self) -> Activity {
        let mut ticks = 0;
        let mut is_asleep = true;
        let mut pending = vec![self.child.id().to_string()];
        while let Some(process) = pending.pop().map(|id| Path::new("/proc").join(id)) {
            // User and system time, its own and that of the children which it has waited for.
            ticks += status(&process).iter().skip(11).take(4).filter_map(|time| time.parse::<u64>().ok()).sum::<u64>();
            for thread in fs::read_dir(process.join("task")).into_iter().flatten().flatten().map(|entry| entry.path()) {
                // One that is stopped, or waits for a disk, is kept from running as much as one that is ready.
                is_asleep &= status(&thread).first().is_none_or(|state| state == "S" || state == "Z");
                let children = fs::read_to_string(thread.join("children")).unwrap_or_default();
                pending.extend(children.split_whitespace().map(str::to_owned));
            }
        }
        // SAFETY: it reads a constant of the system.
        let ticks_a_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
        Activity { cpu: Duration::from_secs(ticks) / ticks_a_second.max(1) as u32, is_asleep }
    }
}

/// The fields of a process's or thread's `stat`, from its state on.
fn status(folder: &Path) -> Vec<String> {
    let line = super::read_text(&folder.join("stat")).unwrap_or_default();
    line.rsplit(')').next().unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// Of this process, and of the children that it has waited for.
pub(crate) fn own_cpu_time() -> Duration {
    let times = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].into_iter().flat_map(|whose| {
        // SAFETY: the structure is plain numbers, and lives for the length of the call.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(whose, &mut usage);
            [usage.ru_utime, usage.ru_stime]
        }
    });
    times.map(|time| Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)).sum()
}

impl Drop for Family {
    fn drop(&mut self) {
        // SAFETY: no memory is involved. The group's id is the child's own.
        unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
        let _ = self.child.wait();
    }
}

/// `handler` is told whether the request is to terminate.
pub(super) fn on_interrupt(handler: fn(bool)) -> anyhow::Result<()> {
    first_actions();
    // `nohup` has asked for a hang-up to be ignored, also by the application.
    let hang_up = (!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP);
    let mut signals = signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM].into_iter().chain(hang_up))?;
    std::thread::spawn(move || signals.forever().for_each(|signal| handler(signal != libc::SIGINT)));
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: it only reads the action, into a structure of plain numbers.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Each signal whose action we change, with the action that this process was started with.
fn first_actions() -> [(i32, libc::sighandler_t); 3] {
    static ACTIONS: std::sync::OnceLock<[(i32, libc::sighandler_t); 3]> = std::sync::OnceLock::new();
    let action = |signal| (signal, if is_ignored(signal) { libc::SIG_IGN } else { libc::SIG_DFL });
    *ACTIONS.get_or_init(|| [libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ].map(action))
}

/// Has a program that is not ours ignore just the signals that it would if it were started alone.
pub(crate) fn restore_signals(command: &mut Command) {
    let actions = first_actions();
    // SAFETY: the call is async-signal-safe, and installs no code.
    unsafe {
        command.pre_exec(move || {
            for (signal, action) in actions {
                libc::signal(signal, action);
            }
            Ok(())
        });
    }
}

/// Whether the process has left this one's session.
pub(super) fn is_daemon(id: u32) -> bool {
    // SAFETY: no memory is involved.
    unsafe { libc::getsid(id as libc::pid_t) != libc::getsid(0) }
}

/// Keeps the terminal's Ctrl-C from reaching the process.
pub(crate) fn detach(command: &mut Command) {
    command.process_group(0);
}

/// `SIGSEGV`, or `exit status 3`. `None` if the process was ended from outside.
pub(crate) fn describe_exit(status: ExitStatus) -> Option<String> {
    let name = match status.signal() {
        None => return Some(format!("exit status {}", status.code().unwrap_or_default())),
        Some(libc::SIGSEGV) => "SIGSEGV",
        Some(libc::SIGABRT) => "SIGABRT",
        Some(libc::SIGBUS) => "SIGBUS",
        Some(libc::SIGILL) => "SIGILL",
        Some(libc::SIGFPE) => "SIGFPE",
        Some(libc::SIGTRAP) => "SIGTRAP",
        Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGXFSZ) => return None,
        Some(other) => return Some(format!("signal {other}")),
    };
    Some(name.into())
}

/// Takes standard input and output for private use. C code that uses them then finds nothing to read,
/// and writes to `printed`.
pub(crate) fn claim_standard_streams(printed: File) -> io::Result<(File, File)> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    for (file, standard) in [(File::open("/dev/null")?, 0), (printed, 1)] {
        // SAFETY: both descriptors are open, and nothing owns the standard one.
        if unsafe { libc::dup2(file.as_raw_fd(), standard) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok((input, output))
}

/// This process will crash often, and is the one to kill when memory runs out.
pub(crate) fn prepare_for_driver() {
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    // SAFETY: the limit is a valid structure for the length of the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

/// The file that this address was loaded from.
pub(crate) fn library_at(address: *const std::ffi::c_void) -> Option<std::path::PathBuf> {
    // SAFETY: the address is not read, and the name lives as long as its library is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null()).then_some(())?;
        Path::new(std::ffi::OsStr::from_bytes(std::ffi::CStr::from_ptr(info.dli_fname).to_bytes())).canonicalize().ok()
    }
}

/// Makes a write past the file size limit an error, where it would be a fatal signal.
pub(crate) fn survive_write_errors() {
    first_actions();
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Makes each large block its own mapping, which takes memory only where it is written and only until it is freed.
/// Left alone, glibc soon serves up to 32 MiB from its heaps, where a zeroed shadow costs its full size.
pub(crate) fn map_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these only set numbers in the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        // It no longer adapts this one either, and its default would shrink the heap after each variant.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

pub(crate) fn volume(folder: &Path) -> Option<Volume> {
    let path = CString::new(folder.as_os_str().as_bytes()).ok()?;
    // SAFETY: the structure is plain numbers, and it and the path live for the length of the call.
    let found = unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        (libc::statvfs(path.as_ptr(), &mut found) == 0).then_some(found)?
    };
    // A file system with no limit reports a size of zero.
    Some(Volume {
        free_bytes: if found.f_blocks == 0 { u64::MAX } else { found.f_bavail.saturating_mul(found.f_frsize) },
        free_files: (found.f_files > 0).then_some(found.f_favail),
        can_execute: found.f_flag & libc::ST_NOEXEC == 0,
    })
}

pub(super) fn process_memory_limit() -> Option<u64> {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(|resource| limit(resource as _)).min()
}

pub(crate) fn file_size_limit() -> Option<u64> {
    limit(libc::RLIMIT_FSIZE as _)
}

fn limit(resource: u8) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the limit is a valid structure for the length of the call.
    unsafe { libc::getrlimit(resource.into(), &mut limit) };
    Some(limit.rlim_cur).filter(|bytes| *bytes != libc::RLIM_INFINITY)
}

/// As a shell gives it.
pub(crate) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or_default() as u8
}

/// Writes a new file that can be run.
pub(crate) fn write_program(path: &Path, text: &str) -> io::Result<()> {
    File::options().write(true).create_new(true).mode(0o700).open(path)?.write_all(text.as_bytes())
}

/// Runs this very executable, even if its file has been replaced.
pub(crate) fn own_command() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(super::own_path());
    command
}

/// A process that [`own_command`] started would be listed as `exe`.
pub(crate) fn name_process() {
    // SAFETY: the name is a constant C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"clreduce".as_ptr()) };
}

pub(super) fn ignore_requests_to_end() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Whether writing there can replace nothing.
pub(super) fn is_stream(path: &Path) -> bool {
    let is_standard =
        regex::regex!(r"^/(dev/(stdout|stderr|null|tty|fd/\d+)|proc/self/fd/\d+)$").is_match(&path.to_string_lossy());
    is_standard || path.symlink_metadata().is_ok_and(|about| about.file_type().is_fifo())
}

/// This process becomes the program, so it returns only with an error.
pub(crate) fn run_instead(program: &Path) -> io::Result<i32> {
    Err(Command::new(program).exec())
}

/// Whether each thread of a process but these sleeps on a lock or a condition, with no time-out, where neither another
/// process nor a timer can wake it.
pub(crate) fn others_sleep_for_good(process: u32, threads: &[u64]) -> bool {
    let folder = PathBuf::from(format!("/proc/{process}/task"));
    let number_in = |word: &str| u64::from_str_radix(word.trim().trim_start_matches("0x"), 16).unwrap_or(u64::MAX);
    let sleeps = |call: String| {
        let words: Vec<&str> = call.split_whitespace().collect();
        let [number, _address, operation, value, "0x0", ..] = words[..] else { return false };
        let operation = number_in(operation) as i32;
        // `pthread_join` waits on a shared word that holds the thread's id.
        let is_private =
            operation & libc::FUTEX_PRIVATE_FLAG != 0 || folder.join(number_in(value).to_string()).exists();
        number.parse() == Ok(libc::SYS_futex)
            && matches!(operation & 0x7f, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
            && is_private
    };
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).map_or(u64::MAX, number_in);
    let mut wakers = [libc::SIGALRM, libc::SIGCHLD, libc::SIGIO].into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    if wakers.any(|signal| caught >> (signal - 1) & 1 != 0) {
        return false;
    }
    let given: Vec<PathBuf> = threads.iter().map(|thread| folder.join(thread.to_string())).collect();
    let Ok(all) = std::fs::read_dir(&folder) else { return false };
    let mut others = all.flatten().map(|thread| thread.path()).filter(|thread| !given.contains(thread));
    // A process in a container has other ids here.
    given.iter().all(|thread| thread.exists())
        && others.all(|thread| std::fs::read_to_string(thread.join("syscall")).is_ok_and(sleeps))
}
