//! What the specification says of built-in constants and functions: types, effects and accuracy.

use super::Scalar::{self, *};
use super::{Number, Type};

/// The type of a predefined constant, and its value if it is an integer.
pub(super) fn constant(name: &str) -> Option<(Scalar, Option<i128>)> {
    let (stem, end) = name.rsplit_once('_').unwrap_or((name, ""));
    let limited = match stem {
        "CHAR" | "SCHAR" => Char,
        "UCHAR" => Uchar,
        "SHRT" => Short,
        "USHRT" => Ushort,
        "INT" => Int,
        "UINT" => Uint,
        "LONG" => Long,
        "ULONG" => Ulong,
        "FLT" | "MAXFLOAT" | "INFINITY" | "NAN" => return Some((Float, None)),
        "DBL" => return Some((Double, None)),
        _ if name.starts_with("M_") => return Some((if end == "F" { Float } else { Double }, None)),
        _ if name.starts_with("CLK_") => return Some((Int, None)),
        _ => return None,
    };
    let value = match end {
        "MIN" => limited.range().0,
        "MAX" => limited.range().1,
        "BIT" => 8,
        _ => return None,
    };
    Some((limited.max(Int), Some(value)))
}

/// The target type of `convert_T` or `as_T`, with any suffixes.
pub(crate) fn conversion(name: &str) -> Option<Number> {
    Number::parse(name.strip_prefix("convert_").or(name.strip_prefix("as_"))?.split('_').next()?)
}

pub(crate) fn is_atomic(name: &str) -> bool {
    name.starts_with("atomic_") || name.starts_with("atom_")
}

/// Whether all items of a group must reach the call together.
pub(crate) fn synchronises(name: &str) -> bool {
    name == "barrier" || ["work_group_", "sub_group_", "async_work_", "wait_group_"].iter().any(|p| name.starts_with(p))
}

