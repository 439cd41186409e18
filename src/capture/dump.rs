//! From a dumped launch to a kernel and its launch file.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::program::DumpedProgram;
use crate::case::Case;
use crate::job::{self, Narrator};
use crate::launch::signature::{self, Wants};
use crate::launch::{Access, Arg, Call, Data, Element, Image, Launch, Memory, Range, Sampler};
use crate::oracle::DriverSide;
use crate::source::SourceFile;
use crate::syntax::{Language, Number, Scalar};
use crate::{os, report};

/// The folders at or below `root` that hold a launch, or a build that went wrong.
pub(super) fn find(root: &Path) -> Vec<PathBuf> {
    let is_failed_build = |folder: &Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("build-"))
            && folder.join("workingFolder.txt").exists()
    };
    let folders = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_map(Result::ok)
        .map(walkdir::DirEntry::into_path);
    folders.filter(|folder| folder.join("worksizes.txt").is_file() || is_failed_build(folder)).collect()
}

pub(super) struct Converter<'a> {
    out: &'a Path,
    connect: &'a dyn Fn() -> Option<DriverSide>,
    side: OnceCell<Option<DriverSide>>,
    narrator: &'a dyn Narrator,
    /// The last program, parsed: an application launches the same one many times.
    parsed: Option<(DumpedProgram, Case)>,
    /// The last number that each folder's name was given.
    numbers: HashMap<String, usize>,
}

impl<'a> Converter<'a> {
    pub fn new(
        out: &'a Path,
        connect: &'a dyn Fn() -> Option<DriverSide>,
        narrator: &'a dyn Narrator,
    ) -> Converter<'a> {
        Converter { out, connect, side: OnceCell::new(), narrator, parsed: None, numbers: HashMap::new() }
    }

    pub fn convert_or_note(&mut self, folder: &Path) -> Option<PathBuf> {
        let name = kernel_name(folder).unwrap_or_else(|| folder.display().to_string());
        self.convert(folder)
            .inspect_err(|error| self.narrator.say(&format!("note: a launch of {name} is left out: {error:#}")))
            .ok()
    }

    /// Gives the path of the new kernel file.
    pub fn convert(&mut self, folder: &Path) -> anyhow::Result<PathBuf> {
        let program = DumpedProgram::read(folder)?;
        let call = folder
            .join("worksizes.txt")
            .exists()
            .then(|| read_call(folder, &self.parse(&program, folder)))
            .transpose()?;
        let stem: String = call
            .as_ref()
            .map_or("build", |call| &call.kernel)
            .chars()
            .map(|c| if c.is_alphanumeric() { c } else { '_' })
            .take(100)
            .collect();
        let case = Case::new(program.source, Language::OpenCl, Launch { options: program.options.in_full(), call });

        fs::create_dir_all(self.out).with_context(|| format!("cannot make {}", self.out.display()))?;
        let number = self.numbers.entry(stem.clone()).or_default();
        let mut names = std::iter::repeat_with(|| {
            *number += 1;
            self.out.join(if *number == 1 { stem.clone() } else { format!("{stem}-{number}") })
        });
        let target = names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
        fs::create_dir(&target)?;
        let headers = folder.join("headers");
        for header in walkdir::WalkDir::new(&headers).min_depth(1).into_iter().filter_map(Result::ok) {
            let copy = target.join(header.path().strip_prefix(&headers)?);
            if header.file_type().is_dir() { fs::create_dir(copy)? } else { fs::write(copy, fs::read(header.path())?)? }
        }
        os::replace_files(&target, &report::case_files("kernel", &case, true))
            .with_context(|| format!("cannot write to {}", target.display()))?;
        Ok(target.join("kernel.cl"))
    }

    /// If the source does not preprocess here, its arguments are still recorded, as bytes.
    fn parse(&mut self, program: &DumpedProgram, folder: &Path) -> Case {
        if let Some((_, case)) = self.parsed.as_ref().filter(|(known, _)| known == program) {
            return case.clone();
        }
        let (file, mut options) = (
            SourceFile { path: Some(folder.join("kernel.cl")), text: program.source.clone() },
            program.options.clone(),
        );
        options.includes.extend(std::path::absolute(folder.join("headers")));
        let side = file.text.contains("#if").then(|| self.side.get_or_init(self.connect).as_ref()).flatten();
        let text =
            job::expand(&file, &options, side, self.narrator).ok().flatten().unwrap_or_else(|| file.unexpanded());
        self.parsed.insert((program.clone(), Case::new(text.source, Language::OpenCl, Launch::default()))).1.clone()
    }
}

