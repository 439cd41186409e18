//! Runs the system's C preprocessor, with the macros that the driver defines.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;

use super::probe::{Probe, tested_names};
use super::{LineMap, Macros, Options, SourceFile, Text, check_limits};
use crate::os;

/// A `#pragma unroll N` is passed through a second time as this word, so that `N` is expanded.
const UNROLL: &str = "__clreduce_unroll";

#[derive(Debug, thiserror::Error)]
#[error("{name} does not preprocess:\n{log}\nAdd the -D and -I options that your application builds it with.")]
pub(crate) struct Rejection {
    name: String,
    log: String,
}

pub(crate) struct Preprocessor {
    pub program: PathBuf,
}

impl Preprocessor {
    /// clang comes first: most drivers are built on it, and answer `__has_attribute` as it does.
    pub fn find() -> Option<Preprocessor> {
        ["clang", "cc", "gcc", "cpp", "cl"]
            .into_iter()
            .find_map(|name| which::which(name).ok())
            .map(|program| Preprocessor { program })
    }

    /// `ask` runs a probe on the driver.
    pub fn expand(
        &self,
        file: &SourceFile,
        options: &Options,
        ask: &dyn Fn(Probe) -> anyhow::Result<Macros>,
    ) -> anyhow::Result<Text> {
        let (mut names, mut asked, mut macros) = (tested_names(&file.text), BTreeSet::new(), Macros::new());
        let mut scanned = HashSet::new();
        // What the driver defines decides which files are included, and those may test more names.
        let (output, failure) = loop {
            let (output, failure) = self.run(&file.text, file.folder(), options, &macros)?;
            for (_, included) in
                output.lines().filter_map(marker).filter(|(_, included)| scanned.insert(included.clone()))
            {
                names.extend(
                    os::read_text(&file.folder().join(included)).map(|text| tested_names(&text)).unwrap_or_default(),
                );
            }
            let new: BTreeSet<String> = names.difference(&asked).cloned().collect();
            let answers = if new.is_empty() { Macros::new() } else { ask(Probe::new(&new))? };
            if answers.is_empty() {
                break (output, failure);
            }
            asked.extend(new);
            macros.extend(answers);
        };
        if let Some(log) = failure {
            return Err(Rejection { name: file.name(), log: log.replace(MAIN, &file.name()) }.into());
        }
        let output = self.expand_unroll_counts(output, file.folder())?;
        let text = without_markers(&output, file);
        check_limits(&format!("{}, preprocessed,", file.name()), text.source.len(), &text.source)?;
        Ok(text)
    }

    /// The output, which keeps line markers and `#define`s, and the log if it failed.
    fn run(
        &self,
        text: &str,
        folder: &Path,
        options: &Options,
        macros: &Macros,
    ) -> anyhow::Result<(String, Option<String>)> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let input = scratch.path().join("input.c");
        let predefined: String =
            macros.iter().map(|(name, value)| format!("#ifndef {name}\n#define {name} {value}\n#endif\n")).collect();
        std::fs::write(&input, format!("{predefined}#line 1 \"{MAIN}\"\n{text}\n"))
            .context("cannot write a temporary file")?;
        let is_microsoft = self.program.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("cl"));
        let flags: &[&str] = if is_microsoft {
            &["-nologo", "-E", "-u", "-X", "-Zc:preprocessor"]
        } else {
            &["-E", "-dD", "-undef", "-nostdinc", "-w"]
        };
        let includes = [Path::new(".")].into_iter().chain(options.includes.iter().map(PathBuf::as_path));
        let mut command = Command::new(&self.program);
        command
            .args(flags)
            .args(&options.definitions)
            .args(includes.flat_map(|folder| [OsString::from("-I"), folder.into()]));
        let done = command
            .arg(input)
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        Ok((
            os::decode_text(&done.stdout),
            (!done.status.success()).then(|| os::decode_text(&done.stderr).trim_end().to_owned()),
        ))
    }

    /// Drivers expand macros in a loop pragma, but a plain preprocessor does not.
    fn expand_unroll_counts(&self, output: String, folder: &Path) -> anyhow::Result<String> {
        let count = |line: &str| {
            line.trim_start()
                .strip_prefix("#pragma unroll")
                .filter(|count| count.contains(char::is_alphabetic))
                .map(str::to_owned)
        };
        if !output.lines().any(|line| count(line).is_some()) {
            return Ok(output);
        }
        let again = output.lines().filter_map(|line| {
            count(line).map(|count| format!("{UNROLL}{count}")).or(is_definition(line).then(|| line.to_owned()))
        });
        let (expanded, _) =
            self.run(&again.collect::<Vec<_>>().join("\n"), folder, &Options::default(), &Macros::new())?;
        let mut counts = expanded.lines().filter_map(|line| line.strip_prefix(UNROLL));
        let rewrite = |line: &str| {
            count(line).and_then(|_| counts.next()).map_or(line.to_owned(), |count| format!("#pragma unroll{count}"))
                + "\n"
        };
        Ok(output.lines().map(rewrite).collect())
    }
}

/// The name under which the preprocessor knows the main file. It is what `__FILE__` gives, so it is not the user's.
const MAIN: &str = "<kernel>";

fn is_definition(line: &str) -> bool {
    line.starts_with("#define ") || line.starts_with("#undef ")
}

/// `# 12 "file"`, or Microsoft's `#line 12 "file"`.
fn marker(line: &str) -> Option<(usize, String)> {
    let (number, rest) =
        line.trim_start().strip_prefix('#')?.trim_start_matches("line").trim_start().split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0.replace("\\\\", "\\").replace("\\\"", "\"")))
}

fn without_markers(output: &str, file: &SourceFile) -> Text {
    let mut text = Text { source: String::new(), map: LineMap::of_file(file.name()) };
    let (mut written, mut from, mut number, mut is_in_step) = (0, file.name(), 1, true);
    for line in output.lines() {
        if let Some((first, name)) = marker(line) {
            let beside = || {
                file.folder()
                    .join(name.trim_start_matches("./"))
                    .display()
                    .to_string()
                    .trim_start_matches("./")
                    .to_owned()
            };
            (from, number, is_in_step) = (if name == MAIN { file.name() } else { beside() }, first, false);
            continue;
        }
        if line.trim().is_empty() || is_definition(line) {
            is_in_step = false;
        } else {
            written += 1;
            if !std::mem::replace(&mut is_in_step, true) {
                text.map.runs.push((written, from.clone(), number));
            }
            text.source.extend([line, "\n"]);
        }
        number += 1;
    }
    text
}
