//! Reading people's text, and writing files that are never seen half-written.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    fs::read(path).map(|bytes| decode_text(&bytes))
}

/// UTF-8, or UTF-16 with a byte order mark. Other bytes, such as Latin-1 in a comment, become U+FFFD.
pub(crate) fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.trim_end_matches('\0').replace("\r\n", "\n").replace('\r', "\n")
}

/// The folder that holds a file, also for a bare name.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Each file holds either all of its old content or all of the new. None is replaced until all have been
/// written, so a full disk leaves the old set whole.
pub(crate) fn replace_files(folder: &Path, files: &[(String, Vec<u8>)]) -> io::Result<()> {
    let partial = |name: &str| folder.join(format!(".{name}.partial"));
    let written = files.iter().try_for_each(|(name, content)| {
        let mut file = File::create(partial(name))?;
        file.write_all(content)?;
        file.sync_all()
    });
    let renamed =
        written.and_then(|()| files.iter().try_for_each(|(name, _)| fs::rename(partial(name), folder.join(name))));
    renamed.inspect_err(|_| files.iter().for_each(|(name, _)| drop(fs::remove_file(partial(name)))))
}

/// The lock lasts until the file is dropped or the process dies. `None` if another process holds it.
pub(crate) fn lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().create(true).truncate(false).write(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