fn kernel_name(folder: &Path) -> Option<String> {
    ["kernelName.txt", "knlName.txt"]
        .iter()
        .find_map(|name| os::read_text(&folder.join(name)).ok())
        .map(|name| name.trim().to_owned())
}

fn numbers(text: &str) -> anyhow::Result<Vec<usize>> {
    text.split_whitespace().map(|word| word.parse().with_context(|| format!("{word:?} is not a number"))).collect()
}

fn read_call(folder: &Path, case: &Case) -> anyhow::Result<Call> {
    let kernel = kernel_name(folder).context("kernelName.txt is missing")?;
    let sizes: Vec<Vec<usize>> = os::read_text(&folder.join("worksizes.txt"))?
        .lines()
        .map(numbers)
        .collect::<Result<_, _>>()
        .context("worksizes.txt")?;
    let given = |line: usize| sizes.get(line).filter(|sizes| sizes.iter().any(|&size| size > 0)).cloned();
    let range = Range { global: given(0).unwrap_or_default(), local: given(1), offset: given(2) };
    if let Some(problem) = range.problem() {
        bail!("worksizes.txt: {problem}");
    }
    let definition = case.program().function(&kernel);
    if let Some(why) = definition.and_then(signature::unsupported) {
        bail!("{why}");
    }
    let parameters = definition.map(signature::parameters).unwrap_or_default();
    let mut args = Vec::new();
    while let Some(arg) = read_arg(folder, &args, parameters.get(args.len()).map(|parameter| &parameter.wants))
        .with_context(|| format!("argument {}", args.len()))?
    {
        args.push(arg);
    }
    if args.len() < parameters.len() {
        bail!("argument {} is not in the dump", args.len());
    }
    Ok(Call { kernel, range, args })
}

/// The argument after `earlier`, if the dump has one.
fn read_arg(folder: &Path, earlier: &[Arg], wants: Option<&Wants>) -> anyhow::Result<Option<Arg>> {
    let index = earlier.len();
    let text = |name: String| os::read_text(&folder.join(name)).ok();
    let value_of = |index: usize| fs::read(folder.join(format!("Argument{index}.bin"))).ok();
    let value = value_of(index);
    if let Some(words) = text(format!("Sampler{index}.txt")) {
        let addressing = ["clamp_to_edge", "clamp", "mirrored_repeat", "repeat"]
            .into_iter()
            .find(|mode| words.contains(&mode.to_uppercase()))
            .unwrap_or("none");
        let sampler = Sampler::named(
            words.contains("TRUE"),
            addressing,
            if words.contains("LINEAR") { "linear" } else { "nearest" },
        );
        return sampler.map(|sampler| Some(Arg::Sampler(sampler))).map_err(anyhow::Error::msg);
    }
    let is_value = matches!(wants, Some(Wants::Value(_)));
    if let Some(owner) = (0..index)
        .find(|&other| !is_value && earlier[other].memory().is_some() && value.is_some() && value_of(other) == value)
    {
        return Ok(Some(Arg::SameAs(owner)));
    }
    if let Some(content) = content_before(folder, index) {
        return read_memory(fs::read(content)?, text(format!("Image_MetaData_{index}.txt")), wants).map(Some);
    }
    let is_null = value.as_ref().is_none_or(|bytes| bytes.iter().all(|&byte| byte == 0));
    Ok(match (wants, text(format!("Local{index}.txt")), value) {
        (Some(Wants::Buffer(_)), local, value) if is_null && (local.is_some() || value.is_some()) => Some(Arg::Null),
        (Some(Wants::Buffer(_) | Wants::Image(_)), _, Some(_)) => {
            bail!("its content before the launch is not in the dump")
        }
        (_, Some(size), _) => Some(Arg::Local(size.trim().parse().context("its size is not a number")?)),
        (Some(Wants::Value(Some(element))), _, Some(bytes)) if element.size() == bytes.len() => {
            Some(Arg::Value(Data { element: element.clone(), bytes: bytes.into() }))
        }
        (_, _, Some(bytes)) if !bytes.is_empty() => {
            Some(Arg::Value(Data { element: opaque(bytes.len()), bytes: bytes.into() }))
        }
        _ => None,
    })
}

