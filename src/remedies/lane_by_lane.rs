//! Calls a built-in function on each lane, in place of its version for vectors. All such calls change together.
//!
//! `step(a, b)` → `step_by_lanes_float2(a, b)`, which returns `(float2)(step(x.s0, y.s0), step(x.s1, y.s1))`

use std::collections::BTreeMap;

use super::{Helper, Site};
use crate::syntax::builtins::Semantics;
use crate::syntax::builtins::numeric::Numeric;
use crate::syntax::{Callee, Kind, Node, Number, Program, Scalar};

/// A call of a built-in function that works on each lane by itself.
pub(super) struct LaneCall<'a> {
    pub callee: Node<'a>,
    pub parameters: Vec<Number>,
    pub result: Number,
    /// Whether its helper is to share one name with those for other types.
    pub is_overloaded: bool,
}

pub(super) fn sites(program: &Program) -> Vec<Site> {
    let site = |calls: Vec<LaneCall>| {
        let vectors = calls.iter().filter(|call| call.result.is_vector());
        let start = Site::about(vectors.clone().map(|call| call.callee));
        let site = vectors.fold(start, |site, call| {
            let name = call.callee.text();
            call.redirected(site, call.by_lanes(&format!("{name}_by_lanes"), name))
        });
        (!site.splices.is_empty()).then_some(site)
    };
    LaneCall::by_function(program).filter_map(site).collect()
}

impl<'a> LaneCall<'a> {
    fn of(call: Node<'a>) -> Option<LaneCall<'a>> {
        let Callee::Builtin(overload) = call.callee_target()? else { return None };
        let Semantics::Numeric(Numeric::Real(_) | Numeric::Integer(_) | Numeric::MultiplyAdd { .. }) =
            overload.semantics
        else {
            return None;
        };
        let parameters: Vec<Number> = overload.parameters.iter().map(|ty| ty.number()).collect::<Option<_>>()?;
        let result = overload.result.number()?;
        // A function of `half` needs a pragma.
        let has_half = parameters.iter().chain([&result]).any(|number| number.scalar == Scalar::Half);
        (!has_half && (1..=3).contains(&parameters.len()) && call.is_evaluated()).then_some(LaneCall {
            is_overloaded: false,
            callee: call.callee()?,
            parameters,
            result,
        })
    }

    /// All the calls of each function on each type of lane. A driver that gets one of those wrong may get any wrong.
    pub fn by_function(program: &'a Program) -> impl Iterator<Item = Vec<LaneCall<'a>>> {
        let mut functions: BTreeMap<(&str, Scalar), Vec<LaneCall>> = BTreeMap::new();
        for call in program.all(Kind::Call).filter_map(LaneCall::of) {
            functions.entry((call.callee.text(), call.parameters[0].scalar)).or_default().push(call);
        }
        functions.into_values()
    }

    pub fn redirected(&self, site: Site, helper: Helper) -> Site {
        site.instead(self.callee.token_range(), &helper.name).needing(helper)
    }

    /// A function with this call's types, whose parameters are `x`, `y` and `z`.
    pub fn helper(&self, stem: &str, body: &str) -> Helper {
        let mut types: Vec<String> = self.parameters.iter().map(Number::to_string).collect();
        let parameters: Vec<(String, &str)> = types.iter().cloned().zip(["x", "y", "z"]).collect();
        if self.is_overloaded {
            let name = self.callee.program().unused_name(stem);
            return Helper::new(&format!("__attribute__((overloadable)) {}", self.result), name, &parameters, body);
        }
        types.dedup();
        let name = self.callee.program().unused_name(&format!("{stem}_{}", types.join("_")));
        Helper::new(&self.result.to_string(), name, &parameters, body)
    }

    /// The same call, on one lane.
    pub fn of_scalars(&self) -> LaneCall<'a> {
        let parameters = self.parameters.iter().map(|number| number.with_lanes(1)).collect();
        LaneCall { parameters, result: self.result.with_lanes(1), ..*self }
    }

    /// A helper that calls `function` on each lane.
    pub fn by_lanes(&self, stem: &str, function: &str) -> Helper {
        let call = |lane: usize| {
            let argument = |(number, name): (&Number, &str)| match number.is_vector() {
                true => format!("{name}.s{lane:x}"),
                false => name.to_owned(),
            };
            let arguments: Vec<String> = self.parameters.iter().zip(["x", "y", "z"]).map(argument).collect();
            format!("\t{function}({})", arguments.join(", "))
        };
        let lanes: Vec<String> = (0..self.result.lanes).map(call).collect();
        self.helper(stem, &format!("return ({})(\n{});", self.result, lanes.join(",\n")))
    }
}

#[test]
fn splits_only_calls_on_vectors() {
    use super::testing::*;
    rewrites(
        sites,
        "float2 f(float2 a) { return step(1.0f, a) + step(1.0f, a.x); }",
        "float2 step_by_lanes_float_float2(float x, float2 y) { return (float2)(step(x, y.s0), step(x, y.s1)); }
         float2 f(float2 a) { return step_by_lanes_float_float2(1.0f, a) + step(1.0f, a.x); }",
    );
    leaves_body(sites, "float2 a = n; *o = dot(a, a) + isless(a, a).x + fract(a, &a).x;");
}
