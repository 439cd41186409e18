//! What the layer asks of the system: its dynamic linker, and its map of memory.

pub(super) use platform::{is_mapped, library_at, other_drivers, overwrite, with_other_loader};

#[cfg(unix)]
mod platform {
    use std::ffi::{CString, c_char, c_int};
    use std::sync::Once;
    use std::{env, fs};

    use super::super::driver::{Word, c_text, call_at};
    use super::super::wire::NAMED_DRIVERS;

    unsafe extern "C" {
        fn dlopen(name: *const c_char, flags: c_int) -> Word;
        fn dlsym(library: Word, name: *const c_char) -> Word;
        fn dladdr(address: Word, info: *mut [Word; 4]) -> c_int;
        fn getpagesize() -> c_int;
        fn mprotect(start: Word, length: usize, protection: c_int) -> c_int;
        fn msync(start: Word, length: usize, flags: c_int) -> c_int;
    }

    const LAZY: c_int = 1;

    /// Loads the drivers that Khronos's loader is about to, and gives each one's `clGetExtensionFunctionAddress`.
    /// This library is among them, and so stays loaded when the loader drops it for having no platform.
    pub unsafe fn other_drivers() -> Vec<Word> {
        let named = env::var(NAMED_DRIVERS).unwrap_or_default();
        let files = fs::read_dir(env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into()));
        let files = files.into_iter().flatten().flatten().map(|file| file.path());
        let listed = files.filter(|file| file.extension() == Some("icd".as_ref())).flat_map(fs::read_to_string);
        let own = library_at(other_drivers as *const () as Word);
        let find = |name: String| {
            let library = dlopen(CString::new(name.trim()).ok()?.as_ptr(), LAZY);
            let is_other = library != 0 && Some(&name) != own.as_ref();
            is_other
                .then(|| dlsym(library, c"clGetExtensionFunctionAddress".as_ptr()))
                .filter(|&function| function != 0)
        };
        named
            .split(':')
            .map(String::from)
            .chain(listed)
            .filter(|name| !name.trim().is_empty())
            .filter_map(find)
            .collect()
    }

    /// A driver's table is mostly among its constants.
    pub unsafe fn overwrite(table: Word, entries: &[Word]) {
        const READ_AND_WRITE: c_int = 3;
        let start = table - table % getpagesize() as usize;
        if mprotect(start, table - start + size_of_val(entries), READ_AND_WRITE) == 0 {
            (table as *mut Word).copy_from(entries.as_ptr(), entries.len());
        }
    }

    pub unsafe fn is_mapped(address: Word) -> bool {
        // With this flag the call does nothing but fail for a page that is not mapped.
        const ASYNC: c_int = 1;
        msync(address - address % getpagesize() as usize, 1, ASYNC) == 0
    }

    pub unsafe fn library_at(address: Word) -> Option<String> {
        let mut info = [0; 4];
        (dladdr(address, &mut info) != 0).then(|| c_text(info[0] as *const c_char))
    }

    /// A Python wheel brings its own loader, and a plug-in beside it links to the system's. That one loads layers
    /// only when it is asked for platforms, which the plug-in never does.
    pub unsafe fn with_other_loader(context: Word) -> Word {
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

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn VirtualQuery(address: Word, info: *mut [u32; 12], size: usize) -> usize;
    }

    pub unsafe fn is_mapped(address: Word) -> bool {
        /// Where `State` lies in a 64-bit `MEMORY_BASIC_INFORMATION`.
        const STATE: usize = 8;
        const COMMITTED: u32 = 0x1000;
        #[repr(align(16))]
        struct Info([u32; 12]);
        let mut info = Info([0; 12]);
        VirtualQuery(address, &mut info.0, size_of::<Info>()) != 0 && info.0[STATE] == COMMITTED
    }

    /// Drivers are in the registry there, so clreduce sees all that an application does.
    pub unsafe fn library_at(_: Word) -> Option<String> {
        None
    }

    /// The loader is the system's there, and has layers.
    pub unsafe fn other_drivers() -> Vec<Word> {
        Vec::new()
    }

    pub unsafe fn overwrite(_: Word, _: &[Word]) {}

    /// All of a process shares one `OpenCL.dll`.
    pub unsafe fn with_other_loader(context: Word) -> Word {
        context
    }
}
