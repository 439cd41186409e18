//! The types and values of number, character and string literals.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Kind, Node, Scalar, builtins};

/// Reading a float takes time quadratic in its digits. The exact form of any `double` is shorter than this.
const LONGEST_FLOAT: usize = 1200;

impl Node<'_> {
    /// The value of a floating-point literal, rounded to its type, or of a predefined constant such as `M_PI`.
    pub fn float_value(self) -> Option<f64> {
        match self.kind() {
            Kind::Literal => float(self.text()),
            Kind::Name if self.symbol().is_none() => builtins::constant(self.text())?.float,
            _ => None,
        }
    }

    /// The bytes of a string literal, or of several in a row, without the final zero.
    pub fn string(self) -> Option<Vec<u8>> {
        let is_string = self.kind() == Kind::Literal && self.text().starts_with('"');
        is_string.then(|| self.tokens().map(unquoted).collect::<Option<Vec<_>>>())?.map(|parts| parts.concat())
    }
}

/// The type of a number token, and its value if it is an integer.
pub(super) fn number(text: &str) -> Option<(Scalar, Option<i128>)> {
    match integer(text) {
        Some((scalar, value)) => Some((scalar, Some(value))),
        None => Some((float_parts(text)?.1, None)),
    }
}

fn integer(text: &str) -> Option<(Scalar, i128)> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let suffix = &text[digits.len()..];
    let is_unsigned = suffix.contains(['u', 'U']);
    let is_long = suffix.contains(['l', 'L']);
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let allowed = |scalar: &Scalar| {
        let sign_fits = if scalar.is_signed_integer() { !is_unsigned } else { is_unsigned || radix != 10 };
        sign_fits && (scalar.size() == 8 || !is_long) && value <= scalar.range().1
    };
    Some(([Scalar::Int, Scalar::Uint, Scalar::Long].into_iter().find(allowed).unwrap_or(Scalar::Ulong), value))
}

/// A well-formed floating-point literal without its suffix, and its type.
fn float_parts(text: &str) -> Option<(&str, Scalar)> {
    let form = regex::regex!(
        r"(?xi-u) ^( (\d+\.\d* | \.\d+) (e[-+]?\d+)? | \d+e[-+]?\d+ | 0x([0-9a-f]+\.?[0-9a-f]* | \.[0-9a-f]+) p[-+]?\d+ )$"
    );
    let digits = text.strip_suffix(['f', 'F', 'h', 'H', 'l', 'L']).unwrap_or(text);
    let scalar = match &text[digits.len()..] {
        "f" | "F" => Scalar::Float,
        "h" | "H" => Scalar::Half,
        _ => Scalar::Double,
    };
    (digits.len() <= LONGEST_FLOAT && form.is_match(digits)).then_some((digits, scalar))
}

pub(super) fn float(text: &str) -> Option<f64> {
    fn read<F: Float + FloatConvert<Double>>(digits: &str) -> Option<f64> {
        let widened: Double = F::from_str_r(digits, Round::NearestTiesToEven).ok()?.value.convert(&mut false).value;
        Some(f64::from_bits(widened.to_bits() as u64))
    }
    match float_parts(text)? {
        (digits, Scalar::Half) => read::<Half>(digits),
        (digits, Scalar::Float) => read::<Single>(digits),
        (digits, _) => read::<Double>(digits),
    }
}

/// One character is a signed `char`; several are the bytes of an `int`, the first uppermost.
pub(super) fn character(text: &str) -> Option<i128> {
    match unquoted(text)?[..] {
        [] => None,
        [byte] => Some((byte as i8).into()),
        ref bytes => Some(bytes.iter().fold(0i32, |value, &byte| value << 8 | i32::from(byte)).into()),
    }
}

fn unquoted(token: &str) -> Option<Vec<u8>> {
    let mut rest = token.get(1..token.len().checked_sub(1)?)?;
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = |skip: usize, radix: u32, most: usize| {
            let end = skip + escape[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
            Some((u32::from_str_radix(&escape[skip..end], radix).ok()?, end))
        };
        let letter = escape.chars().next()?;
        let (value, length) = match letter {
            '0'..='7' => code(0, 8, 3)?,
            'x' => code(1, 16, usize::MAX)?,
            'u' => code(1, 16, 4)?,
            'U' => code(1, 16, 8)?,
            'e' => (0x1b, 1),
            _ => ("abtnvfr".find(letter).map_or(letter.into(), |place| 7 + place as u32), letter.len_utf8()),
        };
        match letter {
            '\n' => {}
            '0'..='7' | 'x' => bytes.push(value.try_into().ok()?),
            _ => bytes.extend(char::from_u32(value)?.encode_utf8(&mut [0; 4]).bytes()),
        }
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}
