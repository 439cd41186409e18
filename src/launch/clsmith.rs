//! The launch that a CLSmith kernel records on its first line, such as `// --atomics 12 ---emi -g 64,2,1 -l 8,1,1`.
//! Each mode named there adds buffers, whose content the kernel counts on.

use super::infer::{Guess, Hints};
use super::signature::{self, ExpectedArg};
use super::write::opening;
use super::{AccessFlag, Range};
use crate::syntax::{Node, Scalar, Symbol};

const KERNEL: &str = "entry";
/// A sequence is written out in full. CLSmith's own sizes stop at 100.
const LONGEST_SEQUENCE: usize = 1 << 16;

pub(super) struct ClsmithHeader<'a>(Vec<&'a str>);

impl<'a> ClsmithHeader<'a> {
    pub fn new(first_line: &'a str) -> ClsmithHeader<'a> {
        ClsmithHeader(first_line.strip_prefix("//").unwrap_or_default().split_whitespace().collect())
    }

    fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    fn value(&self, flag: &str) -> Option<&'a str> {
        self.0.iter().skip_while(|word| **word != flag).nth(1).copied()
    }

    pub fn sizes(&self, flag: &str) -> Option<Vec<usize>> {
        self.value(flag)?.split(',').map(|size| size.parse().ok().filter(|size| *size > 0)).collect()
    }

    /// The kernel's local arrays are sized for the recorded group, so that is kept wherever it fits.
    fn range(&self, hints: &Hints) -> Option<Range> {
        let global = self.sizes("-g")?;
        let group = self.sizes("-l")?;
        let global = hints.global.clone().unwrap_or(global);
        let fits = group.len() == global.len() && global.iter().zip(&group).all(|(all, some)| all % some == 0);
        let local = hints.local.clone().or((fits || hints.global.is_none()).then_some(group));
        Some(Range { global, local, offset: None }.with_explicit_local(1)).filter(|range| range.problem().is_none())
    }

    /// In the order of the kernel's parameters, which is not that of the flags.
    fn buffers(&self, range: &Range) -> Option<Vec<ClsmithBuffer>> {
        let per_axis = range.global.iter().zip(range.local.iter().flatten()).map(|(all, some)| all.div_ceil(*some));
        let groups = per_axis.fold(1, usize::saturating_mul);
        let mut buffers = vec![ClsmithBuffer {
            access: AccessFlag::WriteOnly,
            ..ClsmithBuffer::filled(Scalar::Ulong, range.items(), 0)
        }];
        if self.has("--atomics") {
            let counters = groups.saturating_mul(self.value("--atomics")?.parse().ok()?).max(1);
            buffers.extend([(); 2].map(|()| ClsmithBuffer::filled(Scalar::Uint, counters, 0)));
        }
        if self.has("---atomic_reductions") {
            buffers.push(ClsmithBuffer::filled(Scalar::Int, groups, 0));
        }
        if self.has("---emi") {
            buffers.push(ClsmithBuffer::input((1..=1024).rev().collect()));
        }
        if self.has("---fake_divergence") {
            let longest = range.global.iter().copied().max().filter(|size| *size <= LONGEST_SEQUENCE)?;
            buffers.push(ClsmithBuffer::input((10..).take(longest).collect()));
        }
        if self.has("---inter_thread_comm") {
            buffers.push(ClsmithBuffer::filled(Scalar::Long, range.items(), 1));
        }
        Some(buffers)
    }
}

struct ClsmithBuffer {
    scalar: Scalar,
    count: usize,
    /// Repeated to fill.
    values: Vec<usize>,
    access: AccessFlag,
}

impl ClsmithBuffer {
    fn filled(scalar: Scalar, count: usize, value: usize) -> ClsmithBuffer {
        ClsmithBuffer { scalar, count, values: vec![value], access: AccessFlag::ReadWrite }
    }

    fn input(values: Vec<usize>) -> ClsmithBuffer {
        ClsmithBuffer { scalar: Scalar::Int, count: values.len(), values, access: AccessFlag::ReadOnly }
    }

    fn suits(&self, wants: &ExpectedArg) -> bool {
        match wants {
            ExpectedArg::Buffer(Some(element)) => element.size() == self.scalar.size() && !element.has_floats(),
            _ => false,
        }
    }

    fn keys(&self) -> String {
        let mut keys = format!("buffer = \"{}\"\ncount = {}\n", self.scalar.name(), self.count);
        if self.access != AccessFlag::ReadWrite {
            keys += &format!("access = \"{}\"\n", self.access.name());
        }
        keys + &match self.values[..] {
            [only] => format!("fill = {only}\n"),
            _ => format!("values = {:?}\n", self.values),
        }
    }
}

/// `None` unless the first line accounts for every parameter of the kernel, which an edit may have changed.
pub(crate) fn recorded_launch(kernel: Node, hints: &Hints) -> Option<Guess> {
    let header = ClsmithHeader::new(hints.first_line);
    let range = header.range(hints)?;
    let buffers = header.buffers(&range)?;
    let parameters = signature::parameters(kernel);
    let pairs = || buffers.iter().zip(&parameters);
    if kernel.declared_symbol().map(Symbol::name) != Some(KERNEL)
        || buffers.len() != parameters.len()
        || !pairs().all(|(buffer, parameter)| buffer.suits(&parameter.wants))
    {
        return None;
    }
    let mut file = opening("Set up from the kernel's first line, by CLSmith's rules.", KERNEL, &range, hints.options);
    file.extend(pairs().map(|(buffer, parameter)| parameter.table(&buffer.keys())));
    let local = range.local.unwrap_or_default();
    Some(Guess { file, summary: format!("CLSmith's launch, global {:?}, local {local:?}", range.global) })
}
