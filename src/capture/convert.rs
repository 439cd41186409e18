//! From an application's step to a case, and to a kernel with its launch file.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};

use super::program::{Joined, headers, snapshot};
use super::wire::{self, WireArgument, WireProgram};
use super::{BuildHeaders, Step};
use crate::case::Case;
use crate::events::SilentReporter;
use crate::input;
use crate::launch::signature::{self, ExpectedArg};
use crate::launch::{
    AccessFlag, Arg, Call, Data, Element, Image, Launch, LaunchOrigin, MemoryObject, Range, Sampler, WrittenLaunch,
};
use crate::output::migrations;
use crate::sides::DriverSide;
use crate::source::{LineMap, SourceFile};
use crate::syntax::{Language, Number, Scalar};
use crate::{os, report};

/// A tree takes many times the memory of its text.
const MAX_PARSED: usize = 16;

/// A program as the interpreter takes it.
pub(crate) struct Parsed {
    /// With no call. If the source does not preprocess here, it is left as it is.
    pub case: Case,
    pub map: LineMap,
    /// Of the source as the application gave it, and of its headers.
    pub digest: blake3::Hash,
    pub headers: Arc<BuildHeaders>,
    program: Arc<WireProgram>,
    device: Option<String>,
    joined: Joined,
}

/// It remembers programs: an application launches the same one many times.
#[derive(Default)]
pub(crate) struct Converter(VecDeque<Arc<Parsed>>);

impl Converter {
    /// `side` gives the driver whose macros are assumed.
    pub fn parse(&mut self, step: &Step, side: impl FnOnce() -> Option<DriverSide>) -> anyhow::Result<Arc<Parsed>> {
        let device = step.device.as_ref().map(|device| device.name.clone());
        let is_same = |known: &Arc<Parsed>| {
            known.device == device && (Arc::ptr_eq(&known.program, &step.program) || known.program == step.program)
        };
        let parsed = match self.0.iter().position(is_same).and_then(|index| self.0.remove(index)) {
            Some(known) => known,
            None => Arc::new(Parsed::of(step.program.clone(), device, side)?),
        };
        self.0.push_front(parsed.clone());
        self.0.truncate(MAX_PARSED);
        Ok(parsed)
    }
}

impl Parsed {
    fn of(
        program: Arc<WireProgram>,
        device: Option<String>,
        side: impl FnOnce() -> Option<DriverSide>,
    ) -> anyhow::Result<Parsed> {
        let joined = Joined::of(&program);
        let header_folder = os::private_folder()?;
        os::fill(header_folder.path(), &headers(&program))?;
        let file = SourceFile { path: Some("kernel.cl".into()), text: joined.source.clone() };
        let mut options = joined.options.clone();
        file.check_limits()?;
        options.includes.insert(0, header_folder.path().into());
        options.snapshot =
            snapshot(&program).context("its program's units were compiled with different versions of a header")?;
        let side = regex::regex!(r"#\s*(if|include)").is_match(&file.text).then(side).flatten();
        let mut included = Vec::new();
        let expanded = input::expand(&file, &options, side.as_ref(), &mut included, &SilentReporter).ok().flatten();
        // Those that the application gave by name are saved beside the kernel anyway.
        let given = header_folder.path().canonicalize()?;
        included.retain(|path| !path.starts_with(&given));
        let build_headers = BuildHeaders::new(&file, options.snapshot.clone(), expanded.as_ref(), included);
        let mut digest = blake3::Hasher::new();
        digest.update(serde_json::json!([device, joined.options.in_full(), joined.source]).to_string().as_bytes());
        let given_texts = program.units.iter().flat_map(|unit| &unit.headers).map(|(_, text)| text.as_slice());
        for text in given_texts.chain(options.snapshot.files().flat_map(|(_, text)| text).map(String::as_bytes)) {
            digest.update(blake3::hash(text).as_bytes());
        }
        let digest = digest.finalize();
        let (text, options) = match expanded {
            Some(text) => (text, joined.options.for_compiler.clone()),
            // The driver then reads the headers itself.
            None if options.snapshot.is_current() => (file.unexpanded(), joined.options.in_full()),
            None => bail!("a header has changed since its build"),
        };
        let case = Case::new(text.source, Language::OpenCl, Launch { options, call: None });
        Ok(Parsed { case, map: text.map, digest, headers: build_headers, program, device, joined })
    }

