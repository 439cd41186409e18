//! Writes a built-in function out in plain C. All of its calls on one type of lane change together.
//!
//! `abs_diff(a, b)` → `plain_abs_diff_int(a, b)`

use super::Site;
use super::lane_by_lane::LaneCall;
use crate::syntax::{Program, Scalar};

pub(super) fn sites(program: &Program) -> Vec<Site> {
    LaneCall::by_function(program).filter_map(|calls| site(&calls)).collect()
}

/// All of a function's calls, whatever their types. One word in a macro's body can stand for these.
pub(super) fn overloaded_sites(program: &Program) -> Vec<Site> {
    let calls: Vec<LaneCall> =
        LaneCall::by_function(program).flatten().map(|call| LaneCall { is_overloaded: true, ..call }).collect();
    let functions = calls.chunk_by(|one, next| one.callee.text() == next.callee.text());
    functions.filter(|calls| calls.iter().any(|call| call.parameters != calls[0].parameters)).filter_map(site).collect()
}

fn site(calls: &[LaneCall]) -> Option<Site> {
    let name = calls[0].callee.text();
    let stem = format!("plain_{name}");
    calls.iter().try_fold(Site::about(calls.iter().map(|call| call.callee)), |site, call| {
        let scalar = call.of_scalars().helper(&stem, &body(name, call.parameters[0].scalar)?);
        Some(if call.result.is_vector() {
            let vector = call.by_lanes(&stem, &scalar.name);
            call.redirected(site.needing(scalar), vector)
        } else {
            call.redirected(site, scalar)
        })
    })
}

