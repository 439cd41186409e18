//! `import`: reads the dumps of Intel's OpenCL Intercept Layer.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::folders::Folders;
use super::wire::{WireArgument, WireImage, WireLaunch, WireMemory, WireProgram, WireUnit};
use super::{Step, StepPosition};
use crate::launch::{BuildOptions, Sampler};
use crate::os;
use crate::problem::Problem;
use crate::sides::Connections;

/// The new kernels' paths, and notes on them.
pub(crate) fn import(
    dump: &Path,
    out: &os::OutputFolder,
    connections: &Connections,
) -> anyhow::Result<(Vec<PathBuf>, Vec<String>)> {
    fs::read_dir(dump).with_context(|| format!("cannot read the folder {}", dump.display()))?;
    let entries = walkdir::WalkDir::new(dump).sort_by_file_name().into_iter().filter_map(Result::ok);
    let launches: Vec<PathBuf> =
        entries.map(walkdir::DirEntry::into_path).filter(|folder| folder.join("worksizes.txt").is_file()).collect();
    if launches.is_empty() {
        bail!(
            "{} holds no launch of the Intercept Layer\nRun the application with CaptureReplay on, and name the folder that has worksizes.txt, or one above it.",
            dump.display()
        );
    }
    let mut folders = Folders::new(out, connections);
    let mut cases = Vec::new();
    let mut notes = BTreeSet::new();
    for folder in &launches {
        anyhow::ensure!(!os::interrupted(), Problem::Interrupted);
        let mut convert = || {
            let mut step = Dumped(folder).step()?;
            let (parsed, case) = folders.convert(&mut step)?;
            notes.extend(step.caveat().map(|caveat| format!("{}: {caveat}", folder.display())));
            notes.extend(missing_headers(&step.program));
            folders.save(&parsed, &step, &case)
        };
        match convert().with_context(|| folder.display().to_string()) {
            Ok(path) => cases.push(path),
            Err(error) => _ = notes.insert(format!("left out {error:#}")),
        }
    }
    let notes = Vec::from_iter(notes);
    anyhow::ensure!(!cases.is_empty(), "no launch could be converted:\n{}", notes.join("\n"));
    Ok((cases, notes))
}

fn missing_headers(program: &WireProgram) -> Option<String> {
    regex::regex!(r"(?m)^\s*#\s*include").is_match(&os::decode_text(&program.units[0].source)).then(|| {
        format!(
            "the dump holds neither headers nor the application's working folder, so `#include` and a relative -I start at {}; run the import from where the application ran, or copy the headers beside the kernel",
            program.folder
        )
    })
}

/// The folder of one launch.
#[derive(Clone, Copy)]
struct Dumped<'a>(&'a Path);

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    os::open_regular(path).and_then(|_| fs::read(path))
}

fn numbers(text: &str) -> anyhow::Result<Vec<usize>> {
    text.split_whitespace().map(|word| word.parse().with_context(|| format!("{word:?} is not a number"))).collect()
}

