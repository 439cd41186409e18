//! The interpreter's built-in functions against PoCL's, on seeded random arguments.

use std::fmt::Write;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::support::*;

const INTEGERS: [&str; 8] = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"];
const FLOATS: [&str; 2] = ["float", "double"];
const ITEMS: usize = 96;
const MOST_LANES: usize = 4;

/// An expression of `x`, `y` and `z`, which are random values of the type `argument`.
struct Call {
    text: String,
    argument: &'static str,
    result: &'static str,
    lanes: usize,
}

#[derive(Default)]
struct Calls(Vec<Call>);

impl Calls {
    /// `texts` are separated by white space. In them `T` is the argument's type, and `#` the number of lanes.
    fn add(&mut self, argument: &'static str, result: &'static str, lanes: usize, texts: &str) {
        for text in texts.split_whitespace() {
            let text = text.replace('T', &format!("{argument}#")).replace('#', &suffix(lanes));
            self.0.push(Call { text, argument, result, lanes });
        }
    }

    /// One kernel, which stores each call's results in a stretch of their type's buffer.
    fn sandbox(&self) -> (Sandbox, Vec<usize>) {
        let mut body = String::new();
        let mut counts = [1; 10];
        let mut starts = Vec::new();
        for Call { text, argument, result, lanes } in &self.0 {
            let n = suffix(*lanes);
            let count = &mut counts[buffer(result)];
            let load = |k: usize| match lanes {
                1 => format!("in_{argument}[{k} + i]"),
                _ => format!("vload{n}(i, in_{argument} + {k})"),
            };
            let [x, y, z] = [0, 1, 2].map(|k| load(k * ITEMS * MOST_LANES));
            let store = match lanes {
                1 => format!("out_{result}[{count} + i] = r"),
                _ => format!("vstore{n}(r, i, out_{result} + {count})"),
            };
            writeln!(
                body,
                "  {{ {argument}{n} x = {x}, y = {y}, z = {z}, t; int{n} e; {result}{n} r = {text}; {store}; }}"
            )
            .unwrap();
            starts.push(*count);
            *count += ITEMS * lanes;
        }
        let sandbox = Sandbox::new();
        let mut parameters = Vec::new();
        let mut launch = format!("kernel = 'k'\noptions = '-cl-std=CL3.0'\nglobal = [{ITEMS}]\nlocal = [1]\n");
        for (ty, count) in INTEGERS.iter().chain(&FLOATS).zip(counts) {
            sandbox.write(ty, arguments(ty));
            parameters.push(format!("global {ty} *in_{ty}, global {ty} *out_{ty}"));
            write!(launch, "[[arg]]\nbuffer = '{ty}'\nfile = '{ty}'\n[[arg]]\nbuffer = '{ty}'\ncount = {count}\n")
                .unwrap();
        }
        sandbox.write(
            "k.cl",
            format!("kernel void k({}) {{\n  int i = get_global_id(0);\n{body}}}\n", parameters.join(", ")),
        );
        sandbox.write("k.toml", launch);
        (sandbox, starts)
    }

    /// Every result of PoCL's must lie within the interpreter's bound, and each call must have bounds to lie within.
    fn check(&self) {
        let (sandbox, starts) = self.sandbox();
        let [theirs, ours] = [POCL, "interpreter"]
            .map(|driver| sandbox.clreduce(&format!("run k.cl --json --driver {driver}")).exits(0).json());
        let named = |run: &'_ Value, name: String| {
            run["buffers"].as_array().unwrap().iter().position(|buffer| buffer["name"] == name).unwrap()
        };
        let mut problems = Vec::new();
        for (Call { text, argument, result, lanes }, start) in self.0.iter().zip(starts) {
            let [expected, actual] = [&ours, &theirs].map(|run| &run["buffers"][named(run, format!("out_{result}"))]);
            let bound = |at: usize| expected.get("error").map_or(Some(0.0), |errors| errors[at].as_f64());
            let bounded: Vec<_> = (start..start + ITEMS * lanes).filter_map(|at| Some((at, bound(at)?))).collect();
            // The specification allows it any value.
            let is_free = text.starts_with("mad(") && *argument == "double";
            if bounded.len() < ITEMS / 16 && !is_free {
                problems.push(format!("{text} of {argument}: only {} results have a bound", bounded.len()));
            }
            if let Some((at, error)) =
                bounded.iter().find(|(at, error)| !agree(&expected["values"][at], &actual["values"][at], *error))
            {
                let inputs = &theirs["buffers"][named(&theirs, format!("in_{argument}"))]["values"];
                let [x, y, z] = [0, 1, 2].map(|k| &inputs[k * ITEMS * MOST_LANES + at - start]);
                let expected = &expected["values"][at];
                let actual = &actual["values"][at];
                problems.push(format!(
                    "{text} of {argument}{} {x}, {y}, {z}: {actual}, not {expected} ± {error:e}",
                    suffix(*lanes)
                ));
            }
        }
        assert!(problems.is_empty(), "{}", problems.join("\n"));
    }
}