/// For the parameters `x`, `y` and `z`.
fn body(name: &str, scalar: Scalar) -> Option<String> {
    if scalar.is_float() {
        let body = match name {
            "step" => "return y < x ? 0 : 1;",
            "mad" => "return x * y + z;",
            _ => return None,
        };
        return Some(body.into());
    }
    let is_signed = scalar.is_signed_integer();
    let is_long = scalar.size() == 8;
    let bits = scalar.bits();
    let unsigned = Scalar::integer(scalar.size(), false).name();
    let wide = Scalar::integer(8, is_signed).name();
    let limits = scalar.name().to_uppercase().replace("SHORT", "SHRT");
    Some(match name {
        "abs" if is_signed => format!("return x < 0 ? -({unsigned})x : ({unsigned})x;"),
        "abs_diff" => format!("return x > y ? ({unsigned})x - ({unsigned})y : ({unsigned})y - ({unsigned})x;"),
        "min" => "return y < x ? y : x;".into(),
        "max" => "return x < y ? y : x;".into(),
        "clamp" => "return x < y ? y : x > z ? z : x;".into(),
        "hadd" => "return (x >> 1) + (y >> 1) + (x & y & 1);".into(),
        "rhadd" => "return (x >> 1) + (y >> 1) + ((x | y) & 1);".into(),
        "add_sat" if is_signed => format!(
            "if (y > 0 && x > {limits}_MAX - y) return {limits}_MAX;\n\
             if (y < 0 && x < {limits}_MIN - y) return {limits}_MIN;\n\
             return x + y;"
        ),
        "add_sat" => format!("return x > {limits}_MAX - y ? {limits}_MAX : x + y;"),
        "sub_sat" if is_signed => format!(
            "if (y < 0 && x > {limits}_MAX + y) return {limits}_MAX;\n\
             if (y > 0 && x < {limits}_MIN + y) return {limits}_MIN;\n\
             return x - y;"
        ),
        "sub_sat" => "return x > y ? x - y : 0;".into(),
        "rotate" => format!(
            "uint count = y & {mask};\nreturn ({unsigned})x << count | ({unsigned})x >> (-count & {mask});",
            mask = bits - 1
        ),
        "clz" => format!("int count = {bits};\nfor ({unsigned} rest = x; rest; rest >>= 1) count--;\nreturn count;"),
        "ctz" => format!("int count = 0;\nwhile (count < {bits} && !(x >> count & 1)) count++;\nreturn count;"),
        "popcount" => {
            format!("int count = 0;\nfor ({unsigned} rest = x; rest; rest >>= 1) count += rest & 1;\nreturn count;")
        }
        "mul24" => "return (uint)x * (uint)y;".into(),
        "mad24" => "return (uint)x * (uint)y + (uint)z;".into(),
        "upsample" => format!("return (ulong)x << {bits} | y;"),
        "mul_hi" if is_long => format!(
            "ulong x_low = (uint)x, x_high = (ulong)x >> 32;\n\
             ulong y_low = (uint)y, y_high = (ulong)y >> 32;\n\
             ulong middle = x_high * y_low + (x_low * y_low >> 32);\n\
             ulong high = x_high * y_high + (middle >> 32) + ((x_low * y_high + (uint)middle) >> 32);\n\
             return high{};",
            if is_signed { " - (x < 0 ? y : 0) - (y < 0 ? x : 0)" } else { "" }
        ),
        "mul_hi" => format!("return ({wide})x * y >> {bits};"),
        "mad_hi" => format!("return ({unsigned})mul_hi(x, y) + ({unsigned})z;"),
        "mad_sat" if is_long && is_signed => "ulong product = (ulong)x * (ulong)y;\n\
             ulong low = product + (ulong)z;\n\
             long high = mul_hi(x, y) + (low < product) - (z < 0);\n\
             if (high == (long)low >> 63) return (long)low;\n\
             return high < 0 ? LONG_MIN : LONG_MAX;"
            .into(),
        "mad_sat" if is_long => "ulong sum = x * y + z;\nreturn mul_hi(x, y) != 0 || sum < z ? ULONG_MAX : sum;".into(),
        "mad_sat" if is_signed => format!(
            "long exact = (long)x * y + z;\n\
             return exact < {limits}_MIN ? {limits}_MIN : exact > {limits}_MAX ? {limits}_MAX : exact;"
        ),
        "mad_sat" => format!("ulong exact = (ulong)x * y + z;\nreturn exact > {limits}_MAX ? {limits}_MAX : exact;"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Case;
    use crate::interpreter::{Certainty, InterpreterSettings, Speedups, StepBudget, Wanted, interpret};
    use crate::launch::Value;
    use crate::launch::tests::launch;
    use crate::remedies::testing::everywhere;
    use crate::syntax::builtins::overloads;
    use crate::syntax::{Language, Number};

    const NAMES: &str = "abs abs_diff min max clamp hadd rhadd add_sat sub_sat rotate clz ctz popcount mul24 mad24 \
        upsample mul_hi mad_hi mad_sat step mad";

    /// `None` for a value that the specification leaves open.
    fn results(case: &Case) -> Vec<Option<Value>> {
        let budget = StepBudget { steps: u64::MAX, group_steps: 1 << 20, is_over: &|| false, is_enough: &|_| false };
        let settings = InterpreterSettings {
            options: &Default::default(),
            target: &Default::default(),
            budget,
            wanted: Wanted::OneRun,
            speedups: Speedups::with_threads(1),
            unset: None,
        };
        let outputs =
            interpret(case, &settings).ending.unwrap_or_else(|fault| panic!("{}\n{}", fault.message, case.source()));
        let output = outputs.memories[0].as_ref().unwrap();
        let value =
            |component| (output.certainty(component) == Certainty::Exact).then(|| component.read(output.bytes()));
        case.launch.args()[0]
            .data()
            .unwrap()
            .components()
            .filter(|component| !component.is_padding)
            .map(value)
            .collect()
    }

    /// A kernel that calls the function on every combination of edge values.
    fn on_edges(name: &str, parameters: &[Number], result: Number) -> Case {
        let top = 1i128 << (parameters[0].scalar.bits() - 1);
        let edges = [0, 1, -1, 5, top, top - 1, top + 1, top / 3, (top as f64).sqrt() as i128 + 1];
        let edges = edges.map(|edge| format!("(long){}UL", edge as u64));
        let argument = |(index, number): (usize, &Number)| {
            let edge =
                |lane| format!("({})edges[(i / {} + {lane}) % 9]", number.scalar.name(), 9usize.pow(index as u32));
            format!("({number})({})", (0..number.lanes).map(edge).collect::<Vec<_>>().join(", "))
        };
        let arguments: Vec<String> = parameters.iter().enumerate().map(argument).collect();
        let source = format!(
            "constant long edges[] = {{{}}};
             kernel void k(global {result} *o) {{ int i = get_global_id(0); o[i] = {name}({}); }}",
            edges.join(", "),
            arguments.join(", ")
        );
        let count = 9usize.pow(parameters.len() as u32);
        let file =
            format!("kernel = 'k'\nglobal = [{count}]\nlocal = [9]\n[[arg]]\nbuffer = '{result}'\ncount = {count}");
        Case::new(source, Language::OpenCl, launch(&file))
    }

    #[test]
    fn each_gives_what_the_interpreter_s_own_gives_on_edge_values() {
        for name in NAMES.split_whitespace() {
            let mut compared = 0;
            for overload in overloads(name) {
                let parameters: Vec<Number> = overload.parameters.iter().filter_map(|ty| ty.number()).collect();
                let result = overload.result.number().unwrap();
                let is_sampled = result.lanes == 1 || (result.lanes == 3 && result.scalar.size() == 4);
                if !is_sampled || result.scalar == Scalar::Half || body(name, parameters[0].scalar).is_none() {
                    continue;
                }
                let case = on_edges(name, &parameters, result);
                let plain = everywhere(sites, &case);
                assert!(plain.source().contains("plain_"));
                for (own, plain) in results(&case).into_iter().zip(results(&plain)).filter(|(own, _)| own.is_some()) {
                    assert!(
                        plain == own || (plain.is_none() && name == "mad"),
                        "{name} of {result}: {plain:?}, not {own:?}"
                    );
                    compared += 1;
                }
            }
            assert!(compared > 0, "{name}");
        }
    }
}