impl Dumped<'_> {
    fn text(self, name: &str) -> Option<String> {
        os::read_text(&self.0.join(name)).ok()
    }

    fn number(self, name: &str) -> anyhow::Result<Option<usize>> {
        let numbers = self.text(name).map(|text| numbers(&text).context(name.to_owned())).transpose()?;
        Ok(numbers.and_then(|numbers| numbers.first().copied()))
    }

    fn step(self) -> anyhow::Result<Step> {
        let source = self.text("kernel.cl").filter(|source| !source.trim().is_empty());
        let source = source.context("the dump has no source: the program came as a binary, or was linked")?;
        let options = BuildOptions::parse(&self.text("buildOptions.txt").unwrap_or_default()).to_string();
        let folder = std::env::current_dir()?.display().to_string();
        let program = WireProgram {
            units: vec![WireUnit { source: source.into(), options, ..WireUnit::default() }],
            link_options: String::new(),
            folder,
        };
        let kernel = self.text("kernelName.txt").or(self.text("knlName.txt")).context("kernelName.txt is missing")?;
        let sizes = self
            .text("worksizes.txt")
            .unwrap_or_default()
            .lines()
            .map(numbers)
            .collect::<Result<_, _>>()
            .context("worksizes.txt")?;
        let mut launch = WireLaunch { sizes, ..WireLaunch::default() };
        while let Some(argument) =
            self.argument(&mut launch).with_context(|| format!("argument {}", launch.arguments.len()))?
        {
            launch.arguments.push(argument);
        }
        let number = self.number("enqueueNumber.txt")?.map_or(0, |number| number as u64 + 1);
        let position = StepPosition { kernel: kernel.trim().into(), number, ordinal: 1 };
        Ok(Step::new(Default::default(), program.into(), Some((position, launch))))
    }

    /// The one after those that `launch` has, if the dump has one.
    fn argument(self, launch: &mut WireLaunch) -> anyhow::Result<Option<WireArgument>> {
        let index = launch.arguments.len();
        if let Some(words) = self.text(&format!("Sampler{index}.txt")) {
            return sampler(&words).map(Some);
        }
        let value_of =
            |index: usize| read(&self.0.join(format!("Argument{index}.bin"))).ok().filter(|bytes| !bytes.is_empty());
        let value = value_of(index);
        // The dump keeps a buffer that the argument held before it was set to null.
        let is_null = value.as_ref().is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0));
        let is_owner = |other: &usize| {
            matches!(launch.arguments[*other], WireArgument::Memory { .. })
                && value.is_some()
                && value_of(*other) == value
        };
        if let Some(owner) = (0..index).find(is_owner) {
            return Ok(Some(WireArgument::SameAs { owner }));
        }
        let local = self.number(&format!("Local{index}.txt"))?;
        let Some(path) = self.content_before(index).filter(|_| !is_null && local.is_none()) else {
            return Ok(local
                .map(|bytes| WireArgument::Size { bytes })
                .or(value.map(|bytes| WireArgument::Value { bytes })));
        };
        let mut content = read(&path)?;
        let offset = self.number(&format!("SVM_Arg_Offset_{index}.txt"))?.unwrap_or(0);
        anyhow::ensure!(offset <= content.len(), "it points past the end of its allocation");
        content.drain(..offset);
        if offset > 0 {
            launch.caveat = Some("what lies before a pointer in its allocation is left out".into());
        }
        let image = self.text(&format!("Image_MetaData_{index}.txt")).map(|text| image(&text)).transpose()?;
        Ok(Some(WireArgument::Memory { memory: WireMemory { content, image, ..WireMemory::default() } }))
    }

    /// Newer dumps keep it in `Pre`, and older ones two folders up, under the launch's number.
    fn content_before(self, index: usize) -> Option<PathBuf> {
        let number = self.text("enqueueNumber.txt").map(|number| format!("Enqueue_{:0>4}_", number.trim()));
        let places = [(self.0.join("Pre"), Some(String::new())), (self.0.join("../../memDumpPreEnqueue"), number)];
        let is_this = |name: &str| {
            name.rsplit_once("Arg_")
                .is_some_and(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next() == Some(&index.to_string()))
        };
        places.into_iter().find_map(|(place, prefix)| {
            let prefix = prefix?;
            let mut files = fs::read_dir(place).ok()?.filter_map(Result::ok);
            files
                .find(|file| file.file_name().to_str().is_some_and(|name| name.starts_with(&prefix) && is_this(name)))
                .map(|file| file.path())
        })
    }
}

/// What the text leaves out has the API's default.
fn sampler(words: &str) -> anyhow::Result<WireArgument> {
    let is_named = |mode: &&str| words.contains(&format!("ADDRESS_{}", mode.to_uppercase()));
    let addressing =
        ["clamp_to_edge", "mirrored_repeat", "repeat", "none"].into_iter().find(is_named).unwrap_or("clamp");
    let filter = if words.contains("LINEAR") { "linear" } else { "nearest" };
    let sampler = Sampler::named(!words.contains("FALSE"), addressing, filter).map_err(anyhow::Error::msg)?;
    Ok(WireArgument::Sampler {
        normalized: sampler.normalized,
        addressing: sampler.addressing().code,
        filter: sampler.filter().code,
    })
}

/// The first three numbers are the region that covers it, so an array's length is among them.
fn image(description: &str) -> anyhow::Result<WireImage> {
    let [width, height, depth, _element_size, _, _, channel, order, ref rest @ ..] = numbers(description)?[..] else {
        bail!("its image's description is cut short")
    };
    let shape = rest.first().copied().unwrap_or(if depth > 1 { 0x10F2 } else { 0x10F1 });
    let length = if depth > 1 || shape == 0x10F3 { depth } else { height };
    Ok(WireImage {
        shape: shape as u32,
        order: order as u32,
        channel: channel as u32,
        sizes: vec![width, height, depth, length],
    })
}
