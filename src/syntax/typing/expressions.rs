//! The types of names, literals and the expressions that select from an object.

use super::Typed;
use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::resolve::Resolver;
use crate::syntax::{
    Declared, Kind, Node, Number, Qualifiers, Role, Scalar, Space, SymbolKind, Type, builtins, literal,
};

impl<'a> Resolver<'a> {
    pub(super) fn expression(&mut self, node: Node<'a>) -> Checked<Typed> {
        match node.kind() {
            Kind::Name => self.name(node),
            Kind::Literal => literal_type(node),
            Kind::Parentheses => {
                let inner = node.children().next().ok_or(CheckError::Consequence)?;
                Ok(Typed(self.facts.ty(inner).clone(), self.facts.qualifiers[inner.id()]))
            }
            Kind::StatementExpression => {
                let last = node.children().flat_map(Node::children).last();
                let unlabelled = std::iter::successors(last, |outer| match outer.kind() {
                    Kind::Labelled => outer.child(Role::Body),
                    _ => None,
                });
                let value = unlabelled.last().filter(|last| last.kind() == Kind::Evaluate);
                let value = value.and_then(|last| last.child(Role::Value)).filter(|value| value.kind() != Kind::Asm);
                Ok(value.map_or(Type::Void, |value| self.facts.decayed_type(value)).into())
            }
            Kind::Cast | Kind::Reinterpret | Kind::ConvertVector => self.cast(node),
            Kind::Vector => self.vector_literal(node),
            Kind::CompoundLiteral => self.compound_literal(node),
            Kind::Sizeof => self.query(node),
            Kind::Generic => self.generic_selection(node),
            Kind::Comma => Ok(self.facts.decayed_type(self.typed_child(node, Role::Right)?.0).into()),
            Kind::Unary => self.unary(node),
            Kind::Step | Kind::Assign => self.store(node),
            Kind::Binary => self.binary(node, node.operator()).map(Typed::from),
            Kind::Conditional => self.conditional(node).map(Typed::from),
            Kind::Index => self.index(node),
            Kind::Member => self.member(node),
            Kind::Call => self.call(node).map(Typed::from),
            _ => Err(CheckError::Consequence),
        }
    }

    fn generic_selection(&mut self, node: Node<'a>) -> Checked<Typed> {
        let parts: Vec<Node> = node.children().collect();
        let (&control, associations) = parts.split_first().ok_or(CheckError::Consequence)?;
        self.known_type(control)?;
        let ty = self.facts.decayed_type(control);
        // Types here do not tell `signed char` from `char`, an enum from its integer, or a plain `*` from a `private` one.
        let has_token = |word: &str| node.program().root().tokens().any(|token| token == word);
        let is_blurred = match &ty {
            Type::Pointer(_, pointee) => matches!(pointee.space, Space::Private | Space::Generic),
            _ => false,
        } || (ty.innermost().scalar() == Some(Scalar::Char) && has_token("signed"))
            || (matches!(ty.innermost().scalar(), Some(Scalar::Int | Scalar::Uint))
                && associations.iter().any(|part| self.names_enum(*part)));
        let is_qualified = |named: Node| {
            self.facts.qualifiers[named.id()]
                .is_some_and(|own| own.is_const || own.is_volatile || own.space != Space::Generic)
        };
        let is_array = |value: Node| matches!(self.facts.ty(value), Type::Array(..));
        let is_ambiguous =
            is_blurred || associations.chunks_exact(2).any(|pair| is_qualified(pair[0]) || is_array(pair[1]));
        let mut matching = associations.chunks_exact(2).filter(|pair| *self.facts.ty(pair[0]) == ty);
        let default = associations.chunks_exact(2).find(|pair| pair[0].text() == "default");
        let (Some(pair), None, false) = (matching.next().or(default), matching.next(), is_ambiguous) else {
            return unsupported("it is not known what this `_Generic` selects");
        };
        self.facts.selections.insert(node.id(), pair[1].id());
        Ok(self.facts.decayed_type(pair[1]).into())
    }

