//! Random errors of the size that a device may make, for runs that show how far a result usually moves.

use rand::RngExt;

use super::Machine;
use crate::interpreter::arithmetic::float_bits;
use crate::interpreter::value::Slot;
use crate::syntax::Scalar;
use crate::syntax::builtins::numeric::epsilon;

/// About what a GPU's own units achieve, where the specification states no accuracy.
const NATIVE_ERROR: f64 = 1.0 / 4096.0;

impl Machine<'_> {
    /// Moves a result that is not exact by up to `ulps`, or as a `native_` function would if that is `None`.
    #[cold]
    pub(super) fn perturb(&mut self, result: &mut Slot, scalar: Scalar, ulps: Option<f64>) {
        let is_inexact = result.extra != 0 && !result.mark.is_meaningless() && scalar.is_float();
        let Some(random) = self.noise.as_mut().filter(|_| is_inexact) else { return };
        let most = ulps.map_or(NATIVE_ERROR, |ulps| ulps * epsilon(scalar));
        result.bits = float_bits(scalar, result.float(scalar) * (1.0 + random.random_range(-most..most)));
    }
}