    /// What a release that hashed `Debug` output called this step's folder, less its stem.
    pub fn earlier_suffix(&self, case: &Case) -> String {
        migrations::earlier_launch_suffix(&self.device, &self.joined.options.in_full(), &self.joined.source, case)
    }

    /// The step's data moves into the case.
    pub fn case(&self, step: &mut Step) -> anyhow::Result<Case> {
        let call = step.launch.as_mut().map(|(position, launch)| self.call(&position.kernel, launch)).transpose()?;
        Ok(self.case.with_launch(Launch { call, ..self.case.launch.clone() }))
    }

    /// Whether `save` has put this step into the folder, and nobody has edited it since.
    pub fn is_saved_in(&self, case: &Case, folder: &Path) -> bool {
        let read = |name: &str| os::read_text(&folder.join(name)).unwrap_or_default();
        // The same launch may have had another number in an earlier run.
        let launch = regex::regex!(r"(?m)^number = \d+\n").replace(&read("kernel.toml"), "").into_owned();
        let source = read("kernel.cl");
        let is_own_source = source == self.joined.source || Some(source.as_str()) == self.headers.inlined();
        is_own_source && launch == self.written_launch(case, None).text
    }

    fn written_launch(&self, case: &Case, number: Option<u64>) -> WrittenLaunch {
        let launch = Launch { options: self.joined.options.in_full(), call: case.launch.call.clone() };
        launch.write_from(&LaunchOrigin { device: self.device.clone(), number })
    }

    /// Puts the application's own source into a new folder, under the first free name. It gives the kernel's path.
    pub fn save(
        &self,
        step: &Step,
        case: &Case,
        out: &os::OutputFolder,
        names: impl Iterator<Item = String>,
    ) -> anyhow::Result<PathBuf> {
        let written =
            self.written_launch(case, step.position().map(|position| position.number).filter(|number| *number > 0));
        let own =
            [("kernel.cl".into(), self.joined.source.clone().into()), ("kernel.toml".into(), written.text.into())];
        let files: report::NamedFiles = headers(&self.program).into_iter().chain(written.files).chain(own).collect();
        let folder =
            out.add_folder(names, &files).with_context(|| format!("cannot write to {}", out.path().display()))?;
        Ok(folder.join("kernel.cl"))
    }

    fn call(&self, kernel: &str, launch: &mut wire::WireLaunch) -> anyhow::Result<Call> {
        let given = |index: usize| launch.sizes.get(index).filter(|sizes| sizes.iter().any(|&size| size > 0)).cloned();
        let range = Range { global: given(0).unwrap_or_default(), local: given(1), offset: given(2) };
        anyhow::ensure!(!range.global.is_empty(), "it has no work-items");
        if let Some(problem) = range.problem() {
            bail!("{problem}");
        }
        let definition = self.case.program().function(kernel);
        if let Some(why) = definition.and_then(signature::unsupported) {
            bail!("{why}");
        }
        let parameters = definition.map(signature::parameters).unwrap_or_default();
        if launch.arguments.len() < parameters.len() {
            bail!("argument {} is missing", launch.arguments.len());
        }
        let mut args = Vec::new();
        for (index, argument) in std::mem::take(&mut launch.arguments).into_iter().enumerate() {
            let wants = parameters.get(index).map(|parameter| &parameter.wants);
            args.push(convert(argument, wants).with_context(|| format!("argument {index}"))?);
        }
        Ok(Call { kernel: kernel.into(), range, args })
    }
}