    /// Whether this is a type that is, or may be a typedef of, an enum.
    fn names_enum(&self, part: Node) -> bool {
        let specifier = part.child(Role::Type).filter(|_| part.kind() == Kind::TypeName);
        let is_typedef =
            |name: Node| self.facts.symbol_at(name).is_some() && part.program().all(Kind::Enum).next().is_some();
        specifier.is_some_and(|one| self.facts.ty(one).is_integer() && (one.kind() == Kind::Enum || is_typedef(one)))
    }

    fn name(&self, node: Node<'a>) -> Checked<Typed> {
        if let Some(symbol) = self.facts.symbol_at(node).map(|index| &self.facts.symbols[index]) {
            let is_queried = || matches!(node.with_parentheses().parent().kind(), Kind::Sizeof | Kind::Typeof);
            if symbol.kind == SymbolKind::Typedef && !is_queried() {
                return unsupported(format!("`{}` is a type, not a value", node.text()));
            }
            if symbol.ty == Type::Unknown && is_inside_own_declarator(node, symbol.declarations[0]) {
                return unsupported(format!("`{}` is used in its own declaration", node.text()));
            }
            let has_qualifiers = !matches!(symbol.kind, SymbolKind::Function | SymbolKind::Enumerator);
            return Ok(Typed(symbol.ty.clone(), has_qualifiers.then_some(symbol.qualifiers)));
        }
        let name = node.text();
        let whole = node.with_parentheses();
        if whole.role() == Role::Operand && whole.parent().kind() == Kind::Call {
            return Err(CheckError::Consequence);
        }
        if let Some(constant) = builtins::constant(name) {
            return Ok(constant.scalar.into());
        }
        // `sizeof(memory_order)` reads as an expression.
        if let Some(ty) = Type::predefined(name) {
            return Ok(ty.into());
        }
        if builtins::may_be_built_in(name) || !builtins::overloads(name).is_empty() {
            unsupported(format!("`{name}` is not known"))
        } else {
            invalid(format!("`{name}` is not declared"))
        }
    }

    fn index(&self, node: Node<'a>) -> Checked<Typed> {
        let mut base = self.typed_child(node, Role::Operand)?.0;
        let mut index = node.child(Role::Index);
        if let Some(swapped) = index.filter(|index| self.facts.ty(*index).element().is_some()) {
            (base, index) = (swapped, Some(base));
        }
        match index.map(|index| self.facts.ty(index)) {
            Some(ty) if *ty != Type::Unknown && !(ty.is_integer() && ty.scalar().is_some()) => {
                return invalid(format!("an index must be an integer, not `{ty}`"));
            }
            _ => {}
        }
        match self.facts.ty(base) {
            Type::Pointer(element, to) => Ok(Typed(Type::clone(element), Some(self.facts.weakened(*to, element)))),
            Type::Array(element, _) => Ok(Typed(Type::clone(element), Some(self.facts.within(base, element)))),
            Type::Number(vector) if vector.is_vector() => {
                let lane = Type::from(vector.scalar);
                let qualifiers = self.facts.qualifiers[base.id()].map(|whole| self.facts.weakened(whole, &lane));
                Ok(Typed(lane, qualifiers))
            }
            ty if index.is_some_and(|index| *self.facts.ty(index) != Type::Unknown) => {
                invalid(format!("`{ty}` cannot be indexed"))
            }
            _ => Err(CheckError::Consequence),
        }
    }

