//! Writes a crashing child's stack to standard error, as library+offset: those are the same in every process.

use std::io::{Cursor, Write};

pub(super) use handler::install;

/// Starts each line that holds a frame. After a tab comes its function, where the library names that.
pub(super) const FRAME: &str = "@clreduce-frame ";
const MAX_FRAMES: usize = 24;

/// It allocates nothing: the heap may be what is broken. Code outside any library, as kernels often are, is `?`.
fn write_frame(library: Option<(&[u8], usize)>, symbol: &[u8]) {
    let mut line = Cursor::new([0; 640]);
    let _ = line.write_all(b"\n").and_then(|()| line.write_all(FRAME.as_bytes()));
    let _ = match library {
        Some((path, offset)) => {
            let name = path.rsplit(|byte| matches!(byte, b'/' | b'\\')).next().unwrap_or(path);
            let symbol = &symbol[..symbol.len().min(300)];
            line.write_all(name)
                .and_then(|()| write!(line, "+{offset:#x}\t"))
                .and_then(|()| line.write_all(symbol))
                .and_then(|()| writeln!(line))
        }
        None => line.write_all(b"?\n"),
    };
    // SAFETY: the cursor's position is within its array.
    unsafe { libc::write(2, line.get_ref().as_ptr().cast(), line.position() as _) };
}

#[cfg(unix)]
mod handler {
    use std::cell::Cell;
    use std::ffi::{CStr, c_int};
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::{MAX_FRAMES, write_frame};

    /// Not SIGFPE: PoCL needs its own handler for that.
    const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP];
    const STACK_BYTES: usize = 256 << 10;

    pub(in crate::worker) fn install() {
        thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });
        // SAFETY: the stack is leaked, so it outlives every signal; the structures are valid when zeroed.
        unsafe {
            if !IS_PREPARED.replace(true) {
                // The first backtrace loads the unwinder, which allocates.
                libc::backtrace([null_mut()].as_mut_ptr(), 1);
                let stack = vec![0u8; STACK_BYTES].leak();
                libc::sigaltstack(
                    &libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES },
                    null_mut(),
                );
            }
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_NODEFER;
            for signal in SIGNALS {
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }

    extern "C" fn on_signal(signal: c_int) {
        static IS_TAKEN: AtomicBool = AtomicBool::new(false);
        crate::worker::progress::blame_own_call();
        crate::worker::late_compile::settle();
        // SAFETY: none of these calls allocates, and the process ends here whatever they do.
        unsafe {
            if IS_TAKEN.swap(true, Ordering::SeqCst) {
                // Another thread is reporting, or the report itself faulted.
                libc::usleep(300_000);
            } else {
                libc::alarm(5);
                let mut frames = [null_mut(); MAX_FRAMES];
                let count = libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) as usize;
                for &frame in &frames[..count] {
                    let mut info: libc::Dl_info = std::mem::zeroed();
                    let is_known = libc::dladdr(frame, &mut info) != 0 && !info.dli_fname.is_null();
                    write_frame(
                        is_known.then(|| {
                            (CStr::from_ptr(info.dli_fname).to_bytes(), frame as usize - info.dli_fbase as usize)
                        }),
                        if is_known && !info.dli_sname.is_null() {
                            CStr::from_ptr(info.dli_sname).to_bytes()
                        } else {
                            b""
                        },
                    );
                }
            }
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

#[cfg(windows)]
mod handler {
    use std::ffi::c_void;
    use std::ptr::null_mut;

    use windows_sys::Win32::System::Diagnostics::Debug::{
        EXCEPTION_POINTERS, RtlCaptureStackBackTrace, SetUnhandledExceptionFilter,
    };
    use windows_sys::Win32::System::LibraryLoader as modules;
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, SetThreadStackGuarantee, TerminateProcess};

    use super::{MAX_FRAMES, write_frame};

    pub(in crate::worker) fn install() {
        // SAFETY: the filter lives as long as the process. The guarantee leaves it room after a stack overflow.
        unsafe {
            SetThreadStackGuarantee(&mut (64 << 10));
            SetUnhandledExceptionFilter(Some(on_exception));
        }
    }

    unsafe extern "system" fn on_exception(exception: *const EXCEPTION_POINTERS) -> i32 {
        crate::worker::progress::blame_own_call();
        crate::worker::late_compile::settle();
        // SAFETY: the system gives a valid record, every buffer's length is passed with it, and the process ends here.
        unsafe {
            let record = &*(*exception).ExceptionRecord;
            let mut frames: [*mut c_void; MAX_FRAMES] = [null_mut(); MAX_FRAMES];
            let count = RtlCaptureStackBackTrace(0, MAX_FRAMES as u32, frames.as_mut_ptr(), null_mut()).into();
            let callers = frames[..count].iter().skip_while(|&&frame| frame != record.ExceptionAddress).skip(1);
            for &frame in [&record.ExceptionAddress].into_iter().chain(callers) {
                let mut module = null_mut();
                let mut path = [0u8; 260];
                let flags = modules::GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS
                    | modules::GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
                let is_known = modules::GetModuleHandleExA(flags, frame.cast(), &mut module) != 0;
                let length = modules::GetModuleFileNameA(module, path.as_mut_ptr(), path.len() as u32) as usize;
                write_frame(is_known.then(|| (&path[..length], frame as usize - module as usize)), b"");
            }
            TerminateProcess(GetCurrentProcess(), record.ExceptionCode as u32)
        }
    }
}
