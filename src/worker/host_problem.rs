//! What in a machine can make a sound driver fail.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os;

/// With less than these, a compiler's failure may be the machine's doing.
const MIN_FREE_BYTES: u64 = 16 << 20;
const MIN_FREE_FILES: u64 = 64;
const MIN_MEMORY_BYTES: u64 = 4 << 30;
const MIN_FILE_BYTES: u64 = 16 << 20;
const ELSEWHERE: &str = "Name another folder with TMPDIR, or with --env TMPDIR=FOLDER.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum HostProblem {
    /// The temporary folder has too little room, or too few inodes, for a compiler.
    FullFolder {
        path: String,
        free_bytes: u64,
    },
    NoExec {
        path: String,
    },
    MemoryLimit {
        bytes: u64,
    },
    FileSizeLimit {
        bytes: u64,
    },
}

impl fmt::Display for HostProblem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            HostProblem::FullFolder { path, free_bytes } if *free_bytes >= MIN_FREE_BYTES => {
                write!(f, "the temporary folder {path} has too few inodes left for a compiler\n{ELSEWHERE}")
            }
            HostProblem::FullFolder { path, free_bytes } => write!(
                f,
                "the temporary folder {path} is nearly full: {} KB is too little for a compiler\n{ELSEWHERE}",
                free_bytes >> 10
            ),
            HostProblem::NoExec { path } => write!(
                f,
                "the temporary folder {path} is mounted noexec, so a driver cannot load what it compiles there\n{ELSEWHERE}"
            ),
            HostProblem::MemoryLimit { bytes } => write!(
                f,
                "memory is limited to {} MB, which may be too little for a driver\nRaise `ulimit -v` and `ulimit -d`, or the limit of the container or job.",
                bytes >> 20
            ),
            HostProblem::FileSizeLimit { bytes } => write!(
                f,
                "the size of a file is limited to {} KB, which is too little for a compiler\nRaise `ulimit -f`.",
                bytes >> 10
            ),
        }
    }
}

pub(super) fn cannot_write(folder: &Path) -> String {
    format!("cannot write in the temporary folder {} (name another with TMPDIR)", folder.display())
}

/// Those that a child of this process would meet, which works in these folders.
pub(super) fn find(folders: impl Iterator<Item = PathBuf>) -> Vec<HostProblem> {
    let memory = os::memory_limit().filter(|bytes| *bytes < MIN_MEMORY_BYTES);
    let file_size = os::file_size_limit().filter(|bytes| *bytes < MIN_FILE_BYTES);
    folders
        .filter_map(|folder| Some(of_volume(&folder, os::volume(&folder)?)))
        .flatten()
        .chain(memory.map(|bytes| HostProblem::MemoryLimit { bytes }))
        .chain(file_size.map(|bytes| HostProblem::FileSizeLimit { bytes }))
        .collect()
}

fn of_volume(folder: &Path, os::Volume { free_bytes, free_files, can_execute }: os::Volume) -> Vec<HostProblem> {
    let path = folder.display().to_string();
    let is_full = free_bytes < MIN_FREE_BYTES || free_files.is_some_and(|files| files < MIN_FREE_FILES);
    let full = is_full.then(|| HostProblem::FullFolder { path: path.clone(), free_bytes });
    full.into_iter().chain((!can_execute).then_some(HostProblem::NoExec { path })).collect()
}

#[test]
fn a_volume_needs_room_inodes_and_leave_to_execute() {
    let said = |free_bytes, free_files, can_execute| {
        let found = of_volume(Path::new("/t"), os::Volume { free_bytes, free_files, can_execute });
        found.iter().map(HostProblem::to_string).collect::<String>()
    };
    assert_eq!(said(1 << 30, None, true), "");
    assert!(said(4096, Some(1000), true).contains("/t is nearly full: 4 KB"));
    assert!(said(1 << 30, Some(3), true).contains("inodes"));
    assert!(said(1 << 30, Some(1000), false).contains("noexec"));
}