/// A folder's name that says which kernel it holds.
pub(crate) fn stem(step: &Step) -> String {
    let name = step.position().map_or("build", |position| &position.kernel);
    name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).take(100).collect()
}

fn convert(argument: WireArgument, wants: Option<&ExpectedArg>) -> anyhow::Result<Arg> {
    Ok(match (argument, wants) {
        (WireArgument::Value { bytes }, Some(ExpectedArg::Buffer(_))) if bytes.iter().all(|&byte| byte == 0) => {
            Arg::Null
        }
        (WireArgument::Value { .. }, Some(ExpectedArg::Buffer(_) | ExpectedArg::Image(_) | ExpectedArg::Sampler)) => {
            bail!("its content before the launch is not known")
        }
        (WireArgument::Value { bytes }, wants) => {
            let declared = if let Some(ExpectedArg::Value(element)) = wants { element.clone() } else { None };
            let element =
                declared.filter(|element| element.size() == bytes.len()).unwrap_or_else(|| opaque(bytes.len()));
            Arg::Value(Data { element, bytes: bytes.into() })
        }
        (_, Some(ExpectedArg::Value(Some(_)))) => bail!("its value is that of an object's handle"),
        (WireArgument::Size { bytes: 0 }, _) | (WireArgument::Size { .. }, Some(ExpectedArg::Buffer(_))) => Arg::Null,
        (WireArgument::Size { bytes }, _) => Arg::Local(bytes),
        (WireArgument::SameAs { owner }, _) => Arg::SameAs(owner),
        (WireArgument::Sampler { normalized, addressing, filter }, _) => Arg::Sampler(
            Sampler::described(normalized, addressing, filter).context("its kind of sampler is not supported")?,
        ),
        (WireArgument::Memory { memory }, wants) => Arg::Memory(convert_memory(memory, wants)?),
    })
}

fn convert_memory(
    wire::WireMemory { content, flags, image, .. }: wire::WireMemory,
    wants: Option<&ExpectedArg>,
) -> anyhow::Result<MemoryObject> {
    anyhow::ensure!(!content.is_empty(), "its content is empty");
    let image = image.map(|image| convert_image(image, wants, content.len())).transpose()?;
    let declared = if let Some(ExpectedArg::Buffer(element)) = wants { element.clone() } else { None };
    // A buffer need not end with an element.
    let scalar = declared.as_ref().and_then(Element::number).map(|number| Element::Number(number.scalar.into()));
    let mut elements = image.iter().map(Image::pixel).chain(declared).chain(scalar);
    let element = elements.find(|element| content.len().is_multiple_of(element.size())).unwrap_or(opaque(1));
    let access = match flags & 0b110 {
        0b100 => AccessFlag::ReadOnly,
        0b010 => AccessFlag::WriteOnly,
        _ => AccessFlag::ReadWrite,
    };
    Ok(MemoryObject { data: Data { element, bytes: content.into() }, image, access, ulps: None, expected: None })
}

/// The parameter's shape comes first, since the Intercept Layer calls some images by another.
fn convert_image(image: wire::WireImage, wants: Option<&ExpectedArg>, bytes: usize) -> anyhow::Result<Image> {
    let declared = if let Some(ExpectedArg::Image(shape)) = wants { Image::shape_code(shape) } else { None };
    let sizes = image.sizes.try_into().unwrap_or_default();
    let image = Image::described(declared.unwrap_or(image.shape), image.order, image.channel, sizes)
        .context("its image format is not supported")?;
    anyhow::ensure!(
        Some(bytes) == image.pixels().checked_mul(image.pixel().size()),
        "its content is not the size of its image"
    );
    Ok(image)
}

/// A type of this size, for data whose own is not known.
fn opaque(size: usize) -> Element {
    let scalar = Scalar::integer(size, false);
    match size.is_power_of_two() && size <= 128 {
        true => Element::Number(Number { scalar, lanes: size / scalar.size() }),
        false => Element::Struct { size, parts: (0..size).map(|offset| (offset, Scalar::Uchar.into())).collect() },
    }
}
