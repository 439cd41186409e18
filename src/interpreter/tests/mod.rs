//! Small kernels, each beside what it must give. They are in the `.txt` files here, by topic.
//!
//! A kernel is written as its body, after any helpers and an `@`. It runs as 4 work-items in groups of 2, knows its
//! global and local ids as `g` and `l`, and has those of `PARAMETERS` that it names. A line `with KEY = VALUE` goes
//! into its launch file.
//!
//! After `=>` comes the finding that ends the run, as its kind and perhaps `: some of its words`. Or else come the
//! components of `o` and `f`, then any printed text after `|`, then each hazard after `!`, then each finding that
//! the run went past after `+`.
//! A component is `3` if exact, `3~` if bounded, `~` if it may be anything, `3*` if unordered and `?` if unspecified.

mod fuzz;
mod limits;
mod lockstep;
mod speed;
pub(super) mod speedups;

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use super::*;
use crate::launch::BuildOptions;
use crate::launch::tests::launch;
use crate::syntax::{Language, token};

#[rustfmt::skip]
const PARAMETERS: &[(&str, &str, &str)] = &[
    ("global int *", "o", "buffer = 'int'\ncount = 4"),
    ("global float *", "f", "buffer = 'float'\ncount = 4"),
    ("global int *", "c", "buffer = 'int'\ncount = 4"),
    ("global int *", "in", "buffer = 'int'\ncount = 8\nfill = 'iota'"),
    ("global float *", "x", "buffer = 'float'\nvalues = [0.1, 0.7, 1.0, 3.0]"),
    ("int", "n", "scalar = 'int'\nvalue = 5"),
    ("local int *", "tmp", "local = 8"),
    ("global int *", "none", "null = true"),
    ("global int *", "readable", "buffer = 'int'\ncount = 4\nfill = 7\naccess = 'read_only'"),
    ("global int *", "writable", "buffer = 'int'\ncount = 4\naccess = 'write_only'"),
    ("global int *", "also_o", "same_as = 0"),
    ("global int *restrict", "only_o", "same_as = 0"),
    ("read_only image2d_t", "source", "image = '2d'\nsize = [2, 2]\nfill = 'iota'"),
    ("write_only image2d_t", "canvas", "image = '2d'\nsize = [2, 2]"),
    ("read_write image2d_t", "both", "image = '2d'\nsize = [2, 2]\nchannel = 'signed_int32'"),
];

fn settings() -> InterpreterSettings<'static> {
    static OPTIONS: LazyLock<BuildOptions> = LazyLock::new(BuildOptions::default);
    static TARGET: LazyLock<Target> = LazyLock::new(Target::default);
    let budget = StepBudget { steps: 1 << 20, group_steps: 1 << 20, is_over: &|| false, is_enough: &|_| false };
    InterpreterSettings {
        options: &OPTIONS,
        target: &TARGET,
        budget,
        wanted: Wanted::AllOutputs,
        speedups: Speedups::with_threads(1),
        unset: None,
    }
}

fn case(text: &str) -> Case {
    let (keys, code): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.starts_with("with "));
    let code = code.join("\n");
    let (helpers, body) = code.split_once('@').unwrap_or(("", &code));
    let names: HashSet<&str> = token::tokens(body).map(|token| token.text).collect();
    let parameters = PARAMETERS.iter().filter(|(_, name, _)| *name == "o" || names.contains(name));
    let signature: Vec<String> = parameters.clone().map(|(ty, name, _)| format!("{ty} {name}")).collect();
    let ids = "int g = get_global_id(0), l = get_local_id(0);";
    let source = format!("{helpers} kernel void k({}) {{ {ids}\n{body}\n}}", signature.join(", "));
    let mut file = String::from("kernel = 'k'\n");
    file.extend(keys.iter().map(|line| format!("{}\n", &line["with ".len()..])));
    if !file.contains("global =") {
        file += "global = [4]\nlocal = [2]\n";
    }
    file.extend(parameters.map(|(.., arg)| format!("[[arg]]\n{arg}\n")));
    Case::new(source, Language::OpenCl, launch(&file))
}

