//! Reading people's files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Opening a pipe may never end, and a device may never run dry.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    read_text_within(open_regular(path)?, 256)
}

pub(crate) fn read_text_within(file: File, megabytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if file.take((megabytes << 20) + 1).read_to_end(&mut bytes)? as u64 > megabytes << 20 {
        return Err(io::Error::other(format!("it is larger than clreduce's limit of {megabytes} MB")));
    }
    Ok(decode_text(&bytes))
}

/// UTF-8, or UTF-16 with a byte order mark. Other bytes, such as Latin-1 in a comment, become U+FFFD.
pub(crate) fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.trim_end_matches('\0').replace("\r\n", "\n").replace('\r', "\n")
}

/// The folder that holds a file, also for a bare name.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// From the working folder, if it lies in that.
pub(crate) fn shown_path(path: &str) -> String {
    let folder = std::env::current_dir().unwrap_or_default();
    Path::new(path).strip_prefix(folder).map_or(path.into(), |rest| rest.display().to_string())
}
