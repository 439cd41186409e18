//! Where the parts of a type lie in memory. OpenCL C fixes this for every device.

use super::facts::Facts;
use super::token::directive_tokens;
use super::{Kind, Node, Number, Program, Qualifiers, Role, Type};

/// Real structs are far smaller; this bounds the work on one that holds a huge array.
const MAX_PARTS: usize = 1 << 20;

/// No device has this much memory, and sums of such sizes cannot overflow.
const LARGEST_SIZE: usize = 1 << 46;

/// A struct or union.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub is_union: bool,
    pub size: usize,
    pub alignment: usize,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// An anonymous struct or union has none.
    pub symbol: Option<usize>,
    pub ty: Type,
    pub qualifiers: Qualifiers,
    pub offset: usize,
}

pub(super) struct RecordEntry {
    pub record: Record,
    /// Without a layout, only the members' order and types hold.
    pub has_layout: bool,
    /// How many records are nested in it, counting itself.
    pub depth: usize,
}

/// The numbers in a type, as a launch fills and reads them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub size: usize,
    pub alignment: usize,
    /// A union is laid out as its largest member.
    pub parts: Vec<Part>,
}

/// One scalar or vector of a type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Part {
    pub offset: usize,
    pub number: Number,
    /// The index of the innermost field that holds it.
    pub field: Option<usize>,
}

impl Record {
    /// Puts a member after the others.
    pub(super) fn append(&mut self, member: Member, size: usize, alignment: usize) {
        let offset = if self.is_union { 0 } else { self.size.next_multiple_of(alignment) };
        self.size = self.size.max(offset + size).min(LARGEST_SIZE + 1);
        self.alignment = self.alignment.max(alignment);
        self.members.push(Member { offset, ..member });
    }
}

impl Facts {
    fn record(&self, index: usize) -> Option<&Record> {
        self.records.get(&index).filter(|entry| entry.has_layout).map(|entry| &entry.record)
    }

    pub fn size_of(&self, ty: &Type) -> Option<usize> {
        let size = match ty {
            Type::Array(element, length) => self.size_of(element)?.checked_mul((*length)?)?,
            Type::Record(index) => self.record(*index)?.size,
            _ => self.align_of(ty)?,
        };
        (size <= LARGEST_SIZE).then_some(size)
    }

    pub fn align_of(&self, ty: &Type) -> Option<usize> {
        match ty {
            Type::Unknown | Type::Void | Type::Function(_) => None,
            Type::Bool => Some(1),
            Type::Number(number) => Some(number.size()),
            Type::Pointer(..) | Type::Opaque(_) => Some(8),
            Type::Array(element, _) => self.align_of(element),
            Type::Record(index) => Some(self.record(*index)?.alignment),
        }
    }

    /// The way from a field out to the record through which it is named: each record, and the position in it.
    pub fn path_of(&self, field: usize) -> impl Iterator<Item = (usize, usize)> {
        let placement = |symbol: usize| self.placements.get(&symbol).copied();
        std::iter::successors(placement(field), move |&(record, _)| placement(record))
    }

    /// A field's offset, and whether a union holds it.
    pub fn offset_of(&self, field: usize) -> Option<(usize, bool)> {
        self.placements.get(&field)?;
        self.path_of(field).try_fold((0, false), |(offset, in_union), (record, position)| {
            let record = self.record(record)?;
            Some((offset + record.members[position].offset, in_union || record.is_union))
        })
    }
}

impl Node<'_> {
    /// The offset of the field that `.` or `->` selects, and whether a union lies on the way to it.
    pub fn member_offset(self) -> Option<(usize, bool)> {
        let field = self.child(Role::Member).filter(|_| self.kind() == Kind::Member)?.symbol()?;
        self.program.facts.offset_of(field.index())
    }
}

impl Program {
    pub fn size_of(&self, ty: &Type) -> Option<usize> {
        self.facts.size_of(ty)
    }

    pub fn align_of(&self, ty: &Type) -> Option<usize> {
        self.facts.align_of(ty)
    }

    /// `None` for a record that is incomplete, or has a bit-field or a member of unknown size.
    pub fn record(&self, index: usize) -> Option<&Record> {
        self.facts.record(index)
    }

    /// `None` for a type that cannot pass between host and device, or whose size is not known.
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        let size = self.size_of(ty).filter(|&size| size > 0)?;
        let alignment = self.align_of(ty)?;
        let mut parts = Vec::new();
        let mut pending = vec![(ty, 0, None)];
        let mut visited = 0usize;
        while let Some((ty, offset, field)) = pending.pop() {
            visited += 1;
            (parts.len() <= MAX_PARTS && visited <= 8 * MAX_PARTS).then_some(())?;
            match ty {
                Type::Array(element, length) => {
                    let stride = self.size_of(element)?;
                    let length = (*length)?;
                    (length.saturating_add(pending.len()) <= MAX_PARTS).then_some(())?;
                    pending.extend((0..length).rev().map(|index| (&**element, offset + index * stride, field)));
                }
                Type::Record(index) => {
                    let record = self.record(*index)?;
                    let mut members: Vec<&Member> = record.members.iter().rev().collect();
                    visited += members.len();
                    if record.is_union {
                        members = members.into_iter().max_by_key(|one| self.size_of(&one.ty)).into_iter().collect();
                    }
                    pending.extend(members.iter().map(|one| (&one.ty, offset + one.offset, one.symbol.or(field))));
                }
                _ => parts.push(Part { offset, number: ty.number()?, field }),
            }
        }
        Some(Layout { size, alignment, parts })
    }

    /// Each `#pragma pack`: where it stands, and the most that a member is aligned from there on.
    pub(super) fn packings(&self) -> Vec<(usize, Option<usize>)> {
        let mut current = None;
        let mut pushed = Vec::new();
        let mut packings = Vec::new();
        for span in &self.directives {
            let mut words = directive_tokens(&self.source[span.clone()]).map(|token| token.text);
            if !words.by_ref().take(3).eq(["pragma", "pack", "("]) {
                continue;
            }
            for (position, word) in words.enumerate() {
                match (word, word.parse::<usize>()) {
                    (")", _) if position == 0 => current = None,
                    ("push", _) => pushed.push(current),
                    ("pop", _) => current = pushed.pop().unwrap_or(current),
                    (_, Ok(bytes @ (0 | 1 | 2 | 4 | 8 | 16))) => current = (bytes > 0).then_some(bytes),
                    _ => {}
                }
            }
            packings.push((span.start, current));
        }
        packings
    }
}