/// Newer dumps keep it in `Pre`, and older ones two folders up, under the launch's number.
fn content_before(folder: &Path, index: usize) -> Option<PathBuf> {
    let number =
        os::read_text(&folder.join("enqueueNumber.txt")).ok().map(|number| format!("Enqueue_{:0>4}_", number.trim()));
    let places = [(folder.join("Pre"), Some(String::new())), (folder.join("../../memDumpPreEnqueue"), number)];
    let is_this = |name: &str| {
        name.rsplit_once("Arg_")
            .is_some_and(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next() == Some(&index.to_string()))
    };
    places.into_iter().find_map(|(place, prefix)| {
        let (prefix, mut files) = (prefix?, fs::read_dir(place).ok()?.filter_map(Result::ok));
        files
            .find(|file| file.file_name().to_str().is_some_and(|name| name.starts_with(&prefix) && is_this(name)))
            .map(|file| file.path())
    })
}

fn read_memory(bytes: Vec<u8>, description: Option<String>, wants: Option<&Wants>) -> anyhow::Result<Arg> {
    anyhow::ensure!(!bytes.is_empty(), "its content is empty");
    let Some(description) = description else {
        let declared = if let Some(Wants::Buffer(element)) = wants { element.clone() } else { None };
        // A buffer need not end with an element.
        let scalar = declared.as_ref().and_then(Element::number).map(|number| Element::Number(number.scalar.into()));
        let element = declared
            .into_iter()
            .chain(scalar)
            .find(|element| bytes.len().is_multiple_of(element.size()))
            .unwrap_or(opaque(1));
        return Ok(Arg::buffer(Data { element, bytes: bytes.into() }));
    };
    let image = match numbers(&description)?[..] {
        [width, height, depth, length, _, _, channel, order, ref rest @ ..] => {
            let shape = rest.first().copied().unwrap_or(if depth > 1 { 0x10F2 } else { 0x10F1 });
            Image::described(shape as u32, order as u32, channel as u32, [width, height, depth, length])
        }
        _ => None,
    };
    let image = image.context("its image format is not supported")?;
    anyhow::ensure!(
        Some(bytes.len()) == image.pixels().checked_mul(image.pixel().size()),
        "its content is not the size of its image"
    );
    Ok(Arg::Memory(Memory {
        data: Data { element: image.pixel(), bytes: bytes.into() },
        image: Some(image),
        access: Access::ReadWrite,
        ulps: None,
        expected: None,
    }))
}

/// A type of this size, for data whose own is not known.
fn opaque(size: usize) -> Element {
    let scalar = Scalar::integer(size, false);
    match size.is_power_of_two() && size <= 128 {
        true => Element::Number(Number { scalar, lanes: size / scalar.size() }),
        false => Element::Struct { size, parts: (0..size).map(|offset| (offset, Scalar::Uchar.into())).collect() },
    }
}
