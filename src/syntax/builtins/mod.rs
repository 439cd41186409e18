//! The built-in functions and constants of OpenCL C, each described once.
//!
//! A function is a row in its family's table: its names, its overloads in the notation of `signature`, and what it
//! does. The type checker, the passes and the interpreter all read these rows.

mod common;
mod constants;
mod conversions;
mod extensions;
mod images;
pub(crate) mod integer;
pub(crate) mod math;
mod memory;
pub(crate) mod numeric;
mod relational;
mod semantics;
mod signature;
mod sub_groups;
mod work_items;

#[cfg(test)]
mod tests;

use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::{Number, Scalar, Type};
pub(crate) use constants::constant;
use numeric::{Allowed, Numeric};
pub(crate) use semantics::{
    AtomicOp, BallotQuery, Collective, CollectiveScope, Fold, ImageQuery, Rounding, Semantics, WorkItemQuery,
};

#[derive(Clone, Debug)]
pub(crate) struct Overload {
    pub parameters: Vec<Type>,
    pub result: Type,
    pub is_variadic: bool,
    pub semantics: Semantics,
}

struct Row {
    /// Separated by spaces.
    names: &'static str,
    signatures: &'static str,
    semantics: Semantics,
}

const fn row(names: &'static str, signatures: &'static str, semantics: Semantics) -> Row {
    Row { names, signatures, semantics }
}

static FAMILIES: [&[Row]; 9] = [
    work_items::ROWS,
    math::ROWS,
    integer::ROWS,
    common::ROWS,
    relational::ROWS,
    memory::ROWS,
    images::ROWS,
    sub_groups::ROWS,
    extensions::ROWS,
];

/// Every overload of the built-in function `name`; none if there is no such function.
pub(crate) fn overloads(name: &str) -> &'static [Overload] {
    // Only names of built-ins get in, so what is leaked is bounded.
    static EXPANDED: LazyLock<RwLock<FxHashMap<String, &'static [Overload]>>> = LazyLock::new(RwLock::default);
    if let Some(known) = EXPANDED.read().unwrap_or_else(PoisonError::into_inner).get(name) {
        return known;
    }
    let found = expand(name);
    if found.is_empty() {
        return &[];
    }
    EXPANDED.write().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_insert_with(|| found.leak())
}

fn expand(name: &str) -> Vec<Overload> {
    let spelled_out = [conversions::describe, sub_groups::describe, extensions::describe];
    if let Some((signatures, semantics)) = spelled_out.into_iter().find_map(|describe| describe(name)) {
        return signature::expand(&signatures, semantics);
    }
    if let Some((function, scalar)) = math::c_library_name(name) {
        let is_of_scalar = |overload: &Overload| overload.parameters[0] == scalar.into();
        return expand(function).into_iter().filter(is_of_scalar).collect();
    }
    let rows = FAMILIES.into_iter().flatten().filter(|row| row.names.split(' ').any(|known| known == name));
    rows.flat_map(|row| signature::expand(row.signatures, row.semantics)).collect()
}

/// The names in the tables.
#[cfg(test)]
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().flatten().flat_map(|row| row.names.split(' '))
}

fn semantics(name: &str) -> Option<Semantics> {
    overloads(name).first().map(|overload| overload.semantics)
}

/// The target type of `convert_T` or `as_T`, with any suffixes.
pub(crate) fn conversion(name: &str) -> Option<Number> {
    let overload = overloads(name).first()?;
    overload
        .result
        .number()
        .filter(|_| matches!(overload.semantics, Semantics::Convert { .. } | Semantics::Reinterpret))
}

pub(crate) fn is_atomic(name: &str) -> bool {
    matches!(semantics(name), Some(Semantics::Atomic { .. }))
}

/// Whether all items of a group must reach the call together.
pub(crate) fn synchronises(name: &str) -> bool {
    match semantics(name) {
        // Extensions add many more collective functions, and name them so.
        None | Some(Semantics::Unsupported) => name.starts_with("work_group_") || name.starts_with("sub_group_"),
        Some(semantics) => semantics.collective_scope().is_some(),
    }
}

/// Whether a call does nothing but give a value.
pub(super) fn is_pure(name: &str) -> bool {
    use Semantics::*;
    overloads(name).first().is_some_and(|overload| match overload.semantics {
        Numeric(_) => !overload.parameters.iter().any(Type::is_pointer),
        Convert { .. } | Reinterpret | WorkItem(_) | VectorLoad { .. } | ReadImage | ImageQuery(_) => true,
        ToSpace(_) | GetFence | Identity | Ballot(_) | ShuffleVector => true,
        _ => false,
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accuracy {
    /// Within this many units in the last place.
    Ulps(u32),
    /// Left to the implementation.
    Unstated,
}

/// Roughly how far a function's `float` result may be from the true one; `None` if it is exact.
pub(crate) fn accuracy(name: &str) -> Option<Accuracy> {
    /// Stands for a bound that depends on the arguments.
    const A_FEW_OPERATIONS: Accuracy = Accuracy::Ulps(8);
    let overload = overloads(name).first()?;
    match overload.semantics {
        Semantics::ReadImage if overload.result.is_float() => Some(Accuracy::Unstated),
        Semantics::Numeric(Numeric::Real(real) | Numeric::Pair(real, _)) => match real.allowed {
            Allowed::Exact => None,
            Allowed::Ulps(ulps) => Some(ulps.of(Scalar::Float) as u32).filter(|ulps| *ulps > 0).map(Accuracy::Ulps),
            Allowed::Absolute(_) => Some(A_FEW_OPERATIONS),
            Allowed::Unstated => Some(Accuracy::Unstated),
        },
        Semantics::Numeric(Numeric::Geometric { is_fast: true, .. }) => Some(Accuracy::Ulps(8192)),
        Semantics::Numeric(Numeric::Geometric { .. } | Numeric::MultiplyAdd { may_split: true, .. }) => {
            Some(A_FEW_OPERATIONS)
        }
        _ => None,
    }
}

/// Whether a vendor may declare this name, though it is not known here.
pub(super) fn may_be_built_in(name: &str) -> bool {
    let reserved = regex::regex!(
        r"(?x) ^( _ | (cl|CL|CLK|FP|amd|arm|img|intel|nv|qcom|ext|khr)_ | (sub|work)_group_ | get_ | atom(ic)?_ | async_ | clock_
                | (read|write)_image | (native|half)_ ) | (_INTEL|_AMD|_NV|_ARM|_QCOM|_IMG|_KHR|_EXT)$"
    );
    reserved.is_match(name)
}
