//! Variables and other objects: where they live, how they begin, and when they end.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::effects::space_of;
use super::places::Place;
use super::{Address, Home, LoweredValue, Lowering, register_shape, site};
use crate::interpreter::arithmetic::float_bits;
use crate::interpreter::code::{InitialImage, Object, ObjectId, Op};
use crate::interpreter::finding::FindingKind;
use crate::interpreter::pointer::MAX_OBJECTS;
use crate::interpreter::state::{self, CONST, IN_UNION, UNSET};
use crate::syntax::{Kind, Leaf, Node, Qualifiers, Role, Space, Symbol, Type, VariableUse};

/// The most that all of a program's variables may take together, counting private ones once.
const MAX_BYTES: usize = 64 << 20;

impl<'a> Lowering<'a> {
    pub(super) fn states_of(&mut self, ty: &Type) -> Option<Arc<[u8]>> {
        let record = if let Type::Record(record) = ty { Some(*record) } else { None };
        if let Some(states) = record.and_then(|record| self.states.get(&record)) {
            return Some(states.clone());
        }
        let size = self.program.size_of(ty)?;
        self.spend(size)?;
        let states: Arc<[u8]> = state::of_type(self.program, ty, size).into();
        self.states.extend(record.map(|record| (record, states.clone())));
        Some(states)
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.bytes_spent = self.bytes_spent.saturating_add(bytes);
        if self.bytes_spent > 2 * MAX_BYTES || self.code.objects.len() >= MAX_OBJECTS / 2 {
            self.stop(
                FindingKind::TooLarge,
                format!("the variables pass the interpreter's limit of {} MB", MAX_BYTES >> 20),
            );
            return None;
        }
        Some(())
    }

    pub(super) fn object(&mut self, node: Node, name: String, ty: &Type, qualifiers: Qualifiers) -> Option<ObjectId> {
        let constness = if qualifiers.is_const || qualifiers.space == Space::Constant { CONST } else { 0 };
        let shape = self.states_of(ty)?;
        self.spend(shape.len())?;
        let states: Arc<[u8]> = shape.iter().map(|state| state & !IN_UNION | constness).collect();
        let is_private = qualifiers.space == Space::Private;
        let size = states.len() as u32;
        let start = if is_private { self.code.private_bytes } else { 0 };
        self.code.private_bytes += if is_private { size.next_multiple_of(8) } else { 0 };
        self.code.objects.push(Object {
            name,
            site: site(node),
            ty: ty.clone(),
            space: qualifiers.space,
            size,
            alignment: qualifiers.alignment.or(self.program.align_of(ty).map(|bytes| bytes as u32))?,
            start,
            states,
            function: is_private.then_some(self.body.index),
            outer: 0,
        });
        Some(self.code.objects.len() as ObjectId - 1)
    }

    /// Private memory for the value of `node`.
    pub(super) fn scratch(&mut self, node: Node) -> Option<Address> {
        let object = self.object(node, "a temporary".into(), node.ty(), Qualifiers::default())?;
        self.emit(Op::Declare { object, image: None });
        self.body.temporaries.extend((node.access() == VariableUse::Address).then_some(object));
        Some(self.object_address(object))
    }

    pub(super) fn variable(&mut self, variable: Symbol<'a>) -> Option<Home> {
        if let Some(home) = self.variables.get(&variable.index()) {
            return Some(*home);
        }
        let home = if self.effects.is_in_registers(variable) {
            Home::Registers(self.permanent(register_shape(variable.ty())?.1))
        } else {
            let qualifiers = Qualifiers { space: space_of(variable), ..variable.qualifiers() };
            let is_elsewhere = variable.declarations().all(|declared| declared.declaration.has_qualifier("extern"));
            if is_elsewhere && variable.initial_value().is_none() {
                self.stop(FindingKind::Unsupported, format!("`{}` is defined in another program", variable.name()));
                return None;
            }
            let object =
                self.object(variable.declared().name, format!("`{}`", variable.name()), variable.ty(), qualifiers)?;
            if matches!(qualifiers.space, Space::Global | Space::Constant) {
                self.statics.push((object, variable.initial_value()));
            }
            Home::Memory(object)
        };
        self.variables.insert(variable.index(), home);
        Some(home)
    }

    pub(super) fn string(&mut self, literal: Node<'a>) -> Option<Address> {
        let qualifiers = Qualifiers { space: Space::Constant, ..Qualifiers::default() };
        let object = self.object(literal, "a string".into(), literal.ty(), qualifiers)?;
        self.statics.push((object, Some(literal)));
        Some(self.object_address(object))
    }

