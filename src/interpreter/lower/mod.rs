//! From the typed tree to bytecode.
//!
//! Lowering never fails. What it cannot express becomes an op that stops the run with a gap, so code that a launch
//! does not reach costs nothing.

mod assignments;
mod calls;
mod conditions;
mod conversions;
mod effects;
mod emit;
mod expressions;
mod functions;
mod obstacles;
mod operands;
mod places;
mod promises;
mod statements;
mod variables;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::code::{AddressExpression, Code, ObjectId, Reg, RegionId};
use super::value::Site;
use crate::syntax::{Kind, Node, Program, Scalar, Span, Type};
use effects::Effects;

#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    /// Evaluates operands from right to left, where their order matters.
    pub reverses_operands: bool,
    /// Whether two of the kernel's arguments are one buffer, so that its own `restrict` needs watching.
    pub shares_buffers: bool,
    /// `-cl-mad-enable`, which overrides `FP_CONTRACT OFF`.
    pub always_fuses: bool,
    /// By a build option, or because the device has no doubles.
    pub has_single_precision_constants: bool,
    /// Records which statements run, and the values of expressions.
    pub probes: bool,
}

pub(super) fn lower(kernel: Node, style: Style) -> Code {
    let program = kernel.program();
    let mut lowering = Lowering {
        program,
        style,
        code: Code { puns_bytes: places::puns_bytes(kernel), ..Code::default() },
        registers: emit::RegisterAllocator::default(),
        labels: Vec::new(),
        site: site(kernel),
        retargetable: 0,
        region: 0,
        reaches: Vec::new(),
        effects: effects::Analysis::new(program),
        discarded: FxHashSet::default(),
        watched: 0,
        pending_changes: FxHashMap::default(),
        variables: FxHashMap::default(),
        object_pointers: FxHashMap::default(),
        states: FxHashMap::default(),
        statics: Vec::new(),
        bytes_spent: 0,
        functions: FxHashMap::default(),
        queue: Vec::new(),
        body: functions::Body::default(),
        unfused: functions::unfused_spans(program),
        puns_records: places::puns_records(kernel),
        restrict_scopes: FxHashMap::default(),
        obstacles: obstacles::obstacles(kernel),
        open_sizes: program.all(Kind::Sizeof).filter(|query| query.is_left_to_device()).map(Node::id).collect(),
        work: 0,
    };
    lowering.code.may_wait_for_other_groups = kernel.may_wait_for_other_groups();
    lowering.code.has_probes = style.probes;
    lowering.program(kernel);
    lowering.finish()
}

struct Lowering<'a> {
    program: &'a Program,
    style: Style,
    code: Code,
    registers: emit::RegisterAllocator,
    /// Where each label is bound. Until `finish`, the targets in ops are labels.
    labels: Vec<u32>,
    /// What the next op is blamed on.
    site: Site,
    /// No jump leads between this op and the last, so those may be rewritten.
    retargetable: usize,

    region: RegionId,
    /// For each open region, the outermost that a jump inside it leaves for.
    reaches: Vec<RegionId>,

    effects: effects::Analysis<'a>,
    /// The expressions so far whose value nothing takes.
    discarded: FxHashSet<usize>,
    /// The variables over which the operands around this one may conflict, as bits of `Effects`.
    watched: u64,
    /// The changes that an enclosing assignment may clash with, and the register that is to hold each one's place.
    pending_changes: FxHashMap<usize, SmallVec<[Reg; 2]>>,

    /// By symbol.
    variables: FxHashMap<usize, Home>,
    /// The constant pointer by which each object is reached by name.
    object_pointers: FxHashMap<ObjectId, Reg>,
    /// By record.
    states: FxHashMap<usize, std::sync::Arc<[u8]>>,
    /// Program-scope objects that are yet to be initialised.
    statics: Vec<(ObjectId, Option<Node<'a>>)>,
    /// On objects, and on the states of types.
    bytes_spent: usize,

    /// By definition.
    functions: FxHashMap<usize, functions::Interface>,
    queue: Vec<Node<'a>>,
    body: functions::Body<'a>,

    unfused: Vec<Span>,
    puns_records: bool,
    /// By symbol, the object that stands for each `restrict` pointer whose promise is watched.
    restrict_scopes: FxHashMap<usize, ObjectId>,
    obstacles: FxHashMap<usize, Node<'a>>,
    /// The `sizeof`s that another device may answer otherwise, in order.
    open_sizes: Vec<usize>,
    /// Ops emitted, and nodes searched. Jumps can make either grow faster than the source.
    work: usize,
}

#[derive(Clone, Copy)]
struct Label(u32);

type Lanes = SmallVec<[Reg; 4]>;

/// What an expression gives.
#[derive(Clone)]
enum LoweredValue {
    /// Also what is left of an expression that could not be lowered.
    Void,
    /// A scalar, a vector or a handle. Lanes may be any registers, so a swizzle or a splat takes no op.
    Lanes(Lanes),
    Pointer(Reg),
    Record(Address),
}

impl LoweredValue {
    fn scalar(register: Reg) -> LoweredValue {
        LoweredValue::Lanes(smallvec::smallvec![register])
    }

    fn lanes(self) -> Option<Lanes> {
        if let LoweredValue::Lanes(lanes) = self { Some(lanes) } else { None }
    }

    /// A scalar, or a pointer's address.
    fn first(&self) -> Option<Reg> {
        match self {
            LoweredValue::Lanes(lanes) => lanes.first().copied(),
            LoweredValue::Pointer(pointer) => Some(*pointer),
            LoweredValue::Void | LoweredValue::Record(_) => None,
        }
    }

    fn registers(&self) -> Lanes {
        match self {
            LoweredValue::Lanes(lanes) => lanes.clone(),
            LoweredValue::Pointer(pointer) => smallvec::smallvec![*pointer, pointer + 1],
            LoweredValue::Void | LoweredValue::Record(_) => Lanes::new(),
        }
    }
}

/// Where a variable lives.
#[derive(Clone, Copy)]
enum Home {
    Registers(Reg),
    Memory(ObjectId),
}

/// A place in memory, as far as it is worked out.
#[derive(Clone, Copy)]
struct Address {
    location: AddressExpression,
    /// The object, if it is named and not pointed to.
    object: Option<ObjectId>,
    /// As in `Access`.
    alignment: u8,
    may_alias: bool,
    /// Whether it lies in a member or a row, so that the pointer's own bounds are too wide for it.
    is_part: bool,
}

fn site(node: Node) -> Site {
    Site(node.id() as u32)
}

/// How a value of this type lies in registers: its lanes' type and their number.
fn register_shape(ty: &Type) -> Option<(Scalar, usize)> {
    match ty {
        Type::Pointer(..) => Some((Scalar::Ulong, 2)),
        Type::Opaque(_) => Some((Scalar::Ulong, 1)),
        _ => ty.number().map(|number| (number.scalar, number.lanes)),
    }
}

/// The value of type `ty` that lies in the registers from `first` on.
fn value_in(first: Reg, ty: &Type) -> Option<LoweredValue> {
    let (_, width) = register_shape(ty)?;
    Some(if ty.is_pointer() {
        LoweredValue::Pointer(first)
    } else {
        LoweredValue::Lanes((first..first + width as Reg).collect())
    })
}
