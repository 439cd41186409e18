//! The type of each node and the value of each integer constant, from those of its children.

use super::number::read_literal;
use super::resolve::Resolver;
use super::{Kind, Node, Number, Role, Scalar, Space, Type, builtins};

impl Resolver<'_> {
    pub(super) fn assign_type(&mut self, node: Node) {
        let Some(ty) = self.type_of(node) else { return };
        if let Some(scalar) = ty.scalar().filter(|scalar| !scalar.is_float())
            && let Some(value) = self.value_of(node)
        {
            let value = if ty == Type::Bool { i128::from(value != 0) } else { scalar.wrap(value) };
            self.facts.values.insert(node.id(), value);
        }
        self.facts.types[node.id()] = ty;
    }

    fn ty(&self, node: Node) -> &Type {
        &self.facts.types[node.id()]
    }

    fn child_type(&self, node: Node, role: Role) -> Option<&Type> {
        node.child(role).map(|child| self.ty(child))
    }

    fn child_value(&self, node: Node, role: Role) -> Option<i128> {
        self.facts.values.get(&node.child(role)?.id()).copied()
    }

    pub(super) fn declared_type(&self, declaration: Node, declarator: Option<Node>) -> Type {
        let mut ty = self.child_type(declaration, Role::Type).cloned().unwrap_or_default();
        for layer in declarator.into_iter().flat_map(Node::declarator_chain) {
            ty = match layer.kind() {
                Kind::PointerTo => Type::Pointer(ty.into(), declaration.space().into()),
                Kind::ArrayOf => {
                    Type::Array(ty.into(), self.child_value(layer, Role::Size).and_then(|n| n.try_into().ok()))
                }
                Kind::FunctionOf => Type::Function(ty.into()),
                _ => ty,
            };
        }
        let is_custom_vector = declaration.kind() == Kind::Typedef
            && ["ext_vector_type", "vector_size"].iter().any(|name| declaration.attribute(name).is_some());
        match ty {
            Type::Array(element, _) if declaration.kind() == Kind::Parameter => {
                Type::Pointer(element, declaration.space().into())
            }
            _ if is_custom_vector => Type::Unknown,
            ty => ty,
        }
    }

    fn type_of(&self, node: Node) -> Option<Type> {
        let operand = || self.child_type(node, Role::Operand);
        Some(match node.kind() {
            Kind::Builtin => Type::from_words(node.tokens()),
            Kind::TypeName | Kind::Parameter => self.declared_type(node, node.child(Role::Declarator)),
            Kind::Name => match self.symbol_at(node) {
                Some(index) => self.facts.symbols[index].ty.clone(),
                None => builtins::constant(node.text())?.scalar.into(),
            },
            Kind::Literal => match node.text().as_bytes()[0] {
                b'"' => Type::Array(Type::from(Scalar::Char).into(), None),
                b'N' | b'n' => Type::Pointer(Type::Void.into(), Space::Private.into()),
                b'0'..=b'9' | b'.' => read_literal(node.text())?.0.into(),
                _ => Scalar::Int.into(),
            },
            Kind::Parentheses => self.ty(node.children().next()?).clone(),
            Kind::Cast | Kind::Vector | Kind::CompoundLiteral => self.child_type(node, Role::Type)?.clone(),
            Kind::Sizeof => Scalar::Ulong.into(),
            Kind::Step => operand()?.clone(),
            Kind::Assign => self.child_type(node, Role::Left)?.clone(),
            Kind::Comma => self.child_type(node, Role::Right)?.clone(),
            Kind::Unary => match node.operator() {
                "*" => operand()?.element()?.clone(),
                "&" => Type::Pointer(operand()?.clone().into(), Space::Private.into()),
                "!" => truth(operand()?, operand()?)?,
                _ => Type::Number(operand()?.number()?.promoted()),
            },
            Kind::Binary => {
                binary(node.operator(), self.child_type(node, Role::Left)?, self.child_type(node, Role::Right)?)?
            }
            Kind::Conditional => {
                let (then, otherwise) = (self.child_type(node, Role::Then)?, self.child_type(node, Role::Else)?);
                let lanes = self.child_type(node, Role::Condition)?.vector().map(|vector| vector.lanes);
                match then.number().zip(otherwise.number()).map(|(a, b)| a.common(b)) {
                    Some(number) => Type::Number(number.with_lanes(lanes.unwrap_or(number.lanes))),
                    None if then.number().is_some() => otherwise.clone(),
                    None => then.clone(),
                }
            }
            Kind::Index => match operand()?.vector() {
                Some(vector) => vector.scalar.into(),
                None => operand()?.element().or(self.child_type(node, Role::Index)?.element())?.clone(),
            },
            Kind::Member => match operand()?.innermost().vector() {
                Some(vector) => {
                    Type::Number(vector.with_lanes(vector.swizzle(node.child(Role::Member)?.text())?.len()))
                }
                None => self.child_type(node, Role::Member)?.clone(),
            },
            Kind::Call => match operand()? {
                // Overloads share one symbol, so its type may be another overload's.
                Type::Function(_) if self.is_overloaded(node) => return None,
                Type::Function(result) => Type::clone(result),
                _ => {
                    let arguments: Vec<&Type> = node.arguments().map(|argument| self.ty(argument)).collect();
                    let likeness = |(parameter, argument): (&Type, &&Type)| {
                        let lanes = |ty: &Type| ty.number().map(|number| number.lanes);
                        let is_same_pointee = parameter.is_pointer() && parameter.element() == argument.element();
                        2 * usize::from(parameter == *argument || is_same_pointee)
                            + usize::from(lanes(parameter) == lanes(argument))
                    };
                    let candidates = builtins::overloads(node.callee()?.text()).iter();
                    candidates
                        .max_by_key(|o| o.parameters.iter().zip(&arguments).map(likeness).sum::<usize>())?
                        .result
                        .clone()
                }
            },
            _ => return None,
        })
    }

    fn is_overloaded(&self, call: Node) -> bool {
        call.callee().and_then(|name| self.symbol_at(name)).is_some_and(|index| self.facts.symbols[index].is_overloaded)
    }

    fn value_of(&self, node: Node) -> Option<i128> {
        match node.kind() {
            Kind::Literal => match node.text().as_bytes() {
                b"true" => Some(1),
                b"false" => Some(0),
                [b'\'', character, b'\''] => Some((*character).into()),
                _ => read_literal(node.text())?.1,
            },
            Kind::Name => match self.symbol_at(node) {
                Some(index) => self.facts.symbols[index].value,
                None => builtins::constant(node.text()).filter(|constant| !constant.is_device_choice)?.value,
            },
            Kind::Parentheses => self.child_value(node, Role::Item),
            Kind::Cast => self.child_value(node, Role::Operand),
            Kind::Sizeof => Some(self.ty(node.children().next()?).number()?.size() as i128),
            Kind::Unary => {
                let value = self.child_value(node, Role::Operand)?;
                match node.operator() {
                    "+" => Some(value),
                    "-" => Some(-value),
                    "~" => Some(!value),
                    "!" => Some((value == 0).into()),
                    _ => None,
                }
            }
            Kind::Conditional => self
                .child_value(node, if self.child_value(node, Role::Condition)? != 0 { Role::Then } else { Role::Else }),
            Kind::Binary => {
                let number = |role| self.child_type(node, role)?.number();
                let (left, right) = (self.child_value(node, Role::Left)?, self.child_value(node, Role::Right)?);
                fold(node.operator(), (left, number(Role::Left)?), (right, number(Role::Right)?))
            }
            _ => None,
        }
    }
}

