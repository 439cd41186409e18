//! `printf`: checks a format against its arguments, and gives the text field by field.

use crate::interpreter::context::{Context, Misuse};
use crate::interpreter::value::{Cause, Mark, Slot, extend};
use crate::syntax::{Number, Scalar};

/// The longest field that C99 requires an implementation to print.
const LONGEST_FIELD: usize = 4095;

pub(in crate::interpreter) enum PrintArgument {
    /// As it is passed, before the default promotions.
    Number(Number, Vec<Slot>),
    /// The bytes of a string literal.
    String(Vec<u8>),
    Pointer(u64),
}

/// Literal text, or one lane of one field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece {
    pub text: String,
    pub mark: Mark,
    /// For a floating-point field: its value, and how far a correctly printed one may be from it.
    pub number: Option<(f64, f64)>,
}

impl Piece {
    fn new(bytes: &[u8], mark: Mark) -> Piece {
        Piece { text: String::from_utf8_lossy(bytes).into_owned(), mark, number: None }
    }
}

pub(in crate::interpreter) fn printf(
    format: &[u8],
    arguments: &[PrintArgument],
    context: Context,
) -> Result<Vec<Piece>, Misuse> {
    let mut rest = until_nul(format);
    let mut arguments = arguments.iter();
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(b"%%") {
            pieces.push(Piece::new(b"%", Mark::EXACT));
            rest = after;
        } else if rest[0] == b'%' {
            let field = ConversionSpec::parse(&mut rest)?;
            let missing = || field.misuse("has no argument", "printf needs an argument for each field");
            field.print(arguments.next().ok_or_else(missing)?, &mut pieces, context)?;
        } else {
            pieces.push(Piece::new(take_while(&mut rest, |byte| byte != b'%'), Mark::EXACT));
        }
    }
    Ok(pieces)
}

fn until_nul(mut bytes: &[u8]) -> &[u8] {
    take_while(&mut bytes, |byte| byte != 0)
}

fn take_while<'a>(rest: &mut &'a [u8], accepts: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| accepts(**byte)).count());
    taken
}

fn take_number(rest: &mut &[u8]) -> usize {
    let digits = take_while(rest, |byte| byte.is_ascii_digit()).iter();
    digits.fold(0, |number: usize, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
}

/// The number after `sign`, if that comes next.
fn take_number_after(rest: &mut &[u8], sign: &[u8]) -> Option<usize> {
    *rest = rest.strip_prefix(sign)?;
    Some(take_number(rest))
}

/// A conversion specification.
struct ConversionSpec<'a> {
    text: &'a [u8],
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    lanes: Option<usize>,
    length: &'a [u8],
    conversion: u8,
}