    fn member(&mut self, node: Node<'a>) -> Checked<Typed> {
        let (base, ty) = self.typed_child(node, Role::Operand)?;
        let name = node.child(Role::Member).ok_or(CheckError::Consequence)?;
        let (owner, outer) = match (node.operator(), self.facts.decayed_type(base)) {
            ("->", Type::Pointer(to, qualifiers)) => (Type::clone(&to), Some(qualifiers)),
            ("->", _) => return invalid(format!("`->` needs a pointer, not `{ty}`")),
            (_, ty) => (ty, self.facts.qualifiers[base.id()]),
        };
        match owner {
            Type::Unknown => Err(CheckError::Consequence),
            Type::Number(vector) if vector.is_vector() => {
                let Some(lanes) = selected_lanes(vector, name.text()) else {
                    return invalid(format!("`{vector}` has no components `{}`", name.text()));
                };
                let ty = Type::Number(vector.with_lanes(lanes.len()));
                let repeats = lanes.iter().enumerate().any(|(place, lane)| lanes[..place].contains(lane));
                let qualifiers = outer.filter(|_| !repeats).map(|outer| self.facts.weakened(outer, &ty));
                Ok(Typed(ty, qualifiers))
            }
            Type::Record(record) => {
                let Some(field) = self.select(record, name) else {
                    return invalid(format!("there is no member `{}`", name.text()));
                };
                let qualifiers = outer.map(|outer| self.field_qualifiers(field, outer));
                Ok(Typed(self.facts.symbols[field].ty.clone(), qualifiers))
            }
            _ => invalid(format!("`{owner}` has no members")),
        }
    }

    /// A field is as constant, as volatile and as badly aligned as anything that holds it.
    fn field_qualifiers(&self, field: usize, outer: Qualifiers) -> Qualifiers {
        let ty = &self.facts.symbols[field].ty;
        let own = self.facts.symbols[field].qualifiers;
        let anonymous = self.facts.path_of(field).skip(1).filter_map(|(record, position)| {
            Some(self.facts.records.get(&record)?.record.members[position].qualifiers)
        });
        let lowered = anonymous.chain([outer]).filter_map(|holder| holder.alignment).min();
        let usual = own.alignment.or(self.facts.align_of(ty).map(|bytes| bytes as u32));
        Qualifiers {
            space: outer.space,
            is_const: own.is_const || outer.is_const,
            is_volatile: own.is_volatile || outer.is_volatile,
            is_restrict: own.is_restrict,
            may_alias: own.may_alias || outer.may_alias,
            alignment: if lowered.is_some() && lowered < usual { lowered } else { own.alignment },
        }
    }
}

/// In C, such a name still means what it did before the declaration.
fn is_inside_own_declarator(name: Node, declared: usize) -> bool {
    let declared = Declared::of(name.program().node(declared));
    let is_enumerator = declared.declaration.kind() == Kind::Enumerator;
    if is_enumerator { declared.declaration } else { declared.shape() }.contains(name)
}

fn selected_lanes(vector: Number, selector: &str) -> Option<Vec<usize>> {
    let lanes = vector.swizzle(selector)?;
    let limit = if matches!(selector, "hi" | "odd") { vector.slots() } else { vector.lanes };
    (matches!(lanes.len(), 1..=4 | 8 | 16) && lanes.iter().all(|&lane| lane < limit)).then_some(lanes)
}

fn literal_type(node: Node) -> Checked<Typed> {
    let text = node.text();
    let typed = match text.as_bytes().first() {
        Some(b'"') => node.string().map(|bytes| {
            Typed(Type::Array(Type::from(Scalar::Char).into(), Some(bytes.len() + 1)), Some(Space::Constant.into()))
        }),
        Some(b'\'') => literal::character(text).map(|_| Scalar::Int.into()),
        Some(b'N' | b'n') => Some(Type::Pointer(Type::Void.into(), Space::Generic.into()).into()),
        Some(b't' | b'f' | b'T' | b'F') => Some(Type::Bool.into()),
        _ => literal::number(text).map(|(scalar, _)| scalar.into()),
    };
    typed.map_or_else(|| unsupported("this literal cannot be read"), Ok)
}
