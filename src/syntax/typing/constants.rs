//! The values of integer constant expressions.

use super::operators::operation_type;
use super::{DEEPEST_TYPE, Typed};
use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::resolve::Resolver;
use crate::syntax::{Kind, Node, Role, Scalar, SymbolKind, Type, builtins, literal};

impl<'a> Resolver<'a> {
    /// The value of an expression of the integer type `ty`, which has yet to be wrapped.
    pub(super) fn constant(&self, node: Node<'a>, ty: &Type) -> Option<i128> {
        let value = |role| self.facts.value(node.child(role)?);
        match node.kind() {
            Kind::Literal => match node.text().as_bytes().first()? {
                b't' | b'T' => Some(1),
                b'f' | b'F' => Some(0),
                b'\'' => literal::character(node.text()),
                _ => literal::number(node.text())?.1,
            },
            Kind::Name => match self.facts.symbol_at(node).map(|index| &self.facts.symbols[index]) {
                Some(symbol) if symbol.kind == SymbolKind::Enumerator => symbol.value,
                Some(symbol) => symbol
                    .value
                    .filter(|_| self.around.folds_variables && !node.with_parentheses().parent().is(Kind::Unary, "&")),
                None => builtins::constant(node.text()).filter(|constant| !constant.is_device_choice)?.value,
            },
            Kind::Parentheses => value(Role::Item),
            Kind::Generic => self.facts.values.get(self.facts.selections.get(&node.id())?).copied(),
            Kind::Cast => value(Role::Operand).or_else(|| truncated(self.float(node.child(Role::Operand)?)?, ty)),
            Kind::Unary => match (node.operator(), value(Role::Operand)?) {
                ("+", value) => Some(value),
                ("-", value) => representable(-value, ty.scalar()?),
                ("~", value) => Some(!value),
                ("!", value) => Some((value == 0).into()),
                _ => None,
            },
            Kind::Conditional => match value(Role::Condition)? {
                0 => value(Role::Else),
                condition => node.child(Role::Then).map_or(Some(condition), |then| self.facts.value(then)),
            },
            Kind::Binary => match (value(Role::Left)?, node.operator()) {
                (0, "&&") => Some(0),
                (left, "||") if left != 0 => Some(1),
                (left, operator) => {
                    let number = |role| self.facts.ty(node.child(role)?).number();
                    let scalar = operation_type(operator, number(Role::Left)?, number(Role::Right)?).scalar;
                    fold(operator, left, value(Role::Right)?, scalar)
                }
            },
            _ => None,
        }
    }

    /// A floating-point literal, perhaps negated.
    fn float(&self, node: Node<'a>) -> Option<f64> {
        let node = node.without_parentheses();
        let negated = node.child(Role::Operand).filter(|_| node.is(Kind::Unary, "-"));
        let number = negated.unwrap_or(node).without_parentheses();
        let value = (number.kind() == Kind::Literal).then(|| literal::float(number.text()))??;
        Some(if negated.is_some() { -value } else { value })
    }

    /// `sizeof` and its kin. Their types hold even where their values are not known.
    pub(super) fn query(&mut self, node: Node<'a>) -> Checked<Typed> {
        let answer = self.answer(node);
        if let Some(value) = self.report(node, answer) {
            self.facts.values.insert(node.id(), value as i128);
        }
        let is_int = node.operator() == "__builtin_types_compatible_p";
        Ok(if is_int { Scalar::Int } else { Scalar::Ulong }.into())
    }

    fn answer(&mut self, node: Node<'a>) -> Checked<usize> {
        let subject = node.children().next().ok_or(CheckError::Consequence)?;
        let ty = self.known_type(subject)?.clone();
        let answer = match node.operator() {
            "sizeof" => self.facts.size_of(&ty),
            "vec_step" => Some(ty.number().map_or(1, |number| number.slots())),
            "__builtin_offsetof" => self.offset(subject, ty.clone())?,
            "__builtin_types_compatible_p" => {
                let other = self.known_type(subject.next_sibling().ok_or(CheckError::Consequence)?)?;
                Some(usize::from(match (&ty, other) {
                    (Type::Array(a, None), Type::Array(b, _)) | (Type::Array(a, _), Type::Array(b, None)) => a == b,
                    _ => ty == *other,
                }))
            }
            _ => self.alignment_of(subject),
        };
        match answer {
            Some(answer) => Ok(answer),
            None if ty.is_known() => unsupported(format!("the layout of `{ty}` is not known")),
            None => Err(CheckError::Consequence),
        }
    }