fn suffix(lanes: usize) -> String {
    if lanes == 1 { String::new() } else { lanes.to_string() }
}

fn buffer(ty: &str) -> usize {
    INTEGERS.iter().chain(&FLOATS).position(|known| *known == ty).unwrap()
}

/// Zeros of either sign agree: PoCL 3.1 gives the wrong one from `sinpi`, `cospi`, `tanpi`, `atanpi` and `fract`.
fn agree(expected: &Value, actual: &Value, error: f64) -> bool {
    // `serde_json` may misread each number by an ulp.
    let is_near = || {
        expected
            .as_f64()
            .zip(actual.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= error + 2.0 * f64::EPSILON * a.abs())
    };
    expected == actual || (error > 0.0 && is_near())
}

/// The bytes of `x`, `y` and `z` for every item: edge values, small ones and wild ones.
fn arguments(ty: &str) -> Vec<u8> {
    let mut random = ChaCha8Rng::seed_from_u64(buffer(ty) as u64);
    let mut next = || {
        if INTEGERS.contains(&ty) {
            let bits = 8 << (buffer(ty) / 2);
            let value: i64 = match random.random_range(0..4) {
                0 => (1i64 << (bits - 1)).wrapping_add(random.random_range(-2..2)),
                1 => random.random_range(-3..40),
                2 => random.random::<i64>() >> random.random_range(64 - bits..64),
                _ => random.random(),
            };
            return value.to_le_bytes()[..bits / 8].to_vec();
        }
        let edges = [0.0, 1.0, 0.5, f64::INFINITY, f64::NAN, 1e-40, 3e38, 127.5, 255.5, 2147483648.0];
        let size = match random.random_range(0..6) {
            0 => edges[random.random_range(0..edges.len())],
            1 => f64::from(random.random_range(0..20)) / 2.0,
            2 => 2f64.powf(random.random_range(-70.0..70.0)),
            3 => random.random_range(0.0..30.0),
            _ => random.random_range(0.0..1.0),
        };
        let value = if random.random_ratio(1, 3) { -size } else { size };
        if ty == "float" { (value as f32).to_le_bytes().to_vec() } else { value.to_le_bytes().to_vec() }
    };
    (0..3 * ITEMS * MOST_LANES).flat_map(|_| next()).collect()
}

#[test]
fn integer_functions_agree_with_pocl() {
    let mut calls = Calls::default();
    for (index, ty) in INTEGERS.into_iter().enumerate() {
        let unsigned = INTEGERS[index | 1];
        for lanes in [1, 3] {
            calls.add(
                ty,
                ty,
                lanes,
                "add_sat(x,y) sub_sat(x,y) hadd(x,y) rhadd(x,y) clamp(x,y,z) max(x,y) min(x,y) clz(x) ctz(x)",
            );
            calls.add(
                ty,
                ty,
                lanes,
                "popcount(x) rotate(x,y) mul_hi(x,y) mad_hi(x,y,z) mad_sat(x,y,z) bitselect(x,y,z) select(x,y,z)",
            );
            // PoCL 3.1 gets the difference of signed `int`s and `long`s wrong where it exceeds their range.
            let difference = if matches!(ty, "int" | "long") { "abs_diff(x/2,y/2)" } else { "abs_diff(x,y)" };
            calls.add(ty, unsigned, lanes, &format!("abs(x) {difference}"));
            if let Some(wider) = INTEGERS.get(index + 2) {
                calls.add(ty, wider, lanes, &format!("upsample(x,as_{unsigned}#(y))"));
            }
            if ty.ends_with("int") {
                calls.add(ty, ty, lanes, "mul24(x>>8,y>>8) mad24(x>>8,y>>8,z)");
            }
        }
        calls.add(ty, ty, 4, &format!("shuffle(x,as_{unsigned}4(z)) shuffle2(x,y,as_{unsigned}4(z)) max(x,y.x)"));
        if ty != unsigned {
            calls.add(ty, "int", 4, "(int4)(any(x),all(x),any(y.xy),all(y.x))");
        }
    }
    calls.check();
}

