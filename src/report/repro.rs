//! `repro.c`: the failure in one C99 file, with only the parts that this failure needs.

use std::collections::BTreeSet;
use std::time::Duration;

use minijinja::{Value, context};

use super::c_text::{CArray, comment, literal, string, type_name};
use super::render::render;
use super::sentences::place;
use super::{Evidence, SideFacts, SidesFacts};
use crate::case::Case;
use crate::cause::Culprit;
use crate::launch::{AccessFlag, Arg};
use crate::oracle::{Blame, Difference, Failure, Timeouts};
use crate::syntax::Scalar;
use crate::worker::{Fate, Phase};

/// Garbage moves about, so one wrong value is too few; and a screenful is enough.
const WATCHED_VALUES: usize = 12;

/// What `repro.c` is made from.
#[derive(Clone, Copy)]
pub(crate) struct Reproducer<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
    pub sides: &'a SidesFacts,
    /// How long a hang or a slow compile was waited for.
    pub waited: Option<Duration>,
    /// With one, the program can stop the optimiser at a pass.
    pub culprit: Option<&'a Culprit>,
}

impl Reproducer<'_> {
    pub(super) fn of(Evidence { case, failure, sides, waited, findings, .. }: &Evidence) -> Reproducer<'_> {
        Reproducer { case, failure, sides, waited: *waited, culprit: findings.culprit() }
    }

    pub fn text(self) -> anyhow::Result<String> {
        render(include_str!("templates/repro.c"), values(self))
    }
}

fn values(Reproducer { case, failure, sides, waited, culprit }: Reproducer) -> Value {
    let signature = &failure.signature;
    let failing = failure.side();
    let labels = sides.labels();
    let is_mismatch = signature.is_mismatch();
    let blame = failure.differences.blame;
    let runs_both = is_mismatch && sides.is_one_device() && blame != Blame::BothAlike;
    let call = case.launch.call.as_ref().filter(|_| signature.phase > Phase::Build);
    let mut watched: Vec<&Difference> = failure.differences.sample.iter().take(WATCHED_VALUES).collect();
    let is_new = |wrong: &&Difference| {
        watched.iter().all(|known| (known.arg, known.component.offset) != (wrong.arg, wrong.component.offset))
    };
    watched.extend(culprit.and_then(|culprit| culprit.wrong.iter().find(is_new)));
    let arrays: Vec<Option<CArray>> = case
        .launch
        .args()
        .iter()
        .enumerate()
        .map(|(index, arg)| Some(CArray::of(arg.data()?, &format!("arg{index}"))))
        .collect();
    let sizes = |sizes: &Vec<usize>| sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let source_of_truth = match blame {
        Blame::Unknown => "reference",
        Blame::Both => "interpreter",
        _ => "expected",
    };
    let comparison = |difference: &&Difference| {
        let scalar = difference.component.scalar;
        let index =
            difference.component.offset / arrays[difference.arg].as_ref().map_or(1, |array| array.scalar.size());
        let result = |side: usize| format!("&result{}[{side}][{index}]", difference.arg);
        let is_float = matches!(scalar, Scalar::Float | Scalar::Double);
        let expected = difference.expected.filter(|(_, error)| blame != Blame::Unknown && (is_float || *error == 0.0));
        let (right, tolerance) =
            expected.unwrap_or((difference.values[failing.other() as usize], difference.tolerance()));
        let known = format!("&({}){{{}}}", type_name(scalar), literal(right, scalar));
        let tolerance = if is_float { format!(", {tolerance:e}") } else { String::new() };
        let name = string(&place(case, difference));
        let compare = |own: String, own_label: &str, other: &str, other_label: &str| {
            format!(
                "differs_{}({name}, {own}, {}, {other}, {}{tolerance})",
                scalar.name(),
                string(own_label),
                string(other_label)
            )
        };
        let [own_label, other_label] = [failing, failing.other()].map(|which| &labels[which as usize]);
        match (runs_both, expected) {
            // Two builds that are wrong alike agree, so each is held to the value that is known to be right.
            (true, Some(_)) => vec![
                compare(result(0), own_label, &known, "expected"),
                compare(result(1), other_label, &known, "expected"),
            ],
            (true, None) => vec![compare(result(0), own_label, &result(1), other_label)],
            (false, _) => vec![compare(result(0), "this device", &known, source_of_truth)],
        }
    };
    let comparer = |scalar: Scalar| {
        let (format, cast) = match scalar {
            Scalar::Float => ("%.9g", "double"),
            Scalar::Double => ("%.17g", "double"),
            _ if scalar.is_signed_integer() => ("%lld", "long long"),
            _ => ("%llu", "unsigned long long"),
        };
        context! { name => scalar.name(), format, cast, is_float => cast == "double" }
    };
    let side = sides.of(failing);
    let rate = failure.rate;
    let right_text = match blame {
        Blame::Both | Blame::BothAlike => failure.prediction.outputs().map(|outputs| outputs.text()),
        _ => failure.pair.of(failing.other()).outputs().map(|outputs| outputs.printed.clone()),
    };
    let longest = if signature.oracle.is_relative { u64::MAX } else { Timeouts::REPRO_HANG.as_secs() };
    context! {
            summary => comment(&signature.to_string()),
    opencl_version => 120,
    uses_oldest_calls => false,
    is_mismatch,
            has_depth_image => case.launch.memories().flat_map(|(_, memory)| &memory.image).any(|image| image.order().name == "depth"),
            is_rejection => signature.is_rejection(),
            has_threads => false,
            has_globals => false,
            source => case.source().lines().map(|line| string(&format!("{line}\n"))).collect::<Vec<_>>(),
            options => [failing, failing.other()].map(|which| string(&sides.options(which, case))),
            labels => match runs_both {
                true => [failing, failing.other()].map(|which| string(&labels[which as usize])),
                false => [string("this device"), string(source_of_truth)],
            },
            runs_both,
            llvm_library => culprit.and_then(|culprit| culprit.library).map(string),
            call => call.map(|call| context! {
                kernel => string(&call.kernel),
                dimensions => call.range.global.len(),
                global => sizes(&call.range.global),
                local => call.range.local.as_ref().map(sizes),
                offset => call.range.offset.as_ref().map(sizes),
            }),
            args => call.iter().flat_map(|call| &call.args).zip(&arrays).enumerate().map(|(index, (arg, array))| argument(case, index, arg, array.as_ref())).collect::<Vec<_>>(),
            comparers => watched.iter().map(|difference| difference.component.scalar).collect::<BTreeSet<_>>().into_iter().map(comparer).collect::<Vec<_>>(),
            comparisons => watched.iter().flat_map(comparison).collect::<Vec<_>>(),
            compares_text => is_mismatch && watched.is_empty(),
            expected_text => right_text.as_deref().map(text_digest),
            failing_call => match &failure.pair.of(failing).fate {
                Fate::Failed { call, .. } => Some(string(call)),
                _ => None,
            },
            seconds => waited.map(|time| time.as_secs().clamp(2, longest)),
            // Enough to show it even if the measured rate was a lucky one.
            repeats => rate.is_flaky().then(|| (16 * rate.runs / rate.hits.max(1)).min(500)),
    ..side_values(side)
    }
}

