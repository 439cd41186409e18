//! Text and data as C source.

use crate::launch::{Data, Value};
use crate::syntax::Scalar;

/// A string literal with exactly these bytes, whatever the compiler makes of trigraphs and encodings.
pub(super) fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'\n' => literal += "\\n",
            b'"' | b'\\' => literal.extend(['\\', byte.into()]),
            b'?' if literal.ends_with('?') => literal += "\\?",
            b' '..=b'~' => literal.push(byte.into()),
            _ => literal += &format!("\\{byte:03o}"),
        }
    }
    literal + "\""
}

/// With nothing that could end a comment.
pub(super) fn comment(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && !" :,.()_+-<=&!'".contains(c), " ")
}

pub(super) fn type_name(scalar: Scalar) -> String {
    format!("cl_{}", scalar.name())
}

/// A half is its bits, as `cl_half` is.
pub(super) fn literal(value: Value, scalar: Scalar) -> String {
    match (value, scalar) {
        (_, Scalar::Half) => format!("{:#x}", value.bits(scalar)),
        (Value::Float(value), _) if value.is_nan() => "NAN".into(),
        (Value::Float(value), _) if value.is_infinite() => if value < 0.0 { "-INFINITY" } else { "INFINITY" }.into(),
        (_, Scalar::Float) => format!("{}f", value.show(scalar)),
        (Value::Integer(value), Scalar::Long) if value == scalar.range().0 => "CL_LONG_MIN".into(),
        (Value::Integer(value), Scalar::Ulong) if value > Scalar::Long.range().1 => format!("{value}u"),
        _ => value.show(scalar),
    }
}

/// Data as a C array.
pub(super) struct CArray {
    pub scalar: Scalar,
    pub length: usize,
    /// The items of an initialiser list, in lines.
    pub items: String,
    /// An expression of `i` for each element, where the list gives only the start or nothing.
    pub rule: Option<String>,
}

impl CArray {
    /// Structs, and floats with NaNs whose bits may matter, become bytes.
    pub fn of(data: &Data, name: &str) -> CArray {
        /// A longer pattern reads no better than the data itself.
        const SHORT: usize = 32;
        let has_nan = || data.values().any(|value| value.as_float().is_nan());
        let scalar = data.element.number().map(|number| number.scalar).filter(|_| !has_nan()).unwrap_or(Scalar::Uchar);
        let flat = Data { element: crate::launch::Element::Number(scalar.into()), bytes: data.bytes.clone() };
        let length = flat.count();
        let size = scalar.size();
        let used = flat.bytes.iter().rposition(|&byte| byte != 0).map_or(1, |last| last / size + 1);
        let period = (1..=SHORT)
            .find(|period| flat.bytes.iter().zip(flat.bytes.iter().skip(period * size)).all(|(a, b)| a == b));
        let (listed, rule) = match period {
            _ if used <= SHORT => (used, None),
            Some(period) => (period, Some(format!("{name}[i % {period}]"))),
            None if scalar != Scalar::Half && flat == Data::iota(flat.element.clone(), length) => {
                (1, Some(format!("({})i", type_name(scalar))))
            }
            None => (used, None),
        };
        let items: Vec<String> = flat.values().take(listed).map(|value| literal(value, scalar)).collect();
        CArray {
            scalar,
            length,
            items: items.chunks(8).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n    "),
            rule,
        }
    }
}

#[test]
fn a_string_keeps_its_bytes() {
    assert_eq!(string("a\"\\??/???\n\u{1}1é"), r#""a\"\\?\?/?\?\?\n\0011\303\251""#);
}
