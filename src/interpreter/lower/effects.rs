//! What each piece of code may touch. It decides where the run must watch for unsequenced accesses, and which
//! loops count their rounds.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::builtins::Semantics;
use crate::syntax::{Callee, Kind, Node, Program, Role, Space, Symbol, Type, VariableUse};

/// Sets of places. The low bits are memory by address space, and the others are variables in registers, by a hash.
#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    pub reads: u64,
    pub writes: u64,
    /// It may call a built-in that work-items must reach together.
    pub meets: bool,
    pub has_label: bool,
    pub jumps: bool,
}

const PRIVATE: u64 = 1;
const GLOBAL: u64 = 2;
const LOCAL: u64 = 4;
pub(super) const SHARED: u64 = GLOBAL | LOCAL;
const MEMORY: u64 = PRIVATE | SHARED;
/// A function's own variables in private memory, reached by name. Its caller cannot tell.
const OWN: u64 = 8;

pub(super) fn variable_bit(variable: Symbol) -> u64 {
    16 << (variable.index() % 60)
}

fn space_bits(space: Space) -> u64 {
    match space {
        Space::Private => PRIVATE,
        Space::Global => GLOBAL,
        Space::Local => LOCAL,
        Space::Constant => 0,
        Space::Generic => MEMORY,
    }
}

impl Effects {
    pub fn add(&mut self, other: Effects) {
        self.reads |= other.reads;
        self.writes |= other.writes;
        self.meets |= other.meets;
        self.has_label |= other.has_label;
        self.jumps |= other.jumps;
    }

    pub fn writes_memory(self) -> bool {
        self.writes & (MEMORY | OWN) != 0
    }

    /// The places for which the order of the two may matter.
    pub fn conflicts(self, other: Effects) -> u64 {
        let seen = |places: u64| if places & OWN == 0 { places } else { places & !OWN | PRIVATE };
        seen(self.writes) & seen(other.reads | other.writes) | seen(other.writes) & seen(self.reads)
    }
}

pub(super) struct Analysis<'a> {
    program: &'a Program,
    /// For each function, the effects of its nodes in order.
    functions: FxHashMap<usize, Vec<Effects>>,
    in_progress: FxHashSet<usize>,
    recursive_calls: FxHashSet<usize>,
    escapes: FxHashMap<usize, bool>,
}

