//! Random kernels whose items part and meet again. Lockstep must give the answer that they give in turn.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::speedups::{LOCKSTEP, compare, groups_in_lockstep};
use super::*;

/// A capital stands for a random choice from its list. The first of each has no other in it.
#[rustfmt::skip]
const GRAMMAR: &[(char, &[&str])] = &[
    ('N', &["3", "0", "1", "2", "7", "31"]),
    ('U', &[
        "a", "b", "(uint)g", "(uint)l", "Nu", "(U + U)", "(U * U)", "(U - U)", "(U ^ U)", "(U >> U)", "(U % (U | 1))",
        "rotate(U, U)", "min(U, U)", "max(U, U)", "clamp(U, 2u, 90u)", "mad24(U & 255, U & 255, U)", "popcount(U)",
        "abs_diff((uchar)U, (uchar)U)", "abs((int)U >> 1)", "(uint)clamp((int)U, -9, 9)", "(uint)mul24(l - 9, g)",
        "(uint)((ulong)U * U >> 20)", "(uint)((long)g * -N / 3)", "table[U % 4]", "(uint)bytes[U % 64]", "(C ? U : U)",
        "step_of(U, &b) ", "as_uint(floats[U % 64])", "(uint)get_local_id(0)", "(uint)get_num_groups(0)",
        "(uint)(C)", "min((uint2)(U, U), U).y", "(uint)(float)(U & 255)",
    ]),
    ('F', &[
        "x", "y", "0.0f", "0.3f", "N.0f", "(float)(int)U", "floats[U % 64]", "floats[N]", "(F + F)", "(F - F)", "(F * F)",
        "(F / F)", "(- F)", "mad(F, F, F)", "fma(F, F, F)", "sqrt(F * x + 9.0f)", "rsqrt(x * x + F)", "sin(F)", "fmax(F, F)",
        "dot((float3)(F, F, y), (float3)(x))", "dot(vload4(U % 16, floats), (float4)(F))", "(float)((double)F * F + 0.1)",
        "mad((float2)(F, y), (float2)(x, F), (float2)(F)).y", "((float2)(x, y) > F ? (float2)(F) : (float2)(F)).y",
    ]),
    ('C', &["l & 1", "U < U", "l < N", "g % 5 == N", "U & 4", "(int)U > N", "floats[l % 64] >= floats[N]", "C && C", "F < F"]),
    ('S', &[
        "a += l;", "a = U;", "b = U;", "x = F;", "y = F;", "{ uint t = U; table[a % 4] = t; }", "{ S S }", "if (C) S",
        "if (C) { S } else S", "for (uint i = U % 4; i < 4; i++) { S if (C) continue; S if (C) break; }",
        "switch (U % 4) { case 0: S case 1: S break; default: S }", "if (g % 9 == N) goto end;", "sums[g] += F;",
        "{ global uint *own = words + g; a += *own; }", "{ uint t; if (C) t = U; else t = U; a = t; }",
        "{ Pair p = {U, F}, q = p; a = q.count; y = q.weight; }", "a += words[1000 + g / 4];",
        "if (l == get_group_id(0)) a = get_local_id(0);",
    ]),
];

const AT_BARRIER: &[&str] = &[
    "tile[l] = U; barrier(CLK_LOCAL_MEM_FENCE); a += tile[l / 4]; barrier(CLK_LOCAL_MEM_FENCE);",
    "for (int i = 0; i < 2; i++) { words[g] = U; barrier(CLK_GLOBAL_MEM_FENCE); }",
    "tile[l] = a; if (g > 200) b = tile[l / 2];",
    "if (g < 200 || l < 70) barrier(CLK_LOCAL_MEM_FENCE);",
    "if (g == 280 + N) words[1000 + N * 2] = 1;",
];

fn expand(text: &str, depth: u32, random: &mut ChaCha8Rng) -> String {
    let mut expanded = String::new();
    for word in text.split_inclusive(|letter: char| !letter.is_ascii_uppercase() && letter != '_') {
        let capitals = word.chars().take_while(|letter| letter.is_ascii_uppercase() || *letter == '_').count();
        match GRAMMAR.iter().find(|(name, _)| capitals == 1 && word.starts_with(*name)) {
            Some((_, choices)) => {
                let choice = if depth == 0 { choices[0] } else { choices.choose(random).unwrap() };
                expanded += &expand(choice, depth.saturating_sub(1), random);
                expanded += &word[1..];
            }
            None => expanded += word,
        }
    }
    expanded
}