    pub(super) fn alignment_of(&self, node: Node) -> Option<usize> {
        let stated = self.facts.qualifiers[node.id()].and_then(|qualifiers| qualifiers.alignment);
        stated.map(|bytes| bytes as usize).or(self.facts.align_of(self.facts.ty(node)))
    }

    /// Follows the designators after the type in `__builtin_offsetof`.
    fn offset(&mut self, subject: Node<'a>, mut ty: Type) -> Checked<Option<usize>> {
        let mut offset = Some(0usize);
        for step in subject.parent().children().skip(1) {
            let (inner, distance) = match (&ty, step.role()) {
                (&Type::Record(record), Role::Member) => match self.select(record, step) {
                    Some(field) => (self.facts.ty(step), self.facts.offset_of(field).map(|(offset, _)| offset)),
                    None => return invalid(format!("there is no member `{}`", step.text())),
                },
                (Type::Array(element, _), Role::Size) => {
                    let index = self.facts.value(step).and_then(|index| usize::try_from(index).ok());
                    (&**element, index.and_then(|index| index.checked_mul(self.facts.size_of(element)?)))
                }
                _ => return Ok(None),
            };
            ty = inner.clone();
            offset = offset.and_then(|offset| offset.checked_add(distance?));
        }
        Ok(offset)
    }
}

impl Node<'_> {
    /// Whether this is the `sizeof` of a `bool`, an enum or a handle, other than to count an array's elements.
    pub fn is_left_to_device(self) -> bool {
        let Some(subject) = self.children().next().filter(|_| self.operator() == "sizeof") else { return false };
        let whole = self.with_parentheses();
        let counts = whole.role() == Role::Right && whole.parent().is(Kind::Binary, "/");
        let mut spellings = std::iter::successors(Some(subject.without_parentheses()), |node| match node.symbol() {
            Some(symbol) if symbol.kind() != SymbolKind::Enumerator => {
                symbol.declarations().next()?.declaration.child(Role::Type)
            }
            _ => node.child(Role::Type),
        });
        let is_enum =
            subject.ty().is_integer() && spellings.by_ref().take(DEEPEST_TYPE).any(|node| node.kind() == Kind::Enum);
        !counts && (is_enum || matches!(subject.ty(), Type::Bool | Type::Opaque(_)))
    }
}

fn truncated(value: f64, to: &Type) -> Option<i128> {
    let (least, greatest) = to.scalar()?.range();
    match to {
        Type::Bool => Some((value != 0.0).into()),
        _ => Some(value as i128).filter(|whole| (least..=greatest).contains(whole)),
    }
}

/// Unsigned arithmetic wraps; signed overflow is undefined.
fn representable(value: i128, scalar: Scalar) -> Option<i128> {
    (!scalar.is_signed_integer() || scalar.wrap(value) == value).then_some(value)
}

fn fold(operator: &str, left: i128, right: i128, scalar: Scalar) -> Option<i128> {
    let a = scalar.wrap(left);
    let b = scalar.wrap(right);
    let value = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => representable(a.checked_div(b)?, scalar).map(|_| a % b)?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => scalar.wrap(a << right.rem_euclid(scalar.bits().into())),
        ">>" => a >> right.rem_euclid(scalar.bits().into()),
        "&&" => (a != 0 && b != 0).into(),
        "||" => (a != 0 || b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        ">" => (a > b).into(),
        "<=" => (a <= b).into(),
        ">=" => (a >= b).into(),
        _ => return None,
    };
    representable(value, scalar)
}
