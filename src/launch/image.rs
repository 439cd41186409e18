//! Images and samplers: their names in a launch file, and the numbers that OpenCL knows them by.

use serde::{Deserialize, Serialize};

use super::Element;
use crate::syntax::Number;
use crate::syntax::Scalar::{self, *};

/// A name in a launch file, OpenCL's constant for it, and one fact about it.
pub(crate) struct Named<T> {
    pub name: &'static str,
    pub code: u32,
    pub fact: T,
}

const fn named<T>(name: &'static str, code: u32, fact: T) -> Named<T> {
    Named { name, code, fact }
}

/// With how many sizes each has. The last size of an array is its length.
const SHAPES: &[Named<usize>] = &[
    named("2d", 0x10F1, 2),
    named("3d", 0x10F2, 3),
    named("2d_array", 0x10F3, 3),
    named("1d", 0x10F4, 1),
    named("1d_array", 0x10F5, 2),
    named("1d_buffer", 0x10F6, 1),
];

/// With how many channels each has.
const ORDERS: &[Named<usize>] = &[
    named("r", 0x10B0, 1),
    named("a", 0x10B1, 1),
    named("rg", 0x10B2, 2),
    named("ra", 0x10B3, 2),
    named("rgba", 0x10B5, 4),
    named("bgra", 0x10B6, 4),
    named("argb", 0x10B7, 4),
    named("intensity", 0x10B8, 1),
    named("luminance", 0x10B9, 1),
    named("depth", 0x10BD, 1),
];

/// With the type that holds each in memory.
const CHANNELS: &[Named<Scalar>] = &[
    named("snorm_int8", 0x10D0, Char),
    named("snorm_int16", 0x10D1, Short),
    named("unorm_int8", 0x10D2, Uchar),
    named("unorm_int16", 0x10D3, Ushort),
    named("signed_int8", 0x10D7, Char),
    named("signed_int16", 0x10D8, Short),
    named("signed_int32", 0x10D9, Int),
    named("unsigned_int8", 0x10DA, Uchar),
    named("unsigned_int16", 0x10DB, Ushort),
    named("unsigned_int32", 0x10DC, Uint),
    named("half_float", 0x10DD, Half),
    named("float", 0x10DE, Float),
];

const ADDRESSING: &[Named<()>] = &[
    named("none", 0x1130, ()),
    named("clamp_to_edge", 0x1131, ()),
    named("clamp", 0x1132, ()),
    named("repeat", 0x1133, ()),
    named("mirrored_repeat", 0x1134, ()),
];

const FILTERS: &[Named<()>] = &[named("nearest", 0x1140, ()), named("linear", 0x1141, ())];

fn by_name<T>(table: &[Named<T>], key: &str, name: &str) -> Result<u32, String> {
    table.iter().find(|entry| entry.name == name).map(|entry| entry.code).ok_or_else(|| {
        let names: Vec<&str> = table.iter().map(|entry| entry.name).collect();
        format!("`{key}` cannot be {name:?}; use one of {}", names.join(", "))
    })
}

fn by_code<T>(table: &'static [Named<T>], code: u32) -> Option<&'static Named<T>> {
    table.iter().find(|entry| entry.code == code)
}

/// Its codes are always in the tables above.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Image {
    shape: u32,
    order: u32,
    channel: u32,
    pub size: Vec<usize>,
}

impl Image {
    pub fn named(shape: &str, order: &str, channel: &str, size: Vec<usize>) -> Result<Image, String> {
        let shape = by_name(SHAPES, "image", shape)?;
        let order = by_name(ORDERS, "order", order)?;
        let image = Image { shape, order, channel: by_name(CHANNELS, "channel", channel)?, size };
        let Named { name, fact: sizes, .. } = image.shape();
        if image.size.len() != *sizes || image.size.contains(&0) {
            return Err(format!("a {name} image needs `size` with {sizes} numbers above 0"));
        }
        Ok(image)
    }

    /// From the fields of OpenCL's format and description: width, height, depth and array length.
    pub fn described(
        shape: u32,
        order: u32,
        channel: u32,
        [width, height, depth, length]: [usize; 4],
    ) -> Option<Image> {
        let shape = by_code(SHAPES, shape)?;
        let mut size = [width, height, depth][..shape.fact].to_vec();
        if shape.name.ends_with("array") {
            size[shape.fact - 1] = length;
        }
        Image::named(shape.name, by_code(ORDERS, order)?.name, by_code(CHANNELS, channel)?.name, size).ok()
    }

    pub fn shape_code(name: &str) -> Option<u32> {
        by_name(SHAPES, "image", name).ok()
    }

    /// Width, height, depth and array length, with 0 for those that the shape lacks.
    pub fn description(&self) -> [usize; 4] {
        let mut fields = [0; 4];
        fields[..self.size.len()].copy_from_slice(&self.size);
        if self.shape().name.ends_with("array") {
            fields.swap(self.size.len() - 1, 3);
        }
        fields
    }

    /// The region that covers the whole image.
    pub fn region(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.size.get(axis).copied().unwrap_or(1))
    }

    pub fn shape(&self) -> &'static Named<usize> {
        by_code(SHAPES, self.shape).unwrap_or(&SHAPES[0])
    }

    pub fn order(&self) -> &'static Named<usize> {
        by_code(ORDERS, self.order).unwrap_or(&ORDERS[0])
    }

    pub fn channel(&self) -> &'static Named<Scalar> {
        by_code(CHANNELS, self.channel).unwrap_or(&CHANNELS[0])
    }

    pub fn pixel(&self) -> Element {
        Element::Number(Number { scalar: self.channel().fact, lanes: self.order().fact })
    }

    pub fn pixels(&self) -> usize {
        self.size.iter().fold(1, |pixels, size| pixels.saturating_mul(*size))
    }

    /// Whether a write rounds a float to the channel's type, which it may do either way.
    pub fn is_normalised(&self) -> bool {
        matches!(self.channel().name.split_at_checked(5), Some(("snorm" | "unorm", _)))
    }
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Sampler {
    pub normalized: bool,
    addressing: u32,
    filter: u32,
}

impl Sampler {
    pub fn named(normalized: bool, addressing: &str, filter: &str) -> Result<Sampler, String> {
        let addressing = by_name(ADDRESSING, "addressing", addressing)?;
        Ok(Sampler { normalized, addressing, filter: by_name(FILTERS, "filter", filter)? })
    }

    /// From OpenCL's codes.
    pub fn described(normalized: bool, addressing: u32, filter: u32) -> Option<Sampler> {
        by_code(ADDRESSING, addressing).zip(by_code(FILTERS, filter)).map(|_| Sampler {
            normalized,
            addressing,
            filter,
        })
    }

    pub fn addressing(&self) -> &'static Named<()> {
        by_code(ADDRESSING, self.addressing).unwrap_or(&ADDRESSING[0])
    }

    pub fn filter(&self) -> &'static Named<()> {
        by_code(FILTERS, self.filter).unwrap_or(&FILTERS[0])
    }
}
