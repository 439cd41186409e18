//! Windows.

use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrNull, IntoRawHandle, OwnedHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::JobObjects as jobs;
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use super::{Activity, Volume};

/// Windows does not say cheaply whether a thread is ready. One that is gets a turn well within this time.
const STILLNESS: Duration = Duration::from_millis(500);

/// A child with all that it starts, in a job object. Dropping it kills them; so does the end of this process.
pub(crate) struct Family {
    pub child: Child,
    job: OwnedHandle,
    /// Its CPU time, and when that was last seen to grow.
    progress: (Duration, Instant),
}

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<Family> {
        detach(command);
        // SAFETY: the handle is new and ours, and the limits are a valid structure for the length of the call.
        unsafe {
            let job = OwnedHandle::try_from(HandleOrNull::from_raw_handle(jobs::CreateJobObjectW(null(), null())))
                .map_err(|_| io::Error::last_os_error())?;
            let mut limits: jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION = std::mem::zeroed();
            limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
                | jobs::JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
                | jobs::JOB_OBJECT_LIMIT_JOB_MEMORY;
            // The supervisor stops a child well before this; the job holds what it cannot see.
            limits.JobMemoryLimit = super::memory_bytes() as usize;
            jobs::SetInformationJobObject(
                job.as_raw_handle(),
                jobs::JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            );
            let family = Family { child: command.spawn()?, job, progress: (Duration::ZERO, Instant::now()) };
            match jobs::AssignProcessToJobObject(family.job.as_raw_handle(), family.child.as_raw_handle()) {
                0 => Err(io::Error::last_os_error()),
                _ => Ok(family),
            }
        }
    }

    pub fn activity(&mut self) -> Activity {
        let cpu = cpu_time(self.job.as_raw_handle());
        if cpu > self.progress.0 {
            self.progress = (cpu, Instant::now());
        }
        Activity { cpu, is_asleep: self.progress.1.elapsed() > STILLNESS }
    }
}

/// Of the family that this process belongs to.
pub(crate) fn own_cpu_time() -> Duration {
    cpu_time(null_mut())
}

fn cpu_time(job: RawHandle) -> Duration {
    // SAFETY: the job is open or null, and the structure is plain numbers that live for the length of the call.
    let used = unsafe {
        let mut used: jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION = std::mem::zeroed();
        let class = jobs::JobObjectBasicAccountingInformation;
        let size = size_of_val(&used) as u32;
        jobs::QueryInformationJobObject(job, class, (&raw mut used).cast(), size, null_mut());
        used
    };
    Duration::from_nanos((used.TotalUserTime + used.TotalKernelTime) as u64 * 100)
}

impl Drop for Family {
    fn drop(&mut self) {
        // SAFETY: the job's handle is open.
        unsafe { jobs::TerminateJobObject(self.job.as_raw_handle(), 1) };
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Keeps the console's Ctrl-C from reaching the process.
pub(crate) fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// `exception 0xC0000005`, or `exit status 3`. `None` if the process was ended from outside.
pub(crate) fn describe_exit(status: ExitStatus) -> Option<String> {
    const CLOSED_FROM_CONSOLE: u32 = 0xC000_013A;
    match status.code().unwrap_or_default() as u32 {
        CLOSED_FROM_CONSOLE => None,
        code @ 0x8000_0000.. => Some(format!("exception {code:#010X}")),
        code => Some(format!("exit status {code}")),
    }
}

pub(crate) fn exit_code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}

/// Takes standard input and output for private use. C code that uses them then finds nothing to read,
/// and writes to `printed`.
pub(crate) fn claim_standard_streams(printed: File) -> io::Result<(File, File)> {
    let input = File::from(io::stdin().as_handle().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_handle().try_clone_to_owned()?);
    for (file, descriptor, standard) in [(File::open("NUL")?, 0, STD_INPUT_HANDLE), (printed, 1, STD_OUTPUT_HANDLE)] {
        let handle = file.into_raw_handle();
        // SAFETY: the handle is open and is given away for good. A driver's own C runtime takes the standard handle.
        unsafe {
            libc::dup2(libc::open_osfhandle(handle as isize, 0), descriptor);
            SetStdHandle(standard, handle);
        }
    }
    Ok((input, output))
}

/// This process will crash often, and nobody is there to close a dialog.
pub(crate) fn prepare_for_driver() {
    // SAFETY: it sets a flag of the process.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

/// A failed write is only ever an error here.
pub(crate) fn survive_write_errors() {}

/// The system's heap does so already.
pub(crate) fn map_large_blocks() {}

pub(crate) fn restore_signals(_: &mut Command) {}

pub(crate) fn volume(folder: &Path) -> Option<Volume> {
    let path: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
    let mut free_bytes = 0;
    // SAFETY: the path ends with a zero, and the other results are optional.
    let is_known = unsafe { GetDiskFreeSpaceExW(path.as_ptr(), &mut free_bytes, null_mut(), null_mut()) } != 0;
    is_known.then_some(Volume { free_bytes, free_files: None, can_execute: true })
}

pub(super) fn process_memory_limit() -> Option<u64> {
    None
}

pub(crate) fn file_size_limit() -> Option<u64> {
    None
}

/// Windows sends no request to terminate.
pub(super) fn on_interrupt(handler: fn(bool)) -> anyhow::Result<()> {
    Ok(ctrlc::set_handler(move || handler(false))?)
}

/// A service is started by the system, and not by an application.
pub(super) fn is_daemon(_: u32) -> bool {
    false
}

/// No driver for Windows is known to keep its headers beside its library.
pub(crate) fn library_at(_: *const std::ffi::c_void) -> Option<std::path::PathBuf> {
    None
}

/// The system does not say whether a wait has a time-out.
pub(crate) fn others_sleep_for_good(_: u32, _: &[u64]) -> bool {
    false
}

/// A shell script is no program here.
pub(crate) fn write_program(_: &Path, _: &str) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Windows lets nobody overwrite an executable that runs.
pub(crate) fn own_command() -> Command {
    Command::new(super::own_path())
}

/// A process is listed under its file's name.
pub(crate) fn name_process() {}

/// A detached process gets no Ctrl-C.
pub(super) fn ignore_requests_to_end() {}

/// Whether writing there can replace nothing.
pub(super) fn is_stream(path: &Path) -> bool {
    regex::regex!(r"(?i)^(nul|con|\\\\\.\\pipe\\.*)$").is_match(&path.to_string_lossy())
}

/// A worker has all of the user's rights here.
pub(crate) fn confine(_: &[std::path::PathBuf], _: Option<&Path>, _: &[std::path::PathBuf]) -> io::Result<()> {
    Ok(())
}

/// Gives the exit code for this process to end with.
pub(crate) fn run_instead(program: &Path) -> io::Result<i32> {
    Command::new(program).status().map(|status| status.code().unwrap_or_default())
}