fn kernel(random: &mut ChaCha8Rng) -> Case {
    let meeting = if random.random_bool(0.4) { AT_BARRIER.choose(random).unwrap() } else { "" };
    let body = expand(&format!("S S {meeting} S S"), 4, random);
    let source = format!(
        "typedef struct {{ uint count; float weight; }} Pair;
        uint step_of(uint n, const uint *by) {{ if (n & 1) return n * 3 + *by; while (n & 6) n--; return n / 2; }}
        kernel void k(global uint *words, global float *sums, global const uchar *bytes, global const float *floats) {{
          local uint tile[96];
          int g = get_global_id(0), l = get_local_id(0);
          uint a = g, b = 5, table[4] = {{1, l, 3, g}};
          float x = floats[g % 64], y = l * 0.1f;
          {body}
          end: words[g] = a ^ b ^ table[a % 4];
          sums[g] += x + y;
        }}"
    );
    let options =
        ["", "", "", "-cl-mad-enable", "-cl-fast-relaxed-math", "-cl-no-signed-zeros"].choose(random).unwrap();
    let floats = ["0.7, 3.0, 0.1, 2.5, 1.0", "0.5, -1.25, 0.0, 3e20, -0.0, 1e-40, 0.5"].choose(random).unwrap();
    let file = format!(
        "kernel = 'k'\noptions = '{options}'\nglobal = [384]\nlocal = [{}]
        [[arg]]\nbuffer = 'uint'\ncount = 1100\nfill = 'iota'
        [[arg]]\nbuffer = 'float'\ncount = 384
        [[arg]]\nbuffer = 'uchar'\ncount = 64\nfill = 'random'
        [[arg]]\nbuffer = 'float'\ncount = 64\nvalues = [{floats}]",
        [12, 64, 96].choose(random).unwrap()
    );
    Case::new(source, Language::OpenCl, launch(&file))
}

#[test]
fn items_that_part_and_meet() {
    let rounds = fuzz::rounds() / 2;
    let kernels = (0..rounds).map(|round| kernel(&mut ChaCha8Rng::seed_from_u64(round)));
    let in_lockstep = kernels.filter(|case| groups_in_lockstep(|| compare(case, &[LOCKSTEP])) > 0).count();
    assert!(in_lockstep as u64 > rounds * 2 / 3, "only {in_lockstep} of {rounds}");
}

#[test]
fn what_only_some_items_ask_and_what_shares_a_word() {
    for body in [
        "size_t own = l, r = 0; if (own == get_group_id(0)) r = get_local_id(0); c[g] = r;",
        "global uchar *bytes = (global uchar *)o; bytes[g] = g & 1 ? native_sin((float)g) + 9 : (g + 1) / 3.0f * 3.0f;
        c[g] = bytes[g];",
    ] {
        let source =
            format!("kernel void k(global int *o, global int *c) {{ int g = get_global_id(0), l = g % 16; {body} }}");
        let file = "kernel = 'k'\nglobal = [128]\nlocal = [16]\n".to_owned()
            + &"[[arg]]\nbuffer = 'int'\ncount = 128\n".repeat(2);
        assert!(compare(&Case::new(source, Language::OpenCl, launch(&file)), &[LOCKSTEP]));
    }
}

#[test]
fn lockstep_is_left_where_it_does_not_pay() {
    let groups = |body: &str| {
        let case = case(&format!("with global = [4096]\nwith local = [64]\nuint sum = 0; {body}"));
        let speedups = Speedups { draft_steps: 1 << 12, ..Speedups::with_threads(1) };
        let budget = StepBudget { steps: u64::MAX, ..settings().budget };
        groups_in_lockstep(|| {
            assert!(interpret(&case, &InterpreterSettings { speedups, budget, ..settings() }).groups.is_whole())
        })
    };
    assert_eq!(groups("for (int i = 0; i < 50; i++) sum += i * g;"), 63);
    assert_eq!(groups("if (l == 0) for (int i = 0; i < 5000; i++) sum += i * g;"), 0);
}
