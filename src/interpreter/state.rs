//! The shadow byte that goes with each byte of memory: its effective type, and four flags.

use crate::syntax::{Program, Scalar, Type};

/// Types that may alias each other are one class. A vector has its element's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class(pub u8);

impl Class {
    /// Characters, and memory that has no type yet.
    pub const NONE: Class = Class(0);
    pub const POINTER: Class = Class(7);
    pub const PADDING: Class = Class(8);

    pub fn of(scalar: Scalar) -> Class {
        Class([0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6][scalar as usize])
    }

    #[inline(always)]
    pub fn in_state(state: u8) -> Class {
        Class(state & CLASS)
    }

    /// Whether bytes of this class may not be accessed as `other`.
    pub fn excludes(self, other: Class) -> bool {
        self != other && [self, other].iter().all(|class| ![Class::NONE, Class::PADDING].contains(class))
    }

    pub fn name(self) -> &'static str {
        ["char", "short", "int", "long", "half", "float", "double", "a pointer", "padding"][usize::from(self.0)]
    }
}

pub(super) const CLASS: u8 = 0x0f;
/// The class was declared, so no store changes it.
pub(super) const FIXED: u8 = 0x10;
pub(super) const CONST: u8 = 0x20;
/// The value is unspecified.
pub(super) const UNSET: u8 = 0x40;
/// The word that holds this byte has a note that concerns it.
pub(super) const NOTED: u8 = 0x80;
/// In the states of a type, and never in memory: the byte lies in a union.
pub(super) const IN_UNION: u8 = NOTED;

pub(super) const PADDING: u8 = Class::PADDING.0 | UNSET;

/// The states of an object of type `ty` to which nothing has been stored.
pub(super) fn of_type(program: &Program, ty: &Type, size: usize) -> Vec<u8> {
    let mut states = vec![PADDING; size];
    each_scalar(program, ty, 0, 0, &mut |range, state| states[range].fill(state | UNSET));
    states
}

/// Marks as set the bytes that an initialiser makes zero where it names no value: of a union, its first member's.
pub(super) fn set_by_default(program: &Program, ty: &Type, states: &mut [u8]) {
    each_scalar(program, ty, 0, 0, &mut |range, state| {
        if state & IN_UNION == 0 || state & FIXED != 0 {
            states[range].iter_mut().for_each(|state| *state &= !UNSET);
        }
    });
}

/// Visits the parts of a type with their states. A union comes first as its first member's parts, flagged both
/// `IN_UNION` and `FIXED`, and then whole, flagged `IN_UNION` alone.
fn each_scalar(
    program: &Program,
    ty: &Type,
    start: usize,
    flags: u8,
    visit: &mut dyn FnMut(std::ops::Range<usize>, u8),
) {
    let Some(size) = program.size_of(ty).filter(|&size| size > 0) else { return };
    super::grow_stack(|| match ty {
        Type::Array(element, _) => {
            let step = program.size_of(element).unwrap_or(size).max(1);
            (start..start + size).step_by(step).for_each(|start| each_scalar(program, element, start, flags, visit));
        }
        Type::Record(index) => {
            let Some(record) = program.record(*index) else { return };
            let (count, inner) = if record.is_union { (1, flags | IN_UNION | FIXED) } else { (usize::MAX, flags) };
            for member in record.members.iter().take(count) {
                let constness = if member.qualifiers.is_const { CONST } else { 0 };
                each_scalar(program, &member.ty, start + member.offset, inner | constness, visit);
            }
            if record.is_union {
                visit(start..start + size, flags & CONST | IN_UNION);
            }
        }
        Type::Pointer(..) => visit(start..start + size, flags | FIXED | Class::POINTER.0),
        _ => {
            let number = ty.number().unwrap_or(Scalar::Ulong.into());
            // An array of characters is how C spells raw storage, so it takes the type of what is stored.
            let class = Some(Class::of(number.scalar)).filter(|class| *class != Class::NONE);
            visit(start..start + number.lanes * number.scalar.size(), flags | class.map_or(0, |class| FIXED | class.0));
        }
    })
}
