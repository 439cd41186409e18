//! `fill = "random"`. Launch files depend on these exact values: never change them.

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use super::{Data, Element, Value};
use crate::syntax::Scalar;

/// Each component takes two 64-bit words of ChaCha8, keyed by the seed's little-endian bytes and then zeros.
pub(crate) fn random(element: Element, count: usize, seed: u64) -> Data {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    let mut generator = ChaCha8Rng::from_seed(key);
    Data::generate(element, count, |_, scalar| draw(scalar, generator.next_u64(), generator.next_u64()))
}

/// A quarter are edge values, where bugs gather; a quarter are small, so that they work as indices and counts.
fn draw(scalar: Scalar, choice: u64, bits: u64) -> Value {
    let pick = |count: usize| (bits % count as u64) as usize;
    if scalar.is_float() {
        // No infinities, NaNs or denormals: what they do may differ between correct drivers.
        const EDGES: [f64; 8] = [0.0, 1.0, -1.0, 0.5, 2.0, -2.0, 0.0625, 255.0];
        let unit = (bits >> 40) as f64 / (1 << 24) as f64;
        return Value::Float(match choice % 4 {
            0 => EDGES[pick(EDGES.len())],
            1 => unit * 32.0 - 16.0,
            _ => unit,
        });
    }
    let top = 1i128 << (scalar.bits() - 1);
    let edges = [0, 1, -1, top, top - 1, top + 1, top / 2, 2];
    Value::Integer(match choice % 4 {
        0 => edges[pick(edges.len())],
        1 => pick(16) as i128,
        _ => bits.into(),
    })
}
