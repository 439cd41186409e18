//! What the interpreter has to say about one place in a kernel.

use super::value::{Cause, Site};
use crate::syntax::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FindingKind {
    OutOfBounds,
    NullPointer,
    DanglingPointer,
    PointerArithmetic,
    UnrelatedPointers,
    AddressSpace,
    Aliasing,
    Misaligned,
    ReadOnly,
    WriteOnly,
    Restrict,
    InvalidBool,
    Overflow,
    NotFinite,
    Unsequenced,
    Impure,
    FalseAssumption,
    MissingReturn,
    UnspecifiedValue,
    Race,
    Divergence,
    BuiltinMisuse,
    GroupSize,

    // These let the run go on.
    UnspecifiedOutput,
    SameValueRace,
    CompareAndSwapRead,
    StrayPointer,
    // Gaps.
    /// A fault that only some devices, or some legal choices of a driver, lead to.
    PossibleFault,
    Unsupported,
    Invalid,
    Unfinished,
    TooLarge,
}

impl FindingKind {
    pub fn is_gap(self) -> bool {
        matches!(self, Self::PossibleFault | Self::Unsupported | Self::Invalid | Self::Unfinished | Self::TooLarge)
    }

    /// Whether a driver may be right to fail on the kernel, though the run met no fault.
    pub fn casts_doubt(self) -> bool {
        self.is_gap() || self == Self::StrayPointer
    }

    fn may_come_from_launch(self) -> bool {
        use FindingKind::*;
        !matches!(self, DanglingPointer | UnrelatedPointers | AddressSpace | Aliasing | ReadOnly | Unsequenced | Impure)
    }

    fn rule(self) -> &'static str {
        use FindingKind::*;
        match self {
            OutOfBounds => "a pointer reaches only the array or object that it was taken from (C99 6.5.6)",
            NullPointer => "only a pointer to an object may be dereferenced (C99 6.5.3.2)",
            DanglingPointer => "a variable lives until its block ends (C99 6.2.4)",
            PointerArithmetic => "pointer arithmetic must stay in its array, or one past the end (C99 6.5.6)",
            UnrelatedPointers => "only pointers into one object may be ordered or subtracted (C99 6.5.6, 6.5.8)",
            AddressSpace => "a generic pointer may be cast only to the address space that it points into",
            Aliasing => {
                "an object is accessed as its own type or as characters (C99 6.5p7); use as_type or a union member"
            }
            Misaligned => {
                "a pointer must be aligned for its type; vloadn and vstoren ask only for an element's alignment"
            }
            ReadOnly => "const objects and constant memory must not be changed (C99 6.7.3)",
            WriteOnly => "a kernel must not read a buffer that was made with CL_MEM_WRITE_ONLY",
            Restrict => {
                "what is reached through a restrict pointer and changes must be reached through it alone (C99 6.7.3.1)"
            }
            InvalidBool => "a bool holds 0 or 1 (C99 6.2.6.1)",
            Overflow => "signed arithmetic must not overflow (C99 6.5p5); unsigned arithmetic wraps",
            NotFinite => "-cl-finite-math-only and -cl-fast-relaxed-math promise that no value is a NaN or an infinity",
            Unsequenced => {
                "between sequence points an object changes at most once, and is read only for that change (C99 6.5p2)"
            }
            Impure => "a `pure` function changes no memory but its own, and a `const` function reads none either",
            FalseAssumption => "the compiler may take an assumption as true",
            MissingReturn => "the value of a call may be used only if the function returned one (C99 6.9.1)",
            UnspecifiedValue => {
                "an unspecified value may be copied or discarded, but not branched on, used in an address, passed or returned"
            }
            Race => "accesses by two work-items, of which one writes, need a barrier with the right fence, or atomics",
            Divergence => {
                "all work-items of a group must reach the same call, in the same round, with the same arguments"
            }
            BuiltinMisuse => "the specification leaves this use undefined",
            GroupSize => "a kernel must be launched with the group size that it requires",
            UnspecifiedOutput => "drivers may rightly give any value here, so it is left out of comparisons",
            SameValueRace => "this is a data race by the letter, though harmless in practice",
            CompareAndSwapRead => "this is a data race by the letter, though the compare-and-swap makes up for it",
            StrayPointer => {
                "pointer arithmetic must stay in its array (C99 6.5.6); this is mostly harmless, but no driver is accused on it"
            }
            PossibleFault | Unsupported | Invalid | Unfinished | TooLarge => "",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub kind: FindingKind,
    pub message: String,
    pub site: Option<Site>,
    /// The other access, or where a value came from.
    pub related: Option<(Site, String)>,
    /// The work-item's global id.
    pub item: Option<[usize; 3]>,
    /// The calls that led here, innermost first.
    pub calls: Vec<Site>,
    pub rule: &'static str,
    /// Whether other arguments or sizes might avoid it.
    pub may_come_from_launch: bool,
}

impl Finding {
    pub(super) fn new(kind: FindingKind, message: impl Into<String>) -> Finding {
        Finding {
            kind,
            message: message.into(),
            site: Default::default(),
            related: Default::default(),
            item: Default::default(),
            calls: Default::default(),
            rule: kind.rule(),
            may_come_from_launch: kind.may_come_from_launch(),
        }
    }

    /// A gap at this node.
    pub(super) fn unsupported(node: Node, message: impl Into<String>) -> Finding {
        Finding::new(FindingKind::Unsupported, message).at(Site(node.id() as u32))
    }

    /// This fault as a gap. `condition` says when it happens, as in "with groups of 16".
    pub(super) fn possible(self, condition: &str) -> Finding {
        Finding { kind: FindingKind::PossibleFault, message: format!("{condition}: {}", self.message), ..self }
    }

    pub(super) fn at(self, site: Site) -> Finding {
        Finding { site: Some(site), ..self }
    }

    pub(super) fn with(self, site: Site, label: impl Into<String>) -> Finding {
        Finding { related: Some((site, label.into())), ..self }
    }
}

impl Cause {
    /// For the place where a value lost its meaning.
    pub(super) fn origin_label(self) -> &'static str {
        match self {
            Cause::Unknown => "its value is not known",
            Cause::Unset => "declared here, and not set",
            Cause::Padding => "the padding is in this",
            _ => "the value comes from here",
        }
    }

    /// For a freedom, what completes "may vary because of"; else what completes "the value comes from".
    pub fn describe(self) -> &'static str {
        match self {
            Cause::NanBits => "the sign and payload of a NaN",
            Cause::ZeroSign => "the sign of a zero",
            Cause::Denormal => "denormals, which may be flushed to zero",
            Cause::Contraction => "contraction of a multiply and an add",
            Cause::Rounding => "rounding in an inexact operation",
            Cause::Unstated => "a function with no stated accuracy",
            Cause::FastMath => "fast-math options",
            Cause::Address | Cause::AddressBits => "addresses",
            Cause::Device => "a choice that is left to the device",
            Cause::EvaluationOrder => "the order of evaluation",
            Cause::AtomicOrder => "the order of atomic operations",
            Cause::Padding => "uninitialized padding",
            Cause::Unset => "uninitialized memory",
            Cause::Division => "an integer division by zero or with overflow",
            Cause::Conversion => "a float that is out of range for its integer type",
            Cause::Domain => "a built-in function called outside its domain",
            Cause::Unknown => "something that the interpreter cannot run",
        }
    }
}
