//! Guessing a launch from a kernel's source. A guess is the text of a launch file, so that it can be shown and edited.

use super::clsmith::ClsmithHeader;
use super::signature::{self, ExpectedArg, Parameter};
use super::write::{element_keys, opening};
use super::{Element, Range};
use crate::syntax::{Kind, Node, Scalar, Symbol, VariableUse};

/// What is known besides the source.
#[derive(Clone, Default)]
pub(crate) struct Hints<'a> {
    /// The file's first line, where CLSmith records its launch.
    pub first_line: &'a str,
    pub global: Option<Vec<usize>>,
    pub local: Option<Vec<usize>>,
    pub options: &'a str,
    pub seed: u64,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Guess {
    pub file: String,
    /// The guess in one line.
    pub summary: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    Random,
    /// Small whole numbers, which are safe as indices and far from overflow.
    Small,
    Zero,
}

struct RangeGuess {
    group: usize,
    groups: usize,
    inputs: Inputs,
    /// The value of an integer parameter whose name suggests nothing.
    plain_integer: i64,
}

/// Bugs hide at particular group sizes, and faults of a guess at particular data.
const PLANS: [RangeGuess; 7] = [
    RangeGuess { group: 16, groups: 2, inputs: Inputs::Random, plain_integer: 3 },
    RangeGuess { group: 16, groups: 2, inputs: Inputs::Small, plain_integer: 1 },
    RangeGuess { group: 4, groups: 1, inputs: Inputs::Random, plain_integer: 2 },
    RangeGuess { group: 64, groups: 1, inputs: Inputs::Small, plain_integer: 5 },
    RangeGuess { group: 8, groups: 1, inputs: Inputs::Small, plain_integer: 0 },
    RangeGuess { group: 1, groups: 4, inputs: Inputs::Random, plain_integer: 8 },
    RangeGuess { group: 1, groups: 1, inputs: Inputs::Zero, plain_integer: 1 },
];

/// Launches to try, the likeliest first.
pub(crate) fn guesses(kernel: Node, hints: &Hints) -> Vec<Guess> {
    let reachable = Reachable(kernel.reachable_functions());
    let mut guesses: Vec<Guess> = Vec::new();
    for (plan, seed) in PLANS.iter().zip(0u64..) {
        let guesser = Guesser { range: range(kernel, &reachable, hints, plan), plan, reachable: &reachable };
        let guess = guesser.guess(kernel, hints, hints.seed.wrapping_mul(7).wrapping_add(seed) % (1 << 48));
        if guesses.iter().all(|earlier| earlier.file != guess.file) {
            guesses.push(guess);
        }
    }
    guesses
}

/// The kernel and the functions that it calls.
struct Reachable<'a>(Vec<Node<'a>>);

impl<'a> Reachable<'a> {
    fn builtin_calls(&self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        self.0.iter().flat_map(|function| function.all(Kind::Call)).filter_map(|call| Some((call.builtin()?, call)))
    }

    fn dimensions(&self) -> usize {
        let ids = self.builtin_calls().filter(|(name, _)| name.starts_with("get_") && name.ends_with("_id"));
        ids.filter_map(|(_, call)| call.arguments().next()?.value())
            .max()
            .map_or(1, |axis| axis.clamp(0, 2) as usize + 1)
    }

    /// The axes along which a group may have several items. A kernel that tells its items apart along some
    /// axes only would race along the others.
    fn group_axes(&self) -> Vec<usize> {
        let local_ids = self.builtin_calls().filter(|(name, _)| *name == "get_local_id");
        let asked: Vec<_> = local_ids.filter_map(|(_, call)| call.arguments().next()?.value()).collect();
        (0..self.dimensions()).filter(|&axis| asked.is_empty() || asked.contains(&(axis as _))).collect()
    }
}

