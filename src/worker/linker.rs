//! A quicker link for variants. PoCL 3.1 has clang link each kernel against the C library, whose symbols take a third of
//! a small build to read; a kernel finds them in its process anyway.

use std::path::Path;
use std::process::Command;
use std::sync::Once;

/// In the child's working folder. It is empty for as long as the process is to do just what an application's would.
const FOLDER: &str = "linker";
/// Where clang looks first for the programs that it runs.
const VARIABLE: &str = "COMPILER_PATH";

pub(super) fn prepare(command: &mut Command, working_folder: &Path) {
    if std::env::var_os(VARIABLE).is_none() {
        command.env(VARIABLE, working_folder.join(FOLDER));
    }
}

/// If it cannot be written or run, clang passes over it. A driver may bring a linker where the system has none.
pub(super) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if which::which("ld").is_ok() && std::fs::create_dir(FOLDER).is_ok() {
            let _ = crate::os::write_program(&Path::new(FOLDER).join("ld"), include_str!("ld.sh"));
        }
    });
}

#[cfg(unix)]
#[test]
fn all_else_reaches_the_system_s_linker_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(which::which("printf").unwrap(), folder.path().join("ld")).unwrap();
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", include_str!("ld.sh"), "ld", "%s|", "-lm", "a *.o", "-lmvec", "-lc"])
        .env("PATH", folder.path());
    assert_eq!(command.output().unwrap().stdout, b"a *.o|-lmvec|");
}
