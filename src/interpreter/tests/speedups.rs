//! Shortcuts, lockstep and threads must give the answer that one thread gives, a step at a time.

use std::cell::Cell;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const STEP_BY_STEP: Speedups =
    Speedups { threads: 1, draft_steps: 1, takes_shortcuts: false, lockstep: LockstepUse::Never };
const SHORTCUTS: Speedups = Speedups { takes_shortcuts: true, ..STEP_BY_STEP };

pub(super) const LOCKSTEP: Speedups = Speedups { lockstep: LockstepUse::Always, ..SHORTCUTS };

thread_local! {
    static GROUPS_IN_LOCKSTEP: Cell<usize> = const { Cell::new(0) };
}

pub(in crate::interpreter) fn count_in_lockstep(groups: usize) {
    GROUPS_IN_LOCKSTEP.set(GROUPS_IN_LOCKSTEP.get() + groups);
}

/// How many of the groups that `work` ran were adopted from drafts in lockstep.
pub(super) fn groups_in_lockstep<T>(work: impl FnOnce() -> T) -> usize {
    GROUPS_IN_LOCKSTEP.set(0);
    work();
    GROUPS_IN_LOCKSTEP.get()
}

/// All that a caller can learn, but for the bits of values that mean nothing. `None` if the steps ran out.
fn answer(case: &Case, speedups: Speedups) -> Option<Vec<String>> {
    let budget = StepBudget { steps: 1 << 18, ..settings().budget };
    let answer = interpret(case, &InterpreterSettings { speedups, budget, ..settings() });
    let findings = answer.all_findings().chain(&answer.hazards.of_stop).chain(&answer.hazards.of_values);
    let mut lines = vec![format!("{} warnings in {}", answer.warnings, answer.groups)];
    for finding in findings {
        if finding.kind == FindingKind::Unfinished {
            return None;
        }
        let Finding { message, site, related, item, calls, .. } = finding;
        lines.push(format!("{message} {site:?} {related:?} {item:?} {calls:?}"));
    }
    if let Ok(outputs) = &answer.ending {
        lines.push(outputs.text());
        for output in outputs.memories.iter().flatten() {
            lines.push(show_output(output));
            lines.extend(output.uncertain().map(|(index, _, certainty)| format!("{index}: {certainty:?}")));
        }
    }
    Some(lines)
}

/// Says whether the case ended.
pub(super) fn compare(case: &Case, others: &[Speedups]) -> bool {
    let Some(expected) = answer(case, STEP_BY_STEP) else { return false };
    for &speedups in others {
        let actual = answer(case, speedups).unwrap_or_else(|| vec!["unfinished".into()]);
        let difference = expected.iter().zip(&actual).find(|(expected, actual)| expected != actual);
        assert!(actual == expected, "with {} threads: {difference:#?}\n{}", speedups.threads, case.source());
    }
    true
}

#[test]
fn the_examples_and_their_mutants() {
    let seeds = fuzz::seeds();
    let mutants = (0..fuzz::rounds()).map(|round| fuzz::mutant(&seeds, &mut ChaCha8Rng::seed_from_u64(round)));
    let small = seeds.iter().cloned().chain(mutants).filter(|case| case.source().len() < 4000);
    let others = [SHORTCUTS, LOCKSTEP, Speedups { threads: 2, ..SHORTCUTS }];
    let in_lockstep = groups_in_lockstep(|| assert!(small.filter(|case| compare(case, &others)).count() > seeds.len()));
    assert!(in_lockstep > seeds.len() / 4, "only {in_lockstep} for {} examples", seeds.len());
}

