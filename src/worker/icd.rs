//! Making the loader offer one driver, and checking that it did.

use std::ffi::{c_char, c_void};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

use anyhow::Context;
use libloading::Library;

use crate::os;

/// Tells a child which library it was meant to get.
const SELECTED: &str = "CLREDUCE_SELECTED_DRIVER";
const MAX_PLATFORMS: usize = 64;

/// Oclgrind's driver. `CLREDUCE_OCLGRIND` names it; set and empty, it means that there is none.
pub(crate) fn find_oclgrind() -> Option<PathBuf> {
    if let Some(given) = std::env::var_os("CLREDUCE_OCLGRIND") {
        return Some(PathBuf::from(given)).filter(|path| path.is_file());
    }
    let beside_command = which::which("oclgrind").ok().and_then(|command| Some(command.parent()?.parent()?.to_owned()));
    let prefixes = beside_command.into_iter().chain(["/usr".into(), "/usr/local".into()]);
    let name = libloading::library_filename("oclgrind-rt-icd");
    prefixes
        .flat_map(|prefix| ["lib/oclgrind", "lib", "lib64", "bin"].map(|folder| prefix.join(folder).join(&name)))
        .find(|library| library.is_file())
}

/// `library` may be an `.icd` file. `folder` takes the files that this needs.
pub(crate) fn select(command: &mut Command, library: &str, folder: &Path) -> anyhow::Result<()> {
    let library = match library.ends_with(".icd") {
        true => os::read_text(Path::new(library)).with_context(|| format!("cannot read {library}"))?.trim().to_owned(),
        false => library.to_owned(),
    };
    // A bare name is left to the system's search, and the child works in another folder.
    let library =
        if Path::new(&library).exists() { std::path::absolute(&library)?.display().to_string() } else { library };
    if cfg!(windows) {
        // The loader adds this to the drivers in the registry, which the child then passes over.
        command.env("OCL_ICD_FILENAMES", &library);
    } else {
        let vendors = folder.join("vendors");
        fs::create_dir(&vendors)
            .and_then(|()| fs::write(vendors.join("only.icd"), format!("{library}\n")))
            .with_context(|| super::host_problem::cannot_write(os::folder_of(folder)))?;
        command.env("OCL_ICD_VENDORS", vendors.join("")).env_remove("OCL_ICD_FILENAMES");
    }
    command.env(SELECTED, library);
    Ok(())
}

/// The files that tell this process's loader of its drivers, and the libraries that those name.
pub(super) fn libraries() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    // A loader from conda has its own list.
    let conda = variable("CONDA_PREFIX").map(|prefix| prefix.join("etc/OpenCL/vendors"));
    let chosen = variable("OCL_ICD_VENDORS").or(variable("OPENCL_VENDOR_PATH"));
    let lists =
        chosen.map_or_else(|| conda.into_iter().chain(["/etc/OpenCL/vendors".into()]).collect(), |list| vec![list]);
    let entries = lists.iter().flat_map(|list| walkdir::WalkDir::new(list).max_depth(1)).flatten();
    let files = entries.map(walkdir::DirEntry::into_path).filter(|file| file.extension() == Some("icd".as_ref()));
    files.flat_map(|file| os::read_text(&file).map(|name| [file, name.trim().into()])).flatten().collect()
}

/// Leaves the platforms that the selected library, if any, calls its own. It is an error if there are none.
pub(super) fn keep_selected(platforms: &mut Vec<*mut c_void>) -> Result<(), String> {
    let Ok(library) = std::env::var(SELECTED) else { return Ok(()) };
    if platforms.is_empty() {
        return Ok(());
    }
    let own = platforms_of(&library).map_err(|error| {
        format!("{library} gives no OpenCL device: {error:#}\nCheck that it is an ICD library or .icd file, and that the libraries it needs are installed.")
    })?;
    platforms.retain(|platform| own.contains(platform));
    if platforms.is_empty() {
        return Err(format!(
            "--driver did not take effect: the OpenCL loader offers other drivers, but not {library}\nLeave OCL_ICD_VENDORS and OCL_ICD_FILENAMES out of --env. Some loaders ignore them, and so does Windows' for an administrator."
        ));
    }
    Ok(())
}

/// Asks as a loader does, by `cl_khr_icd`.
fn platforms_of(library: &str) -> anyhow::Result<Vec<*mut c_void>> {
    type List = unsafe extern "system" fn(u32, *mut *mut c_void, *mut u32) -> i32;
    type Find = unsafe extern "system" fn(*const c_char) -> Option<List>;
    let mut platforms = vec![null_mut(); MAX_PLATFORMS];
    let mut count = 0;
    // SAFETY: this process exists to run the library's code. The types are the extension's, and it is never unloaded.
    unsafe {
        let library = std::mem::ManuallyDrop::new(Library::new(library)?);
        let find = library.get::<Find>(b"clGetExtensionFunctionAddress")?;
        let list = find(c"clIcdGetPlatformIDsKHR".as_ptr()).context("it lacks clIcdGetPlatformIDsKHR")?;
        list(0, null_mut(), &mut count);
        platforms.truncate(count as usize);
        list(platforms.len() as u32, platforms.as_mut_ptr(), null_mut());
    }
    Ok(platforms)
}