fn show_output(output: &OutputMemory) -> String {
    let show = |component: crate::launch::Component| {
        let value = component.read(output.bytes()).show(component.scalar);
        match output.certainty(component) {
            Certainty::Exact => value,
            Certainty::Within(error, _) if error.is_finite() => value + "~",
            Certainty::Within(..) => "~".into(),
            Certainty::Unordered(_) => value + "*",
            Certainty::Unspecified(_) | Certainty::Padding => "?".into(),
        }
    };
    output.input.components().map(show).collect::<Vec<_>>().join(" ")
}

fn kind_of(finding: &Finding) -> String {
    serde_json::json!(finding.kind).as_str().unwrap().into()
}

fn outcome(case: &Case) -> String {
    outcome_with(case, &settings())
}

fn outcome_with(case: &Case, settings: &InterpreterSettings) -> String {
    let answer = interpret(case, settings);
    let outputs = match &answer.ending {
        Ok(outputs) => outputs,
        Err(finding) => return format!("{}: {}", kind_of(finding), finding.message),
    };
    let has_floats = case.source().contains("global float * f");
    let mut shown = show_output(outputs.memories[usize::from(has_floats)].as_ref().unwrap());
    if outputs.variations().iter().any(|variation| variation.arg.is_none()) {
        shown += " | ~";
    } else if !outputs.printed.is_empty() {
        shown += &format!(" | {}", outputs.text().trim_end());
    }
    // These kernels mix the versions of the language, whose rules have tests of their own.
    let findings = answer.findings.iter().filter(|finding| finding.kind != FindingKind::Invalid);
    let hazards = [("stop", &answer.hazards.of_stop), ("values", &answer.hazards.of_values)];
    shown.extend(hazards.iter().filter(|(_, hazard)| hazard.is_some()).map(|(name, _)| format!(" ! {name}")));
    shown.extend(findings.map(|finding| format!(" + {}", kind_of(finding))));
    shown
}

fn is_as_expected(outcome: &str, expected: &str) -> bool {
    let (kind, words) = expected.split_once(": ").unwrap_or((expected, ""));
    outcome == expected || outcome.strip_prefix(&format!("{kind}: ")).is_some_and(|message| message.contains(words))
}

/// Each kernel of a topic, with what it must give.
fn examples(topic: &str) -> Vec<(String, String)> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/interpreter/tests/{topic}.txt"));
    let mut examples = Vec::new();
    let mut kernel = String::new();
    for line in std::fs::read_to_string(path).unwrap().lines().filter(|line| !line.starts_with("//")) {
        let (code, expected) = line.split_once("=> ").map_or((line, None), |(code, rest)| (code, Some(rest)));
        kernel += &format!("{code}\n");
        examples.extend(expected.map(|expected| (std::mem::take(&mut kernel), expected.to_owned())));
    }
    assert!(!examples.is_empty() && kernel.trim().is_empty());
    examples
}

fn check(examples: impl IntoIterator<Item = (String, String)>) {
    let miss = |(kernel, expected): (String, String)| {
        let outcome = outcome(&case(&kernel));
        let shown = || format!("{:.600}\n  expected {expected}\n  but got  {outcome}\n", kernel.trim());
        (!is_as_expected(&outcome, &expected)).then(shown)
    };
    let misses: Vec<String> = examples.into_iter().filter_map(miss).collect();
    assert!(misses.is_empty(), "\n{}", misses.join("\n"));
}

macro_rules! topics {
    ($($topic:ident),*) => {
        const TOPICS: &[&str] = &[$(stringify!($topic)),*];
        $(
            #[test]
            fn $topic() {
                check(examples(stringify!($topic)));
            }
        )*
    };
}

topics!(
    atomics,
    language,
    bounds,
    types,
    arithmetic,
    order,
    unspecified,
    races,
    barriers,
    builtins,
    freedoms,
    gaps,
    extensions,
    specification
);

