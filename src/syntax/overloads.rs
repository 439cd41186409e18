//! Which function a call means. The ranking is clang's for `overloadable` functions in C.

use smallvec::SmallVec;

use super::builtins::{self, Overload};
use super::{Kind, Node, Qualifiers, Role, Scalar, Space, Type};

pub(crate) enum Callee<'a> {
    /// The definition, wherever it stands.
    Function(Node<'a>),
    Builtin(Overload),
    /// It has a prototype, but no body.
    Undefined,
}

/// One overload of a function of the program's.
pub(super) struct Prototype {
    /// `None` after a prototype with empty parentheses, which says nothing of them.
    pub parameters: Option<Vec<Type>>,
    pub is_variadic: bool,
    pub result: Type,
    pub definition: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum CallTarget {
    Own { symbol: usize, signature: usize },
    Builtin(&'static Overload),
}

impl<'a> Node<'a> {
    /// What a call calls.
    pub fn callee_target(self) -> Option<Callee<'a>> {
        let facts = &self.program.facts;
        let signature = match *facts.targets.get(&self.id)? {
            CallTarget::Builtin(overload) => return Some(Callee::Builtin(overload.clone())),
            CallTarget::Own { symbol, signature } => &facts.symbols[symbol].signatures[signature],
        };
        if let Some(definition) = signature.definition {
            return Some(Callee::Function(self.program.node(definition)));
        }
        // A program may declare a built-in for itself.
        let name = self.child(Role::Operand)?.without_parentheses();
        let declared: Vec<CallArgument> =
            signature.parameters.iter().flatten().map(|ty| CallArgument { ty: ty.clone(), is_null: false }).collect();
        let same = builtins::overloads(name.text()).iter().filter(|overload| overload.result == signature.result);
        Some(match choose(same.map(OverloadCandidate::builtin), &declared) {
            Ok(CallTarget::Builtin(overload)) if name.kind() == Kind::Name => Callee::Builtin(overload.clone()),
            _ => Callee::Undefined,
        })
    }
}

pub(super) struct CallArgument {
    /// After an array has become a pointer.
    pub ty: Type,
    /// Whether it is a null pointer constant.
    pub is_null: bool,
}

#[derive(Clone, Copy)]
pub(super) struct OverloadCandidate<'a> {
    pub target: CallTarget,
    pub parameters: &'a [Type],
    pub is_variadic: bool,
}

impl<'a> OverloadCandidate<'a> {
    pub fn builtin(overload: &'static Overload) -> OverloadCandidate<'a> {
        let target = CallTarget::Builtin(overload);
        OverloadCandidate { target, parameters: &overload.parameters, is_variadic: overload.is_variadic }
    }

    pub fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || (self.is_variadic && count > self.parameters.len())
    }

    fn ranks(&self, arguments: &[CallArgument]) -> Option<Ranks> {
        let is_builtin = matches!(self.target, CallTarget::Builtin(_));
        let rank_at = |(index, argument)| match self.parameters.get(index) {
            Some(parameter) => rank(argument, parameter, is_builtin),
            None => Some(Rank::Ellipsis),
        };
        arguments.iter().enumerate().map(rank_at).collect()
    }

    fn needs_extension(&self) -> bool {
        let mut numbers = self.parameters.iter().filter_map(Type::number);
        numbers.any(|number| matches!(number.scalar, Scalar::Half | Scalar::Double))
    }
}

pub(super) enum Mismatch {
    NoneFits,
    Ambiguous,
}

/// How far an argument is from a parameter, nearest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Exact,
    /// A pointer gains a qualifier.
    Qualification,
    /// A pointer becomes generic.
    Generalisation,
    Promotion,
    Conversion,
    Splat,
    Ellipsis,
    /// A pointer loses a qualifier. C allows this and the next with a warning.
    Discard,
    /// A pointer to another type.
    Incompatible,
}

type Ranks = SmallVec<[Rank; 8]>;

