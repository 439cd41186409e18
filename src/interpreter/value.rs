//! One lane of a value, with what is known of how far it can be trusted.

use half::f16;

use crate::syntax::Scalar;

/// A place in the source: the id of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site(pub u32);

impl Site {
    /// Marks and race records keep a site in this many bits.
    pub(super) const BITS: u32 = 24;
}

/// Why a value is not simply what it seems. Where two causes meet, the later one here is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cause {
    // Freedoms: every outcome is legal.
    NanBits = 1,
    ZeroSign,
    Denormal,
    Contraction,
    Rounding,
    /// A function whose accuracy is left to the driver, such as `native_sin` or a linear filter.
    Unstated,
    FastMath,
    /// An address, or one at a known distance from it.
    Address,
    /// Anything else that is made of an address, such as one that was rounded up.
    AddressBits,
    Device,
    EvaluationOrder,
    AtomicOrder,

    // Unspecified values.
    Padding,
    Unset,
    Division,
    Conversion,
    Domain,

    /// The result of something that the interpreter cannot run.
    Unknown,
}

impl Cause {
    const ALL: [Cause; 18] = {
        use Cause::*;
        [
            NanBits,
            ZeroSign,
            Denormal,
            Contraction,
            Rounding,
            Unstated,
            FastMath,
            Address,
            AddressBits,
            Device,
            EvaluationOrder,
            AtomicOrder,
            Padding,
            Unset,
            Division,
            Conversion,
            Domain,
            Unknown,
        ]
    };

    pub fn is_freedom(self) -> bool {
        self < Cause::Padding
    }
}

/// A cause and the site where it arose. Marks combine by `max`, and the least one means "exact".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Mark(pub(super) u32);

impl Mark {
    pub const EXACT: Mark = Mark(0);

    #[inline(always)]
    pub const fn new(cause: Cause, site: Site) -> Mark {
        Mark((cause as u32) << Site::BITS | site.0)
    }

    pub fn cause(self) -> Option<Cause> {
        Cause::ALL.get(((self.0 >> Site::BITS) as usize).checked_sub(1)?).copied()
    }

    pub fn site(self) -> Site {
        Site(self.0 & ((1 << Site::BITS) - 1))
    }

    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self == Mark::EXACT
    }

    /// Whether the bits mean nothing: the value is unspecified or unknown.
    #[inline(always)]
    pub fn is_meaningless(self) -> bool {
        self >= Mark::new(Cause::Padding, Site(0))
    }
}

/// What a register holds: a scalar, one lane of a vector, or half of a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Slot {
    /// An integer extended by its type's sign, or a float's own bits.
    pub bits: u64,
    pub mark: Mark,
    /// - Under a freedom: the error bound, as the high half of an `f64`.
    /// - In an exact product: what rounding took from it, which a fused add would not lose.
    /// - In an unspecified value: a bit for each byte that is specified all the same.
    /// - In a pointer: a bit for each `restrict` pointer that it is based on.
    pub extra: u32,
}

impl Slot {
    #[inline(always)]
    pub const fn exact(bits: u64) -> Slot {
        Slot { bits, mark: Mark::EXACT, extra: 0 }
    }

    /// A value that a legal execution may miss by `error`. With an error of 0 only its bits may differ.
    #[inline(always)]
    pub fn within(bits: u64, error: f64, mark: Mark) -> Slot {
        if mark.is_meaningless() { Slot { bits, mark, extra: 0 } } else { Slot { bits, mark, extra: pack(error) } }
    }

    /// A value that depends in some unbounded way on inputs whose marks combine to `mark`.
    #[inline(always)]
    pub fn derived(bits: u64, mark: Mark) -> Slot {
        if mark.is_exact() { Slot::exact(bits) } else { Slot::within(bits, f64::INFINITY, mark) }
    }

    #[inline(always)]
    pub const fn provided(self, holds: bool) -> Attempt {
        Attempt { slot: self, holds }
    }

    #[inline(always)]
    pub const fn surely(self) -> Attempt {
        self.provided(true)
    }

    /// How far from this value another legal execution's may be.
    #[inline(always)]
    pub fn error(self) -> f64 {
        match self.mark {
            Mark::EXACT => 0.0,
            mark if mark.is_meaningless() => f64::INFINITY,
            _ => unpack(self.extra),
        }
    }

    #[inline(always)]
    pub fn float(self, scalar: Scalar) -> f64 {
        match scalar {
            Scalar::Half => f16::from_bits(self.bits as u16).into(),
            Scalar::Float => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }

    #[inline]
    pub fn integer(self, scalar: Scalar) -> i128 {
        if scalar == Scalar::Ulong { self.bits.into() } else { (self.bits as i64).into() }
    }
}

/// What a shortcut has computed, and whether that is the true result.
/// An `Option` would lack a value on some paths, and then a loop over work-items is not vectorised.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub slot: Slot,
    pub holds: bool,
}

impl Attempt {
    pub const FAILED: Attempt = Slot::exact(0).provided(false);

    #[inline(always)]
    pub fn result(self) -> Option<Slot> {
        self.holds.then_some(self.slot)
    }
}

/// Rounds an error bound up to 32 bits. A NaN is no bound.
#[inline(always)]
pub(super) fn pack(error: f64) -> u32 {
    pack_positive(f64::from_bits(error.abs().to_bits().min(f64::INFINITY.to_bits())))
}

#[inline(always)]
pub(super) fn pack_positive(error: f64) -> u32 {
    ((error.to_bits() + u64::from(u32::MAX)) >> 32) as u32
}

#[inline(always)]
pub(super) fn unpack(error: u32) -> f64 {
    f64::from_bits(u64::from(error) << 32)
}

/// The low bits of `bits` as a slot holds a value of type `scalar`.
#[inline(always)]
pub(super) fn extend(scalar: Scalar, bits: u64) -> u64 {
    let unused = 64 - scalar.bits();
    if scalar.is_signed_integer() { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused }
}
