//! `printf` output, field by field. Work-items may print in any order, so it is compared as a multiset.

use std::collections::BTreeMap;

use super::differences::{Blame, Sorted};
use crate::interpreter::{Cause, Mark, Outputs};
use crate::oracle::{Prediction, Status};

/// A device need keep only a megabyte of output, in a form of its own.
const MAX_SURE_BYTES: usize = 256 << 10;

/// The largest stretches of text that no other work-item's call can come between.
#[derive(Clone, Copy, PartialEq)]
enum TextUnit {
    Line,
    Word,
    Character,
}

impl TextUnit {
    fn of(model: &Outputs) -> TextUnit {
        let ends = || {
            model
                .printed
                .iter()
                .filter_map(|call| call.pieces.iter().rev().find_map(|piece| piece.text.chars().next_back()))
        };
        if ends().all(|end| end == '\n') {
            TextUnit::Line
        } else if ends().all(char::is_whitespace) {
            TextUnit::Word
        } else {
            TextUnit::Character
        }
    }

    fn split(self, text: &str) -> Vec<&str> {
        let mut units: Vec<&str> = match self {
            TextUnit::Line => text.lines().collect(),
            TextUnit::Word => text.split_whitespace().collect(),
            TextUnit::Character => text.matches(|c| c != '\r').collect(),
        };
        units.sort_unstable();
        units
    }
}

/// Also gives a unit that stands out in the tested side's text, in the reference's and in the interpreter's.
pub(super) fn compare(texts: [&str; 2], prediction: &Prediction) -> (Sorted, [String; 3]) {
    let model = prediction.outputs();
    let unit = model.map_or(TextUnit::Line, TextUnit::of);
    let own = model.map(Outputs::text).unwrap_or_default();
    let units = [texts[0], texts[1], &own].map(|text| unit.split(text));
    let are_same = units[0] == units[1];
    let longest = units.iter().map(Vec::len).max().unwrap_or(0);
    let differs = |index: &usize| units[0].get(*index) != units[if are_same { 2 } else { 1 }].get(*index);
    let first = (0..longest).find(differs).unwrap_or(0);
    let sorted = match model.map(|model| tolerance(model, unit)) {
        None if are_same => Sorted::Same,
        // Floats may be rounded otherwise.
        None if prediction.status() != Status::Off && agree(&units[0], &units[1], 1e-3) => {
            Sorted::Allowed { mark: Mark::EXACT, is_unbounded: false }
        }
        None => Sorted::Wrong(Blame::Unknown),
        Some((error, mark)) => {
            let fits = [0, 1]
                .map(|side| error.is_infinite() || units[side] == units[2] || agree(&units[side], &units[2], error));
            let is_unknown = mark.cause() == Some(Cause::Unknown);
            let otherwise = if is_unknown {
                Sorted::Wrong(Blame::Unknown)
            } else {
                Sorted::Allowed { mark, is_unbounded: error.is_infinite() }
            };
            Sorted::by_fit(fits, are_same, otherwise)
        }
    };
    (sorted, units.map(|units| units.get(first).copied().unwrap_or_default().to_owned()))
}

/// How far a printed float may be from the interpreter's, and why. It is infinite if the text cannot be predicted.
fn tolerance(model: &Outputs, unit: TextUnit) -> (f64, Mark) {
    let mut error = 0f64;
    let mut mark = model.printing_taint;
    let mut bytes = 0;
    for call in &model.printed {
        mark = mark.max(call.taint);
        bytes += call.pieces.iter().map(|piece| piece.text.len() + 8).sum::<usize>();
    }
    if !mark.is_exact() || bytes > MAX_SURE_BYTES {
        error = f64::INFINITY;
    }
    for piece in model.printed.iter().flat_map(|call| &call.pieces) {
        let has_one_spelling = unit != TextUnit::Character && !piece.text.contains(['x', 'X']);
        error = error.max(match piece.number {
            Some((_, error)) if has_one_spelling => error,
            None if piece.mark.is_exact() => 0.0,
            _ => f64::INFINITY,
        });
        mark = mark.max(piece.mark);
    }
    (error, mark)
}

/// Whether the units have the same shapes, and each field the same values within `error`, in some order.
fn agree(one: &[&str], other: &[&str], error: f64) -> bool {
    let [one, other] = [one, other].map(fields);
    let is_close = |(a, b): (&PrintedField, &PrintedField)| match (a.is_whole && b.is_whole, a.value - b.value) {
        // Large integers are not exact as floats.
        (true, distance) => a.text == b.text || (distance != 0.0 && distance.abs() <= error),
        (false, distance) => a.value == b.value || distance.abs() <= error || (a.value.is_nan() && b.value.is_nan()),
    };
    one.len() == other.len()
        && one
            .iter()
            .zip(&other)
            .all(|((place, a), (theirs, b))| place == theirs && a.len() == b.len() && a.iter().zip(b).all(is_close))
}

struct PrintedField<'a> {
    text: &'a str,
    value: f64,
    is_whole: bool,
}

/// For each shape of unit and each number in it, all of that number's values in order. Field 0 counts the units.
fn fields<'a>(units: &[&'a str]) -> BTreeMap<(String, usize), Vec<PrintedField<'a>>> {
    let number = regex::regex!(r"(?i) *[-+]?(\d+(\.\d*)?(e[-+]\d+)?|\bnan(\(\w*\))?|\binf(inity)?) *");
    let mut fields: BTreeMap<_, Vec<PrintedField>> = BTreeMap::new();
    for unit in units {
        let shape = number.replace_all(unit, "#").into_owned();
        for (index, text) in
            ["0"].into_iter().chain(number.find_iter(unit).map(|found| found.as_str().trim())).enumerate()
        {
            let is_whole = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            fields.entry((shape.clone(), index)).or_default().push(PrintedField {
                text,
                value: text.parse().ok().filter(|value: &f64| !value.is_nan()).unwrap_or(f64::NAN),
                is_whole,
            });
        }
    }
    fields.values_mut().for_each(|values| values.sort_by(|a, b| a.value.total_cmp(&b.value).then(a.text.cmp(b.text))));
    fields
}
