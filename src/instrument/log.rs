//! The layout of the log, for the code that writes it and the code that reads it.

use super::{Check, Nudge};
use crate::case::Case;
use crate::launch::{Arg, Data, Element, Value};
use crate::syntax::Scalar;
use crate::worker::Outputs;

pub(super) const NAME: &str = "clreduce_log";
pub(super) const PARAMETER: &str = "global uint *clreduce_log";

pub(super) const STEPS: usize = 0;
pub(super) const BUDGET: usize = 1;
pub(super) const NUDGE: usize = 2;
/// Four words for each kind of check: the line of its first failure, and that item's global id.
pub(super) const FAULTS: usize = 4;
pub(super) const TRACE: usize = FAULTS + 4 * Check::ALL.len();

pub(super) fn argument(budget: u32, trace_words: usize) -> Arg {
    let word = |index, _| Value::Integer(if index == BUDGET { budget.into() } else { 0 });
    Arg::buffer(Data::generate(Element::Number(Scalar::Uint.into()), TRACE + trace_words, word))
}

impl Nudge {
    /// The same instrumented case, with this nudge selected.
    pub fn select(self, case: &Case) -> Case {
        let mut launch = case.launch.clone();
        if let Some(Arg::Memory(log)) = launch.call.as_mut().and_then(|call| call.args.last_mut()) {
            let mut bytes = log.data.bytes.to_vec();
            bytes[4 * NUDGE..][..4].copy_from_slice(&self.code().to_le_bytes());
            log.data = log.data.with_bytes(bytes);
        }
        case.with_launch(launch)
    }
}

pub(crate) struct Log(Vec<u32>);

impl Log {
    /// Parts the outputs of an instrumented run into the log and what the plain kernel would have given.
    pub fn split(outputs: &Outputs) -> Option<(Log, Outputs)> {
        let mut plain = outputs.clone();
        let words: Vec<u32> =
            plain.memories.pop()??.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        (words.len() >= TRACE).then_some((Log(words), plain))
    }

    pub fn steps(&self) -> u32 {
        self.0[STEPS]
    }

    /// If so, loops were cut short, and nothing else in the run means anything.
    pub fn is_over_budget(&self) -> bool {
        self.0[STEPS] > self.0[BUDGET]
    }

    /// Each check that failed, with its line and work-item.
    pub fn faults(&self) -> impl Iterator<Item = (Check, usize, [u32; 3])> {
        let slots = Check::ALL.into_iter().zip(self.0[FAULTS..TRACE].as_chunks::<4>().0);
        slots.filter(|(_, slot)| slot[0] != 0).map(|(check, &[line, x, y, z])| (check, line as usize, [x, y, z]))
    }

    pub(super) fn trace(&self) -> &[u32] {
        &self.0[TRACE..]
    }
}
