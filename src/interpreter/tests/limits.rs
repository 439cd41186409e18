//! Kernels of monstrous shapes are run, or refused by the name of a limit. `CLREDUCE_FUZZ_ROUNDS` makes them larger.

use super::*;

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

fn check_each(examples: Vec<(String, &str)>) {
    check(examples.into_iter().map(|(kernel, expected)| (kernel, expected.to_owned())));
}

#[test]
fn long_and_deep_code_runs() {
    let count = std::env::var("CLREDUCE_FUZZ_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap()).min(100_000);
    let nested = |open: &str, inner: &str, close: &str| open.repeat(count) + inner + &close.repeat(count);
    let one = "int one(int a) { return 1; } @";
    let kernels = [
        format!("o[g] = 1{};", " + l - l".repeat(count)),
        format!("o[g] = {};", nested("(", "1", ")")),
        format!("o[g] = {};", nested("!!", "n", "")),
        format!("o[g] = {};", nested("n && ", "n", "")),
        format!("o[g] = ({});", nested("n, ", "1", "")),
        format!("{one} o[g] = {};", nested("one(", "1", ")")),
        format!("{one} o[g] = {};", nested("n ? one(n) : ", "1", "")),
        format!("o[g] = {};", nested("(int)", "!!n", "")),
        format!("int2 v = 1; o[g] = v{}.x;", ".yx".repeat(count)),
        format!("o[g] = {};", nested("in[", "1", "]")),
        format!("o[g] = {};", nested("({ ", "1", "; })")),
        format!(
            "int {}v; {}o[g] = 1;",
            numbered(count, |i| format!("v{i}, ")),
            numbered(count, |i| format!("v{i} = "))
        ),
        nested("{ int v = 1; ", "o[g] = v;", "}"),
        nested("if (n < 0) o[g] = 2; else ", "o[g] = 1;", ""),
        nested("do ", "o[g] = 1;", " while (0);"),
        format!("switch (n) {{ {} }}", numbered(count, |i| format!("case {i}: o[g] = 1; break; "))),
        numbered(count, |i| format!("goto l{i}; l{i}: ")) + "o[g] = 1;",
        numbered(count, |i| format!("l{i}: if (!n) goto l{i}; ")) + "barrier(0); o[g] = 1;",
        format!("int t[] = {{ {} }}; o[g] = t[g] / n;", "n, ".repeat(count)),
        format!(
            "int f0() {{ return 1; }} {} @ o[g] = f{count}();",
            numbered(count, |i| format!("int f{}() {{ return f{i}(); }}", i + 1))
        ),
    ];
    check_each(
        kernels
            .into_iter()
            .map(|kernel| (format!("with global = [1]\nwith local = [1]\n{kernel}"), "1 0 0 0"))
            .collect(),
    );
}

#[test]
fn what_is_too_large_is_refused() {
    let doubling = |levels: usize, leaf: &str| {
        let records = numbered(levels, |i| format!("struct S{} {{ struct S{i} a, b; }}; ", i + 1));
        format!("struct S0 {{ {leaf} }}; {records} struct S{levels} s = {{}}; o[g] = 1;")
    };
    let calls = numbered(60, |i| format!("void f{}() {{ f{i}(); f{i}(); }}", i + 1));
    check_each(vec![
        ("int t[1 << 30]; o[g] = 1;".into(), "too-large: 64 MB"),
        ("int t[1L << 40][1L << 40]; o[g] = 1;".into(), "unsupported"),
        ("int t[] = { [2000000000] = 1 };".into(), "too-large"),
        (doubling(12, "char c;"), "1 1 1 1"),
        (doubling(40, "char c;"), "too-large"),
        (doubling(60, ""), "1 1 1 1"),
        (doubling(200, ""), "unsupported"),
        (format!("int {}p;", "*".repeat(200)), "unsupported: 128 levels"),
        (format!("void f0() {{}} {calls} @ f60();"), "unfinished"),
        ("with global = [1000000]\nwith local = [1000000]\n;".into(), "too-large: 65536 a group"),
        ("with global = [100000, 100000, 100000]\n;".into(), "too-large"),
        ("int t[1]; __builtin_memset(t, 0, -1L);".into(), "out-of-bounds"),
        ("async_work_group_strided_copy(tmp, in, -1L, -1L, 0);".into(), "out-of-bounds"),
    ]);
}

#[test]
fn jumps_cannot_make_the_code_grow_without_bound() {
    let kernel = format!("{} {{ {} inside:; }}", "goto inside; ".repeat(3000), ";".repeat(3000));
    check_each(vec![(kernel, "too-large: 8 million operations")]);
}

#[test]
fn the_least_sample_of_a_few_groups_has_the_last() {
    let outputs = |rounds: u32| {
        let body = format!("uint sum = 1; for (int i = 0; i < {rounds}; i++) sum *= 3; if (g % 3 == 0) o[g / 3] = 1;");
        let case = case(&format!("with global = [10]\nwith local = [1]\n{body}"));
        let budget = StepBudget { is_enough: &|_| true, ..settings().budget };
        let answer = interpret(&case, &InterpreterSettings { budget, ..settings() });
        show_output(answer.ending.ok().unwrap().memories[0].as_ref().unwrap())
    };
    assert_eq!([1, 50_000].map(outputs), ["1 1 1 1", "1 0 0 1"]);
}
