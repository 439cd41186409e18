//! NumPy's `.npy` files, where they hold plain numbers.

use std::io::{BufReader, Read};

use regex::regex;

use super::Value;
use crate::os;
use crate::syntax::Scalar;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER: u64 = 1 << 16;

pub(super) struct NpyArray {
    pub scalar: Scalar,
    pub shape: Vec<usize>,
    is_big_endian: bool,
}

impl NpyArray {
    /// Leaves `file` at the first value. `None` if it is in another format.
    pub fn read_header(file: &mut impl Read) -> Result<Option<NpyArray>, String> {
        let mut next = |length: u64| {
            let mut bytes = Vec::new();
            let _ = file.take(length.min(MAX_HEADER)).read_to_end(&mut bytes);
            bytes
        };
        let Some(&[version, _]) = next(8).strip_prefix(MAGIC) else { return Ok(None) };
        let length =
            next(if version == 1 { 2 } else { 4 }).iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let header = os::decode_text(&next(length));
        let other = "it holds no plain numbers; write its bytes with NumPy's tofile()";
        let kind = regex!(r"'descr':\s*'([<>|=])([biuf])([1248])'").captures(&header).ok_or(other)?;
        let scalar = match (&kind[2], kind[3].parse().unwrap_or(1)) {
            ("f", 2) => Scalar::Half,
            ("f", 4) => Scalar::Float,
            ("f", _) => Scalar::Double,
            (letter, size) => Scalar::integer(size, letter == "i"),
        };
        let sizes = regex!(r"'shape':\s*\(([^)]*)\)").captures(&header).ok_or(other)?;
        let shape: Vec<usize> =
            regex!(r"\d+").find_iter(&sizes[1]).map(|size| size.as_str().parse().unwrap_or(usize::MAX)).collect();
        if regex!(r"'fortran_order':\s*True").is_match(&header) && shape.iter().filter(|size| **size > 1).count() > 1 {
            return Err(
                "it is in Fortran order; save the array as ravel() gives it, in the order that the kernel reads".into(),
            );
        }
        Ok(Some(NpyArray { scalar, shape, is_big_endian: &kind[1] == ">" }))
    }

    pub fn length(&self) -> Result<usize, String> {
        self.shape.iter().try_fold(1usize, |length, size| length.checked_mul(*size)).ok_or("its shape overflows".into())
    }

    pub fn values(&self, file: impl Read) -> impl Iterator<Item = Value> {
        let mut file = BufReader::new(file);
        std::iter::from_fn(move || {
            let mut word = [0; 8];
            let bytes = &mut word[..self.scalar.size()];
            file.read_exact(bytes).ok()?;
            if self.is_big_endian {
                bytes.reverse();
            }
            Some(Value::from_bits(self.scalar, u64::from_le_bytes(word)))
        })
    }
}
