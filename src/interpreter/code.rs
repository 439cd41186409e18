//! The register bytecode.
//!
//! OpenCL C has no recursion, so every variable has one fixed place: a work-item needs no frames, only a stack of
//! return addresses. A vector takes a register a lane, and most operations on it are one operation a lane. A pointer
//! takes two: its address and its bounds.

use std::ops::Range;

use super::finding::Finding;
use super::library::PlainInteger;
use super::state::AliasClass;
use super::value::{Site, Slot};
use crate::syntax::builtins::{CollectiveScope, Overload, Rounding, WorkItemQuery};
use crate::syntax::{Number, Scalar, Space, Type};

pub(super) type Reg = u32;
/// An index into `Code::objects`. Object 0 is what null points to.
pub(super) type ObjectId = u32;
pub(super) type RegionId = u32;

/// Registers 0 and 1 hold zero, and so also a null pointer.
pub(super) const ZERO: Reg = 0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Binary {
    pub to: Reg,
    pub left: Reg,
    pub right: Reg,
    pub scalar: Scalar,
}

/// The orderings for which a comparison holds: a bit each for less, equal, greater and unordered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Relation(u8);

impl Relation {
    pub const EQUAL: Relation = Relation(0b0010);
    pub const UNEQUAL: Relation = Relation(0b1101);

    pub fn parse(operator: &str) -> Option<Relation> {
        Some(match operator {
            "<" => Relation(0b0001),
            "<=" => Relation(0b0011),
            ">" => Relation(0b0100),
            ">=" => Relation(0b0110),
            "==" => Relation::EQUAL,
            "!=" => Relation::UNEQUAL,
            _ => return None,
        })
    }

    pub fn negated(self) -> Relation {
        Relation(self.0 ^ 0b1111)
    }

    #[inline(always)]
    pub fn holds(self, ordering: Option<std::cmp::Ordering>) -> bool {
        self.0 >> ordering.map_or(3, |ordering| ordering as i8 + 1) & 1 == 1
    }
}

/// The address `pointer + index * scale + displacement`.
#[derive(Clone, Copy, Debug)]
pub(super) struct AddressExpression {
    pub pointer: Reg,
    pub index: Reg,
    pub scale: i32,
    pub displacement: u32,
}

impl AddressExpression {
    pub fn at(pointer: Reg) -> AddressExpression {
        AddressExpression { pointer, index: ZERO, scale: 0, displacement: 0 }
    }
}

/// How memory is read or written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub scalar: Scalar,
    pub lanes: u8,
    pub class: AliasClass,
    /// The base-2 logarithm of the alignment that the pointer itself must have.
    pub alignment: u8,
    /// The size of the vector that a store counts as writing whole, or 0.
    pub vector_size: u8,
    /// Through a union's member, a character or a built-in that may alias anything.
    pub may_alias: bool,
    pub initialises: bool,
}

impl Access {
    /// One scalar, as a built-in function reaches it.
    pub fn untyped(scalar: Scalar) -> Access {
        let class = AliasClass::of(scalar);
        let alignment = scalar.size().ilog2() as u8;
        Access { scalar, lanes: 1, class, alignment, vector_size: 0, may_alias: true, initialises: false }
    }
}

