//! Functions of numbers that extensions and clang add: bit fields, integer dot products, AMD's media operations, and
//! clang's checked arithmetic and vector functions.

use super::integer::{erratic, monotonic, of, saturate};
use super::numeric::{self, Integer, Integers, Numeric, WideOperation, real};
use super::{Row, Semantics, row};
use crate::syntax::Scalar::{self, *};

const OF_WORDS: &str = "uint xN: T(T,T,T)";
const OF_THREE: &str = "int uint xN: T(T,T,T)";
const OF_THREE_FLOATS: &str = "float xN: T(T,T,T)";
const UNPACK: &str = "float xN: T(uintN)";
/// Scalars go through the usual conversions.
const ELEMENTWISE: &str = "integers x2,3,4,8,16: T(T,T); words: T(T,T)";
const REDUCE: &str = "integers x2,3,4,8,16: S(T)";

const EXTRACT_SIGNED: Integer = erratic(|a| signed_field(a.x, a.y, a.z)).defined_if(has_field);
const EXTRACT_UNSIGNED: Integer = erratic(|a| field(a.x, a.y, a.z)).defined_if(has_field);

pub(super) static ROWS: &[Row] = &[
    row("bitfield_extract_signed", "integers xN: I(T,uint,uint)", of(&EXTRACT_SIGNED)),
    row("bitfield_extract_unsigned", "integers xN: U(T,uint,uint)", of(&EXTRACT_UNSIGNED)),
    row("bitfield_insert", "integers xN: T(T,T,uint,uint)", Semantics::Numeric(Numeric::BitFieldInsert)),
    row(
        "dot",
        "uint(uchar4,uchar4) int(char4,char4) int(uchar4,char4) int(char4,uchar4)",
        Semantics::Numeric(Numeric::IntegerDot),
    ),
    row(
        "dot_acc_sat",
        "uint(uchar4,uchar4,uint) int(char4,char4,int) int(uchar4,char4,int) int(char4,uchar4,int)",
        Semantics::Numeric(Numeric::IntegerDot),
    ),
    row("dot_4x8packed_uu_uint", "uint(uint,uint)", of(&erratic(|a| packed_dot(a, Uchar, Uchar)))),
    row("dot_4x8packed_ss_int", "int(uint,uint)", of(&erratic(|a| packed_dot(a, Char, Char)))),
    row("dot_4x8packed_us_int", "int(uint,uint)", of(&erratic(|a| packed_dot(a, Uchar, Char)))),
    row("dot_4x8packed_su_int", "int(uint,uint)", of(&erratic(|a| packed_dot(a, Char, Uchar)))),
    row("dot_acc_sat_4x8packed_uu_uint", "uint(uint,uint,uint)", of(&erratic(|a| saturated_dot(a, Uchar, Uchar)))),
    row("dot_acc_sat_4x8packed_ss_int", "int(uint,uint,int)", of(&erratic(|a| saturated_dot(a, Char, Char)))),
    row("dot_acc_sat_4x8packed_us_int", "int(uint,uint,int)", of(&erratic(|a| saturated_dot(a, Uchar, Char)))),
    row("dot_acc_sat_4x8packed_su_int", "int(uint,uint,int)", of(&erratic(|a| saturated_dot(a, Char, Uchar)))),
    row("amd_bitalign", OF_WORDS, of(&erratic(|a| (a.x << 32 | a.y) >> (a.z & 31)))),
    row("amd_bytealign", OF_WORDS, of(&erratic(|a| (a.x << 32 | a.y) >> (8 * (a.z & 3))))),
    row("amd_lerp", OF_WORDS, of(&erratic(lerp))),
    row("amd_sad", OF_WORDS, of(&erratic(|a| distance(a, 8) + a.z))),
    row("amd_sadhi", OF_WORDS, of(&erratic(|a| (distance(a, 8) << 16) + a.z))),
    row("amd_sadw", OF_WORDS, of(&erratic(|a| distance(a, 16) + a.z))),
    row("amd_sadd", OF_WORDS, of(&erratic(|a| distance(a, 32) + a.z))),
    row("amd_bfm", "uint xN: T(T,T)", of(&erratic(|a| ((1 << (a.x & 31)) - 1) << (a.y & 31)))),
    row("amd_bfe", "uint xN: T(T,U,U)", of(&erratic(|a| field(a.x, a.y & 31, a.z & 31)))),
    row("amd_bfe", "int xN: T(T,U,U)", of(&erratic(|a| signed_field(a.x, a.y & 31, a.z & 31)))),
    row("amd_min3", OF_THREE, of(&monotonic(|a| a.x.min(a.y).min(a.z)))),
    row("amd_max3", OF_THREE, of(&monotonic(|a| a.x.max(a.y).max(a.z)))),
    row("amd_median3", OF_THREE, of(&monotonic(|a| a.z.clamp(a.x.min(a.y), a.x.max(a.y))))),
    row("amd_min3", OF_THREE_FLOATS, numeric::of(&choice(|a| a.x.min(a.y).min(a.z)))),
    row("amd_max3", OF_THREE_FLOATS, numeric::of(&choice(|a| a.x.max(a.y).max(a.z)))),
    row("amd_median3", OF_THREE_FLOATS, numeric::of(&choice(|a| a.z.max(a.x.min(a.y)).min(a.x.max(a.y))))),
    row("amd_unpack0", UNPACK, numeric::of(&real(|a| unpacked(a.x, 0)))),
    row("amd_unpack1", UNPACK, numeric::of(&real(|a| unpacked(a.x, 1)))),
    row("amd_unpack2", UNPACK, numeric::of(&real(|a| unpacked(a.x, 2)))),
    row("amd_unpack3", UNPACK, numeric::of(&real(|a| unpacked(a.x, 3)))),
    row("__builtin_elementwise_min", ELEMENTWISE, of(&monotonic(|a| a.x.min(a.y)))),
    row("__builtin_elementwise_max", ELEMENTWISE, of(&monotonic(|a| a.x.max(a.y)))),
    row("__builtin_elementwise_abs", "signed x2,3,4,8,16: T(T); int long: T(T)", of(&erratic(|a| a.x.abs()))),
    row("__builtin_elementwise_min", "floats xN: T(T,T)", numeric::of(&real(|a| a.x.min(a.y)).selecting())),
    row("__builtin_elementwise_max", "floats xN: T(T,T)", numeric::of(&real(|a| a.x.max(a.y)).selecting())),
    row("__builtin_elementwise_abs", "floats xN: T(T)", numeric::of(&real(|a| a.x.abs()))),
    row("__builtin_elementwise_min __builtin_elementwise_max", "uint(int,uint) uint(uint,int)", Semantics::Unsupported),
    row("__builtin_reduce_min", REDUCE, reduce(i128::min)),
    row("__builtin_reduce_max", REDUCE, reduce(i128::max)),
    row("__builtin_reduce_add", REDUCE, reduce(i128::wrapping_add)),
    row("__builtin_reduce_mul", REDUCE, reduce(i128::wrapping_mul)),
    row("__builtin_reduce_and", REDUCE, reduce(|x, y| x & y)),
    row("__builtin_reduce_or", REDUCE, reduce(|x, y| x | y)),
    row("__builtin_reduce_xor", REDUCE, reduce(|x, y| x ^ y)),
    row("__builtin_reduce_min __builtin_reduce_max", "floats x2,3,4,8,16: S(T)", Semantics::Unsupported),
    row(
        "__builtin_shufflevector",
        "numbers x2,3,4,8,16: T2(T,T,int,int) T3(T,T,int,int,int) T4(T,T,int,int,int,int) \
         T8(T,T,int,int,int,int,int,int,int,int) \
         T16(T,T,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int)",
        Semantics::ShuffleVector,
    ),
];