impl<'a> ConversionSpec<'a> {
    fn parse(rest: &mut &'a [u8]) -> Result<ConversionSpec<'a>, Misuse> {
        let whole = *rest;
        *rest = &rest[1..];
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
        let width = take_number(rest);
        let precision = take_number_after(rest, b".");
        let lanes = take_number_after(rest, b"v");
        let length = take_while(rest, |byte| b"hlztjL".contains(&byte));
        let conversion = rest.split_off_first().copied().unwrap_or(0);
        let field = ConversionSpec {
            text: &whole[..whole.len() - rest.len()],
            flags,
            width,
            precision,
            lanes,
            length,
            conversion,
        };
        if width.max(precision.unwrap_or(0)) > LONGEST_FIELD {
            return Err(field.misuse("is too wide", "printf need not print more than 4095 characters in a field"));
        }
        match field.broken_rule() {
            Some(rule) => Err(field.misuse("is not a valid field", rule)),
            None => Ok(field),
        }
    }

    fn is_one_of(&self, conversions: &[u8]) -> bool {
        conversions.contains(&self.conversion)
    }

    fn is_float(&self) -> bool {
        self.is_one_of(b"aAeEfFgG")
    }

    fn is_integer(&self) -> bool {
        self.is_one_of(b"diouxX")
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn broken_rule(&self) -> Option<&'static str> {
        let is_number = self.is_float() || self.is_integer();
        if !is_number && !self.is_one_of(b"csp") {
            Some("printf's conversions are d, i, o, u, x, X, f, F, e, E, g, G, a, A, c, s and p, and no width is `*`")
        } else if (self.has(b'#') && self.is_one_of(b"diucsp")) || (self.has(b'0') && !is_number) {
            Some("printf's flags `#` and `0` go with certain conversions only")
        } else if self.precision.is_some() && self.is_one_of(b"cp") {
            Some("printf takes no precision for a character or a pointer")
        } else if self.lanes.is_some_and(|lanes| !is_number || ![2, 3, 4, 8, 16].contains(&lanes)) {
            Some("printf's vectors are of 2, 3, 4, 8 or 16 numbers")
        } else if self.size().is_none() {
            Some("in printf a vector needs a length that suits it, and a float's only length is `l`")
        } else {
            None
        }
    }

    /// The bytes in each lane that the length modifier asks for.
    fn size(&self) -> Option<usize> {
        match (self.length, self.lanes.is_some()) {
            (b"", false) | (b"hl", true) => Some(4),
            (b"h", true) => Some(2),
            // C99 lets `%lf` stand for `%f`.
            (b"l", _) => Some(8),
            _ if !self.is_integer() => None,
            (b"hh", _) => Some(1),
            (b"h", false) => Some(2),
            (b"z" | b"t", false) => Some(8),
            _ => None,
        }
    }

    /// Signedness is free, as it is for compilers' format checks.
    fn accepts(&self, number: Number) -> bool {
        let size = number.scalar.size();
        let wanted = self.size().unwrap_or(4);
        let has_size =
            if number.is_vector() { size == wanted } else { self.is_float() || (size == 8) == (wanted == 8) };
        has_size
            && number.lanes == self.lanes.unwrap_or(1)
            && number.scalar.is_float() == self.is_float()
            && !self.is_one_of(b"sp")
    }

    fn misuse(&self, problem: &str, rule: &'static str) -> Misuse {
        Misuse { message: format!("`{}` {problem}", self.text.escape_ascii()), rule }
    }

    fn print(&self, argument: &PrintArgument, pieces: &mut Vec<Piece>, context: Context) -> Result<(), Misuse> {
        let address = |address: u64| self.padded(format!("{address:#x}").as_bytes(), context.mark(Cause::Address));
        match (self.conversion, argument) {
            (b's', PrintArgument::String(bytes)) => {
                let bytes = until_nul(bytes);
                pieces.push(self.padded(&bytes[..bytes.len().min(self.precision.unwrap_or(usize::MAX))], Mark::EXACT));
            }
            (b'p', PrintArgument::Pointer(pointer)) => pieces.push(address(*pointer)),
            (b'p', PrintArgument::String(_)) => pieces.push(address(0)),
            (_, PrintArgument::Number(number, lanes)) if self.accepts(*number) => {
                for (index, lane) in lanes.iter().enumerate() {
                    pieces.extend((index > 0).then(|| Piece::new(b",", Mark::EXACT)));
                    pieces.push(match self.conversion {
                        b'c' => self.padded(&[lane.bits as u8], lane.mark),
                        _ if self.is_float() => self.float(lane.float(number.scalar), *lane, context),
                        _ => self.integer(*lane, context),
                    });
                }
            }
            _ => {
                let given = match argument {
                    PrintArgument::Number(number, _) => format!("a value of type `{number}`"),
                    PrintArgument::String(_) => "a string".into(),
                    PrintArgument::Pointer(_) => "a pointer".into(),
                };
                let rule = "each argument of printf must have its field's type, and `%s` takes only a string literal";
                return Err(self.misuse(&format!("is given {given}"), rule));
            }
        }
        Ok(())
    }

    fn padded(&self, text: &[u8], mark: Mark) -> Piece {
        let spaces = b" ".repeat(self.width.saturating_sub(text.len()));
        Piece::new(&if self.has(b'-') { [text, &spaces] } else { [&spaces, text] }.concat(), mark)
    }

    /// Zeros that fill the field go between a number's prefix and its digits.
    fn number(&self, prefix: &str, digits: &str, may_fill: bool, mark: Mark) -> Piece {
        let width =
            if may_fill && self.has(b'0') && !self.has(b'-') { self.width.saturating_sub(prefix.len()) } else { 0 };
        let text = format!("{prefix}{digits:0>width$}");
        self.padded(
            if self.conversion.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }.as_bytes(),
            mark,
        )
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn integer(&self, lane: Slot, context: Context) -> Piece {
        let scalar = Scalar::integer(self.size().unwrap_or(4), self.is_one_of(b"di"));
        let value = Slot::exact(extend(scalar, lane.bits)).integer(scalar);
        let digits = match self.conversion {
            _ if value == 0 => String::new(),
            b'o' => format!("{value:o}"),
            b'x' | b'X' => format!("{value:x}"),
            _ => value.abs().to_string(),
        };
        let digits = format!("{digits:0>least$}", least = self.precision.unwrap_or(1));
        let prefix = match self.conversion {
            b'd' | b'i' => self.sign(value < 0),
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            b'x' | b'X' if self.has(b'#') && value != 0 => "0x",
            _ => "",
        };
        // Only devices of OpenCL C 3.1 need know `z` and `t`.
        let device = if matches!(self.length, b"z" | b"t") { context.mark(Cause::Device) } else { Mark::EXACT };
        self.number(prefix, &digits, self.precision.is_none(), lane.mark.max(device))
    }

    fn float(&self, value: f64, lane: Slot, context: Context) -> Piece {
        let size = value.abs();
        let precision = self.precision.unwrap_or(6);
        let sign = self.sign(value.is_sign_negative());
        // How these are spelt, and a hexadecimal float's first digit, is the device's choice.
        let device = lane.mark.max(context.mark(Cause::Device));
        if !value.is_finite() {
            let piece = self.number(sign, if value.is_nan() { "nan" } else { "inf" }, false, device);
            return Piece { number: Some((value, lane.error())), ..piece };
        }
        let reach = size + lane.error();
        let tenths = |digits: usize| 0.1f64.powi(digits as i32);
        let (digits, last_place) = match self.conversion.to_ascii_lowercase() {
            b'f' => (self.with_point(format!("{size:.precision$}")), tenths(precision)),
            b'e' => (self.scientific(size, precision, false), reach * tenths(precision)),
            b'g' => (self.shortest(size, precision.max(1) - 1), reach * tenths(precision.max(1) - 1)),
            _ => (self.hexadecimal(size), self.precision.map_or(0.0, |digits| reach / 16f64.powi(digits as i32))),
        };
        let piece = match self.is_one_of(b"aA") {
            true => self.number(&format!("{sign}0x"), &digits, true, device),
            false => self.number(sign, &digits, true, lane.mark),
        };
        // Reading the text back rounds it once more.
        let error = lane.error() + last_place / 2.0 + f64::EPSILON * reach;
        Piece { number: Some((value, if error.is_nan() { f64::INFINITY } else { error })), ..piece }
    }

    fn with_point(&self, digits: String) -> String {
        if self.has(b'#') && !digits.contains('.') { digits + "." } else { digits }
    }

    fn trimmed(&self, digits: String) -> String {
        let keeps_zeros = self.has(b'#') || !digits.contains('.');
        self.with_point(if keeps_zeros { digits } else { digits.trim_end_matches('0').trim_end_matches('.').into() })
    }

    fn scientific(&self, size: f64, precision: usize, trims: bool) -> String {
        let (digits, exponent) = decimal(size, precision);
        format!("{}e{exponent:+03}", if trims { self.trimmed(digits) } else { self.with_point(digits) })
    }

    /// `%g`, with this many digits after the first.
    fn shortest(&self, size: f64, precision: usize) -> String {
        match decimal(size, precision).1 {
            exponent if (-4..=precision as i32).contains(&exponent) => {
                self.trimmed(format!("{size:.*}", (precision as i32 - exponent) as usize))
            }
            _ => self.scientific(size, precision, true),
        }
    }

    fn hexadecimal(&self, size: f64) -> String {
        /// The hexadecimal digits in the fraction of a `double`.
        const PLACES: usize = 13;
        let exponent = if size == 0.0 { 0 } else { libm::ilogb(size) };
        let places = self.precision.unwrap_or(PLACES).min(PLACES);
        let scaled = libm::scalbn(size, 4 * places as i32 - exponent).round_ties_even() as u64;
        let digits = format!("{scaled:0width$x}", width = places + 1);
        let fraction = format!("{:0<width$}", digits[1..].trim_end_matches('0'), width = self.precision.unwrap_or(0));
        let point = if fraction.is_empty() && !self.has(b'#') { "" } else { "." };
        format!("{}{point}{fraction}p{exponent:+}", &digits[..1])
    }
}

/// The digits and the exponent of `size` in scientific notation.
fn decimal(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.into(), exponent.parse().unwrap_or(0))
}
