//! The launch file that `init` writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::os::{self, OutputFolder};

/// `inputs` are real paths. With `may_replace`, another launch file gives way.
pub(crate) fn write_launch_file(
    path: &Path,
    text: &str,
    may_replace: bool,
    inputs: BTreeSet<PathBuf>,
) -> anyhow::Result<()> {
    let name = path.file_name().and_then(|name| name.to_str()).context("the launch file's name must be Unicode")?;
    let write = || {
        let mut folder = OutputFolder::named(os::folder_of(path))?;
        folder.protect(inputs);
        folder.write(&[(name.into(), text)], &|path| may_replace && is_launch_file(path))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// One with a mistake counts too: that is a reason to start again.
fn is_launch_file(path: &Path) -> bool {
    let mark = regex::regex!(r"(?m)^\s*((kernel|global|options)\s*[=:]|\[\[arg\]\])");
    os::read_text(path).is_ok_and(|text| text.trim().is_empty() || mark.is_match(&text))
}