/// The signatures and semantics of a name such as `__builtin_add_overflow` or `__builtin_umull_overflow`.
pub(super) fn describe(name: &str) -> Option<(String, Semantics)> {
    const WORDS: [&str; 4] = ["int", "uint", "long", "ulong"];
    let parts = regex::regex!("^__builtin_([su]?)(add|sub|mul)(l?)_overflow$");
    let (_, [sign, operator, length]) = parts.captures(name)?.extract();
    let operation: WideOperation = match operator {
        "add" => i128::wrapping_add,
        "sub" => i128::wrapping_sub,
        _ => i128::wrapping_mul,
    };
    let signatures = match (sign, length) {
        ("", "") => {
            let forms = WORDS.iter().flat_map(|left| WORDS.map(|right| format!(" bool({left},{right},T*)")));
            format!("integers:{}", forms.collect::<String>())
        }
        ("", _) => return None,
        _ => format!("{}: bool(T,T,T*)", WORDS[2 * length.len() + usize::from(sign == "u")]),
    };
    Some((signatures, Semantics::Numeric(Numeric::Checked(operation))))
}

const fn reduce(operation: WideOperation) -> Semantics {
    Semantics::Numeric(Numeric::Reduce(operation))
}

/// One of three floats. AMD does not say which, if one is a NaN.
const fn choice(value: fn(&numeric::Reals) -> f64) -> numeric::Real {
    real(value).selecting().portable_if(|a| !(a.x.is_nan() || a.y.is_nan() || a.z.is_nan()))
}

/// The `count` bits of `value` from `offset` up.
fn field(value: i128, offset: i128, count: i128) -> i128 {
    (value >> offset.min(64)) & ((1 << count.min(64)) - 1)
}

fn signed_field(value: i128, offset: i128, count: i128) -> i128 {
    let bits = field(value, offset, count);
    let sign = (1 << count.min(64)) / 2;
    (bits ^ sign) - sign
}

fn has_field(a: &Integers) -> bool {
    a.y + a.z <= a.scalar.bits().into()
}

fn byte(word: i128, index: i128) -> i128 {
    field(word, 8 * index, 8)
}

fn unpacked(word: f64, index: i128) -> f64 {
    byte(word as i128, index) as f64
}

fn packed_dot(a: &Integers, left: Scalar, right: Scalar) -> i128 {
    (0..4).map(|index| left.wrap(byte(a.x, index)) * right.wrap(byte(a.y, index))).sum()
}

fn saturated_dot(a: &Integers, left: Scalar, right: Scalar) -> i128 {
    let scalar = if (left, right) == (Uchar, Uchar) { Uint } else { Int };
    saturate(&Integers { scalar, ..*a }, packed_dot(a, left, right) + a.z)
}

/// The mean of each pair of bytes, rounded up where the third word's byte is odd.
fn lerp(a: &Integers) -> i128 {
    let mean = |index| (byte(a.x, index) + byte(a.y, index) + byte(a.z, index) % 2) / 2;
    (0..4).map(|index| mean(index) << (8 * index)).sum()
}

/// The sum of the absolute differences of two words' parts, which have `bits` bits each.
fn distance(a: &Integers, bits: i128) -> i128 {
    (0..32 / bits).map(|part| (field(a.x, part * bits, bits) - field(a.y, part * bits, bits)).abs()).sum()
}