#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub(super) enum Op {
    Move { to: Reg, from: Reg },
    /// A move of an argument or a result, which must be specified.
    Pass { to: Reg, from: Reg },
    Unset { to: Reg, count: u32 },

    Add(Binary),
    Subtract(Binary),
    Multiply(Binary),
    Divide(Binary),
    Remainder(Binary),
    And(Binary),
    Or(Binary),
    Xor(Binary),
    ShiftLeft(Binary),
    ShiftRight(Binary),
    FloatAdd(Binary),
    FloatSubtract(Binary),
    FloatMultiply { operands: Binary, may_fuse: bool },
    FloatDivide(Binary),
    FloatNegate { to: Reg, from: Reg, scalar: Scalar },
    /// Gives `truth` or 0.
    Compare { operands: Binary, relation: Relation, truth: i8 },
    FloatCompare { operands: Binary, relation: Relation, truth: i8 },
    /// One lane of a vector `?:`.
    Select { operands: Binary, condition: Reg },
    /// From one integer type to another.
    Wrap { to: Reg, from: Reg, target: Scalar },
    Convert { to: Reg, from: Reg, source: Scalar, target: Scalar, rounding: Option<Rounding>, saturates: bool },
    /// Allows for a `half` denormal to become 0.
    Flush { to: Reg, from: Reg },
    Reinterpret { to: Reg, from: Reg, source: (Scalar, u8), target: (Scalar, u8) },
    ExtractLane { to: Reg, vector: Reg, index: Reg, lanes: u8 },
    InsertLane { from: Reg, vector: Reg, index: Reg, lanes: u8 },
    Query { to: Reg, query: WorkItemQuery, dimension: Reg },

    /// Checks an array's index, and gives the offset `index * scale + outer * outer_scale`.
    Index { to: Reg, index: Reg, length: u32, scale: i32, outer: Reg, outer_scale: i32 },
    Load { to: Reg, at: AddressExpression, access: Access },
    Store { from: Reg, at: AddressExpression, access: Access },
    LoadPointer { to: Reg, at: AddressExpression, access: Access },
    StorePointer { from: Reg, at: AddressExpression, access: Access },
    CheckBool(Reg),
    /// Checks that a struct of this type is what a pointer leads to.
    CheckRecord { at: AddressExpression, record: u32, writes: bool },
    /// An index into `Code::copies`.
    Copy(u32),
    /// Makes an object unset, or gives it an index into `Code::images`.
    Declare { object: ObjectId, image: Option<u32> },
    /// Ends the lives of `from` and the objects outside it, up to `until`.
    Kill { from: ObjectId, until: ObjectId },
    AddressOf { to: Reg, object: ObjectId },
    Offset { to: Reg, at: AddressExpression },
    /// Confines a pointer to the `size` bytes at which it points.
    Narrow { to: Reg, from: Reg, size: u32 },
    CastPointer { to: Reg, from: Reg, space: Space, widens: bool },
    FromInteger { to: Reg, from: Reg },
    ToInteger { to: Reg, from: Reg },
    /// The two must point into one object, a whole number of `stride` bytes apart.
    CheckRelated { left: Reg, right: Reg, stride: u32 },
    /// A parameter's promise: it is not null, and leads to at least so many bytes.
    CheckPromise { pointer: Reg, bytes: u32 },
    /// Reports one of `Code::gaps` if an unsigned value needs more than so many bits. The run goes on.
    NoteIfWider { value: Reg, bits: u8, gap: u32 },
    /// The address `from`, marked if only the layout of memory decides whether it equals `other`.
    Comparable { to: Reg, from: Reg, other: Reg },
    /// The promise of one of the kernel's parameters holds for the whole launch.
    Restrict { pointer: Reg, scope: ObjectId, is_for_launch: bool },

    Jump { target: u32 },
    Branch { left: Reg, right: Reg, relation: Relation, is_ulong: bool, target: u32 },
    /// An index into `Code::switches`.
    Switch { value: Reg, table: u32 },
    Join(RegionId),
    Call { target: u32, function: u32, is_used: bool },
    /// The end of a function that should have returned a value.
    FallOff,
    Return,
    Finish,

    /// An integer function of scalars. `call` indexes `Code::builtins`.
    IntegerCall { to: Reg, arguments: [Reg; 3], call: u32 },
    /// Indices into `Code::builtins`.
    Numeric(u32),
    Builtin(u32),
    /// A built-in that work-items must reach together.
    Meet(u32),

    BeginOperands { watches_shared: bool, may_overlap: bool },
    NextOperand,
    EndOperands,
    InBuiltin(bool),
    /// An access to a variable in registers, among operands that may conflict over it.
    Touch { register: Reg, writes: bool },
    /// An assignment, and a change among its operands, must not be to the same place.
    CheckDistinct { left: Reg, right: Reg, sizes: [u32; 2] },

    /// Records a value, or that a statement ran.
    Probe(Reg),
    /// Records what a call gives the parameter that is the op's site.
    ProbeArgument(Reg),

    /// Indices into `Code::gaps`. After the first the run goes on.
    Skip(u32),
    Stop(u32),
}

pub(super) struct Object {
    pub name: String,
    pub site: Site,
    pub ty: Type,
    pub space: Space,
    pub size: u32,
    pub alignment: u32,
    /// Its place in a work-item's private memory.
    pub start: u32,
    /// The state of each byte before anything is stored.
    pub states: std::sync::Arc<[u8]>,
    pub function: Option<u32>,
    /// The object declared before it that is still alive, and whose address may be kept.
    pub outer: ObjectId,
}

/// The constant part of an initial value.
pub(super) struct InitialImage {
    pub bytes: Vec<u8>,
    pub states: Vec<u8>,
}

/// An assignment of a struct or union.
pub(super) struct RecordCopy {
    pub to: AddressExpression,
    pub from: AddressExpression,
    /// As in `Access`, for the destination and the source.
    pub alignments: [u8; 2],
    pub may_alias: [bool; 2],
    pub initialises: bool,
    pub states: std::sync::Arc<[u8]>,
}

