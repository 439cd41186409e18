//! The build options that loosen floating-point arithmetic.

use super::BuildOptions;

/// What an option lets a compiler do, beyond what it always may.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Licence {
    /// Any transformation that holds for real numbers.
    Unsafe,
    AssumeFinite,
    IgnoreZeroSign,
    FlushDenormals,
}

use Licence::*;

const RELAXED: &[Licence] = &[Unsafe, AssumeFinite, IgnoreZeroSign, FlushDenormals];

const OPTIONS: [(&str, &[Licence]); 7] = [
    ("-cl-fast-relaxed-math", RELAXED),
    ("-ffast-math", RELAXED),
    ("-cl-unsafe-math-optimizations", &[Unsafe, IgnoreZeroSign, FlushDenormals]),
    ("-cl-finite-math-only", &[AssumeFinite]),
    ("-cl-no-signed-zeros", &[IgnoreZeroSign]),
    ("-cl-denorms-are-zero", &[FlushDenormals]),
    // The interpreter allows for contraction with or without it.
    ("-cl-mad-enable", &[]),
];

pub(crate) fn is_fast_math(word: &str) -> bool {
    OPTIONS.iter().any(|(option, _)| *option == word)
}

impl BuildOptions {
    pub fn grants(&self, licence: Licence) -> bool {
        OPTIONS.iter().any(|(option, licences)| licences.contains(&licence) && self.has(option))
    }
}