#[test]
fn observes_what_never_ran_and_what_never_varied() {
    let case = case(
        "if (n > 9 || g < 0) o[g] = 1; int u, v = u + 1; switch (n) { case 4: { o[g] = 2; } case 5: o[g] = g - n; }",
    );
    let seen = observe(&case, &settings());
    let text = |id: &usize| case.program().node(*id).text();
    let mut never_ran: Vec<&str> = seen.never_ran.iter().map(text).collect();
    never_ran.sort_unstable();
    assert_eq!(never_ran, ["o[g] = 1;", "o[g] = 2;", "{ o[g] = 2; }"]);
    let mut values: Vec<String> = seen.values.iter().map(|(id, value)| format!("{} is {value}", text(id))).collect();
    values.sort_unstable();
    assert_eq!(values, ["g < 0 is 0", "n > 9 is 0", "n > 9 || g < 0 is 0", "n is 5", "n is 5", "n is 5"]);
    assert!(observe(&self::case("o[n] = n;"), &settings()).values.is_empty());
}

#[test]
fn observes_what_functions_are_given() {
    let kernel = case("char t[3] = {7, 8, 9}; take((short3)(g, n, -1), t + 1, o); t[2]++; take(0, t + 2, o);");
    let case = kernel.with_source(format!("void take(short3 v, char *p, global int *o) {{}} {}", kernel.source()));
    let seen = observe(&case, &settings());
    let parameters = case.program().function("take").unwrap().parameters();
    let first_calls = |index: usize| seen.arguments[&parameters[index].id()][..3].to_vec();
    assert_eq!(first_calls(0), [[0, 0, 5, 0, 255, 255], [0; 6], [1, 0, 5, 0, 255, 255]]);
    assert_eq!(first_calls(1), [vec![8, 9], vec![10], vec![8, 9]]);
    assert!(first_calls(2).iter().all(Vec::is_empty));
}

#[test]
fn counts_warnings() {
    for (kernel, count) in [
        ("o[g] = n;", 0),
        ("int t[2]; t[0] = 1; int unused = t[1];", 1),
        ("int quotient = n / g, whole = x[3] * 1e30f;", 2),
        ("int u; if (n) u = 1; o[g] = u;", 1),
        ("struct { int a, b; } s, *p = &s; int *b = &p->b; b += n - 5;", 0),
    ] {
        assert_eq!(interpret(&case(kernel), &settings()).warnings, count, "{kernel}");
    }
}

#[test]
fn what_a_device_lacks_is_held_against_the_kernel() {
    let usual = Target::default;
    let narrow = || Target { has_narrow_addresses: true, ..usual() };
    for (target, kernel, expected) in [
        (usual(), "f[g] = g * 0.5;", "0.0 0.5 1.0 1.5"),
        (Target { has_doubles: false, ..usual() }, "f[g] = g * 0.5;", "~ ~ ~ ~"),
        (Target { is_embedded: true, ..usual() }, "f[g] = g + 1.0f;", "1.0 2.0 3.0 4.0 + unsupported"),
        (Target { is_embedded: true, ..usual() }, "o[g] = g;", "0 1 2 3"),
        (Target { is_big_endian: true, ..usual() }, "o[g] = g;", "0 1 2 3 + unsupported"),
        (narrow(), "size_t i = get_global_id(0); if (i < n) o[i] = in[2 * i + 1] + i / 2;", "1 3 6 8"),
        (narrow(), "o[g] = (get_global_id(0) - 1) / 2 > UINT_MAX;", "1 0 0 0 + unsupported"),
        (narrow(), "size_t i = g; i -= 1; o[g] = i >> 31 > 1;", "1 0 0 0 + unsupported"),
        (narrow(), "o[g] = sizeof o;", "8 8 8 8 + unsupported"),
        (
            Target { obeys_required_sub_group_size: false, ..usual() },
            "__attribute__((intel_reqd_sub_group_size(2))) @ o[g] = get_max_sub_group_size();",
            "~ ~ ~ ~",
        ),
    ] {
        assert_eq!(
            outcome_with(&case(kernel), &InterpreterSettings { target: &target, ..settings() }),
            expected,
            "{kernel}"
        );
    }
}

#[test]
fn no_launch_excuses_a_variable_that_is_never_set() {
    let may_come_from_launch =
        |kernel| interpret(&case(kernel), &settings()).ending.err().unwrap().may_come_from_launch;
    assert!(!may_come_from_launch("for (int i; i < 2; i++) o[g] = i;"));
    assert!(may_come_from_launch("int i; if (n > 9) i = 0; if (i) o[g] = 1;"));
}
