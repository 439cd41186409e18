//! The files that a case was read from, and which of them are private.
//!
//! A stranger's kernel can include any file of the user's, and a launch file can name any as data. So a file that is
//! hidden, or outside the kernel's folder, is private, unless it is a header or the user has named it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{GivenLaunch, LaunchRequest};
use crate::os;
use crate::source::SourceFile;

/// Each by its real path, so that no link hides where it is.
#[derive(Clone, Default)]
pub(crate) struct InputFiles {
    kernel: Option<PathBuf>,
    launch: Option<PathBuf>,
    script: Option<PathBuf>,
    pub included: Vec<PathBuf>,
    /// The macros that options define, which are as public as the kernel.
    pub definitions: Vec<String>,
    /// Each with the digest of the data that it gave.
    data: Vec<(PathBuf, blake3::Hash)>,
    kernel_folder: PathBuf,
    /// Files and folders that the user named on the command line.
    named: Vec<PathBuf>,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

fn is_header(path: &Path) -> bool {
    regex::regex!(r"(?i)\.(h|hh|hpp|hxx|cl|clh|cuh|inc|inl)$").is_match(&path.to_string_lossy())
}

impl InputFiles {
    pub fn new(kernel: &SourceFile, request: &LaunchRequest) -> InputFiles {
        let launch = request.file.as_deref();
        // Data lies beside its launch file. One that comes through a pipe has no folder.
        let launch_folder = launch.filter(|path| path.is_file()).map(os::folder_of);
        let named = [launch, launch_folder, kernel.path.as_deref().filter(|_| !request.is_kernel_found)];
        InputFiles {
            kernel: kernel.path.as_deref().map(real),
            launch: request.file_for(kernel.path.as_deref()).as_deref().map(real),
            kernel_folder: real(kernel.folder()),
            named: named
                .into_iter()
                .flatten()
                .chain(request.published.iter().map(PathBuf::as_path))
                .map(real)
                .collect(),
            ..InputFiles::default()
        }
    }

    pub fn add_data(&mut self, given: &GivenLaunch) {
        self.data.extend(given.file.data_files.iter().map(|(path, digest)| (real(path), *digest)));
    }

    pub fn add_script(&mut self, script: &Path) {
        self.script = Some(real(script));
    }

    /// Those that the kernel led to.
    fn found(&self) -> impl Iterator<Item = &PathBuf> {
        self.launch.iter().chain(&self.included).chain(self.data.iter().map(|(path, _)| path))
    }

    pub fn all(&self) -> BTreeSet<PathBuf> {
        self.found().chain(&self.kernel).chain(&self.script).cloned().collect()
    }

    fn is_private(&self, path: &Path) -> bool {
        let is_in_view = |folder: &PathBuf| {
            let below = path.strip_prefix(folder);
            below.is_ok_and(|below| below.iter().all(|name| !name.as_encoded_bytes().starts_with(b".")))
        };
        // Such as `/dev/zero`.
        let is_device = !path.is_file();
        !(is_header(path) || is_device || is_in_view(&self.kernel_folder) || self.named.iter().any(is_in_view))
    }

    /// The texts that the source is made of: the private ones, and the others.
    pub fn texts(&self) -> (Vec<&PathBuf>, Vec<&PathBuf>) {
        let linked = self.kernel.iter().filter(|_| self.is_kernel_private());
        self.included.iter().chain(linked).partition(|path| self.is_private(path))
    }

    /// A kernel that was found in a folder may be a link to any file.
    pub fn is_kernel_private(&self) -> bool {
        self.kernel.as_ref().is_some_and(|path| self.is_private(path))
    }

    /// The private file that this data came from, if any.
    pub fn private_origin(&self, data: blake3::Hash) -> Option<&PathBuf> {
        let files = self.data.iter().filter(|(_, digest)| *digest == data).map(|(path, _)| path);
        files.chain(&self.launch).find(|path| self.is_private(path))
    }

    /// Whether a message about the case may quote a private file.
    pub fn has_private(&self) -> bool {
        self.is_kernel_private() || self.found().any(|path| self.is_private(path))
    }

    /// Names the headers from elsewhere, which the user may not have thought of.
    pub fn warning(&self) -> Option<String> {
        let is_foreign = |path: &&PathBuf| is_header(path) && !path.starts_with(&self.kernel_folder);
        let foreign: BTreeSet<&PathBuf> = self.found().chain(&self.kernel).filter(is_foreign).collect();
        let list: String = foreign.iter().map(|path| format!("\n  {}", path.display())).collect();
        (!list.is_empty()).then(|| {
            format!("These headers are from outside the kernel's folder, and parts of them may be in the result:{list}")
        })
    }
}
