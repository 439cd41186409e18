//! A processor's watchpoint on one byte, for the calling thread. It sends no signal, and only notes where it was hit.
//!
//! A thread has four at most, and a system may allow none.

pub(super) use platform::Watchpoint;

#[derive(Clone, Copy)]
pub(super) enum Trigger {
    Store,
    /// A load or a store.
    Access,
}

/// See `perf_event_open(2)`.
#[cfg(unix)]
mod platform {
    use std::fs::File;
    use std::os::fd::FromRawFd;
    use std::sync::atomic::{AtomicU64, Ordering};

    use memmap2::{MmapOptions, MmapRaw};

    use super::super::Handle;
    use super::Trigger;

    /// The first 72 bytes of `perf_event_attr`.
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sample_period: u64,
        sample_type: u64,
        read_format: u64,
        flags: u64,
        wakeup_events: u32,
        trigger: u32,
        address: u64,
        length: u64,
    }

    const TYPE_BREAKPOINT: u32 = 5;
    const SAMPLE_IP: u64 = 1;
    const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b11 << 5;
    const CLOSE_ON_EXEC: libc::c_ulong = 8;
    const RECORD_SAMPLE: u32 = 9;
    /// Where `data_head` and `data_tail` lie in the first page, in words.
    const HEAD: usize = 128;
    const TAIL: usize = 129;

    pub struct Watchpoint {
        /// A page that describes the ring, and a page of records. It keeps the watchpoint set, with no descriptor.
        ring: Option<MmapRaw>,
        /// A forked child does not get the mapping.
        process: u32,
    }

    impl Watchpoint {
        pub fn at(address: Handle, trigger: Trigger) -> Option<Watchpoint> {
            let attributes = Attributes {
                kind: TYPE_BREAKPOINT,
                size: size_of::<Attributes>() as u32,
                sample_period: 1,
                sample_type: SAMPLE_IP,
                flags: EXCLUDE_KERNEL_AND_HYPERVISOR,
                trigger: match trigger {
                    Trigger::Store => 2,
                    Trigger::Access => 3,
                },
                address: address as u64,
                length: 1,
                ..Attributes::default()
            };
            // SAFETY: the attributes are as long as they say, and the descriptor is new.
            let (file, page) = unsafe {
                let descriptor = libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, CLOSE_ON_EXEC);
                let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor as i32))?;
                (file, libc::sysconf(libc::_SC_PAGESIZE) as usize)
            };
            let ring = MmapOptions::new().len(2 * page).map_raw(&file).ok()?;
            Some(Watchpoint { ring: Some(ring), process: std::process::id() })
        }

        /// The address after each instruction that has hit it since the last look.
        pub fn take_hits(&mut self) -> Vec<Handle> {
            let Some(ring) = self.ring.as_ref().filter(|_| self.process == std::process::id()) else {
                return Vec::new();
            };
            // SAFETY: the mapping starts a page, and the kernel writes only records that are not yet to be read.
            let words: &[AtomicU64] = unsafe { std::slice::from_raw_parts(ring.as_ptr().cast(), ring.len() / 8) };
            let (about, records) = words.split_at(words.len() / 2);
            let word_at = |byte: u64| records[byte as usize / 8 % records.len()].load(Ordering::Relaxed);
            let head = about[HEAD].load(Ordering::Acquire);
            let mut at = about[TAIL].load(Ordering::Relaxed);
            let mut hits = Vec::new();
            while at < head {
                // A header has the record's type first, and its size last.
                let header = word_at(at);
                hits.extend((header as u32 == RECORD_SAMPLE).then(|| word_at(at + 8) as Handle));
                at += (header >> 48).max(8);
            }
            about[TAIL].store(head, Ordering::Release);
            hits.dedup();
            hits
        }
    }

    impl Drop for Watchpoint {
        fn drop(&mut self) {
            if self.process != std::process::id() {
                std::mem::forget(self.ring.take());
            }
        }
    }
}

/// There a hit is an exception, which the application could see.
#[cfg(windows)]
mod platform {
    use super::super::Handle;
    use super::Trigger;

    pub enum Watchpoint {}

    impl Watchpoint {
        pub fn at(_: Handle, _: Trigger) -> Option<Watchpoint> {
            None
        }

        pub fn take_hits(&mut self) -> Vec<Handle> {
            match *self {}
        }
    }
}
