//! Temporary folders. Each is private to the user.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use tempfile::TempDir;

pub(crate) fn private_folder() -> io::Result<TempDir> {
    private_folder_in(&std::env::temp_dir())
}

pub(crate) fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("clreduce-").tempdir_in(parent)
}

/// Writes files into a folder that is new. A name may have folders in it.
pub(crate) fn fill(folder: &Path, files: &[(String, impl AsRef<[u8]>)]) -> io::Result<()> {
    files.iter().try_for_each(|(name, content)| {
        let path = folder.join(name);
        std::fs::create_dir_all(super::folder_of(&path))?;
        std::fs::write(path, content)
    })
}

/// A private folder that goes even if this process is killed: it belongs to a second process, which waits for that.
pub(crate) struct GuardedFolder {
    pub path: PathBuf,
    guard: Child,
}

impl GuardedFolder {
    pub fn new() -> io::Result<GuardedFolder> {
        let mut command = super::own_command();
        command.args(["worker", "--folder"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        super::detach(&mut command);
        let mut guard = command.spawn()?;
        let name = guard.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok());
        let parent = std::path::absolute(std::env::temp_dir())?;
        let Some(name) = name else {
            guard.wait()?;
            let folder = parent.display();
            return Err(io::Error::other(format!(
                "cannot write in the temporary folder {folder} (name another with TMPDIR)"
            )));
        };
        Ok(GuardedFolder { path: parent.join(name), guard })
    }

    /// Lets the folder outlast this process.
    pub fn keep(mut self) {
        let _ = self.guard.kill();
    }

    /// The second process: makes the folder, prints its name, and removes it once standard input closes.
    pub fn serve() -> io::Result<()> {
        super::platform::ignore_requests_to_end();
        let folder = private_folder()?;
        writeln!(io::stdout(), "{}", folder.path().file_name().unwrap_or_default().display())?;
        io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
    }
}

impl Drop for GuardedFolder {
    fn drop(&mut self) {
        // This closes its standard input first.
        let _ = self.guard.wait();
    }
}
