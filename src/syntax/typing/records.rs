//! Structs, unions and enums, once their members have been read.

use super::DEEPEST_TYPE;
use crate::syntax::attributes::Attribute;
use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::layout::RecordEntry;
use crate::syntax::resolve::Resolver;
use crate::syntax::{Kind, Member, Node, Qualifiers, Record, Role, Scalar, Type};

impl<'a> Resolver<'a> {
    pub(super) fn check_record(&mut self, node: Node<'a>) -> Checked<()> {
        let (Some(body), &Type::Record(index)) = (node.child(Role::Body), self.facts.ty(node)) else { return Ok(()) };
        let record = Record { is_union: node.operator() == "union", size: 0, alignment: 1, members: Vec::new() };
        let mut entry = RecordEntry { record, has_layout: true, depth: 1 };
        let is_packed = packs(node.own_attributes());
        for field in body.children() {
            entry.has_layout &= !field.is_opaque();
            if field.kind() == Kind::Field {
                self.add_field(&mut entry, field, is_packed, self.packing_at(node));
            }
        }
        if entry.depth > DEEPEST_TYPE {
            return unsupported(format!("structs may nest at most {DEEPEST_TYPE} deep"));
        }
        let requested = self.requested_alignment(node.own_attributes());
        let record = &mut entry.record;
        record.alignment = record.alignment.max(requested.clone().ok().flatten().unwrap_or(1) as usize);
        record.size = record.size.next_multiple_of(record.alignment);
        for (position, member) in record.members.iter().enumerate() {
            if let (Some(key), _) | (None, &Type::Record(key)) = (member.symbol, &member.ty) {
                self.facts.placements.insert(key, (index, position));
            }
        }
        entry.has_layout &= requested.is_ok();
        self.facts.records.insert(index, entry);
        requested.map(drop)
    }

    fn packing_at(&self, node: Node) -> Option<usize> {
        let before = self.packings.partition_point(|&(start, _)| start < node.span().start);
        self.packings[..before].last()?.1
    }

    fn add_field(&mut self, entry: &mut RecordEntry, field: Node<'a>, is_packed: bool, packing: Option<usize>) {
        if field.children_as(Role::Size).any(|width| width.kind() != Kind::Attribute) {
            self.report::<()>(field, unsupported("bit-fields are not supported"));
            entry.has_layout = false;
        }
        let anonymous = field.child(Role::Type).filter(|record| record.is_anonymous_member());
        let named = field.declared().map(|declared| (declared.name, Some(declared.declarator)));
        for (name, declarator) in named.chain(anonymous.map(|record| (record, None))) {
            let symbol = declarator.and(self.facts.symbol_at(name));
            let qualifiers = symbol.map_or(Qualifiers::default(), |symbol| self.facts.symbols[symbol].qualifiers);
            let mut member = Member { symbol, ty: self.facts.ty(name).clone(), qualifiers, offset: 0 };
            let is_packed = is_packed || packs(field.attributes_for(declarator));
            let measured = self.measure(&member.ty).and_then(|(size, natural)| {
                let own = if is_packed { 1 } else { qualifiers.alignment.map_or(natural, |bytes| bytes as usize) };
                let requested = self.requested_alignment(field.attributes_for(declarator))?.unwrap_or(1) as usize;
                Ok((size, natural, own.max(requested).min(packing.unwrap_or(usize::MAX))))
            });
            entry.has_layout &= measured.is_ok();
            let (size, natural, alignment) = self.report(name, measured).unwrap_or((0, 1, 1));
            member.qualifiers.alignment = (alignment != natural).then_some(alignment as u32);
            if let Some(symbol) = symbol {
                self.facts.symbols[symbol].qualifiers = member.qualifiers;
            }
            if let Type::Record(inner) = under_arrays(&member.ty) {
                match self.facts.records.get(inner) {
                    Some(inner) => entry.depth = entry.depth.max(inner.depth + 1),
                    // A record that held itself would have no end.
                    None => member.ty = Type::Unknown,
                }
            }
            entry.record.append(member, size, alignment);
        }
    }

    /// The size and natural alignment of a member.
    fn measure(&self, ty: &Type) -> Checked<(usize, usize)> {
        let size = if let Type::Array(_, None) = ty { Some(0) } else { self.facts.size_of(ty) };
        match (size.zip(self.facts.align_of(ty)), under_arrays(ty)) {
            (Some(measures), _) => Ok(measures),
            (_, Type::Unknown) => Err(CheckError::Consequence),
            (_, Type::Record(tag)) if self.facts.symbols[*tag].definition.is_none() => {
                invalid("this struct or union is not defined")
            }
            (_, Type::Record(tag)) if self.facts.records.get(tag).is_some_and(|inner| !inner.has_layout) => {
                Err(CheckError::Consequence)
            }
            _ => unsupported("the size of this member is not known"),
        }
    }

    pub(super) fn check_enumerator(&mut self, node: Node<'a>) -> Checked<()> {
        let given = node.child(Role::Value);
        let value = given.map_or(self.next_enumerator, |given| self.facts.value(given));
        self.next_enumerator = value.map(|value| value + 1);
        let name = node.child(Role::Declarator).ok_or(CheckError::Consequence)?;
        let index = self.facts.symbol_at(name).ok_or(CheckError::Consequence)?;
        let fits = |scalar: &Scalar| value.is_none_or(|value| scalar.wrap(value) == value);
        let own = given.and_then(|given| self.facts.ty(given).scalar());
        let scalar = [Scalar::Int].into_iter().chain(own).chain([Scalar::Long]).find(fits).unwrap_or(Scalar::Ulong);
        let symbol = &mut self.facts.symbols[index];
        symbol.value = value;
        symbol.ty = if value.is_some() { scalar.into() } else { Type::Unknown };
        match (given, value) {
            (Some(given), None) => self.known_type(given).and(unsupported("this value is not known to be a constant")),
            _ => Ok(()),
        }
    }

    /// An enum is unsigned unless it has a negative value, and no wider than it must be, from `int` up.
    pub(super) fn check_enum(&mut self, node: Node<'a>) -> Checked<()> {
        let Some(body) = node.child(Role::Body) else { return Ok(()) };
        let enumerators: Vec<usize> =
            body.children().filter_map(|one| self.facts.symbol_at(one.child(Role::Declarator)?)).collect();
        let values = || enumerators.iter().filter_map(|&index| self.facts.symbols[index].value);
        let is_signed = values().any(|value| value < 0);
        let sizes = if packs(node.own_attributes()) { &[1, 2, 4][..] } else { &[4] };
        let size = sizes.iter().find(|&&size| values().all(|one| Scalar::integer(size, is_signed).wrap(one) == one));
        let ty = Type::from(Scalar::integer(size.copied().unwrap_or(8), is_signed));
        let int = Type::from(Scalar::Int);
        for index in enumerators.into_iter().chain(self.facts.symbol_at(node.child(Role::Tag).unwrap_or(node))) {
            let symbol = &mut self.facts.symbols[index];
            if symbol.ty != int && symbol.ty != Type::Unknown {
                symbol.ty = ty.clone();
            }
        }
        self.facts.types[node.id()] = ty;
        Ok(())
    }
}

fn packs<'a>(mut attributes: impl Iterator<Item = Attribute<'a>>) -> bool {
    attributes.any(|attribute| attribute.name() == "packed")
}

fn under_arrays(ty: &Type) -> &Type {
    ty.layers().find(|layer| !matches!(layer, Type::Array(..))).unwrap_or(ty)
}
