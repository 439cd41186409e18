//! Reading people's text, and writing files that are never seen half-written.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    read_text_within(path, 256)
}

pub(crate) fn read_text_within(path: &Path, megabytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take((megabytes << 20) + 1).read_to_end(&mut bytes)? as u64 > megabytes << 20 {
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

/// Each file holds either all of its old content or all of the new. None is replaced until all have been
/// written, so a full disk leaves the old set whole. A link is replaced, and never followed.
pub(crate) fn replace_files(folder: &Path, files: &[(String, impl AsRef<[u8]>)]) -> io::Result<()> {
    let partial = |name: &str| folder.join(format!(".{name}.partial"));
    let written = files.iter().try_for_each(|(name, content)| {
        let _ = fs::remove_file(partial(name));
        let mut file = File::create_new(partial(name))?;
        file.write_all(content.as_ref())?;
        file.sync_all()
    });
    let renamed =
        written.and_then(|()| files.iter().try_for_each(|(name, _)| fs::rename(partial(name), folder.join(name))));
    renamed.inspect_err(|_| files.iter().for_each(|(name, _)| drop(fs::remove_file(partial(name)))))
}

/// Makes a folder whose name is clreduce's choice, so that a link in its place is not the user's.
pub(crate) fn make_own_folder(path: &Path) -> io::Result<()> {
    refuse_link(path)?;
    fs::create_dir_all(path)
}

fn refuse_link(path: &Path) -> io::Result<()> {
    match path.is_symlink() {
        true => Err(io::Error::other(format!("{} is a link, which clreduce does not write through", path.display()))),
        false => Ok(()),
    }
}

/// The lock lasts until the file is dropped or the process dies. `None` if another process holds it.
pub(crate) fn lock(path: &Path) -> io::Result<Option<File>> {
    refuse_link(path)?;
    // Reading too, so that a pipe in its place does not block.
    let file = File::create_new(path).or_else(|_| File::options().read(true).write(true).open(path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
