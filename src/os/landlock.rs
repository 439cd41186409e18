//! Gives up this process's rights for good, with Linux's Landlock.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};

/// An older kernel enforces as much of this as it knows.
const VERSION: ABI = ABI::V10;

/// Leaves the calling thread, and all that it starts, only these: `writable`, the devices, and reading all but `hidden`.
/// `readable` are exceptions to `hidden`. There is no network, and no signal or socket reaches another process.
pub(crate) fn confine(writable: &[PathBuf], hidden: Option<&Path>, readable: &[PathBuf]) -> io::Result<()> {
    let reading = AccessFs::from_read(VERSION);
    let driving = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let public = hidden.map_or_else(|| vec!["/".into()], all_but);
    let restrict = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(VERSION))?
            .handle_access(AccessNet::from_all(VERSION))?
            .scope(Scope::from_all(VERSION))?
            .create()?
            .add_rules(path_beneath_rules(public.iter().chain(readable), reading))?
            .add_rules(path_beneath_rules(devices(), driving))?
            .add_rules(path_beneath_rules(
                writable,
                AccessFs::from_all(VERSION) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
            ))?
            .restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    // A rule on a link would be one on its target, which may be what is kept out.
    entries.map(|entry| entry.path()).filter(|path| !path.is_symlink())
}

/// Landlock can only allow. So to hide a folder is to allow all that lies beside it, and beside each of its parents.
fn all_but(hidden: &Path) -> Vec<PathBuf> {
    // Some systems let nobody list `/home`. Nothing there is allowed then.
    hidden.ancestors().skip(1).flat_map(entries).filter(|path| !hidden.starts_with(path)).collect()
}

/// Each vendor has its own names, so this leaves out what is surely no accelerator: disks, terminals and shared files.
fn devices() -> impl Iterator<Item = PathBuf> {
    use std::os::unix::fs::FileTypeExt;
    let others = regex::regex!(
        r"^/dev/(shm|mqueue|hugepages|pts|ptmx|tty.*|vcs.*|console|k?mem|kmsg|port|u?input|mapper|bsg|sg\d+|nvme.*)$"
    );
    let is_device =
        |path: &PathBuf| path.metadata().is_ok_and(|about| about.is_dir() || about.file_type().is_char_device());
    entries(Path::new("/dev")).filter(is_device).filter(|path| !others.is_match(&path.to_string_lossy()))
}
