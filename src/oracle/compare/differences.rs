//! Where two runs differ, and whose fault that is.

use crate::interpreter::Mark;
use crate::launch::{Component, Value};
use crate::oracle::Which;
use crate::syntax::Scalar;
use crate::syntax::builtins::numeric::ulp;

/// Which side gives values that the kernel cannot have.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub(crate) enum Blame {
    /// The other agrees with the interpreter.
    One(Which),
    /// Each in its own way.
    Both,
    /// In the same way, so that the interpreter is the only witness.
    BothAlike,
    /// The sides differ, and the interpreter has no word on it.
    #[default]
    Unknown,
}

impl Blame {
    pub const ALL: [Blame; 5] =
        [Blame::One(Which::Tested), Blame::One(Which::Reference), Blame::Both, Blame::BothAlike, Blame::Unknown];

    /// The side that a report is about.
    pub fn side(self) -> Which {
        if let Blame::One(which) = self { which } else { Which::Tested }
    }

    /// Whether a variant with the blame `new` may still be the same bug.
    pub fn admits(self, new: Blame) -> bool {
        use Blame::*;
        self == new || matches!((self, new), (Unknown, _) | (Both | BothAlike, Both | BothAlike))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    pub arg: usize,
    pub component: Component,
    /// The tested side's, then the reference's.
    pub values: [Value; 2],
    /// The interpreter's value, and how far from it a legal one may be.
    pub expected: Option<(Value, f64)>,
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

    pub fn is_close(&self, value: Value, side: Which) -> bool {
        is_within(
            value,
            self.values[side as usize],
            if self.component.scalar.is_float() { self.tolerance() } else { 0.0 },
        )
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Differences {
    pub blame: Blame,
    /// The first of them.
    pub sample: Vec<Difference>,
    pub count: usize,
    /// A line of `printf` output from each side that is not as it should be.
    pub printed: Option<[String; 2]>,
    pub expected_line: Option<String>,
    /// The arguments that they lie in.
    pub args: Vec<usize>,
    /// The largest error of any, in units in the last place. An integer's is infinite.
    pub largest_ulps: f64,
    /// The same, as a plain distance.
    pub largest_error: f64,
    pub(super) has_unbounded: bool,
}

/// Keeps memory bounded when a buffer of millions differs everywhere.
const SAMPLE: usize = 256;

impl Differences {
    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.printed.is_none()
    }

    /// Whether the interpreter has a bound for each of them.
    pub fn are_bounded(&self) -> bool {
        self.printed.is_none() && !self.has_unbounded
    }

    /// Whether two floats differ by more than a hundredth of the largest, as they seldom do by rounding.
    pub fn are_gross(&self) -> bool {
        let floats =
            self.sample.iter().filter(|one| one.component.scalar.is_float()).map(|one| one.values.map(Value::as_float));
        let largest = floats.clone().flatten().map(f64::abs).fold(0.0, f64::max);
        floats.into_iter().any(|[a, b]| (a - b).abs() > largest / 100.0)
    }

    /// The largest error in ULPs, if all are of floats and so small that they look like rounding.
    pub fn small_ulps(&self) -> Option<usize> {
        const SMALL: f64 = 1024.0;
        (self.count > 0 && self.printed.is_none() && self.largest_ulps <= SMALL)
            .then_some(self.largest_ulps.ceil() as usize)
    }

    /// Whether one bit of garbage could pass for all the right values.
    pub fn are_guessable(&self) -> bool {
        let right = |difference: &Difference| difference.expected.map(|(value, _)| value.as_float());
        let first = self.sample.first().and_then(right).filter(|value| [-1.0, 0.0, 1.0].contains(value));
        first.is_some() && self.sample.iter().all(|difference| right(difference) == first)
    }

    /// Whether memory that is still blank would be right, where the failing side gives what looks like garbage.
    pub fn lack_only_zeros(&self) -> bool {
        /// Stray bits, read as a float, seldom lie within this factor of 1.
        const MIN_GARBAGE: f64 = 256.0;
        let is_garbage = |value: f64| !(1.0 / MIN_GARBAGE..MIN_GARBAGE).contains(&value.abs());
        let lacks_zero = |difference: &Difference| {
            difference.expected.is_some_and(|(value, _)| value.as_float() == 0.0)
                && is_garbage(difference.values[self.blame.side() as usize].as_float())
        };
        !self.sample.is_empty() && self.sample.iter().all(lacks_zero)
    }

    pub(super) fn add(&mut self, difference: Difference) {
        self.count += 1;
        let right = difference.expected.map_or(difference.values[1], |(value, _)| value).as_float();
        let error = difference.values.map(|value| (value.as_float() - right).abs())[self.blame.side() as usize];
        let scalar = difference.component.scalar;
        let ulps = if scalar.is_float() && error.is_finite() { error / ulp(scalar, right) } else { f64::INFINITY };
        self.has_unbounded |= difference.expected.is_none_or(|(_, error)| error.is_infinite());
        self.largest_ulps = self.largest_ulps.max(ulps);
        self.largest_error = self.largest_error.max(if error.is_nan() { f64::INFINITY } else { error });
        self.sample.extend((self.sample.len() < SAMPLE).then_some(difference));
        if self.args.last() != Some(&difference.arg) {
            self.args.push(difference.arg);
        }
    }
}

/// What one component's values come to.
pub(super) enum Sorted {
    Same,
    Wrong(Blame),
    Allowed { mark: Mark, is_unbounded: bool },
}

impl Sorted {
    pub fn by_fit(fits: [bool; 2], are_same: bool, otherwise: Sorted) -> Sorted {
        match (fits, are_same) {
            ([true, true], true) => Sorted::Same,
            ([true, true], false) => otherwise,
            ([false, false], true) => Sorted::Wrong(Blame::BothAlike),
            ([false, false], false) => Sorted::Wrong(Blame::Both),
            ([is_tested_right, _], _) => {
                Sorted::Wrong(Blame::One(if is_tested_right { Which::Reference } else { Which::Tested }))
            }
        }
    }
}

pub(super) fn is_within(value: Value, centre: Value, error: f64) -> bool {
    match (value, centre) {
        _ if error.is_infinite() => true,
        (Value::Integer(a), Value::Integer(b)) => a == b || (error >= 1.0 && a.abs_diff(b) as f64 <= error),
        _ => {
            let [a, b] = [value, centre].map(Value::as_float);
            a == b || (a - b).abs() <= error || (a.is_nan() && b.is_nan())
        }
    }
}

/// How many floats lie between two.
pub(super) fn ulps_apart(scalar: Scalar, bits: [u64; 2]) -> u128 {
    let sign = 1 << (scalar.bits() - 1);
    let [a, b] = bits.map(|bits| if bits & sign == 0 { i128::from(bits) } else { -i128::from(bits ^ sign) });
    a.abs_diff(b)
}
