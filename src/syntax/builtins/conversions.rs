//! Functions whose names spell out a type, a width or a rounding: `convert_T`, `as_T`, `vload` and `vstore`.

use super::{Rounding, Semantics};
use crate::syntax::{Number, Scalar};

const LANES: [usize; 6] = [1, 2, 3, 4, 8, 16];

/// The signatures and semantics that `name` spells, if it is one of these functions.
pub(super) fn describe(name: &str) -> Option<(String, Semantics)> {
    let roundings =
        [("_rte", Rounding::Nearest), ("_rtz", Rounding::Zero), ("_rtp", Rounding::Up), ("_rtn", Rounding::Down)];
    let rounded = roundings.into_iter().find_map(|(suffix, mode)| Some((name.strip_suffix(suffix)?, Some(mode))));
    let (stem, rounding) = rounded.unwrap_or((name, None));
    if let Some(target) = stem.strip_prefix("convert_") {
        convert(target, rounding)
    } else if let Some(width) = stem.strip_prefix("vstore") {
        store(width, rounding)
    } else if let Some(width) = name.strip_prefix("vload") {
        load(width)
    } else {
        reinterpret(name.strip_prefix("as_")?)
    }
}

fn convert(target: &str, rounding: Option<Rounding>) -> Option<(String, Semantics)> {
    let (target, saturates) = target.strip_suffix("_sat").map_or((target, false), |target| (target, true));
    let target = Number::parse(target).filter(|target| !(saturates && target.scalar.is_float()))?;
    Some((format!("numbers x{}: {target}(T)", target.lanes), Semantics::Convert { rounding, saturates }))
}

fn reinterpret(target: &str) -> Option<(String, Semantics)> {
    let target = match target {
        "size_t" | "uintptr_t" => Scalar::Ulong.into(),
        "ptrdiff_t" | "intptr_t" => Scalar::Long.into(),
        _ => Number::parse(target)?,
    };
    let numbers = Scalar::ALL.into_iter().flat_map(|scalar| LANES.map(|lanes| Number { scalar, lanes }));
    let forms = numbers.filter(|source| source.size() == target.size()).map(|source| format!("{target}({source}) "));
    Some((forms.collect(), Semantics::Reinterpret))
}

/// What follows `vload` or `vstore`: the lanes, whether memory holds halves, and whether it is aligned as a vector.
fn width(text: &str) -> Option<(usize, bool, bool)> {
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = Number::parse(&format!("int{}", &text[stem.len()..]))?.lanes;
    match stem {
        "" if lanes > 1 => Some((lanes, false, false)),
        "_half" => Some((lanes, true, false)),
        "a_half" => Some((lanes, true, true)),
        _ => None,
    }
}

fn load(text: &str) -> Option<(String, Semantics)> {
    let (lanes, is_half, is_aligned) = width(text)?;
    let (values, stored) = if is_half { ("float", "half") } else { ("numbers", "S") };
    Some((format!("{values} x{lanes}: T(size_t,const.{stored}*)"), Semantics::VectorLoad { is_half, is_aligned }))
}

fn store(text: &str, rounding: Option<Rounding>) -> Option<(String, Semantics)> {
    let (lanes, is_half, is_aligned) = width(text).filter(|(_, is_half, _)| *is_half || rounding.is_none())?;
    let (values, stored) = if is_half { ("float double", "half") } else { ("numbers", "S") };
    let semantics = Semantics::VectorStore { is_half, is_aligned, rounding };
    Some((format!("{values} x{lanes}: void(T,size_t,{stored}*)"), semantics))
}
