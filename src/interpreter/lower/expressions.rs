//! Expressions: the dispatch on their kinds, and the operators.

use super::{Lanes, LoweredValue, Lowering, register_shape};
use crate::interpreter::arithmetic::{Operator, float_bits};
use crate::interpreter::code::{AddressExpression, Binary, Op, Reg, Relation, ZERO};
use crate::interpreter::finding::FindingKind;
use crate::interpreter::unmodelled::{LONG_LONG_GAP, is_long_long};
use crate::interpreter::value::{Cause, Mark, extend};
use crate::syntax::builtins;
use crate::syntax::{Kind, Node, Number, Role, Scalar, Symbol, Type};

impl<'a> Lowering<'a> {
    /// The value of an expression, in its own type. An array gives a pointer.
    pub(super) fn value(&mut self, node: Node<'a>) -> LoweredValue {
        let node = node.without_parentheses();
        let is_place = match node.kind() {
            _ if node.value().is_some() => false,
            Kind::Name => node.symbol().is_some_and(Symbol::is_variable),
            Kind::Index | Kind::Member | Kind::CompoundLiteral => true,
            Kind::Unary => node.operator() == "*",
            _ => matches!(node.ty(), Type::Array(..)) && node.kind() == Kind::Literal,
        };
        let read = |this: &mut Self| this.place(node).and_then(|place| this.read(&place, node.ty()));
        let value = self.or_stop(node, |this| if is_place { read(this) } else { this.rvalue(node) });
        if self.is_probed(node)
            && let Some(register) = value.as_ref().and_then(LoweredValue::first)
        {
            self.at(node, |this| this.emit(Op::Probe(register)));
        }
        value.unwrap_or(LoweredValue::Void)
    }

    /// Whether the run records the values of this expression: a scalar that a constant could replace.
    pub(super) fn is_probed(&self, node: Node) -> bool {
        self.style.probes
            && self.body.function.is_some()
            && node.ty().scalar().is_some_and(|scalar| scalar != Scalar::Half)
            && node.kind() != Kind::Literal
            && node.value().is_none()
            && node.is_read_expression()
            && self.is_used(node)
            && !node.text().starts_with("CLK_")
    }

    pub(super) fn value_as(&mut self, node: Node<'a>, ty: &Type) -> Option<LoweredValue> {
        if *node.ty() == Type::Unknown {
            return self.unknown(node, ty);
        }
        if *ty == Type::Void {
            self.discard(node);
            return Some(LoweredValue::Void);
        }
        let value = self.value(node);
        self.at(node, |this| this.convert(value, node.ty(), ty))
    }

    pub(super) fn lanes_as(&mut self, node: Node<'a>, number: Number) -> Option<Lanes> {
        self.value_as(node, &Type::Number(number))?.lanes()
    }

