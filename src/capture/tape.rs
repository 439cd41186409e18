//! A process's recorded calls, in files that it maps. So they outlast its crash, and need no descriptor.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use super::wire::WireDevice;
use crate::trace::{Id, TraceCall};

/// For all the data that the calls give and get.
pub(crate) const MAX_BYTES: usize = 64 << 20;
pub(crate) const MAX_CALLS: u32 = 100_000;
const REEL_BYTES: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    Device(WireDevice),
    Began(TraceCall),
    Returned {
        call: Id,
        status: i32,
    },
    /// No later call is recorded, for this reason.
    Stopped(String),
}

fn reel_path(log: &Path, number: usize) -> PathBuf {
    log.with_extension(format!("reel{number}"))
}

/// Each entry follows its length, which is written last.
pub(crate) struct Tape {
    /// The path of the process's log, after which the files are named.
    log: PathBuf,
    reels: usize,
    reel: Option<MmapMut>,
    used: usize,
}

impl Tape {
    pub fn beside(log: PathBuf) -> Tape {
        Tape { log, reels: 0, reel: None, used: 0 }
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let bytes = postcard::to_stdvec(entry).map_err(io::Error::other)?;
        let needed = size_of::<u32>() + bytes.len();
        let reel = match self.reel.take().filter(|reel| self.used + needed <= reel.len()) {
            Some(reel) => reel,
            None => self.new_reel(needed.max(REEL_BYTES))?,
        };
        let (length, rest) = self.reel.insert(reel)[self.used..][..needed].split_at_mut(size_of::<u32>());
        rest.copy_from_slice(&bytes);
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        length.copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.used += needed;
        Ok(())
    }

    fn new_reel(&mut self, size: usize) -> io::Result<MmapMut> {
        let mut file = File::create_new(reel_path(&self.log, self.reels))?;
        // Bytes that are written have their room on the disk, which a mere length has not.
        file.write_all(&vec![0; size])?;
        self.reels += 1;
        self.used = 0;
        // SAFETY: the file is in a private folder, and nothing else writes to it.
        unsafe { MmapMut::map_mut(&file) }
    }
}

pub(crate) fn read(log: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for reel in (0..).map_while(|number| fs::read(reel_path(log, number)).ok()) {
        let mut rest = &reel[..];
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((entry, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
            && let Ok(entry) = postcard::from_bytes(entry)
        {
            entries.push(entry);
            rest = after;
        }
    }
    entries
}

pub(crate) fn remove(log: &Path) {
    (0..).map_while(|number| fs::remove_file(reel_path(log, number)).ok()).for_each(drop);
}
