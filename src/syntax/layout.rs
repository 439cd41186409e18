//! Where the parts of a type lie in memory. OpenCL C fixes this for every device.

use super::{Kind, Node, Number, Program, Role, Symbol, Type};

/// Real structs are far smaller; this bounds the work on one that holds a huge array.
const MOST_PARTS: usize = 1 << 20;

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

impl Program {
    /// `None` for a type that cannot pass between host and device, or whose size is not known.
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        self.layout_within(ty, 64)
    }

    fn layout_within(&self, ty: &Type, depth: usize) -> Option<Layout> {
        let depth = depth.checked_sub(1)?;
        match ty {
            Type::Array(element, count) => {
                let (one, count) = (self.layout_within(element, depth)?, (*count)?);
                (count.checked_mul(one.parts.len())? <= MOST_PARTS).then_some(())?;
                let shifted = |index: usize| {
                    one.parts.iter().map(move |part| Part { offset: part.offset + index * one.size, ..*part })
                };
                Some(Layout {
                    size: one.size * count,
                    alignment: one.alignment,
                    parts: (0..count).flat_map(shifted).collect(),
                })
            }
            Type::Record(index) => self.record_layout(self.symbol(*index).definition()?, depth),
            _ => ty.number().map(|number| Layout {
                size: number.size(),
                alignment: number.size(),
                parts: vec![Part { offset: 0, number, field: None }],
            }),
        }
    }

    fn record_layout(&self, record: Node, depth: usize) -> Option<Layout> {
        let (is_union, is_packed) = (record.tokens().next() == Some("union"), record.attribute("packed").is_some());
        let mut whole = Layout { size: 0, alignment: requested_alignment(record)?, parts: Vec::new() };
        for field in record.child(Role::Body)?.children().filter(|field| field.kind() == Kind::Field) {
            let mut members: Vec<Node> = field.declared().map(|declared| declared.name).collect();
            if members.is_empty() {
                members.push(field.child(Role::Type)?);
            }
            for name in members {
                let mut member = self.layout_within(name.ty(), depth)?;
                for part in &mut member.parts {
                    part.field = part.field.or(name.symbol().map(Symbol::index));
                }
                let natural = if is_packed || field.attribute("packed").is_some() { 1 } else { member.alignment };
                let alignment = natural.max(requested_alignment(field)?);
                whole.alignment = whole.alignment.max(alignment);
                if !is_union {
                    let start = whole.size.next_multiple_of(alignment);
                    whole.parts.extend(member.parts.iter().map(|part| Part { offset: start + part.offset, ..*part }));
                    whole.size = start + member.size;
                } else if member.size > whole.size {
                    (whole.size, whole.parts) = (member.size, member.parts);
                }
            }
        }
        whole.size = whole.size.next_multiple_of(whole.alignment);
        (whole.size > 0).then_some(whole)
    }
}

fn requested_alignment(declaration: Node) -> Option<usize> {
    let Some(requested) = declaration.attribute("aligned") else { return Some(1) };
    requested.trim_matches(['(', ')', ' ']).parse().ok().filter(|bytes: &usize| bytes.is_power_of_two())
}
