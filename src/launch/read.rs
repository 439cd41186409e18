//! Reading a launch file.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::contents::{Contents, LaunchContext, number};
use super::{
    AccessFlag, Arg, Call, Data, Element, Expected, Image, Launch, MemoryObject, Range, Sampler, Value, fill, mend,
};
use crate::syntax::{Number, Scalar, Span};

pub(super) const FORMAT: i64 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct LaunchError {
    pub line: usize,
    pub message: String,
}

#[derive(Debug)]
pub(crate) struct LaunchFile {
    pub launch: Launch,
    /// Whether it has neither a kernel nor `options`.
    pub is_empty: bool,
    /// Whether it comes from an application.
    pub is_recorded: bool,
    /// The line of each argument's table.
    pub lines: Vec<usize>,
    /// What is likely a mistake, each with its line.
    pub warnings: Vec<(usize, String)>,
    /// Each with the digest of the data that it gave.
    pub data_files: Vec<(PathBuf, blake3::Hash)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileTable {
    #[serde(rename = "format")]
    _format: Option<i64>,
    /// These two are also read apart, as an `Origin`: the device says how much data the rest may hold.
    device: Option<String>,
    number: Option<u64>,
    kernel: Option<Spanned<String>>,
    global: Option<Spanned<Vec<usize>>>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
    options: Option<String>,
    #[serde(default)]
    arg: Vec<Spanned<ArgTable>>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct ArgTable {
    buffer: Option<String>,
    scalar: Option<String>,
    image: Option<String>,
    local: Option<usize>,
    sampler: Option<SamplerTable>,
    null: Option<bool>,
    same_as: Option<usize>,

    fields: Option<Vec<String>>,
    count: Option<usize>,
    size: Option<Vec<usize>>,
    order: Option<String>,
    channel: Option<String>,
    access: Option<AccessFlag>,

    fill: Option<toml::Value>,
    seed: Option<u64>,
    value: Option<toml::Value>,
    values: Option<toml::Value>,
    file: Option<String>,

    ulps: Option<u64>,
    expect: Option<toml::Value>,
    expect_file: Option<String>,
    expect_any: Option<BTreeSet<usize>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct SamplerTable {
    #[serde(default)]
    normalized: bool,
    addressing: Option<String>,
    filter: Option<String>,
}

impl LaunchFile {
    pub fn read(text: &str, surroundings: &LaunchContext) -> Result<LaunchFile, LaunchError> {
        let line = |span: Span| {
            1 + text.as_bytes()[..span.start.min(text.len())].iter().filter(|&&byte| byte == b'\n').count()
        };
        let error = |span: Span, message: String| LaunchError { line: line(span), message };
        let invalid = |invalid: toml::de::Error| {
            let span = invalid.span().unwrap_or(0..0);
            let mended = mend::explain(text, line(span.clone()) - 1);
            error(span, mended.unwrap_or(invalid.message().into()))
        };

        // Read apart from the rest, so that a newer file is not refused for its newer keys.
        #[derive(Deserialize)]
        struct Version {
            format: Option<Spanned<i64>>,
        }
        let version: Version = toml::from_str(text).map_err(invalid)?;
        if let Some(format) = version.format.filter(|format| *format.get_ref() != FORMAT) {
            return Err(error(
                format.span(),
                format!("format {} needs another clreduce; this one reads format {FORMAT}", format.get_ref()),
            ));
        }

        let file: FileTable = toml::from_str(text).map_err(invalid)?;
        let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let lines: Vec<usize> =
            file.arg.iter().map(|arg| 1 + starts.partition_point(|&at| at < arg.span().start)).collect();
        let mut contents = Contents::new(surroundings);
        let mut warnings = Vec::new();
        let has_options = file.options.is_some();
        let options = file.options.unwrap_or_default();
        if options.contains('\0') {
            return Err(error(0..0, "`options` holds a NUL character".into()));
        }
        let call = match (file.kernel, file.global) {
            (None, None) if file.arg.is_empty() && file.local.is_none() && file.offset.is_none() => None,
            (None, _) => return Err(error(0..0, "`kernel` is missing: name the kernel to launch".into())),
            (Some(kernel), None) => {
                return Err(error(kernel.span(), "`global` is missing: add, say, `global = [64]`".into()));
            }
            (Some(kernel), Some(global)) => {
                let range = Range { global: global.get_ref().clone(), local: file.local, offset: file.offset };
                if let Some(problem) = range.problem() {
                    return Err(error(global.span(), problem));
                }
                let mut args = Vec::new();
                for table in file.arg {
                    let span = table.span();
                    let index = args.len();
                    let arg = table.into_inner().into_arg(&args, &mut contents);
                    args.push(arg.map_err(|problem| error(span, format!("argument {index}: {problem}")))?);
                    let placed = |warning| (lines[index], format!("argument {index}: {warning}"));
                    warnings.extend(contents.warnings.drain(..).map(placed));
                }
                Some(Call { kernel: kernel.into_inner(), range, args })
            }
        };
        Ok(LaunchFile {
            is_empty: !has_options && call.is_none(),
            is_recorded: file.device.is_some() || file.number.is_some(),
            launch: Launch { options: options.into(), call },
            lines,
            warnings,
            data_files: contents.files,
        })
    }
}

impl ArgTable {
    /// Takes each key that it uses, so that what is left does not belong.
    fn into_arg(mut self, earlier: &[Arg], contents: &mut Contents) -> Result<Arg, String> {
        if self.local.is_some() && (self.buffer.is_some() || self.scalar.is_some() || self.image.is_some()) {
            return Err(mend::misplaced("local"));
        }
        if self.buffer.is_some() && self.size.is_some() {
            return Err(mend::SIZE_OF_BUFFER.into());
        }
        let (arg, keys) = if let Some(name) = self.buffer.take() {
            let element = self.element(&name)?;
            let count = self.count.take();
            (
                self.memory(element, count, None, contents)?,
                "`buffer` takes `count`, `access`, one of `fill`, `values` and `file`, `ulps` and `expect`; `seed` goes with \"random\"",
            )
        } else if let Some(shape) = self.image.take() {
            let order = self.order.take();
            let channel = self.channel.take();
            let size = self.size.take().unwrap_or_default();
            let image =
                Image::named(&shape, order.as_deref().unwrap_or("rgba"), channel.as_deref().unwrap_or("float"), size)?;
            let memory = self.memory(image.pixel(), Some(image.pixels()), Some(image), contents)?;
            (
                memory,
                "`image` takes `size`, `order`, `channel`, `access`, one of `fill`, `values` and `file`, `ulps` and `expect`",
            )
        } else if let Some(name) = self.scalar.take() {
            let element = self.element(&name)?;
            let data = match self.value.take() {
                Some(value) => contents.by_value(element, &value)?,
                None => contents.stored(element, Some(1), &self.file.take().ok_or("`value` is missing")?)?,
            };
            (Arg::Value(data), "`scalar` takes `value`")
        } else if let Some(bytes) = self.local.take() {
            (
                if bytes > 0 { Arg::Local(bytes) } else { return Err("`local` must be above 0".into()) },
                "`local` stands alone",
            )
        } else if let Some(SamplerTable { normalized, addressing, filter }) = self.sampler.take() {
            let addressing = addressing.as_deref().unwrap_or("clamp_to_edge");
            let filter = filter.as_deref().unwrap_or("nearest");
            (Arg::Sampler(Sampler::named(normalized, addressing, filter)?), "`sampler` stands alone")
        } else if let Some(owner) = self.same_as.take() {
            earlier
                .get(owner)
                .and_then(Arg::memory)
                .ok_or(format!("`same_as = {owner}` is not an earlier buffer or image"))?;
            (Arg::SameAs(owner), "`same_as` stands alone")
        } else if self.null.take() == Some(true) {
            (Arg::Null, "`null` stands alone")
        } else {
            return Err(
                "say what it is, with `buffer`, `scalar`, `local`, `image`, `sampler`, `null = true` or `same_as`"
                    .into(),
            );
        };
        if self == ArgTable::default() { Ok(arg) } else { Err(format!("a key does not belong here: {keys}")) }
    }

    fn element(&mut self, name: &str) -> Result<Element, String> {
        if name == "struct" {
            return struct_element(
                &self.fields.take().ok_or("a struct needs `fields`, such as [\"float4\", \"int[2]\"]")?,
            );
        }
        built_in(name).map(Element::Number)
    }

    fn memory(
        &mut self,
        element: Element,
        count: Option<usize>,
        image: Option<Image>,
        contents: &mut Contents,
    ) -> Result<Arg, String> {
        if count == Some(0) {
            return Err("`count` must be above 0; for a null pointer, write `null = true`".into());
        }
        let data = if let Some(file) = self.file.take() {
            contents.stored(element, count, &file)?
        } else if let Some(values) = self.values.take() {
            contents.listed(element, count, &values)?
        } else {
            let count = count.ok_or("`count` is missing")?;
            match self.fill.take() {
                None => {
                    contents.made(element, count, |element, count| Data::filled(element, count, Value::Integer(0)))?
                }
                Some(fill) if fill.as_str() == Some("iota") => contents.made(element, count, Data::iota)?,
                Some(fill) if fill.as_str() == Some("random") => {
                    let seed = self.seed.take().unwrap_or(0);
                    contents.made(element, count, |element, count| fill::random(element, count, seed))?
                }
                Some(fill) if fill.is_array() || number(&fill).is_err() => {
                    return Err(format!("`fill` is a number, \"iota\" or \"random\", not {fill}"));
                }
                Some(fill) => contents.listed(element, Some(count), &fill)?,
            }
        };
        let expected = self.expected(&data, contents)?;
        let ulps = self.ulps.take();
        if ulps.is_some() && !data.element.has_floats() {
            return Err("`ulps` is for floating-point buffers".into());
        }
        Ok(Arg::Memory(MemoryObject { data, image, access: self.access.take().unwrap_or_default(), ulps, expected }))
    }

    fn expected(&mut self, like: &Data, contents: &mut Contents) -> Result<Option<Expected>, String> {
        let element = like.element.clone();
        let count = Some(like.count());
        let data = if let Some(values) = self.expect.take() {
            contents.listed(element, count, &values)?
        } else if let Some(file) = self.expect_file.take() {
            contents.stored(element, count, &file)?
        } else {
            return Ok(None);
        };
        let any = self.expect_any.take().unwrap_or_default();
        let components = data.components().count();
        match any.last() {
            Some(last) if *last >= components => {
                Err(format!("`expect_any` names component {last}, but there are {components}, counted from 0"))
            }
            _ => Ok(Some(Expected { data, any })),
        }
    }
}

fn built_in(name: &str) -> Result<Number, String> {
    Number::parse(name)
        .ok_or(format!("{name:?} is not a built-in type such as uint or float4; write what a typedef stands for"))
}

/// Each field goes at its natural alignment, as in C. `pad[N]` skips N bytes.
fn struct_element(fields: &[String]) -> Result<Element, String> {
    const MAX_BYTES: usize = 1 << 24;
    let mut size = 0usize;
    let mut alignment = 1;
    let mut parts = Vec::new();
    for field in fields {
        let (name, count) = match field.strip_suffix(']').and_then(|field| field.split_once('[')) {
            Some((name, count)) => {
                (name, count.parse::<u32>().map_err(|_| format!("{field:?} has no valid length"))? as usize)
            }
            None => (field.as_str(), 1),
        };
        let number = if name == "pad" { Scalar::Char.into() } else { built_in(name)? };
        let start = size.next_multiple_of(number.size());
        size = start + count * number.size();
        alignment = alignment.max(number.size());
        if size > MAX_BYTES {
            return Err(format!("a struct may have {MAX_BYTES} bytes at most"));
        }
        if name != "pad" {
            parts.extend((0..count).map(|index| (start + index * number.size(), number)));
        }
    }
    if parts.is_empty() {
        return Err("`fields` names no field".into());
    }
    Ok(Element::Struct { size: size.next_multiple_of(alignment), parts: parts.into() })
}
