//! One component of an argument's data.

use std::fmt;

use half::f16;

use crate::syntax::{Number, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Integer(i128),
    Float(f64),
}

#[inline(never)]
fn wide_to_float(value: i128) -> f64 {
    value as f64
}

impl Value {
    pub fn from_bits(scalar: Scalar, bits: u64) -> Value {
        match scalar {
            Scalar::Half => Value::Float(f16::from_bits(bits as u16).into()),
            Scalar::Float => Value::Float(f32::from_bits(bits as u32).into()),
            Scalar::Double => Value::Float(f64::from_bits(bits)),
            integer => Value::Integer(integer.wrap(bits.into())),
        }
    }

    /// The bits of this value after conversion to `scalar`. Integers wrap.
    pub fn bits(self, scalar: Scalar) -> u64 {
        match (scalar, self) {
            (Scalar::Half, _) => f16::from_f64(self.as_float()).to_bits().into(),
            (Scalar::Float, _) => (self.as_float() as f32).to_bits().into(),
            (Scalar::Double, _) => self.as_float().to_bits(),
            (_, Value::Integer(value)) => value as u64 & (u64::MAX >> (64 - scalar.bits())),
            (_, Value::Float(value)) => Value::Integer(value as i128).bits(scalar),
        }
    }

    pub fn as_float(self) -> f64 {
        match self {
            // From 128 bits the conversion is a slow call, which a compiler would make for floats too.
            Value::Integer(value) => i64::try_from(value).map_or_else(|_| wide_to_float(value), |value| value as f64),
            Value::Float(value) => value,
        }
    }

    /// Decimal or `0x` integers, and floats with `inf` and `nan`.
    pub fn parse(text: &str) -> Option<Value> {
        let (sign, digits) = text.trim().strip_prefix('-').map_or((1, text.trim()), |digits| (-1, digits));
        let integer = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok(),
            None => digits.parse::<u64>().ok(),
        };
        // Only a float can keep the sign of a zero.
        let signed = |value| {
            if (sign, value) == (-1, 0) { Value::Float(-0.0) } else { Value::Integer(sign * i128::from(value)) }
        };
        integer.map(signed).or(text.trim().parse().ok().map(Value::Float))
    }

    /// OpenCL C for this value, in every lane of `number`.
    pub fn literal(self, number: Number) -> Option<String> {
        match self {
            Value::Integer(value) => Some(number.literal(value)),
            Value::Float(value) if number.is_vector() => Some(format!("({number})({})", number.float_literal(value)?)),
            Value::Float(value) => number.float_literal(value),
        }
    }

    /// Integers past 2^53 and non-finite floats are strings, so that every reader gets them exactly.
    pub fn to_json(self) -> serde_json::Value {
        match self {
            Value::Integer(value) if value.abs() <= 1 << 53 => (value as i64).into(),
            Value::Float(value) if value.is_finite() => value.into(),
            _ => self.to_string().into(),
        }
    }

    /// The shortest text that reads back as the same value of type `scalar`.
    pub fn show(self, scalar: Scalar) -> String {
        match self {
            Value::Float(value) if scalar != Scalar::Double && value.is_finite() => format!("{:?}", value as f32),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Integer(value) => write!(f, "{value}"),
            Value::Float(value) if value.is_nan() => f.write_str("nan"),
            Value::Float(value) => write!(f, "{value:?}"),
        }
    }
}
