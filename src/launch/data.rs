//! Typed bytes: the content of a buffer, an image or a by-value argument.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Value;
use crate::syntax::{Layout, Number, Scalar};

/// Shared and hashed once: every variant of a case holds the same, often large, data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bytes(Arc<Shared>);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Shared {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    digest: OnceLock<blake3::Hash>,
    #[serde(skip)]
    intricacy: OnceLock<usize>,
}

impl Bytes {
    pub fn digest(&self) -> blake3::Hash {
        *self.0.digest.get_or_init(|| blake3::hash(self))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        Bytes(Arc::new(Shared { bytes, ..Shared::default() }))
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Bytes {
        text.into_bytes().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Bytes) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Hash for Bytes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.digest().as_bytes());
    }
}

/// What one element of a buffer is.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) enum Element {
    Number(Number),
    /// Its scalars and vectors in order, each with its offset.
    Struct {
        size: usize,
        parts: Arc<[(usize, Number)]>,
    },
}

/// Where one scalar lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Component {
    pub offset: usize,
    pub scalar: Scalar,
    /// The fourth slot of a 3-vector.
    pub is_padding: bool,
}

impl Element {
    /// A packed struct, whose parts are not aligned, becomes its bytes.
    pub fn from_layout(layout: &Layout) -> Element {
        let size = layout.size;
        if layout.parts.iter().any(|part| !(part.offset | size).is_multiple_of(part.number.size())) {
            return Element::Struct { size, parts: (0..size).map(|offset| (offset, Scalar::Uchar.into())).collect() };
        }
        match layout.parts[..] {
            [only] if only.field.is_none() => Element::Number(only.number),
            _ => Element::Struct { size, parts: layout.parts.iter().map(|part| (part.offset, part.number)).collect() },
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Element::Number(number) => number.size(),
            Element::Struct { size, .. } => *size,
        }
    }

    pub fn number(&self) -> Option<Number> {
        match self {
            Element::Number(number) => Some(*number),
            Element::Struct { .. } => None,
        }
    }

    pub fn components(&self) -> Vec<Component> {
        let slots = |&(start, Number { scalar, lanes }): &(usize, Number)| {
            (0..lanes.next_power_of_two()).map(move |slot| Component {
                offset: start + slot * scalar.size(),
                scalar,
                is_padding: slot >= lanes,
            })
        };
        match self {
            Element::Number(number) => slots(&(0, *number)).collect(),
            Element::Struct { parts, .. } => parts.iter().flat_map(slots).collect(),
        }
    }

    pub fn has_floats(&self) -> bool {
        self.components().iter().any(|component| component.scalar.is_float())
    }

    /// `float4`, or `struct`.
    pub fn name(&self) -> String {
        self.number().map_or("struct".into(), |number| number.to_string())
    }
}

impl Component {
    pub fn bits(self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        // With a constant length, the copy is one instruction.
        match &bytes[self.range()] {
            &[byte] => word[0] = byte,
            four @ [_, _, _, _] => word[..4].copy_from_slice(four),
            other => word[..other.len()].copy_from_slice(other),
        }
        u64::from_le_bytes(word)
    }

    pub fn read(self, bytes: &[u8]) -> Value {
        Value::from_bits(self.scalar, self.bits(bytes))
    }

    pub fn write(self, bytes: &mut [u8], value: Value) {
        let word = value.bits(self.scalar).to_le_bytes();
        match &mut bytes[self.range()] {
            [byte] => *byte = word[0],
            four @ [_, _, _, _] => four.copy_from_slice(&word[..4]),
            other => other.copy_from_slice(&word[..other.len()]),
        }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.offset..self.offset + self.scalar.size()
    }
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Data {
    pub element: Element,
    pub bytes: Bytes,
}

impl Data {
    /// `count` elements, with each component's value given by its index and type.
    pub fn generate(element: Element, count: usize, mut value: impl FnMut(usize, Scalar) -> Value) -> Data {
        let mut bytes = vec![0; count * element.size()];
        for (index, component) in components_of(&element, count).enumerate() {
            component.write(&mut bytes, value(index, component.scalar));
        }
        Data { element, bytes: bytes.into() }
    }

    pub fn filled(element: Element, count: usize, value: Value) -> Data {
        if value == Value::Integer(0) {
            return Data { bytes: vec![0; count * element.size()].into(), element };
        }
        Data::generate(element, count, |_, _| value)
    }

    pub fn iota(element: Element, count: usize) -> Data {
        Data::generate(element, count, |index, _| Value::Integer(index as i128))
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    pub fn components(&self) -> impl Iterator<Item = Component> + use<> {
        components_of(&self.element, self.count())
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.components().map(|component| component.read(&self.bytes))
    }

    pub fn with_bytes(&self, bytes: impl Into<Bytes>) -> Data {
        Data { element: self.element.clone(), bytes: bytes.into() }
    }

    /// The elements in `range`.
    pub fn slice(&self, range: std::ops::Range<usize>) -> Data {
        self.with_bytes(self.bytes[range.start * self.element.size()..range.end * self.element.size()].to_vec())
    }

    fn is_iota(&self) -> bool {
        let counts = |(index, component): (usize, Component)| {
            component.bits(&self.bytes) == Value::Integer(index as i128).bits(component.scalar)
        };
        self.components().enumerate().all(counts)
    }

    pub fn is_uniform(&self) -> bool {
        let mut values = self.values().map(Value::as_float);
        values.next().is_none_or(|first| values.all(|value| value == first))
    }

    /// Zeros, ones or a count: data that tells nothing of where it came from.
    pub fn is_plain(&self) -> bool {
        self.intricacy() <= 2
    }

    /// How hard the data is to take in: 0 for zeros, then ones, a count, one value, and many values.
    pub fn intricacy(&self) -> usize {
        *self.bytes.0.intricacy.get_or_init(|| {
            let first = self.values().next().map_or(0.0, Value::as_float);
            if self.bytes.iter().all(|&byte| byte == 0) {
                0
            } else if self.is_uniform() {
                if first == 1.0 { 1 } else { 3 }
            } else if self.is_iota() {
                2
            } else {
                4 + self.values().filter(|value| value.as_float() != 0.0).count()
            }
        })
    }
}

fn components_of(element: &Element, count: usize) -> impl Iterator<Item = Component> + use<> {
    let one = element.components();
    let size = element.size();
    (0..count * one.len()).map(move |index| {
        let component = one[index % one.len()];
        Component { offset: component.offset + index / one.len() * size, ..component }
    })
}
