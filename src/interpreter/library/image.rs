//! Which pixels an image function reaches.

use super::channels::Channels;
use super::interval::Interval;
use super::rounding::float_bits;
use crate::interpreter::context::{Context, Misuse};
use crate::interpreter::value::{Cause, Mark, Slot};
use crate::launch::{Image, Sampler};
use crate::syntax::builtins::{ImageQuery, Overload, Semantics};
use crate::syntax::{Scalar, Type};

// The fields of a sampler, as the `CLK_` constants have them.
const NORMALISED: u32 = 1;
const ADDRESSING_BITS: u32 = 0xe;
const NEAREST: u32 = 0x10;
const LINEAR: u32 = 0x20;

/// The specification gives normalised coordinates no precision. One within this part of a pixel's edge is taken to
/// leave the pixel open, which is far more than the fixed-point arithmetic of a texture unit needs.
const EDGE_OF_PIXEL: f64 = 1.0 / 16.0;

#[derive(Clone, Copy, PartialEq)]
enum Addressing {
    None,
    ClampToEdge,
    Clamp,
    Repeat,
    MirroredRepeat,
}

impl Addressing {
    /// In the order of their codes, both the host's and the kernel's.
    const ALL: [Addressing; 5] =
        [Addressing::None, Addressing::ClampToEdge, Addressing::Clamp, Addressing::Repeat, Addressing::MirroredRepeat];

    fn wraps(self) -> bool {
        matches!(self, Addressing::Repeat | Addressing::MirroredRepeat)
    }

