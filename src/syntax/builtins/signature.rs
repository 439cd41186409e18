//! The notation for a built-in's overloads.
//!
//! `floats xN: T(T,T) T(T,S)` reads: for `T` any floating-point scalar or vector, there is an overload that takes two
//! `T`s and one that takes a `T` and its scalar. Groups like this are separated by `;`.
//!
//! Before the colon, which a group without `T` leaves out:
//! - scalars, by name or as `floats`, `integers`, `signed`, `unsigned`, `numbers`, or `words` for those of 32 and 64 bits;
//! - lanes: `xN` for all, or a list such as `x2,4`; without it, scalars only.
//!
//! | Type | Meaning |
//! |---|---|
//! | `T`, `S` | The type, and its scalar |
//! | `I`, `U`, `W` | `T` as signed integers, unsigned ones, and ones twice as wide |
//! | `B` | What comparing two `T`s gives |
//! | `intN`, `U4` | With `T`'s lanes, or with that many |
//! | `const.global.T*` | A pointer; to any address space if none is named |
//! | `...` | Any further arguments |

use std::sync::Arc;

use super::{Overload, Semantics};
use crate::syntax::Scalar::{self, *};
use crate::syntax::{Number, Qualifiers, Space, Type};

pub(super) fn expand(signatures: &str, semantics: Semantics) -> Vec<Overload> {
    let mut overloads: Vec<Overload> = Vec::new();
    for group in signatures.split(';') {
        let (range, forms) = group.split_once(':').unwrap_or(("int", group));
        for generic in numbers(range) {
            let first = overloads.len();
            for form in forms.split_whitespace() {
                let overload = instantiate(form, generic, semantics);
                // `T(T,T)` and `T(T,S)` are one overload where `T` is a scalar.
                if overloads[first..].iter().all(|earlier| earlier.parameters != overload.parameters) {
                    overloads.push(overload);
                }
            }
        }
    }
    overloads
}

fn numbers(range: &str) -> Vec<Number> {
    let (sets, lanes) = range.split_once(" x").unwrap_or((range, "1"));
    let lanes = if lanes == "N" { "1,2,3,4,8,16" } else { lanes };
    let is_in = |set: &str, scalar: Scalar| match set {
        "numbers" => true,
        "floats" => scalar.is_float(),
        "integers" => !scalar.is_float(),
        "signed" => scalar.is_signed_integer(),
        "unsigned" => !scalar.is_float() && !scalar.is_signed_integer(),
        "words" => matches!(scalar, Int | Uint | Long | Ulong),
        name => name == scalar.name(),
    };
    let scalars = Scalar::ALL.into_iter().filter(|scalar| sets.split_whitespace().any(|set| is_in(set, *scalar)));
    scalars
        .flat_map(|scalar| lanes.split(',').flat_map(str::parse).map(move |lanes| Number { scalar, lanes }))
        .collect()
}

fn instantiate(form: &str, generic: Number, semantics: Semantics) -> Overload {
    let (result, parameters) = form.trim_end_matches(')').split_once('(').unwrap_or((form, ""));
    let named = parameters.split_terminator(',').filter(|parameter| *parameter != "...");
    Overload {
        parameters: named.map(|parameter| read_type(parameter, generic)).collect(),
        result: read_type(result, generic),
        is_variadic: parameters.ends_with("..."),
        semantics,
    }
}

fn read_type(text: &str, generic: Number) -> Type {
    if let Some(pointee) = text.strip_suffix('*') {
        let has = |qualifier: &str| pointee.split('.').any(|word| word == qualifier);
        let spaces = [
            ("private", Space::Private),
            ("global", Space::Global),
            ("local", Space::Local),
            ("constant", Space::Constant),
        ];
        let space = spaces.into_iter().find(|(name, _)| has(name)).map_or(Space::Generic, |(_, space)| space);
        let qualifiers =
            Qualifiers { space, is_const: has("const"), is_volatile: has("volatile"), ..Qualifiers::default() };
        let element = pointee.rsplit('.').next().unwrap_or(pointee);
        return Type::Pointer(Arc::new(read_type(element, generic)), qualifiers);
    }
    match text {
        "void" => Type::Void,
        "bool" => Type::Bool,
        "size_t" => Ulong.into(),
        _ => read_number(text, generic).map_or_else(|| Type::Opaque(text.into()), Type::Number),
    }
}

fn read_number(text: &str, generic: Number) -> Option<Number> {
    if let Some(scalar) = text.strip_suffix('N') {
        return Some(Number::parse(scalar)?.with_lanes(generic.lanes));
    }
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let size = generic.scalar.size();
    let number = match stem {
        "T" => generic,
        "S" => generic.with_lanes(1),
        "I" => generic.of(Scalar::integer(size, true)),
        "U" => generic.unsigned(),
        "W" => generic.of(Scalar::integer(2 * size, generic.scalar.is_signed_integer())),
        "B" => generic.truth(),
        _ => return Number::parse(text),
    };
    Some(text[stem.len()..].parse().map_or(number, |lanes| number.with_lanes(lanes)))
}
