//! What a process that runs a kernel may touch. On a CPU driver a kernel is native code, and it may be a stranger's.
//!
//! It writes only in its own folder, and reads nothing in the home folder but the driver. It confines itself before
//! it loads the driver, because Landlock does not reach the threads that exist by then.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Driver, icd};
use crate::{drivers, os};

/// If this is set, a worker keeps all of the user's rights.
pub(crate) const UNCONFINED: &str = "CLREDUCE_WORKER_UNCONFINED";
/// Lists of paths, in the form of `PATH`, that a worker may use besides.
const READS: &str = "CLREDUCE_WORKER_READS";
const WRITES: &str = "CLREDUCE_WORKER_WRITES";

/// The home folder as the supervisor has it. `--env` may give the driver another `HOME`.
const REAL_HOME: &str = "CLREDUCE_WORKER_HOME";

pub(crate) const ADVICE: &str = "Name the folders that the driver needs in CLREDUCE_WORKER_READS or CLREDUCE_WORKER_WRITES. \
    If you trust the kernel, CLREDUCE_WORKER_UNCONFINED=1 lifts all limits.";

/// Sets a command up to be confined to `folder`. The paths in `--env` are meant for the driver, so it may read them.
pub(super) fn prepare(command: &mut Command, driver: &Driver, folder: &Path) {
    command.current_dir(folder).env("TMPDIR", folder).env("XDG_CACHE_HOME", folder);
    command.env(REAL_HOME, env::home_dir().unwrap_or_default());
    let inherited = env::var_os(READS).unwrap_or_default();
    let given = driver.env.iter().filter(|(key, _)| key != "TMPDIR").flat_map(|(_, value)| env::split_paths(value));
    let paths = given.chain(env::split_paths(&inherited)).filter(|path| path.is_absolute());
    command.env(READS, env::join_paths(paths).unwrap_or_default());
}

/// Runs a program that has a kernel in it.
pub(crate) fn run(program: &Path) -> io::Result<i32> {
    enter(Some(program))?;
    os::run_instead(program)
}

/// The working folder is the process's own.
pub(super) fn enter(program: Option<&Path>) -> io::Result<()> {
    if env::var_os(UNCONFINED).is_some_and(|value| !value.is_empty() && value != "0") {
        return Ok(());
    }
    // PoCL makes this folder when it starts, which is too late if that is outside the process's own.
    let work_folder = env::var_os(drivers::WORK_FOLDER).map(PathBuf::from);
    let work_folder = work_folder.filter(|folder| std::fs::create_dir_all(folder).is_ok());
    let writable: Vec<PathBuf> = [".".into()].into_iter().chain(work_folder).chain(listed(WRITES)).collect();
    let home =
        env::var_os(REAL_HOME).and_then(|home| std::fs::canonicalize(home).ok()).filter(|home| home.parent().is_some());
    let mut readable: Vec<PathBuf> = home.iter().flat_map(|home| driver_folders(home)).collect();
    readable.extend(listed(READS).into_iter().chain(program.map(Path::to_owned)));
    os::confine(&writable, home.as_deref(), &readable)
}

fn listed(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// Where the loader, the drivers and their tools lie in the home folder.
fn driver_folders(home: &Path) -> Vec<PathBuf> {
    let is_for_drivers = regex::regex!(
        r"^(PATH|LD_(LIBRARY_PATH|PRELOAD)|CONDA_PREFIX|(OCL|OPENCL|CL|POCL|OCLGRIND|GALLIUM|LIBGL|ROCM|HIP|CUDA)_\w+)$"
    );
    let variables =
        env::vars_os().filter_map(|(key, _)| key.into_string().ok()).filter(|key| is_for_drivers.is_match(key));
    let named = variables.flat_map(|key| listed(&key)).chain(icd::libraries());
    let real = named.filter_map(|path| path.canonicalize().ok()).filter(|path| path.starts_with(home) && path != home);
    real.flat_map(|path| installation(&path, home)).collect()
}

/// A driver finds its headers and tools from the prefix that it is installed under.
fn installation(path: &Path, home: &Path) -> Vec<PathBuf> {
    let is_libraries = |folder: &&Path| folder.file_name().is_some_and(|name| name == "lib" || name == "lib64");
    let below_home = path.ancestors().take_while(|folder| *folder != home);
    let Some(prefix) = below_home.filter(is_libraries).last().and_then(Path::parent) else {
        // A library needs its neighbours.
        let folder = Some(os::folder_of(path)).filter(|folder| path.is_file() && *folder != home);
        return vec![folder.unwrap_or(path).into()];
    };
    // These two prefixes hold the user's own files too.
    if prefix == home || prefix == home.join(".local") {
        return ["lib", "lib64", "bin", "include", "etc/OpenCL", "share/pocl"].map(|part| prefix.join(part)).into();
    }
    vec![prefix.into()]
}

#[test]
fn a_driver_opens_its_own_installation_and_never_the_home_folder() {
    let opened = |path: &str| installation(Path::new(path), Path::new("/lib/me"));
    assert_eq!(opened("/lib/me/conda/env/lib/intel/libocl.so"), [Path::new("/lib/me/conda/env")]);
    assert_eq!(opened("/lib/me/.cargo/bin"), [Path::new("/lib/me/.cargo/bin")]);
    for prefix in ["/lib/me", "/lib/me/.local"] {
        let folders = opened(&format!("{prefix}/lib/libpocl.so"));
        assert!(folders.contains(&Path::new(prefix).join("share/pocl")), "{folders:?}");
        assert!(!folders.iter().any(|folder| Path::new(prefix).join("share/keyrings").starts_with(folder)));
    }
}
