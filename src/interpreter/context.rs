//! What an operation needs to know besides its operands.

use super::value::{Cause, Mark, Site};

/// What the build options and the device allow of floating-point arithmetic.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Math {
    /// `-cl-unsafe-math-optimizations`: no result has a bound.
    pub is_unsafe: bool,
    pub is_finite_only: bool,
    pub ignores_zero_sign: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`.
    pub divides_exactly: bool,
    /// A `half` or `float` denormal always may become 0.
    pub may_flush_double: bool,
    /// In this run, each inexact operation errs at random.
    pub has_noise: bool,
}

/// Which way a run goes where an error bound leaves a comparison or a conversion open.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Choices {
    /// By the values that were computed, so that the run is one legal execution.
    #[default]
    Computed,
    Opposite,
}

impl Choices {
    pub fn takes_other(&self) -> bool {
        matches!(self, Choices::Opposite)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub site: Site,
    pub math: Math,
    pub choices: Choices,
}

impl Context {
    #[inline(always)]
    pub fn mark(&self, cause: Cause) -> Mark {
        Mark::new(cause, self.site)
    }
}

/// A built-in function was used in a way that is undefined.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Misuse {
    /// What happened, with the values.
    pub message: String,
    /// The rule that this breaks, in one sentence.
    pub rule: &'static str,
}
