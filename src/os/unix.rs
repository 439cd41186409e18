//! Linux.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

pub(crate) const CAN_CAPTURE: bool = true;
pub(crate) const OCLGRIND_ADVICE: &str = "install it with `sudo apt install oclgrind`";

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
}

impl Drop for Family {
    fn drop(&mut self) {
        // SAFETY: no memory is involved. The group's id is the child's own.
        unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
        let _ = self.child.wait();
    }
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
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // SAFETY: the limit is a valid structure for the length of the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

/// Makes a write past the file size limit an error, where it would be a fatal signal.
pub(crate) fn survive_write_errors() {
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Where Oclgrind's driver may be, if its command is installed under `prefix`.
pub(crate) fn oclgrind_libraries(prefix: &Path) -> Vec<PathBuf> {
    ["lib/oclgrind", "lib", "lib64"].iter().map(|folder| prefix.join(folder).join("liboclgrind-rt-icd.so")).collect()
}

/// Makes the loader see one driver. Both common loaders read `vendors`, a folder with one `.icd` file.
pub(crate) fn select_driver(command: &mut Command, _library: &str, vendors: &Path) {
    command.env("OCL_ICD_VENDORS", vendors.join("")).env_remove("OCL_ICD_FILENAMES");
}

/// Whether a platform is not known to belong to another driver than the selected one. Here no other is loaded.
///
/// # Safety
/// `platform` is a live platform.
pub(crate) unsafe fn is_selected(_platform: *const std::ffi::c_void) -> bool {
    true
}

/// As a shell gives it.
pub(crate) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or_default() as u8
}
