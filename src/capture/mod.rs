//! Cases from applications: recorded by clreduce's own loader layer, or by Intel's Intercept Layer.

mod dump;
// It is built into a library of its own; this is only so that the formatter and the linter see it.
#[cfg(test)]
mod layer;
mod program;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, bail};

use crate::job::Narrator;
use crate::oracle::DriverSide;
use crate::os;
use crate::problem::Problem;
use dump::Converter;

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer"));

pub(crate) struct Filter {
    /// Empty means all.
    pub kernels: Vec<String>,
    pub skip: u64,
    pub per_kernel: u64,
    pub most_bytes: u64,
}

pub(crate) struct Captured {
    pub exit_code: u8,
    pub cases: Vec<PathBuf>,
}

/// `side` gives the driver whose macros are assumed in reading the kernels' signatures.
pub(crate) fn capture(
    application: &[OsString],
    out: &Path,
    filter: &Filter,
    side: &dyn Fn() -> Option<DriverSide>,
    narrator: &dyn Narrator,
) -> anyhow::Result<Captured> {
    if !os::CAN_CAPTURE {
        bail!(
            "capture is not available on this system\nRecord the launch with Intel's OpenCL Intercept Layer (CaptureReplay), and then use `clreduce import`."
        );
    }
    let [program, arguments @ ..] = application else { bail!("name the application after --") };
    fs::create_dir_all(out)
        .with_context(|| format!("cannot make {}; choose another folder with --out", out.display()))?;
    let dump = tempfile::Builder::new()
        .prefix(".dump-")
        .tempdir_in(out)
        .with_context(|| format!("cannot write to {}", out.display()))?;
    // Not under `out`, whose path may hold the colon that separates layers.
    let unpacked = tempfile::Builder::new().prefix("clreduce-").tempdir()?;
    let layer = unpacked.path().join("libclreduce_capture.so");
    fs::write(&layer, LAYER)?;

    let others = std::env::var_os("OPENCL_LAYERS").filter(|layers| !layers.is_empty());
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env("OPENCL_LAYERS", std::env::join_paths(others.iter().flat_map(std::env::split_paths).chain([layer]))?);
    // A cached binary would hide the source.
    command.envs([("PYOPENCL_NO_CACHE", "1"), ("OPENCV_OPENCL_CACHE_ENABLE", "false")]);
    command
        .env("CLREDUCE_CAPTURE_DUMP", std::path::absolute(&dump)?)
        .env("CLREDUCE_CAPTURE_KERNELS", filter.kernels.join(","));
    for (name, value) in [("SKIP", filter.skip), ("LAUNCHES", filter.per_kernel), ("BYTES", filter.most_bytes)] {
        command.env(format!("CLREDUCE_CAPTURE_{name}"), value.to_string());
    }
    let _tidying = os::Tidying::begin();
    let status = command.spawn().and_then(wait).with_context(|| format!("cannot run {}", program.display()));

    let notes = os::read_text(&dump.path().join("notes")).unwrap_or_default();
    notes.lines().filter(|note| *note != "started").for_each(|note| narrator.say(&format!("note: {note}")));
    if notes.is_empty() && status.is_ok() {
        narrator.say("note: the layer never started. Either the application made no OpenCL call, or its loader has no layers (ocl-icd has them from 2.3).");
    }
    let mut converter = Converter::new(out, side, narrator);
    let mut cases = Vec::new();
    for folder in dump::find(dump.path()) {
        if os::is_terminating() {
            narrator.say(&format!("note: `clreduce import {}` converts the rest", dump.keep().display()));
            bail!(Problem::Interrupted);
        }
        cases.extend(converter.convert_or_note(&folder));
        let _ = fs::remove_dir_all(folder);
    }
    drop(dump);
    // It goes only if it is empty.
    let _ = fs::remove_dir(out);
    anyhow::ensure!(!os::is_terminating(), Problem::Interrupted);
    Ok(Captured { exit_code: os::exit_code(status?), cases })
}

/// Ctrl-C reaches the application by itself, and it may take its time over that.
fn wait(mut application: Child) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = application.try_wait()? {
            return Ok(status);
        } else if os::is_terminating() {
            os::terminate(&mut application);
            return Ok(ExitStatus::default());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn import(
    dump: &Path,
    out: &Path,
    side: &dyn Fn() -> Option<DriverSide>,
    narrator: &dyn Narrator,
) -> anyhow::Result<Vec<PathBuf>> {
    fs::read_dir(dump).with_context(|| format!("cannot read the folder {}", dump.display()))?;
    let (folders, mut converter) = (dump::find(dump), Converter::new(out, side, narrator));
    let cases: Vec<PathBuf> = match &folders[..] {
        [] => bail!(
            "{} holds no launch of the Intercept Layer\nRun the application with CaptureReplay on, and name the folder that has worksizes.txt, or one above it.",
            dump.display()
        ),
        [only] => vec![converter.convert(only).with_context(|| only.display().to_string())?],
        several => several.iter().filter_map(|folder| converter.convert_or_note(folder)).collect(),
    };
    anyhow::ensure!(!cases.is_empty(), "no launch in {} could be converted", dump.display());
    Ok(cases)
}
