//! The one way to a path that outlives the run.
//!
//! [`check_writable`] has the rule: clreduce replaces only what it wrote itself, never an input, and never writes
//! through a link. A caller says how it knows its own files, and nothing more.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const LOCK: &str = ".lock";

/// Whether clreduce wrote the regular file at this path.
pub(crate) type IsOwn<'a> = &'a dyn Fn(&Path) -> bool;

fn refusal(path: &Path, why: &str) -> io::Error {
    io::Error::other(format!("{} {why}", path.display()))
}

fn refuse_link(path: &Path) -> io::Result<()> {
    match path.is_symlink() {
        true => Err(refusal(path, "is a link, which clreduce does not write through")),
        false => Ok(()),
    }
}

/// `inputs` are real paths.
fn check_writable(path: &Path, inputs: &BTreeSet<PathBuf>, is_own: IsOwn) -> io::Result<()> {
    refuse_link(path)?;
    let Ok(real) = path.canonicalize() else { return Ok(()) };
    if inputs.contains(&real) {
        return Err(refusal(path, "is an input, and would be overwritten"));
    }
    if !real.is_file() || !is_own(path) {
        return Err(refusal(path, "is in the way, and clreduce did not write it"));
    }
    Ok(())
}

/// A folder that results go into. If this run made it and it stays empty, it is removed again.
pub(crate) struct OutputFolder {
    path: PathBuf,
    inputs: BTreeSet<PathBuf>,
    is_new: bool,
    locks: Vec<File>,
    /// The lock's file, if this run made it and holds it alone.
    own_lock: Option<PathBuf>,
}

impl OutputFolder {
    /// A folder that the user named, who may well mean a link.
    pub fn named(path: &Path) -> io::Result<OutputFolder> {
        let is_new = !path.exists();
        fs::create_dir_all(path)?;
        Ok(OutputFolder { path: path.into(), inputs: BTreeSet::new(), is_new, locks: Vec::new(), own_lock: None })
    }

    /// A folder whose name is clreduce's choice. A link in its place may be a stranger's.
    pub fn chosen(path: &Path) -> io::Result<OutputFolder> {
        refuse_link(path)?;
        OutputFolder::named(path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// These real paths are never written or removed.
    pub fn protect(&mut self, inputs: impl IntoIterator<Item = PathBuf>) {
        self.inputs.extend(inputs);
    }

    /// Keeps all other runs out, until this is dropped or the process dies.
    pub fn lock(&mut self) -> io::Result<()> {
        let path = self.path.join(LOCK);
        let is_new = !path.exists();
        self.take_lock(&path, File::try_lock)?;
        self.own_lock = is_new.then_some(path);
        Ok(())
    }

    /// Lets in only the runs that lock other parts.
    pub fn lock_part(&mut self, part: &str) -> io::Result<()> {
        self.take_lock(&self.path.join(LOCK), File::try_lock_shared)?;
        self.take_lock(&self.path.join(format!("{LOCK}-{part}")), File::try_lock)
    }

    fn take_lock(&mut self, path: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<()> {
        refuse_link(path)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        lock(&file).map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another clreduce is working there"),
            TryLockError::Error(error) => error,
        })?;
        self.locks.push(file);
        Ok(())
    }

    /// Fails as [`write`](Self::write) would, so that a run can be refused before its work.
    pub fn check(&self, name: &str, is_own: IsOwn) -> io::Result<()> {
        check_writable(&self.path.join(name), &self.inputs, is_own)
    }

    /// Each file holds either all of its old content or all of the new. None is replaced until all have been
    /// written, so a full disk leaves the old set whole.
    pub fn write(&self, files: &[(String, impl AsRef<[u8]>)], is_own: IsOwn) -> io::Result<()> {
        let mut staged = Vec::new();
        for (name, content) in files {
            self.check(name, is_own)?;
            let mut file =
                tempfile::Builder::new().suffix(".partial").make_in(&self.path, |path| File::create_new(path))?;
            file.write_all(content.as_ref())?;
            file.as_file().sync_all()?;
            staged.push((file.into_temp_path(), self.path.join(name)));
        }
        staged.into_iter().try_for_each(|(file, path)| Ok(file.persist(path)?))
    }

    /// The same for one file that the user has named.
    pub fn write_file(path: &Path, text: &str, is_own: IsOwn) -> io::Result<()> {
        let name = path.file_name().and_then(|name| name.to_str()).ok_or(io::ErrorKind::InvalidFilename)?;
        OutputFolder::named(super::folder_of(path))?.write(&[(name.into(), text)], is_own)
    }

    /// Leaves what it may not write.
    pub fn remove(&self, name: &str, is_own: IsOwn) {
        if self.check(name, is_own).is_ok() {
            let _ = fs::remove_file(self.path.join(name));
        }
    }

    /// Moves a file of clreduce's that the user has edited out of the way. It gives the new path.
    pub fn set_aside(&self, name: &str) -> io::Result<PathBuf> {
        self.check(name, &|_| true)?;
        let mut paths = (1..).map(|number| self.path.join(format!("edited-{number}-{name}")));
        let path = paths.find(|path| path.symlink_metadata().is_err()).ok_or(io::ErrorKind::AlreadyExists)?;
        fs::rename(self.path.join(name), &path)?;
        Ok(path)
    }

    /// Adds a whole folder at once, under the first of `names` that is free. Runs can do this side by side.
    pub fn add_folder(
        &self,
        names: impl Iterator<Item = String>,
        files: &[(String, impl AsRef<[u8]>)],
    ) -> io::Result<PathBuf> {
        // Another run may have removed it for being empty.
        fs::create_dir_all(&self.path)?;
        let staged = tempfile::Builder::new().suffix(".partial").tempdir_in(&self.path)?;
        super::temporary::fill(staged.path(), files)?;
        for path in names.map(|name| self.path.join(name)).filter(|path| path.symlink_metadata().is_err()) {
            match fs::rename(&staged, &path) {
                Err(_) if path.exists() => continue,
                renamed => return renamed.map(|()| path),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        // While it is still held, so that no other run is left with a lock on a file that is gone.
        if let Some(lock) = &self.own_lock {
            let _ = fs::remove_file(lock);
        }
        self.locks.clear();
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// An empty file to write to bit by bit, which no other run has. A pipe or a standard stream is taken as it is.
pub(crate) fn create_stream(path: &Path, is_own: IsOwn) -> io::Result<File> {
    if super::platform::is_stream(path) {
        return File::options().append(true).open(path);
    }
    check_writable(path, &BTreeSet::new(), is_own)?;
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    // On Windows a lock would keep readers out too.
    if cfg!(unix) && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Err(io::Error::other("another clreduce is writing it"));
    }
    file.set_len(0)?;
    Ok(file)
}
