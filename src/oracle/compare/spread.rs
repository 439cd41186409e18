//! Whether rounding is a likely cause of differences that a bound allows.
//!
//! A bound covers the worst case. In a long iteration it soon allows anything, and a negated output then lies within it.
//! Runs with random errors show how far rounding really moves each value. That proves nothing, so it only picks suspects.

use super::{Difference, Differences};
use crate::interpreter::{Cause, Outputs};
use crate::syntax::builtins::numeric::ulp;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Distance {
    /// Rounding readily explains it.
    Near,
    /// It is worth a second look, which can do no harm.
    Outside,
    /// A few runs may happen to land close together, and a device's errors need not be random, but this is too far for that.
    Far,
}

/// In spreads, where `Outside` and `Far` begin.
const OUTSIDE: f64 = 2.0;
const FAR: f64 = 32.0;

/// How far a side's worst value lies from those of the `perturbed` runs. `model` is the run without errors.
/// More runs never give a greater distance, except that none at all give `Outside`.
pub(crate) fn distance_from_rounding(differences: &Differences, model: &Outputs, perturbed: &[Outputs]) -> Distance {
    let spreads = |Difference { arg, component, values, .. }: &Difference| {
        let value_in =
            |outputs: &Outputs| Some(component.read(outputs.memories.get(*arg)?.as_ref()?.bytes()).as_float());
        let is_float = component.scalar.is_float();
        match model.memories.get(*arg)?.as_ref()?.certainty(*component).mark().cause()? {
            Cause::Contraction | Cause::Rounding | Cause::Unstated | Cause::FastMath => {}
            Cause::AtomicOrder if is_float => {}
            _ => return None,
        }
        let centre = value_in(model)?;
        // Where rounding can give a NaN, it can give anything.
        let moves = perturbed.iter().filter_map(value_in).map(|value| (value - centre).abs().min(f64::INFINITY));
        let Some(spread) = moves.reduce(f64::max) else { return Some(OUTSIDE) };
        let least = if is_float { ulp(component.scalar, centre) } else { 1.0 };
        let spreads = |value: f64| match value.is_nan() == centre.is_nan() {
            true => ((value - centre).abs() - least) / spread,
            false => f64::INFINITY,
        };
        values.iter().map(|value| spreads(value.as_float())).reduce(f64::max)
    };
    match differences.sample.iter().filter_map(spreads).fold(0.0, f64::max) {
        ..OUTSIDE => Distance::Near,
        OUTSIDE..FAR => Distance::Outside,
        _ => Distance::Far,
    }
}