/// Each line shares memory in some way. `#` is a random number, and `AT` an index that may be another item's.
const SHARING: &[&str] = &[
    "ints[g] = g * #;",
    "ints[g] += ints[g] >> 1;",
    "ints[AT] = #;",
    "floats[g] += ints[AT];",
    "floats[g] = floats[g] / 3.0f + sqrt((float)g);",
    "if (floats[g] / 7.0f > g / 7.0f) ints[g] = 1;",
    "bytes[g] = (g + 1) / 3.0f * 3.0f;",
    "bytes[AT] ^= #;",
    "((global uchar *)ints)[4 * g + # % 4] = g;",
    "vstore3((float3)(g, 0.1f * g + 1, #), g, floats + 256);",
    "((global float3 *)floats)[g + 256].y = g;",
    "ints[g] = vload4(0, floats + AT).w;",
    "parts[g].weight = g / 3.0f;",
    "{ Part part = parts[AT]; part.count++; parts[g] = part; }",
    "parts[g].link = ints + g; *parts[g].link += 1;",
    "{ int unset; if (g == #) ints[g] = unset; }",
    "if (g % 50 == #) atomic_inc(ints + 500);",
    "if (g == #) ints[g] = ints[500];",
    "if (g > 100 + #) ints[(int)(g / 3.0f * 3.0f)] = 2;",
    "if (g % 64 == #) printf(\"%d\\n\", g);",
    "tile[l] = ints[g]; barrier(CLK_LOCAL_MEM_FENCE); floats[g] = tile[7 - l]; barrier(CLK_LOCAL_MEM_FENCE);",
    "barrier(CLK_GLOBAL_MEM_FENCE);",
    "{ event_t copy = async_work_group_copy(tile, ints + g - l, 8, 0); wait_group_events(1, &copy); }",
    "write_imagef(canvas, (int2)(g % 16, AT / 16 % 20), g / 3.0f);",
];

fn sharing_kernel(random: &mut ChaCha8Rng) -> Case {
    let indices = ["g", "g", "(g ^ 1)", "(g == # + 150 ? # : g)", "(g == # ? 200 : g)", "(g > 128 ? 400 : g)"];
    let mut body = String::new();
    for _ in 0..random.random_range(1..5) {
        let line = SHARING.choose(random).unwrap().replace("AT", indices.choose(random).unwrap());
        body += &line.replace('#', &random.random_range(1..50).to_string());
        body += "\n";
    }
    let source = format!(
        "typedef struct {{ float weight; char count; global int *link; int rest[5]; }} Part;
        kernel void k(global int *ints, global float *floats, global uchar *bytes, global Part *parts,
                      write_only image2d_t canvas) {{
          local int tile[8];
          int g = get_global_id(0), l = get_local_id(0);
          {body}}}"
    );
    let group = if body.contains("tile") { 8 } else { *[1, 3, 8, 24].choose(random).unwrap() };
    let buffers = [("int", 501), ("float", 2048), ("uchar", 401), ("uchar", 401 * 40)];
    let mut file = format!("kernel = 'k'\nglobal = [240]\nlocal = [{group}]\n");
    file.extend(buffers.map(|(ty, count)| format!("[[arg]]\nbuffer = '{ty}'\ncount = {count}\nfill = 'iota'\n")));
    file += "[[arg]]\nimage = '2d'\nsize = [16, 20]\n";
    Case::new(source, Language::OpenCl, launch(&file))
}

#[test]
fn groups_that_share_memory() {
    let threads = [(2, 1, SHORTCUTS), (3, 300, SHORTCUTS), (2, 100, LOCKSTEP)]
        .map(|(threads, draft_steps, rest)| Speedups { threads, draft_steps, ..rest });
    let rounds = fuzz::rounds() / 4;
    let kernels = (0..rounds).map(|round| sharing_kernel(&mut ChaCha8Rng::seed_from_u64(round)));
    assert!(kernels.filter(|case| compare(case, &threads)).count() as u64 > rounds * 3 / 4);
}

#[test]
fn other_threads_take_part() {
    let case = case("with global = [4096]\nwith local = [2]\nint sum = 0; for (int i = 0; i < 50; i++) sum += i;");
    let threads = std::sync::Mutex::new(HashSet::new());
    let is_over = || {
        threads.lock().unwrap().insert(std::thread::current().id());
        false
    };
    let budget = StepBudget { is_over: &is_over, ..settings().budget };
    let speedups = Speedups { threads: 4, draft_steps: 1 << 12, ..SHORTCUTS };
    assert!(interpret(&case, &InterpreterSettings { speedups, budget, ..settings() }).groups.is_whole());
    assert!(threads.lock().unwrap().len() > 1);
}