pub(super) struct SwitchTable {
    /// The first and last value of each case, in order, and its target.
    pub cases: Vec<(i128, i128, u32)>,
    pub default: u32,
    pub scalar: Scalar,
}

impl SwitchTable {
    /// Some target that is not `taken`, if there is one. `seed` picks it.
    pub fn other_than(&self, taken: u32, seed: usize) -> u32 {
        let nth = |index: usize| self.cases.get(index % (self.cases.len() + 1)).map_or(self.default, |case| case.2);
        if nth(seed) == taken { nth(seed + 1) } else { nth(seed) }
    }
}

pub(super) struct BuiltinCall {
    pub name: String,
    pub overload: Overload,
    /// If it is a function of integers that has a shortcut.
    pub plain_integer: Option<PlainInteger>,
    /// The lanes of each argument, with its type as passed.
    pub arguments: Vec<(Vec<Reg>, Type)>,
    pub to: Reg,
    pub results: u32,
    pub is_used: bool,
    /// Whether nothing sees more of the result than whether it is 0.
    pub is_only_tested: bool,
}

impl BuiltinCall {
    /// The first register of an argument.
    pub fn argument(&self, index: usize) -> Option<Reg> {
        self.arguments.get(index)?.0.first().copied()
    }

    /// For a function that works lane by lane, one lane of its first three arguments. Any that it lacks is the first.
    #[inline(always)]
    pub fn arguments_of_lane(&self, lane: usize) -> [Reg; 3] {
        let inputs = &self.arguments[0].0;
        let mut registers = [inputs[0]; 3];
        let mut start = 0;
        for (register, number) in registers.iter_mut().zip(self.overload.parameters.iter().filter_map(Type::number)) {
            *register = inputs[start + lane.min(number.lanes - 1)];
            start += number.lanes;
        }
        registers
    }

    /// For a call that work-items make together.
    pub fn scope(&self) -> CollectiveScope {
        self.overload.semantics.collective_scope().unwrap_or(CollectiveScope::WorkGroup)
    }

    /// What the pointer parameter at `index` points to.
    pub fn pointee(&self, index: usize) -> Number {
        let pointee = self.overload.parameters.get(index).and_then(Type::element);
        pointee.and_then(Type::number).unwrap_or(Scalar::Uchar.into())
    }
}

/// A branching construct, or a function's body.
pub(super) struct Region {
    pub parent: RegionId,
    /// Whether all paths through it meet again at its end, since nothing jumps out.
    pub joins: bool,
    /// Whether anything in it, or that it calls, may write to memory.
    pub may_store: bool,
    /// The registers that it may change: a range of `Code::assigned`.
    pub assigned: Range<usize>,
    /// The innermost loop here that counts its rounds: its counter, and the region around it.
    pub round: Option<(Reg, RegionId)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purity {
    Impure,
    Pure,
    Const,
}

pub(super) struct Function {
    pub site: Site,
    pub purity: Purity,
}

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub op: Op,
    pub site: Site,
}

// Two to a cache line.
const _: () = assert!(size_of::<Instruction>() <= 32);

#[derive(Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// The innermost region around each instruction.
    pub region_at: Vec<RegionId>,
    /// What a work-item's registers start as. Constants are never written.
    pub registers: Vec<Slot>,
    /// Where the launch puts each argument. A struct is passed as a pointer.
    pub arguments: Vec<Reg>,
    /// Where a work-item starts.
    pub entry: u32,
    /// Where the code starts that initialises program-scope variables.
    pub startup: u32,
    pub private_bytes: u32,
    /// Whether anything but a work-group barrier can order two work-items' accesses.
    pub synchronises_finely: bool,
    pub may_wait_for_other_groups: bool,
    pub has_barriers: bool,
    pub has_probes: bool,
    pub uses_sub_groups: bool,
    /// Whether a pointer to characters may reach into a wider object.
    pub puns_bytes: bool,

    pub objects: Vec<Object>,
    pub images: Vec<InitialImage>,
    pub copies: Vec<RecordCopy>,
    pub switches: Vec<SwitchTable>,
    pub builtins: Vec<BuiltinCall>,

    pub regions: Vec<Region>,
    pub assigned: Vec<Reg>,
    pub functions: Vec<Function>,
    pub gaps: Vec<Finding>,
}

impl Code {
    /// About how much memory the state of one work-item takes.
    pub fn item_bytes(&self) -> usize {
        12 * self.private_bytes as usize + (size_of::<Slot>() + 8) * self.registers.len()
    }

    /// The unit in which an access is watched for sequencing. Only accesses that can overlap in part need each byte.
    #[inline(always)]
    pub fn watched_size(&self, access: &Access) -> usize {
        if access.may_alias | self.puns_bytes { 1 } else { access.scalar.size() }
    }
}
