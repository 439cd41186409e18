//! Processes, signals, locks and files: all that differs between Linux and Windows.

mod files;
mod fork;
mod interrupt;
#[cfg(unix)]
mod landlock;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod relatives;
mod slots;
mod temporary;
mod writing;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

#[cfg(unix)]
pub(crate) use self::landlock::confine;
pub(crate) use files::{decode_text, folder_of, open_regular, read_text, read_text_within, shown_path};
pub(crate) use fork::{Fork, end_fork, fork, fork_status, kill_fork};
pub(crate) use interrupt::{CtrlC, Tidying, catch_interrupts, interrupted, with_grace};
#[cfg(windows)]
pub(crate) use platform::confine;
pub(crate) use platform::{
    Family, claim_standard_streams, describe_exit, detach, exit_code, file_size_limit, library_at, map_large_blocks,
    name_process, others_sleep_for_good, own_command, own_cpu_time, prepare_for_driver, restore_signals, run_instead,
    survive_write_errors, volume, write_program,
};
pub(crate) use relatives::Relatives;
pub(crate) use slots::Slots;
pub(crate) use temporary::{GuardedFolder, fill, private_folder, private_folder_in};
pub(crate) use writing::{OutputFolder, create_stream};

/// Where this executable was when the run began. An update may have replaced the file since.
pub(crate) fn own_path() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    // That is how Linux marks a replaced file.
    path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from)
}

/// One look at a process and all that it has started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Activity {
    /// Since it began.
    pub cpu: Duration,
    /// Whether none of them wants a processor.
    pub is_asleep: bool,
}

/// The file system that holds a folder.
pub(crate) struct Volume {
    pub free_bytes: u64,
    /// `None` if it does not count them.
    pub free_files: Option<u64>,
    pub can_execute: bool,
}

/// Writes out what C code in this process has printed.
pub(crate) fn flush_c_streams() {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

pub(crate) fn resident_bytes(pid: u32) -> u64 {
    let mut system = System::new();
    let pid = Pid::from_u32(pid);
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}

/// The machine's memory, or its container's if that is less.
pub(crate) fn memory_bytes() -> u64 {
    let system = system_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}

/// The least of the limits that are set on this process's memory and on its container's.
pub(crate) fn memory_limit() -> Option<u64> {
    let container = Some(memory_bytes()).filter(|bytes| *bytes < system_memory().total_memory());
    platform::process_memory_limit().into_iter().chain(container).min()
}

/// What this process may use.
pub(crate) fn usable_memory() -> u64 {
    static BYTES: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| memory_limit().unwrap_or_else(memory_bytes));
    *BYTES
}

pub(crate) fn available_bytes() -> u64 {
    system_memory().available_memory()
}

fn system_memory() -> System {
    System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()))
}

pub(crate) fn system_name() -> String {
    let name = System::long_os_version().unwrap_or_else(|| std::env::consts::OS.into());
    format!("{name}, {}", std::env::consts::ARCH)
}

pub(crate) fn processor_name() -> String {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim()).to_owned()
}

/// `work` on each item, at most `jobs` at a time. The results are in the order of the items.
pub(crate) fn in_parallel<T: Sync, R: Send>(items: &[T], jobs: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len());
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let spawn =
            |_| scope.spawn(|| std::iter::from_fn(take).map(|index| (index, work(&items[index]))).collect::<Vec<_>>());
        let threads: Vec<_> = (0..jobs.min(items.len())).map(spawn).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub(crate) fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

/// How many threads can run at once.
pub(crate) fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}