/// The candidate that is nearest in every argument. Of two with the same parameters, the first wins.
pub(super) fn choose<'a>(
    candidates: impl Iterator<Item = OverloadCandidate<'a>> + Clone,
    arguments: &[CallArgument],
) -> Result<CallTarget, Mismatch> {
    let candidates = candidates.filter(|candidate| candidate.takes(arguments.len()));
    let is_exact = |candidate: &OverloadCandidate| candidate.parameters.iter().eq(arguments.iter().map(|one| &one.ty));
    if let Some(exact) = candidates.clone().find(is_exact) {
        return Ok(exact.target);
    }
    let mut viable: Vec<(OverloadCandidate, Ranks)> =
        candidates.filter_map(|candidate| Some((candidate, candidate.ranks(arguments)?))).collect();
    if viable.is_empty() {
        return Err(Mismatch::NoneFits);
    }
    // A candidate that needs a warning loses to any that needs a lesser one, whatever the other arguments.
    let warning = |ranks: &Ranks| ranks.iter().copied().filter(|&rank| rank >= Rank::Discard).max();
    let mildest = viable.iter().map(|(_, ranks)| warning(ranks)).min().flatten();
    viable.retain(|(_, ranks)| warning(ranks) == mildest);
    best(&viable)
        .or_else(|| {
            // `sqrt(2)` and `pow(x, 2.0)` have one meaning on a device that has neither `half` nor `double`.
            viable.retain(|(candidate, _)| !candidate.needs_extension());
            best(&viable)
        })
        .ok_or(Mismatch::Ambiguous)
}

fn best(viable: &[(OverloadCandidate, Ranks)]) -> Option<CallTarget> {
    let (winner, least) =
        viable.iter().min_by_key(|(_, ranks)| ranks.iter().map(|&rank| rank as usize).sum::<usize>())?;
    let beats = |(other, ranks): &(OverloadCandidate, Ranks)| {
        (least != ranks && least.iter().zip(ranks).all(|(a, b)| a <= b)) || other.parameters == winner.parameters
    };
    viable.iter().all(beats).then_some(winner.target)
}

fn rank(argument: &CallArgument, parameter: &Type, is_builtin: bool) -> Option<Rank> {
    match (&argument.ty, parameter) {
        (given, wanted) if given == wanted => Some(Rank::Exact),
        (_, Type::Pointer(..)) if argument.is_null => Some(Rank::Conversion),
        (Type::Pointer(given, has), Type::Pointer(wanted, needs)) => {
            pointer_rank((given, *has), (wanted, *needs), is_builtin)
        }
        (Type::Pointer(..), Type::Bool) => Some(Rank::Conversion),
        // A sampler is made from its flags, and an event from 0.
        (given, Type::Opaque(name)) => {
            let converts = if &**name == "sampler_t" { given.is_integer() } else { argument.is_null };
            (converts && !name.starts_with("image")).then_some(Rank::Conversion)
        }
        (given, wanted) => Some(match (given.scalar()?, wanted.number()?) {
            (_, wanted) if wanted.is_vector() => Rank::Splat,
            (given, wanted) if given < Scalar::Int && wanted.scalar == Scalar::Int => Rank::Promotion,
            (Scalar::Float, wanted) if wanted.scalar == Scalar::Double => Rank::Promotion,
            _ => Rank::Conversion,
        }),
    }
}

fn pointer_rank(
    (given, has): (&Type, Qualifiers),
    (wanted, needs): (&Type, Qualifiers),
    is_builtin: bool,
) -> Option<Rank> {
    let space = match (has.space, needs.space) {
        (has, needs) if has == needs => Rank::Exact,
        // Before OpenCL C 2.0, a pointer with no stated space is private.
        (Space::Generic, Space::Private) => Rank::Generalisation,
        (Space::Constant, Space::Generic) if !(is_builtin && needs.is_const) => return None,
        (_, Space::Generic) => Rank::Generalisation,
        _ => return None,
    };
    let loses = (has.is_const && !needs.is_const) || (has.is_volatile && !needs.is_volatile);
    let pointee = match wanted {
        _ if wanted.is_like(given) && loses => Rank::Discard,
        _ if wanted.is_like(given) && (has.is_const, has.is_volatile) == (needs.is_const, needs.is_volatile) => {
            Rank::Exact
        }
        _ if wanted.is_like(given) => Rank::Qualification,
        Type::Void => Rank::Conversion,
        _ => Rank::Incompatible,
    };
    Some(space.max(pointee))
}
