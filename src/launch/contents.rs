//! The data that a launch file's keys stand for: lists of values, and files.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use super::npy::NpyArray;
use super::{Data, Element, Value};
use crate::os;
use crate::syntax::Scalar;

/// What a launch file's meaning depends on besides its text.
pub(crate) struct LaunchContext<'a> {
    /// Where its data files are.
    pub folder: &'a Path,
    /// The largest buffer that the device takes.
    pub max_bytes: u64,
}

/// A variant, a message to a worker and a side's outputs each hold the data again.
const COPIES: u64 = 8;

pub(super) struct Contents<'a> {
    surroundings: &'a LaunchContext<'a>,
    bytes: u128,
    pub warnings: Vec<String>,
    pub files: Vec<(PathBuf, blake3::Hash)>,
}

impl<'a> Contents<'a> {
    pub fn new(surroundings: &'a LaunchContext) -> Contents<'a> {
        Contents { surroundings, bytes: 0, warnings: Vec::new(), files: Vec::new() }
    }

    /// Counts data against the limits, before it is allocated.
    fn reserve(&mut self, element: &Element, count: usize) -> Result<usize, String> {
        let bytes = count as u128 * element.size() as u128;
        let most = self.surroundings.max_bytes;
        if bytes > most.into() {
            return Err(format!("{bytes} bytes is past the device's limit of {most} for one buffer"));
        }
        self.bytes += bytes;
        match Some(os::usable_memory() / COPIES).filter(|limit| self.bytes > (*limit).into()) {
            Some(limit) => Err(format!(
                "the launch's data takes {} MB, past clreduce's limit of an eighth of the memory that it may use ({} MB)",
                self.bytes >> 20,
                limit >> 20
            )),
            None => Ok(bytes as usize),
        }
    }

    pub fn made(
        &mut self,
        element: Element,
        count: usize,
        make: impl FnOnce(Element, usize) -> Data,
    ) -> Result<Data, String> {
        self.reserve(&element, count).map(|_| make(element, count))
    }

    pub fn stored(&mut self, element: Element, count: Option<usize>, name: &str) -> Result<Data, String> {
        if name.contains(char::is_control) {
            let line = format!("file = '{}'", name.escape_default());
            return Err(format!("a backslash in double quotes starts an escape\nWrite: {line}"));
        }
        let path = self.surroundings.folder.join(name);
        let data = self.read(element, count, name, &path)?;
        self.files.push((path, data.bytes.digest()));
        Ok(data)
    }

    fn read(&mut self, element: Element, count: Option<usize>, name: &str, path: &Path) -> Result<Data, String> {
        let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", path.display());
        // Any other device, or a pipe, may keep a read waiting for ever.
        let is_endless = ["/dev/zero", "/dev/urandom", "/dev/random"].contains(&name);
        let mut file = if is_endless { File::open(path) } else { os::open_regular(path) }.map_err(unreadable)?;
        let length = (!is_endless).then(|| file.metadata()).transpose().map_err(unreadable)?.map(|about| about.len());
        if name.to_lowercase().ends_with(".npy") {
            let named = |why| format!("{name}: {why}");
            match NpyArray::read_header(&mut file).map_err(named)? {
                Some(array) => return self.array(element, count, array, file).map_err(named),
                None => file.rewind().map_err(unreadable)?,
            }
        }
        let size = element.size() as u64;
        let misfit = match (count, length) {
            (None, None) => return Err(format!("{name} is not a regular file, so `count` must say how much to read")),
            (Some(count), Some(length)) if u128::from(length) != count as u128 * u128::from(size) => {
                Some(format!("but {count} x {} is {}", element.name(), count as u128 * u128::from(size)))
            }
            (None, Some(length)) if length == 0 || length % size != 0 => {
                Some(format!("which is not a whole number of {}", element.name()))
            }
            _ => None,
        };
        const RAW: &str = "`file` takes raw bytes or .npy; put numbers that are text into `values = [...]`";
        if let Some(misfit) = misfit {
            let mut head = Vec::new();
            let _ = file.take(SNIFFED as u64).read_to_end(&mut head);
            let hint = if is_numbers_as_text(&head) { format!("\nIt looks like text. {RAW}.") } else { String::new() };
            return Err(format!("{name} has {} bytes, {misfit}{hint}", length.unwrap_or(0)));
        }
        let wanted = self.reserve(&element, count.unwrap_or((length.unwrap_or(0) / size) as usize))?;
        let mut bytes = vec![0; wanted];
        file.read_exact(&mut bytes).map_err(unreadable)?;
        if element.components()[0].scalar.size() > 1 && is_numbers_as_text(&bytes) {
            self.warnings
                .push(format!("{name} looks like text, but is read as the bytes of {}: {RAW}", element.name()));
        }
        Ok(Data { element, bytes: bytes.into() })
    }

    fn array(&mut self, element: Element, count: Option<usize>, array: NpyArray, file: File) -> Result<Data, String> {
        let components = element.components();
        // A row of three stands for a 3-vector, less its padding.
        let is_packed = array.shape.last() == Some(&3) && element.number().is_some_and(|number| number.lanes == 3);
        let total = array.length()?;
        let each = if is_packed { 3 } else { components.len() };
        let count = count.unwrap_or(total.div_ceil(each).max(1));
        if Some(total) != count.checked_mul(each) {
            return Err(format!("it has {total} values, but {count} x {} takes {each} each", element.name()));
        }
        self.reserve(&element, count)?;
        if let Some(other) = components.iter().find(|component| component.scalar != array.scalar) {
            let from = array.scalar.name();
            let to = other.scalar.name();
            self.warnings.push(format!("the .npy file holds {from}, which is converted to {to}"));
        }
        let mut values = array.values(file);
        let mut is_short = false;
        let data = self.converted(element, count, |index| match is_packed && index % 4 == 3 {
            true => Value::Integer(0),
            false => values.next().unwrap_or_else(|| {
                is_short = true;
                Value::Integer(0)
            }),
        });
        if is_short { Err("it ends before its last value".into()) } else { data }
    }

    pub fn by_value(&mut self, element: Element, value: &toml::Value) -> Result<Data, String> {
        let given = value.as_array().map_or(1, Vec::len);
        let slots = element.components().len();
        if given != 1 && given != slots && Some(given) != element.number().map(|number| number.lanes) {
            return Err(format!("`value` has {given} components, but a {} has {slots}", element.name()));
        }
        self.listed(element, Some(1), value)
    }

    /// One value or a list of them, repeated to fill.
    pub fn listed(&mut self, element: Element, count: Option<usize>, given: &toml::Value) -> Result<Data, String> {
        let list = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        let values: Vec<Value> = list.iter().map(number).collect::<Result<_, _>>()?;
        let slots = element.components().len();
        let count = count.unwrap_or(values.len().div_ceil(slots));
        self.reserve(&element, count)?;
        if values.is_empty() || values.len() > count * slots {
            return Err(format!("there are {} values for {} components", values.len(), count * slots));
        }
        self.converted(element, count, |index| values[index % values.len()])
    }

    fn converted(
        &mut self,
        element: Element,
        count: usize,
        mut value: impl FnMut(usize) -> Value,
    ) -> Result<Data, String> {
        let mut misfit = None;
        let mut too_large = None;
        let mut too_small = None;
        let data = Data::generate(element, count, |index, scalar| {
            let value = value(index);
            if scalar.is_float() {
                let given = value.as_float();
                let held = Value::from_bits(scalar, value.bits(scalar)).as_float();
                too_large = too_large.or((given.is_finite() && held.is_infinite()).then_some((value, scalar)));
                too_small = too_small.or((given != 0.0 && held == 0.0).then_some((value, scalar)));
            } else if misfit.is_none() && !fits(value, scalar) {
                misfit = Some(format!("{value} does not fit in {}", scalar.name()));
            }
            value
        });
        for (found, what, result) in [(too_large, "large", "infinity"), (too_small, "small", "0")] {
            let warning = |(value, scalar): (Value, Scalar)| {
                format!("{value} is too {what} for {}, and becomes {result}", scalar.name())
            };
            self.warnings.extend(found.map(warning));
        }
        misfit.map_or(Ok(data), Err)
    }
}

/// Enough to tell text from binary data.
const SNIFFED: usize = 4096;

fn is_numbers_as_text(bytes: &[u8]) -> bool {
    let text = os::decode_text(&bytes[..bytes.len().min(SNIFFED)]);
    let is_plain = text.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace());
    is_plain && regex::regex!(r"\d[\s,;]").is_match(&text) && !bytes.ends_with(&[0, 0])
}

pub(super) fn number(given: &toml::Value) -> Result<Value, String> {
    let value = match given {
        toml::Value::Integer(value) => Some(Value::Integer((*value).into())),
        toml::Value::Float(value) => Some(Value::Float(*value)),
        toml::Value::String(text) => Value::parse(text),
        _ => None,
    };
    value.ok_or(format!("{given} is not a number"))
}

/// An integer may be written signed or unsigned, as bit patterns often are.
fn fits(value: Value, scalar: Scalar) -> bool {
    let range = Scalar::integer(scalar.size(), true).range().0..=Scalar::integer(scalar.size(), false).range().1;
    match value {
        Value::Integer(value) => range.contains(&value),
        Value::Float(value) => value.fract() == 0.0 && range.contains(&(value as i128)),
    }
}
