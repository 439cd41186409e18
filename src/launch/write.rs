//! Writing a launch file, in the plainest forms that give back the same bytes.

use super::read::FORMAT;
use super::{AccessFlag, Arg, Bytes, Data, Element, Expected, Launch, LaunchOrigin, MemoryObject, Range, Value};
use crate::syntax::Scalar;

/// Longer lists go into a data file.
const MAX_VALUES: usize = 256;

pub(crate) struct WrittenLaunch {
    pub text: String,
    /// Data files that the text names. Their names come from their content, so writing one never
    /// spoils an older launch file in the same folder.
    pub files: Vec<(String, Bytes)>,
}

impl Launch {
    pub fn write(&self) -> WrittenLaunch {
        self.write_from(&LaunchOrigin::default())
    }

    pub fn write_from(&self, LaunchOrigin { device, number }: &LaunchOrigin) -> WrittenLaunch {
        let mut out = WrittenLaunch { text: format!("format = {FORMAT}\n"), files: Vec::new() };
        device.iter().for_each(|device| out.key("device", quoted(device)));
        number.iter().for_each(|number| out.key("number", number));
        if let Some(call) = &self.call {
            out.key("kernel", quoted(&call.kernel));
            out.key("global", format!("{:?}", call.range.global));
            for (key, sizes) in [("local", &call.range.local), ("offset", &call.range.offset)] {
                sizes.iter().for_each(|sizes| out.key(key, format!("{sizes:?}")));
            }
        }
        if !self.options.is_empty() || self.call.is_none() {
            out.key("options", quoted(&self.options.to_string()));
        }
        for arg in self.args() {
            out.text += "\n[[arg]]\n";
            out.arg(arg);
        }
        out
    }
}

impl WrittenLaunch {
    fn key(&mut self, key: &str, value: impl std::fmt::Display) {
        self.text += &format!("{key} = {value}\n");
    }

    fn arg(&mut self, arg: &Arg) {
        match arg {
            Arg::Memory(memory) => self.memory(memory),
            Arg::Value(data) => {
                self.text += &element_keys("scalar", &data.element);
                match listed(data).as_deref() {
                    Some([only]) => self.key("value", only),
                    Some(_) => self.key("value", format!("[{}]", texts(data).collect::<Vec<_>>().join(", "))),
                    None => self.file("file", data),
                }
            }
            Arg::Local(bytes) => self.key("local", bytes),
            Arg::Null => self.key("null", true),
            Arg::SameAs(owner) => self.key("same_as", owner),
            Arg::Sampler(sampler) => {
                let normalized = sampler.normalized;
                let addressing = sampler.addressing().name;
                let filter = sampler.filter().name;
                self.key(
                    "sampler",
                    format!("{{ normalized = {normalized}, addressing = {addressing:?}, filter = {filter:?} }}"),
                );
            }
        }
    }

    fn memory(&mut self, MemoryObject { data, image, access, ulps, expected }: &MemoryObject) {
        if let Some(image) = image {
            self.key("image", quoted(image.shape().name));
            self.key("size", format!("{:?}", image.size));
            self.key("order", quoted(image.order().name));
            self.key("channel", quoted(image.channel().name));
        } else {
            self.text += &element_keys("buffer", &data.element);
            self.key("count", data.count());
        }
        if *access != AccessFlag::ReadWrite {
            self.key("access", quoted(access.name()));
        }
        if data.bytes.iter().any(|&byte| byte != 0) {
            match listed(data).as_deref() {
                Some([only]) => self.key("fill", only),
                _ if *data == Data::iota(data.element.clone(), data.count()) => self.key("fill", quoted("iota")),
                Some(values) => self.key("values", format!("[{}]", values.join(", "))),
                None => self.file("file", data),
            }
        }
        ulps.iter().for_each(|ulps| self.key("ulps", ulps));
        if let Some(Expected { data, any }) = expected {
            match listed(data) {
                Some(values) => self.key("expect", format!("[{}]", values.join(", "))),
                None => self.file("expect_file", data),
            }
            if !any.is_empty() {
                self.key("expect_any", format!("{:?}", Vec::from_iter(any)));
            }
        }
    }

    fn file(&mut self, key: &str, data: &Data) {
        let name = format!("data-{}.bin", &data.bytes.digest().to_hex()[..12]);
        self.key(key, quoted(&name));
        if self.files.iter().all(|(known, _)| *known != name) {
            self.files.push((name, data.bytes.clone()));
        }
    }
}

/// The top of a launch file that is meant to be edited.
pub(super) fn opening(comment: &str, kernel: &str, range: &Range, options: &str) -> String {
    let global = &range.global;
    let local = range.local.as_deref().unwrap_or_default();
    let options = if options.is_empty() { String::new() } else { format!("options = {}\n", quoted(options)) };
    format!("# {comment}\nkernel = {}\nglobal = {global:?}\nlocal = {local:?}\n{options}", quoted(kernel))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// `buffer = "int"`, or the two lines of a struct.
pub(super) fn element_keys(key: &str, element: &Element) -> String {
    let Element::Struct { size, parts } = element else { return format!("{key} = \"{}\"\n", element.name()) };
    let alignment = parts.iter().map(|(_, number)| number.size()).max().unwrap_or(1);
    let mut fields = Vec::new();
    let mut end = 0usize;
    for run in parts.chunk_by(|a, b| a.1 == b.1 && a.0 + a.1.size() == b.0) {
        let (offset, number) = run[0];
        if offset != end.next_multiple_of(number.size()) {
            fields.push(format!("pad[{}]", offset - end));
        }
        fields.push(if run.len() == 1 { number.to_string() } else { format!("{number}[{}]", run.len()) });
        end = offset + run.len() * number.size();
    }
    if *size != end.next_multiple_of(alignment) {
        fields.push(format!("pad[{}]", size - end));
    }
    format!("{key} = \"struct\"\nfields = {fields:?}\n")
}

/// The shortest list that gives the data when repeated, if there is a short one.
fn listed(data: &Data) -> Option<Vec<String>> {
    let head: Vec<String> = texts(data).take(2 * MAX_VALUES).collect();
    let period =
        (1..=head.len().min(MAX_VALUES)).find(|&period| head.iter().zip(&head[period..]).all(|(a, b)| a == b))?;
    let values: Vec<Value> =
        head[..period].iter().map(|text| Value::parse(text.trim_matches('"'))).collect::<Option<_>>()?;
    let again = Data::generate(data.element.clone(), data.count(), |index, _| values[index % period]);
    (again == *data).then(|| head[..period].to_vec())
}

fn texts(data: &Data) -> impl Iterator<Item = String> {
    data.components().map(|component| match component.read(&data.bytes) {
        Value::Integer(value) if value > Scalar::Long.range().1 => format!("\"{value:#x}\""),
        value => value.show(component.scalar),
    })
}
