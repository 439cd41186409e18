//! What the layer asks of the system: its dynamic linker, its threads, and its map of memory.

pub(super) use platform::{
    copy_of, in_forked_child, is_mapped, library_at, other_drivers, overwrite, start_other_loader, thread_id,
};

#[cfg(unix)]
mod platform {
    use std::ffi::{CString, c_void};
    use std::ops::Range;
    use std::ptr::null_mut;
    use std::sync::Once;
    use std::{env, fs};

    use libc::{RTLD_LAZY, dlopen, dlsym};
    use opencl_sys::cl_function_types::clGetPlatformIDs_t;

    use super::super::Handle;
    use super::super::driver::c_text;
    use super::super::wire::NAMED_DRIVERS;

    /// Loads the drivers that Khronos's loader is about to, and gives each one's `clGetExtensionFunctionAddress`.
    /// This library is among them, and so stays loaded when the loader drops it for having no platform.
    pub unsafe fn other_drivers() -> Vec<Handle> {
        let named = env::var(NAMED_DRIVERS).unwrap_or_default();
        let files = fs::read_dir(env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into()));
        let files = files.into_iter().flatten().flatten().map(|file| file.path());
        let listed = files.filter(|file| file.extension() == Some("icd".as_ref())).flat_map(fs::read_to_string);
        let own = library_at(other_drivers as *const () as Handle);
        let find = |name: String| {
            let library = dlopen(CString::new(name.trim()).ok()?.as_ptr(), RTLD_LAZY);
            let is_other = !library.is_null() && Some(&name) != own.as_ref();
            is_other
                .then(|| dlsym(library, c"clGetExtensionFunctionAddress".as_ptr()) as Handle)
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

    fn page_of(address: Handle) -> Handle {
        // SAFETY: this only asks.
        address - address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize
    }

    /// A driver's table is mostly among its constants.
    pub unsafe fn overwrite(table: Handle, entries: &[Handle]) {
        let start = page_of(table);
        if libc::mprotect(start as _, table - start + size_of_val(entries), libc::PROT_READ | libc::PROT_WRITE) == 0 {
            (table as *mut Handle).copy_from(entries.as_ptr(), entries.len());
        }
    }

    pub fn is_mapped(range: &Range<Handle>) -> bool {
        let start = page_of(range.start);
        // SAFETY: with this flag the call does nothing but fail for a page that is not mapped.
        unsafe { libc::msync(start as _, range.end - start, libc::MS_ASYNC) == 0 }
    }

    /// `None` if some of it cannot be read.
    pub fn copy_of(start: Handle, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; size];
        let [to, from] =
            [bytes.as_mut_ptr() as Handle, start].map(|at| libc::iovec { iov_base: at as _, iov_len: size });
        // SAFETY: the kernel checks the source, and the target has this size.
        (unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } == size as isize).then_some(bytes)
    }

    pub unsafe fn library_at(address: Handle) -> Option<String> {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut info) != 0).then(|| c_text(info.dli_fname))
    }

    /// A Python wheel brings its own loader, and a plug-in beside it links to the system's. That one loads layers
    /// only when it is asked for platforms, which the plug-in never does.
    pub unsafe fn start_other_loader() {
        static ASKED: Once = Once::new();
        ASKED.call_once(|| {
            let loader = dlopen(c"libOpenCL.so.1".as_ptr(), RTLD_LAZY);
            let function = if loader.is_null() { loader } else { dlsym(loader, c"clGetPlatformIDs".as_ptr()) };
            if let Some(function) = std::mem::transmute::<*mut c_void, clGetPlatformIDs_t>(function) {
                function(0, null_mut(), &mut 0);
            }
        });
    }

    /// `handler` may make only the calls that are safe in a signal's handler.
    pub fn in_forked_child(handler: unsafe extern "C" fn()) {
        // SAFETY: this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(handler)) };
    }

    pub fn thread_id() -> u64 {
        // SAFETY: this only asks.
        unsafe { libc::syscall(libc::SYS_gettid) as u64 }
    }
}

#[cfg(windows)]
mod platform {
    use std::ops::Range;

    use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
    use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
    use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEMORY_BASIC_INFORMATION, VirtualQuery};
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetCurrentThreadId};

    use super::super::Handle;

    fn region_at(address: Handle) -> Option<MEMORY_BASIC_INFORMATION> {
        let mut info = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the pointer is to as many bytes as are given.
        let is_known = unsafe { VirtualQuery(address as _, &mut info, size_of_val(&info)) } != 0;
        (is_known && info.State == MEM_COMMIT).then_some(info)
    }

    pub fn is_mapped(range: &Range<Handle>) -> bool {
        let end_of = |address: &Handle| region_at(*address).map(|info| info.BaseAddress as Handle + info.RegionSize);
        std::iter::successors(end_of(&range.start), end_of).any(|end| end >= range.end)
    }

    /// `None` if some of it cannot be read.
    pub fn copy_of(start: Handle, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0u8; size];
        // SAFETY: the system checks the source, and the target has this size.
        (unsafe {
            ReadProcessMemory(GetCurrentProcess(), start as _, bytes.as_mut_ptr().cast(), size, std::ptr::null_mut())
        } != 0)
            .then_some(bytes)
    }

    pub unsafe fn library_at(address: Handle) -> Option<String> {
        let mut name = [0; 1024];
        let length = GetModuleFileNameW(region_at(address)?.AllocationBase, name.as_mut_ptr(), name.len() as u32);
        (length > 0).then(|| String::from_utf16_lossy(&name[..length as usize]))
    }

    /// The loader is the system's there, and has layers.
    pub unsafe fn other_drivers() -> Vec<Handle> {
        Vec::new()
    }

    pub unsafe fn overwrite(_: Handle, _: &[Handle]) {}

    /// All of a process shares one `OpenCL.dll`.
    pub unsafe fn start_other_loader() {}

    pub fn in_forked_child(_: unsafe extern "C" fn()) {}

    pub fn thread_id() -> u64 {
        // SAFETY: this only asks.
        unsafe { GetCurrentThreadId() }.into()
    }
}
