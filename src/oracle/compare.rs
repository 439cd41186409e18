//! Where two runs' outputs differ, leaving out what carries no meaning.

use crate::launch::{Component, Expected, Launch, Memory, Value};
use crate::syntax::Scalar;
use crate::worker::Outputs;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    pub arg: usize,
    pub component: Component,
    pub values: [Value; 2],
}

impl Difference {
    /// How far a float may lie from one side's value and still be that value, rounded by another driver.
    pub fn tolerance(&self) -> f64 {
        let [a, b] = self.values.map(Value::as_float);
        if (a - b).is_finite() {
            (a - b).abs() / 4.0
        } else {
            [a, b].into_iter().find(|value| value.is_finite()).map_or(0.0, |value| value.abs() / 1024.0)
        }
    }

    pub fn is_close(&self, value: Value, side: usize) -> bool {
        match (value, self.values[side]) {
            (Value::Float(a), Value::Float(b)) => {
                a == b || (a - b).abs() <= self.tolerance() || (a.is_nan() && b.is_nan())
            }
            (a, b) => a == b,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Differences {
    /// The first few of each buffer, and an even sample of the rest.
    pub sample: Vec<Difference>,
    pub count: usize,
    /// The first line of `printf` output that one run has more often than the other, for each.
    pub printed: Option<[String; 2]>,
}

/// Keeps memory bounded when a buffer of millions differs everywhere.
const SAMPLE: usize = 1 << 14;

impl Differences {
    /// `prints` says whether standard output holds the kernel's own text.
    pub fn between(launch: &Launch, [first, second]: [&Outputs; 2], prints: bool) -> Differences {
        let mut found = Differences::default();
        for (arg, memory) in launch.memories() {
            if let (Some(Some(a)), Some(Some(b))) = (first.memories.get(arg), second.memories.get(arg)) {
                found.add_buffer(arg, memory, [a, b]);
            }
        }
        // Work-items may print in any order.
        let [a, b] = [first, second].map(|outputs| {
            let mut lines: Vec<&str> = outputs.printed.lines().filter(|_| prints).collect();
            lines.sort_unstable();
            lines
        });
        let line = |lines: &[&str], index: usize| lines.get(index).copied().unwrap_or_default().to_owned();
        found.printed = (0..a.len().max(b.len()))
            .find(|&index| a.get(index) != b.get(index))
            .map(|index| [line(&a, index), line(&b, index)]);
        found
    }

    fn add_buffer(&mut self, arg: usize, memory: &Memory, [a, b]: [&[u8]; 2]) {
        if a == b {
            return;
        }
        let differs = |component: &Component| !component.is_padding && !is_same(memory, *component, [a, b]);
        let differing = || memory.data.components().filter(differs);
        let count = differing().count();
        let kept = differing().enumerate().filter(|(rank, _)| *rank < 16 || rank % (count / SAMPLE + 1) == 0);
        self.sample.extend(kept.map(|(_, component)| Difference {
            arg,
            component,
            values: [component.read(a), component.read(b)],
        }));
        self.count += count;
    }

    pub fn is_empty(&self) -> bool {
        self.sample.is_empty() && self.printed.is_none()
    }

    pub fn args(&self) -> Vec<usize> {
        let mut args: Vec<usize> = self.sample.iter().map(|difference| difference.arg).collect();
        args.dedup();
        args
    }

    pub fn retain(&mut self, keep: impl Fn(&Difference) -> bool) {
        let before = self.sample.len();
        self.sample.retain(keep);
        self.count = (self.count * self.sample.len()).checked_div(before).unwrap_or(0);
    }
}

fn is_same(memory: &Memory, component: Component, [a, b]: [&[u8]; 2]) -> bool {
    let bits = [component.bits(a), component.bits(b)];
    match [component.read(a), component.read(b)] {
        [Value::Float(x), Value::Float(y)] if x.is_nan() || y.is_nan() => x.is_nan() && y.is_nan(),
        [Value::Float(_), _] => {
            bits[0] == bits[1] || memory.ulps.is_some_and(|ulps| ulps_apart(component.scalar, bits) <= ulps.into())
        }
        [Value::Integer(x), Value::Integer(y)] if memory.image.as_ref().is_some_and(|image| image.is_normalised()) => {
            x.abs_diff(y) <= 1
        }
        _ => bits[0] == bits[1],
    }
}

/// How many floats lie between two.
fn ulps_apart(scalar: Scalar, bits: [u64; 2]) -> u128 {
    let sign = 1 << (scalar.bits() - 1);
    let [a, b] = bits.map(|bits| if bits & sign == 0 { i128::from(bits) } else { -i128::from(bits ^ sign) });
    a.abs_diff(b)
}

/// Where a run differs from the output that its launch file expects.
pub(crate) fn unexpected(launch: &Launch, outputs: &Outputs) -> Differences {
    let expected = launch.args().iter().zip(&outputs.memories).map(|(arg, actual)| {
        let (Expected { data, any }, actual) = (arg.memory()?.expected.as_ref()?, actual.as_ref()?);
        let mut bytes = data.bytes.to_vec();
        for (_, free) in data.components().enumerate().filter(|(index, _)| any.contains(index)) {
            bytes[free.range()].copy_from_slice(&actual[free.range()]);
        }
        Some(bytes.into())
    });
    Differences::between(launch, [outputs, &Outputs { memories: expected.collect(), printed: String::new() }], false)
}

#[test]
fn ignores_padding_nan_payloads_and_stated_ulps() {
    let count = |keys: &str, a: [u32; 4], b: [u32; 4]| {
        let launch = crate::launch::tests::launch(&format!("kernel = 'k'\nglobal = [1]\n[[arg]]\ncount = 1\n{keys}"));
        let [a, b] = [a, b].map(|words| Outputs {
            memories: vec![Some(words.map(u32::to_le_bytes).concat().into())],
            printed: String::new(),
        });
        Differences::between(&launch, [&a, &b], false).count
    };
    let (one, nan) = (1f32.to_bits(), f32::NAN.to_bits());
    assert_eq!(count("buffer = 'int4'", [1, 2, 3, 4], [1, 0, 3, 5]), 2);
    assert_eq!(count("buffer = 'int3'", [1, 2, 3, 4], [1, 2, 3, 5]), 0);
    assert_eq!(count("buffer = 'struct'\nfields = ['int', 'long']", [1, 2, 3, 4], [1, 9, 3, 4]), 0);
    assert_eq!(count("buffer = 'float4'", [nan, one, 0, 0], [nan + 1, one + 1, 0, nan]), 2);
    assert_eq!(count("buffer = 'float4'\nulps = 2", [one, one, 0, 1], [one + 2, one - 3, 0, 1 << 31 | 1]), 1);
}