    /// The pixel that stands at a whole position along an axis. Outside `0..size` it is the border.
    fn apply(self, position: f64, size: usize) -> f64 {
        let size = size as f64;
        match self {
            Addressing::None => position,
            Addressing::ClampToEdge => position.clamp(0.0, size - 1.0),
            Addressing::Clamp => position.clamp(-1.0, size),
            Addressing::Repeat => position.rem_euclid(size),
            Addressing::MirroredRepeat => {
                let folded = position.rem_euclid(2.0 * size);
                folded.min(2.0 * size - 1.0 - folded)
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Sampling {
    is_normalised: bool,
    is_linear: bool,
    addressing: Addressing,
    /// For an array's index.
    layers: Addressing,
}

impl Sampling {
    const DIRECT: Sampling =
        Sampling { is_normalised: false, is_linear: false, addressing: Addressing::None, layers: Addressing::None };

    fn new(bits: u32, coordinate: Scalar, colour: Scalar) -> Result<Sampling, Misuse> {
        let refuse = |rule| Err(Misuse { message: format!("the sampler {bits:#x} cannot be used here"), rule });
        let is_normalised = bits & NORMALISED != 0;
        let is_linear = bits & LINEAR != 0;
        match Addressing::ALL.get((bits & ADDRESSING_BITS) as usize / 2) {
            Some(&addressing) if (NEAREST..NEAREST | LINEAR).contains(&bits) => {
                if addressing.wraps() && !is_normalised {
                    refuse("repeating needs normalised coordinates")
                } else if !coordinate.is_float() && (is_normalised || is_linear) {
                    refuse("integer coordinates need a sampler that is not normalised and has the nearest filter")
                } else if !colour.is_float() && is_linear {
                    refuse("an image of integers cannot be filtered linearly")
                } else {
                    Ok(Sampling { is_normalised, is_linear, addressing, layers: Addressing::ClampToEdge })
                }
            }
            _ => refuse("a sampler has one addressing mode and one filter"),
        }
    }
}

/// Where a read or a write falls along one axis.
#[derive(Clone, Copy, Default)]
struct Axis {
    /// The second is the neighbour that a linear filter mixes in.
    pixels: [f64; 2],
    neighbour_weight: f64,
    /// Why another execution may reach another pixel.
    taint: Mark,
}

pub(in crate::interpreter) fn is_normalised(sampler: u32) -> bool {
    sampler & NORMALISED != 0
}

/// A sampler as the `CLK_` constants would spell it.
pub(in crate::interpreter) fn sampler_bits(sampler: &Sampler) -> u32 {
    const CL_ADDRESS_NONE: u32 = 0x1130;
    let filter = if sampler.filter().name == "linear" { LINEAR } else { NEAREST };
    u32::from(sampler.normalized) | (2 * (sampler.addressing().code - CL_ADDRESS_NONE)) | filter
}

/// `fetch` gives the channels of the pixel with an index. Of a depth image's result, only the first lane counts.
pub(in crate::interpreter) fn read_image(
    image: &Image,
    overload: &Overload,
    sampler: Option<u32>,
    coordinates: &[Slot],
    fetch: &mut dyn FnMut(usize) -> [Slot; 4],
    context: Context,
) -> Result<[Slot; 4], Misuse> {
    let colour = scalar_of(Some(&overload.result));
    let coordinate = scalar_of(overload.parameters.last());
    let channels = Channels::new(image, colour, context)?;
    let sampling = sampler.map_or(Ok(Sampling::DIRECT), |bits| Sampling::new(bits, coordinate, colour))?;
    let axes = locate(image, overload, sampling, coordinate, coordinates, context)?;
    let mut colour_at =
        |corner| index(image, &axes, corner).map_or_else(|| channels.border(), |index| channels.read(fetch(index)));
    if !sampling.is_linear {
        return Ok(tainted(colour_at(0), &axes));
    }
    let mut sums = [(0.0, context.mark(Cause::Unstated)); 4];
    for corner in 0..8 {
        let share = |(n, axis): (usize, &Axis)| {
            if corner >> n & 1 == 1 { axis.neighbour_weight } else { 1.0 - axis.neighbour_weight }
        };
        let weight: f64 = axes.iter().enumerate().map(share).product();
        if weight > 0.0 {
            for ((sum, mark), lane) in sums.iter_mut().zip(colour_at(corner)) {
                *sum += weight * lane.float(colour);
                *mark = lane.mark.max(*mark);
            }
        }
    }
    Ok(tainted(sums.map(|(sum, mark)| Slot::derived(float_bits(colour, sum), mark)), &axes))
}

/// The index of the pixel that is written, and its channels.
pub(in crate::interpreter) fn write_image(
    image: &Image,
    overload: &Overload,
    coordinates: &[Slot],
    colour: &[Slot],
    context: Context,
) -> Result<(usize, [Slot; 4]), Misuse> {
    let channels = Channels::new(image, scalar_of(overload.parameters.last()), context)?;
    let axes = locate(image, overload, Sampling::DIRECT, Scalar::Int, coordinates, context)?;
    Ok((index(image, &axes, 0).unwrap_or_default(), tainted(channels.write(colour), &axes)))
}

pub(in crate::interpreter) fn query_image(image: &Image, overload: &Overload, results: &mut [Slot]) {
    let Semantics::ImageQuery(query) = overload.semantics else { return };
    let [width, height, depth, length] = image.description();
    let answer: &[usize] = match query {
        ImageQuery::Width => &[width],
        ImageQuery::Height => &[height],
        ImageQuery::Depth => &[depth],
        ImageQuery::Dimensions => &[width, height, depth, 0],
        ImageQuery::ArraySize => &[length],
        ImageQuery::ChannelType => &[image.channel().code as usize],
        ImageQuery::ChannelOrder => &[image.order().code as usize],
    };
    for (result, value) in results.iter_mut().zip(answer) {
        *result = Slot::exact(*value as u64);
    }
}

fn scalar_of(ty: Option<&Type>) -> Scalar {
    ty.and_then(Type::number).map_or(Scalar::Int, |number| number.scalar)
}

fn locate(
    image: &Image,
    overload: &Overload,
    sampling: Sampling,
    scalar: Scalar,
    coordinates: &[Slot],
    context: Context,
) -> Result<[Axis; 3], Misuse> {
    check_shape(image, overload)?;
    let refuse = |problem: &str, rule| {
        let show = |slot: &Slot| {
            if scalar.is_float() { (slot.float(scalar) as f32).to_string() } else { slot.integer(scalar).to_string() }
        };
        let shown: Vec<String> = coordinates.iter().take(image.size.len()).map(show).collect();
        Misuse { message: format!("the coordinates ({}) {problem}", shown.join(", ")), rule }
    };
    let mut axes = [Axis::default(); 3];
    for (n, (slot, &size)) in coordinates.iter().zip(&image.size).enumerate() {
        let all = match scalar {
            Scalar::Float => Interval::of_float(scalar, *slot).flushed(scalar, context),
            _ if slot.mark.is_exact() => Interval::point(slot.bits as i64 as f64, Mark::EXACT),
            _ => Interval::of_integer(scalar, *slot).map(|position| position as f64),
        };
        if all.mark.is_meaningless() {
            let message = format!("coordinate {} has an unspecified value", &"xyz"[n..=n]);
            return Err(Misuse { message, rule: "an image's coordinates must have a value" });
        }
        if !all.value.is_finite() {
            return Err(refuse("are not finite", "an image's coordinates cannot be infinite or NaN"));
        }
        let is_layer = n + 1 == image.size.len() && image.shape().name.ends_with("array");
        let placed = if !scalar.is_float() {
            pick(all, size, if is_layer { sampling.layers } else { sampling.addressing })
        } else if is_layer {
            pick(all.map(f64::round_ties_even), size, sampling.layers)
        } else {
            place(all, size, sampling, context)
        };
        // The specification turns a coordinate into an `int`, and one that does not fit may give any.
        let scale = if sampling.is_normalised && !is_layer { size as f64 } else { 1.0 };
        let is_far = scalar.is_float() && (all.value * scale).abs() >= i32::MAX.into();
        let taint = if is_far { context.mark(Cause::Device) } else { Mark::EXACT };
        axes[n] = placed.map(|axis| Axis { taint: axis.taint.max(taint), ..axis }).ok_or_else(|| {
            let rule = "coordinates must lie in the image unless a sampler clamps or repeats them";
            refuse(&format!("are outside an image of size {:?}", image.size), rule)
        })?;
    }
    Ok(axes)
}

fn check_shape(image: &Image, overload: &Overload) -> Result<(), Misuse> {
    let Some(Type::Opaque(declared)) = overload.parameters.first() else { return Ok(()) };
    let rest = declared.strip_prefix("image").and_then(|rest| rest.strip_prefix(image.shape().name));
    if matches!(rest, Some("_t" | "_depth_t")) {
        return Ok(());
    }
    let message = format!("a {} image is used as an `{declared}`", image.shape().name);
    Err(Misuse { message, rule: "an image must have the shape that its parameter declares" })
}

/// `None` if it is outside the image, and nothing brings it back.
fn place(mut all: Interval<f64>, size: usize, sampling: Sampling, context: Context) -> Option<Axis> {
    let addressing = sampling.addressing;
    if sampling.is_normalised {
        all = all.map(|fraction| fraction * size as f64);
        let slack = EDGE_OF_PIXEL + 4.0 * f64::from(f32::EPSILON) * all.value.abs();
        all.low -= slack;
        all.high += slack;
        all.mark = all.mark.max(context.mark(Cause::Unstated));
    }
    if !sampling.is_linear {
        return pick(all.map(f64::floor), size, addressing);
    }
    let first = (all.value - 0.5).floor();
    (addressing != Addressing::None || (0.0..=size as f64).contains(&all.value)).then(|| Axis {
        pixels: [first, first + 1.0].map(|position| addressing.apply(position, size)),
        neighbour_weight: all.value - 0.5 - first,
        taint: all.mark,
    })
}

fn pick(whole: Interval<f64>, size: usize, addressing: Addressing) -> Option<Axis> {
    let pixels = whole.map(|position| addressing.apply(position, size));
    let is_settled = if addressing.wraps() { whole.low == whole.high } else { pixels.low == pixels.high };
    (addressing != Addressing::None || (0.0..size as f64).contains(&pixels.value)).then_some(Axis {
        pixels: [pixels.value; 2],
        neighbour_weight: 0.0,
        taint: if is_settled { Mark::EXACT } else { whole.mark },
    })
}

/// The pixel's index, unless it is in the border. `corner` has a bit for each axis on which to take the neighbour.
fn index(image: &Image, axes: &[Axis; 3], corner: usize) -> Option<usize> {
    image.size.iter().enumerate().rev().try_fold(0, |index, (n, &size)| {
        let pixel = axes[n].pixels[corner >> n & 1];
        (0.0..size as f64).contains(&pixel).then(|| index * size + pixel as usize)
    })
}

fn tainted(lanes: [Slot; 4], axes: &[Axis; 3]) -> [Slot; 4] {
    match axes.iter().fold(Mark::EXACT, |mark, axis| mark.max(axis.taint)) {
        Mark::EXACT => lanes,
        taint => lanes.map(|lane| Slot::derived(lane.bits, taint.max(lane.mark))),
    }
}
