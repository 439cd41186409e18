//! The shadow byte that goes with each byte of memory: its effective type, and four flags.

use rustc_hash::FxHashMap;

use crate::syntax::{Program, Scalar, Type};

/// Types that may alias each other are one class. A vector has its element's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AliasClass(pub u8);

impl AliasClass {
    /// Characters, and memory that has no type yet.
    pub const NONE: AliasClass = AliasClass(0);
    /// `void *`, which may stand for any pointer. The classes of the other pointers follow `PADDING`.
    const ANY_POINTER: AliasClass = AliasClass(7);
    pub const PADDING: AliasClass = AliasClass(8);

    pub fn of(scalar: Scalar) -> AliasClass {
        AliasClass([0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6][scalar as usize])
    }

    /// By what the pointer points to. There are classes only for the commonest types.
    pub fn of_pointer(pointer: &Type) -> AliasClass {
        AliasClass(match pointer.element().map(|pointee| (pointee, pointee.number())) {
            None | Some((Type::Void, _)) => AliasClass::ANY_POINTER.0,
            Some((_, Some(number))) => [9, 9, 10, 10, 11, 11, 12, 12, 10, 13, 14][number.scalar as usize],
            Some(_) => 15,
        })
    }

    #[inline(always)]
    pub fn is_pointer(self) -> bool {
        (self.0 >= AliasClass::ANY_POINTER.0) & (self != AliasClass::PADDING)
    }

    #[inline(always)]
    pub fn in_state(state: u8) -> AliasClass {
        AliasClass(state & CLASS)
    }

    /// Whether bytes of this class may not be accessed as `other`.
    #[inline(always)]
    pub fn excludes(self, other: AliasClass) -> bool {
        let is_typed = |class: AliasClass| (class != AliasClass::NONE) & (class != AliasClass::PADDING);
        let stands_for = |one: AliasClass, other: AliasClass| (one == AliasClass::ANY_POINTER) & other.is_pointer();
        (self != other) & is_typed(self) & is_typed(other) & !stands_for(self, other) & !stands_for(other, self)
    }

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "char",
            "short",
            "int",
            "long",
            "half",
            "float",
            "double",
            "a pointer",
            "padding",
            "a pointer to char",
            "a pointer to short or half",
            "a pointer to int",
            "a pointer to long",
            "a pointer to float",
            "a pointer to double",
            "a pointer to a struct, an array or a pointer",
        ];
        NAMES[usize::from(self.0)]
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

pub(super) const PADDING: u8 = AliasClass::PADDING.0 | UNSET;

/// The states of an object of type `ty` to which nothing has been stored.
pub(super) fn of_type(program: &Program, ty: &Type, size: usize) -> Vec<u8> {
    Painter::paint(program, ty, size, false)
}

/// Marks as set the bytes that an initialiser makes zero where it names no value: of a union, its first member's.
pub(super) fn set_by_default(program: &Program, ty: &Type, states: &mut [u8]) {
    let shape = Painter::paint(program, ty, states.len(), true);
    states.iter_mut().zip(shape).filter(|(_, shape)| *shape != PADDING).for_each(|(state, _)| *state &= !UNSET);
}

/// Works out each element and record once, and copies that, since a type may repeat them millions of times.
struct Painter<'a> {
    program: &'a Program,
    /// Whether a union stands for its first member.
    enters_unions: bool,
    states: Vec<u8>,
    /// Where each record was painted with these flags.
    painted: FxHashMap<(usize, u8), usize>,
}

impl Painter<'_> {
    fn paint(program: &Program, ty: &Type, size: usize, enters_unions: bool) -> Vec<u8> {
        let mut painter =
            Painter { program, enters_unions, states: vec![PADDING; size], painted: FxHashMap::default() };
        painter.part(ty, 0, UNSET);
        painter.states
    }

    fn part(&mut self, ty: &Type, start: usize, flags: u8) {
        let Some(size) = self.program.size_of(ty).filter(|&size| size > 0) else { return };
        super::grow_stack(|| match ty {
            Type::Array(element, _) => {
                self.part(element, start, flags);
                let mut done = self.program.size_of(element).unwrap_or(size).max(1);
                while done < size {
                    self.states.copy_within(start..start + done.min(size - done), start + done);
                    done *= 2;
                }
            }
            &Type::Record(index) => match (self.painted.insert((index, flags), start), self.program.record(index)) {
                (Some(earlier), _) => self.states.copy_within(earlier..earlier + size, start),
                (_, Some(record)) if record.is_union && !self.enters_unions => {
                    self.states[start..start + size].fill(flags | IN_UNION)
                }
                (_, Some(record)) => {
                    for member in record.members.iter().take(if record.is_union { 1 } else { usize::MAX }) {
                        let constness = if member.qualifiers.is_const { CONST } else { 0 };
                        self.part(&member.ty, start + member.offset, flags | constness);
                    }
                }
                (_, None) => {}
            },
            Type::Pointer(..) => self.states[start..start + size].fill(flags | FIXED | AliasClass::of_pointer(ty).0),
            _ => {
                let number = ty.number().unwrap_or(Scalar::Ulong.into());
                // An array of characters is how C spells raw storage, so it takes the type of what is stored.
                let class = Some(AliasClass::of(number.scalar)).filter(|class| *class != AliasClass::NONE);
                let state = flags | class.map_or(0, |class| FIXED | class.0);
                self.states[start..start + size.min(number.lanes * number.scalar.size())].fill(state);
            }
        })
    }
}
