//! Lvalues: finding them, reading, writing, and taking their address.

use super::{Address, Home, Lanes, LoweredValue, Lowering, register_shape, value_in};
use crate::interpreter::code::{Access, AddressExpression, ObjectId, Op, RecordCopy, Reg, ZERO};
use crate::interpreter::pointer::Pointer;
use crate::interpreter::state::AliasClass;
use crate::interpreter::value::{Cause, Mark};
use crate::syntax::{Kind, Node, Number, Role, Scalar, Symbol, Type};

#[derive(Clone)]
pub(super) enum Place<'a> {
    /// Without a variable, it is the value of some other expression.
    Registers {
        lanes: Lanes,
        variable: Option<Symbol<'a>>,
    },
    /// A lane of a vector in registers, chosen as the kernel runs.
    RegisterLane {
        lanes: Lanes,
        variable: Option<Symbol<'a>>,
        index: Reg,
    },
    Memory(Address),
    /// Some lanes of a vector in memory.
    MemoryLanes {
        vector: Number,
        lanes: Vec<Address>,
    },
}

/// Whether a pointer to a struct may be made from a pointer to something else.
pub(super) fn puns_records(kernel: Node) -> bool {
    let pointee = |node: Node<'_>| node.ty().element().cloned();
    let puns = |node: Node| match pointee(node) {
        Some(Type::Record(_)) if node.kind() == Kind::Cast => {
            node.child(Role::Operand).and_then(pointee).is_some_and(|from| Some(from) != pointee(node))
        }
        // The last two only pass on what an operand made.
        Some(Type::Void) if matches!(node.kind(), Kind::Literal | Kind::Parentheses | Kind::Comma) => false,
        Some(Type::Void) => node.child(Role::Operand).and_then(Node::value).is_none(),
        _ => false,
    };
    kernel.reachable_functions().into_iter().flat_map(Node::subtree).filter(|node| node.is_expression()).any(puns)
}

/// Whether a pointer to characters may be made from a pointer to something wider.
pub(super) fn puns_bytes(kernel: Node) -> bool {
    let points_to_bytes =
        |node: Node| node.ty().element().and_then(Type::number).is_some_and(|to| to.scalar.size() == 1);
    let puns = |cast: Node| {
        points_to_bytes(cast)
            && cast.child(Role::Operand).is_some_and(|from| from.value().is_none() && !points_to_bytes(from))
    };
    kernel.reachable_functions().into_iter().flat_map(|function| function.all(Kind::Cast)).any(puns)
}

impl Address {
    pub(super) fn displaced(mut self, bytes: usize) -> Option<Address> {
        self.location.displacement = self.location.displacement.checked_add(bytes.try_into().ok()?)?;
        Some(self)
    }

    pub(super) fn access(self, scalar: Scalar, lanes: usize, initialises: bool) -> Access {
        let class = AliasClass::of(scalar);
        let Address { alignment, may_alias, .. } = self;
        Access { scalar, lanes: lanes as u8, class, alignment, vector_size: 0, may_alias, initialises }
    }

