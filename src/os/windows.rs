//! Windows.

use std::ffi::{OsString, c_void};
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrNull, IntoRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::JobObjects as jobs;
use windows_sys::Win32::System::LibraryLoader as modules;
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

pub(crate) const CAN_CAPTURE: bool = false;
pub(crate) const OCLGRIND_ADVICE: &str = "install Oclgrind's Windows build and put its bin folder on PATH, or set CLREDUCE_OCLGRIND to its oclgrind-rt-icd.dll";

/// The loader adds this list to the drivers in the registry.
const DRIVER_LIST: &str = "OCL_ICD_FILENAMES";
const IS_ONLY_DRIVER: &str = "CLREDUCE_ONLY_LISTED_DRIVER";

/// A child with all that it starts, in a job object. Dropping it kills them; so does the end of this process.
pub(crate) struct Family {
    pub child: Child,
    job: OwnedHandle,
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
            let family = Family { child: command.spawn()?, job };
            match jobs::AssignProcessToJobObject(family.job.as_raw_handle(), family.child.as_raw_handle()) {
                0 => Err(io::Error::last_os_error()),
                _ => Ok(family),
            }
        }
    }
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

/// Where Oclgrind's driver may be, if its command is installed under `prefix`.
pub(crate) fn oclgrind_libraries(prefix: &Path) -> Vec<PathBuf> {
    ["lib", "bin"].iter().map(|folder| prefix.join(folder).join("oclgrind-rt-icd.dll")).collect()
}

/// Makes the loader load a driver, and [`is_selected`] pass over the others.
pub(crate) fn select_driver(command: &mut Command, library: &str, _vendors: &Path) {
    command.env(DRIVER_LIST, library).env(IS_ONLY_DRIVER, "1");
}

/// Whether a platform is not known to belong to another driver than the selected one.
///
/// # Safety
/// `platform` is a live platform, which starts with a pointer to its driver's dispatch table.
pub(crate) unsafe fn is_selected(platform: *const c_void) -> bool {
    let Some(wanted) = std::env::var_os(IS_ONLY_DRIVER).and(std::env::var_os(DRIVER_LIST)) else { return true };
    let (mut module, mut path) = (null_mut(), [0u16; 1024]);
    let flags = modules::GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | modules::GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    // SAFETY: the table's address is only looked up, and the name is cut to its buffer.
    let length = unsafe {
        let is_found = modules::GetModuleHandleExW(flags, *platform.cast(), &mut module) != 0;
        if is_found { modules::GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32) } else { 0 }
    };
    let owner = PathBuf::from(OsString::from_wide(&path[..length as usize]));
    owner
        .file_name()
        .zip(Path::new(&wanted).file_name())
        .is_none_or(|(owner, wanted)| owner.eq_ignore_ascii_case(wanted))
}
