//! What the layer asks of the system's dynamic linker.

pub(super) use platform::{library_at, with_other_loader};

#[cfg(unix)]
mod platform {
    use std::ffi::{c_char, c_int};
    use std::sync::Once;

    use super::super::driver::{Word, c_text, call_at};

    unsafe extern "C" {
        fn dlopen(name: *const c_char, flags: c_int) -> Word;
        fn dlsym(library: Word, name: *const c_char) -> Word;
        fn dladdr(address: Word, info: *mut [Word; 4]) -> c_int;
    }

    pub unsafe fn library_at(address: Word) -> Option<String> {
        let mut info = [0; 4];
        (dladdr(address, &mut info) != 0).then(|| c_text(info[0] as *const c_char))
    }

    /// A Python wheel brings its own loader, and a plug-in beside it links to the system's. That one loads layers
    /// only when it is asked for platforms, which the plug-in never does.
    pub unsafe fn with_other_loader(context: Word) -> Word {
        const LAZY: c_int = 1;
        static ASKED: Once = Once::new();
        ASKED.call_once(|| {
            let loader = dlopen(c"libOpenCL.so.1".as_ptr(), LAZY);
            let function = if loader == 0 { 0 } else { dlsym(loader, c"clGetPlatformIDs".as_ptr()) };
            if function != 0 {
                call_at!(function, 0 => u32, 0 => Word, &mut 0 => *mut u32; i32);
            }
        });
        context
    }
}

#[cfg(windows)]
mod platform {
    use super::super::driver::Word;

    /// Drivers are in the registry there, so clreduce sees all that an application does.
    pub unsafe fn library_at(_: Word) -> Option<String> {
        None
    }

    /// All of a process shares one `OpenCL.dll`.
    pub unsafe fn with_other_loader(context: Word) -> Word {
        context
    }
}