/// Whether a call does nothing but give a value.
pub(super) fn is_pure(name: &str, arguments: &[&Type]) -> bool {
    let writes_through_pointer = !name.starts_with("vload") && arguments.iter().any(|ty| ty.element().is_some());
    let is_known = result(name, arguments).is_some() || is_generic(name);
    is_known && !writes_through_pointer && !synchronises(name) && result(name, arguments) != Some(Type::Void)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accuracy {
    /// Within this many units in the last place.
    Ulps(u32),
    /// Left to the implementation.
    Unstated,
}

/// How far a function's floating-point result may be from the true one; `None` if it is exact.
pub(crate) fn accuracy(name: &str) -> Option<Accuracy> {
    if name.starts_with("native_") || name == "read_imagef" || name == "read_imageh" {
        return Some(Accuracy::Unstated);
    }
    let ulps = match name {
        _ if name.starts_with("half_") || name.starts_with("fast_") => 8192,
        "lgamma" | "lgamma_r" => return Some(Accuracy::Unstated),
        "pow" | "pown" | "powr" | "rootn" | "erf" | "erfc" | "tgamma" | "smoothstep" => 16,
        "dot" | "cross" | "length" | "distance" | "normalize" | "mix" | "mad" => 8,
        "atan" | "atan2" | "atanh" | "atanpi" | "atan2pi" | "acospi" | "asinpi" | "tan" | "tanh" | "tanpi" => 6,
        "sin" | "cos" | "sinh" | "cosh" | "sinpi" | "cospi" | "sincos" | "hypot" => 4,
        "asin" | "acos" | "asinh" | "acosh" => 4,
        "exp" | "exp2" | "exp10" | "expm1" | "log" | "log2" | "log10" | "log1p" => 3,
        "sqrt" | "rsqrt" | "cbrt" | "degrees" | "radians" => 3,
        _ => return None,
    };
    Some(Accuracy::Ulps(ulps))
}

/// Functions whose result has the type of their arguments.
fn is_generic(name: &str) -> bool {
    const EXACT: &str = "add_sat sub_sat hadd rhadd clamp clz ctz mad_hi mad_sat mad24 mul24 mul_hi max min rotate \
        popcount bitselect select sign step ceil floor round rint trunc copysign fabs fdim fma fmax fmin fmod fract \
        frexp ldexp logb maxmag minmag modf nextafter remainder remquo";
    EXACT.split_ascii_whitespace().any(|known| known == name) || accuracy(name).is_some()
}

pub(super) fn result(name: &str, arguments: &[&Type]) -> Option<Type> {
    let number = |index: usize| arguments.get(index)?.number();
    let lanes = || name.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let number = match name {
        "get_global_id"
        | "get_local_id"
        | "get_group_id"
        | "get_global_size"
        | "get_local_size"
        | "get_num_groups"
        | "get_global_offset"
        | "get_enqueued_local_size"
        | "get_global_linear_id"
        | "get_local_linear_id"
        | "get_image_array_size" => Ulong.into(),
        "get_work_dim" | "get_num_sub_groups" | "get_max_sub_group_size" => Uint.into(),
        "get_image_dim" => {
            Number { scalar: Int, lanes: if **arguments.first()? == Type::Opaque("image3d_t".into()) { 4 } else { 2 } }
        }
        "any" | "all" | "printf" => Int.into(),
        "read_imagef" => Number { scalar: Float, lanes: 4 },
        "read_imageh" => Number { scalar: Half, lanes: 4 },
        "read_imagei" => Number { scalar: Int, lanes: 4 },
        "read_imageui" => Number { scalar: Uint, lanes: 4 },
        "abs" | "abs_diff" => overload(arguments)?.unsigned(),
        "upsample" => {
            number(0)?.of(Scalar::integer(number(0)?.scalar.size() * 2, number(0)?.scalar.is_signed_integer()))
        }
        "ilogb" => number(0)?.of(Int),
        "select" => overload(arguments.get(..2)?)?,
        "ldexp" | "pown" | "rootn" | "frexp" | "modf" | "fract" | "sincos" | "remquo" | "lgamma_r" => number(0)?,
        "dot" | "length" | "distance" | "fast_length" | "fast_distance" => number(0)?.with_lanes(1),
        "shuffle" | "shuffle2" => number(0)?.with_lanes(arguments.last()?.number()?.lanes),
        "isnan" | "isinf" | "isfinite" | "isnormal" | "isequal" | "isnotequal" | "isordered" | "isunordered"
        | "isgreater" | "isgreaterequal" | "isless" | "islessequal" | "islessgreater" | "signbit" => number(0)?.truth(),
        _ if name.ends_with("barrier") || name.ends_with("mem_fence") || name == "prefetch" => return Some(Type::Void),
        _ if starts(&["vstore", "write_image", "wait_group_events", "atomic_store", "atomic_init"]) => {
            return Some(Type::Void);
        }
        _ if starts(&["get_sub_group_"]) => Uint.into(),
        _ if starts(&["get_image_"]) => Int.into(),
        _ if starts(&["convert_", "as_"]) => conversion(name)?,
        _ if starts(&["vload_half", "vloada_half"]) => Number { scalar: Float, lanes: lanes() },
        _ if starts(&["vload"]) => arguments.get(1)?.element()?.number()?.with_lanes(lanes()),
        _ if starts(&["work_group_", "sub_group_"]) => number(0)?,
        _ if is_atomic(name) => arguments.first()?.element()?.number()?,
        _ if is_generic(name) => overload(arguments)?,
        _ => return None,
    };
    Some(Type::Number(number))
}

/// The type of the overload that a generic function's arguments select.
fn overload(arguments: &[&Type]) -> Option<Number> {
    let numbers: Vec<Number> = arguments.iter().map(|ty| ty.number()).collect::<Option<_>>()?;
    numbers.into_iter().reduce(|a, b| if a == b { a } else { a.common(b) })
}