impl<'a> Analysis<'a> {
    pub fn new(program: &'a Program) -> Analysis<'a> {
        Analysis {
            program,
            functions: Default::default(),
            in_progress: Default::default(),
            recursive_calls: Default::default(),
            escapes: Default::default(),
        }
    }

    /// `node` lies in `function`, which has been analysed.
    pub fn of(&self, function: Node, node: Node) -> Effects {
        let effects = self.functions.get(&function.id()).filter(|_| function.contains(node));
        effects.map_or(Effects::default(), |effects| effects[node.id() - function.id()])
    }

    pub fn is_recursive(&self, call: Node) -> bool {
        self.recursive_calls.contains(&call.id())
    }

    /// Whether a variable's address is taken.
    pub fn escapes(&mut self, variable: Symbol) -> bool {
        let escapes = || variable.uses().any(|name| name.access() == VariableUse::Address);
        *self.escapes.entry(variable.index()).or_insert_with(escapes)
    }

    pub fn is_in_registers(&mut self, variable: Symbol) -> bool {
        super::register_shape(variable.ty()).is_some()
            && space_of(variable) == Space::Private
            && !self.escapes(variable)
    }

    /// Analyses a function and all that it calls, and gives what a caller sees of it.
    pub fn analyse(&mut self, function: Node<'a>) -> Effects {
        if !self.functions.contains_key(&function.id()) {
            self.in_progress.insert(function.id());
            let mut effects = vec![Effects::default(); function.subtree().count()];
            for node in function.subtree().skip(1).collect::<Vec<_>>().into_iter().rev() {
                let own = crate::interpreter::grow_stack(|| self.own_effects(node));
                effects[node.id() - function.id()].add(own);
                let whole = effects[node.id() - function.id()];
                effects[node.parent().id() - function.id()].add(whole);
            }
            self.in_progress.remove(&function.id());
            self.functions.insert(function.id(), effects);
        }
        let Effects { reads, writes, meets, .. } = self.of(function, function);
        Effects { reads: reads & MEMORY, writes: writes & MEMORY, meets, ..Effects::default() }
    }

    fn own_effects(&mut self, node: Node<'a>) -> Effects {
        let mut effects = Effects::default();
        match node.kind() {
            Kind::Labelled => effects.has_label = true,
            Kind::Break | Kind::Continue | Kind::Goto | Kind::Return => effects.jumps = true,
            Kind::Assign | Kind::Step => effects.writes = node.target().map_or(0, |target| self.place_bits(target)),
            Kind::Name => effects.reads = self.place_bits(node),
            Kind::Index | Kind::Member | Kind::Unary => effects.reads = pointer_bits(node).unwrap_or(0),
            Kind::Call => return self.call_effects(node),
            _ => {}
        }
        effects
    }

    /// Where an lvalue may lie.
    pub fn place_bits(&mut self, mut place: Node) -> u64 {
        loop {
            place = place.without_parentheses();
            if let Some(bits) = pointer_bits(place) {
                return bits;
            }
            match (place.kind(), place.child(Role::Operand), place.symbol()) {
                (Kind::Index | Kind::Member | Kind::Unary, Some(whole), _) => place = whole,
                (Kind::Name, _, Some(variable)) if variable.is_variable() => {
                    return match space_of(variable) {
                        _ if self.is_in_registers(variable) => variable_bit(variable),
                        Space::Private => OWN,
                        space => space_bits(space),
                    };
                }
                (Kind::Name, ..) => return 0,
                _ => return MEMORY,
            }
        }
    }

    fn call_effects(&mut self, call: Node<'a>) -> Effects {
        let overload = match call.callee_target() {
            Some(Callee::Function(function)) if self.in_progress.contains(&function.id()) => {
                self.recursive_calls.insert(call.id());
                return Effects::default();
            }
            Some(Callee::Function(function)) => return self.analyse(self.program.node(function.id())),
            Some(Callee::Builtin(overload)) => overload,
            _ => return Effects::default(),
        };
        let reached = |argument: Node| match argument.ty() {
            Type::Pointer(_, pointee) => space_bits(pointee.space),
            Type::Array(..) => space_bits(argument.qualifiers().space),
            _ => 0,
        };
        let reads = call.arguments().map(reached).fold(0, |all, bits| all | bits);
        let (reads, writes) = match overload.semantics {
            Semantics::VectorLoad { .. } | Semantics::BlockAccess { writes: false } => (reads, 0),
            Semantics::ReadImage => (GLOBAL, 0),
            Semantics::WriteImage | Semantics::Printf => (reads, GLOBAL),
            _ => (reads, reads),
        };
        Effects { reads, writes, meets: overload.semantics.collective_scope().is_some(), ..Effects::default() }
    }
}

/// What a node reaches, if it is itself a step through a pointer.
fn pointer_bits(node: Node) -> Option<u64> {
    let is_step = matches!(node.kind(), Kind::Index | Kind::Member) || node.is(Kind::Unary, "*");
    node.children().filter(|_| is_step).filter(|child| child.role() != Role::Member).find_map(|child| {
        match child.ty() {
            Type::Pointer(_, pointee) => Some(space_bits(pointee.space)),
            _ => None,
        }
    })
}

/// A program-scope variable with no stated space is global, unless it is a sampler.
pub(super) fn space_of(variable: Symbol) -> Space {
    match variable.qualifiers().space {
        Space::Private | Space::Generic if !variable.is_static() => Space::Private,
        Space::Private | Space::Generic if variable.qualifiers().is_const => Space::Constant,
        Space::Private | Space::Generic => Space::Global,
        space => space,
    }
}