fn range(kernel: Node, reachable: &Reachable, hints: &Hints, plan: &RangeGuess) -> Range {
    let header = ClsmithHeader::new(hints.first_line);
    let global = hints.global.clone().or_else(|| header.sizes("-g"));
    let required = required_group(kernel);
    let local = hints.local.clone().or_else(|| header.sizes("-l").filter(|_| hints.global.is_none())).or_else(|| {
        let mut required = required?;
        let needed = required.iter().rposition(|&size| size > 1).map_or(1, |axis| axis + 1);
        required.truncate(global.as_ref().map_or(reachable.dimensions().max(needed), Vec::len));
        Some(required)
    });
    if let Some(global) = global {
        return Range { global, local, offset: None }.with_explicit_local(plan.group);
    }
    let dimensions = reachable.dimensions();
    let axes = reachable.group_axes();
    let side = 1 << (plan.group.ilog2() as usize / axes.len().max(1));
    let local =
        local.unwrap_or_else(|| (0..dimensions).map(|axis| if axes.contains(&axis) { side } else { 1 }).collect());
    Range {
        global: local.iter().map(|size| size.saturating_mul(plan.groups)).collect(),
        local: Some(local),
        offset: None,
    }
}

/// The sizes in `reqd_work_group_size`.
pub(crate) fn required_group(kernel: Node) -> Option<Vec<usize>> {
    let sizes = kernel.attribute_values("reqd_work_group_size")?;
    sizes.into_iter().map(|size| size.try_into().ok().filter(|size| *size > 0)).collect()
}

struct Guesser<'a> {
    range: Range,
    plan: &'a RangeGuess,
    reachable: &'a Reachable<'a>,
}