fn truth(left: &Type, right: &Type) -> Option<Type> {
    let known = *left != Type::Unknown && *right != Type::Unknown;
    known.then(|| left.vector().or(right.vector()).map_or(Scalar::Int.into(), |vector| Type::Number(vector.truth())))
}

fn binary(operator: &str, left: &Type, right: &Type) -> Option<Type> {
    let decayed = |ty: &Type| match ty {
        Type::Array(element, _) => Type::Pointer(element.clone(), Space::Private.into()),
        pointer => pointer.clone(),
    };
    match (operator, left.element(), right.element()) {
        ("&&" | "||" | "==" | "!=" | "<" | ">" | "<=" | ">=", ..) => truth(left, right),
        ("<<" | ">>", ..) => Some(Type::Number(left.number()?.promoted())),
        (_, Some(_), Some(_)) => Some(Scalar::Long.into()),
        (_, Some(_), None) => Some(decayed(left)),
        (_, None, Some(_)) => Some(decayed(right)),
        _ => Some(Type::Number(left.number()?.common(right.number()?))),
    }
}

/// The value of an operator on constants, unless the language leaves it undefined.
fn fold(operator: &str, (left, left_type): (i128, Number), (right, right_type): (i128, Number)) -> Option<i128> {
    let is_shift = matches!(operator, "<<" | ">>");
    let scalar = if is_shift { left_type.promoted() } else { left_type.common(right_type) }.scalar;
    let (a, b) = (scalar.wrap(left), scalar.wrap(right));
    let value = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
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
    (!scalar.is_signed_integer() || scalar.wrap(value) == value).then_some(value)
}
