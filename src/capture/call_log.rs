//! What a process is doing with OpenCL, in a file that it maps. So this costs a call no message, and can be read while
//! the process hangs, or after it has died.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};

use memmap2::MmapMut;

use crate::api::CallId;

pub(crate) const SITE_BITS: u32 = 16;

/// Empty at first.
#[repr(transparent)]
pub(crate) struct CallSlot(AtomicU64);

impl CallSlot {
    pub fn get(&self) -> Option<CallId> {
        let word = self.0.load(Relaxed);
        (word != 0).then_some(CallId { number: word >> SITE_BITS, site: (word % (1 << SITE_BITS)) as u32 })
    }

    pub fn set(&self, call: Option<CallId>) {
        self.0.store(call.map_or(0, CallSlot::word), Relaxed);
    }

    /// Sets it if it is empty, and says whether it was.
    pub fn claim(&self, call: CallId) -> bool {
        self.0.compare_exchange(0, CallSlot::word(call), Relaxed, Relaxed).is_ok()
    }

    fn word(call: CallId) -> u64 {
        call.number << SITE_BITS | u64::from(call.site)
    }
}

#[repr(C)]
pub(crate) struct ThreadLog {
    /// As the system knows it.
    pub id: AtomicU64,
    pub inside: CallSlot,
    /// The creation of a user event with no status, for which that call waits.
    pub blocked_on: CallSlot,
}

#[repr(C)]
pub(crate) struct CallLog {
    pub calls: AtomicU64,
    /// Those that the driver took.
    pub launches: AtomicU64,
    /// Reads and writes that did not block, and whose host memory was not watched.
    pub unwatched: AtomicU64,
    /// By a call's number, in a ring.
    pub last: [CallSlot; 8],
    /// The last read that the application has not seen end, and the last other command.
    pub in_flight: [CallSlot; 2],
    /// The last command or argument that was refused as invalid.
    pub refused: CallSlot,
    pub refused_with: AtomicI32,
    /// One for each call in progress.
    pub threads: [ThreadLog; 256],
}

pub(crate) struct MappedLog(MmapMut);

impl MappedLog {
    pub fn of(file: &File) -> io::Result<MappedLog> {
        let size = size_of::<CallLog>() as u64;
        if file.metadata()?.len() < size {
            // Bytes that are written have their room on the disk, which a mere length has not.
            io::Write::write_all(&mut &*file, &vec![0; size as usize])?;
        }
        // SAFETY: the file is in a private folder, and is only accessed through atomics.
        unsafe { MmapMut::map_mut(file) }.map(MappedLog)
    }
}

impl Deref for MappedLog {
    type Target = CallLog;

    fn deref(&self) -> &CallLog {
        // SAFETY: the mapping is long enough and starts a page, and any bytes are valid atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}
