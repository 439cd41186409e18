//! The files that a case was read from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::source::SourceFile;

/// Each by its real path, so that no link hides where it is.
#[derive(Clone, Default)]
pub(crate) struct Reads {
    /// The kernel's file, and a launch file that the user named.
    named: BTreeSet<PathBuf>,
    /// Those that the user's files led to.
    found: BTreeSet<PathBuf>,
    home: PathBuf,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

impl Reads {
    pub(super) fn new(kernel: &SourceFile, launch: Option<&PathBuf>) -> Reads {
        let named = kernel.path.iter().chain(launch).map(|path| real(path)).collect();
        let mut reads = Reads { named, found: BTreeSet::new(), home: real(kernel.folder()) };
        reads.add(kernel.path.iter().filter(|path| path.is_symlink()));
        reads
    }

    pub(super) fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        self.found.extend(paths.into_iter().map(|path| real(path)));
    }

    pub fn all(&self) -> BTreeSet<&PathBuf> {
        self.named.iter().chain(&self.found).collect()
    }

    /// A stranger's kernel can name any file of the user's, whose content may then be in what the user posts.
    pub fn warning(&self) -> Option<String> {
        let outside = self.found.iter().filter(|path| !path.starts_with(&self.home));
        let list: String = outside.map(|path| format!("\n  {}", path.display())).collect();
        (!list.is_empty()).then(|| {
            format!("These were read from outside the kernel's folder, and parts of them may be in the result:{list}")
        })
    }
}