impl Guesser<'_> {
    fn guess(&self, kernel: Node, hints: &Hints, seed: u64) -> Guess {
        let name = kernel.declared_symbol().map_or("", Symbol::name);
        let global = &self.range.global;
        let local = self.range.local.as_deref().unwrap_or_default();
        let comment = "Guessed from the kernel's signature. Change what your application does differently.";
        let mut file = opening(comment, name, &self.range, hints.options);
        let mut scalars = String::new();
        for (parameter, index) in signature::parameters(kernel).iter().zip(0..) {
            let keys = self.keys(parameter, seed * 256 + index);
            if let (ExpectedArg::Value(Some(Element::Number(_))), Some((_, value))) =
                (&parameter.wants, keys.split_once("value = "))
            {
                scalars += &format!(", {} = {}", parameter.name, value.trim_end());
            }
            file += &parameter.table(&keys);
        }
        let inputs = match self.plan.inputs {
            Inputs::Random => "random inputs",
            Inputs::Small => "small inputs",
            Inputs::Zero => "zeros as inputs",
        };
        Guess { file, summary: format!("global {global:?}, local {local:?}, {inputs}{scalars}") }
    }

    fn keys(&self, parameter: &Parameter, seed: u64) -> String {
        let bytes = Element::Number(Scalar::Uchar.into());
        match &parameter.wants {
            ExpectedArg::Buffer(element) => {
                let element = element.as_ref().unwrap_or(&bytes);
                let count = self.elements(parameter).min((16 << 20) / element.size()).max(1);
                format!(
                    "{}count = {count}\n{}",
                    element_keys("buffer", element),
                    self.content(parameter, element, seed)
                )
            }
            ExpectedArg::Local(element) => {
                let group: usize = self.range.local.iter().flatten().product();
                format!(
                    "local = {}\n",
                    (element.as_ref().map_or(4, Element::size) * (16 * group).max(256)).min(8 << 10)
                )
            }
            ExpectedArg::Value(element) => {
                let element = element.clone().unwrap_or(Element::Number(Scalar::Int.into()));
                let value = match element.number() {
                    Some(number) if number.scalar.is_float() => "0.75".into(),
                    Some(_) => self.integer(parameter.name).to_string(),
                    None => "1".into(),
                };
                format!("{}value = {value}\n", element_keys("scalar", &element))
            }
            ExpectedArg::Image(shape) => self.image(parameter, shape, seed),
            ExpectedArg::Sampler | ExpectedArg::Unsupported(_) => {
                "sampler = { addressing = \"clamp_to_edge\", filter = \"nearest\" }\n".into()
            }
        }
    }

    /// Room for several elements an item; much more where the name suggests a look-up table.
    fn elements(&self, parameter: &Parameter) -> usize {
        let name = parameter.name.to_ascii_lowercase();
        let is_table = ["lut", "table", "curve", "hist"].iter().any(|word| name.contains(word));
        let items = self.range.items();
        if is_table { 1 << 16 } else { items.saturating_mul(items.clamp(16, 64)).max(1024) }
    }

    fn content(&self, parameter: &Parameter, element: &Element, seed: u64) -> String {
        let is_only_written = |symbol: Symbol| {
            let is_stored_to = |name: Node| {
                let place = name.parent().place();
                name.parent().kind() == Kind::Index
                    && place.access() == VariableUse::Write
                    && place.parent().operator() == "="
            };
            symbol.uses().all(is_stored_to)
        };
        match self.plan.inputs {
            Inputs::Zero => String::new(),
            _ if parameter.node.has_qualifier("write_only") || parameter.symbol().is_some_and(is_only_written) => {
                // Not 0, so that a store of 0 shows.
                "fill = 7\n".into()
            }
            Inputs::Random if element.number().is_some() => format!("fill = \"random\"\nseed = {seed}\n"),
            _ if element.number().is_some_and(|number| number.scalar.is_float()) => {
                "values = [0.25, 0.5, 0.125, 0.75, 0.375, 0.875, 0.625]\n".into()
            }
            _ => "values = [1, 2, 0, 3, 1, 2, 3]\n".into(),
        }
    }

    fn image(&self, parameter: &Parameter, shape: &str, seed: u64) -> String {
        let sizes = usize::from(shape.as_bytes()[0] - b'0') + usize::from(shape.ends_with("array"));
        let size: Vec<usize> = (0..sizes).map(|axis| self.extent(axis) * 4).collect();
        // The call that is given the image tells its channel type. Through a helper function, any call may.
        let accesses =
            || self.reachable.builtin_calls().filter(|(name, _)| name.contains("_image") && !name.starts_with("get_"));
        let on_this =
            accesses().find(|(_, call)| call.arguments().next().is_some_and(|image| image.text() == parameter.name));
        let (channel, scalar) = match on_this.or_else(|| accesses().next()) {
            Some((name, _)) if name.ends_with("ui") => ("unsigned_int32", Scalar::Uint),
            Some((name, _)) if name.ends_with('i') => ("signed_int32", Scalar::Int),
            _ => ("float", Scalar::Float),
        };
        let order = if parameter.node.text().contains("_depth_t") { "depth" } else { "rgba" };
        let content = self.content(parameter, &Element::Number(scalar.into()), seed);
        format!("image = \"{shape}\"\nsize = {size:?}\norder = \"{order}\"\nchannel = \"{channel}\"\n{content}")
    }

    fn extent(&self, axis: usize) -> usize {
        self.range.global.get(axis).copied().unwrap_or(4)
    }

    /// Kernels usually compare their ids with sizes that are named as such.
    fn integer(&self, name: &str) -> i64 {
        let name = name.to_ascii_lowercase();
        let has = |words: &[&str]| {
            words.iter().any(|word| {
                if word.len() > 2 { name.contains(word) } else { name.split('_').any(|part| part == *word) }
            })
        };
        let size = if has(&["offs", "start", "origin", "begin"]) {
            0
        } else if has(&["height", "rows", "ht", "h", "ny"]) {
            self.extent(1)
        } else if has(&["width", "cols", "columns", "stride", "pitch", "wd", "w", "nx", "lda", "ldb", "ldc"])
            || has(&["count", "length", "len", "size", "num", "total", "max", "n"])
        {
            self.extent(0)
        } else {
            return self.plan.plain_integer;
        };
        size as i64
    }
}
