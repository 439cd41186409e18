//! Finding the kernels' files, and naming them.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

/// Every `count`-th file, from the one at `index`.
#[derive(Clone, Copy)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

/// In one order on every machine, and without clreduce's own results.
pub(crate) fn find_kernels(paths: &[PathBuf], out: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let out = std::fs::canonicalize(out).ok();
    let is_results = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && (entry.path().join(".state.json").exists() || std::fs::canonicalize(entry.path()).ok() == out)
    };
    let mut kernels = Vec::new();
    for path in paths {
        for entry in walkdir::WalkDir::new(path).into_iter().filter_entry(|entry| !is_results(entry)) {
            let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
            let is_kernel = entry.depth() == 0
                || entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl"));
            kernels.extend((is_kernel && entry.path().is_file()).then(|| entry.into_path()));
        }
    }
    kernels.sort();
    kernels.dedup();
    if kernels.is_empty() {
        bail!(
            "there is no .cl file in {}",
            paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
        );
    }
    Ok(kernels)
}

/// The file's stem, or its folder's name where that says more. It is safe in a link.
pub(super) fn short_name(path: &Path) -> String {
    let name = path
        .file_stem()
        .filter(|stem| *stem != "kernel")
        .or(path.parent().and_then(Path::file_name))
        .unwrap_or("kernel".as_ref());
    name.to_string_lossy()
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
        .take(60)
        .collect()
}
