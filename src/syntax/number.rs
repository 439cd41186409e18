//! OpenCL's built-in arithmetic types.

use std::fmt;

use serde::{Deserialize, Serialize};

/// In the order of C's usual arithmetic conversions: the later of two wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

use Scalar::*;

impl Scalar {
    pub const ALL: [Scalar; 11] = [Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong, Half, Float, Double];

    pub fn name(self) -> &'static str {
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"][self as usize]
    }

    pub fn size(self) -> usize {
        match self {
            Char | Uchar => 1,
            Short | Ushort | Half => 2,
            Int | Uint | Float => 4,
            Long | Ulong | Double => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    pub fn is_float(self) -> bool {
        self >= Half
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Char | Short | Int | Long)
    }

    pub fn integer(size: usize, signed: bool) -> Scalar {
        Scalar::ALL[size.min(8).ilog2() as usize * 2 + usize::from(!signed)]
    }

    /// The least and greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let values = 1i128 << self.bits();
        if self.is_signed_integer() { (-values / 2, values / 2 - 1) } else { (0, values - 1) }
    }

    /// `value` after conversion to this integer type.
    pub fn wrap(self, value: i128) -> i128 {
        let least = self.range().0;
        value.wrapping_sub(least).rem_euclid(1 << self.bits()) + least
    }
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Number {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        Number { scalar, lanes: 1 }
    }
}

impl Number {
    pub fn parse(name: &str) -> Option<Number> {
        let (scalar, lanes) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let lanes = match lanes {
            "" => 1,
            "2" | "3" | "4" | "8" | "16" => lanes.parse().ok()?,
            _ => return None,
        };
        Some(Number { scalar: Scalar::ALL.into_iter().find(|known| known.name() == scalar)?, lanes })
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The components that it takes up in memory: four for a 3-vector.
    pub fn slots(self) -> usize {
        self.lanes.next_power_of_two()
    }

    pub fn size(self) -> usize {
        self.slots() * self.scalar.size()
    }

    pub fn of(self, scalar: Scalar) -> Number {
        Number { scalar, ..self }
    }

    pub fn with_lanes(self, lanes: usize) -> Number {
        Number { lanes, ..self }
    }

    pub fn unsigned(self) -> Number {
        self.of(Scalar::integer(self.scalar.size(), false))
    }

    /// The type of a comparison of two such values.
    pub fn truth(self) -> Number {
        self.of(if self.is_vector() { Scalar::integer(self.scalar.size(), true) } else { Int })
    }

    pub fn promoted(self) -> Number {
        if self.is_vector() { self } else { self.scalar.max(Int).into() }
    }

    /// The type in which a binary operator works on the two.
    pub fn common(self, other: Number) -> Number {
        match (self.is_vector(), other.is_vector()) {
            (true, _) => self,
            (_, true) => other,
            _ => self.scalar.max(other.scalar).max(Int).into(),
        }
    }

    /// The lanes that a selector such as `xy`, `s3a` or `hi` picks.
    pub fn swizzle(self, selector: &str) -> Option<Vec<usize>> {
        let half = self.slots() / 2;
        match selector {
            "lo" => Some((0..half).collect()),
            "hi" => Some((half..2 * half).collect()),
            "even" => Some((0..half).map(|lane| 2 * lane).collect()),
            "odd" => Some((0..half).map(|lane| 2 * lane + 1).collect()),
            _ => match selector.strip_prefix(['s', 'S']) {
                Some(digits) => digits.chars().map(|digit| Some(digit.to_digit(16)? as usize)).collect(),
                None => selector.chars().map(|letter| "xyzw".find(letter).or("rgba".find(letter))).collect(),
            },
        }
    }

    /// Source text of this type with the given integer value in every lane.
    pub fn literal(self, value: i128) -> String {
        let scalar = match self.scalar {
            Float => format!("{value}.0f"),
            Double => format!("{value}.0"),
            Half => format!("(half){value}"),
            // The least value cannot be written as a negated literal of its own type.
            Int if value == Int.range().0 => "INT_MIN".into(),
            Long if value == Long.range().0 => "LONG_MIN".into(),
            integer => {
                let suffix = match integer {
                    Uint => "u",
                    Long => "L",
                    Ulong => "UL",
                    _ => "",
                };
                if value > 0xffff { format!("{value:#x}{suffix}") } else { format!("{value}{suffix}") }
            }
        };
        if self.is_vector() { format!("({self})({scalar})") } else { scalar }
    }

    /// Source text for exactly this floating-point value, if it is finite.
    pub fn float_literal(self, value: f64) -> Option<String> {
        match self.scalar {
            Float if value.is_finite() => Some(format!("{:?}f", value as f32)),
            Double if value.is_finite() => Some(format!("{value:?}")),
            _ => None,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        if self.is_vector() { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}
