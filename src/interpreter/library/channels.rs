//! Between a pixel's channels as memory holds them and the colour that a kernel sees.

use super::convert::convert;
use super::interval::{Interval, approximately};
use super::rounding::{float_bits, nearest, round};
use crate::interpreter::context::{Context, Misuse};
use crate::interpreter::value::{Cause, Slot};
use crate::launch::Image;
use crate::syntax::Scalar::{self, *};
use crate::syntax::builtins::Rounding;
use crate::syntax::builtins::numeric::{epsilon, ulp};

/// How an image's pixels are read or written as colours of one type.
pub(super) struct Channels {
    order: &'static str,
    stored: Scalar,
    is_normalised: bool,
    colour: Scalar,
    context: Context,
}

impl Channels {
    pub fn new(image: &Image, colour: Scalar, context: Context) -> Result<Channels, Misuse> {
        let stored = image.channel().fact;
        let is_normalised = image.is_normalised();
        let suits = match colour {
            Float | Half => is_normalised || (stored.is_float() && stored <= colour),
            _ => !is_normalised && !stored.is_float() && stored.is_signed_integer() == colour.is_signed_integer(),
        };
        if !suits {
            return Err(Misuse {
                message: format!("an image of {} channels is used as one of {}", image.channel().name, colour.name()),
                rule: "each image function works on certain channel types only",
            });
        }
        Ok(Channels { order: image.order().name, stored, is_normalised, colour, context })
    }

    /// For each channel in memory, its lane in a colour.
    fn lanes(&self) -> impl Iterator<Item = usize> {
        let letters = if self.order.len() > 4 { "r" } else { self.order };
        letters.bytes().filter_map(|letter| b"rgba".iter().position(|&own| own == letter))
    }

    /// What lies outside the image. It is also the value of each channel that an order lacks.
    pub fn border(&self) -> [Slot; 4] {
        let is_opaque = matches!(self.order, "r" | "rg" | "luminance");
        let one = if self.colour.is_float() { float_bits(self.colour, 1.0) } else { 1 };
        [0, 0, 0, if is_opaque { one } else { 0 }].map(Slot::exact)
    }

    pub fn read(&self, pixel: [Slot; 4]) -> [Slot; 4] {
        let mut colour = self.border();
        for (lane, channel) in self.lanes().zip(pixel) {
            colour[lane] = self.read_channel(channel);
        }
        match self.order {
            "intensity" => [colour[0]; 4],
            "luminance" => [colour[0], colour[0], colour[0], colour[3]],
            _ => colour,
        }
    }

    pub fn write(&self, colour: &[Slot]) -> [Slot; 4] {
        let mut pixel = [Slot::exact(0); 4];
        for (channel, lane) in pixel.iter_mut().zip(self.lanes()) {
            *channel = self.write_channel(colour.get(lane).copied().unwrap_or_default());
        }
        pixel
    }

    fn read_channel(&self, channel: Slot) -> Slot {
        let Channels { stored, colour, context, .. } = *self;
        if stored == Float {
            return Interval::of_float(Float, channel).flushed(Float, context).slot(Float, context);
        }
        if !self.is_normalised {
            return convert(stored, colour, None, false, channel, context);
        }
        let scale = stored.range().1 as i32 as f64;
        let value = (channel.bits as i64 as f64 / scale).max(-1.0);
        let inherited = channel.error() / scale;
        if inherited == 0.0 && (value == 0.0 || value.abs() == 1.0) {
            return Slot::exact(float_bits(colour, value));
        }
        let error = inherited + 1.5 * ulp(colour, value.abs() + inherited) + (value - nearest(colour, value)).abs();
        approximately(colour, value, error, channel.mark.max(context.mark(Cause::Rounding)), true)
    }

    fn write_channel(&self, value: Slot) -> Slot {
        let Channels { stored, colour, context, .. } = *self;
        if !colour.is_float() {
            return convert(colour, stored, None, true, value, context);
        }
        let all = Interval::of_float(colour, value);
        let mark = all.mark.max(context.mark(Cause::Rounding));
        if self.is_normalised {
            return self.normalised(Interval { mark, ..all });
        }
        // A `half` is rounded to the nearest or toward zero.
        let near = all.map(|value| nearest(stored, value));
        let cut = all.map(|value| round(stored, value, Rounding::Zero));
        let mark = if near.low < cut.low || near.high > cut.high { mark } else { all.mark };
        let either = Interval { value: near.value, low: near.low.min(cut.low), high: near.high.max(cut.high), mark };
        either.flushed(stored, context).slot(stored, context)
    }

    /// A device may round to any step within 0.6 of the scaled value.
    fn normalised(&self, all: Interval<f64>) -> Slot {
        let (least, most) = self.stored.range();
        let scaled = all.map(|value| if value.is_nan() { 0.0 } else { value.clamp(-2.0, 2.0) * most as f64 });
        let slack = |value: f64| 0.6 + epsilon(self.colour) * value.abs();
        let steps = Interval {
            value: scaled.value.round_ties_even(),
            low: (scaled.low - slack(scaled.low)).ceil(),
            // The two least values of a signed channel both stand for -1.
            high: (scaled.high + slack(scaled.high)).floor().max(-most as f64),
            mark: all.mark,
        };
        let slot = steps.map(|step| (step as i128).clamp(least, most)).slot(self.stored);
        if all.is_unbounded() { Slot::derived(slot.bits, all.mark) } else { slot }
    }
}