    /// Evaluates an expression for its effects.
    pub(super) fn discard(&mut self, node: Node<'a>) {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            if self.discarded.insert(node.id())
                && matches!(node.kind(), Kind::Parentheses | Kind::Comma | Kind::Conditional)
            {
                pending.extend(node.children().filter(|part| part.role() != Role::Condition));
            }
        }
        self.briefly(|this| this.value(node));
    }

    /// An expression that is no lvalue.
    pub(super) fn rvalue(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        if let Some((value, scalar)) = node.value().zip(node.ty().scalar()) {
            let mark = if self.has_open_size(node) { Mark::new(Cause::Device, self.site) } else { Mark::EXACT };
            return Some(LoweredValue::scalar(self.marked_constant(extend(scalar, value as u64), mark)));
        }
        let operand = node.child(Role::Operand);
        match node.kind() {
            Kind::Literal if node.ty().is_pointer() => Some(LoweredValue::Pointer(ZERO)),
            Kind::Literal | Kind::Name => self.named_constant(node).map(LoweredValue::scalar),
            Kind::Unary => self.unary(node, operand?),
            Kind::Binary => self.binary(node),
            Kind::Assign => self.assignment(node),
            Kind::Step => self.step(node, operand?),
            Kind::Conditional => self.conditional(node),
            Kind::Cast | Kind::ConvertVector => self.value_as(operand?, node.ty()),
            Kind::Reinterpret => self.reinterpret(operand?, node.ty()),
            Kind::Vector => self.vector(node),
            Kind::Call => self.call(node),
            Kind::Generic => Some(self.value(node.selected()?)),
            Kind::StatementExpression => self.statement_expression(node),
            Kind::Comma => {
                let (left, right) = node.operands()?;
                self.discard(left);
                Some(self.value(right))
            }
            _ => None,
        }
    }

    pub(super) fn has_open_size(&self, node: Node) -> bool {
        let next = self.open_sizes.get(self.open_sizes.partition_point(|&id| id < node.id()));
        next.is_some_and(|&id| node.contains(self.program.node(id)))
    }

    fn named_constant(&mut self, node: Node) -> Option<Reg> {
        let scalar = node.ty().scalar()?;
        let on_device = Mark::new(Cause::Device, self.site);
        Some(match node.float_value() {
            // The option changes the types around it too, which the tree does not follow.
            Some(value) if scalar == Scalar::Double && self.style.has_single_precision_constants => {
                self.marked_constant(f64::from(value as f32).to_bits(), on_device)
            }
            Some(value) if value.is_nan() => {
                let register = self.marked_constant(float_bits(scalar, value), Mark::new(Cause::NanBits, self.site));
                self.code.registers[register as usize].extra = 0;
                register
            }
            Some(value) => self.constant(float_bits(scalar, value)),
            None => self.marked_constant(builtins::constant(node.text())?.value? as u64, on_device),
        })
    }

    /// An expression of no known type, such as a call to a vendor's function. If all that it can do is to give a
    /// value, the run goes on without that value.
    fn unknown(&mut self, node: Node<'a>, ty: &Type) -> Option<LoweredValue> {
        let node = node.without_parentheses();
        let only_computes = matches!(node.kind(), Kind::Call | Kind::Binary | Kind::Name)
            || (node.kind() == Kind::Unary && !matches!(node.operator(), "*" | "&"));
        let short_circuits = node.is(Kind::Binary, "&&") || node.is(Kind::Binary, "||");
        let number =
            ty.number().filter(|_| only_computes && !short_circuits && !node.symbol().is_some_and(Symbol::is_variable));
        let is_callee = |child: &Node| node.kind() == Kind::Call && child.role() == Role::Operand;
        self.or_stop(node, |this| {
            for operand in node.children().filter(|child| !is_callee(child)) {
                this.value_as(
                    operand,
                    &Type::Number(operand.ty().number().or(number.filter(|_| *operand.ty() == Type::Unknown))?),
                )?;
            }
            Some(this.skip(number?))
        })
    }

    /// Notes a gap, and gives a value of which nothing is known.
    pub(super) fn skip(&mut self, number: Number) -> LoweredValue {
        let gap = self.gap(FindingKind::Unsupported, "the interpreter cannot compute this");
        self.emit(Op::Skip(gap));
        LoweredValue::Lanes(
            std::iter::repeat_n(self.marked_constant(0, Mark::new(Cause::Unknown, self.site)), number.lanes).collect(),
        )
    }

    fn vector(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        let vector = node.ty().vector()?;
        let parts = node.arguments().collect::<Vec<_>>();
        if let [only] = parts[..] {
            return self.value_as(only, node.ty());
        }
        let lanes_of = |part: Node| vector.with_lanes(part.ty().vector().map_or(1, |part| part.lanes));
        let parts = self.unsequenced(&parts, |this, index| this.lanes_as(parts[index], lanes_of(parts[index])));
        let lanes: Lanes = parts.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        (lanes.len() == vector.lanes).then_some(LoweredValue::Lanes(lanes))
    }

    fn unary(&mut self, node: Node<'a>, operand: Node<'a>) -> Option<LoweredValue> {
        let operator = node.operator();
        if operator == "&" {
            return self.address_of(operand).map(LoweredValue::Pointer);
        }
        if operator == "!" {
            let value = self.value(operand);
            let scalar = register_shape(&operand.ty().decayed())?.0;
            let lanes = if let LoweredValue::Pointer(address) = value {
                Lanes::from_slice(&[address])
            } else {
                value.lanes()?
            };
            let truth = if lanes.len() == 1 { 1 } else { -1 };
            return Some(LoweredValue::Lanes(
                lanes.iter().map(|&lane| self.compare(Relation::EQUAL, scalar, lane, ZERO, truth)).collect(),
            ));
        }
        let number = node.ty().number()?;
        let lanes = self.lanes_as(operand, number)?;
        let scalar = number.scalar;
        let mut apply = |&from: &Reg| match operator {
            "+" => Some(from),
            "-" if scalar.is_float() => Some(self.compute(|to| Op::FloatNegate { to, from, scalar })),
            "-" => self.operate(Operator::Subtract, scalar, ZERO, from),
            _ => {
                let ones = self.constant(extend(scalar, u64::MAX));
                self.operate(Operator::Xor, scalar, from, ones)
            }
        };
        lanes.iter().map(&mut apply).collect::<Option<_>>().map(LoweredValue::Lanes)
    }

    pub(super) fn operate(&mut self, operator: Operator, scalar: Scalar, left: Reg, right: Reg) -> Option<Reg> {
        let operands = Binary { to: self.temporary(1), left, right, scalar };
        self.emit(match (operator, scalar.is_float()) {
            (Operator::Add, true) => Op::FloatAdd(operands),
            (Operator::Subtract, true) => Op::FloatSubtract(operands),
            (Operator::Multiply, true) => Op::FloatMultiply { operands, may_fuse: self.may_fuse() },
            (Operator::Divide, true) => Op::FloatDivide(operands),
            (_, true) => return None,
            (Operator::Add, _) => Op::Add(operands),
            (Operator::Subtract, _) => Op::Subtract(operands),
            (Operator::Multiply, _) => Op::Multiply(operands),
            (Operator::Divide, _) => Op::Divide(operands),
            (Operator::Remainder, _) => Op::Remainder(operands),
            (Operator::And, _) => Op::And(operands),
            (Operator::Or, _) => Op::Or(operands),
            (Operator::Xor, _) => Op::Xor(operands),
            (Operator::ShiftLeft, _) => Op::ShiftLeft(operands),
            (Operator::ShiftRight, _) => Op::ShiftRight(operands),
        });
        Some(operands.to)
    }

    pub(super) fn operate_on_lanes(
        &mut self,
        operator: Operator,
        scalar: Scalar,
        left: &[Reg],
        right: &[Reg],
    ) -> Option<LoweredValue> {
        left.iter()
            .zip(right)
            .map(|(&left, &right)| self.operate(operator, scalar, left, right))
            .collect::<Option<_>>()
            .map(LoweredValue::Lanes)
    }

    pub(super) fn compare(&mut self, relation: Relation, scalar: Scalar, left: Reg, right: Reg, truth: i8) -> Reg {
        self.compute(|to| match (Binary { to, left, right, scalar }, scalar.is_float()) {
            (operands, true) => Op::FloatCompare { operands, relation, truth },
            (operands, false) => Op::Compare { operands, relation, truth },
        })
    }

    /// Two operands, converted to one type.
    fn operand_lanes(&mut self, (left, right): (Node<'a>, Node<'a>), number: Number) -> Option<(Lanes, Lanes)> {
        let mut both = self.unsequenced(&[left, right], |this, index| this.lanes_as([left, right][index], number));
        Some((both[0].take()?, both[1].take()?))
    }

    /// The operands of a comparison, and their type. Pointers are compared by their addresses.
    pub(super) fn compared(&mut self, node: Node<'a>, relation: Relation) -> Option<(Scalar, Lanes, Lanes)> {
        let (left, right) = node.operands()?;
        let Some(pointer) = [left, right].iter().map(|side| side.ty().decayed()).find(Type::is_pointer) else {
            let number = node.operation_type()?;
            return self.operand_lanes((left, right), number).map(|(left, right)| (number.scalar, left, right));
        };
        let address = |this: &mut Self, side: Node<'a>| match side.ty().element() {
            Some(_) => this.value(side).first(),
            None => this.value_as(side, &pointer)?.first(),
        };
        let both = self.unsequenced(&[left, right], |this, index| address(this, [left, right][index]));
        let mut left = both[0]?;
        let right = both[1]?;
        if relation != Relation::EQUAL && relation != Relation::UNEQUAL {
            self.emit(Op::CheckRelated { left, right, stride: 1 });
        } else if left != ZERO && right != ZERO {
            left = self.compute(|to| Op::Comparable { to, from: left, other: right });
        }
        Some((Scalar::Ulong, Lanes::from_slice(&[left]), Lanes::from_slice(&[right])))
    }

    fn binary(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        let (left, right) = node.operands()?;
        let operator = node.operator();
        if let Some(relation) = Relation::parse(operator) {
            let (scalar, left, right) = self.compared(node, relation)?;
            let truth = if left.len() == 1 { 1 } else { -1 };
            return Some(LoweredValue::Lanes(
                left.iter()
                    .zip(right)
                    .map(|(&left, right)| self.compare(relation, scalar, left, right, truth))
                    .collect(),
            ));
        }
        match (operator, node.ty().vector()) {
            ("&&" | "||", None) => self.truth_by_branching(node),
            ("&&" | "||", Some(truth)) => {
                let number = left.ty().vector().or(right.ty().vector())?;
                let (left, right) = self.operand_lanes((left, right), number)?;
                let [left, right] = [left, right].map(|lanes| -> Lanes {
                    lanes.iter().map(|&lane| self.compare(Relation::UNEQUAL, number.scalar, lane, ZERO, -1)).collect()
                });
                self.operate_on_lanes(Operator::parse(&operator[1..])?, truth.scalar, &left, &right)
            }
            _ if left.ty().element().or(right.ty().element()).is_some() => {
                self.pointer_arithmetic(left, operator, right)
            }
            _ => {
                let number = node.operation_type()?;
                let (lefts, rights) = self.operand_lanes((left, right), number)?;
                if matches!(operator, "<<" | ">>") && is_long_long(left) {
                    self.note_if_wider(rights[0], 6, FindingKind::Unsupported, LONG_LONG_GAP);
                }
                self.operate_on_lanes(Operator::parse(operator)?, number.scalar, &lefts, &rights)
            }
        }
    }

    pub(super) fn pointer_arithmetic(
        &mut self,
        left: Node<'a>,
        operator: &str,
        right: Node<'a>,
    ) -> Option<LoweredValue> {
        let both = self.unsequenced(&[left, right], |this, index| this.value([left, right][index]));
        let ty = [left, right].into_iter().map(Node::ty).find(|ty| ty.element().is_some())?;
        match (&both[0], &both[1]) {
            (&LoweredValue::Pointer(left), &LoweredValue::Pointer(right)) => {
                let size = self.stride(ty)?;
                self.emit(Op::CheckRelated { left, right, stride: size.max(1) as u32 });
                let bytes = self.operate(Operator::Subtract, Scalar::Ulong, left, right)?;
                let size = self.constant(size as u64);
                self.operate(Operator::Divide, Scalar::Long, bytes, size).map(LoweredValue::scalar)
            }
            (&LoweredValue::Pointer(pointer), index) | (index, &LoweredValue::Pointer(pointer)) => {
                let offset = if left.ty().element().is_some() { right } else { left };
                self.check_offset(offset, index);
                self.offset(pointer, ty, operator, index.first()?)
            }
            _ => None,
        }
    }

    /// Compilers assume that an unsigned offset never moves a pointer back. That decides comparisons, and so is not
    /// checked for a subscript, whose pointer is only accessed.
    pub(super) fn check_offset(&mut self, offset: Node, value: &LoweredValue) {
        if let Some(value) = value.first().filter(|_| offset.ty().scalar() == Some(Scalar::Ulong)) {
            self.note_if_wider(
                value,
                63,
                FindingKind::StrayPointer,
                "this unsigned offset is so large that the pointer wraps around",
            );
        }
    }

    /// As in GNU C, a `void *` moves by bytes.
    fn stride(&self, pointer: &Type) -> Option<i32> {
        match pointer.element()? {
            Type::Void => Some(1),
            pointee => self.program.size_of(pointee)?.try_into().ok(),
        }
    }

    pub(super) fn offset(&mut self, pointer: Reg, ty: &Type, operator: &str, index: Reg) -> Option<LoweredValue> {
        let scale = self.stride(ty)? * if operator == "-" { -1 } else { 1 };
        Some(LoweredValue::Pointer(
            self.compute_pointer(|to| Op::Offset {
                to,
                at: AddressExpression { pointer, index, scale, displacement: 0 },
            }),
        ))
    }

    /// Whether anything takes the value of this expression.
    pub(super) fn is_used(&self, node: Node) -> bool {
        !self.discarded.contains(&node.id())
    }
}
