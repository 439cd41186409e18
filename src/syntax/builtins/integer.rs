//! Integer functions.

use super::numeric::{Integer, Integers, Numeric, Outside};
use super::{Row, Semantics, row};
use crate::syntax::Scalar;

const UNARY: &str = "integers xN: T(T)";
const BINARY: &str = "integers xN: T(T,T)";
const TERNARY: &str = "integers xN: T(T,T,T)";

pub(crate) const ABS: Integer = monotonic(|a| a.x.abs());
pub(crate) const ABS_DIFF: Integer = erratic(|a| (a.x - a.y).abs());
pub(crate) const CLAMP: Integer = monotonic(|a| a.x.max(a.y).min(a.z)).defined_if(|a| a.y <= a.z);
pub(crate) const MAX: Integer = monotonic(|a| a.x.max(a.y));
pub(crate) const MIN: Integer = monotonic(|a| a.x.min(a.y));
pub(crate) const MUL24: Integer = monotonic(|a| a.x * a.y).portable_if(has_short_factors);
pub(crate) const MAD24: Integer = monotonic(|a| a.x * a.y + a.z).portable_if(has_short_factors);
const CLZ: Integer = erratic(|a| (bits(a).leading_zeros() - (64 - a.scalar.bits())).into());
const CTZ: Integer = erratic(|a| bits(a).trailing_zeros().min(a.scalar.bits()).into());
const POPCOUNT: Integer = erratic(|a| bits(a).count_ones().into());
pub(crate) const ROTATE_LEFT: Integer = erratic(|a| rotate(a, a.y));
const ROTATE_RIGHT: Integer = erratic(|a| rotate(a, -a.y));
const SWAP_BYTES: Integer = erratic(|a| (bits(a).swap_bytes() >> (64 - a.scalar.bits())).into());
const REVERSE_BITS: Integer = erratic(|a| (bits(a).reverse_bits() >> (64 - a.scalar.bits())).into());
const FIRST_SET: Integer = erratic(|a| if a.x == 0 { 0 } else { (bits(a).trailing_zeros() + 1).into() });
const PARITY: Integer = erratic(|a| (bits(a).count_ones() % 2).into());
const C_ABS: Integer = monotonic(|a| a.x.abs()).defined_if(|a| a.x != a.scalar.range().0);

