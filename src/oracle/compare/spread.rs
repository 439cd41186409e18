//! Whether rounding is a likely cause of differences that a bound allows.
//!
//! A bound covers the worst case. In a long iteration it soon allows anything, and a negated output then lies within it.
//! Runs with random errors show how far rounding really moves each value. That proves nothing, so it only picks suspects.

use super::{Difference, Differences};
use crate::interpreter::{Cause, Outputs};
use crate::syntax::builtins::numeric::ulp;

/// A few runs may all happen to land close together, and a device's errors need not be random.
const MARGIN: f64 = 32.0;

/// Whether a side gives a value that lies far outside those of the `perturbed` runs. `model` is the run without errors.
pub(crate) fn is_beyond_rounding(differences: &Differences, model: &Outputs, perturbed: &[Outputs]) -> bool {
    let is_suspect = |Difference { arg, component, values, .. }: &Difference| {
        let value_in =
            |outputs: &Outputs| Some(component.read(outputs.memories.get(*arg)?.as_ref()?.bytes()).as_float());
        let is_float = component.scalar.is_float();
        match model.memories.get(*arg)?.as_ref()?.certainty(*component).mark().cause()? {
            Cause::Contraction | Cause::Rounding | Cause::Unstated | Cause::FastMath => {}
            Cause::AtomicOrder if is_float => {}
            _ => return None,
        }
        let centre = value_in(model)?;
        let spread = perturbed.iter().filter_map(value_in).map(|value| (value - centre).abs()).reduce(f64::max)?;
        let least = if is_float { ulp(component.scalar, centre) } else { 1.0 };
        let is_far = |value: f64| (value - centre).abs() > MARGIN * spread + least || value.is_nan() != centre.is_nan();
        Some(values.iter().any(|value| is_far(value.as_float())))
    };
    differences.sample.iter().any(|difference| is_suspect(difference) == Some(true))
}