/// What the shared parts of the templates say of the side that fails.
pub(super) fn side_values(side: &SideFacts) -> Value {
    let (local_env, portable_env): (Vec<_>, Vec<_>) =
        side.env.iter().partition(|(key, _)| side.local_env.iter().any(|(local, _)| local == *key));
    context! {
        device => string(&side.device),
        platform => string(&side.platform),
        driver_version => string(&side.driver_version),
        env => portable_env.iter().map(|(key, value)| [string(key), string(value)]).collect::<Vec<_>>(),
        local_env => local_env.iter().map(|(key, _)| key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")).collect::<Vec<_>>(),
    }
}

fn argument(case: &Case, index: usize, arg: &Arg, array: Option<&CArray>) -> Value {
    let name: String = case.argument_name(index).chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    let array = array.map(|array| context! { type => type_name(array.scalar), length => array.length, items => array.items, rule => array.rule });
    let (kind, details) = match arg {
        Arg::Memory(memory) => match &memory.image {
            Some(image) => {
                let format = format!("CL_{}, CL_{}", image.order().name, image.channel().name).to_uppercase();
                (
                    "image",
                    context! { format, shape => image.shape().name.to_uppercase(), size => image.description(), region => image.region() },
                )
            }
            None => ("buffer", context! {}),
        },
        Arg::Value(_) => ("value", context! {}),
        Arg::Local(bytes) => ("local", context! { bytes }),
        Arg::Null => ("null", context! {}),
        Arg::SameAs(owner) => ("same", context! { owner }),
        Arg::Sampler(sampler) => {
            let modes = format!(
                "CL_{}, CL_ADDRESS_{}, CL_FILTER_{}",
                sampler.normalized,
                sampler.addressing().name,
                sampler.filter().name
            );
            ("sampler", context! { modes => modes.to_uppercase() })
        }
    };
    let access = arg.memory().map(|memory| memory.access).filter(|access| *access != AccessFlag::ReadWrite);
    let access = access.map_or(String::new(), |access| format!("CL_MEM_{} | ", access.name().to_uppercase()));
    context! { index, name, kind, array, access, ..details }
}

/// As `text_digest` in the template: the same for any order of lines.
fn text_digest(text: &str) -> u32 {
    text.lines()
        .map(|line| line.bytes().fold(1u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())))
        .fold(0, u32::wrapping_add)
}