pub(super) static ROWS: &[Row] = &[
    row("abs", "integers xN: U(T)", of(&ABS)),
    row("abs_diff", "integers xN: U(T,T)", of(&ABS_DIFF)),
    row("add_sat", BINARY, of(&monotonic(|a| saturate(a, a.x + a.y)))),
    row("sub_sat", BINARY, of(&monotonic(|a| saturate(a, a.x - a.y)))),
    row("hadd", BINARY, of(&monotonic(|a| (a.x + a.y) >> 1))),
    row("rhadd", BINARY, of(&monotonic(|a| (a.x + a.y + 1) >> 1))),
    row("clamp", "integers xN: T(T,T,T) T(T,S,S)", of(&CLAMP)),
    row("max", "integers xN: T(T,T) T(T,S)", of(&MAX)),
    row("min", "integers xN: T(T,T) T(T,S)", of(&MIN)),
    row("clz", UNARY, of(&CLZ)),
    row("ctz", UNARY, of(&CTZ)),
    row("popcount", UNARY, of(&POPCOUNT)),
    row("rotate", BINARY, of(&ROTATE_LEFT)),
    row("bit_reverse", UNARY, of(&REVERSE_BITS)),
    row("mul_hi", BINARY, of(&monotonic(mul_hi))),
    row("mad_hi", TERNARY, of(&monotonic(|a| mul_hi(a) + a.z))),
    row("mad_sat", TERNARY, of(&monotonic(|a| saturate(a, a.x.saturating_mul(a.y).saturating_add(a.z))))),
    row("mul24", "int uint xN: T(T,T)", of(&MUL24)),
    row("mad24", "int uint xN: T(T,T,T)", of(&MAD24)),
    row("upsample", "char uchar short ushort int uint xN: W(T,U)", of(&monotonic(|a| a.x << a.scalar.bits() | a.y))),
    row("__builtin_abs", "int(int)", of(&C_ABS)),
    row("__builtin_labs", "long(long)", of(&C_ABS)),
    row("__builtin_clz", "int(uint)", of(&CLZ.defined_if(|a| a.x != 0))),
    row("__builtin_clzl", "int(ulong)", of(&CLZ.defined_if(|a| a.x != 0))),
    row("__builtin_ctz", "int(uint)", of(&CTZ.defined_if(|a| a.x != 0))),
    row("__builtin_ctzl", "int(ulong)", of(&CTZ.defined_if(|a| a.x != 0))),
    row("__builtin_popcount", "int(uint)", of(&POPCOUNT)),
    row("__builtin_popcountl", "int(ulong)", of(&POPCOUNT)),
    row("__builtin_ffs", "int(int)", of(&FIRST_SET)),
    row("__builtin_ffsl", "int(long)", of(&FIRST_SET)),
    row("__builtin_parity", "int(uint)", of(&PARITY)),
    row("__builtin_parityl", "int(ulong)", of(&PARITY)),
    row("__builtin_bswap16", "ushort: T(T)", of(&SWAP_BYTES)),
    row("__builtin_bswap32", "uint: T(T)", of(&SWAP_BYTES)),
    row("__builtin_bswap64", "ulong: T(T)", of(&SWAP_BYTES)),
    row("__builtin_bitreverse8", "uchar: T(T)", of(&REVERSE_BITS)),
    row("__builtin_bitreverse16", "ushort: T(T)", of(&REVERSE_BITS)),
    row("__builtin_bitreverse32", "uint: T(T)", of(&REVERSE_BITS)),
    row("__builtin_bitreverse64", "ulong: T(T)", of(&REVERSE_BITS)),
    row("__builtin_rotateleft8", "uchar: T(T,T)", of(&ROTATE_LEFT)),
    row("__builtin_rotateleft16", "ushort: T(T,T)", of(&ROTATE_LEFT)),
    row("__builtin_rotateleft32", "uint: T(T,T)", of(&ROTATE_LEFT)),
    row("__builtin_rotateleft64", "ulong: T(T,T)", of(&ROTATE_LEFT)),
    row("__builtin_rotateright8", "uchar: T(T,T)", of(&ROTATE_RIGHT)),
    row("__builtin_rotateright16", "ushort: T(T,T)", of(&ROTATE_RIGHT)),
    row("__builtin_rotateright32", "uint: T(T,T)", of(&ROTATE_RIGHT)),
    row("__builtin_rotateright64", "ulong: T(T,T)", of(&ROTATE_RIGHT)),
];

pub(super) const fn of(function: &'static Integer) -> Semantics {
    Semantics::Numeric(Numeric::Integer(function))
}

pub(super) const fn monotonic(value: fn(&Integers) -> i128) -> Integer {
    Integer { value, domain: None, outside: Outside::Undefined, is_monotonic: true }
}

pub(super) const fn erratic(value: fn(&Integers) -> i128) -> Integer {
    Integer { is_monotonic: false, ..monotonic(value) }
}

impl Integer {
    pub(super) const fn defined_if(self, domain: fn(&Integers) -> bool) -> Integer {
        Integer { domain: Some(domain), ..self }
    }

    const fn portable_if(self, domain: fn(&Integers) -> bool) -> Integer {
        Integer { domain: Some(domain), outside: Outside::DeviceChoice, ..self }
    }
}

/// The first argument without its sign's extension.
#[inline]
fn bits(a: &Integers) -> u64 {
    a.x as u64 & u64::MAX >> (64 - a.scalar.bits())
}

pub(super) fn saturate(a: &Integers, value: i128) -> i128 {
    let (least, greatest) = a.scalar.range();
    value.clamp(least, greatest)
}

#[inline]
fn rotate(a: &Integers, left: i128) -> i128 {
    let mask = a.scalar.bits() - 1;
    let left = left as u32 & mask;
    (bits(a) << left | bits(a) >> (left.wrapping_neg() & mask)).into()
}

fn mul_hi(a: &Integers) -> i128 {
    match a.scalar {
        Scalar::Ulong => ((a.x as u128 * a.y as u128) >> 64) as i128,
        _ => (a.x * a.y) >> a.scalar.bits(),
    }
}

#[inline]
fn has_short_factors(a: &Integers) -> bool {
    let range = if a.scalar.is_signed_integer() { -(1 << 23)..1 << 23 } else { 0..1 << 24 };
    range.contains(&a.x) && range.contains(&a.y)
}
