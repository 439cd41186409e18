//! What may be computed, called and converted.

use super::pointers::is_null;
use super::{Rules, Violation, forbid};
use crate::syntax::builtins::{self, CollectiveScope, Semantics, WorkItemQuery};
use crate::syntax::{Callee, Kind, Node, Role, Scalar, Space, SymbolKind, Type};

impl Rules {
    /// The function around the node gives `result`.
    pub(super) fn expression(self, node: Node, result: &Type) -> Violation {
        let operand = || node.child(Role::Operand);
        match node.kind() {
            Kind::Call => self.call(node).or_else(|| self.image_call(node)),
            Kind::Cast => self
                .cast_pointer(operand()?, node.ty())
                .or_else(|| self.between_vectors(operand()?, node.ty()))
                .or_else(|| self.half_value().filter(|_| node.ty().scalar() == Some(Scalar::Half))),
            // The grammar reads `-a = b` as `-(a = b)`.
            Kind::Assign
                if matches!(
                    node.parent().kind(),
                    Kind::Unary | Kind::Cast | Kind::Binary | Kind::Sizeof | Kind::Step
                ) =>
            {
                Some("what stands before this `=` cannot be assigned to".into())
            }
            Kind::Binary | Kind::Assign => self.operator(node),
            Kind::Conditional => {
                let condition = node.child(Role::Condition)?;
                let then = node.child(Role::Then)?;
                let otherwise = node.child(Role::Else)?;
                forbid(condition.ty().is_float(), "the condition of `?:` cannot be a floating-point value")
                    .or_else(|| {
                        let (mask, result) = condition.ty().vector().zip(node.ty().vector())?;
                        forbid(
                            mask.scalar.size() != result.scalar.size(),
                            "the components of a vector condition must be as wide as those of the result",
                        )
                    })
                    .or_else(|| self.pointer_pair(then, otherwise))
                    .or_else(|| self.scalar_beside_vector(then, otherwise))
            }
            Kind::Unary if node.operator() == "&" => {
                let place = operand()?.without_parentheses();
                let is_lane = matches!(place.kind(), Kind::Member | Kind::Index)
                    && place.child(Role::Operand)?.ty().vector().is_some();
                forbid(is_lane, "a component of a vector has no address")
            }
            Kind::Step => forbid(
                node.ty().is_float() && node.ty().vector().is_some(),
                "`++` and `--` do not work on vectors of floats",
            ),
            Kind::Name if node.is_expression() && names_no_value(node) => {
                Some(format!("`{}` is not a value", node.text()))
            }
            Kind::Literal | Kind::Index | Kind::Unary if node.ty().scalar() == Some(Scalar::Half) => {
                let outer = node.with_parentheses().parent();
                self.half_value().filter(|_| !outer.is(Kind::Unary, "&") && outer.kind() != Kind::Sizeof)
            }
            Kind::Name if node.symbol().is_none() && self.is_before((2, 0)) => {
                let is_newer = node.is_expression() && node.text().starts_with("memory_order_");
                is_newer.then(|| self.needs_newer(&format!("`{}`", node.text())))
            }
            Kind::List if !self.has_gnu_vectors => {
                let vector = node.expected_type()?.vector()?;
                let lanes: usize = node.children().map(|part| part.ty().vector().map_or(1, |own| own.lanes)).sum();
                (lanes != 0 && lanes != vector.lanes)
                    .then(|| format!("`{vector}` needs {} components in braces, not {lanes}", vector.lanes))
            }
            Kind::Return => match (node.child(Role::Value), result) {
                (_, Type::Unknown) => None,
                (Some(value), Type::Void) => {
                    forbid(!matches!(value.ty(), Type::Void | Type::Unknown), "a `void` function cannot return a value")
                }
                (value, _) => forbid(value.is_none() && *result != Type::Void, "this function must return a value"),
            },
            _ => None,
        }
    }

    /// For a conversion with no cast.
    pub(super) fn conversion(self, value: Node, to: &Type) -> Violation {
        match (value.value_type(), to) {
            (Type::Pointer(..), Type::Pointer(..)) => self.implicit_pointer(value, to),
            (Type::Pointer(..), Type::Number(_)) => Some("a pointer needs a cast to become an integer".into()),
            (Type::Number(_), Type::Pointer(..)) => {
                forbid(!is_null(value), "an integer needs a cast to become a pointer")
            }
            _ => self.between_vectors(value, to),
        }
    }

