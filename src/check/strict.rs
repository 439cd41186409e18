//! Variants of a case that leave a driver less freedom, so that a bound can decide what it could not before.
//!
//! The specification sets no bound on `native_` functions or fast math, and errors can grow without one in a long
//! iteration. A difference in such values counts only if it is still there in a variant that has a bound. That variant is
//! then the case to reduce.

use serde::{Deserialize, Serialize};

use crate::case::{Case, Change, Edit, Patch};
use crate::launch::{Range, is_fast_math};
use crate::oracle::Which;
use crate::sides::Sides;
use crate::syntax::{Kind, Node, Role, Scalar, Type, VariableUse, builtins};

/// Each takes away the freedoms of those before it, and more.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Strictness {
    /// No contraction, no fast math, and precise functions.
    Precise,
    /// An inexact `float` operation is made in `double`, whose error is lost as the result is rounded back.
    /// So that result is exact, and what follows it has an input that is frozen. `half` arithmetic is made in `float`.
    Widened,
    /// One work-item, so that atomics have one order.
    Alone,
}

const NO_CONTRACTION: &str = "#pragma OPENCL FP_CONTRACT OFF\n";
const DOUBLES: &str = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";

impl Strictness {
    pub(super) const ALL: [Strictness; 3] = [Strictness::Precise, Strictness::Widened, Strictness::Alone];

    pub(super) fn apply(self, sides: &Sides, case: &Case) -> (Sides, Case) {
        let mut strict = precise(case);
        if self >= Strictness::Widened {
            strict = without_halves(&strict);
            if Which::BOTH.into_iter().all(|which| !sides.side(which).device().lacks_doubles) {
                strict = in_doubles(&strict);
            }
        }
        if self == Strictness::Alone {
            strict = Patch::of([&Edit::new().change(Change::SetRange(Range::single()))]).apply(&strict);
        }
        (sides.with_options(|options| options.without(is_fast_math)), strict)
    }
}

/// A pragma that lets sums be reordered stays: the source asks for that at one place, and with intent.
fn is_on_contraction(directive: &str) -> bool {
    regex::regex!(r"FP_CONTRACT|clang\s+fp\s+contract\s*\(\s*\w+\s*\)\s*$").is_match(directive)
}

fn precise(case: &Case) -> Case {
    let program = case.program();
    let pragmas = program.directives().iter().filter(|span| is_on_contraction(&case.source()[(*span).clone()]));
    let edit: Edit = pragmas
        .map(|span| Edit::new().delete(span.clone()))
        .chain(program.all(Kind::Call).filter_map(precise_call))
        .collect();
    let mut strict = Patch::of([&Edit::new().insert(0, NO_CONTRACTION), &edit]).apply(case);
    strict.launch.options = case.launch.options.without(is_fast_math);
    strict
}

/// The `half_` forms of the two `native_` functions that are operators have a bound.
fn precise_call(call: Node) -> Option<Edit> {
    let precise = match call.builtin()? {
        "mad" if call.ty().number()?.scalar != Scalar::Float => "fma".into(),
        name @ ("native_divide" | "native_recip") => name.replace("native_", "half_"),
        name => name.strip_prefix("native_")?.to_owned(),
    };
    Some(Edit::new().replace(call.callee()?.span(), precise))
}

/// Expressions, each with the element type that it is to be converted to. An outer one comes before those inside it.
type Conversions<'a> = Vec<(Node<'a>, Scalar)>;

fn has_elements(node: Node, scalar: Scalar) -> bool {
    node.ty().number().is_some_and(|number| number.scalar == scalar)
}

fn converted(case: &Case, conversions: Conversions) -> String {
    let mut insertions = Vec::new();
    for (node, scalar) in conversions {
        let Some(number) = node.ty().number() else { continue };
        insertions.push((node.span().start, true, format!("convert_{}(", number.of(scalar))));
        insertions.push((node.span().end, false, ")".to_owned()));
    }
    insertions.sort_by_key(|(position, opens, _)| (*position, *opens));
    let mut text = String::new();
    let mut copied = 0;
    for (position, _, insertion) in insertions {
        text += &case.source()[copied..position];
        text += &insertion;
        copied = position;
    }
    text + &case.source()[copied..]
}

fn in_doubles(case: &Case) -> Case {
    let mut conversions = Conversions::new();
    for node in case.program().nodes().filter(|node| has_elements(*node, Scalar::Float) && node.is_evaluated()) {
        let operands: Vec<Node> = match node.builtin() {
            Some(name) if gains_by_doubles(name) => node.arguments().collect(),
            _ if node.is(Kind::Binary, "/") => node.children().collect(),
            _ => continue,
        };
        if operands.iter().all(|operand| operand.ty().number().is_some() && *operand.ty() != Type::Bool) {
            conversions.push((node, Scalar::Float));
            conversions.extend(
                operands.into_iter().filter(|operand| operand.ty().is_float()).map(|one| (one, Scalar::Double)),
            );
        }
    }
    match conversions.is_empty() {
        true => case.clone(),
        false => case.with_source(format!("{DOUBLES}{}", converted(case, conversions))),
    }
}

/// Whether the function is inexact, and has a `double` form with a far tighter bound.
fn gains_by_doubles(name: &str) -> bool {
    let has_bound = matches!(builtins::accuracy(name), Some(builtins::Accuracy::Ulps(..8192)));
    has_bound && !matches!(name, "dot" | "cross" | "mix" | "smoothstep" | "mad")
}

/// Variables of `half` become `float`, and so does each `half` that is read from memory.
fn without_halves(case: &Case) -> Case {
    let is_read = |node: &Node| {
        matches!(node.kind(), Kind::Index | Kind::Unary)
            && has_elements(*node, Scalar::Half)
            && node.access() == VariableUse::Read
    };
    let reads = case.program().nodes().filter(is_read).map(|node| (node, Scalar::Float)).collect();
    let widened = case.with_source(converted(case, reads));
    let widen = |declaration: Node| {
        let ty = declaration.child(Role::Type).filter(|ty| ty.ty().scalar() == Some(Scalar::Half))?;
        let are_values = declaration.declared().all(|declared| declared.name.ty().number().is_some());
        are_values.then(|| Edit::new().replace(ty.span(), "float"))
    };
    let edit: Edit = widened.program().all(Kind::Declaration).filter_map(widen).collect();
    Patch::of([&edit]).apply(&widened)
}