    fn pointer_access(self, ty: &Type, initialises: bool) -> Access {
        Access { class: AliasClass::of_pointer(ty), ..self.access(Scalar::Ulong, 1, initialises) }
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn object_address(&mut self, object: ObjectId) -> Address {
        let pointer = self.object_pointers.get(&object).copied().unwrap_or_else(|| {
            let pointer = self.permanent(2);
            let size = self.code.objects[object as usize].size;
            self.code.registers[pointer as usize..].copy_from_slice(&Pointer::to(object, 0, size).slots());
            self.object_pointers.insert(object, pointer);
            pointer
        });
        Address {
            location: AddressExpression::at(pointer),
            object: Some(object),
            alignment: 0,
            may_alias: false,
            is_part: false,
        }
    }

    pub(super) fn home_place(&mut self, home: Home, ty: &Type, variable: Option<Symbol<'a>>) -> Option<Place<'a>> {
        Some(match home {
            Home::Registers(first) => Place::Registers { lanes: value_in(first, ty)?.registers(), variable },
            Home::Memory(object) => Place::Memory(self.object_address(object)),
        })
    }

    /// Where an expression lies. One that is no lvalue is evaluated, and lies where its value does.
    pub(super) fn place(&mut self, node: Node<'a>) -> Option<Place<'a>> {
        let node = node.without_parentheses();
        self.or_stop(node, |this| match node.kind() {
            Kind::Name if node.symbol().is_some_and(Symbol::is_variable) => {
                let variable = node.symbol()?;
                let home = this.variable(variable)?;
                this.home_place(home, variable.ty(), Some(variable))
            }
            Kind::Unary if node.operator() == "*" => match this.pointed_to(node.child(Role::Operand)?)? {
                Place::Memory(address) if !node.child(Role::Operand)?.ty().is_pointer() => {
                    Some(Place::Memory(Address { is_part: true, ..address }))
                }
                place => Some(place),
            },
            Kind::Index => this.element(node),
            Kind::Member => this.member(node),
            Kind::CompoundLiteral => this.compound_literal(node).map(Place::Memory),
            Kind::Literal if node.ty().element().is_some() && !node.ty().is_pointer() => {
                this.string(node).map(Place::Memory)
            }
            _ => match this.rvalue(node)? {
                LoweredValue::Record(address) => Some(Place::Memory(address)),
                value => Some(Place::Registers { lanes: value.first().map(|_| value.registers())?, variable: None }),
            },
        })
    }

    /// The first element of an array, or what a pointer points to.
    fn pointed_to(&mut self, node: Node<'a>) -> Option<Place<'a>> {
        let Type::Pointer(pointee, qualifiers) = node.ty() else {
            return self.place(node).filter(|_| matches!(node.ty(), Type::Array(..)));
        };
        let LoweredValue::Pointer(pointer) = self.value(node) else { return None };
        let alignment = qualifiers.alignment.map(|bytes| bytes as usize).or(self.program.align_of(pointee));
        let alignment = alignment.unwrap_or(1).max(1).ilog2() as u8;
        Some(Place::Memory(Address {
            location: AddressExpression::at(pointer),
            object: None,
            alignment,
            may_alias: qualifiers.may_alias,
            is_part: false,
        }))
    }

    fn element(&mut self, node: Node<'a>) -> Option<Place<'a>> {
        let mut operands = [node.child(Role::Operand)?, node.child(Role::Index)?];
        if operands[0].ty().scalar().is_some() {
            operands.reverse();
        }
        let [whole, index] = operands;
        let mut place = None;
        let mut register = None;
        self.unsequenced(&operands, |this, operand| match operand {
            0 if whole.ty().vector().is_some() => place = this.place(whole),
            0 => place = this.pointed_to(whole),
            _ => register = this.value(index).first(),
        });
        let register = register?;
        let size = self.program.size_of(node.ty())?;
        let length = match whole.ty() {
            Type::Array(_, length) => length.filter(|&length| length > 0),
            ty => ty.vector().map(|vector| vector.lanes),
        };
        let constant =
            index.value().and_then(|index| usize::try_from(index).ok()).filter(|&index| Some(index) < length);
        Some(match (place?, whole.ty().vector(), constant) {
            (place, Some(vector), Some(lane)) => self.swizzle(place, vector, &[lane])?,
            (Place::Registers { lanes, variable }, Some(_), _) => {
                Place::RegisterLane { lanes, variable, index: register }
            }
            (Place::Memory(address), Some(vector), _) => {
                let lane = self.indexed(Address { is_part: true, ..address }, register, size, length)?;
                Place::MemoryLanes { vector, lanes: vec![lane] }
            }
            (Place::Memory(address), None, Some(index)) => {
                Place::Memory(Address { is_part: true, ..address }.displaced(index * size)?)
            }
            (Place::Memory(address), None, _) => Place::Memory(self.indexed(address, register, size, length)?),
            _ => return None,
        })
    }

    fn indexed(&mut self, mut address: Address, index: Reg, size: usize, length: Option<usize>) -> Option<Address> {
        let scale = i32::try_from(size).ok()?;
        let AddressExpression { index: outer, scale: outer_scale, .. } = address.location;
        // The access itself checks an index into the whole of an object, or of what a pointer reaches.
        let is_checked_later = length.is_none() || (address.object.is_some() && !address.is_part);
        (address.location.index, address.location.scale) = if is_checked_later && outer == ZERO {
            (index, scale)
        } else {
            let length = length.map_or(Some(u32::MAX), |length| length.try_into().ok())?;
            (self.compute(|to| Op::Index { to, index, length, scale, outer, outer_scale }), 1)
        };
        Some(Address { is_part: true, ..address })
    }

    fn member(&mut self, node: Node<'a>) -> Option<Place<'a>> {
        let whole = node.child(Role::Operand)?;
        let is_arrow = node.operator() == "->";
        let place = if is_arrow { self.pointed_to(whole)? } else { self.place(whole)? };
        let ty = if is_arrow { whole.ty().element()? } else { whole.ty() };
        if let Some(vector) = ty.vector() {
            return self.swizzle(place, vector, &vector.swizzle(node.child(Role::Member)?.text())?);
        }
        let (Place::Memory(address), (offset, passes_union)) = (place, node.member_offset()?) else { return None };
        if let (&Type::Record(record), true) = (ty, self.puns_records && address.object.is_none() && !address.may_alias)
        {
            let use_of = node.access();
            if use_of != crate::syntax::VariableUse::Address && whole.without_parentheses().kind() != Kind::Member
                || is_arrow
            {
                let writes = use_of != crate::syntax::VariableUse::Read;
                self.emit(Op::CheckRecord { at: address.location, record: record as u32, writes });
            }
        }
        Some(Place::Memory(
            Address {
                may_alias: address.may_alias || passes_union || node.qualifiers().may_alias,
                is_part: true,
                ..address
            }
            .displaced(offset)?,
        ))
    }

    fn swizzle(&mut self, place: Place<'a>, vector: Number, picks: &[usize]) -> Option<Place<'a>> {
        Some(match place {
            Place::Registers { lanes, variable } => {
                // `.hi` and `.odd` of a 3-vector name a lane that it does not have.
                let padding = self.marked_constant(0, Mark::new(Cause::Padding, self.site));
                let mut lane = |&pick: &usize| lanes.get(pick).copied().unwrap_or_else(|| self.copied(&[padding])[0]);
                Place::Registers { lanes: picks.iter().map(&mut lane).collect(), variable }
            }
            Place::Memory(address) => {
                let lane =
                    |&pick: &usize| address.displaced(pick * vector.scalar.size()).filter(|_| pick < vector.slots());
                Place::MemoryLanes { vector, lanes: picks.iter().map(lane).collect::<Option<_>>()? }
            }
            Place::MemoryLanes { vector, lanes } => Place::MemoryLanes {
                vector,
                lanes: picks.iter().map(|&pick| lanes.get(pick).copied()).collect::<Option<_>>()?,
            },
            Place::RegisterLane { .. } => return None,
        })
    }

    pub(super) fn read(&mut self, place: &Place<'a>, ty: &Type) -> Option<LoweredValue> {
        if let Place::Registers { lanes, variable: Some(variable) }
        | Place::RegisterLane { lanes, variable: Some(variable), .. } = place
        {
            self.touch(*variable, lanes, false);
        }
        Some(match (place, ty) {
            (Place::Registers { lanes, .. }, Type::Pointer(..)) => LoweredValue::Pointer(lanes[0]),
            (Place::Registers { lanes, .. }, _) => LoweredValue::Lanes(lanes.clone()),
            (&Place::RegisterLane { ref lanes, index, .. }, _) => {
                let vector = self.gathered(lanes);
                let lanes = lanes.len() as u8;
                LoweredValue::scalar(self.compute(|to| Op::ExtractLane { to, vector, index, lanes }))
            }
            (Place::MemoryLanes { vector, lanes }, _) => {
                let mut load = |lane: &Address| {
                    self.compute(|to| Op::Load { to, at: lane.location, access: lane.access(vector.scalar, 1, false) })
                };
                LoweredValue::Lanes(lanes.iter().map(&mut load).collect())
            }
            (&Place::Memory(address), Type::Record(_)) => LoweredValue::Record(address),
            (&Place::Memory(address), Type::Array(..)) => LoweredValue::Pointer(self.narrowed_pointer(address, ty)),
            (&Place::Memory(address), Type::Pointer(..)) => {
                let at = address.location;
                let access = address.pointer_access(ty, false);
                LoweredValue::Pointer(self.compute_pointer(|to| Op::LoadPointer { to, at, access }))
            }
            (&Place::Memory(address), _) => {
                let (scalar, lanes) = register_shape(ty)?;
                let to = self.temporary(lanes);
                self.emit(Op::Load { to, at: address.location, access: address.access(scalar, lanes, false) });
                if *ty == Type::Bool {
                    self.emit(Op::CheckBool(to));
                }
                value_in(to, ty)?
            }
        })
    }

    /// Gives the value that the place then has.
    pub(super) fn write(&mut self, place: Place<'a>, ty: &Type, value: LoweredValue) -> Option<LoweredValue> {
        self.store(place, ty, value, false)
    }

    /// A write that may go to a `const` object.
    pub(super) fn initialise(&mut self, place: Place<'a>, ty: &Type, value: LoweredValue) -> Option<LoweredValue> {
        self.store(place, ty, value, true)
    }

    fn store(&mut self, place: Place<'a>, ty: &Type, value: LoweredValue, initialises: bool) -> Option<LoweredValue> {
        if let Place::Registers { lanes, variable: Some(variable) }
        | Place::RegisterLane { lanes, variable: Some(variable), .. } = &place
        {
            self.touch(*variable, lanes, true);
        }
        match (place, &value) {
            (Place::Registers { lanes, .. }, _) => {
                self.assign(&lanes, &Some(value.registers()).filter(|from| from.len() == lanes.len())?);
                return Some(if ty.is_pointer() {
                    LoweredValue::Pointer(lanes[0])
                } else {
                    LoweredValue::Lanes(lanes)
                });
            }
            (Place::RegisterLane { lanes, index, .. }, _) => {
                let changed = self.copied(&lanes);
                self.emit(Op::InsertLane { from: value.first()?, vector: changed[0], index, lanes: lanes.len() as u8 });
                self.assign(&lanes, &changed);
            }
            (Place::MemoryLanes { vector, lanes }, LoweredValue::Lanes(values)) => {
                for (lane, &from) in lanes.iter().zip(values) {
                    let access =
                        Access { vector_size: vector.size() as u8, ..lane.access(vector.scalar, 1, initialises) };
                    self.emit(Op::Store { from, at: lane.location, access });
                }
            }
            (Place::Memory(address), LoweredValue::Lanes(lanes)) => {
                let (scalar, _) = register_shape(ty).filter(|(_, width)| *width == lanes.len())?;
                // A 3-vector is stored with its padding.
                let vector_size = if lanes.len() == 3 { 4 * scalar.size() as u8 } else { 0 };
                let from = self.gathered(lanes);
                let access = address.access(scalar, lanes.len(), initialises);
                self.emit(Op::Store { from, at: address.location, access: Access { vector_size, ..access } });
            }
            (Place::Memory(address), &LoweredValue::Pointer(from)) => self.emit(Op::StorePointer {
                from,
                at: address.location,
                access: address.pointer_access(ty, initialises),
            }),
            (Place::Memory(to), &LoweredValue::Record(from)) => {
                let copy = RecordCopy {
                    to: to.location,
                    from: from.location,
                    alignments: [to.alignment, from.alignment],
                    may_alias: [to.may_alias, from.may_alias],
                    initialises,
                    states: self.states_of(ty)?,
                };
                self.code.copies.push(copy);
                self.emit(Op::Copy(self.code.copies.len() as u32 - 1));
                return Some(LoweredValue::Record(to));
            }
            _ => return None,
        }
        Some(value)
    }

    /// `&node`.
    pub(super) fn address_of(&mut self, node: Node<'a>) -> Option<Reg> {
        let node = node.without_parentheses();
        let operand = node.child(Role::Operand);
        let index = node.child(Role::Index);
        match node.kind() {
            // These are arithmetic, which may go one past the end, and keeps the bounds.
            Kind::Index if operand?.ty().vector().is_none() => self.pointer_arithmetic(operand?, "+", index?)?.first(),
            Kind::Unary if node.operator() == "*" => self.value(operand?).first(),
            _ => match self.place(node)? {
                Place::Memory(address) => Some(self.narrowed_pointer(address, node.ty())),
                _ => None,
            },
        }
    }

    pub(super) fn pointer_to(&mut self, address: Address) -> Reg {
        let mut at = address.location;
        if let Some(object) = address.object.filter(|&object| self.code.objects[object as usize].function.is_some()) {
            at.pointer = self.compute_pointer(|to| Op::AddressOf { to, object });
        }
        if at.index == ZERO && at.displacement == 0 {
            at.pointer
        } else {
            self.compute_pointer(|to| Op::Offset { to, at })
        }
    }

    /// A pointer that reaches only the `ty` at this address.
    fn narrowed_pointer(&mut self, address: Address, ty: &Type) -> Reg {
        let from = self.pointer_to(address);
        let is_whole = !address.is_part && (address.object.is_some() || !matches!(ty, Type::Array(..)));
        match self.program.size_of(ty).and_then(|size| u32::try_from(size).ok()).filter(|&size| size > 0 && !is_whole) {
            Some(size) => self.compute_pointer(|to| Op::Narrow { to, from, size }),
            None => from,
        }
    }
}