    fn between_vectors(self, value: Node, to: &Type) -> Violation {
        let (from, to) = value.ty().vector().zip(to.number())?;
        (from != to && !self.has_gnu_vectors)
            .then(|| format!("`{from}` does not convert to `{to}`; use `convert_{to}` or `as_{to}`"))
    }

    fn operator(self, node: Node) -> Violation {
        let (left, right) = node.operands()?;
        match node.operator() {
            _ if node.kind() == Kind::Assign
                && matches!(left.ty(), Type::Opaque(name) if name.starts_with("image") || &**name == "sampler_t") =>
            {
                Some("an image or a sampler cannot be assigned to".into())
            }
            "=" | "<<" | ">>" | "<<=" | ">>=" => None,
            "&&" | "||" => self.scalar_beside_vector(left, right),
            _ => self.pointer_pair(left, right).or_else(|| self.scalar_beside_vector(left, right)),
        }
    }

    /// A scalar is widened to a vector only if that loses nothing.
    fn scalar_beside_vector(self, left: Node, right: Node) -> Violation {
        let (vector, other) =
            left.ty().vector().map(|own| (own, right)).or(right.ty().vector().map(|own| (own, left)))?;
        let scalar = other.ty().scalar().filter(|_| *other.ty() != Type::Bool && !self.has_gnu_vectors)?;
        let may_be_float = scalar == Scalar::Double && !self.dialect.has_double_literals;
        (scalar > vector.scalar && !may_be_float).then(|| {
            let [given, wanted] = [scalar, vector.scalar].map(Scalar::name);
            format!("`{given}` has a greater rank than the components of `{vector}`; make it a `{wanted}`")
        })
    }

    fn call(self, call: Node) -> Violation {
        let callee = call.callee()?;
        let name = callee.text();
        let overload = match (call.callee_target(), callee.symbol()) {
            (Some(Callee::Builtin(overload)), _) => overload,
            (Some(_), Some(_)) => {
                let has_too_many = call.arguments().next().is_some() && call.callee_parameters()?.is_empty();
                return has_too_many.then(|| format!("`{name}` takes no arguments"));
            }
            (None, None)
                if builtins::overloads(name).is_empty()
                    && !builtins::may_be_built_in(name)
                    && !may_be_block(callee) =>
            {
                return Some(format!("the function `{name}` is not declared"));
            }
            _ => return None,
        };
        let is_newer = match overload.semantics {
            Semantics::Atomic { is_c11, .. } => is_c11,
            Semantics::Collective { scope, .. } => scope == CollectiveScope::WorkGroup,
            Semantics::WorkItem(query) => {
                matches!(
                    query,
                    WorkItemQuery::EnqueuedLocalSize | WorkItemQuery::GlobalLinearId | WorkItemQuery::LocalLinearId
                )
            }
            Semantics::ToSpace(_) | Semantics::GetFence => true,
            _ => matches!(name, "work_group_barrier" | "atomic_work_item_fence" | "ctz"),
        };
        if is_newer && self.is_before((2, 0)) && callee.symbol().is_none() {
            return Some(self.needs_newer(&format!("`{name}`")));
        }
        let Semantics::Atomic { is_c11: false, .. } = overload.semantics else { return None };
        let space = self.space_of(&call.arguments().next()?.value_type())?;
        (!matches!(space, Space::Global | Space::Local))
            .then(|| format!("`{name}` needs a pointer to `global` or `local` memory"))
    }
}

/// The tree has no declarations of blocks, as in `int (^name)(int)`.
fn may_be_block(name: Node) -> bool {
    let tokens = name.program().root().tokens();
    tokens.clone().zip(tokens.skip(1)).any(|pair| pair == ("^", name.text()))
}

/// Whether this names a type or a function, in a place that is neither a call nor a question about a type.
fn names_no_value(name: Node) -> bool {
    let whole = name.with_parentheses();
    let is_exempt = matches!(whole.parent().kind(), Kind::Sizeof | Kind::Typeof | Kind::Generic)
        || (whole.role() == Role::Operand && whole.parent().kind() == Kind::Call);
    !is_exempt
        && match name.symbol() {
            Some(symbol) => matches!(symbol.kind(), SymbolKind::Typedef | SymbolKind::Function),
            None => Type::predefined(name.text()).is_some() || !builtins::overloads(name.text()).is_empty(),
        }
}
