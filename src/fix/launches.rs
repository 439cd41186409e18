//! Other launches of a kernel, on which a patch must hold too. The smallest patch is often right only by luck.

use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::cause::Failing;
use crate::launch::{Arg, Call, Data, Launch, Value, random_data};
use crate::oracle::{Prediction, Signature};
use crate::problem::Problem;
use crate::sides::Sides;

const MAX_LAUNCHES: usize = 240;
/// Most kernels cannot take just any data.
const MAX_TRIES: usize = 4 * MAX_LAUNCHES;
const MAX_TIME: Duration = Duration::from_secs(3);
const MAX_BYTES: u64 = 512 << 20;

/// One that the interpreter finds clean.
#[derive(Clone)]
pub(super) struct OtherLaunch {
    pub launch: Launch,
    pub prediction: Prediction,
}

type Variation = fn(&Data, &mut ChaCha8Rng) -> Data;

const VARIATIONS: [Variation; 5] = [of_any_width, shuffled, nudged, small, |data, random| {
    random_data(data.element.clone(), data.count(), random.random())
}];

/// First come other sizes, and each argument varied alone. The later launches mix the variations that were clean.
pub(super) fn other_launches(sides: &Sides, Failing { case, failure }: Failing) -> Result<Vec<OtherLaunch>, Problem> {
    let Some(call) = case.launch.call.as_ref().filter(|_| failure.prediction.outputs().is_some()) else {
        return Ok(Vec::new());
    };
    let started = Instant::now();
    let allowance = failure.prediction.allowance(case);
    // Each has its data, and the interpreter's outputs with their shadows.
    let wanted = MAX_LAUNCHES.min((MAX_BYTES / (6 * case.launch.data_bytes()).max(1)).max(2) as usize);
    let mut launches: Vec<OtherLaunch> = Vec::new();
    let mut known = vec![case.launch_digest()];
    // `None` once there are enough.
    let mut offer = |call: Call| -> Result<Option<bool>, Problem> {
        if launches.len() == wanted || (started.elapsed() > MAX_TIME && known.len() > 4) {
            return Ok(None);
        }
        let other = case.with_launch(Launch { call: Some(call), options: case.launch.options.clone() });
        if known.contains(&other.launch_digest()) {
            return Ok(Some(false));
        }
        known.push(other.launch_digest());
        let prediction = sides.guard().predict_variant(&other, &allowance, &Signature::mismatch())?;
        let is_clean = prediction.outputs().is_some()
            && !prediction.has_gap()
            && !prediction.clone().for_failure(&failure.signature).has_gap()
            && allowance.new_flaw(&prediction, &other).is_none();
        launches.extend(is_clean.then_some(OtherLaunch { launch: other.launch, prediction }));
        Ok(Some(is_clean))
    };

    let random = &mut ChaCha8Rng::seed_from_u64(0);
    let varied = |call: &mut Call, arg: usize, variation: Variation, random: &mut ChaCha8Rng| {
        if let Some(data) = call.args[arg].data().filter(|data| data.count() > 0) {
            call.args[arg] = call.args[arg].with_data(variation(data, random));
        }
    };
    let mut sizes = vec![call.clone()];
    for resized in other_sizes(call) {
        sizes.extend((offer(resized.clone())? == Some(true)).then_some(resized));
    }
    let mut tolerated = vec![Vec::new(); call.args.len()];
    'alone: for variation in VARIATIONS.repeat(2) {
        for (arg, tolerated) in tolerated.iter_mut().enumerate() {
            let mut other = call.clone();
            varied(&mut other, arg, variation, random);
            let Some(is_clean) = offer(other)? else { break 'alone };
            tolerated.extend(is_clean.then_some(variation));
        }
    }
    for _ in 0..MAX_TRIES {
        let size = if random.random_ratio(1, 4) { random.random_range(0..sizes.len()) } else { 0 };
        let mut other = sizes[size].clone();
        for (arg, tolerated) in tolerated.iter().enumerate() {
            if let Some(variation) = tolerated.choose(random).filter(|_| random.random_ratio(2, 3)) {
                varied(&mut other, arg, *variation, random);
            }
        }
        if offer(other)?.is_none() {
            break;
        }
    }
    Ok(launches)
}

/// Along the first axis: twice and half as many groups, and groups of twice and half the size. Buffers grow to match.
fn other_sizes(call: &Call) -> Vec<Call> {
    let grown = |arg: &Arg| match arg {
        Arg::Memory(memory) if memory.image.is_none() => {
            arg.with_data(memory.data.with_bytes(memory.data.bytes.repeat(2)))
        }
        Arg::Local(bytes) => Arg::Local(2 * bytes),
        other => other.clone(),
    };
    let global = call.range.global[0];
    let Some(local) = call.range.local.as_ref().map(|local| local[0]) else { return Vec::new() };
    let resized = |(new_global, new_local): (usize, usize)| {
        let mut other = call.clone();
        other.range.global[0] = new_global;
        other.range.local.as_mut()?[0] = new_local;
        if new_global > global {
            other.args = call.args.iter().map(grown).collect();
        }
        // Any device takes a group of this size, if it takes the kernel.
        let is_safe = new_local <= local || other.range.local.as_ref()?.iter().product::<usize>() <= 64;
        (is_safe && new_global > 0 && new_global.is_multiple_of(new_local)).then_some(other)
    };
    [(2 * global, local), (global / 2, local), (2 * global, 2 * local), (global, local / 2)]
        .into_iter()
        .filter_map(resized)
        .collect()
}

fn mapped(data: &Data, mut change: impl FnMut(Value) -> Value) -> Data {
    let mut bytes = data.bytes.to_vec();
    data.components().for_each(|component| component.write(&mut bytes, change(component.read(&data.bytes))));
    data.with_bytes(bytes)
}

/// Values within about the same range, of which the small ones are as likely as the large.
fn of_any_width(data: &Data, random: &mut ChaCha8Rng) -> Data {
    let finite = || data.values().map(Value::as_float).filter(|value| value.is_finite());
    let largest = finite().map(f64::abs).fold(1.0, f64::max);
    let has_negatives = finite().any(|value| value < 0.0);
    let bits = (largest as u64 | 7).ilog2() + 1;
    mapped(data, |value| {
        let sign = if has_negatives && random.random() { -1 } else { 1 };
        match value {
            Value::Float(_) => Value::Float(f64::from(sign) * largest * random.random::<f64>().powi(2)),
            Value::Integer(_) => {
                let magnitude = random.random::<u64>() >> (64 - random.random_range(1..=bits));
                Value::Integer(i128::from(sign) * i128::from(magnitude))
            }
        }
    })
}

fn shuffled(data: &Data, random: &mut ChaCha8Rng) -> Data {
    let mut elements: Vec<&[u8]> = data.bytes.chunks(data.element.size()).collect();
    elements.shuffle(random);
    data.with_bytes(elements.concat())
}

fn nudged(data: &Data, random: &mut ChaCha8Rng) -> Data {
    mapped(data, |value| match value {
        Value::Integer(value) => Value::Integer((value + random.random_range(-2..=2)).max(value.min(0))),
        Value::Float(value) => Value::Float(value * random.random_range(0.8..1.25)),
    })
}

fn small(data: &Data, random: &mut ChaCha8Rng) -> Data {
    mapped(data, |_| Value::Integer(random.random_range(0..9)))
}
