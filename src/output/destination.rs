//! Where a command's results go.

use std::path::PathBuf;

use crate::os::OutputFolder;

#[derive(Clone)]
pub(crate) struct Destination {
    pub path: PathBuf,
    /// Whether the user chose the path. If not, a link there may be a stranger's.
    pub is_named: bool,
}

impl Destination {
    pub fn new(named: Option<PathBuf>, default: impl Into<PathBuf>) -> Destination {
        Destination { is_named: named.is_some(), path: named.unwrap_or(default.into()) }
    }

    /// `prepare` locks the folder, and checks what is in it.
    pub fn open(&self, prepare: impl FnOnce(&mut OutputFolder) -> std::io::Result<()>) -> anyhow::Result<OutputFolder> {
        let opened = if self.is_named { OutputFolder::named(&self.path) } else { OutputFolder::chosen(&self.path) };
        opened.and_then(|mut folder| prepare(&mut folder).map(|()| folder)).map_err(|error| self.refusal(error))
    }

    pub(super) fn refusal(&self, error: std::io::Error) -> anyhow::Error {
        anyhow::anyhow!("cannot write to {}: {error}\nChoose another folder with --out.", self.path.display())
    }
}