#[test]
fn conversions_agree_with_pocl() {
    let mut calls = Calls::default();
    for from in INTEGERS.into_iter().chain(FLOATS) {
        for to in INTEGERS.into_iter().chain(FLOATS) {
            let saturations: &[&str] = if FLOATS.contains(&to) { &[""] } else { &["", "_sat"] };
            let rounds = FLOATS.contains(&from) || FLOATS.contains(&to);
            for saturation in saturations {
                for rounding in &["", "_rte", "_rtz", "_rtp", "_rtn"][..if rounds { 5 } else { 1 }] {
                    calls.add(from, to, 1, &format!("convert_{to}{saturation}{rounding}(x)"));
                }
            }
        }
    }
    calls.check();
}

#[test]
fn pocls_float_functions_lie_within_the_bounds() {
    let applied = |names: &str, arguments: &str| {
        String::from_iter(names.split_whitespace().map(|name| format!("{name}({arguments}) ")))
    };
    let mut calls = Calls::default();
    for ty in FLOATS {
        let unary = "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf erfc exp exp2 exp10
            expm1 fabs floor log log2 log10 log1p logb radians rint round rsqrt sign sin sinh sinpi sqrt tan tanpi tgamma trunc";
        let binary =
            "atan2 atan2pi copysign fdim fmax fmin fmod hypot max maxmag min minmag nextafter pow powr remainder step";
        let tests =
            "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered isunordered";
        calls.add(ty, ty, 1, &(applied(unary, "x") + &applied(binary, "x,y") + &applied("clamp fma mad", "x,y,z")));
        // PoCL 3.1's `tanh` of an infinite `float` is just short of 1.
        calls.add(ty, ty, 1, "tanh(clamp(x,(T)-1e38f,(T)1e38f))");
        calls.add(ty, ty, 1, &applied("ldexp pown rootn", "x,convert_int_sat(y)%40"));
        calls.add(ty, ty, 1, "fract(x,&t) (fract(x,&t),t) modf(x,&t) (modf(x,&t),t) sincos(x,&t) (sincos(x,&t),t) frexp(x,&e) remquo(x,y,&e)");
        calls.add(ty, "int", 1, "ilogb(x) (frexp(x,&e),e) (remquo(x,y,&e),e)");
        calls.add(ty, "int", 1, &(applied(tests, "x,y") + &applied("isfinite isinf isnan isnormal signbit", "x")));
        calls.add(ty, ty, 4, "cross(x,y) normalize(x) (T)(dot(x,y),dot(x.xy,y.xy),length(x),distance(x.xyz,y.xyz))");
        // Errors that pass from one function into the next.
        calls.add(
            ty,
            ty,
            1,
            "exp(sin(x)) pow(cosh(x),cos(y)) floor(10*log(x)) atan2(sin(x),tan(y)) mad(sin(x),exp(y),cbrt(z))",
        );
    }
    calls.add("float", "float", 1, "mix(x,y,z) smoothstep(x,y,z) half_divide(x,y) half_powr(x,y)");
    let reduced = "half_cos half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_recip half_rsqrt half_sin half_sqrt half_tan";
    calls.add("float", "float", 1, &applied(reduced, "x"));
    calls.add("float", "float", 2, "fast_normalize(x) (T)(fast_length(x),fast_distance(x,y))");
    calls.check();
}
