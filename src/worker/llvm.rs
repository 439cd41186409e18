//! Giving options to the LLVM inside a driver, which takes no `-mllvm`.

/// LLVM's own value for "no limit". Setting any limit also starts its count of passes again.
pub(super) const NO_BISECTION: &str = "-opt-bisect-limit=2147483647";

/// It does nothing if `library` is not loaded, or leads to no LLVM.
#[cfg(unix)]
pub(super) fn set_option(library: &str, option: &str) {
    use std::ffi::{CString, c_char, c_int};

    use libloading::os::unix::{Library, RTLD_LAZY};
    type Parse = unsafe extern "C" fn(c_int, *const *const c_char, *const c_char);
    let words: Vec<CString> = ["clreduce", option].into_iter().flat_map(CString::new).collect();
    let pointers: Vec<*const c_char> = words.iter().map(|word| word.as_ptr()).collect();
    // SAFETY: nothing is loaded that was not, the type is that of LLVM's C interface, and the words outlive the call.
    unsafe {
        let Ok(library) = Library::open(Some(library), RTLD_LAZY | libc::RTLD_NOLOAD) else { return };
        if let Ok(parse) = library.get::<Parse>(b"LLVMParseCommandLineOptions") {
            parse(pointers.len() as c_int, pointers.as_ptr(), c"".as_ptr());
        }
    }
}

/// A DLL does not pass on the functions of those that it uses.
#[cfg(windows)]
pub(super) fn set_option(_: &str, _: &str) {}