    pub(super) fn compound_literal(&mut self, node: Node<'a>) -> Option<Address> {
        let space = if self.body.function.is_some() { Space::Private } else { Space::Global };
        let object =
            self.object(node, "a compound literal".into(), node.ty(), Qualifiers { space, ..node.qualifiers() })?;
        self.fill(object, node.child(Role::Value))?;
        if space == Space::Private && node.access() == VariableUse::Address {
            self.keep_alive(object);
        }
        Some(self.object_address(object))
    }

    /// Has the end of the enclosing block end this object.
    pub(super) fn keep_alive(&mut self, object: ObjectId) {
        self.code.objects[object as usize].outer = std::mem::replace(&mut self.body.live, object);
    }

    pub(super) fn kill_until(&mut self, until: ObjectId) {
        if self.body.live != until {
            self.emit(Op::Kill { from: self.body.live, until });
        }
    }

    pub(super) fn declaration(&mut self, declaration: Node<'a>) {
        for declared in declaration.declared() {
            if let Some(variable) = declared.name.symbol().filter(|variable| is_automatic(*variable)) {
                self.full_expression(|this| {
                    this.or_stop(declared.name, |this| this.define(variable, declared.value()))
                });
            }
        }
    }

    fn define(&mut self, variable: Symbol<'a>, value: Option<Node<'a>>) -> Option<()> {
        let home = self.variable(variable)?;
        let names_itself = value.zip(variable.uses().next()).is_some_and(|(value, name)| value.contains(name));
        if value.is_none() || names_itself {
            self.unset(variable)?;
        }
        match (home, value) {
            (_, None) => {}
            (Home::Memory(object), value) => self.fill(object, value)?,
            (Home::Registers(_), Some(value)) => {
                let value = self.initial_value(value, variable.ty())?;
                let place = self.home_place(home, variable.ty(), None)?;
                self.initialise(place, variable.ty(), value)?;
            }
        }
        self.begin_life(variable)?;
        self.declare_restrict(variable)?;
        if value.is_some() {
            self.restrict(variable, false);
        }
        Some(())
    }

    /// For a variable or parameter that has just been given its first value, if it has one.
    pub(super) fn begin_life(&mut self, variable: Symbol<'a>) -> Option<()> {
        if let Home::Memory(object) = self.variable(variable)?
            && self.effects.escapes(variable)
        {
            self.keep_alive(object);
        }
        Some(())
    }

