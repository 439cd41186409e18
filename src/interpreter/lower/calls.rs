//! Calls to built-in functions.

use super::places::Place;
use super::{Address, Lanes, LoweredValue, Lowering, register_shape, value_in};
use crate::interpreter::arithmetic::Operator;
use crate::interpreter::code::{Access, AddressExpression, BuiltinCall, Op, Reg, ZERO};
use crate::interpreter::finding::FindingKind;
use crate::interpreter::library::PlainInteger;
use crate::interpreter::value::{Cause, Mark};
use crate::syntax::builtins::{Overload, Rounding, Semantics, WorkItemQuery};
use crate::syntax::{Callee, Kind, Node, Role, Scalar, Type};

/// Whether nothing sees more of this value than whether it is 0. One variable may hold it on the way.
fn is_only_tested(value: Node, may_be_held: bool) -> bool {
    let value = value.with_parentheses();
    let outer = value.parent();
    let holder = match outer.kind() {
        _ if value.role() == Role::Condition => {
            return outer.kind() != Kind::Switch
                && (outer.kind() != Kind::Conditional || outer.child(Role::Then).is_some());
        }
        _ if value.expected_type() == Some(&Type::Bool) => return true,
        Kind::Unary => return outer.operator() == "!",
        Kind::Binary => {
            let has_zero = outer.children().any(|operand| operand.value() == Some(0));
            return matches!(outer.operator(), "&&" | "||") || (has_zero && matches!(outer.operator(), "==" | "!="));
        }
        Kind::Initialised => outer.child(Role::Declarator),
        Kind::Assign if outer.operator() == "=" && outer.is_discarded() => outer.child(Role::Left),
        _ => None,
    };
    let holder = holder
        .filter(|name| may_be_held && name.ty().scalar().is_some_and(|scalar| scalar >= Scalar::Int))
        .and_then(Node::symbol);
    let is_harmless =
        |name: Node| (name.parent().is(Kind::Assign, "=") && name.role() == Role::Left) || is_only_tested(name, false);
    holder.is_some_and(|variable| variable.uses().all(is_harmless))
}

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, call: Node<'a>) -> Option<LoweredValue> {
        match call.callee_target()? {
            Callee::Function(_) if self.effects.is_recursive(call) => {
                self.stop(FindingKind::Invalid, "OpenCL C does not allow recursion");
                None
            }
            Callee::Function(function) => self.call_function(call, function),
            Callee::Builtin(overload) => self.call_builtin(call, overload),
            // Without pointers, a function whose value is wanted can do little but give one.
            Callee::Undefined => {
                let result = call.ty().number().filter(|_| self.is_used(call))?;
                call.arguments().try_for_each(|argument| argument.ty().number().map(|_| self.discard(argument)))?;
                Some(self.skip(result))
            }
        }
    }

    fn call_builtin(&mut self, call: Node<'a>, overload: Overload) -> Option<LoweredValue> {
        let nodes: Vec<Node> = call.arguments().collect();
        if let Semantics::Reinterpret = overload.semantics {
            return self.reinterpret(*nodes.first()?, call.ty());
        }
        // A pointer goes as it is, with its own bounds and space.
        let type_of = |index: usize| match overload.parameters.get(index) {
            Some(parameter) if nodes[index].ty().element().is_none() => parameter.clone(),
            _ => nodes[index].ty().decayed(),
        };
        let values = self.unsequenced(&nodes, |this, index| this.value_as(nodes[index], &type_of(index)));
        let values: Vec<LoweredValue> = values.into_iter().collect::<Option<_>>()?;
        let first = |index: usize| values.get(index)?.first();
        self.code.uses_sub_groups |= call.builtin().is_some_and(|name| name.contains("sub_group"));
        match overload.semantics {
            Semantics::Unsupported => {
                self.stop(FindingKind::Unsupported, format!("`{}` is not supported", call.builtin()?));
                None
            }
            Semantics::Trap => {
                self.stop(FindingKind::Unsupported, "the kernel traps here, so it has no results to check");
                None
            }
            Semantics::Nothing => Some(LoweredValue::Void),
            Semantics::ShuffleVector => {
                let lanes: Lanes = values[..2].iter().flat_map(LoweredValue::registers).collect();
                let open = self.marked_constant(0, Mark::new(Cause::Domain, self.site));
                let pick = |index: &Node| match index.value()? {
                    -1 => Some(open),
                    lane => lanes.get(lane as usize).copied(),
                };
                nodes[2..].iter().map(pick).collect::<Option<_>>().map(LoweredValue::Lanes)
            }
            Semantics::BlockAccess { writes } => self.block_access(call, overload, &values, writes),
            Semantics::Identity => values.into_iter().next(),
            Semantics::WorkItem(query) => Some(LoweredValue::scalar(self.compute(|to| Op::Query {
                to,
                query,
                dimension: first(0).unwrap_or(ZERO),
            }))),
            Semantics::Convert { rounding, saturates } => {
                let source = overload.parameters.first()?.number()?.scalar;
                let target = call.ty().number()?.scalar;
                let lanes = values.into_iter().next()?.lanes()?;
                Some(LoweredValue::Lanes(
                    lanes.iter().map(|&lane| self.convert_lane(lane, source, target, rounding, saturates)).collect(),
                ))
            }
            Semantics::VectorLoad { is_half, is_aligned } => {
                let vector = call.ty().number()?;
                let stored = if is_half { Scalar::Half } else { vector.scalar };
                let address = self.vector_address(first(1)?, first(0)?, stored, vector.lanes, is_half, is_aligned);
                let to = self.temporary(vector.lanes);
                self.as_call(|this| {
                    this.emit(Op::Load {
                        to,
                        at: address.location,
                        access: address.access(stored, vector.lanes, false),
                    })
                });
                Some(LoweredValue::Lanes(
                    (to..)
                        .take(vector.lanes)
                        .map(|lane| self.convert_unflushed(lane, stored, vector.scalar, None, false))
                        .collect(),
                ))
            }
            Semantics::VectorStore { is_half, is_aligned, rounding } => {
                let vector = overload.parameters.first()?.number()?;
                let rounding = rounding.or(Some(Rounding::Nearest));
                let stored = if is_half { Scalar::Half } else { vector.scalar };
                let address = self.vector_address(first(2)?, first(1)?, stored, vector.lanes, is_half, is_aligned);
                let lanes: Lanes = values[0]
                    .registers()
                    .iter()
                    .map(|&lane| self.convert_unflushed(lane, vector.scalar, stored, rounding, false))
                    .collect();
                let from = self.gathered(&lanes);
                // `vstorea_half3` writes a whole `half3`, which has a fourth lane.
                let vector_size = if is_aligned && vector.lanes == 3 { 4 * stored.size() as u8 } else { 0 };
                let access = Access { vector_size, ..address.access(stored, vector.lanes, false) };
                self.as_call(|this| this.emit(Op::Store { from, at: address.location, access }));
                Some(LoweredValue::Void)
            }
            Semantics::Numeric(_) => self.numeric(call, overload, values),
            semantics => {
                self.code.synchronises_finely |= matches!(
                    semantics,
                    Semantics::SubGroupBarrier
                        | Semantics::AsyncCopy
                        | Semantics::Fence { .. }
                        | Semantics::Atomic { is_c11: true, .. }
                );
                if let Semantics::Barrier = semantics {
                    // Its scope may be narrower than the group.
                    self.code.synchronises_finely |=
                        nodes.get(1).is_some_and(|scope| !matches!(scope.value(), Some(1..=3)));
                    self.code.has_barriers = true;
                }
                let arguments = values
                    .iter()
                    .enumerate()
                    .map(|(index, value)| (value.registers().to_vec(), type_of(index)))
                    .collect();
                let results = register_shape(call.ty()).map_or(0, |(_, width)| width);
                let to = self.builtin(call, overload, arguments, results, |call, _| {
                    if semantics.collective_scope().is_some() { Op::Meet(call) } else { Op::Builtin(call) }
                });
                Some(value_in(to, call.ty()).unwrap_or(LoweredValue::Void))
            }
        }
    }

    fn builtin(
        &mut self,
        call: Node,
        overload: Overload,
        arguments: Vec<(Vec<Reg>, Type)>,
        results: usize,
        op: impl FnOnce(u32, Reg) -> Op,
    ) -> Reg {
        let to = self.temporary(results.max(1));
        let is_used = self.is_used(call);
        let gives_truth = matches!(overload.semantics, Semantics::Collective { .. } | Semantics::Ballot(_));
        let is_only_tested = gives_truth && is_only_tested(call, true);
        self.code.builtins.push(BuiltinCall {
            name: call.builtin().unwrap_or_default().into(),
            plain_integer: PlainInteger::of(&overload),
            overload,
            arguments,
            to,
            results: results as u32,
            is_used,
            is_only_tested,
        });
        self.as_call(|this| this.emit(op(this.code.builtins.len() as u32 - 1, to)));
        to
    }

    /// A function of numbers. Its inputs go as one list, and what it returns through a pointer is stored here.
    fn numeric(&mut self, call: Node<'a>, overload: Overload, values: Vec<LoweredValue>) -> Option<LoweredValue> {
        let second =
            overload.parameters.iter().zip(&values).find_map(|(ty, value)| ty.element()?.number().zip(value.first()));
        let inputs: Vec<Reg> = values.into_iter().filter_map(LoweredValue::lanes).flatten().collect();
        let lanes = call.ty().number()?.lanes;
        let results = lanes + second.map_or(0, |(number, _)| number.lanes);
        let plain = PlainInteger::of(&overload)
            .filter(|_| lanes == 1)
            .map(|_| std::array::from_fn(|index| inputs.get(index).copied().unwrap_or_else(|| self.constant(1))));
        let op = |call, to| plain.map_or(Op::Numeric(call), |arguments| Op::IntegerCall { to, arguments, call });
        let to = self.builtin(call, overload, vec![(inputs, Type::Void)], results, op);
        if let Some((number, pointer)) = second {
            let ty = Type::Number(number);
            let alignment = number.size().ilog2() as u8;
            let address = Address {
                location: AddressExpression::at(pointer),
                object: None,
                alignment,
                may_alias: false,
                is_part: false,
            };
            self.as_call(|this| this.write(Place::Memory(address), &ty, value_in(to + lanes as Reg, &ty)?))?;
        }
        value_in(to, call.ty())
    }

    /// The sub-group meets, and then each item accesses one element in each row of the block.
    fn block_access(
        &mut self,
        call: Node<'a>,
        overload: Overload,
        values: &[LoweredValue],
        writes: bool,
    ) -> Option<LoweredValue> {
        let &LoweredValue::Pointer(pointer) = values.first()? else {
            self.stop(FindingKind::Unsupported, "block reads and writes of images are not supported");
            return None;
        };
        let vector = if writes { overload.parameters.get(1)? } else { &overload.result }.number()?;
        let arguments = vec![(vec![pointer, pointer + 1], overload.parameters[0].clone())];
        self.builtin(call, overload, arguments, 0, |call, _| Op::Meet(call));
        let [mut index, width] = [WorkItemQuery::SubGroupLocalId, WorkItemQuery::MaxSubGroupSize]
            .map(|query| self.compute(|to| Op::Query { to, query, dimension: ZERO }));
        let alignment = if writes { 16 } else { vector.scalar.size().max(4) }.ilog2() as u8;
        let ty = Type::from(vector.scalar);
        let mut lanes = Lanes::new();
        for lane in 0..vector.lanes {
            let address = Address { alignment, ..self.vector_address(pointer, index, vector.scalar, 1, false, false) };
            let value = match values.get(1) {
                Some(data) => self.write(Place::Memory(address), &ty, LoweredValue::scalar(data.registers()[lane])),
                None => self.read(&Place::Memory(address), &ty),
            };
            lanes.push(value?.first()?);
            index = self.operate(Operator::Add, Scalar::Uint, index, width)?;
        }
        Some(if writes { LoweredValue::Void } else { LoweredValue::Lanes(lanes) })
    }

    fn vector_address(
        &mut self,
        pointer: Reg,
        index: Reg,
        stored: Scalar,
        lanes: usize,
        is_half: bool,
        is_aligned: bool,
    ) -> Address {
        let stride = stored.size() * if is_aligned { lanes.next_power_of_two() } else { lanes };
        let alignment = if is_aligned { stride } else { stored.size() }.ilog2() as u8;
        let location = AddressExpression { pointer, index, scale: stride as i32, displacement: 0 };
        // Without cl_khr_fp16, halves can only be kept in some other type.
        Address { location, object: None, alignment, may_alias: is_half, is_part: false }
    }
}
