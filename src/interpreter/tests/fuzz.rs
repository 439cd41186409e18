//! Mutated kernels and launches must give an answer. `CLREDUCE_FUZZ_ROUNDS` makes the search longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::launch::tests::random_launch;
use crate::source::{Options, SourceFile, preprocess};
use crate::syntax::Span;

/// Words that can stand for each other, so that most mutants still run.
const FAMILIES: &[&str] = &[
    "0 1 2 3 7 31 64 255 65536 0x7fffffff 0x80000000 0xffffffffu 0x7fffffffffffffffL 0xffffffffffffffffUL (-1)",
    "0.5f 1.0f 0.0f 1e30f 1e-40f 1e300 NAN INFINITY",
    "+ - * / % & | ^ << >> < <= > >= == != && ||",
    "= += -= *= /= %= &= |= ^= <<= >>=",
    "bool char uchar short ushort int uint long ulong half float double",
    "char2 int2 float2 int3 float3 int4 float4 uchar4 long8 double16",
    "struct union",
    "global local constant private const volatile restrict static",
    "break continue return",
    "if while switch",
    "CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE CLK_IMAGE_MEM_FENCE",
];

pub(super) fn seeds() -> Vec<Case> {
    let mut seeds: Vec<Case> = TOPICS.iter().flat_map(|topic| examples(topic)).map(|(text, _)| case(&text)).collect();
    for folder in ["tests/fixtures/undefined", "tests/fixtures/verdicts", "corpus"]
        .map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
    {
        let paths =
            walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
        for path in paths.filter(|path| path.extension().is_some_and(|end| end == "cl")) {
            let read = std::fs::read_to_string;
            let file = read(path.with_extension("toml")).or_else(|_| read(path.with_file_name("launch.toml")));
            let text =
                preprocess(&SourceFile::read(&path).unwrap(), &Options::default(), None, &mut Vec::new()).unwrap().0;
            seeds.push(Case::new(text.source, Language::OpenCl, launch(&file.unwrap())));
        }
    }
    seeds
}

fn replacement(case: &Case, donor: &Case, random: &mut ChaCha8Rng) -> Option<(Span, String)> {
    let tokens: Vec<_> = token::tokens(case.source()).collect();
    let nodes =
        |is_wanted: &dyn Fn(Node) -> bool| case.program().nodes().filter(|node| is_wanted(*node)).collect::<Vec<_>>();
    let family = |word: &str| FAMILIES.iter().find(|family| family.split(' ').any(|member| member == word));
    Some(match random.random_range(0..16) {
        0 => (tokens.choose(random)?.span(), String::new()),
        1 => (
            tokens.choose(random)?.span(),
            token::tokens(donor.source()).collect::<Vec<_>>().choose(random)?.text.into(),
        ),
        2..=7 => {
            let token =
                *tokens.iter().filter(|token| family(token.text).is_some()).collect::<Vec<_>>().choose(random)?;
            (token.span(), family(token.text)?.split(' ').collect::<Vec<_>>().choose(random)?.to_string())
        }
        8..=12 => {
            let old =
                *nodes(&|node| node.is_expression() && *node.ty() != crate::syntax::Type::Unknown).choose(random)?;
            let new = *nodes(&|node| {
                node.is_expression()
                    && node.ty().is_like(old.ty())
                    && node.mentions().all(|name| !name.is_variable() || name.is_visible_at(old))
            })
            .choose(random)?;
            (old.span(), format!("({})", new.text()))
        }
        13..=14 => {
            let statements = nodes(&|node| node.is_statement());
            let old = statements.choose(random)?;
            let new = statements.choose(random)?;
            (old.span(), if random.random() { format!("{{ {} {} }}", new.text(), old.text()) } else { ";".into() })
        }
        _ => {
            let old = *nodes(&|node| node.is_statement() && node.kind() != Kind::Declaration).choose(random)?;
            let body = donor.kernel()?.child(crate::syntax::Role::Body)?;
            (old.span(), format!("{} {}", body.text(), old.text()))
        }
    })
}

pub(super) fn mutant(seeds: &[Case], random: &mut ChaCha8Rng) -> Case {
    let mut case = seeds.choose(random).unwrap().clone();
    for _ in 0..random.random_range(1..3) {
        if let Some((span, text)) = replacement(&case, seeds.choose(random).unwrap(), random) {
            let source = case.source();
            case = case.with_source(format!("{} {text} {}", &source[..span.start], &source[span.end..]));
        }
    }
    let other = if random.random() { random_launch(random) } else { seeds.choose(random).unwrap().launch.clone() };
    if let (Some(call), Some(theirs)) = (&mut case.launch.call, other.call) {
        match (random.random_range(0..24), theirs.args.choose(random)) {
            (0, _) => call.args = theirs.args,
            (1, Some(arg)) if !call.args.is_empty() => {
                let place = random.random_range(0..call.args.len());
                call.args[place] = arg.clone();
            }
            (2, _) => call.range = theirs.range,
            (3, _) => call.range.local = None,
            (4, _) => case.launch.options = other.options,
            _ => {}
        }
    }
    case
}

pub(super) fn rounds() -> u64 {
    std::env::var("CLREDUCE_FUZZ_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap())
}

#[test]
fn every_mutant_gets_an_answer() {
    let rounds = rounds();
    let settings = InterpreterSettings { budget: StepBudget { steps: 1 << 14, ..settings().budget }, ..settings() };
    let seeds = seeds();
    let mut ran = 0;
    let mut panics = 0;
    for round in 0..rounds {
        let case = mutant(&seeds, &mut ChaCha8Rng::seed_from_u64(round));
        let steps = || {
            observe(&case, &settings);
            let answer = interpret(&case, &settings);
            answer.ending.as_ref().is_ok() || answer.ending.is_err_and(|finding| !finding.kind.is_gap())
        };
        match catch_unwind(AssertUnwindSafe(steps)) {
            Ok(has_run) => ran += u64::from(has_run),
            Err(_) => {
                println!("in round {round}:\n{:.2000}", case.source());
                panics += 1;
            }
        }
    }
    println!("{ran} of {rounds} mutants ran to their end, or to a fault");
    assert_eq!(panics, 0);
    assert!(ran > rounds / 4);
}