    /// Ends the temporaries of `work` after it.
    pub(super) fn full_expression<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.body.temporaries.len();
        let result = self.briefly(work);
        for from in self.body.temporaries.split_off(outer) {
            self.emit(Op::Kill { from, until: 0 });
        }
        result
    }

    fn unset(&mut self, variable: Symbol<'a>) -> Option<()> {
        let op = match self.variable(variable)? {
            Home::Registers(to) => Op::Unset { to, count: register_shape(variable.ty())?.1 as u32 },
            Home::Memory(object) => Op::Declare { object, image: None },
        };
        self.at(variable.declared().name, |this| this.emit(op));
        Some(())
    }

    /// A jump may pass a declaration, and the variable is there all the same.
    pub(super) fn unset_variables_of(&mut self, block: Node<'a>) {
        self.work += 1 + block.children().count();
        let declarations = block.children().filter(|child| child.kind() == Kind::Declaration);
        for variable in declarations.flat_map(Node::declared).filter_map(|declared| declared.name.symbol()) {
            if is_automatic(variable) {
                self.unset(variable);
            }
        }
    }

    /// The value of an initialiser, braces and all, for a type that lies in registers.
    fn initial_value(&mut self, value: Node<'a>, ty: &Type) -> Option<LoweredValue> {
        if value.kind() != Kind::List {
            return self.value_as(value, ty);
        }
        let (scalar, width) = register_shape(ty)?;
        let mut registers: super::Lanes = std::iter::repeat_n(crate::interpreter::code::ZERO, width).collect();
        let leaves = value.initialiser(ty)?;
        let nodes: Vec<Node> = leaves.iter().map(|leaf| leaf.value).collect();
        let parts =
            self.indeterminately_sequenced(&nodes, |this, index| this.value_as(nodes[index], &leaves[index].ty));
        for (leaf, part) in leaves.iter().zip(parts) {
            let part = part?;
            if ty.is_pointer() {
                return Some(part);
            }
            registers
                .iter_mut()
                .skip(leaf.offset / scalar.size())
                .zip(part.registers())
                .for_each(|(lane, part)| *lane = part);
        }
        Some(if ty.is_pointer() { LoweredValue::Pointer(registers[0]) } else { LoweredValue::Lanes(registers) })
    }

    /// Initialises an object: its constant parts from an image, and then the others.
    pub(super) fn fill(&mut self, object: ObjectId, value: Option<Node<'a>>) -> Option<()> {
        let Object { ty, states, space, .. } = &self.code.objects[object as usize];
        let ty = ty.clone();
        let mut image = InitialImage { bytes: vec![0; states.len()], states: states.to_vec() };
        match space {
            Space::Private => state::set_by_default(self.program, &ty, &mut image.states),
            _ => image.states.iter_mut().for_each(|state| *state &= !UNSET),
        }
        let mut leaves = value.map_or(Some(Vec::new()), |value| value.initialiser(&ty))?;
        // Later braces replace all of a part, and it is not specified whether what they replace is evaluated.
        let mut earlier = FxHashMap::default();
        for leaf in &leaves {
            if let Some(replaced) = earlier.insert(leaf.offset, leaf.value) {
                let braces = [replaced, leaf.value].map(|value| value.enclosing(Kind::List));
                if braces[0] != braces[1] || self.effects_of(replaced).writes != 0 {
                    self.stop(FindingKind::Unsupported, "a later part of this initialiser replaces an earlier one");
                    return None;
                }
            }
        }
        let mut is_in_order = true;
        // A constant that follows another part may replace it, so it cannot go first.
        let mut end = 0;
        leaves.retain(|leaf| {
            let size = self.program.size_of(&leaf.ty).unwrap_or(0);
            is_in_order &= leaf.offset >= std::mem::replace(&mut end, leaf.offset + size);
            let is_open =
                self.has_open_size(leaf.value) || (self.style.has_single_precision_constants && leaf.ty.is_float());
            !(is_in_order && !is_open && paint(&mut image, leaf, size).is_some())
        });
        self.code.images.push(image);
        let image = self.code.images.len() - 1;
        self.emit(Op::Declare { object, image: Some(image as u32) });
        let address = Address { may_alias: true, ..self.object_address(object) };
        let nodes: Vec<Node> = leaves.iter().map(|leaf| leaf.value).collect();
        let store = |this: &mut Self, index: usize| {
            let leaf = &leaves[index];
            let value = this.value_as(leaf.value, &leaf.ty)?;
            if is_in_order && this.paint_vector(image, leaf, &value).is_some() {
                return Some(value);
            }
            this.at(leaf.value, |this| this.initialise(Place::Memory(address.displaced(leaf.offset)?), &leaf.ty, value))
        };
        let stored =
            self.indeterminately_sequenced(&nodes, |this, index| this.briefly(|this| store(this, index).is_some()));
        stored.into_iter().all(|is_stored| is_stored).then_some(())
    }

    /// Writes a vector into an image if lowering found all its lanes constant.
    fn paint_vector(&mut self, image: usize, leaf: &Leaf, value: &LoweredValue) -> Option<()> {
        let size = leaf.ty.vector()?.scalar.size();
        let lanes: Vec<u64> = value.registers().iter().map(|&lane| self.known(lane)).collect::<Option<_>>()?;
        let bytes: Vec<u8> = lanes.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect();
        paint_bytes(&mut self.code.images[image], leaf.offset, &bytes)
    }
}

fn is_automatic(variable: Symbol) -> bool {
    variable.is_variable() && space_of(variable) == Space::Private
}

/// Writes a leaf into an image if it is a constant.
fn paint(image: &mut InitialImage, leaf: &Leaf, size: usize) -> Option<()> {
    let bytes = match &leaf.ty {
        Type::Array(..) => {
            leaf.value.without_parentheses().string()?.into_iter().chain(std::iter::repeat(0)).take(size).collect()
        }
        Type::Bool => vec![u8::from(leaf.value.value()? != 0)],
        ty => {
            let scalar = ty.scalar()?;
            let node = leaf.value.without_parentheses();
            let number = |node: Node| node.float_value().filter(|value| !value.is_nan());
            let bits = match scalar.is_float() {
                false => node.value()? as u64,
                true if node.is(Kind::Unary, "-") => float_bits(scalar, -number(node.child(Role::Operand)?)?),
                true => float_bits(scalar, number(node)?),
            };
            bits.to_le_bytes()[..size].to_vec()
        }
    };
    paint_bytes(image, leaf.offset, &bytes)
}

fn paint_bytes(image: &mut InitialImage, at: usize, bytes: &[u8]) -> Option<()> {
    image.bytes.get_mut(at..at + bytes.len())?.copy_from_slice(bytes);
    image.states[at..at + bytes.len()].iter_mut().for_each(|state| *state &= !UNSET);
    Some(())
}
